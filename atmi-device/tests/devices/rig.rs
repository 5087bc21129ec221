//! A device, with safe-looking wrappers for what the tests do with it.
//!
//! The wrappers rely on each test to pass valid ranges, and to wait for its work before it reads
//! or frees the memory.

use atmi_device::{
    Address, Device, Direction, Dispatch, Function, Module, Program, Queue, QueueOptions, Result,
    Signal, Simulated,
};
use atmi_kernel::Grid;
use atmi_object::Image;
use std::{
    any::Any,
    ptr::{self, NonNull},
    sync::{
        Arc, MutexGuard,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

pub struct Rig {
    pub device: Arc<dyn Device>,
    /// The kernels, unless the device runs bodies.
    pub code: Option<(Module, Image<'static>)>,
    /// Keeps other tests off a real GPU. Their frees would wait for this one's gates.
    pub _turn: Option<MutexGuard<'static, ()>>,
}

impl Rig {
    pub fn simulated() -> Rig {
        Rig::of(&Simulated::new(64 << 20))
    }

    pub fn of(device: &Arc<Simulated>) -> Rig {
        Rig { device: device.clone(), code: None, _turn: None }
    }

    pub fn lane(&self) -> Lane<'_> {
        let queue = self.device.queue(&QueueOptions::default()).unwrap();
        Lane { device: &self.device, code: self.code.as_ref(), queue }
    }

    pub fn memory(&self, words: usize) -> Memory<'_> {
        Memory { device: &*self.device, address: self.device.allocate(words * 8).unwrap() }
    }

    pub fn pinned(&self, values: &[u64]) -> Pinned<'_> {
        let start = self.device.allocate_pinned(size_of_val(values)).unwrap().cast::<u64>();
        // SAFETY: The allocation is new, and as long as the values.
        unsafe { start.as_ptr().copy_from_nonoverlapping(values.as_ptr(), values.len()) };
        Pinned { device: &*self.device, start, words: values.len() }
    }

    pub fn reached(&self, signal: Signal) -> Result<bool> {
        // SAFETY: See the module's comment.
        unsafe { self.device.reached(signal) }
    }

    pub fn release(&self, signal: Signal) {
        // SAFETY: See the module's comment.
        unsafe { self.device.release(signal) }
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if let Some((module, _)) = self.code {
            // SAFETY: The lanes, which borrow the rig, have finished.
            unsafe { self.device.unload(module) }
        }
    }
}

pub struct Memory<'a> {
    device: &'a dyn Device,
    pub address: Address,
}

impl Drop for Memory<'_> {
    fn drop(&mut self) {
        // SAFETY: See the module's comment.
        unsafe { self.device.free(self.address) }
    }
}

pub struct Pinned<'a> {
    device: &'a dyn Device,
    start: NonNull<u64>,
    words: usize,
}

impl Pinned<'_> {
    pub fn address(&self) -> Address {
        self.start.as_ptr().expose_provenance() as Address
    }

    pub fn read(&self) -> Vec<u64> {
        // SAFETY: It is initialised, and see the module's comment.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.words) }.to_vec()
    }

    /// Lets the gate that watches this memory through.
    pub fn open(&self) {
        word(self.address()).store(1, Ordering::Release);
    }
}

impl Drop for Pinned<'_> {
    fn drop(&mut self) {
        // SAFETY: See the module's comment.
        unsafe { self.device.free_pinned(self.start.cast()) }
    }
}

fn word<'a>(address: Address) -> &'a AtomicU64 {
    // SAFETY: See the module's comment.
    unsafe { AtomicU64::from_ptr(ptr::with_exposed_provenance_mut(address as usize)) }
}

/// A queue.
pub struct Lane<'a> {
    device: &'a Arc<dyn Device>,
    code: Option<&'a (Module, Image<'static>)>,
    pub queue: Box<dyn Queue>,
}

