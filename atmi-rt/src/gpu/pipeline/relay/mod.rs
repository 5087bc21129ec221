//! Queues whose driver calls are made by threads of their own.
//!
//! Those calls are the narrowest point of the GPU path. Under a backlog the executor only writes
//! them down, and plans the next steps while *relay* threads, each with some of the queues, make
//! them. With little to do it makes them itself, which saves the hand-over.

mod back;

use super::copies::Leg;
use crate::gpu::code::arguments;
use crate::sync::patience::Patience;
use atmi_device::{
    Device, DeviceError, Direction, Dispatch, Filling, Graph, Program, Queue, QueueOptions, Result,
    Rows, Signal,
};
use back::{Back, Batch, Call, Ticket};
use crossbeam_channel::Sender;
use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use std::sync::atomic::Ordering::Acquire;
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

struct Runner {
    batch: Batch,
    sender: Sender<Batch>,
    thread: JoinHandle<()>,
}

#[derive(Default)]
struct Front {
    /// Started by the first backlog.
    runners: Vec<Runner>,
    batching: bool,
    /// Calls given to the threads, sent or not.
    calls: u64,
    /// Functions that the driver has taken, with so much local memory. A first launch is made at
    /// once, so that a refusal fails only its own task.
    proven: FxHashSet<(u64, usize)>,
}

impl Front {
    fn send(&mut self) {
        for Runner { batch, sender, .. } in
            self.runners.iter_mut().filter(|runner| !runner.batch.is_empty())
        {
            let next = Batch::with_capacity(batch.len());
            sender.send(std::mem::replace(batch, next)).expect("the thread outlives the sender");
        }
    }
}

pub struct Relay {
    front: Mutex<Front>,
    back: Arc<Back>,
    threads: usize,
}

impl Relay {
    pub fn new(device: Arc<dyn Device>, threads: usize) -> Arc<Relay> {
        let (queues, calls_made, failure) = Default::default();
        let back = Arc::new(Back { device, queues, calls_made, failure });
        Arc::new(Relay { front: Default::default(), back, threads })
    }

    /// A queue whose signals belong to the relay. It does not copy from other devices.
    pub fn queue(self: &Arc<Self>, index: usize, options: &QueueOptions) -> Result<Box<dyn Queue>> {
        *self.back.queues[index].lock() = Some(self.back.device.queue(options)?);
        Ok(Box::new(RelayQueue { relay: self.clone(), index }))
    }

    fn lag_of(&self, front: &Front) -> u64 {
        front.calls - self.back.calls_made.load(Acquire)
    }

    /// Calls that the threads have yet to make.
    pub fn lag(&self) -> u64 {
        self.lag_of(&self.front.lock())
    }

    fn catch_up(&self, front: &mut Front) {
        front.send();
        let patience = Patience::new();
        while self.lag_of(front) > 0 {
            patience.pause();
        }
    }

    /// Sends the calls that have been collected, and says whether to collect the next ones.
    pub fn set_batching(&self, batching: bool) {
        let mut front = self.front.lock();
        front.send();
        if batching && front.runners.is_empty() {
            let start = |_| {
                let ((sender, batches), back) = (crossbeam_channel::unbounded(), self.back.clone());
                let thread = std::thread::Builder::new().name("atmi-relay".into());
                let thread = thread.spawn(move || back.serve(&batches)).ok()?;
                Some(Runner { batch: Batch::new(), sender, thread })
            };
            front.runners = (0..self.threads).filter_map(start).collect();
        }
        front.batching = batching && !front.runners.is_empty();
    }

    /// # Safety
    ///
    /// As for [`Back::make`].
    unsafe fn call(&self, queue: usize, call: Call) -> Result<()> {
        let mut front = self.front.lock();
        let launched = match &call {
            Call::Launch { function, local_bytes, .. } => Some((function.handle, *local_bytes)),
            _ => None,
        };
        let unproven = launched.filter(|launched| !front.proven.contains(launched));
        if unproven.is_some() {
            self.catch_up(&mut front);
        } else if front.batching || self.lag_of(&front) > 0 {
            let runner = queue % front.runners.len();
            front.runners[runner].batch.push((queue, call));
            front.calls += 1;
            if !front.batching {
                front.send();
            }
            return Ok(());
        }
        // A thread's failure is not this call's, and ends everything.
        self.back.check().map_err(as_loss)?;
        // SAFETY: the caller's promise.
        unsafe { self.back.make(queue, call) }?;
        front.proven.extend(unproven);
        Ok(())
    }

