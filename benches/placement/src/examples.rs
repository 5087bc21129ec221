//! The examples' own code, as workloads of any size at any place.

#![allow(dead_code, reason = "each example has a `main`")]

#[path = "../../../examples/align.rs"]
mod align;
#[path = "../../../examples/nbody/galaxies.rs"]
mod galaxies;
#[path = "../../../examples/hello.rs"]
mod hello;
#[path = "../../../examples/conjugate_gradient/iteration.rs"]
mod iteration;
#[path = "../../../examples/conjugate_gradient/matrix.rs"]
mod matrix;
#[path = "../../../examples/nbody/physics.rs"]
mod physics;
#[path = "../../../examples/pipeline.rs"]
mod pipeline;
#[path = "../../../examples/conjugate_gradient/solver.rs"]
mod solver;
#[path = "../../../examples/heat"]
mod heat {
    pub mod physics;
    pub mod plate;
}

use crate::sweep::{Example, Rounds};
use anyhow::{Result, ensure};
use atmi::{Place, Runtime};
use heat::plate::{Plate, cpu_strips};

/// Every example that has a kernel for both the CPU and a GPU.
pub const ALL: [Example; 7] = [
    Example { name: "hello", sizes: &[1000, 1 << 14, 1 << 17, 1 << 20, 1 << 23], run: hello },
    Example {
        name: "saxpy",
        sizes: &[256, 1 << 12, 1 << 16, 1 << 18, 1 << 20, 1 << 24],
        run: saxpy,
    },
    Example { name: "heat", sizes: &[32, 64, 128, 256, 512, 1024, 4096], run: heat },
    Example { name: "nbody", sizes: &[16, 64, 256, 1024, 4096, 16384], run: nbody },
    Example { name: "align", sizes: &[64, 256, 1024, 4096, 16384], run: align },
    Example { name: "pipeline", sizes: &[10, 100, 1000, 10_000, 100_000], run: pipeline },
    Example {
        name: "conjugate_gradient",
        sizes: &[16, 32, 64, 128, 256, 512, 1024],
        run: conjugate_gradient,
    },
];

/// As many steps as have about `work` in all, within reason.
fn steps(work: usize, each: usize) -> usize {
    (work / each).clamp(10, 500)
}

/// A `saxpy`, and the sum on the CPU. The factor's sign alternates, so the sums repeat.
fn hello(rt: &Runtime, place: Place, size: usize, rounds: &mut Rounds) -> Result<()> {
    let (x, y) = (rt.buffer(vec![1.0; size]), rt.buffer(vec![2.0; size]));
    let sums = [(3.0, 5.0), (-3.0, 2.0)].map(|(a, y)| (a, hello::sum(&vec![y; size])));
    rounds.repeat(|| {
        sums.iter().try_for_each(|&(a, expected)| {
            hello::saxpy::task(a, &x, &y).on(place).launch(rt)?;
            let sum = hello::sum::launch(rt, &y)?.wait()?;
            ensure!(sum == expected, "the sum is {sum}, not {expected}");
            Ok(())
        })
    })
}

/// The `saxpy` of `hello` in a loop, with one wait at the end.
fn saxpy(rt: &Runtime, place: Place, size: usize, rounds: &mut Rounds) -> Result<()> {
    let (x, y, mut expected) = (rt.buffer(vec![1.0; size]), rt.buffer(vec![0.0; size]), 0.0);
    rounds.repeat(|| {
        for _ in 0..steps(1 << 28, size) {
            hello::saxpy::task(1.0, &x, &y).on(place).launch(rt)?;
            expected += 1.0;
        }
        Ok(rt.wait_all()?)
    })?;
    ensure!(y.read()?.iter().all(|&y| y == expected), "not every element is {expected}");
    Ok(())
}

fn heat(rt: &Runtime, place: Place, size: usize, rounds: &mut Rounds) -> Result<()> {
    let places = vec![place; if let Place::Gpu(_) = place { 1 } else { cpu_strips(size) }];
    let mut plate = Plate::new(rt, size, &places);
    rounds.repeat(|| Ok(plate.advance(steps(1 << 28, size * size))?))?;
    // A serial run of all those steps would take too long.
    let mut plate = Plate::new(rt, size, &places);
    plate.advance(2)?;
    ensure!(*plate.cells().read()? == heat::physics::serial(size, 2), "a serial run differs");
    Ok(())
}

fn nbody(rt: &Runtime, place: Place, size: usize, rounds: &mut Rounds) -> Result<()> {
    let (bodies, velocities) = galaxies::make(size);
    let (bodies, velocities) = (rt.buffer(bodies), rt.buffer(velocities));
    let momentum = || {
        let total = rt.buffer(vec![[0.0; 3]]);
        physics::momentum::task(&bodies, &velocities, &total).on(place).launch(rt)?;
        anyhow::Ok(total.read()?[0])
    };
    let before = momentum()?;
    rounds.repeat(|| {
        for _ in 0..steps(1 << 24, size * size).min(200) {
            physics::kick::task(1e-4, &bodies, &bodies, &velocities).on(place).launch(rt)?;
            physics::drift::task(1e-4, &velocities, &bodies).on(place).launch(rt)?;
        }
        Ok(rt.wait_all()?)
    })?;
    let after = momentum()?;
    let is_kept = (0..3).all(|axis| (after[axis] - before[axis]).abs() < 1e-3);
    ensure!(is_kept, "the momentum went from {before:?} to {after:?}");
    Ok(())
}

fn align(rt: &Runtime, place: Place, size: usize, rounds: &mut Rounds) -> Result<()> {
    let (down, across, best) = align::sequences(size as u64);
    rounds.repeat(|| {
        let score = align::align(rt, &[place], &down, &across)?;
        ensure!(score == best, "the score is {score}, not {best}");
        Ok(())
    })
}

/// Batches of `size` numbers, up to the next power of ten whose record is known.
fn pipeline(rt: &Runtime, place: Place, size: usize, rounds: &mut Rounds) -> Result<()> {
    let records = [(178, 871), (261, 6171), (350, 77_031), (524, 837_799)];
    let index = (size.ilog10() as usize).clamp(1, records.len()) - 1;
    let (limit, record) = (1000 * 10u64.pow(index as u32), records[index]);
    ensure!(limit.is_multiple_of(size as u64), "the size must divide {limit}");
    let tokio = tokio::runtime::Builder::new_current_thread().build()?;
    rounds.repeat(|| {
        let best = tokio.block_on(pipeline::search(rt, place, limit, size))?;
        ensure!(best == record, "{best:?} is not the known record");
        Ok(())
    })
}

/// The first 50 iterations, on a square of `size` by `size` points.
fn conjugate_gradient(rt: &Runtime, place: Place, size: usize, rounds: &mut Rounds) -> Result<()> {
    let group = (place != Place::Any).then(|| rt.task_group(place));
    let matrix = matrix::Sparse::poisson(size);
    let b = matrix.right_hand_side();
    let solver = solver::Solver::new(group.as_deref().unwrap_or(rt), matrix.clone(), b.clone());
    let mut kept = 1.0;
    rounds.repeat(|| {
        kept = solver.solve(50)?.residual;
        Ok(())
    })?;
    let residual = matrix.residual(&solver.x.read()?, &b);
    ensure!((residual - kept).abs() < 1e-9, "the residual is {residual}, not {kept}");
    Ok(())
}
