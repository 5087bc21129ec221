//! Queues, as CUDA streams.

use super::{
    Cuda,
    events::event,
    sys::{self, Handle},
};
use crate::{Address, DeviceError, Direction, Dispatch, HostQueue, Program, Queue, Result, Signal};
use std::{
    any::Any,
    ffi::{c_uint, c_void},
    ptr,
    sync::Arc,
};

pub struct Stream {
    device: Arc<Cuda>,
    handle: Handle,
    kept: Option<Box<dyn Any + Send>>,
}

impl Stream {
    /// A stream that does not synchronise with other libraries' work on the default stream.
    pub(super) fn new(device: Arc<Cuda>) -> Result<Stream> {
        let mut handle = Handle::NULL;
        let cuda = device.context.enter()?;
        // SAFETY: It writes one handle.
        let status = unsafe { (cuda.api.cuStreamCreate)(&mut handle, sys::STREAM_NON_BLOCKING) };
        cuda.check("make a stream", status)?;
        drop(cuda);
        Ok(Stream { device, handle, kept: None })
    }
}

// SAFETY: A stream runs its work in order, and each piece sees what the earlier ones wrote.
unsafe impl Queue for Stream {
    unsafe fn launch(&mut self, dispatch: Dispatch<'_>) -> Result<()> {
        let cuda = self.device.context.enter()?;
        let (function, arguments) = match dispatch.program {
            Program::Code { function, arguments } => (function, arguments),
            Program::Host(call) => {
                call(HostQueue { stream: self.handle.0, kept: &mut self.kept });
                return Ok(());
            }
            Program::Body(_) => {
                return Err(DeviceError::Refused("an NVIDIA GPU cannot run a CPU body".into()));
            }
        };
        let groups = dispatch.grid.groups().map(|count| count as c_uint);
        let group = dispatch.grid.group.map(|size| size as c_uint);
        let size = arguments.len();
        let mut packed: [*const c_void; 5] = [
            ptr::without_provenance(sys::LAUNCH_PARAM_BUFFER_POINTER),
            arguments.as_ptr().cast(),
            ptr::without_provenance(sys::LAUNCH_PARAM_BUFFER_SIZE),
            (&raw const size).cast(),
            ptr::without_provenance(sys::LAUNCH_PARAM_END),
        ];
        // SAFETY: The driver copies the arguments before it returns. The caller keeps the function
        // and its memory valid, and the sizes within the device's limits, which fit 32 bits.
        let status = unsafe {
            (cuda.api.cuLaunchKernel)(
                Handle(function.handle as usize),
                groups[0],
                groups[1],
                groups[2],
                group[0],
                group[1],
                group[2],
                dispatch.local_bytes as c_uint,
                self.handle,
                ptr::null_mut(),
                if size == 0 { ptr::null_mut() } else { packed.as_mut_ptr() },
            )
        };
        cuda.check("launch the kernel", status)
    }

    unsafe fn copy(
        &mut self,
        to: Address,
        from: Address,
        bytes: usize,
        direction: Direction<'_>,
    ) -> Result<()> {
        let cuda = self.device.context.enter()?;
        let (api, stream) = (cuda.api, self.handle);
        let host = |address| ptr::with_exposed_provenance_mut::<u8>(address as usize);
        // SAFETY: The caller keeps both ranges valid, in the memory that `direction` says.
        let status = unsafe {
            match direction {
                Direction::Upload => (api.cuMemcpyHtoDAsync_v2)(to, host(from), bytes, stream),
                Direction::Download => (api.cuMemcpyDtoHAsync_v2)(host(to), from, bytes, stream),
                Direction::From(source) => match Cuda::downcast(source) {
                    Some(same) if ptr::eq(same, &*self.device) => {
                        (api.cuMemcpyDtoDAsync_v2)(to, from, bytes, stream)
                    }
                    Some(peer) => {
                        let (own, peer) = (self.device.context.handle()?, peer.context.handle()?);
                        (api.cuMemcpyPeerAsync)(to, own, from, peer, bytes, stream)
                    }
                    None => {
                        let name = &source.info().name;
                        return Err(DeviceError::Refused(format!("CUDA cannot copy from {name}")));
                    }
                },
            }
        };
        cuda.check("queue a copy", status)
    }

    fn signal(&mut self, timed: bool) -> Result<Signal> {
        let cuda = self.device.context.enter()?;
        let signal = self.device.events.take(&cuda, timed)?;
        // SAFETY: The event and the stream are live, and of the current context.
        let status = unsafe { (cuda.api.cuEventRecord)(event(signal), self.handle) };
        cuda.check("record an event", status)
            .inspect_err(|_| self.device.events.give_back(signal))?;
        Ok(signal)
    }

    unsafe fn wait(&mut self, signal: Signal) -> Result<()> {
        let cuda = self.device.context.enter()?;
        // SAFETY: The stream is live, and events are never destroyed.
        let status = unsafe { (cuda.api.cuStreamWaitEvent)(self.handle, event(signal), 0) };
        cuda.check("wait for an event", status)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if let Ok(cuda) = self.device.context.enter_to_clean_up() {
            self.kept = None;
            // SAFETY: The stream is live, and is not used again.
            unsafe { (cuda.api.cuStreamDestroy_v2)(self.handle) };
        }
    }
}
