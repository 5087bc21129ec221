//! How a buffer is used by the tasks that are free to go anywhere, and by everybody else.
//!
//! It tracks the copies that the buffer would need if all the free tasks ran on a GPU, wherever they
//! really run. These are only estimates, so a lost update does no harm. Nothing is stored unless it
//! changes, since launchers read the same cache lines.

use super::notices::Notices;
use crate::task::kernel::call::Mode;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};

#[derive(Default)]
pub struct Usage {
    /// When a launch last sent it to the executor. See [`Notices`].
    pub(super) mark: AtomicU32,
    /// One more than the model's entry of a free task that used it lately.
    user: AtomicU32,
    /// The host has used it since.
    visited: AtomicBool,
    /// A task that is tied to a GPU has taken it there since.
    pulled: AtomicBool,
    /// The bytes that the GPU would have been given, and the range of the views' starts.
    held: AtomicUsize,
    first: AtomicUsize,
    last: AtomicUsize,
    /// The bytes that only the GPU would have, and those that only the host would.
    dirty: AtomicUsize,
    stale: AtomicUsize,
}

macro_rules! set {
    ($atomic:expr, $value:expr) => {{
        let (old, new) = ($atomic.load(Relaxed), $value);
        if old != new {
            $atomic.store(new, Relaxed);
        }
        old
    }};
}
pub(super) use set;

impl Usage {
    pub fn user(&self) -> Option<u32> {
        self.user.load(Relaxed).checked_sub(1)
    }

    pub fn set_user(&self, entry: u32) {
        set!(self.user, entry + 1);
    }

    /// Whether that entry's tasks have it to themselves.
    pub fn is_kept_by(&self, entry: u32) -> bool {
        self.user() == Some(entry) && !self.visited.load(Relaxed) && !self.is_pulled()
    }

    pub fn is_dirty(&self) -> bool {
        self.dirty.load(Relaxed) > 0
    }

    pub fn is_pulled(&self) -> bool {
        self.pulled.load(Relaxed)
    }

    /// Notes a free task's view of `bytes` at `address`, in a buffer of `size`. Gives the bytes to
    /// upload if it ran on a GPU, and those to download if it ran on the CPU.
    pub fn note_free(
        &self,
        (address, bytes): (usize, usize),
        size: usize,
        mode: Mode,
    ) -> [usize; 2] {
        let (held, mut lacking) = (self.held.load(Relaxed), 0);
        let (first, last) = (self.first.load(Relaxed), self.last.load(Relaxed));
        if held < size && !(first..=last).contains(&address) {
            lacking = bytes.min(size - held);
            set!(self.held, held + lacking);
            set!(self.first, if first == 0 { address } else { first.min(address) });
            set!(self.last, last.max(address));
        }
        let stale = set!(self.stale, self.stale.load(Relaxed).saturating_sub(bytes));
        if mode.writes() {
            set!(self.dirty, size.min(self.dirty.load(Relaxed) + bytes));
        }
        set!(self.visited, false);
        let pulled = if set!(self.pulled, false) { bytes } else { 0 };
        [if mode == Mode::Overwrite { 0 } else { lacking.max(stale.min(bytes)) }, pulled]
    }

    /// Notes a task that is tied to a GPU.
    pub fn note_tied(&self, mode: Mode) {
        if mode.writes() || self.is_dirty() {
            set!(self.pulled, true);
        }
    }

    /// Notes a guard, or a task that is tied to the CPU. The last free kernel pays for the download.
    #[inline]
    pub fn note_host(&self, notices: &Notices, bytes: usize, mode: Mode) {
        let Some(user) = self.user() else { return };
        set!(self.visited, true);
        let dirty = set!(self.dirty, self.dirty.load(Relaxed).saturating_sub(bytes));
        if dirty > 0 && mode != Mode::Overwrite {
            notices.charge(user, dirty.min(bytes));
        }
        if mode.writes() {
            set!(self.stale, self.held.load(Relaxed).min(self.stale.load(Relaxed) + bytes));
        }
    }
}
