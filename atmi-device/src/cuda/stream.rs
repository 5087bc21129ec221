//! Queues, as CUDA streams.

use super::{
    Cuda,
    events::LIT,
    graph::SharedGraph,
    shortcuts::Shortcuts,
    sys::{self, Handle},
};
use crate::{
    Address, DeviceError, Direction, Dispatch, Filling, Graph, HostQueue, Node, Program, Queue,
    Result, Rows, Signal, device::no_graphs,
};
use std::{any::Any, ptr, sync::Arc};

pub struct Stream {
    device: Arc<Cuda>,
    handle: Handle,
    shortcuts: Shortcuts,
    /// Launched since its last signal.
    kernels: usize,
    kept: Option<Box<dyn Any + Send>>,
}

impl Stream {
    /// A stream that does not synchronise with other libraries' work on the default stream.
    pub(super) fn new(device: Arc<Cuda>) -> Result<Stream> {
        let mut handle = Handle::NULL;
        let cuda = device.context.enter()?.beside_captures();
        // SAFETY: It writes one handle.
        let status = unsafe { (cuda.api.cuStreamCreate)(&mut handle, sys::STREAM_NON_BLOCKING) };
        cuda.check("make a stream", status)?;
        device.beacon.prepare(&cuda);
        drop(cuda);
        Ok(Stream { device, handle, shortcuts: Shortcuts::default(), kernels: 0, kept: None })
    }

    /// # Safety
    ///
    /// As for [`Queue::copy`].
    unsafe fn copy_row(
        &mut self,
        (to, from): (Address, Address),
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
}

// SAFETY: A stream runs its work in order, and each piece sees what the earlier ones wrote.
unsafe impl Queue for Stream {
    unsafe fn launch(&mut self, dispatch: Dispatch<'_>) -> Result<()> {
        let cuda = self.device.context.enter()?;
        let (function, arguments) = match dispatch.program {
            Program::Code { function, arguments } => (function, arguments),
            Program::Host(call) => {
                let _relaxed = cuda.beside_captures();
                call(HostQueue { stream: self.handle.0, kept: &mut self.kept });
                return Ok(());
            }
            Program::Body(_) => {
                return Err(DeviceError::Refused("an NVIDIA GPU cannot run a CPU body".into()));
            }
        };
        self.kernels += 1;
        let node = Node::new(function.handle, dispatch.grid, dispatch.local_bytes, arguments.len());
        // SAFETY: The caller keeps the function and its memory valid, and the sizes within the
        // device's limits, which fit 32 bits.
        unsafe { self.shortcuts.launch((&self.device, &cuda), self.handle, &node, arguments) }
    }

    unsafe fn replay(&mut self, graph: Arc<dyn Graph>, filling: Filling) -> Result<()> {
        let cuda = self.device.context.enter()?;
        let graph: &SharedGraph = (&*graph as &dyn Any).downcast_ref().ok_or_else(no_graphs)?;
        let Filling::Arguments(arguments) = filling else { return Err(no_graphs()) };
        // SAFETY: The caller's promise.
        unsafe { graph.run(&cuda, self.handle, &arguments) }
    }

    unsafe fn copy(&mut self, rows: Rows, direction: Direction<'_>) -> Result<()> {
        let has_pitches = rows.count > 1 && rows.to_pitch.max(rows.from_pitch) <= sys::MAX_PITCH;
        if let Some(copy) = self.device.driver.api.cuMemcpy2DAsync_v2.filter(|_| has_pitches) {
            let cuda = self.device.context.enter()?;
            let end = |device, pitch| {
                let (origin, memory_type) = ([0; 2], sys::MEMORY_TYPE_UNIFIED);
                sys::CopyEnd { origin, memory_type, host: 0, device, array: Handle::NULL, pitch }
            };
            let (from, to) = (end(rows.from, rows.from_pitch), end(rows.to, rows.to_pitch));
            let rows = sys::Copy2d { from, to, width: rows.bytes, height: rows.count };
            // SAFETY: The caller keeps the rows valid, and the driver reads the description at once.
            match cuda.check("queue a copy", unsafe { copy(&rows, self.handle) }) {
                // Within a device, the driver need take only pitches of its own choice.
                Err(DeviceError::Refused(_)) => {}
                outcome => return outcome,
            }
        }
        // SAFETY: The caller's promise.
        rows.each().try_for_each(|row| unsafe { self.copy_row(row, rows.bytes, direction) })
    }

    fn signal(&mut self, timed: bool) -> Result<Signal> {
        let (Cuda { beacon, context, .. }, stream) = (&*self.device, self.handle);
        let is_lone = std::mem::take(&mut self.kernels) == 1 && !timed;
        // SAFETY: The stream is live, and of that context.
        unsafe {
            if !(is_lone && beacon.light(&context.enter()?, stream)) {
                return self.device.record(stream, timed);
            }
            let signal = self.device.record(stream, timed).inspect_err(|_| beacon.release())?;
            Ok(Signal(signal.0 | LIT))
        }
    }

    unsafe fn wait(&mut self, signal: Signal) -> Result<()> {
        // SAFETY: The stream is live, and the rest is the caller's promise.
        unsafe { self.device.hold_back(self.handle, signal) }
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
