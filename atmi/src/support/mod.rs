//! What the code of `#[atmi::kernel]` calls besides the runtime. None of it is public API.

mod args;
mod checks;
mod host;
mod local;
mod probe;
mod reduce;
mod rules;
mod run;
mod scatter;

pub use atmi_kernel::cpu::{Parts, Vectors, Whole, walk};
pub use atmi_kernel::signature::Parameter;
pub use atmi_kernel::{
    Embedded, Grid, GroupNeeds, ReductionNeeds, call_widest, constant, embedded,
};

pub use self::args::{Args, OnDevice, struct_parameter};
pub use self::checks::{Checks, Integer};
pub use self::host::{Applies, HostResult, host_function};
pub use self::local::LocalStore;
pub use self::probe::{
    Probe, ProbeDefaults, block_parameter, buffer_parameter, reading_mode, value_parameter,
};
pub use self::reduce::{Blocks, Reduction};
pub use self::rules::{
    Copied, Element, Fallible, Given, GpuData, IsResult, Overwritable, Owned, Repeated, Sharable,
};
pub use self::run::{lent, scratch, slice, slice_mut, spread, spread_fallible};
pub use self::scatter::spread_scattering;
