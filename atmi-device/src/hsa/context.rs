//! What a device shares with its queues, and how all of them stop after a fault.
//!
//! ROCr completes no signal of a failed queue, and cannot cancel a copy. A copy that waits for such
//! a signal would block the GPU's copy engine for the whole process, and could write host memory at
//! any later time. So before anyone is told of a fault, [`Context::stop`] ends the hardware queues,
//! then lets each pending copy go and waits for it.

use super::library::Library;
use super::memory::DeviceMemory;
use super::signals::{Mark, SignalPool};
use super::system::{Gpu, System};
use crate::{DeviceError, Result};
use parking_lot::{Mutex, RwLock, RwLockWriteGuard};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Once, OnceLock};
use std::time::{Duration, Instant};

/// How long a copy may take to end after a fault, before it counts as stuck.
const COPY_PATIENCE: Duration = Duration::from_secs(5);

/// A hardware queue.
#[derive(Clone, Copy, PartialEq)]
pub struct RawQueue(pub *mut hsa_sys::Queue);

// SAFETY: ROCr's queue functions may be called from any thread.
unsafe impl Send for RawQueue {}
// SAFETY: as above.
unsafe impl Sync for RawQueue {}

/// A copy that may not have ended, and the signals that it names.
pub struct PendingCopy {
    pub done: Arc<Mark>,
    pub after: Vec<Arc<Mark>>,
    /// The GPU that does the work.
    pub engine: hsa_sys::Agent,
}

pub struct Context {
    pub signals: Arc<SignalPool>,
    pub memory: DeviceMemory,
    /// The stack of each work-item, for kernels that cannot state their need.
    pub stack_bytes: u32,
    fault: OnceLock<String>,
    stopped: Once,
    /// Held for reading while a packet is written, so that none reaches a stopped queue.
    queues: RwLock<Vec<RawQueue>>,
    /// In the order of submission.
    copies: Mutex<Vec<PendingCopy>>,
    index: usize,
    pub system: Arc<System>,
}

/// Polls `ready` with pauses that grow to a millisecond.
fn poll<T>(mut ready: impl FnMut() -> Option<T>) -> T {
    let mut pause = Duration::from_micros(10);
    loop {
        if let Some(outcome) = ready() {
            return outcome;
        }
        std::thread::sleep(pause);
        pause = Duration::from_millis(1).min(pause * 2);
    }
}

impl Context {
    pub fn new(system: Arc<System>, index: usize, stack_bytes: u32) -> Arc<Context> {
        Arc::new(Context {
            signals: SignalPool::new(system.clone()),
            memory: DeviceMemory::default(),
            stack_bytes,
            fault: OnceLock::new(),
            stopped: Once::new(),
            queues: RwLock::default(),
            copies: Mutex::default(),
            index,
            system,
        })
    }

    pub fn hsa(&self) -> &Library {
        &self.system.hsa
    }

    pub fn gpu(&self) -> &Gpu {
        &self.system.gpus[self.index]
    }

    /// Notes the device's first fault. This never blocks, so ROCr's threads may call it.
    pub fn fail(&self, cause: &str) {
        let _ = self.fault.set(format!("the AMD GPU {} failed: {cause}", self.gpu().info.name));
    }

    fn fault(&self) -> Option<&String> {
        self.fault.get().or_else(|| {
            let fault = self.hsa().fault.get()?;
            Some(self.fault.get_or_init(|| fault.text.clone()))
        })
    }

    /// Fails once the device is lost, and then only when its work has stopped.
    pub fn check(&self) -> Result<()> {
        let Some(fault) = self.fault() else { return Ok(()) };
        self.stopped.call_once(|| self.stop());
        Err(DeviceError::Lost(fault.clone()))
    }

    fn stop(&self) {
        let hsa = self.hsa();
        for queue in self.queues().iter() {
            // SAFETY: a queue leaves the list before it is destroyed.
            unsafe { (hsa.hsa_queue_inactivate)(queue.0) };
        }
        let copies = std::mem::take(&mut *self.copies.lock());
        for copy in &copies {
            // Earlier copies have ended by now, so only dead work is cut short.
            copy.after.iter().for_each(|mark| mark.force());
            let start = Instant::now();
            let halted = || hsa.fault.get().is_some_and(|fault| fault.halted == Some(copy.engine));
            let ended = || copy.done.value() <= 0 || halted();
            poll(|| (ended() || start.elapsed() > COPY_PATIENCE).then_some(()));
            if !ended() {
                return hsa.stuck.store(true, Ordering::Release);
            }
        }
    }

    /// Whether memory may be given back now. After a fault, this first stops the device.
    pub fn may_free(&self) -> bool {
        self.check().is_ok() || self.hsa().may_free()
    }

    /// The hardware queues, for adding or removing one.
    pub fn queues(&self) -> RwLockWriteGuard<'_, Vec<RawQueue>> {
        self.queues.write()
    }

    /// Runs `write`, which must not block, unless the device is lost.
    pub fn submit_packet(&self, write: impl FnOnce()) -> Result<()> {
        let queues = self.queues.read();
        if self.fault().is_some() {
            drop(queues);
            return self.check();
        }
        write();
        Ok(())
    }

    /// Notes a copy that is about to start, once fewer than `limit` are pending.
    pub fn admit_copy(&self, copy: PendingCopy, limit: usize) -> Result<()> {
        self.wait_until(|| self.copies.lock().len() < limit)?;
        let mut copies = self.copies.lock();
        if self.fault().is_some() {
            drop(copies);
            return self.check();
        }
        copies.push(copy);
        Ok(())
    }

    /// Forgets the copies that have ended, and notices one that failed. Then as [`Self::check`].
    pub fn check_progress(&self) -> Result<()> {
        self.copies.lock().retain(|copy| {
            let value = copy.done.value();
            if value < 0 {
                self.fail("a copy did not complete");
            }
            value > 0
        });
        self.check()
    }

    /// Sleeps until `ready` holds or the device is lost.
    pub fn wait_until(&self, mut ready: impl FnMut() -> bool) -> Result<()> {
        poll(|| match (ready(), self.check_progress()) {
            (false, Ok(())) => None,
            (_, outcome) => Some(outcome),
        })
    }
}
