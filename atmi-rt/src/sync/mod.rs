//! The primitives of the lock-free protocols, which the model checks swap for loom's.

pub mod lopsided;
pub mod patience;
#[cfg(loom)]
pub mod stand_ins;

#[cfg(not(loom))]
pub(crate) use std::{
    sync::{Condvar, Mutex, MutexGuard, atomic},
    thread, thread_local as per_thread,
};
#[cfg(loom)]
pub(crate) use {
    loom::sync::{Condvar, Mutex, MutexGuard, atomic},
    stand_ins::{per_thread, thread},
};

/// Locks a mutex under which no user code runs, so poisoning tells nothing.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

/// `fetch_max`, for a word that orders memory. The thread sanitizer does not see that operation,
/// which on x86-64 is this very loop.
#[inline(always)]
pub fn raise(word: &atomic::AtomicU64, to: u64, order: atomic::Ordering) {
    _ = word.fetch_update(order, atomic::Ordering::Relaxed, |old| Some(old.max(to)));
}

/// Waits for a lock that is held for nanoseconds, unless its holder lost the core.
pub fn snooze(backoff: &crossbeam_utils::Backoff) {
    if cfg!(loom) { thread::yield_now() } else { backoff.snooze() }
}

/// Asks for a cache line ahead of a write.
#[inline(always)]
pub fn prefetch_write<T>(_address: *const T) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: a prefetch never faults, and processors without this one take it for a no-op.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
    }
}

/// Asks for a cache line ahead of a read.
#[inline(always)]
pub fn prefetch_read<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch never faults, and SSE is part of x86-64.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}
