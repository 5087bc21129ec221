//! Another user of the CUDA driver, as a library would be.

use crate::launcher::Guard;
use atmi::{Buffer, Result, Runtime};
use libloading::Library;
use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

/// The bytes of the largest buffer.
const MOST_BYTES: usize = 256 << 10;

static DRIVER: OnceLock<Library> = OnceLock::new();
static CONTEXT: AtomicUsize = AtomicUsize::new(0);
static IDLE_STREAMS: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());
static IMPORTS: AtomicUsize = AtomicUsize::new(0);

/// Loads the driver, which runtimes then find by its name. The threads that it starts, and those of
/// a tool that watches it, take this thread's name and not a worker's.
pub fn start(is_stand_in: bool) {
    let stand_in = tempfile::NamedTempFile::with_prefix("cuda-stand-in").unwrap();
    std::fs::write(&stand_in, include_bytes!(concat!(env!("OUT_DIR"), "/libcuda.so"))).unwrap();
    let path = if is_stand_in { stand_in.path() } else { "libcuda.so.1".as_ref() };
    // SAFETY: both are trusted, and these are the functions' arguments.
    unsafe {
        DRIVER.set(Library::new(path).expect("no GPU")).unwrap();
        call("cuInit", [0]);
        call("cuDevicePrimaryCtxRetain", [CONTEXT.as_ptr() as usize, 0]);
    }
}

/// # Safety
///
/// These are valid arguments of that function.
unsafe fn call<const N: usize>(name: &str, arguments: [usize; N]) {
    type Function = unsafe extern "C" fn(usize, usize, usize, usize) -> i32;
    let [a, b, c, d] = std::array::from_fn(|at| arguments.get(at).copied().unwrap_or(0));
    // SAFETY: the caller's promise. Integers and pointers go in registers, and spare ones are ignored.
    let status =
        unsafe { DRIVER.get().unwrap().get::<Function>(name.as_bytes()).unwrap()(a, b, c, d) };
    assert_eq!(status, 0, "{name}");
}

/// Queues the setting of `len` words.
///
/// # Safety
///
/// The stream may write them.
pub unsafe fn set_words(stream: *mut c_void, to: *mut u32, value: u32, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { call("cuMemsetD32Async", [to as usize, value as usize, len, stream as usize]) }
}

/// # Safety
///
/// The stream may read and write those elements.
pub unsafe fn copy(stream: *mut c_void, from: *const u64, to: *mut u64, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { call("cuMemcpyDtoDAsync_v2", [to as usize, from as usize, 8 * len, stream as usize]) }
}

/// A stream with pinned memory of its own. Dropping it keeps it for another use, with its work.
pub struct Stream {
    handle: usize,
    pinned: usize,
}

impl Stream {
    pub fn take() -> Stream {
        const NON_BLOCKING: usize = 1;
        let idle = IDLE_STREAMS.lock().unwrap().pop();
        let (mut handle, mut pinned) = idle.unwrap_or_default();
        // SAFETY: the context is retained, and each call writes one word.
        unsafe {
            call("cuCtxSetCurrent", [CONTEXT.load(SeqCst)]);
            if idle.is_none() {
                call("cuStreamCreate", [&raw mut handle as usize, NON_BLOCKING]);
                call("cuMemHostAlloc", [&raw mut pinned as usize, MOST_BYTES, 0]);
            }
        }
        Stream { handle, pinned }
    }

    /// Takes an export, and queues the fetching of its elements. With a tag, it then stamps them.
    pub fn borrow(&self, buffer: &Buffer<u64>, tag: Option<u64>) -> Result<Box<dyn Guard>> {
        let (stream, bytes) = (self.handle as *mut c_void, 8 * buffer.len());
        assert!(bytes <= MOST_BYTES);
        // SAFETY: streams are never destroyed, and this one keeps to what it is lent.
        unsafe {
            let fetch = |from: *const u64| {
                call("cuMemcpyDtoHAsync_v2", [self.pinned, from as usize, bytes, self.handle]);
            };
            let Some(tag) = tag else {
                return Ok(Box::new(buffer.export(0, stream).inspect(|it| fetch(it.as_ptr()))?));
            };
            let lent = buffer.export_mut(0, stream)?;
            fetch(lent.as_ptr());
            set_words(stream, lent.as_mut_ptr().cast(), tag as u32, 2 * lent.len());
            Ok(Box::new(lent))
        }
    }

    /// Waits for the elements that [`borrow`](Self::borrow) has found.
    pub fn fetched(&self, len: usize) -> Vec<u64> {
        // SAFETY: once the stream is idle, nothing writes its pinned memory.
        unsafe {
            call("cuStreamSynchronize", [self.handle]);
            std::slice::from_raw_parts(self.pinned as *const u64, len).to_vec()
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        IDLE_STREAMS.lock().unwrap().push((self.handle, self.pinned));
    }
}

/// Device memory, and the values that are on their way to it.
struct Allocation(usize, Vec<u64>);

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: the runtime drops an owner after its memory's last use, and in its context.
        unsafe { call("cuMemFree_v2", [self.0]) };
        IMPORTS.fetch_sub(1, SeqCst);
    }
}

/// A buffer of device memory that a stream has yet to fill.
pub fn import(rt: &Runtime, values: Vec<u64>) -> Buffer<u64> {
    let (stream, len, mut owner) = (Stream::take(), values.len(), Allocation(0, values));
    IMPORTS.fetch_add(1, SeqCst);
    // SAFETY: the owner keeps both ends of the copy, and nothing else uses them.
    unsafe {
        call("cuMemAlloc_v2", [&raw mut owner.0 as usize, 8 * len]);
        call("cuMemcpyHtoDAsync_v2", [owner.0, owner.1.as_ptr() as usize, 8 * len, stream.handle]);
        rt.import(0, stream.handle as *mut c_void, (owner.0 as *mut u64, len), owner).unwrap()
    }
}

/// The imports whose owners have not been dropped.
pub fn imports() -> usize {
    IMPORTS.load(SeqCst)
}
