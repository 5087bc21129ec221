//! Signals, as pooled CUDA events.

use super::{
    context::Entered,
    sys::{self, Handle},
};
use crate::{Result, Signal};
use parking_lot::{Mutex, MutexGuard};

/// An event is a pointer to an aligned record, so a signal's lowest bits are free for these flags.
const TIMED: u64 = 1;
/// It has the device's beacon.
pub const LIT: u64 = 2;

pub fn event(signal: Signal) -> Handle {
    Handle((signal.0 & !(TIMED | LIT)) as usize)
}

/// The idle events of a device.
#[derive(Default)]
pub struct EventPool {
    plain: Mutex<Vec<Signal>>,
    timed: Mutex<Vec<Signal>>,
}

impl EventPool {
    pub fn take(&self, cuda: &Entered<'_>, timed: bool) -> Result<Signal> {
        if let Some(signal) = self.idle(timed).pop() {
            return Ok(signal);
        }
        let flags = if timed { sys::EVENT_DEFAULT } else { sys::EVENT_DISABLE_TIMING };
        let mut event = Handle::NULL;
        // SAFETY: It writes one handle.
        cuda.check("make an event", unsafe { (cuda.api.cuEventCreate)(&mut event, flags) })?;
        Ok(Signal(event.0 as u64 | if timed { TIMED } else { 0 }))
    }

    /// A stream's wait refers to the record that the event had when the wait was queued, so the
    /// event may be recorded again at once.
    pub fn give_back(&self, signal: Signal) {
        self.idle(signal.0 & TIMED != 0).push(signal);
    }

    fn idle(&self, timed: bool) -> MutexGuard<'_, Vec<Signal>> {
        if timed { &self.timed } else { &self.plain }.lock()
    }
}
