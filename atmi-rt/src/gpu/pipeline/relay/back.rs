//! The side of a relay that calls the driver.

use crate::gpu::code::arguments;
use crate::gpu::pipeline::copies::Leg;
use crate::gpu::pipeline::plan::MOST_QUEUES;
use crate::gpu::staging::{await_signal, signal};
use crate::sync::patience::{Patience, SPIN};
use crate::sync::prefetch_read;
use atmi_device::{
    Device, DeviceError, Dispatch, Filling, Function, Graph, HostCall, Program, Queue, Result,
    Rows, Signal,
};
use atmi_kernel::Grid;
use crossbeam_channel::Receiver;
use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Release};
use std::sync::{Arc, OnceLock};

/// A signal that may not have been queued yet. It is released with its last holder.
pub struct Ticket {
    pub signal: OnceLock<Signal>,
    pub device: Arc<dyn Device>,
}

impl Drop for Ticket {
    fn drop(&mut self) {
        // SAFETY: the promise of `Relay::release`.
        self.signal.get().inspect(|&&signal| unsafe { self.device.release(signal) });
    }
}

pub enum Call {
    Launch { function: Function, arguments: arguments::Block, grid: Grid, local_bytes: usize },
    Body(Box<dyn FnOnce() + Send>),
    Host(HostCall),
    Replay(Arc<dyn Graph>, Filling),
    Copy(Rows, Leg),
    Signal(Arc<Ticket>, bool),
    Wait(Arc<Ticket>),
}

/// Calls, each with its queue.
pub type Batch = Vec<(usize, Call)>;

/// A queue, once it is open.
type Slot = Mutex<Option<Box<dyn Queue>>>;

pub struct Back {
    pub device: Arc<dyn Device>,
    pub queues: [CachePadded<Slot>; MOST_QUEUES],
    /// Why it makes no more calls. Later work counts on what failed.
    pub failure: OnceLock<DeviceError>,
    /// By the threads.
    pub calls_made: CachePadded<AtomicU64>,
}

impl Back {
    /// # Safety
    ///
    /// What the [`Queue`] method that wrote the call down was promised.
    pub unsafe fn make(&self, queue: usize, call: Call) -> Result<()> {
        self.check()?;
        let mut queue = self.queues[queue].lock();
        let queue = queue.as_deref_mut().expect("a call names an open queue");
        // SAFETY: the caller's promise.
        unsafe {
            match call {
                Call::Launch { function, arguments, grid, local_bytes } => {
                    let program = Program::Code { function, arguments: &arguments };
                    queue.launch(Dispatch { program, grid: &grid, local_bytes })
                }
                Call::Body(body) => queue.launch(Dispatch::once(Program::Body(body))),
                Call::Host(call) => queue.launch(Dispatch::once(Program::Host(call))),
                Call::Replay(graph, filling) => queue.replay(graph, filling),
                Call::Copy(rows, leg) => queue.copy(rows, leg.on(&*self.device)),
                Call::Signal(ticket, timed) => {
                    signal(queue, timed).map(|signal| _ = ticket.signal.set(signal))
                }
                Call::Wait(ticket) => {
                    let signal = self.await_queued(&ticket)?;
                    match queue.wait(signal) {
                        // The order must hold even so.
                        Err(DeviceError::OutOfMemory | DeviceError::Refused(_)) => {
                            await_signal(&*self.device, signal)
                        }
                        outcome => outcome,
                    }
                }
            }
        }
    }

    pub fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Another thread may not have got to the signal yet. It waits only for earlier calls.
    fn await_queued(&self, ticket: &Ticket) -> Result<Signal> {
        let mut patience = None;
        loop {
            match ticket.signal.get() {
                Some(&signal) => return Ok(signal),
                None => {
                    self.check().map(|()| patience.get_or_insert_with(Patience::new).pause())?
                }
            }
        }
    }

    pub fn serve(&self, batches: &Receiver<Batch>) {
        let next = || {
            let patience = Patience::new();
            while batches.is_empty() && patience.spin(SPIN) {}
            batches.recv().ok()
        };
        while let Some(batch) = next() {
            let calls = batch.len() as u64;
            let mut batch = batch.into_iter();
            while let Some((queue, call)) = batch.next() {
                // The executor wrote it on another core.
                let next = batch.as_slice().as_ptr().cast::<u8>();
                (0..size_of::<(usize, Call)>())
                    .step_by(64)
                    .for_each(|line| prefetch_read(next.wrapping_add(line + 63)));
                // SAFETY: the call came from a `RelayQueue`.
                let outcome = unsafe { self.make(queue, call) };
                outcome.unwrap_or_else(|error| _ = self.failure.set(error));
            }
            self.calls_made.fetch_add(calls, Release);
        }
    }

    /// Waits until the device has done all that it took, or is lost.
    pub fn quiesce(&self) {
        for queue in &self.queues {
            if let Some(Ok(last)) = queue.lock().as_deref_mut().map(|queue| signal(queue, false)) {
                // SAFETY: the signal is new, and released once it is reached or the device is lost.
                unsafe {
                    _ = await_signal(&*self.device, last);
                    self.device.release(last);
                }
            }
        }
    }
}
