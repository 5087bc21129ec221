//! Random programs over overlapping views give what the same calls give one after another.
//!
//! `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make these tests try more programs, or others.

mod compare;
mod program;
mod tiles;

use crate::kernels::inside;
use crate::support::*;
use atmi::{ErrorKind, Result, Runtime};
use compare::compare;
use program::{Step, step};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Runs a program of such steps for every `cost` of proptest's cases, on so many GPUs of that size.
fn try_programs<S: std::fmt::Debug + Send + 'static>(
    step: impl Strategy<Value = S>,
    cost: u32,
    (gpus, bytes): (usize, usize),
    run: impl Fn(&Runtime, &[S], u64) -> Result<()> + Copy + Send + 'static,
) {
    let mut config =
        Config { failure_persistence: None, max_shrink_time: 20_000, ..Config::default() };
    config.cases = config.cases.div_ceil(cost);
    if config.rng_seed == RngSeed::Random {
        config.rng_seed = RngSeed::Fixed(1);
    }
    let programs = (prop::collection::vec(step, 1..120), 1..4usize, any::<u64>());
    let outcome = TestRunner::new(config).run(&programs, |(steps, workers, seed)| {
        promptly(move || {
            let rt = cpu(workers).simulated_gpus(gpus, bytes).build()?;
            (0..gpus).for_each(|gpu| rt.simulated_gpu(gpu).unwrap().seed(seed));
            run(&rt, &steps, seed)?;
            while rt.wait_all().is_err() {}
            Ok(())
        });
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}

#[derive(Clone, Copy)]
struct Trial {
    /// The elements of each buffer.
    len: usize,
    /// How many buffers fit on a GPU.
    room: usize,
    may_fail: bool,
    /// It tries one program for every so many of proptest's cases.
    cost: u32,
}

const USUAL: Trial = Trial { len: 256, room: 100, may_fail: false, cost: 8 };

impl Trial {
    /// `run` gets a random number too.
    fn check(self, run: fn(&Runtime, &[Step], usize, u64) -> Result<()>) {
        let bytes = self.room * self.len * size_of::<u32>();
        try_programs(
            step(self.len, self.may_fail),
            self.cost,
            (2, bytes),
            move |rt, steps, seed| run(rt, steps, self.len, seed),
        );
    }

    fn check_plainly(self) {
        self.check(|rt, steps, len, _| compare(rt, steps, len, &[]));
    }
}

#[test]
fn with_room_for_all() {
    USUAL.check_plainly();
}

#[test]
fn with_eviction() {
    Trial { room: 2, ..USUAL }.check_plainly();
}

#[test]
fn with_failures() {
    Trial { may_fail: true, ..USUAL }.check_plainly();
}

#[test]
fn with_failures_and_eviction() {
    Trial { room: 3, may_fail: true, ..USUAL }.check_plainly();
}

#[test]
fn with_buffers_that_are_copied_in_pieces() {
    Trial { len: 1 << 15, room: 3, cost: 128, ..USUAL }.check_plainly();
}

#[test]
fn from_several_threads_and_tasks_at_once() {
    Trial { room: 4, may_fail: true, cost: 32, ..USUAL }.check(|rt, steps, len, _| {
        let in_task =
            |steps: Vec<Step>| inside::launch(rt, move |ctx| Ok(compare(ctx, &steps, len, &[])));
        let tasks = [in_task(steps.to_vec())?, in_task(steps.to_vec())?];
        std::thread::scope(|s| {
            s.spawn(|| compare(rt, steps, len, &[]).unwrap());
            compare(rt, steps, len, &[])
        })?;
        tasks.into_iter().try_for_each(|task| task.wait()?)
    });
}

#[test]
fn a_lost_gpu_gives_errors_but_no_wrong_value() {
    Trial { room: 3, ..USUAL }.check(|rt, steps, len, random| {
        rt.simulated_gpu(random as usize % 2).unwrap().lose_after(random / 2 % 16);
        compare(rt, steps, len, &[ErrorKind::DeviceLost])
    });
}

#[test]
fn failed_allocations_give_errors_but_no_wrong_value() {
    Trial { room: 3, cost: 16, ..USUAL }.check(|rt, steps, len, random| {
        rt.simulated_gpu(0).unwrap().fail_allocations(random as usize % 16);
        compare(rt, steps, len, &[ErrorKind::OutOfMemory])
    });
}
