//! Kernels with parameters, which choose and tune themselves.
//!
//! A [`Family`] lists ways to *cut* a problem up, and says what task each cut gives. A launch takes
//! the *instance* that suits its arguments and the device that it runs on: at first by the family's
//! own estimates, and later by what the tuner has timed. [`Tuning`] says when that happens.

pub(crate) mod alternatives;
mod choose;
mod code;
mod definition;
mod device;
mod instance;
mod launch;
mod lineup;
mod memo;
mod nvrtc;
pub(crate) mod pack;
mod tiling;
pub(crate) mod tuner;

pub use code::Source;
pub use definition::{Estimate, Family};
pub use device::Device;
pub use instance::{Instance, Launched};
pub use launch::{Choice, FamilyLaunch};
pub use pack::Packable;
pub use tiling::Tiling;
pub use tuner::{Candidate, Outcome, Sample, Sampled, Tuning};
