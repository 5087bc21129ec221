//! Runs a flat graph on atmi. Every task declares its accesses, and no edge is given.

use super::{fold, graph::Graph, work};
use crate::report::{Run, timed};
use crate::step::Step;
use anyhow::Result;
use atmi::{Buffer, Recording, Runtime};
use bytemuck::{Pod, Zeroable};

/// One integer on a cache line of its own.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Cell {
    value: u64,
    padding: [u64; 7],
}

#[atmi::kernel(cpu)]
fn update(task: u32, grain: u32, output: &mut Cell) {
    output.value = work(fold(task.into(), output.value), grain);
}

#[atmi::kernel(cpu)]
fn combine(task: u32, grain: u32, a: &Cell, b: &Cell, output: &mut Cell) {
    output.value =
        work([a.value, b.value, output.value].into_iter().fold(task.into(), fold), grain);
}

#[atmi::kernel(cpu)]
fn overwrite(task: u32, grain: u32, a: &Cell, b: &Cell, c: &Cell, #[out] output: &mut Cell) {
    output.value = work([a.value, b.value, c.value].into_iter().fold(task.into(), fold), grain);
}

/// A graph's cells on a runtime, one buffer each.
pub struct Cells<'a> {
    rt: &'a Runtime,
    graph: &'a Graph,
    buffers: Vec<Buffer<Cell>>,
}

impl<'a> Cells<'a> {
    /// Makes the buffers.
    pub fn new(rt: &'a Runtime, graph: &'a Graph) -> Self {
        let buffers = (0..graph.cells).map(|_| rt.buffer(vec![Cell::default()])).collect();
        Self::over(rt, graph, buffers)
    }

    /// Takes a buffer of one element for each cell.
    pub fn over(rt: &'a Runtime, graph: &'a Graph, buffers: Vec<Buffer<Cell>>) -> Self {
        Cells { rt, graph, buffers }
    }

    /// Resets the cells, and times the launches and the wait for them.
    pub fn run(&self) -> Result<Run> {
        self.time(|| self.launch(self.rt))
    }

    /// Records the launches.
    pub fn record(&self) -> Result<Recording> {
        Ok(self.rt.record(|rt| self.launch(rt))?)
    }

    /// Resets the cells, and times one replay and the wait for it.
    pub fn replay(&self, recording: &Recording) -> Result<Run> {
        self.time(|| recording.replay(self.rt).map(drop))
    }

    fn time(&self, start: impl FnOnce() -> atmi::Result<()>) -> Result<Run> {
        for (buffer, value) in self.buffers.iter().zip(self.graph.initial()) {
            buffer.write()?[0].value = value;
        }
        // Ranks start together.
        self.rt.wait_all()?;
        let time = timed(|| Ok(start().and_then(|()| self.rt.wait_all())?))?;
        let mut checksum = 0;
        for buffer in &self.buffers {
            checksum = fold(checksum, buffer.read()?[0].value);
        }
        Ok(Run { time, checksum })
    }

    fn launch(&self, rt: &Runtime) -> atmi::Result<()> {
        let grain = self.graph.grain;
        let cell = |index: u32| &self.buffers[index as usize];
        for (task, &step) in (0..).zip(&self.graph.steps) {
            match step {
                Step::Update(output) => update::launch(rt, task, grain, cell(output))?,
                Step::Combine([a, b], output) => {
                    combine::launch(rt, task, grain, cell(a), cell(b), cell(output))?
                }
                Step::Overwrite([a, b, c], output) => {
                    overwrite::launch(rt, task, grain, cell(a), cell(b), cell(c), cell(output))?
                }
            };
        }
        Ok(())
    }
}
