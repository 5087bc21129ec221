//! What some kernels do, for the HSA stand-in. It runs no GPU code, but it lets a machine without a
//! GPU test the arguments that the runtime passes and what it makes of a report.

use atmi_kernel::wire::{Header, Report, Tag};
use hsa_stand_in::{Launch, Machine, StandIn};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The items of `count_halvings` that a GPU would never have finished.
pub static ENDLESS_RUNS: AtomicU32 = AtomicU32::new(0);

/// The first argument of a kernel with that many values and lengths.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, packed)]
struct Block<const N: usize>(Header, [u64; N]);

pub fn stand_in() -> StandIn {
    let (amd, program) = (StandIn::new(Machine::default()), std::env::current_exe().unwrap());
    let program = std::fs::read(program).unwrap();
    let symbol = |kernel: &str| {
        let prefix = format!("atmi_rust_{kernel}_");
        let start =
            memchr::memmem::find(&program, prefix.as_bytes()).expect("the build had rust-src");
        String::from_utf8(program[start..][..prefix.len() + 16].into()).unwrap()
    };
    amd.model(&symbol("gather"), gather);
    amd.model(&symbol("successor"), |launch| {
        let Block(_, [_, length]) = launch.argument(0);
        let (from, to) = (launch.buffer::<u32>(1), launch.buffer(2));
        (0..length as usize).for_each(|at| to.set(at, from.get(at).wrapping_add(1)));
    });
    amd.model(&symbol("count_halvings"), |launch| {
        let (Block(_, [_, length]), from) = (launch.argument(0), launch.buffer::<u32>(2));
        for at in 0..length as usize {
            ENDLESS_RUNS.fetch_add((from.get(at) == 0).into(), Relaxed);
            launch.buffer(1).set(at, from.get(at).trailing_zeros());
        }
    });
    amd.model(&symbol("stray"), |launch| {
        let (Block(_, [culprit, error, length]), x) = (launch.argument(0), launch.buffer::<f32>(1));
        for at in 0..length {
            let error = if at == culprit { f32::from_bits(error as u32) } else { 0.0 };
            x.set(at as usize, x.get(at as usize) + 1.0 + error);
        }
    });
    amd.model(&symbol("write_half"), |launch| {
        let Block(_, [length]) = launch.argument(0);
        (0..length as usize).step_by(2).for_each(|at| launch.buffer(1).set(at, 5u32));
    });
    amd
}

fn gather(launch: &Launch<'_>) {
    let Block(header, [entries, _, length]) = launch.argument(0);
    let (table, indices, found) =
        (launch.buffer::<u32>(1), launch.buffer::<u32>(2), launch.buffer(3));
    for at in 0..length as usize {
        if u64::from(indices.get(at)) >= entries {
            let report = Report { panicked: 1, local: [at as u32, 0, 0], ..Default::default() };
            launch.memory(header.report).set(0, report);
            let file = header.report + size_of::<Report>() as u64;
            return launch.memory(file).set(0, [Tag::Text as u8, 1, 0, b'f']);
        }
        found.set(at, table.get(indices.get(at) as usize));
    }
}
