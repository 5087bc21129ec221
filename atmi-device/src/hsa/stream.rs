//! Kernels and copies in one order.
//!
//! Kernels go into the ring, and copies to ROCr's copy engines. A barrier packet joins the two: a
//! copy waits for its completion signal, and it waits for a copy's. Dispatch packets carry no
//! signal, so what they name is held until a later barrier packet's signal is reached.

use super::context::Context;
use super::entry::Entry;
use super::kernarg::Chunk;
use super::ring::{BARRIER_WIDTH, Ring};
use super::signals::Mark;
use super::transfer::Route;
use crate::{Address, DeviceError, Direction, Dispatch, Program, Queue, Result, Rows, Signal};
use atmi_kernel::Grid;
use std::collections::VecDeque;
use std::sync::Arc;

/// How many signals a run of packets may name before the queue ends it of its own accord.
const MAX_NAMED: usize = 64;

/// What a run of packets names.
#[derive(Default)]
struct Named {
    marks: Vec<Arc<Mark>>,
    chunks: Vec<Chunk>,
}

pub struct Stream {
    /// First, so that the hardware queue is gone before anything that it names.
    ring: Ring,
    /// What the next piece of work waits for, besides the ring.
    after: Vec<Arc<Mark>>,
    /// Whether packets have been written since the last mark.
    unmarked: bool,
    /// The last mark, unless a copy has come after it.
    tail: Option<Arc<Mark>>,
    /// What the packets since the last mark name.
    named: Named,
    /// The marks in the ring, oldest first, each with what the packets before it name.
    marked: VecDeque<(Arc<Mark>, Named)>,
    chunk: Option<Chunk>,
    spare_chunks: Vec<Chunk>,
    context: Arc<Context>,
}

/// The mark behind a signal that has not been released.
///
/// # Safety
///
/// `signal` came from [`Queue::signal`] of a [`Stream`], and outlives the reference.
pub unsafe fn mark_of<'a>(signal: Signal) -> &'a Arc<Mark> {
    // SAFETY: the caller's promise.
    unsafe { &*(signal.0 as *const Arc<Mark>) }
}

/// # Safety
///
/// `signal` came from [`Queue::signal`] of a [`Stream`], and is not used again.
pub unsafe fn release(signal: Signal) {
    // SAFETY: the caller's promise.
    drop(unsafe { Box::from_raw(signal.0 as *mut Arc<Mark>) });
}

impl Stream {
    pub fn new(context: &Arc<Context>, compute_units: Option<&[u32]>) -> Result<Stream> {
        let mut ring = Ring::new(context)?;
        if let Some(units) = compute_units {
            ring.confine(units)?;
        }
        Ok(Stream {
            ring,
            after: Vec::new(),
            unmarked: false,
            tail: None,
            named: Named::default(),
            marked: VecDeque::new(),
            chunk: None,
            spare_chunks: Vec::new(),
            context: context.clone(),
        })
    }

    /// Lets go of what completed packets named.
    fn reclaim(&mut self) {
        while let Some((_, named)) = self.marked.pop_front_if(|(mark, _)| mark.is_reached()) {
            for mut chunk in named.chunks {
                // SAFETY: its dispatches came before the mark. A mark is forced only after the
                // ring has stopped.
                unsafe { chunk.reset() };
                self.spare_chunks.push(chunk);
            }
        }
    }

    /// Writes the barrier packets that wait for `self.after`. The last one completes `done`.
    fn join(&mut self, done: Option<&Mark>) -> Result<()> {
        self.after.retain(|mark| !mark.is_reached());
        let packets = self.after.len().div_ceil(BARRIER_WIDTH).max(done.is_some().into());
        for left in (0..packets).rev() {
            let mut signals = [hsa_sys::Signal::default(); BARRIER_WIDTH];
            let batch = self.after.drain(self.after.len().saturating_sub(BARRIER_WIDTH)..);
            for (signal, mark) in signals.iter_mut().zip(batch) {
                *signal = mark.signal;
                self.named.marks.push(mark);
            }
            let done = done.filter(|_| left == 0).map(|mark| mark.signal);
            self.unmarked = true;
            // SAFETY: `named` holds the dependencies, and the caller holds `done`.
            unsafe { self.ring.barrier(signals, done.unwrap_or_default()) }?;
        }
        Ok(())
    }

