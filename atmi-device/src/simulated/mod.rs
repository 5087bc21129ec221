//! A device that needs no GPU.
//!
//! It is strict, so that a missing copy or edge shows as a wrong result: fresh and freed memory
//! hold garbage, and each queue is a thread of its own that pauses at random. A call that breaks
//! the safety contract of [`Device`] in a way that can be detected is refused, or panics.

mod graph;
mod health;
mod memory;
mod queue;
mod signals;
mod worker;

use crate::object::{Image, Kernel};
use crate::{
    Address, BackEnd, Device, DeviceError, DeviceInfo, Function, Graph, Module, Queue,
    QueueOptions, Result, Shape, Signal,
};
use graph::SimulatedGraph;
use health::Health;
use memory::{Heap, PINNED};
use parking_lot::Mutex;
use queue::SimulatedQueue;
use signals::Signals;
use std::{any::Any, ptr::NonNull, sync::Arc, time::Duration};

/// A simulated GPU, with memory of its own, that runs the CPU bodies of kernels.
///
/// Its methods slow it down, make it fail, and tell what it has done.
pub struct Simulated {
    info: DeviceInfo,
    shared: Arc<Shared>,
}

/// What a simulated device has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SimulatedCounters {
    /// Kernels that have started.
    pub launches: u64,
    /// Kernels that were queued as parts of graphs.
    pub replayed: u64,
    /// Bytes copied from the host.
    pub uploaded: u64,
    /// Bytes copied to the host.
    pub downloaded: u64,
    /// Bytes copied from other devices.
    pub from_peers: u64,
    /// Times that a queue was told to wait for another.
    pub waits: u64,
    /// Bytes of device memory that are allocated now.
    pub in_use: u64,
}

/// What the device, its queues and their threads all use.
struct Shared {
    heap: Heap,
    health: Health,
    signals: Signals,
    controls: Mutex<Controls>,
    counters: Mutex<SimulatedCounters>,
}

#[derive(Default)]
struct Controls {
    delay: Duration,
    failing_allocations: usize,
    launches_until_loss: Option<u64>,
    next_seed: u64,
}

impl Simulated {
    /// Makes a device with that much memory. It has no thread until a queue is given work.
    #[doc(hidden)]
    pub fn new(memory_bytes: usize) -> Arc<Simulated> {
        let info = DeviceInfo {
            back_end: BackEnd::Simulated,
            name: "Simulated GPU".into(),
            target: "simulated".into(),
            driver: concat!("atmi ", env!("CARGO_PKG_VERSION")).into(),
            pci_address: [0; 3],
            memory: memory_bytes as u64,
            compute_units: 4,
            max_group: [1024, 1024, 64],
            max_local_bytes: 227 << 10,
            max_groups: [i32::MAX as usize, 65_535, 65_535],
            max_grid: [usize::MAX; 3],
            queues: 4,
        };
        let shared = Shared {
            heap: Heap::new(memory_bytes),
            health: Health::default(),
            signals: Signals::default(),
            controls: Mutex::default(),
            counters: Mutex::default(),
        };
        Arc::new(Simulated { info, shared: Arc::new(shared) })
    }

    /// Makes each kernel that starts from now on take this much longer.
    pub fn delay(&self, each_launch: Duration) {
        self.shared.controls.lock().delay = each_launch;
    }

    /// Seeds the pauses of the queues that are made from now on, to try other orders.
    pub fn seed(&self, seed: u64) {
        self.shared.controls.lock().next_seed = seed;
    }

    /// Makes the next `count` allocations of device memory fail, as if it were full.
    pub fn fail_allocations(&self, count: usize) {
        self.shared.controls.lock().failing_allocations = count;
    }

    /// Loses the device, as a hardware fault would. No more work starts, and the loss is reported
    /// as soon as the bodies that are running have returned. It does not wait for them.
    pub fn lose(&self) {
        self.shared.health.fault();
    }

