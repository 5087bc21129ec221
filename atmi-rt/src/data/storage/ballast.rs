//! The memory of dropped buffers that tasks have yet to use. A loop that makes a buffer for each
//! task would fill the machine long before it is too many tasks ahead, so this slows it too.

use crate::engine::Engine;
use crate::gpu::executor::Executor;
use crate::ranks::Poller;
use parking_lot::Mutex;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The limit on tasks is enough for smaller buffers.
const SMALLEST: usize = 4 << 10;
/// Below this, the machine's memory is not even looked up.
const LIGHT: u64 = 16 << 20;
/// A quarter of the memory that the process may use.
static USUAL_LIMIT: LazyLock<u64> =
    LazyLock::new(|| crate::machine::usable_memory().map_or(4 << 30, |bytes| bytes / 4));
/// If nothing is freed for this long, the tasks may be waiting for the launcher, so the limit grows
/// by a quarter. While tasks are running, the time doubles with each stall, up to a point.
const STALL: Duration = Duration::from_millis(100);
const MOST_DOUBLINGS: u32 = 5;

#[derive(Default)]
pub struct Ballast {
    dropped: AtomicU64,
    freed: AtomicU64,
    /// The stalls since the ballast was last light, and the limit that the latest has set.
    raised: Mutex<(u32, u64)>,
}

impl Ballast {
    fn weight(&self) -> u64 {
        let freed = self.freed.load(Relaxed);
        self.dropped.load(Relaxed).saturating_sub(freed)
    }

    fn limit(&self) -> u64 {
        self.raised.lock().1.max(*USUAL_LIMIT)
    }

    /// True if launchers should ask whether it [is heavy](Self::is_heavy).
    pub fn add(&self, bytes: usize) -> bool {
        bytes >= SMALLEST && {
            self.dropped.fetch_add(bytes as u64, Relaxed);
            self.weight() > LIGHT
        }
    }

    pub fn shed(&self, bytes: usize) {
        if bytes >= SMALLEST {
            self.freed.fetch_add(bytes as u64, Relaxed);
            if self.weight() <= LIGHT {
                *self.raised.lock() = (0, 0);
            }
        }
    }

    pub fn is_heavy(&self) -> bool {
        self.weight() > LIGHT && self.weight() > self.limit()
    }

    /// Blocks until it is an eighth below the limit, or the tasks stall.
    pub fn await_frees(&self, engine: &Engine) {
        if !self.is_heavy() {
            return;
        }
        let (mut freed, mut since) = (self.freed.load(Relaxed), Instant::now());
        while self.weight() > self.limit() / 8 * 7 {
            while engine.poll(Poller::Idle) {}
            std::thread::sleep(Duration::from_micros(250) + since.elapsed() / 8);
            let now = self.freed.load(Relaxed);
            if std::mem::replace(&mut freed, now) != now {
                since = Instant::now();
            }
            let is_idle =
                engine.pool.is_quiet() && !engine.running_executor().is_some_and(Executor::is_busy);
            let (weight, mut raised) = (self.weight(), self.raised.lock());
            let doublings = if is_idle { 0 } else { raised.0.min(MOST_DOUBLINGS) };
            if since.elapsed() > STALL * (1 << doublings) {
                *raised = (raised.0 + 1, weight + weight / 4);
                return;
            }
        }
    }
}
