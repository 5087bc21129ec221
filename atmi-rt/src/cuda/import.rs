//! Another library's device memory, as a buffer.

use super::bridge::{Bridge, Point, nvidia};
use crate::data::buffer::Buffer;
use crate::error::{Error, Result, contain};
use crate::place::Place;
use crate::runtime::Runtime;
use crate::task::kernel::call::{Binding, Each, Mode};
use crate::task::kernel::{GpuCode, Kernel};
use crate::task::launch::Launch;
use atmi_device::{Address, Device, DeviceError};
use bytemuck::Pod;
use std::ffi::c_void;
use std::sync::Arc;

static IMPORT: Kernel =
    Kernel::new("import", &["self"], false, &[GpuCode::host("cuda", |_| Ok(()))]);

/// Drops the memory's owner in its context, whichever thread frees the buffer.
struct Owner(Arc<dyn Device>, Option<Box<dyn Send>>);

impl Drop for Owner {
    fn drop(&mut self) {
        if let Some((interop, owner)) = self.0.interop().zip(self.1.take()) {
            contain(|| interop.drop_in_context(owner));
        }
    }
}

impl Runtime {
    /// Makes a buffer of `len` elements that another library has at `pointer` on an NVIDIA GPU,
    /// with no copy and no wait.
    ///
    /// Its tasks follow the work that `stream` has been given so far. That GPU uses it in place
    /// and never evicts it, and the host gets a copy only of what the CPU asks for. `owner` is
    /// dropped after the buffer's last use, once the memory has all that tasks wrote elsewhere. To
    /// hand the elements back sooner, use [`export`](crate::View::export).
    ///
    /// # Errors
    ///
    /// If that is no NVIDIA GPU, if the elements are not aligned or do not lie in its memory, or
    /// if the stream is being captured into a graph.
    ///
    /// # Safety
    ///
    /// - `stream` is a live `CUstream` of that GPU's primary context, or null for the default one.
    /// - The memory is valid until `owner` is dropped.
    /// - Until then, only the work that `stream` has or follows now uses it, apart from exports.
    pub unsafe fn import<T: Pod + Send + Sync>(
        &self,
        gpu: usize,
        stream: *mut c_void,
        (pointer, len): (*mut T, usize),
        owner: impl Send + 'static,
    ) -> Result<Buffer<T>> {
        self.refuse_while_recording("an import")?;
        let (gpu, interop) = nvidia(&self.engine, "import", gpu)?;
        let owner = Box::new(Owner(gpu.device.clone(), Some(Box::new(owner))));
        let (address, bytes) =
            (pointer.expose_provenance() as Address, len.saturating_mul(size_of::<T>()));
        if bytes == 0 {
            return self.zeroed(len);
        }
        // After the owner, so that a failure waits for the stream before it drops that.
        // SAFETY: the caller's promise.
        let written = unsafe { Point::on(gpu, stream) }?;
        let refusal = |why: &str| Error::invalid(format!("cannot import to {gpu}: {why}"));
        if !pointer.is_aligned() {
            return Err(refusal(&format!(
                "{pointer:p} is not aligned to {} bytes",
                align_of::<T>()
            )));
        }
        interop.check_memory(address, bytes).map_err(|error| match error {
            DeviceError::Refused(why) => refusal(&why),
            error => gpu.error(error),
        })?;

        // The system gives these zeros their pages only when they are touched.
        let buffer = self.zeroed::<T>(len)?;
        let (view, locked) = (buffer.raw(), self.engine.pool.log.lock());
        // SAFETY: the launch lock is held.
        unsafe { view.storage().roam() };
        drop(locked);
        view.storage().replicas().expect("it roams").adopt(gpu.index, address, owner);

        // SAFETY: a queue's stream is live during the call.
        let follow =
            Bridge::new(&IMPORT, |queue, _| unsafe { written.precede(queue.gpu, queue.stream()) });
        let launch = Launch::new(follow, [Binding { view, mode: Mode::Update, each: Each::No }]);
        launch.on(Place::Gpu(gpu.index)).launch(&self.without_group())?;
        Ok(buffer)
    }
}
