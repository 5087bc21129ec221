//! Waiting for the launch lock.
//!
//! A launch takes tens of nanoseconds, and moving the log's cache lines to another core takes ten
//! times that. So the more threads wait, the longer each stays away, and the holder gets a streak.

use crate::sync::patience::Patience;
use crossbeam_utils::CachePadded;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

/// Between a lone waiter's looks. It grows with the square of their number.
const PAUSE: Duration = Duration::from_nanos(200);
const LONGEST_PAUSE: Duration = Duration::from_micros(60);

/// The number of waiters. It is only advice.
#[derive(Default)]
pub struct Rivals(CachePadded<AtomicU32>);

pub struct Rival<'a> {
    count: &'a AtomicU32,
    /// It gives its core away after a while, since the holder may have lost its own.
    patience: Patience,
}

impl Rivals {
    /// Counts the caller, who has just failed to get the lock, and pauses once.
    pub fn join(&self) -> Rival<'_> {
        self.0.fetch_add(1, Relaxed);
        let rival = Rival { count: &self.0, patience: Patience::new() };
        rival.pause();
        rival
    }
}

impl Rival<'_> {
    pub fn pause(&self) {
        if cfg!(loom) {
            return crate::sync::thread::yield_now();
        }
        let pause = (PAUSE * self.count.load(Relaxed).saturating_pow(2)).min(LONGEST_PAUSE);
        let until = self.patience.spent() + pause;
        while self.patience.spin(until) {}
    }
}

impl Drop for Rival<'_> {
    fn drop(&mut self) {
        self.count.fetch_sub(1, Relaxed);
    }
}
