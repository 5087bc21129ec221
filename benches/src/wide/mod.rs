//! Programs unlike the flat graphs, each of which leans on one feature or one limit.

mod data;
mod features;
mod load;

use crate::report::{Run, timed};
use anyhow::Result;
use atmi::{Buffer, Runtime};

/// One program. Its checksum is the sum of the numbers of its tasks.
#[derive(Clone, Copy)]
pub struct Case {
    /// What the command line calls it.
    pub name: &'static str,
    /// Its tasks, by default.
    pub size: usize,
    run: fn(&Runtime, usize) -> Result<Run>,
}

const fn case(name: &'static str, size: usize, run: fn(&Runtime, usize) -> Result<Run>) -> Case {
    Case { name, size, run }
}

/// Every case, as `README.md` lists them.
pub const CASES: [Case; 19] = [
    case("plain", 100_000, features::plain),
    case("mixed", 100_000, load::mixed),
    case("launchers", 100_000, load::launchers),
    case("readers", 10_000, data::readers),
    case("buffers", 1_000_000, data::buffers),
    case("views", 100_000, data::views),
    case("arguments", 100_000, data::arguments),
    case("group", 100_000, features::group),
    case("ordered", 100_000, features::ordered),
    case("groups", 10_000, features::groups),
    case("results", 100_000, features::results),
    case("futures", 100_000, features::futures),
    case("grids", 100_000, features::grids),
    case("priorities", 100_000, features::priorities),
    case("promises", 10_000, features::promises),
    case("guards", 10_000, data::guards),
    case("tracing", 100_000, load::tracing),
    case("busy", 100_000, load::busy),
    case("startup", 10, load::startup),
];

impl Case {
    /// Starts a runtime, and gives a function that makes one run on it.
    pub fn prepare(self, threads: usize, size: usize) -> Result<impl FnMut() -> Result<Run>> {
        let rt = Runtime::builder().workers(threads - 1).build()?;
        Ok(move || (self.run)(&rt, size))
    }

    /// What a run of that size must give.
    pub fn checksum(self, size: usize) -> u64 {
        (0..size as u64).sum()
    }
}

#[atmi::kernel(cpu)]
fn add(number: usize, total: &mut u64) {
    *total += number as u64;
}

/// Totals that tasks add to in turn, so each follows the one 64 before it.
struct Totals(Vec<Buffer<u64>>);

impl Totals {
    fn new(rt: &Runtime) -> Totals {
        let total = |_| {
            // The spare room keeps them on different cache lines.
            let mut zero = Vec::with_capacity(16);
            zero.push(0);
            rt.buffer(zero)
        };
        Totals((0..64).map(total).collect())
    }

    fn of(&self, task: usize) -> &Buffer<u64> {
        &self.0[task % 64]
    }

    fn sum(&self) -> Result<u64> {
        self.0.iter().map(|total| Ok(total.read()?[0])).sum()
    }

    /// Times `launches` on new totals, and the wait for all tasks.
    fn time(rt: &Runtime, launches: impl FnOnce(&Totals) -> atmi::Result<()>) -> Result<Run> {
        let totals = Totals::new(rt);
        let time = timed(|| Ok(launches(&totals).and_then(|()| rt.wait_all())?))?;
        Ok(Run { time, checksum: totals.sum()? })
    }

    /// The same, with `launch` for each task.
    fn time_each<R>(
        rt: &Runtime,
        size: usize,
        mut launch: impl FnMut(usize, &Buffer<u64>) -> atmi::Result<R>,
    ) -> Result<Run> {
        Totals::time(rt, |totals| {
            (0..size).try_for_each(|task| launch(task, totals.of(task)).map(drop))
        })
    }
}
