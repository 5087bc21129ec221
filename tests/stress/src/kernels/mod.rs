//! The kernels: those of the conformance suite, Rust bodies for GPUs, and a few more.

mod bodies;
#[path = "../../../tests/conformance/kernels.rs"]
#[allow(dead_code, reason = "only some are used here")]
mod conformance;
mod families;
mod foreign;
mod host;

pub use {bodies::*, conformance::*, families::*, foreign::*, host::*};

use crate::setup::Devices;
use atmi::{AssembledKernel, Context, Parameter, Place, Result, Runtime};

/// The elements that an item of [`reverse_chunks()`] has.
pub const CHUNK: usize = 5;

/// As [`step()`], by children at `place` and by fork-join.
#[atmi::kernel(cpu, fallible)]
pub fn step_by_children(ctx: &Context, tag: u64, place: Place, y: &mut [u64]) -> Result<()> {
    let (forked, lent) = y.split_at_mut(y.len() / 3);
    let (left, right) = forked.split_at_mut(forked.len() / 2);
    let each = |part: &mut [u64]| part.iter_mut().for_each(|y| *y = mix(*y, tag));
    ctx.join(|| each(left), || each(right));
    ctx.scope(|scope| {
        let lent = scope.borrow_mut(lent);
        let mut parts = lent.chunks(lent.len().div_ceil(3));
        parts.try_for_each(|part| step::task(tag, &part).on(place).launch(scope).map(drop))
    })
}

#[atmi::kernel(cpu)]
pub fn step_by_future(#[future] tag: u64, y: &mut [u64]) {
    y.iter_mut().for_each(|y| *y = mix(*y, tag));
}

/// Gives `tag` once `_x` can be read.
#[atmi::kernel(cpu)]
pub fn pass_on(tag: u64, _x: &[u64]) -> u64 {
    tag
}

/// [`step()`], from a module that is loaded now, and unloaded after the kernel's last task.
pub fn assemble_step(rt: &Runtime, devices: Devices) -> AssembledKernel {
    let image: &[u8] = match devices {
        Devices::StandIn => include_bytes!("../../../kernels/prebuilt/conformance.cu.gfx942.hsaco"),
        _ => include_bytes!("../../../kernels/prebuilt/conformance.cu.sm_70.ptx"),
    };
    let parameters = [Parameter::Value(8), Parameter::Update, Parameter::Value(4)];
    let builder = AssembledKernel::builder("assembled", &parameters).cpu("loop", |arguments| {
        let tag = arguments.value(0);
        arguments.slice_mut(1).iter_mut().for_each(|y| *y = mix(*y, tag));
    });
    // SAFETY: it is the tests' own code, which keeps to the length that it is given.
    unsafe { builder.gpu("loaded", &rt.load_module_bytes(image).unwrap(), "step") }.build().unwrap()
}
