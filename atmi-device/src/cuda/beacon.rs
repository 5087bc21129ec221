//! A pinned word that a stream writes just before one signal at a time.
//!
//! Asking the driver about an event takes over a microsecond, and reading the word takes none. That
//! shortens a round trip, but the write costs a call, so only a lone kernel gets it.

use super::{
    context::Entered,
    sys::{self, Handle},
};
use parking_lot::Mutex;
use std::{
    ptr,
    sync::atomic::{AtomicU32, Ordering::Acquire},
    time::{Duration, Instant},
};

/// After this, the driver is asked too, since only it can report a fault.
const TRUSTED_FOR: Duration = Duration::from_micros(50);

#[derive(Default)]
struct State {
    /// Never freed, like the context.
    word: Option<&'static AtomicU32>,
    value: u32,
    lit: Option<Instant>,
}

#[derive(Default)]
pub struct Beacon(Mutex<State>);

impl Beacon {
    /// Without its word, it is never lit.
    pub fn prepare(&self, cuda: &Entered<'_>) {
        let (mut state, mut memory) = (self.0.lock(), ptr::null_mut());
        let flags = sys::HOST_ALLOC_PORTABLE | sys::HOST_ALLOC_DEVICE_MAP;
        // SAFETY: It writes one pointer, to new memory that is aligned for any number.
        unsafe {
            if state.word.is_none()
                && cuda.api.cuStreamWriteValue32_v2.is_some()
                && (cuda.api.cuMemHostAlloc)(&mut memory, size_of::<u32>(), flags) == sys::SUCCESS
            {
                memory.cast::<u32>().write(state.value);
                state.word = Some(AtomicU32::from_ptr(memory.cast()));
            }
        }
    }

    /// Queues the write, unless another signal has the word. True if it did.
    ///
    /// # Safety
    ///
    /// The stream is live, and of the current context.
    pub unsafe fn light(&self, cuda: &Entered<'_>, stream: Handle) -> bool {
        let mut state = self.0.lock();
        let (Some(word), Some(write), None) =
            (state.word, cuda.api.cuStreamWriteValue32_v2, state.lit)
        else {
            return false;
        };
        let (address, value) =
            (word.as_ptr().expose_provenance() as u64, state.value.wrapping_add(1));
        // SAFETY: The word is pinned. With no flags, the write follows a fence for the whole system.
        let is_queued = unsafe { write(stream, address, value, 0) } == sys::SUCCESS;
        if is_queued {
            (state.value, state.lit) = (value, Some(Instant::now()));
        }
        is_queued
    }

    /// Whether its signal has been reached. None if the driver has to say.
    pub fn shows(&self) -> Option<bool> {
        let state = self.0.lock();
        let is_written = state.word?.load(Acquire) == state.value;
        (is_written || state.lit?.elapsed() < TRUSTED_FOR).then_some(is_written)
    }

    pub fn release(&self) {
        self.0.lock().lit = None;
    }
}
