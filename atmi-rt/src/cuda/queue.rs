//! The queue that a host function puts its work on.

use super::report::{Pool, Report};
use super::states::States;
use super::views::DeviceSliceMut;
use super::workspace::Workspace;
use crate::error::Result;
use crate::gpu::{ALIGNMENT, Gpu};
use crate::stub::body_error;
use atmi_kernel::Grid;
use bytemuck::Pod;
use std::ffi::c_void;
use std::sync::Arc;

/// A CUDA stream of the runtime's, for one call of a host function.
///
/// The GPU's primary context is current. The function queues its work on [`stream`](Self::stream)
/// and returns without waiting for it. The task is done when that work has ended.
pub struct Queue<'a> {
    pub(super) stream: usize,
    pub(super) gpu: &'a Gpu,
    pub(super) grid: &'a Grid,
    pub(super) states: &'a States,
    pub(super) workspace: &'a mut Workspace,
    pub(super) pool: &'a Arc<Pool>,
    pub(super) reports: Vec<Report>,
}

impl<'a> Queue<'a> {
    /// The `CUstream`, which is also a `cudaStream_t`.
    pub fn stream(&self) -> *mut c_void {
        std::ptr::with_exposed_provenance_mut(self.stream)
    }

    /// The index of the GPU, as in [`Place::Gpu`](crate::Place::Gpu).
    pub fn gpu(&self) -> usize {
        self.gpu.index
    }

    /// The grid of the launch, or one item if it has none.
    pub fn grid(&self) -> &'a Grid {
        self.grid
    }

    /// This queue's value of type `S`, such as a cuBLAS handle that is bound to the stream.
    ///
    /// `make` runs the first time. The value is dropped when the runtime shuts down: after the
    /// queue's work, before its stream, and with its context current.
    ///
    /// # Errors
    ///
    /// That of `make`, which the next call then tries again.
    pub fn state<S: Send + 'static, E>(
        &mut self,
        make: impl FnOnce(&mut Self) -> Result<S, E>,
    ) -> Result<&'a S, E> {
        let states = self.states;
        states.get_or_make(|| make(self))
    }

    /// Device memory with any contents, aligned to 256 bytes, for the work that this call queues.
    ///
    /// The queue's next task reuses it, so only a need that is larger than all before allocates.
    ///
    /// # Errors
    ///
    /// If the GPU has no room.
    pub fn workspace<T: Pod>(&mut self, len: usize) -> Result<DeviceSliceMut<'a, T>> {
        const { assert!(align_of::<T>() <= ALIGNMENT, "a GPU aligns to at most 256 bytes") };
        let address = self.workspace.take(self.gpu, len.saturating_mul(size_of::<T>()))?;
        Ok(DeviceSliceMut::new(address, len))
    }

    /// A device pointer to `len` zeros that the queued work may overwrite. When that work has
    /// ended, `judge` is shown them, and its error fails the task. Nothing waits meanwhile.
    ///
    /// They lie in pinned host memory, so write them with stores or copies, not with atomics.
    ///
    /// # Errors
    ///
    /// If they have over 16 MiB, or the host has no room.
    pub fn report<T: Pod, E: Into<Box<dyn std::error::Error + Send + Sync>>>(
        &mut self,
        len: usize,
        judge: impl FnOnce(&[T]) -> Result<(), E> + Send + 'static,
    ) -> Result<*mut T> {
        const { assert!(size_of::<T>() > 0 && align_of::<T>() <= ALIGNMENT) };
        let judge = |bytes: &[u8]| judge(bytemuck::cast_slice(bytes)).map_err(body_error);
        let bytes = len.saturating_mul(size_of::<T>());
        let report = Report::new(self.gpu, self.pool, bytes, Box::new(judge))?;
        let address = report.address();
        self.reports.push(report);
        Ok(std::ptr::with_exposed_provenance_mut(address as usize))
    }

    /// A [`report`](Self::report) of one integer, such as cuSOLVER's `info`. Unless it is still
    /// zero, the task fails with `explain(status)`.
    ///
    /// # Errors
    ///
    /// If the host has no room.
    pub fn status<E: Into<Box<dyn std::error::Error + Send + Sync>>>(
        &mut self,
        explain: impl FnOnce(i32) -> E + Send + 'static,
    ) -> Result<*mut i32> {
        self.report(1, |status| if status[0] == 0 { Ok(()) } else { Err(explain(status[0])) })
    }
}
