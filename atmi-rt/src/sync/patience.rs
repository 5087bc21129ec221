//! Polling that costs little time and little CPU.

use std::time::{Duration, Instant};

/// How long a thread stays awake with nothing to do. Waking one costs tens of microseconds.
pub const SPIN: Duration = Duration::from_micros(200);
/// Past this, a spinning thread offers its core to others.
const POLITE: Duration = Duration::from_micros(20);
/// Past this, naps grow faster: each wake-up costs the CPU tens of microseconds.
const LONG: Duration = Duration::from_millis(20);
const LONGEST_NAP: Duration = Duration::from_millis(100);

/// Spins at first, then naps for a small share of the time already spent.
pub struct Patience(Instant);

impl Patience {
    pub fn new() -> Self {
        Patience(Instant::now())
    }

    pub fn spent(&self) -> Duration {
        self.0.elapsed()
    }

    /// Spins once and gives true, unless `limit` has passed.
    pub fn spin(&self, limit: Duration) -> bool {
        let spent = self.0.elapsed();
        if spent >= limit {
            return false;
        }
        if spent < POLITE {
            std::hint::spin_loop()
        } else {
            std::thread::yield_now()
        }
        true
    }

    /// How long to sleep before the next poll.
    pub fn nap(&self) -> Duration {
        let spent = self.0.elapsed();
        (spent / 20 + spent.saturating_sub(LONG) / 12).min(LONGEST_NAP)
    }

    pub fn pause(&self) {
        if !self.spin(SPIN) {
            std::thread::sleep(self.nap());
        }
    }
}
