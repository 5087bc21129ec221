//! How a forker learns that its stolen job is done.

use crate::sync::atomic::{AtomicU8, Ordering::*};
use crate::sync::{Condvar, Mutex, lock};

const PENDING: u8 = 0;
const SLEEPING: u8 = 1;
const DONE: u8 = 2;

/// Where forkers sleep. It cannot be in the latch, which is gone as soon as it is set.
#[derive(Default)]
pub struct Bell(Mutex<()>, Condvar);

#[derive(Default)]
pub struct Latch(AtomicU8);

impl Latch {
    #[inline]
    pub fn is_set(&self) -> bool {
        self.0.load(Acquire) == DONE
    }

    pub fn sleep(&self, bell: &Bell) {
        // A setter that sees the mark takes this lock, and so rings only once the wait has begun.
        let mut silent = lock(&bell.0);
        _ = self.0.compare_exchange(PENDING, SLEEPING, AcqRel, Acquire);
        while !self.is_set() {
            silent = bell.1.wait(silent).expect("nothing panics under it");
        }
    }

    /// # Safety
    ///
    /// The latch lives until it is set.
    pub unsafe fn set(latch: *const Latch, bell: &Bell) {
        // SAFETY: the caller's promise, and it is not touched again.
        if unsafe { (*latch).0.swap(DONE, AcqRel) } == SLEEPING {
            drop(lock(&bell.0));
            bell.1.notify_all();
        }
    }
}
