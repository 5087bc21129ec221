//! One suite for every back end, through the public API.
//!
//! A check is a function of a [`Target`](target::Target). The macros below make a test of it for
//! each back end, so `cargo test --test conformance -- --ignored ::cuda` runs all that an NVIDIA
//! GPU must pass, and `::amd` does the same for AMD's.

/// Makes tests of each check, for the back ends in brackets, with a function of `target` to run them.
macro_rules! tests {
    ($run:ident, $back_ends:tt, $($check:ident),+ $(,)?) => {
        $(mod $check { tests!(@each $run, $check, $back_ends); })+
    };
    (@each $run:ident, $check:ident, [$($back_end:ident),+]) => {
        $(tests!(@$back_end $run, $check);)+
    };
    (@cpu $($rest:tt)*) => { tests!(@test cpu, Cpu, $($rest)*); };
    (@simulated $($rest:tt)*) => { tests!(@test simulated, Simulated, $($rest)*); };
    (@stand_in $($rest:tt)*) => { tests!(@test stand_in, StandIn, $($rest)*); };
    (@cuda $($rest:tt)*) => { tests!(@test #[ignore = "needs an NVIDIA GPU"] cuda, Cuda, $($rest)*); };
    (@amd $($rest:tt)*) => { tests!(@test #[ignore = "needs an AMD GPU"] amd, Amd, $($rest)*); };
    (@test $(#[$ignore:meta])? $name:ident, $kind:ident, $run:ident, $check:ident) => {
        #[test]
        $(#[$ignore])?
        fn $name() {
            let test = concat!(module_path!(), "::", stringify!($name));
            crate::target::$run(test, crate::target::Kind::$kind, super::$check);
        }
    };
}

macro_rules! on_every_back_end {
    ($($checks:tt)*) => { tests!(run, [cpu, simulated, stand_in, cuda, amd], $($checks)*); };
}

macro_rules! on_every_gpu {
    ($($checks:tt)*) => { tests!(run, [simulated, stand_in, cuda, amd], $($checks)*); };
}

mod arguments;
mod ending;
mod eviction;
mod existing;
mod failure;
mod gate;
mod grids;
mod kernels;
mod matrices;
mod memory;
mod mixed;
mod models;
mod modules;
mod order;
mod programs;
mod repeating;
mod starting;
mod target;
mod tracing;
mod verifying;
