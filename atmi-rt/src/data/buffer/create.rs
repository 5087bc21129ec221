//! Making buffers, and taking their memory back.

use super::{Buffer, View};
use crate::data::storage::Origin;
use crate::error::{Error, ErrorKind, Result};
use crate::machine::units::Bytes;
use crate::place::Place;
use crate::runtime::Runtime;
use bytemuck::{Pod, Zeroable};
use std::mem::ManuallyDrop;

impl Runtime {
    /// Makes a buffer of a vector's memory, with no copy.
    pub fn buffer<T: Send + Sync + 'static>(&self, elements: Vec<T>) -> Buffer<T> {
        self.adopt(elements, false)
    }

    fn adopt<T: Send + Sync + 'static>(&self, elements: Vec<T>, zeroed: bool) -> Buffer<T> {
        unsafe fn free<T>(start: *mut u8, len: usize, capacity: usize) {
            // SAFETY: these are the parts of the vector below.
            drop(unsafe { Vec::from_raw_parts(start.cast::<T>(), len, capacity) });
        }
        let mut elements = ManuallyDrop::new(elements);
        let memory = std::ptr::slice_from_raw_parts_mut(elements.as_mut_ptr(), elements.len());
        let origin = Origin::Vec { capacity: elements.capacity(), free: free::<T>, zeroed };
        // SAFETY: the buffer now owns the vector.
        unsafe { View::new(&self.engine, memory, origin, false) }
    }

    /// Makes a buffer of zeros. It takes up memory only where it is used, and a GPU makes its own
    /// zeros.
    pub fn zeroed<T: Zeroable + Send + Sync + 'static>(&self, len: usize) -> Result<Buffer<T>> {
        let elements =
            bytemuck::allocation::try_zeroed_vec(len).map_err(|()| too_large::<T>(len, "host"))?;
        Ok(self.adopt(elements, true))
    }

    /// Makes a buffer of zeros, and waits until it has its memory at `place`.
    pub fn zeroed_on<T: Pod + Send + Sync>(&self, place: Place, len: usize) -> Result<Buffer<T>> {
        let buffer = self.zeroed(len)?;
        if place != Place::Any {
            buffer.prefetch().on(place).launch(&self.without_group())?.wait()?;
        }
        Ok(buffer)
    }

    /// Makes a buffer of zeros in pinned host memory, which GPUs use in place, with no copies.
    ///
    /// That suits small data which the CPU and a GPU use in turn. It holds for the GPUs of the
    /// first one's back end; others get copies. Without a GPU this is [`zeroed`](Self::zeroed).
    pub fn pinned<T: Pod + Send + Sync>(&self, len: usize) -> Result<Buffer<T>> {
        let bytes =
            std::alloc::Layout::array::<T>(len).map_err(|_| too_large::<T>(len, "pinned"))?.size();
        let fits = bytes > 0 && align_of::<T>() <= crate::gpu::ALIGNMENT;
        let Some(gpu) = self.engine.gpus.first().filter(|_| fits) else { return self.zeroed(len) };
        let start = gpu.device.allocate_pinned(bytes).map_err(|error| match error {
            atmi_device::DeviceError::OutOfMemory => too_large::<T>(len, "pinned"),
            error => gpu.error(error),
        })?;
        // SAFETY: the allocation is new, aligned and that large, and zeros are a `T`.
        unsafe {
            start.write_bytes(0, bytes);
            let memory = std::ptr::slice_from_raw_parts_mut(start.as_ptr().cast(), len);
            Ok(View::new(&self.engine, memory, Origin::Pinned(gpu.index), false))
        }
    }
}

fn too_large<T>(len: usize, memory: &str) -> Error {
    let bytes = Bytes((len as u64).saturating_mul(size_of::<T>() as u64));
    Error::new(
        ErrorKind::OutOfMemory,
        format!("cannot allocate {len} elements, {bytes}, of {memory} memory"),
    )
}

impl<T> Buffer<T> {
    /// Waits for its tasks and takes the elements out, with no copy unless they are pinned.
    ///
    /// It fails if another clone, slice or guard shares the memory; that one keeps the elements.
    pub fn into_vec(mut self) -> Result<Vec<T>> {
        let (range, engine) = (self.raw.range(), self.raw.storage().engine.clone());
        // A task may hold a clone, which it drops before it is done.
        let users = self.raw.storage().users(&engine.pool.log.lock());
        users.into_iter().try_for_each(|id| engine.pool.wait_for_user(id))?;
        drop(self.write()?);
        let unused = |view: &Self| view.raw.storage().users(&engine.pool.log.lock()).is_empty();
        let Some(mut storage) = self.raw.unique().filter(|_| unused(&self)) else {
            return Err(Error::invalid(
                "`into_vec` needs the only handle of a buffer; drop its clones, slices and guards, \
                 or use `read()?.to_vec()`",
            ));
        };
        self.raw.storage().bring_home(range.clone(), crate::task::kernel::call::Mode::Read)?;
        self.raw.storage().replicas().inspect(|replicas| replicas.release(&engine));
        // SAFETY: nothing else can reach the storage. A vector's parts are given up by changing
        // the origin, and pinned elements are `Pod`.
        unsafe {
            let storage = storage.as_mut();
            let Origin::Vec { capacity, .. } = storage.origin else {
                let mut elements = Vec::<T>::with_capacity(range.len());
                elements
                    .as_mut_ptr()
                    .copy_from_nonoverlapping(self.raw.slice::<T>().cast(), range.len());
                elements.set_len(range.len());
                return Ok(elements);
            };
            storage.origin = Origin::Program;
            let mut elements = Vec::from_raw_parts(storage.base.cast(), storage.len, capacity);
            elements.truncate(range.end);
            elements.drain(..range.start);
            Ok(elements)
        }
    }
}
