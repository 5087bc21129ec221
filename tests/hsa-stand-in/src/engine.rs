//! The thread that plays all GPUs. It takes one step at a time, chosen at random among those that
//! the packets and signals allow.

use crate::Fault;
use crate::agents::{Kind, TICKS_PER_SECOND};
use crate::dispatch::Dispatch;
use crate::launch::{Abort, Launch};
use crate::packet::Work;
use crate::rule::{Failure, Outcome, broken, demand};
use crate::shim::Shared;
use crate::signal::all_met;
use crate::state::State;
use hsa_sys::*;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

/// How long work lies before anything happens, so that more piles up behind it.
const LATENESS: Duration = Duration::from_micros(100);
const INJECTED_FAULT_ADDRESS: u64 = 0xDEAD_0000;

#[derive(Clone, Copy)]
enum Step {
    Fetch { queue: u64 },
    Complete { queue: u64, packet: usize },
    Copy(usize),
}

/// Runs until it has nothing to do and no more is expected.
pub fn run(shared: &Shared) {
    loop {
        let mut state = shared.lock();
        let steps = state.possible_steps();
        let late = match state.random.choice(steps) {
            Some(step) => {
                state.take(step);
                let late = std::mem::take(&mut state.spinning) || state.random.u8(..64) == 0;
                drop(state);
                late
            }
            None if state.users == 0 || state.closed && state.holds == 0 => {
                state.engine_runs = false;
                return;
            }
            None => shared.work.wait(state).is_ok(),
        };
        if late {
            std::thread::sleep(LATENESS);
        }
    }
}

impl State {
    fn possible_steps(&self) -> Vec<Step> {
        let mut steps = Vec::new();
        if self.holds > 0 {
            return steps;
        }
        for (&queue, state) in &self.live.queues.0 {
            let running = &state.running;
            let blocked = running.iter().any(|packet| matches!(packet.work, Work::Barrier(_)));
            let next = state.waiting.front();
            if !blocked && next.is_some_and(|(next, _)| !next.in_order || running.is_empty()) {
                steps.push(Step::Fetch { queue });
            }
            let met = (0..running.len()).filter(|&index| all_met(running[index].dependencies()));
            steps.extend(met.map(|packet| Step::Complete { queue, packet }));
        }
        let copies = &self.live.copies;
        steps.extend((0..copies.len()).filter(|&i| all_met(&copies[i].after)).map(Step::Copy));
        steps
    }

    fn take(&mut self, step: Step) {
        let (queue, outcome) = match step {
            Step::Fetch { queue } => (queue, self.live.queues.get(queue).and_then(|q| q.fetch())),
            Step::Complete { queue, packet } => (queue, self.complete(queue, packet)),
            Step::Copy(index) => (0, self.run_copy(index)),
        };
        let status = match outcome {
            Ok(()) => return,
            Err(Failure::Answer(status)) => status,
            Err(Failure::Broken(violation)) => {
                self.violations.push(violation);
                HSA_STATUS_ERROR_INVALID_PACKET_FORMAT
            }
        };
        if let Ok(queue) = self.live.queues.get(queue) {
            queue.fail(status);
        }
    }

    fn ticks(&self) -> u64 {
        (self.epoch.elapsed().as_secs_f64() * TICKS_PER_SECOND as f64) as u64
    }

    fn complete(&mut self, address: u64, index: usize) -> Outcome {
        let start = self.ticks();
        let queue = self.live.queues.get(address)?;
        let (packet, gpu, profiled) = (queue.running.remove(index), queue.gpu, queue.profiled);
        let units = queue.compute_units.clone();
        self.caches.pass(gpu, packet.fences);
        match &packet.work {
            Work::Barrier(_) => self.counts.barriers += 1,
            Work::Kernel(dispatch) => match self.run_kernel(dispatch, units) {
                Ok(()) => self.counts.kernels += 1,
                Err(Abort::Failed(failure)) => return Err(failure),
                Err(Abort::PageFault(address)) => return self.page_fault(gpu, address),
                Err(Abort::Retry) => {
                    self.spinning = true;
                    self.live.queues.get(address)?.running.push(packet);
                    return Ok(());
                }
            },
        }
        let time = profiled.then(|| DispatchTime { start, end: self.ticks() });
        packet.done.map_or(Ok(()), |done| done.complete(time))
    }

    fn run_kernel(&mut self, dispatch: &Dispatch, units: Option<Vec<u32>>) -> Result<(), Abort> {
        dispatch.check_block_unchanged()?;
        if self.strikes(Fault::Trap) {
            return Err(Abort::TRAP);
        }
        if self.strikes(Fault::Page) {
            return Err(Abort::PageFault(INJECTED_FAULT_ADDRESS));
        }
        let name = &dispatch.kernel().name;
        let model = self.models.get(name).ok_or_else(|| broken!(Model, "`{name}` has no model"))?;
        let units = units.unwrap_or_else(|| (0..self.machine.compute_units).collect());
        let launch = Launch::new(dispatch, &self.live.regions, units);
        if let Err(payload) = catch_unwind(AssertUnwindSafe(|| model(&launch))) {
            let panicked = |_| broken!(Model, "the model of `{name}` panicked").into();
            return Err(payload.downcast().map_or_else(panicked, |abort| *abort));
        }
        Ok(launch.settle(&mut self.caches)?)
    }

    /// Strands all work on a GPU. As in ROCr, only the first fault is reported, and not to a queue.
    fn page_fault(&mut self, gpu: usize, virtual_address: u64) -> Outcome {
        self.live.queues.0.values_mut().filter(|q| q.gpu == gpu).for_each(|queue| queue.stop());
        self.live.copies.retain(|copy| copy.gpu != gpu);
        self.halted.push(gpu);
        if self.halted.len() > 1 {
            return Ok(());
        }
        let handled = self.raise(HSA_AMD_GPU_MEMORY_FAULT_EVENT, gpu, virtual_address);
        demand!(handled, Lifetime, "no handler takes a page fault, so ROCr would abort");
        Ok(())
    }

    /// Tells each handler of an event. True if one of them takes it.
    pub fn raise(&self, event_type: u32, gpu: usize, virtual_address: u64) -> bool {
        let agent = self.agents.handle(Kind::Gpu(gpu));
        let memory_fault = MemoryFault { agent, virtual_address, fault_reason_mask: 1 };
        let event = Event { event_type, memory_fault };
        let mut handled = false;
        for &(handler, data) in &self.live.event_handlers {
            // SAFETY: the data was registered with its handler.
            handled |= unsafe { handler(&event, data) } == HSA_STATUS_SUCCESS;
        }
        handled
    }
}
