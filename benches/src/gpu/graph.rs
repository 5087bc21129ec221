//! The four GPU graphs. Every task declares its accesses, and no edge or queue is given.

use super::kernels::{assign, combine, mix, overwrite, update};
use super::{GPU, Launches, Sample, bodies, microseconds};
use crate::report::Run;
use crate::step::{Step, three_distinct};
use anyhow::{Result, bail};
use atmi::{Buffer, Recording, Runtime};
use std::{ops::Range, time::Instant};

/// The names of the graphs.
pub const SHAPES: [&str; 4] = ["chain", "independent", "stencil", "random"];
/// The tasks in each graph.
pub const TASKS: usize = 10_000;
/// So few tasks that they fill no queue.
const BURST: usize = 256;

/// A list of tasks, and a buffer for each of its cells.
pub struct Graph<'a> {
    rt: &'a Runtime,
    steps: Vec<Step>,
    cells: Vec<Buffer<u64>>,
    /// The number of the first task, which each task hashes with its own added.
    pub first: u32,
    is_rust: bool,
}

impl<'a> Graph<'a> {
    /// Makes one of the [`SHAPES`], from CUDA kernels or from Rust bodies, which have no grain.
    pub fn new(rt: &'a Runtime, shape: &str, is_rust: bool) -> Result<Self> {
        let mut state = 42u64;
        let mut draw = || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            (state >> 58) as u32
        };
        let tasks = 0..TASKS as u32;
        let (cells, steps) = match shape {
            "chain" => (1, vec![Step::Update(0); TASKS]),
            "independent" => (64, tasks.map(|task| Step::Update(task % 64)).collect()),
            "stencil" => (32, tasks.map(|task| Step::stencil(task, 16)).collect()),
            "random" => {
                let triples = tasks.map(|_| three_distinct(&mut draw));
                (64, triples.map(|[output, a, b]| Step::Combine([a, b], output)).collect())
            }
            _ => bail!("`{shape}` is not one of {}, graphs, latency, all", SHAPES.join(", ")),
        };
        Ok(Graph {
            rt,
            steps,
            first: 0,
            is_rust,
            cells: (0..cells).map(|_| rt.buffer(vec![0])).collect(),
        })
    }

    /// The checksum of a plain loop over the tasks.
    pub fn serial_checksum(&self) -> u64 {
        let mut cells = Vec::from_iter(1..=self.cells.len() as u64);
        for (task, &step) in (self.first..).zip(&self.steps) {
            match step {
                Step::Update(output) => update(task, 0, &mut cells[output as usize]),
                Step::Combine(inputs, output) => {
                    let [a, b] = inputs.map(|cell| cells[cell as usize]);
                    combine(task, 0, &a, &b, &mut cells[output as usize]);
                }
                Step::Overwrite(inputs, output) => {
                    let [a, b, c] = inputs.map(|cell| cells[cell as usize]);
                    overwrite(task, 0, &a, &b, &c, &mut cells[output as usize]);
                }
            }
        }
        cells.into_iter().fold(0, mix)
    }

    /// Resets the cells on the device, and times the launches and the wait for them.
    pub fn run(&self, grain_ns: u32) -> Result<Sample> {
        self.time(|start| {
            self.launch(self.rt, 0..BURST, grain_ns)?;
            let burst = microseconds(start.elapsed(), BURST);
            self.launch(self.rt, BURST..TASKS, grain_ns)?;
            Ok(Some(Launches { all: microseconds(start.elapsed(), TASKS), burst }))
        })
    }

    /// Records the launches.
    pub fn record(&self, grain_ns: u32) -> atmi::Result<Recording> {
        self.rt.record(|rt| self.launch(rt, 0..TASKS, grain_ns))
    }

    /// As [`run`](Self::run), from a recording.
    pub fn replay(&self, recording: &Recording) -> Result<Sample> {
        self.time(|_| recording.replay(self.rt).map(|_| None))
    }

    fn time(
        &self,
        launch: impl FnOnce(Instant) -> atmi::Result<Option<Launches>>,
    ) -> Result<Sample> {
        for (value, cell) in (1..).zip(&self.cells) {
            assign::task(value, cell).on(GPU).launch(self.rt)?;
        }
        self.rt.wait_all()?;

        let start = Instant::now();
        let launches = launch(start)?;
        self.rt.wait_all()?;
        let time = start.elapsed();

        let mut checksum = 0;
        for cell in &self.cells {
            checksum = mix(checksum, cell.read()?[0]);
        }
        Ok(Sample { run: Run { time, checksum }, launches })
    }

    fn launch(&self, rt: &Runtime, tasks: Range<usize>, grain_ns: u32) -> atmi::Result<()> {
        let cell = |index: u32| &self.cells[index as usize];
        for (task, &step) in (self.first + tasks.start as u32..).zip(&self.steps[tasks]) {
            match step {
                Step::Update(output) if self.is_rust => {
                    bodies::update::task(task, cell(output)).on(GPU).launch(rt)?
                }
                Step::Combine([a, b], output) if self.is_rust => {
                    bodies::combine::task(task, cell(a), cell(b), cell(output))
                        .on(GPU)
                        .launch(rt)?
                }
                Step::Overwrite([a, b, c], output) if self.is_rust => {
                    bodies::overwrite::task(task, cell(a), cell(b), cell(c), cell(output))
                        .on(GPU)
                        .launch(rt)?
                }
                Step::Update(output) => {
                    update::task(task, grain_ns, cell(output)).on(GPU).launch(rt)?
                }
                Step::Combine([a, b], output) => {
                    combine::task(task, grain_ns, cell(a), cell(b), cell(output))
                        .on(GPU)
                        .launch(rt)?
                }
                Step::Overwrite([a, b, c], output) => {
                    overwrite::task(task, grain_ns, cell(a), cell(b), cell(c), cell(output))
                        .on(GPU)
                        .launch(rt)?
                }
            };
        }
        Ok(())
    }
}
