//! The kernels. Their host functions call the driver as a library would.

use crate::driver::{Gate, Outcome};
use atmi::cuda::{DeviceSlice, DeviceSliceMut, Queue};
use cudarc::driver::{DriverError, sys};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

#[atmi::kernel(cpu, gpu = "add")]
pub fn add(amount: u32, #[each] y: &mut u32, #[len(y)] _n: u32) {
    *y = y.wrapping_add(amount);
}

#[atmi::kernel(gpu = "gather")]
pub fn gather(#[each] index: &u32, x: &[u32], #[out] y: &mut [u32], #[len(index)] n: u32);

pub fn set(queue: &Queue, to: *mut u32, value: u32, count: usize) -> Result<(), DriverError> {
    // SAFETY: The callers pass the task's own memory.
    unsafe { sys::cuMemsetD32Async(to as u64, value, count, queue.stream().cast()) }.result()
}

pub fn fill_on_gpu(queue: &mut Queue, value: u32, y: DeviceSliceMut<u32>) -> Outcome {
    Ok(set(queue, y.as_mut_ptr(), value, y.len())?)
}

#[atmi::kernel(cpu, cuda = fill_on_gpu)]
pub fn fill(value: u32, #[out] y: &mut [u32]) {
    y.fill(value);
}

pub fn copy_on_gpu<T>(queue: &mut Queue, x: DeviceSlice<T>, y: DeviceSliceMut<T>) -> Outcome {
    let (from, to, bytes) = (x.as_ptr() as u64, y.as_mut_ptr() as u64, size_of::<T>() * x.len());
    // SAFETY: The kernel requires equal lengths.
    Ok(unsafe { sys::cuMemcpyDtoDAsync_v2(to, from, bytes, queue.stream().cast()) }.result()?)
}

#[atmi::kernel(cpu, cuda = copy_on_gpu, requires = x.len() == y.len())]
pub fn copy<T: Copy>(x: &[T], #[out] y: &mut [T]) {
    y.copy_from_slice(x);
}

fn hold_on_gpu(queue: &mut Queue, gate: u64, _: DeviceSliceMut<u32>) -> Result<(), DriverError> {
    // SAFETY: The stream is live, and the tests pass a gate's address.
    unsafe { Gate::hold(gate, queue.stream()) }
}

/// Ends on the device only when the gate opens.
#[atmi::kernel(cuda = hold_on_gpu)]
pub fn hold(gate: u64, y: &mut [u32]);

pub type Counter = &'static AtomicUsize;

pub fn counter() -> Counter {
    Box::leak(Box::default())
}

fn count_on_gpu(_: &mut Queue, calls: Counter, _: DeviceSliceMut<u32>) {
    calls.fetch_add(1, SeqCst);
}

#[atmi::kernel(cuda = count_on_gpu)]
pub fn count(calls: Counter, y: &mut [u32]);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    Error,
    Panic,
    Status(u32),
}

#[derive(Debug, PartialEq)]
pub struct Refusal(pub i32);

impl std::fmt::Display for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "refusal {}", self.0)
    }
}

impl std::error::Error for Refusal {}

fn doomed_on_gpu(queue: &mut Queue, fate: Fate, value: u32, y: DeviceSliceMut<u32>) -> Outcome {
    fill_on_gpu(queue, value, y)?;
    match fate {
        Fate::Error => Err(Refusal(-1).into()),
        Fate::Panic => panic!("as it was told to"),
        Fate::Status(status) => {
            let word = queue.status(Refusal)?;
            Ok(set(queue, word.cast(), status, 1)?)
        }
    }
}

/// Fills `y`, and then fails unless its fate is a status of zero.
#[atmi::kernel(cuda = doomed_on_gpu)]
pub fn doomed(fate: Fate, value: u32, #[out] y: &mut [u32]);