    /// Lets `launches` more kernels start. The one after them loses the device and does not run.
    pub fn lose_after(&self, launches: u64) {
        self.shared.controls.lock().launches_until_loss = Some(launches);
    }

    /// What it has done so far.
    pub fn counters(&self) -> SimulatedCounters {
        SimulatedCounters {
            in_use: self.shared.heap.in_use() as u64,
            ..*self.shared.counters.lock()
        }
    }

    fn downcast(device: &dyn Device) -> Option<&Simulated> {
        (device as &dyn Any).downcast_ref()
    }

    fn refuse_code<T>(&self) -> Result<T> {
        self.shared.health.check()?;
        Err(no_gpu_code())
    }
}

fn no_gpu_code() -> DeviceError {
    DeviceError::Refused("a simulated device runs a kernel's CPU body, not GPU code".into())
}

impl std::fmt::Debug for Simulated {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Simulated")
            .field("memory", &self.info.memory)
            .field("counters", &self.counters())
            .finish_non_exhaustive()
    }
}

// SAFETY: Each allocation is a page-aligned block of the host's heap that lives until it is freed.
// A signal is set by its queue's thread, after the earlier work and only if none was skipped, and
// through a `OnceLock`, which publishes that thread's writes.
unsafe impl Device for Simulated {
    fn info(&self) -> &DeviceInfo {
        &self.info
    }

    fn allocate(&self, bytes: usize) -> Result<Address> {
        self.shared.health.check()?;
        if let failing @ 1.. = &mut self.shared.controls.lock().failing_allocations {
            *failing -= 1;
            return Err(DeviceError::OutOfMemory);
        }
        self.shared.heap.allocate(bytes).map(memory::address_of)
    }

    unsafe fn free(&self, address: Address) {
        self.shared.heap.free(address, self.shared.health.faulted());
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<NonNull<u8>> {
        self.shared.health.check()?;
        PINNED.allocate(bytes)
    }

    unsafe fn free_pinned(&self, memory: NonNull<u8>) {
        PINNED.free(memory::address_of(memory), self.shared.health.faulted());
    }

    fn reaches(&self, source: &dyn Device) -> bool {
        Simulated::downcast(source).is_some()
    }

    fn rank(&self, _: &[&Image<'_>]) -> Vec<usize> {
        Vec::new()
    }

    unsafe fn load(&self, _: &Image<'_>) -> Result<Module> {
        self.refuse_code()
    }

    unsafe fn function(&self, _: Module, _: &Kernel) -> Result<Function> {
        self.refuse_code()
    }

    unsafe fn symbol(&self, _: Module, _: &str) -> Result<(Address, usize)> {
        self.refuse_code()
    }

    unsafe fn unload(&self, _: Module) {}

    fn queue(&self, _: &QueueOptions) -> Result<Box<dyn Queue>> {
        self.shared.health.check()?;
        let mut controls = self.shared.controls.lock();
        controls.next_seed = controls.next_seed.wrapping_add(1);
        Ok(Box::new(SimulatedQueue::new(self.shared.clone(), controls.next_seed)))
    }

    fn has_graphs(&self) -> bool {
        true
    }

    unsafe fn graph(&self, shape: &Shape, _: &[u8]) -> Result<Arc<dyn Graph>> {
        Ok(Arc::new(SimulatedGraph::new(shape)))
    }

    unsafe fn reached(&self, signal: Signal) -> Result<bool> {
        self.shared.health.check()?;
        Ok(self.shared.signals.get(signal).reached().is_some())
    }

    unsafe fn elapsed(&self, from: Signal, to: Signal) -> Result<Duration> {
        self.shared.health.check()?;
        let [from, to] = [from, to].map(|signal| self.shared.signals.get(signal).time());
        Ok(to.saturating_duration_since(from))
    }

    unsafe fn release(&self, signal: Signal) {
        let reached = self.shared.signals.remove(signal).reached().is_some();
        assert!(reached || self.shared.health.faulted(), "{signal:?} was released while pending");
    }
}
