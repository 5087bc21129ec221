//! A hardware queue: its ring of AQL packets and its doorbell.

use super::context::{Context, RawQueue};
use crate::{DeviceError, Result};
use hsa_sys::*;
use std::ffi::c_void;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

const SLOTS: u32 = 4096;

/// How many signals one barrier packet waits for.
pub const BARRIER_WIDTH: usize = 5;

/// The barrier bit makes the queue a stream. Any buffer may next be read by the host, a copy or
/// another GPU, so both fences have system scope.
const IN_ORDER: u16 = 1 << HSA_PACKET_HEADER_BARRIER
    | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE
    | HSA_FENCE_SCOPE_SYSTEM << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE;

/// A hardware queue with one writer.
pub struct Ring {
    queue: RawQueue,
    written: u64,
    /// The read index when it was last looked at.
    read: u64,
    context: Arc<Context>,
}

unsafe extern "C" fn on_error(status: Status, _: *mut Queue, context: *mut c_void) {
    // SAFETY: the ring holds the context until the queue is destroyed, which waits for this call.
    let context = unsafe { &*context.cast::<Context>() };
    context.fail(&context.hsa().describe(status));
}

impl Ring {
    pub fn new(context: &Arc<Context>) -> Result<Ring> {
        context.check()?;
        let (hsa, agent) = (context.hsa(), context.gpu().agent);
        let (slots, kind, any) =
            (SLOTS.min(context.gpu().max_slots), HSA_QUEUE_TYPE_MULTI, u32::MAX);
        let data = Arc::as_ptr(context).cast_mut().cast();
        // SAFETY: the agent is a GPU, and `data` is what `on_error` expects.
        let queue = RawQueue(hsa.fetch("create a queue", |queue| unsafe {
            (hsa.hsa_queue_create)(agent, slots, kind, Some(on_error), data, any, any, queue)
        })?);
        context.queues().push(queue);
        let ring = Ring { queue, written: 0, read: 0, context: context.clone() };
        // SAFETY: the queue is alive.
        let status = unsafe { (hsa.hsa_amd_profiling_set_profiler_enabled)(queue.0, 1) };
        hsa.check("enable timestamps", status).map(|()| ring)
    }

    /// The address of the `hsa_queue_t`.
    pub fn address(&self) -> u64 {
        self.queue.0 as u64
    }

    /// Confines the queue's kernels to some compute units.
    pub fn confine(&mut self, units: &[u32]) -> Result<()> {
        let (hsa, gpu) = (self.context.hsa(), self.context.gpu());
        let mask = mask(units, gpu.info.compute_units, &gpu.target.processor)
            .map_err(DeviceError::Refused)?;
        let bits = mask.len() as u32 * u32::BITS;
        // SAFETY: the queue is alive, and the mask has that many bits.
        match unsafe { (hsa.hsa_amd_queue_cu_set_mask)(self.queue.0, bits, mask.as_ptr()) } {
            // What is left may be nothing, and then no kernel would ever run.
            HSA_STATUS_CU_MASK_REDUCED => Err(DeviceError::Refused(
                "HSA_CU_MASK forbids some of the queue's compute units".into(),
            )),
            status => hsa.check("set a queue's compute units", status),
        }
    }

    /// # Safety
    ///
    /// The packet is valid but for its header, and all that it names outlives it.
    pub unsafe fn dispatch(&mut self, packet: KernelDispatchPacket) -> Result<()> {
        let header = IN_ORDER | HSA_PACKET_TYPE_KERNEL_DISPATCH;
        let packet = KernelDispatchPacket { header, ..packet };
        // SAFETY: the packet has no padding. The rest is the caller's promise.
        unsafe { self.push(std::mem::transmute::<KernelDispatchPacket, [u32; 16]>(packet)) }
    }

    /// # Safety
    ///
    /// Each signal is null, or is neither armed again nor destroyed until the packet has completed.
    pub unsafe fn barrier(&mut self, after: [Signal; BARRIER_WIDTH], done: Signal) -> Result<()> {
        let packet = BarrierAndPacket {
            header: IN_ORDER | HSA_PACKET_TYPE_BARRIER_AND,
            dep_signal: after,
            completion_signal: done,
            ..Default::default()
        };
        // SAFETY: the packet has no padding. The rest is the caller's promise.
        unsafe { self.push(std::mem::transmute::<BarrierAndPacket, [u32; 16]>(packet)) }
    }

    unsafe fn push(&mut self, packet: [u32; 16]) -> Result<()> {
        let (hsa, queue) = (self.context.hsa(), self.queue.0);
        // SAFETY: the queue is alive, and these fields never change.
        let Queue { base_address, size, doorbell_signal, .. } = unsafe { *queue };
        let size = u64::from(size);
        // Room comes before the claim, since a claimed slot has to be filled.
        if self.written - self.read >= size {
            self.context.wait_until(|| {
                // SAFETY: the queue is alive.
                self.read = unsafe { (hsa.hsa_queue_load_read_index_scacquire)(queue) };
                self.written - self.read < size
            })?;
        }
        // SAFETY: this is the only writer, so the claimed slot is the one that has room. The GPU
        // ignores a slot until the first word is stored, which comes last.
        self.context.submit_packet(|| unsafe {
            let index = (hsa.hsa_queue_add_write_index_relaxed)(queue, 1);
            let slot = base_address.cast::<[u32; 16]>().add((index % size) as usize).cast::<u32>();
            slot.add(1).copy_from_nonoverlapping(packet[1..].as_ptr(), 15);
            AtomicU32::from_ptr(slot).store(packet[0], Ordering::Release);
            (hsa.hsa_signal_store_screlease)(doorbell_signal, index as i64);
            self.written = index + 1;
        })
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // After a fault, this stops the device while the queue is still on its list.
        let _ = self.context.check_progress();
        self.context.queues().retain(|&queue| queue != self.queue);
        // SAFETY: the queue is idle or stopped, and nothing else has its address.
        unsafe { (self.context.hsa().hsa_queue_destroy)(self.queue.0) };
    }
}

fn mask(units: &[u32], count: u32, processor: &str) -> std::result::Result<Vec<u32>, String> {
    // From gfx10 on, names have four digits and compute units work in pairs.
    let paired = processor.len() >= "gfx1010".len();
    if units.is_empty() {
        return Err("a queue needs at least one compute unit".into());
    }
    let mut mask = vec![0; count.div_ceil(u32::BITS) as usize];
    for &unit in units {
        let partner = unit ^ 1;
        if unit >= count {
            return Err(format!("there is no compute unit {unit}: the GPU has {count}"));
        }
        if paired && !units.contains(&partner) {
            return Err(format!(
                "the compute units of {processor} work in pairs: {unit} needs {partner} as well"
            ));
        }
        mask[(unit / u32::BITS) as usize] |= 1 << (unit % u32::BITS);
    }
    Ok(mask)
}
