//! The queue that a host function puts its work on.

use super::call::{Explain, STATUSES};
use super::states::States;
use super::views::DeviceSliceMut;
use super::workspace::Workspace;
use crate::error::{Error, Result};
use crate::gpu::{ALIGNMENT, Gpu};
use atmi_device::Address;
use atmi_kernel::Grid;
use std::ffi::c_void;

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
    /// Of this call's status words.
    pub(super) statuses: Address,
    pub(super) explanations: Vec<Explain>,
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
    pub fn workspace<T: bytemuck::Pod>(&mut self, len: usize) -> Result<DeviceSliceMut<'a, T>> {
        const { assert!(align_of::<T>() <= ALIGNMENT, "a GPU aligns to at most 256 bytes") };
        let address = self.workspace.take(self.gpu, len.saturating_mul(size_of::<T>()))?;
        Ok(DeviceSliceMut::new(address, len))
    }

    /// A device pointer to a zero that the queued work may overwrite, such as cuSOLVER's `info`.
    ///
    /// If it is not zero when that work has ended, the task fails with `explain(status)`. Nothing
    /// waits for it meanwhile. It lies in pinned host memory, so use plain stores, not atomics.
    ///
    /// # Errors
    ///
    /// If this call has asked for 64 already.
    pub fn status<E: Into<Box<dyn std::error::Error + Send + Sync>>>(
        &mut self,
        explain: impl FnOnce(i32) -> E + Send + 'static,
    ) -> Result<*mut i32> {
        let index = self.explanations.len();
        if index == STATUSES {
            return Err(Error::invalid(format!("a host function has at most {STATUSES} statuses")));
        }
        self.explanations.push(Box::new(|status| crate::stub::body_error(explain(status))));
        Ok(std::ptr::with_exposed_provenance_mut::<i32>(self.statuses as usize).wrapping_add(index))
    }
}
