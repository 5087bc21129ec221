//! Device loss.
//!
//! A fault stops new work at once, but is reported only when every body and copy that was queued
//! has ended or been dropped, because the caller then frees the memory that they use. Until then
//! the device looks slow: calls succeed and no further signal is reached.

use crate::{DeviceError, Result};
use parking_lot::{Condvar, Mutex};
use std::time::Duration;

#[derive(Default)]
pub(super) struct Health {
    state: Mutex<State>,
    fault: Condvar,
}

#[derive(Default)]
struct State {
    faulted: bool,
    /// Bodies and copies that are queued or running.
    unfinished: usize,
}

impl State {
    fn check(&self) -> Result<()> {
        if self.faulted && self.unfinished == 0 {
            return Err(DeviceError::Lost("the simulated device was told to fault".into()));
        }
        Ok(())
    }
}

impl Health {
    pub fn fault(&self) {
        self.state.lock().faulted = true;
        self.fault.notify_all();
    }

    pub fn faulted(&self) -> bool {
        self.state.lock().faulted
    }

    /// Fails once the loss may be reported.
    pub fn check(&self) -> Result<()> {
        self.state.lock().check()
    }

    /// Whether a body or copy may be queued. If so, [`retire`](Self::retire) must follow.
    pub fn admit(&self) -> Result<bool> {
        let mut state = self.state.lock();
        state.check()?;
        state.unfinished += usize::from(!state.faulted);
        Ok(!state.faulted)
    }

    pub fn retire(&self) {
        self.state.lock().unfinished -= 1;
    }

    /// Sleeps, but not past a fault.
    pub fn sleep(&self, time: Duration) {
        self.fault.wait_while_for(&mut self.state.lock(), |state| !state.faulted, time);
    }
}
