//! The device memory that the host functions of a queue use in turn.

use crate::error::Result;
use crate::gpu::{ALIGNMENT, Gpu};
use atmi_device::{Address, Device, DeviceError};
use std::sync::Arc;

/// Device memory from outside the pool. No queued work uses it when it is dropped.
pub struct Allocation {
    device: Arc<dyn Device>,
    address: Address,
    bytes: usize,
}

impl Allocation {
    fn new(gpu: &Gpu, bytes: usize) -> Result<Allocation> {
        let address = match gpu.device.allocate(bytes) {
            Err(DeviceError::OutOfMemory) => {
                gpu.trim();
                gpu.device.allocate(bytes)
            }
            address => address,
        };
        let address = address.map_err(|error| gpu.error(error))?;
        Ok(Allocation { device: gpu.device.clone(), address, bytes })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: it came from this device, and its owner has waited for its users.
        unsafe { self.device.free(self.address) }
    }
}

#[derive(Default)]
pub struct Workspace {
    current: Option<Allocation>,
    /// Bytes that the running call has been given, here or in what it has outgrown.
    used: usize,
    /// Work that the running call or an earlier one has queued may be using these.
    outgrown: Vec<Allocation>,
}

impl Workspace {
    /// Memory that overlaps nothing else that the running call has been given.
    pub fn take(&mut self, gpu: &Gpu, bytes: usize) -> Result<Address> {
        let end = self.used.saturating_add(bytes.max(1));
        if self.current.as_ref().is_none_or(|current| current.bytes < end) {
            // With room to spare, so that slowly growing needs are not met one by one.
            let larger = Allocation::new(gpu, end.saturating_add(end / 4))
                .or_else(|_| Allocation::new(gpu, end))?;
            self.outgrown.extend(self.current.replace(larger));
        }
        let start = std::mem::replace(&mut self.used, end.next_multiple_of(ALIGNMENT));
        Ok(self.current.as_ref().expect("it is large enough").address + start as Address)
    }

    /// Ends a call. What it returns must be kept until the call's work has ended.
    pub fn end_call(&mut self) -> Vec<Allocation> {
        self.used = 0;
        std::mem::take(&mut self.outgrown)
    }
}
