//! Uneven tasks, many launchers, and other work beside the tasks.

use super::{Totals, add, features::plain};
use crate::cpu::{random, work};
use crate::report::{Run, timed};
use anyhow::Result;
use atmi::Runtime;
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::scope;

const LAUNCHERS: usize = 16;

#[atmi::kernel(cpu)]
fn add_slowly(number: usize, grain: u32, total: &mut u64) {
    black_box(work(black_box(*total), grain));
    *total += number as u64;
}

pub fn mixed(rt: &Runtime, size: usize) -> Result<Run> {
    let grain = |task: usize| match random(1, task as u64) >> 54 {
        0 => 100_000,
        1..=10 => 10_000,
        11..=110 => 1000,
        _ => 0,
    };
    Totals::time_each(rt, size, |task, total| add_slowly::launch(rt, task, grain(task), total))
}

pub fn launchers(rt: &Runtime, size: usize) -> Result<Run> {
    Totals::time(rt, |totals| {
        let launch = |first: usize| {
            let mut tasks = (first..size).step_by(LAUNCHERS);
            tasks.try_for_each(|task| add::launch(rt, task, totals.of(task)).map(drop))
        };
        scope(|scope| {
            let threads = Vec::from_iter((0..LAUNCHERS).map(|it| scope.spawn(move || launch(it))));
            threads.into_iter().try_for_each(|thread| thread.join().expect("it does not panic"))
        })
    })
}

pub fn tracing(rt: &Runtime, size: usize) -> Result<Run> {
    plain(&Runtime::builder().workers(rt.workers()).trace().build()?, size)
}

pub fn busy(rt: &Runtime, size: usize) -> Result<Run> {
    let stop = AtomicBool::new(false);
    let spin = || {
        while !stop.load(Relaxed) {
            black_box(work(black_box(1), 1000));
        }
    };
    scope(|scope| {
        (0..=rt.workers()).for_each(|_| _ = scope.spawn(spin));
        let run =
            Totals::time_each(rt, size, |task, total| add_slowly::launch(rt, task, 1000, total));
        stop.store(true, Relaxed);
        run
    })
}

#[atmi::kernel(cpu)]
fn first_task(number: usize) -> u64 {
    number as u64
}

pub fn startup(rt: &Runtime, size: usize) -> Result<Run> {
    let mut checksum = 0;
    let time = timed(|| {
        for task in 0..size {
            let rt = Runtime::builder().workers(rt.workers()).build()?;
            checksum += first_task::launch(&rt, task)?.wait()?;
        }
        Ok(())
    })?;
    Ok(Run { time, checksum })
}
