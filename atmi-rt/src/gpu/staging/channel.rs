//! Moving chunks through a queue and a pinned buffer of one's own.

use super::transfer::{Route, Transfer};
use super::{await_calmly, await_signal, signal};
use crate::data::footprint::parcel::copy_on_host;
use crate::engine::Engine;
use crate::gpu::Gpu;
use crate::gpu::memory::pinned::Pinned;
use atmi_device::{Address, DeviceError, Direction, Queue, Result, Signal};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The most bytes of a chunk that is staged.
pub const SLOT: usize = 2 << 20;
/// The CPU works on one slot while the GPU works on another.
const SLOTS: usize = 2;

/// A thread that waits for a chunk leaves a nanosecond between looks for each so many bytes.
const BYTES_FOR_A_LOOK: usize = 64;

/// One thread uses it at a time, and leaves it idle.
pub struct Channel {
    queue: Box<dyn Queue>,
    buffer: Pinned,
}

/// A chunk that the GPU has been given.
struct Flight {
    transfer: Arc<Transfer>,
    range: Range<usize>,
    slot: Address,
    start: Instant,
    queued: Result<()>,
    signal: Result<Signal>,
}

impl Channel {
    fn lease(gpu: &Gpu) -> Result<Channel> {
        let spare = gpu.channels.lock().pop();
        spare.map(Ok).unwrap_or_else(|| {
            let queue = gpu.device.queue(&Default::default())?;
            Ok(Channel { queue, buffer: Pinned::new(gpu, SLOTS * SLOT)? })
        })
    }

    /// Starts a chunk in a slot that no other is using.
    fn take_off(
        &mut self,
        engine: &Engine,
        (transfer, range): (Arc<Transfer>, Range<usize>),
        slot: usize,
    ) -> Flight {
        let slot = (self.buffer.start.as_ptr().expose_provenance() + slot * SLOT) as Address;
        let (start, parcel, queue) = (Instant::now(), &transfer.parcel, &mut *self.queue);
        // SAFETY: the slot holds a chunk, and the rest is the promise of `Transfer::new`.
        let queued = unsafe {
            match transfer.route {
                Route::Upload => {
                    parcel.pack(range.clone(), slot).for_each(|rows| copy_on_host(rows));
                    let mut rows = parcel.unpack(range.clone(), slot);
                    rows.try_for_each(|rows| queue.copy(rows, Direction::Upload))
                }
                Route::Download => {
                    let mut rows = parcel.pack(range.clone(), slot);
                    rows.try_for_each(|rows| queue.copy(rows, Direction::Download))
                }
                Route::From(peer) => {
                    let way = Direction::From(&*engine.gpus[peer].device);
                    parcel.direct(range.clone()).try_for_each(|rows| queue.copy(rows, way))
                }
            }
        };
        Flight { signal: signal(queue, false), transfer, range, slot, start, queued }
    }
}

impl Flight {
    fn land(self, engine: &Engine, gpu: &Gpu) {
        let Flight { transfer, range, slot, start, queued, signal } = self;
        let interval = Duration::from_nanos((range.len().min(SLOT) / BYTES_FOR_A_LOOK) as u64);
        // SAFETY: the signal is ours, and is released only when it is reached or lost.
        let reached = signal.and_then(|signal| unsafe {
            let reached = await_calmly(&*gpu.device, signal, interval);
            gpu.device.release(signal);
            reached
        });
        let outcome = reached.and(queued);
        if outcome.is_ok() && transfer.route == Route::Download {
            // SAFETY: the GPU has filled the slot, and the rest is the promise of `Transfer::new`.
            transfer
                .parcel
                .unpack(range.clone(), slot)
                .for_each(|rows| unsafe { copy_on_host(rows) });
        }
        transfer.end(engine, range.len(), start..Instant::now(), outcome);
    }
}

/// Moves chunks until `next` has none and all have ended.
pub fn work(
    engine: &Engine,
    gpu: &Gpu,
    mut next: impl FnMut() -> Option<(Arc<Transfer>, Range<usize>)>,
) {
    let (mut channel, mut flights, mut slot) = (None, VecDeque::<Flight>::new(), 0);
    loop {
        match (flights.len() < SLOTS).then(&mut next).flatten() {
            Some(chunk) => match channel.take().map_or_else(|| Channel::lease(gpu), Ok) {
                Ok(own) => {
                    flights.push_back(channel.insert(own).take_off(engine, chunk, slot));
                    slot = (slot + 1) % SLOTS;
                }
                Err(error) => fail(engine, chunk, error),
            },
            None => match flights.pop_front() {
                Some(flight) => flight.land(engine, gpu),
                None => break,
            },
        }
    }
    channel.into_iter().for_each(|channel| gpu.channels.lock().push(channel));
}

fn fail(engine: &Engine, (transfer, range): (Arc<Transfer>, Range<usize>), error: DeviceError) {
    let now = Instant::now();
    transfer.end(engine, range.len(), now..now, Err(error));
}

impl Gpu {
    /// A timed signal that has been reached, and when that was on the host's clock.
    pub fn synchronise_clocks(&self) -> Result<(Signal, Instant)> {
        let mut channel = Channel::lease(self)?;
        let signal = signal(&mut *channel.queue, true)?;
        let (queued, device) = (Instant::now(), &*self.device);
        // SAFETY: the signal is new, and is released only if the device is lost.
        unsafe { await_signal(device, signal).inspect_err(|_| device.release(signal)) }?;
        let time = queued + queued.elapsed() / 2;
        self.channels.lock().push(channel);
        Ok((signal, time))
    }
}
