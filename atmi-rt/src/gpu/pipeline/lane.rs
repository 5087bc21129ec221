//! One queue, and the steps on it that have not been retired.

use super::step::Step;
use crate::gpu::staging::signal;
use atmi_device::{Queue, Result, Signal};
use std::collections::VecDeque;

#[derive(Default)]
pub struct Lane<'a> {
    pub queue: Option<Box<dyn Queue>>,
    /// From position `retired + 1`.
    pub steps: VecDeque<Step<'a>>,
    pub retired: u64,
    pub issued: u64,
    /// The issued steps that have a signal.
    pub signalled: VecDeque<u64>,
    /// The estimated start of the steps that no signal follows yet.
    pub unseen_since: u64,
    /// The other queue that ran its last issued steps, in a graph.
    pub carried_by: Option<usize>,
}

impl<'a> Lane<'a> {
    fn index(&self, position: u64) -> Option<usize> {
        position.checked_sub(self.retired + 1).map(|index| index as usize)
    }

    /// None if it has been retired.
    pub fn get(&self, position: u64) -> Option<&Step<'a>> {
        self.index(position).map(|index| &self.steps[index])
    }

    pub fn step(&mut self, position: u64) -> &mut Step<'a> {
        self.step_and_queue(position).0
    }

    pub fn step_and_queue(&mut self, position: u64) -> (&mut Step<'a>, &mut dyn Queue) {
        let index = self.index(position).expect("the step is not retired");
        (&mut self.steps[index], self.queue.as_deref_mut().expect("the pipeline is open"))
    }

    /// Puts a signal behind the last issued step.
    pub fn signal_tail(&mut self, timed: bool) -> Result<()> {
        signal(self.step_and_queue(self.issued).1, timed).map(|signal| self.set_tail_signal(signal))
    }

    pub fn set_tail_signal(&mut self, signal: Signal) {
        self.step(self.issued).signal = Some(signal);
        self.signalled.push_back(self.issued);
    }

    /// The earliest signal behind an issued step, unless that has been retired.
    pub fn signal_after(&mut self, position: u64) -> Result<Option<Signal>> {
        if position <= self.retired {
            return Ok(None);
        }
        let at = self.signalled.partition_point(|&signalled| signalled < position);
        if at == self.signalled.len() {
            self.signal_tail(false)?;
        }
        Ok(self.step(self.signalled[at]).signal)
    }
}
