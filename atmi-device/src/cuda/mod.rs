//! NVIDIA GPUs, through the CUDA driver, which is loaded at run time.
//!
//! Each device works in its primary context, so it shares memory with other CUDA libraries in the
//! process. A thread that has another context current has it again when a call returns.

mod beacon;
mod context;
mod driver;
mod events;
mod graph;
mod interop;
mod module;
mod overlap;
mod shortcuts;
mod stream;
mod sys;

use crate::{
    Address, Device, DeviceError, DeviceInfo, Function, Graph, Interop, Module, Queue,
    QueueOptions, Result, Shape, Signal,
};
use atmi_object::{Image, Kernel};
use beacon::Beacon;
use context::Context;
use driver::{Driver, Properties};
use events::{EventPool, LIT, event};
use graph::{Executable, SharedGraph};
use overlap::WaitingKernels;
use std::{
    any::Any,
    ptr::{self, NonNull},
    sync::{
        Arc, LazyLock, OnceLock, Weak,
        atomic::{AtomicU64, Ordering::Release},
    },
    time::Duration,
};
use stream::Stream;

static DRIVER: LazyLock<std::result::Result<Driver, String>> = LazyLock::new(Driver::load);

/// The newest CUDA release that the driver supports, such as 12, if there is a driver that works.
pub fn release() -> Option<u32> {
    DRIVER.as_ref().ok().map(Driver::release)
}

/// The NVIDIA GPUs, in the order of CUDA's own ordinals. None of them is started yet.
///
/// The first call loads the driver. Every call gives the same devices.
///
/// # Errors
///
/// Says why there is none: the driver is missing, is too old, cannot start, or finds no device.
pub fn devices() -> std::result::Result<Vec<Arc<dyn Device>>, String> {
    static DEVICES: LazyLock<std::result::Result<Vec<Arc<dyn Device>>, String>> =
        LazyLock::new(|| {
            let driver = DRIVER.as_ref()?;
            let all = driver.devices()?;
            let count = all.len();
            let new = |(ordinal, properties)| Cuda::new(driver, properties, ordinal, count) as _;
            Ok(all.into_iter().enumerate().map(new).collect())
        });
    DEVICES.clone()
}

struct Cuda {
    this: Weak<Cuda>,
    driver: &'static Driver,
    ordinal: usize,
    properties: Properties,
    context: Context,
    events: EventPool,
    beacon: Beacon,
    waiting: WaitingKernels,
    /// How many modules have been unloaded.
    unloads: AtomicU64,
    /// By ordinal, whether access to that device's memory could be switched on.
    peers: Vec<OnceLock<bool>>,
}

impl Cuda {
    fn new(
        driver: &'static Driver,
        properties: Properties,
        ordinal: usize,
        device_count: usize,
    ) -> Arc<Cuda> {
        Arc::new_cyclic(|this| Cuda {
            this: this.clone(),
            driver,
            ordinal,
            context: Context::new(driver, properties.id),
            properties,
            events: EventPool::default(),
            beacon: Beacon::default(),
            waiting: WaitingKernels::default(),
            unloads: AtomicU64::new(0),
            peers: vec![OnceLock::new(); device_count],
        })
    }

    fn arc(&self) -> Arc<Cuda> {
        self.this.upgrade().expect("a device is borrowed from its `Arc`")
    }

    fn downcast(device: &dyn Device) -> Option<&Cuda> {
        (device as &dyn Any).downcast_ref()
    }

    fn enable_access_to(&self, peer: &Cuda) -> Result<bool> {
        let (api, mut possible) = (&self.driver.api, 0);
        // SAFETY: It writes one integer, which stays zero on failure.
        unsafe {
            (api.cuDeviceCanAccessPeer)(&mut possible, self.properties.id, peer.properties.id)
        };
        if possible == 0 {
            return Ok(false);
        }
        let _current = self.context.enter()?.beside_captures();
        // SAFETY: Both contexts are live.
        let status = unsafe { (api.cuCtxEnablePeerAccess)(peer.context.handle()?, 0) };
        Ok(matches!(status, sys::SUCCESS | sys::PEER_ACCESS_ALREADY_ENABLED))
    }
}

// SAFETY: `cuMemAlloc` gives disjoint memory that is aligned to 256 bytes, in a context that is
// never released. An event completes after all earlier work of its stream, with that work's writes
// visible to the whole system.
unsafe impl Device for Cuda {
    fn info(&self) -> &DeviceInfo {
        &self.properties.info
    }

    fn allocate(&self, bytes: usize) -> Result<Address> {
        let cuda = self.context.enter()?.beside_captures();
        // The driver calls an absurd size invalid, rather than too large.
        if bytes as u64 > self.info().memory {
            return Err(DeviceError::OutOfMemory);
        }
        let mut address = 0;
        // SAFETY: It writes one address.
        cuda.check("allocate memory", unsafe { (cuda.api.cuMemAlloc_v2)(&mut address, bytes) })?;
        Ok(address)
    }

