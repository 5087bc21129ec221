//! Allocations, and who may reach them.

use super::context::Context;
use crate::{Address, DeviceError, Result};
use hsa_sys::*;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::NonNull;

fn allocate(context: &Context, pool: MemoryPool, bytes: usize) -> Result<*mut c_void> {
    context.check()?;
    let mut base = std::ptr::null_mut();
    // SAFETY: the pool is the runtime's.
    match unsafe { (context.hsa().hsa_amd_memory_pool_allocate)(pool, bytes, 0, &mut base) } {
        // The second is ROCr's answer to a request that is larger than the pool.
        HSA_STATUS_ERROR_OUT_OF_RESOURCES | HSA_STATUS_ERROR_INVALID_ALLOCATION => {
            Err(DeviceError::OutOfMemory)
        }
        status => context.hsa().check("allocate memory", status).map(|()| base),
    }
}

/// Makes `agents` the only ones, besides its owner, that reach the allocation at `base`.
fn allow(context: &Context, base: *const c_void, agents: &[Agent]) -> Result<()> {
    let (hsa, count) = (context.hsa(), agents.len() as u32);
    // SAFETY: the list has the stated length, and ROCr looks `base` up rather than reading it.
    match unsafe {
        (hsa.hsa_amd_agents_allow_access)(count, agents.as_ptr(), std::ptr::null(), base)
    } {
        HSA_STATUS_ERROR_OUT_OF_RESOURCES => Err(DeviceError::OutOfMemory),
        status => hsa.check("open memory to a GPU", status),
    }
}

/// Allocates host memory that every GPU reaches.
pub fn allocate_host(context: &Context, pool: MemoryPool, bytes: usize) -> Result<NonNull<u8>> {
    let base = allocate(context, pool, bytes)?;
    // SAFETY: nothing has seen the allocation.
    allow(context, base, &context.system.agents).inspect_err(|_| unsafe { free(context, base) })?;
    NonNull::new(base.cast()).ok_or(DeviceError::OutOfMemory)
}

/// # Safety
///
/// `base` is a live allocation that no work uses, unless the device is lost.
pub unsafe fn free(context: &Context, base: *mut c_void) {
    if context.may_free() {
        // SAFETY: the caller's promise, and the work of a lost device has been stopped.
        unsafe { (context.hsa().hsa_amd_memory_pool_free)(base) };
    }
}

struct Allocation {
    bytes: u64,
    shared: bool,
}

/// The allocations of one device. Each is opened to the peers only when a copy first needs that,
/// because mapping it on every GPU is slow.
#[derive(Default)]
pub struct DeviceMemory(Mutex<BTreeMap<Address, Allocation>>);

impl DeviceMemory {
    pub fn allocate(&self, context: &Context, bytes: usize) -> Result<Address> {
        let base = allocate(context, context.gpu().memory, bytes)? as Address;
        self.0.lock().insert(base, Allocation { bytes: bytes as u64, shared: false });
        Ok(base)
    }

    /// # Safety
    ///
    /// As for [`free`].
    pub unsafe fn free(&self, context: &Context, base: Address) {
        self.0.lock().remove(&base);
        // SAFETY: the caller's promise.
        unsafe { free(context, base as *mut c_void) };
    }

    /// Opens the allocation around `address` to all peers. Gives false for a global variable,
    /// which cannot be opened.
    pub fn share(&self, context: &Context, address: Address) -> Result<bool> {
        let mut allocations = self.0.lock();
        let below = allocations.range_mut(..=address).next_back();
        let Some((&base, allocation)) = below.filter(|(base, a)| address - **base < a.bytes) else {
            return Ok(false);
        };
        if !allocation.shared {
            let system = &context.system;
            let peers = system.gpus.iter().filter(|gpu| system.are_peers(gpu, context.gpu()));
            allow(context, base as *const c_void, &peers.map(|gpu| gpu.agent).collect::<Vec<_>>())?;
            allocation.shared = true;
        }
        Ok(true)
    }
}
