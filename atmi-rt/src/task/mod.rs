//! Tasks: how they are described, launched, run and awaited.

pub mod control;
pub mod kernel;
pub mod launch;
pub mod outcome;
pub mod record;
pub mod run;
pub mod submit;
