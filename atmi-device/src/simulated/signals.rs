//! The signals that a device has handed out.

use crate::Signal;
use parking_lot::Mutex;
use std::{
    collections::HashMap,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::Instant,
};

/// A point in a queue.
pub(super) struct Mark {
    pub timed: bool,
    /// When its queue got there, or `None` if that was after a fault.
    pub passed: OnceLock<Option<Instant>>,
}

impl Mark {
    pub fn reached(&self) -> Option<Instant> {
        self.passed.get().copied().flatten()
    }

    pub fn time(&self) -> Instant {
        assert!(self.timed, "the time of a signal that is not timed was read");
        self.reached().expect("the time of a pending signal was read")
    }
}

#[derive(Default)]
pub(super) struct Signals(Mutex<HashMap<u64, Arc<Mark>>>);

impl Signals {
    pub fn insert(&self, mark: Arc<Mark>) -> Signal {
        // Never reused, on any device, so that a stale or foreign signal is caught.
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        self.0.lock().insert(id, mark);
        Signal(id)
    }

    pub fn get(&self, signal: Signal) -> Arc<Mark> {
        self.0.lock().get(&signal.0).cloned().unwrap_or_else(|| unknown(signal))
    }

    pub fn remove(&self, signal: Signal) -> Arc<Mark> {
        self.0.lock().remove(&signal.0).unwrap_or_else(|| unknown(signal))
    }
}

fn unknown(signal: Signal) -> ! {
    panic!("{signal:?} has been released, or is another device's")
}
