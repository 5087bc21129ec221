//! Other libraries' streams and memory, in the same primary context.

use super::{
    Cuda,
    events::event,
    sys::{self, Handle},
};
use crate::{Address, DeviceError, Interop, Result, Signal};
use std::ffi::{c_int, c_uint, c_void};

impl Interop for Cuda {
    unsafe fn signal_on(&self, stream: usize) -> Result<Signal> {
        // SAFETY: The caller's promise.
        unsafe { self.record(self.uncaptured(stream)?, false) }
    }

    unsafe fn wait_on(&self, stream: usize, signal: Signal) -> Result<()> {
        // SAFETY: The caller's promise.
        unsafe { self.hold_back(self.uncaptured(stream)?, signal) }
    }

    unsafe fn copy_on(
        &self,
        stream: usize,
        to: Address,
        from: Address,
        bytes: usize,
    ) -> Result<()> {
        let cuda = self.context.enter()?;
        // SAFETY: The caller's promise.
        let status = unsafe { (cuda.api.cuMemcpyDtoDAsync_v2)(to, from, bytes, Handle(stream)) };
        cuda.check("queue a copy", status)
    }

    fn check_memory(&self, address: Address, bytes: usize) -> Result<()> {
        let cuda = self.context.enter()?.beside_captures();
        let (mut kind, mut ordinal, mut start, mut size): (c_uint, c_int, u64, usize) =
            (0, 0, 0, 0);
        let mut attributes = sys::POINTER_TYPE_ORDINAL_START_AND_SIZE;
        let mut values: [*mut c_void; 4] = [
            (&raw mut kind).cast(),
            (&raw mut ordinal).cast(),
            (&raw mut start).cast(),
            (&raw mut size).cast(),
        ];
        // SAFETY: Each attribute has a value of its type. An unknown address is no error.
        let status = unsafe {
            (cuda.api.cuPointerGetAttributes)(
                4,
                attributes.as_mut_ptr(),
                values.as_mut_ptr(),
                address,
            )
        };
        cuda.check("look a pointer up", status)?;
        let room = start.saturating_add(size as u64).saturating_sub(address);
        Err(DeviceError::Refused(if kind != sys::MEMORY_TYPE_DEVICE {
            format!("{address:#x} is not in the memory of a GPU")
        } else if ordinal as usize != self.ordinal {
            format!("{address:#x} is in the memory of CUDA device {ordinal}")
        } else if room < bytes as u64 {
            format!("the allocation has {room} bytes from {address:#x}, not {bytes}")
        } else {
            return Ok(());
        }))
    }

    fn drop_in_context(&self, value: Box<dyn Send>) {
        let _current = self.context.enter_to_clean_up();
        drop(value);
    }
}

impl Cuda {
    /// Refuses a stream that is being captured into a graph. Its events are never reached, and a
    /// queue that waited for one would be drawn into the capture.
    ///
    /// # Safety
    ///
    /// `stream` is live.
    unsafe fn uncaptured(&self, stream: usize) -> Result<Handle> {
        let (cuda, mut capture) = (self.context.enter()?, sys::CAPTURE_STATUS_NONE);
        // SAFETY: The stream is live, and one integer is written.
        let status = unsafe { (cuda.api.cuStreamIsCapturing)(Handle(stream), &mut capture) };
        cuda.check("use the stream", status)?;
        if capture != sys::CAPTURE_STATUS_NONE {
            let why = "the stream is being captured into a graph; end the capture first";
            return Err(DeviceError::Refused(why.into()));
        }
        Ok(Handle(stream))
    }

    /// Makes a stream wait for a signal.
    ///
    /// # Safety
    ///
    /// `stream` is live.
    #[inline]
    pub(super) unsafe fn hold_back(&self, stream: Handle, signal: Signal) -> Result<()> {
        let cuda = self.context.enter()?;
        // SAFETY: The stream is live, and events are never destroyed.
        let status = unsafe { (cuda.api.cuStreamWaitEvent)(stream, event(signal), 0) };
        cuda.check("wait for an event", status)
    }

    /// Queues a signal.
    ///
    /// # Safety
    ///
    /// `stream` is live.
    #[inline]
    pub(super) unsafe fn record(&self, stream: Handle, timed: bool) -> Result<Signal> {
        let cuda = self.context.enter()?;
        let signal = self.events.take(&cuda, timed)?;
        // SAFETY: The event and the stream are live. The driver refuses another context's stream.
        let status = unsafe { (cuda.api.cuEventRecord)(event(signal), stream) };
        cuda.check("record an event", status).inspect_err(|_| self.events.give_back(signal))?;
        Ok(signal)
    }
}