    /// The device's signal behind one of the relay's, once it has been queued.
    ///
    /// # Safety
    ///
    /// Here and below, `signal` came from a queue of this relay and has not been released.
    pub unsafe fn real(&self, signal: Signal) -> Option<Signal> {
        // SAFETY: the caller's promise.
        unsafe { &*ticket(signal) }.signal.get().copied()
    }

    /// # Safety
    ///
    /// See [`real`](Self::real).
    pub unsafe fn reached(&self, signal: Signal) -> Result<bool> {
        self.back.check()?;
        // SAFETY: the caller's promise.
        unsafe { self.real(signal).map_or(Ok(false), |real| self.back.device.reached(real)) }
    }

    /// The same signal, to be released once more.
    ///
    /// # Safety
    ///
    /// See [`real`](Self::real).
    pub unsafe fn share(&self, signal: Signal) -> Signal {
        // SAFETY: the caller's promise.
        unsafe { Arc::increment_strong_count(ticket(signal)) };
        signal
    }

    /// # Safety
    ///
    /// See [`real`](Self::real). It has been reached, or the device is lost, or a share remains.
    pub unsafe fn release(&self, signal: Signal) {
        // SAFETY: the caller's promise.
        drop(unsafe { Arc::from_raw(ticket(signal)) });
    }

    /// Follows any error of the device. Waits until the threads and the device have stopped, takes
    /// no more work, and gives the first cause.
    pub fn give_up(&self, error: DeviceError) -> DeviceError {
        let first = self.back.failure.get_or_init(|| error).clone();
        self.catch_up(&mut self.front.lock());
        self.back.quiesce();
        as_loss(first)
    }
}

fn as_loss(error: DeviceError) -> DeviceError {
    match error {
        DeviceError::Lost(_) => error,
        _ => DeviceError::Lost(format!("it refused work that others need: {error}")),
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        for Runner { sender, thread, .. } in self.front.get_mut().runners.drain(..) {
            drop(sender);
            _ = thread.join();
        }
    }
}

fn ticket(signal: Signal) -> *const Ticket {
    std::ptr::with_exposed_provenance(signal.0 as usize)
}

struct RelayQueue {
    relay: Arc<Relay>,
    index: usize,
}

// SAFETY: the calls reach the device's queue in the order in which they were made.
unsafe impl Queue for RelayQueue {
    unsafe fn launch(
        &mut self,
        Dispatch { program, grid, local_bytes }: Dispatch<'_>,
    ) -> Result<()> {
        let call = match program {
            Program::Code { function, arguments } => Call::Launch {
                function,
                arguments: arguments::Block::from_slice(arguments),
                grid: *grid,
                local_bytes,
            },
            Program::Body(body) => Call::Body(body),
            Program::Host(call) => Call::Host(call),
        };
        // SAFETY: the caller's promise.
        unsafe { self.relay.call(self.index, call) }
    }

    unsafe fn replay(&mut self, graph: Arc<dyn Graph>, filling: Filling) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.relay.call(self.index, Call::Replay(graph, filling)) }
    }

    unsafe fn copy(&mut self, rows: Rows, direction: Direction<'_>) -> Result<()> {
        let leg = match direction {
            Direction::Upload => Leg::Up,
            Direction::Download => Leg::Down,
            Direction::From(device) if std::ptr::addr_eq(device, &*self.relay.back.device) => {
                Leg::Within
            }
            Direction::From(_) => unreachable!("copies between GPUs are transfers"),
        };
        // SAFETY: the caller's promise.
        unsafe { self.relay.call(self.index, Call::Copy(rows, leg)) }
    }

    fn signal(&mut self, timed: bool) -> Result<Signal> {
        let ticket =
            Arc::new(Ticket { signal: OnceLock::new(), device: self.relay.back.device.clone() });
        // SAFETY: a signal needs no promise.
        unsafe { self.relay.call(self.index, Call::Signal(ticket.clone(), timed)) }?;
        Ok(Signal(Arc::into_raw(ticket).expose_provenance() as u64))
    }

    unsafe fn wait(&mut self, signal: Signal) -> Result<()> {
        // SAFETY: the signal is a ticket that has not been released.
        unsafe {
            let ticket = Arc::from_raw(ticket(self.relay.share(signal)));
            self.relay.call(self.index, Call::Wait(ticket))
        }
    }
}
