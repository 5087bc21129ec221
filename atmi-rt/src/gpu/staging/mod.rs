//! Copies between ordinary host memory and a GPU, through pinned buffers, and between GPUs.

mod channel;
mod movers;
mod transfer;

use crate::sync::patience::Patience;
use atmi_device::{self as device, Device, DeviceError, Queue, Signal};
pub use channel::Channel;
pub use movers::Movers;
use std::time::Duration;
pub use transfer::{Cause, MOST_FAILURES, Route, Transfer, record_copy};

/// Waits for a signal.
///
/// # Safety
///
/// It came from `device` and has not been released.
pub unsafe fn await_signal(device: &dyn Device, signal: Signal) -> device::Result<()> {
    // SAFETY: the caller's promise.
    unsafe { await_calmly(device, signal, Duration::ZERO) }
}

/// The same, with at least `interval` between two looks. Each holds up the driver's other callers.
///
/// # Safety
///
/// As for [`await_signal`].
unsafe fn await_calmly(
    device: &dyn Device,
    signal: Signal,
    interval: Duration,
) -> device::Result<()> {
    let patience = Patience::new();
    // SAFETY: the caller's promise.
    while !unsafe { device.reached(signal) }? {
        let rest = Patience::new();
        patience.pause();
        while rest.spin(interval) {}
    }
    Ok(())
}

/// Queues a signal. Without one nobody would know when queued work has ended, so only the loss of
/// the device stops the attempts.
pub fn signal(queue: &mut dyn Queue, timed: bool) -> device::Result<Signal> {
    let mut patience = None;
    loop {
        match queue.signal(timed) {
            Err(DeviceError::OutOfMemory | DeviceError::Refused(_)) => {
                patience.get_or_insert_with(Patience::new).pause()
            }
            signal => return signal,
        }
    }
}
