//! Pinned memory, and a pool of small pieces of it. A driver's allocation is slow, and its free may
//! wait for the GPU.

use crate::gpu::{ALIGNMENT, Gpu};
use atmi_device::{Address, Device, Result};
use std::ptr::NonNull;
use std::sync::Arc;

/// An allocation of pinned memory. No queued work uses it when it is dropped.
pub struct Pinned {
    device: Arc<dyn Device>,
    pub start: NonNull<u8>,
}

// SAFETY: it owns the memory, which any thread may use and free.
unsafe impl Send for Pinned {}

impl Pinned {
    pub fn new(gpu: &Gpu, bytes: usize) -> Result<Pinned> {
        Ok(Pinned { start: gpu.device.allocate_pinned(bytes)?, device: gpu.device.clone() })
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        // SAFETY: it came from this device, and its owner has waited for its users.
        unsafe { self.device.free_pinned(self.start) }
    }
}

/// A small piece of pinned memory, valid as long as its [`Slabs`].
pub struct Piece {
    start: NonNull<u8>,
    bytes: usize,
}

impl Piece {
    pub fn address(&self) -> Address {
        self.start.as_ptr().expose_provenance() as Address
    }

    /// # Safety
    ///
    /// No queued work uses it.
    pub unsafe fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the piece is this holder's alone, and `Slabs::take` initialised it.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.bytes) }
    }
}

/// Pinned pieces, in sizes that are powers of two.
#[derive(Default)]
pub struct Slabs {
    free: Vec<Vec<NonNull<u8>>>,
    slabs: Vec<Pinned>,
}

impl Slabs {
    const SLAB: usize = 256 << 10;

    fn list(&mut self, bytes: usize) -> (&mut Vec<NonNull<u8>>, usize) {
        let size = bytes.max(ALIGNMENT).next_power_of_two();
        let class = size.ilog2() as usize;
        self.free.resize_with(self.free.len().max(class + 1), Vec::new);
        (&mut self.free[class], size)
    }

    /// A piece of `bytes`, with any contents.
    pub fn take(&mut self, gpu: &Gpu, bytes: usize) -> Result<Piece> {
        loop {
            let (list, size) = self.list(bytes);
            if let Some(start) = list.pop() {
                return Ok(Piece { start, bytes });
            }
            let total = size.max(Self::SLAB);
            let slab = Pinned::new(gpu, total)?;
            // SAFETY: the allocation is new, and has that many bytes.
            unsafe {
                slab.start.write_bytes(0, total);
                list.extend((0..total).step_by(size).map(|offset| slab.start.add(offset)));
            }
            self.slabs.push(slab);
        }
    }

    pub fn give_back(&mut self, piece: Piece) {
        self.list(piece.bytes).0.push(piece.start);
    }
}