impl Lane<'_> {
    pub fn copy(
        &mut self,
        to: Address,
        from: Address,
        words: usize,
        direction: Direction<'_>,
    ) -> Result<()> {
        // SAFETY: See the module's comment.
        unsafe { self.queue.copy(atmi_device::Rows::one(to, from, words * 8), direction) }
    }

    pub fn signal(&mut self) -> Signal {
        self.queue.signal(false).unwrap()
    }

    pub fn wait(&mut self, signal: Signal) {
        // SAFETY: See the module's comment.
        unsafe { self.queue.wait(signal) }.unwrap();
    }

    /// Waits for all the work so far.
    pub fn finish(&mut self) -> Result<()> {
        let (signal, start) = (self.queue.signal(false)?, Instant::now());
        let outcome = loop {
            // SAFETY: The signal is this device's, and is released below.
            match unsafe { self.device.reached(signal) } {
                Ok(false) => thread::sleep(Duration::from_micros(50)),
                outcome => break outcome,
            }
            assert!(start.elapsed() < Duration::from_secs(60), "the queue is stuck");
        };
        // SAFETY: It has been reached, or the device is lost.
        unsafe { self.device.release(signal) };
        outcome.map(drop)
    }

    /// Queues `data[i] = data[i] * 3 + add`, in groups of 64.
    pub fn step(&mut self, data: Address, length: usize, add: u64) {
        let grid = Grid { size: [length, 1, 1], group: [64, 1, 1], ..Grid::SINGLE };
        let body = move || {
            for word in (0..length as u64).map(|index| word(data + index * 8)) {
                word.store(stepped(word.load(Ordering::Relaxed), add), Ordering::Relaxed);
            }
        };
        self.either("step", &grid, &[data, length as u64, add], body);
    }

    /// Queues a kernel that runs until [`Pinned::open`].
    pub fn gate(&mut self, gate: &Pinned<'_>) {
        let address = gate.address();
        self.either("gate", &Grid::SINGLE, &[address], move || {
            while word(address).load(Ordering::Acquire) == 0 {
                thread::sleep(Duration::from_micros(50));
            }
        });
    }

    /// Queues a kernel that faults.
    pub fn fault(&mut self) {
        match (self.device.clone() as Arc<dyn Any + Send + Sync>).downcast::<Simulated>() {
            Ok(simulated) => self.body(move || simulated.lose()).unwrap(),
            Err(_) => self.step(8, 1, 0),
        }
    }

    fn either(
        &mut self,
        name: &str,
        grid: &Grid,
        words: &[u64],
        body: impl FnOnce() + Send + 'static,
    ) {
        match self.code {
            Some(_) => self.kernel(name, grid, words, 0).unwrap(),
            None => self.body(body).unwrap(),
        }
    }

    pub fn body(&mut self, body: impl FnOnce() + Send + 'static) -> Result<()> {
        self.launch(Program::Body(Box::new(body)), &Grid::SINGLE, 0)
    }

    pub fn function(&self, name: &str) -> Function {
        self.find(name).unwrap()
    }

    fn find(&self, name: &str) -> Result<Function> {
        let (module, image) = self.code.unwrap();
        // SAFETY: The rig keeps the module loaded.
        unsafe { self.device.function(*module, image.kernel(name).unwrap()) }
    }

    /// Queues a kernel whose arguments are each eight bytes apart.
    pub fn kernel(&mut self, name: &str, grid: &Grid, words: &[u64], local: usize) -> Result<()> {
        let arguments: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        let program = Program::Code { function: self.find(name)?, arguments: &arguments };
        self.launch(program, grid, local)
    }

    fn launch(&mut self, program: Program<'_>, grid: &Grid, local_bytes: usize) -> Result<()> {
        // SAFETY: See the module's comment.
        unsafe { self.queue.launch(Dispatch { program, grid, local_bytes }) }
    }
}

/// What [`Lane::step`] makes of a value. The order of steps shows in the result.
pub fn stepped(value: u64, add: u64) -> u64 {
    value.wrapping_mul(3).wrapping_add(add)
}

/// The reason for a refusal.
#[cfg(any(feature = "cuda", feature = "hsa"))]
pub fn refusal<T>(outcome: Result<T>) -> String {
    match outcome {
        Err(atmi_device::DeviceError::Refused(why)) => why,
        other => panic!("not refused: {:?}", other.err()),
    }
}
