//! Many inputs through a CPU stage, a GPU stage and another CPU stage, under tokio.
//!
//! It finds the number below a million with the longest Collatz sequence. Only a few batches are
//! in flight at a time, so memory does not grow with the number of inputs.

use anyhow::Result;
use atmi::{Place, Runtime};
use tokio::task::JoinSet;

const LIMIT: u64 = 1_000_000;
const BATCH: usize = 10_000;
const IN_FLIGHT: usize = 8;

/// Stands for reading and decoding an input.
#[atmi::kernel(cpu)]
fn load(first: u64, #[out] numbers: &mut [u64]) {
    for (number, value) in numbers.iter_mut().zip(first..) {
        *number = value;
    }
}

/// Counts the steps from each number down to 1.
#[atmi::kernel(cpu, gpu = "collatz")]
fn collatz(
    #[each] number: &u64,
    #[each]
    #[out]
    steps: &mut u32,
    #[len(steps)] _n: u32,
) {
    let mut x = *number;
    *steps = 0;
    while x > 1 {
        x = if x.is_multiple_of(2) { x / 2 } else { 3 * x + 1 };
        *steps += 1;
    }
}

/// The most steps in a batch, and the number that takes them.
#[atmi::kernel(cpu)]
fn longest(numbers: &[u64], steps: &[u32]) -> (u32, u64) {
    steps.iter().copied().zip(numbers.iter().copied()).max().unwrap_or_default()
}

/// Launches the three stages of a batch. It never blocks tokio's thread: `launch_async` awaits
/// room in the runtime's queue, and a task is awaited for its result.
async fn process(rt: Runtime, place: Place, first: u64, batch: usize) -> atmi::Result<(u32, u64)> {
    let (numbers, steps) = (rt.zeroed(batch)?, rt.zeroed(batch)?);
    load::task(first, &numbers).launch_async(&rt).await?;
    collatz::task(&numbers, &steps).on(place).launch_async(&rt).await?;
    let result = longest::task(&numbers, &steps).launch_async(&rt).await?;
    result.await
}

/// The most steps of any number below `limit`, and that number. The middle stage runs at `place`.
pub async fn search(rt: &Runtime, place: Place, limit: u64, batch: usize) -> Result<(u32, u64)> {
    let mut inputs = (0..limit).step_by(batch).map(|at| process(rt.clone(), place, at, batch));
    let mut in_flight = JoinSet::from_iter(inputs.by_ref().take(IN_FLIGHT));
    let mut best = (0, 0);
    while let Some(finished) = in_flight.join_next().await {
        best = best.max(finished??);
        if let Some(input) = inputs.next() {
            in_flight.spawn(input);
        }
    }
    Ok(best)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let rt = Runtime::new()?;
    let place = if rt.gpus().is_empty() { Place::Cpu } else { Place::Gpu(0) };
    let best @ (steps, number) = search(&rt, place, LIMIT, BATCH).await?;
    anyhow::ensure!(best == (524, 837_799), "{number} with {steps} steps is not the known record");
    let counts = rt.counts();
    println!("below {LIMIT}, {number} takes the most steps: {steps}");
    println!("tasks on the CPU: {}, on GPUs: {}", counts.cpu, counts.gpus.iter().sum::<u64>());
    Ok(())
}
