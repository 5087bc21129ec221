//! Pooled signals.

use super::system::System;
use crate::Result;
use hsa_sys::Signal;
use parking_lot::Mutex;
use std::sync::Arc;

/// The signals of one device that nothing names.
pub struct SignalPool {
    free: Mutex<Vec<Signal>>,
    system: Arc<System>,
}

/// A signal that reads 1 until its packet or copy completes. Whatever names it holds a reference
/// until that has completed too, so a signal in the pool is safe to arm again.
pub struct Mark {
    pub signal: Signal,
    pool: Arc<SignalPool>,
}

impl SignalPool {
    pub fn new(system: Arc<System>) -> Arc<SignalPool> {
        Arc::new(SignalPool { free: Mutex::default(), system })
    }

    pub fn arm(self: &Arc<Self>) -> Result<Arc<Mark>> {
        let System { hsa, agents, .. } = &*self.system;
        let recycled = self.free.lock().pop();
        let signal = match recycled {
            Some(signal) => {
                // SAFETY: the signal is alive, and nothing names it.
                unsafe { (hsa.hsa_signal_store_screlease)(signal, 1) };
                signal
            }
            // The host only polls. With GPUs as its sole consumers, a signal raises no interrupt
            // and takes none of the process's 4,096 driver events.
            // SAFETY: the list has the stated length.
            None => hsa.fetch("create a signal", |signal| unsafe {
                (hsa.hsa_signal_create)(1, agents.len() as u32, agents.as_ptr(), signal)
            })?,
        };
        Ok(Arc::new(Mark { signal, pool: self.clone() }))
    }
}

impl Drop for SignalPool {
    fn drop(&mut self) {
        let hsa = &self.system.hsa;
        for signal in self.free.lock().drain(..).filter(|_| hsa.may_free()) {
            // SAFETY: the signal is alive, and nothing names it.
            unsafe { (hsa.hsa_signal_destroy)(signal) };
        }
    }
}

impl Mark {
    /// Positive while pending, zero once reached, and negative if its copy failed.
    pub fn value(&self) -> i64 {
        // SAFETY: the signal lives as long as its pool.
        unsafe { (self.pool.system.hsa.hsa_signal_load_scacquire)(self.signal) }
    }

    pub fn is_reached(&self) -> bool {
        self.value() == 0
    }

    /// Lets go whatever waits for work that will never complete.
    pub fn force(&self) {
        // SAFETY: the signal lives as long as its pool.
        unsafe { (self.pool.system.hsa.hsa_signal_store_screlease)(self.signal, 0) };
    }
}

impl Drop for Mark {
    fn drop(&mut self) {
        self.pool.free.lock().push(self.signal);
    }
}
