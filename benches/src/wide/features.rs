//! Tasks that each use one feature.

use super::{Totals, add};
use crate::report::Run;
use anyhow::Result;
use atmi::{Place, Runtime};

pub fn plain(rt: &Runtime, size: usize) -> Result<Run> {
    Totals::time_each(rt, size, |task, total| add::launch(rt, task, total))
}

pub fn group(rt: &Runtime, size: usize) -> Result<Run> {
    plain(&rt.task_group(Place::Any), size)
}

pub fn ordered(rt: &Runtime, size: usize) -> Result<Run> {
    plain(&rt.ordered_group(Place::Any), size)
}

pub fn groups(rt: &Runtime, size: usize) -> Result<Run> {
    Totals::time(rt, |totals| {
        (0..size).step_by(10).try_for_each(|first| {
            let group = rt.task_group(Place::Any);
            for task in first..size.min(first + 10) {
                add::launch(&group, task, totals.of(task))?;
            }
            group.wait()
        })
    })
}

#[atmi::kernel(cpu)]
fn echo(number: usize) -> u64 {
    number as u64
}

pub fn results(rt: &Runtime, size: usize) -> Result<Run> {
    Totals::time(rt, |totals| {
        let tasks: atmi::Result<Vec<_>> = (0..size).map(|task| echo::launch(rt, task)).collect();
        let sum: atmi::Result<u64> = tasks?.into_iter().map(|task| task.wait()).sum();
        totals.of(0).write()?[0] = sum?;
        Ok(())
    })
}

#[atmi::kernel(cpu)]
fn accumulate(number: usize, #[future] so_far: u64) -> u64 {
    so_far + number as u64
}

pub fn futures(rt: &Runtime, size: usize) -> Result<Run> {
    Totals::time(rt, |totals| {
        let first = echo::launch(rt, 0)?;
        let last = (1..size).try_fold(first, |last, task| accumulate::launch(rt, task, last))?;
        totals.of(0).write()?[0] = last.wait()?;
        Ok(())
    })
}

#[atmi::kernel(cpu)]
fn add_to_each(number: usize, #[each] total: &mut u64) {
    *total += number as u64;
}

pub fn grids(rt: &Runtime, size: usize) -> Result<Run> {
    Totals::time_each(rt, size, |task, total| add_to_each::launch(rt, task, total))
}

pub fn priorities(rt: &Runtime, size: usize) -> Result<Run> {
    let priority = |task: usize| 1 + (task % 7) as i32;
    Totals::time_each(rt, size, |task, total| {
        add::task(task, total).priority(priority(task)).launch(rt)
    })
}

pub fn promises(rt: &Runtime, size: usize) -> Result<Run> {
    Totals::time_each(rt, size, |task, total| {
        let (promise, kept) = rt.promise()?;
        add::task(task, total).after(&kept).launch(rt)?;
        promise.complete(());
        Ok(())
    })
}
