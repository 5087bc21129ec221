//! Giving planned steps to the driver.

use super::step::Owner;
use super::{Mark, Pipeline, RELAY_LAG};
use crate::gpu::staging::signal;
use atmi_device::{DeviceError, Result};

/// Up to this many steps are not worth handing to another thread.
const FEW_STEPS: usize = 3;

impl Pipeline<'_> {
    /// Whether to issue steps now. Those that are not planned far ahead can wait while the relay
    /// has enough.
    pub fn wants_to_issue(&self) -> bool {
        let most = if self.has_looked_ahead() { RELAY_LAG } else { RELAY_LAG / 8 };
        !self.unissued.is_empty() && self.relay.lag() < most
    }

    /// Issues the oldest planned steps, or a graph of them. If it is `patient`, the last ones may
    /// wait for those that will join them. An error means that the device is lost.
    pub fn issue(&mut self, most: usize, patient: bool) -> Result<()> {
        if self.unissued.is_empty() {
            return Ok(());
        }
        let expecting = patient && (self.has_looked_ahead() || self.can_hold());
        let batching = self.unissued.len() > FEW_STEPS || self.replays.convoyed > 0;
        for count in 0..most.min(self.unissued.len()) {
            if self.replays.loose == 0 && !self.start_run(expecting)? {
                break;
            }
            if count == 0 {
                self.relay.set_batching(batching);
            }
            self.replays.loose -= 1;
            let planned = self.unissued.pop_front().expect("a loose step is planned");
            self.issue_next(planned.queue)?;
        }
        self.relay.set_batching(false);
        if self.unissued.is_empty() {
            self.planner.caught_up();
        }
        Ok(())
    }

    /// Holds a queue back until an issued step has ended.
    pub(super) fn wait_on(&mut self, index: usize, (other, position): Mark) -> Result<()> {
        let Some(signal) = self.lanes[other].signal_after(position)? else { return Ok(()) };
        let queue = self.lanes[index].queue.as_deref_mut().expect("the pipeline is open");
        // SAFETY: a signal is released only when its step is retired.
        unsafe { queue.wait(signal) }
    }

    fn issue_next(&mut self, index: usize) -> Result<()> {
        self.rejoin(index)?;
        let lane = &mut self.lanes[index];
        let position = lane.issued + 1;
        if lane.get(lane.issued).is_some_and(|last| last.wants_signal) {
            lane.signal_after(lane.issued)?;
        }
        for awaited in std::mem::take(&mut lane.step(position).waits) {
            self.wait_on(index, awaited)?;
        }

        let lane = &mut self.lanes[index];
        lane.issued = position;
        let (step, queue) = lane.step_and_queue(position);
        let work = &mut step.work;
        let (mut outcome, timed) = (work.check(), work.timing.is_wanted());
        if outcome.is_ok() {
            work.timing.start = timed.then(|| signal(queue, true)).transpose()?;
            // SAFETY: the step follows its predecessors, and its memory is freed after it retires.
            match unsafe { work.enqueue(&*self.gpu.device, queue) } {
                Ok(()) => step.ran = true,
                Err(DeviceError::Lost(why)) => return Err(DeviceError::Lost(why)),
                // Tasks count on the data having arrived.
                Err(error) if !matches!(work.owner, Owner::Executor(_)) => return Err(error),
                Err(error) => outcome = Err(self.gpu.error(error)),
            }
        }
        work.note_issued(outcome);
        if step.wants_signal {
            lane.signal_tail(timed)?;
        }
        Ok(())
    }
}
