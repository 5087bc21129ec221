//! Tests of the public API.

mod cholesky;
mod examples;
mod products;
mod stand_in;
mod templates;
