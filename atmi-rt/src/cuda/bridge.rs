//! What import and export share: tasks that link a queue to another library's stream.

use super::call::HostFunction;
use super::{DeviceSliceMut, Queue};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::gpu::Gpu;
use crate::task::kernel::Kernel;
use crate::task::kernel::call::{Call, Env};
use atmi_device::{Device, Interop, Signal};
use parking_lot::Mutex;
use std::ffi::c_void;
use std::sync::Arc;

/// The GPU of that index, if it is NVIDIA's. `what` names the caller.
pub fn nvidia<'a>(
    engine: &'a Engine,
    what: &str,
    index: usize,
) -> Result<(&'a Gpu, &'a dyn Interop)> {
    let gpu = engine.gpus.get(index).ok_or_else(|| engine.no_gpu(what, index))?;
    let other = || Error::new(ErrorKind::Device, format!("`{what}` needs CUDA, which {gpu} lacks"));
    Ok((gpu, gpu.device.interop().ok_or_else(other)?))
}

/// The end of the work that a stream has so far. Dropping it waits for that work, unless another
/// stream has been made to.
pub struct Point {
    device: Arc<dyn Device>,
    signal: Signal,
    is_followed: bool,
}

impl Point {
    /// # Safety
    ///
    /// `stream` is live.
    pub unsafe fn on(gpu: &Gpu, stream: *mut c_void) -> Result<Point> {
        let interop = gpu.device.interop().expect("it is NVIDIA's");
        // SAFETY: the caller's promise.
        let signal = unsafe { interop.signal_on(stream.expose_provenance()) };
        let signal = signal.map_err(|error| gpu.error(error))?;
        Ok(Point { device: gpu.device.clone(), signal, is_followed: false })
    }

    /// Holds the later work of `stream` back, on the device.
    ///
    /// # Safety
    ///
    /// `stream` is live.
    pub unsafe fn precede(mut self, gpu: &Gpu, stream: *mut c_void) -> Result<()> {
        let interop = self.device.interop().expect("it made the signal");
        // SAFETY: the caller's promise, and the signal is released only in `drop`.
        let queued = unsafe { interop.wait_on(stream.expose_provenance(), self.signal) };
        self.is_followed = queued.is_ok();
        queued.map_err(|error| gpu.error(error))
    }
}

impl Drop for Point {
    fn drop(&mut self) {
        // SAFETY: the signal is this point's, and is reached or followed, or the device is lost.
        unsafe {
            if !self.is_followed {
                _ = crate::gpu::staging::await_signal(&*self.device, self.signal);
            }
            self.device.release(self.signal);
        }
    }
}

type Body = Box<dyn FnOnce(&mut Queue<'_>, DeviceSliceMut<'_, u8>) -> Result<()> + Send>;

/// A task of one buffer, whose host function is given that buffer's address.
pub struct Bridge(&'static Kernel, Mutex<Option<Body>>);

impl Bridge {
    /// `kernel` has one implementation, a host function.
    pub fn new(
        kernel: &'static Kernel,
        body: impl FnOnce(&mut Queue<'_>, DeviceSliceMut<'_, u8>) -> Result<()> + Send + 'static,
    ) -> Bridge {
        Bridge(kernel, Mutex::new(Some(Box::new(body))))
    }
}

// SAFETY: import and export bind buffers of `Pod`, with the mode in which their callers use them.
unsafe impl Call for Bridge {
    type Output = ();
    const PER_ITEM: bool = false;
    const KNOWS_LENGTH: bool = true;

    fn kernel(&self) -> &Kernel {
        self.0
    }

    /// Only an export that outlives its runtime comes here, after its stream's work has ended.
    unsafe fn run(self, _: &Env<'_>) -> Result<()> {
        Ok(())
    }

    fn bind(&self, _: usize) -> HostFunction {
        let body = self.1.lock().take().expect("a task is bound once");
        Box::new(move |queue, views| body(queue, views.slice_mut(0)))
    }
}
