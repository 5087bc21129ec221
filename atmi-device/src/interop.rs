//! What a back end offers for sharing streams and memory with other libraries.

use crate::{Address, Result, Signal};

/// A device that other libraries in the process use too. A stream is a `CUstream`. One that is
/// being captured into a graph can neither signal nor wait.
pub trait Interop {
    /// Queues a signal on any stream of this device.
    ///
    /// # Safety
    ///
    /// `stream` is live.
    unsafe fn signal_on(&self, stream: usize) -> Result<Signal>;

    /// Holds a stream's later work back until a signal is reached. The signal may then be released
    /// at once.
    ///
    /// # Safety
    ///
    /// `stream` is live, and `signal` is of this device and has not been released.
    unsafe fn wait_on(&self, stream: usize, signal: Signal) -> Result<()>;

    /// Queues a copy within the device on any of its streams.
    ///
    /// # Safety
    ///
    /// `stream` is live, and the rest is as for [`Queue::copy`](crate::Queue::copy).
    unsafe fn copy_on(&self, stream: usize, to: Address, from: Address, bytes: usize)
    -> Result<()>;

    /// Refuses bytes that do not all lie in one allocation of this device's memory.
    fn check_memory(&self, address: Address, bytes: usize) -> Result<()>;

    /// Drops another library's value with the device's context current, even after a fault.
    fn drop_in_context(&self, value: Box<dyn Send>);
}
