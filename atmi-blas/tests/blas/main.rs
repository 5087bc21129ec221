//! Tests of the public API.

mod cholesky;
mod examples;
