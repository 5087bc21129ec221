//! Two galaxies pass each other. The kernels are in `physics.rs`.

mod galaxies;
mod physics;
mod picture;
#[path = "../place.rs"]
mod place;

use anyhow::{Context, ensure};
use atmi::{Buffer, Place, Runtime};
use clap::{Parser, builder::RangedU64ValueParser as InRange};
use physics::{Body, SOFTENING, Vector, drift, kick, momentum};
use place::Where;
use std::{path::PathBuf, time::Instant};

const STEP: f32 = 0.01;

/// Simulates two galaxies under gravity, checks the result and draws it.
#[derive(Parser)]
struct Options {
    /// Stars in both galaxies together
    #[arg(long, default_value_t = 6000, value_parser = InRange::<usize>::new().range(4..=1 << 22))]
    bodies: usize,
    /// Time steps
    #[arg(long, default_value_t = 750, value_parser = InRange::<usize>::new().range(1..=1 << 30))]
    steps: usize,
    /// Where the tasks run
    #[arg(long, default_value = "any")]
    place: Where,
    /// The picture to write
    #[arg(long, default_value = "nbody.png")]
    output: PathBuf,
}

fn main() -> anyhow::Result<()> {
    let Options { bodies: count, steps, place, output } = Options::parse();
    let (rt, place) = (place.builder().build()?, Place::from(place));
    let (bodies, velocities) = galaxies::make(count);
    let (bodies, velocities) = (rt.buffer(bodies), rt.buffer(velocities));
    let (before, after) = (rt.buffer(vec![[0.0; 3]]), rt.buffer(vec![[0.0; 3]]));
    momentum::task(&bodies, &velocities, &before).on(place).launch(&rt)?.wait()?;

    let start = Instant::now();
    for _ in 0..steps {
        kick::task(STEP, &bodies, &bodies, &velocities).on(place).launch(&rt)?;
        drift::task(STEP, &velocities, &bodies).on(place).launch(&rt)?;
    }
    momentum::task(&bodies, &velocities, &after).on(place).launch(&rt)?.wait()?;
    let rate = (count as f64).powi(2) * steps as f64 / start.elapsed().as_secs_f64();
    println!("{count} bodies, {steps} steps: {:.2} billion pulls per second", rate / 1e9);
    let counts = rt.counts();
    println!("tasks on the CPU: {}, on GPUs: {}", counts.cpu, counts.gpus.iter().sum::<u64>());

    let (before, after) = (before.read()?[0].map(f64::from), after.read()?[0]);
    ensure!(distance(after, before) < 1e-3, "the momentum went from {before:?} to {after:?}");
    check_gravity(&rt, place, &bodies)?;
    println!("momentum is conserved, and gravity agrees with a plain loop");

    picture::write(&output, &bodies.read()?)
        .with_context(|| format!("cannot write {}", output.display()))?;
    println!("wrote {}", output.display());
    Ok(())
}

/// Compares the kernel's pull on a sample of the bodies with a sum in double precision.
fn check_gravity(rt: &Runtime, place: Place, bodies: &Buffer<Body>) -> anyhow::Result<()> {
    let pulls = rt.buffer(vec![[0.0; 3]; bodies.len()]);
    kick::task(1.0, bodies, bodies, &pulls).on(place).launch(rt)?;
    let (bodies, pulls) = (bodies.read()?, pulls.read()?);
    for index in (0..bodies.len()).rev().step_by(bodies.len().div_ceil(200)) {
        let (mut exact, mut scale) = ([0.0; 3], 0.0);
        for other in bodies.iter() {
            let toward = [0, 1, 2].map(|axis| f64::from(other[axis] - bodies[index][axis]));
            let squared = toward.iter().map(|it| it * it).sum::<f64>() + f64::from(SOFTENING);
            exact = [0, 1, 2]
                .map(|axis| exact[axis] + toward[axis] * f64::from(other[3]) / squared.powf(1.5));
            scale += f64::from(other[3]) / squared;
        }
        // Each addition in single precision may lose half a last place.
        let tolerance = scale * f64::from(f32::EPSILON) * (bodies.len() + 16) as f64;
        let pull = pulls[index];
        ensure!(distance(pull, exact) < tolerance, "body {index} feels {pull:?}, not {exact:?}");
    }
    Ok(())
}

fn distance(a: Vector, b: [f64; 3]) -> f64 {
    a.into_iter().zip(b).map(|(a, b)| (f64::from(a) - b).powi(2)).sum::<f64>().sqrt()
}
