//! Tests of the public API.

mod cholesky;
mod examples;
mod stand_in;