    unsafe fn free(&self, address: Address) {
        if let Ok(cuda) = self.context.enter_to_clean_up() {
            // SAFETY: The caller's promise.
            unsafe { (cuda.api.cuMemFree_v2)(address) };
        }
    }

    fn allocate_pinned(&self, bytes: usize) -> Result<NonNull<u8>> {
        let cuda = self.context.enter()?.beside_captures();
        let flags = sys::HOST_ALLOC_PORTABLE | sys::HOST_ALLOC_DEVICE_MAP;
        let mut memory = ptr::null_mut();
        // SAFETY: It writes one pointer.
        let status = unsafe { (cuda.api.cuMemHostAlloc)(&mut memory, bytes, flags) };
        cuda.check("allocate pinned memory", status)?;
        NonNull::new(memory).ok_or(DeviceError::OutOfMemory)
    }

    unsafe fn free_pinned(&self, memory: NonNull<u8>) {
        if let Ok(cuda) = self.context.enter_to_clean_up() {
            // SAFETY: The caller's promise.
            unsafe { (cuda.api.cuMemFreeHost)(memory.as_ptr()) };
        }
    }

    fn reaches(&self, source: &dyn Device) -> bool {
        Cuda::downcast(source).is_some_and(|peer| {
            let enable = || self.enable_access_to(peer).unwrap_or(false);
            peer.ordinal == self.ordinal || *self.peers[peer.ordinal].get_or_init(enable)
        })
    }

    fn rank(&self, images: &[&Image<'_>]) -> Vec<usize> {
        atmi_object::rank(images.iter().copied(), &self.properties.target)
    }

    unsafe fn load(&self, image: &Image<'_>) -> Result<Module> {
        // SAFETY: The caller's promise.
        unsafe { self.load_with_waits(&self.context.enter()?.beside_captures(), image) }
    }

    unsafe fn function(&self, module: Module, kernel: &Kernel) -> Result<Function> {
        let cuda = self.context.enter()?.beside_captures();
        // SAFETY: The caller's promise.
        unsafe { module::function(&cuda, module, &kernel.symbol, self.info().max_local_bytes) }
    }

    unsafe fn symbol(&self, module: Module, name: &str) -> Result<(Address, usize)> {
        // SAFETY: The caller's promise.
        unsafe { module::symbol(&self.context.enter()?.beside_captures(), module, name) }
    }

    unsafe fn unload(&self, module: Module) {
        self.unloads.fetch_add(1, Release);
        self.waiting.forget(module);
        if let Ok(cuda) = self.context.enter_to_clean_up() {
            // SAFETY: The caller's promise.
            unsafe { module::unload(&cuda, module) };
        }
    }

    fn interop(&self) -> Option<&dyn Interop> {
        Some(self)
    }

    fn queue(&self, options: &QueueOptions) -> Result<Box<dyn Queue>> {
        if options.compute_units.is_some() {
            let why = "a queue of an NVIDIA GPU cannot be confined to some compute units";
            return Err(DeviceError::Refused(why.into()));
        }
        Ok(Box::new(Stream::new(self.arc())?))
    }

    fn has_graphs(&self) -> bool {
        self.driver.graphs.is_some()
    }

    unsafe fn graph(&self, shape: &Shape, arguments: &[u8]) -> Result<Arc<dyn Graph>> {
        // SAFETY: The caller's promise.
        Ok(Arc::new(SharedGraph::new(unsafe { Executable::new(self.arc(), shape, arguments) }?)))
    }

    unsafe fn reached(&self, signal: Signal) -> Result<bool> {
        if let Some(is_reached) = (signal.0 & LIT != 0).then(|| self.beacon.shows()).flatten() {
            return Ok(is_reached);
        }
        let cuda = self.context.enter()?.beside_captures();
        // SAFETY: Events are never destroyed.
        match unsafe { (cuda.api.cuEventQuery)(event(signal)) } {
            sys::SUCCESS => Ok(true),
            sys::NOT_READY => Ok(false),
            // The query itself is valid, so any other status is that of the work before it.
            status => Err(cuda.fault(status)),
        }
    }

    unsafe fn elapsed(&self, from: Signal, to: Signal) -> Result<Duration> {
        let cuda = self.context.enter()?.beside_captures();
        let mut millis = 0.0;
        // SAFETY: It writes one float, and events are never destroyed.
        let status = unsafe { (cuda.api.cuEventElapsedTime)(&mut millis, event(from), event(to)) };
        cuda.check("read the time between two events", status)?;
        Ok(Duration::try_from_secs_f64(f64::from(millis) / 1e3).unwrap_or_default())
    }

    unsafe fn release(&self, signal: Signal) {
        if signal.0 & LIT != 0 {
            self.beacon.release();
        }
        self.events.give_back(Signal(signal.0 & !LIT));
    }
}