    /// Writes a packet that is reached, and notes the time, when all earlier work has ended.
    fn mark(&mut self) -> Result<Arc<Mark>> {
        self.reclaim();
        let mark = self.context.signals.arm()?;
        self.join(Some(&mark))?;
        self.marked.push_back((mark.clone(), std::mem::take(&mut self.named)));
        self.unmarked = false;
        self.tail = Some(mark.clone());
        Ok(mark)
    }

    /// Signals that are all reached only when all earlier work has ended.
    fn frontier(&mut self) -> Result<Vec<Arc<Mark>>> {
        if self.unmarked {
            return Ok(vec![self.mark()?]);
        }
        self.reclaim();
        let marks = self.after.iter().chain(&self.tail);
        Ok(marks.filter(|mark| !mark.is_reached()).cloned().collect())
    }

    /// Takes a chunk with room for a block.
    fn chunk_for(&mut self, size: usize, align: usize) -> Result<Chunk> {
        if let Some(full) = self.chunk.take_if(|chunk| !chunk.fits(size, align)) {
            self.named.chunks.push(full);
            self.mark()?;
        }
        let spare = || self.spare_chunks.pop().filter(|chunk| chunk.fits(size, align));
        self.chunk.take().or_else(spare).map_or_else(|| Chunk::new(&self.context, size, align), Ok)
    }

    /// # Safety
    ///
    /// As for [`Queue::launch`].
    pub unsafe fn start(
        &mut self,
        entry: &Entry,
        arguments: &[u8],
        grid: &Grid,
        local_bytes: usize,
    ) -> Result<()> {
        self.context.check()?;
        if self.named.marks.len() >= MAX_NAMED {
            self.mark()?;
        }
        let (size, align) = (entry.launch.kernarg_size, entry.launch.kernarg_align);
        let chunk = self.chunk_for(size, align)?;
        let block = self.chunk.insert(chunk).cut(size, align);
        let packet = entry.encode(block, arguments, grid, local_bytes, self.ring.address())?;
        self.join(None)?;
        self.unmarked = true;
        // SAFETY: the chunk is held until a later mark. The rest is the caller's promise.
        unsafe { self.ring.dispatch(packet) }
    }

    /// Waits until all work has ended.
    pub fn finish(&mut self) -> Result<()> {
        let frontier = self.frontier()?;
        self.context.wait_until(|| frontier.iter().all(|mark| mark.is_reached()))
    }

    /// # Safety
    ///
    /// As for [`Queue::copy`].
    unsafe fn copy_row(
        &mut self,
        (to, from): (Address, Address),
        bytes: usize,
        direction: Direction<'_>,
    ) -> Result<()> {
        self.context.check_progress()?;
        let route = Route::open(&self.context, to, from, direction)?;
        let frontier = self.frontier()?;
        // SAFETY: the caller's promise.
        self.after = vec![unsafe { route.start(&self.context, bytes, frontier) }?];
        self.tail = None;
        Ok(())
    }
}

// SAFETY: every packet has the barrier bit and system fences, a copy waits for the frontier, and
// whatever follows a copy waits for its signal.
unsafe impl Queue for Stream {
    unsafe fn launch(&mut self, dispatch: Dispatch<'_>) -> Result<()> {
        let Program::Code { function, arguments } = dispatch.program else {
            return Err(DeviceError::Refused("an AMD GPU cannot run a CPU body".into()));
        };
        // SAFETY: the handle is the address of an entry that its module owns, and the caller keeps
        // the module and the memory valid.
        unsafe {
            let entry = &*(function.handle as *const Entry);
            self.start(entry, arguments, dispatch.grid, dispatch.local_bytes)
        }
    }

    unsafe fn copy(&mut self, rows: Rows, direction: Direction<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        rows.each().try_for_each(|row| unsafe { self.copy_row(row, rows.bytes, direction) })
    }

    fn signal(&mut self, timed: bool) -> Result<Signal> {
        self.context.check()?;
        // After a copy, its own signal serves, which saves a packet.
        let frontier = if timed { Vec::new() } else { self.frontier()? };
        let mark = match <[_; 1]>::try_from(frontier) {
            Ok([only]) => only,
            Err(_) => self.mark()?,
        };
        Ok(Signal(Box::into_raw(Box::new(mark)) as u64))
    }

    unsafe fn wait(&mut self, signal: Signal) -> Result<()> {
        self.context.check()?;
        // SAFETY: the caller's promise.
        let mark = unsafe { mark_of(signal) };
        self.after.retain(|other| !other.is_reached() && !Arc::ptr_eq(other, mark));
        self.after.push(mark.clone());
        Ok(())
    }
}
