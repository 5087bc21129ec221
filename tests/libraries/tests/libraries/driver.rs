//! Runs a check on a driver, and holds its streams up.

use atmi::{BackEnd, Buffer, Builder, Place, Runtime};
use cudarc::driver::{DriverError, sys};
use std::ffi::c_void;
use std::sync::atomic::{AtomicU32, Ordering::Release};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{env, process::Command, thread};

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;
type Check = fn(&Runtime) -> Outcome;

pub const GPU: Place = Place::Gpu(0);

pub fn builder() -> Builder {
    // Enough for two relay threads.
    Runtime::builder().workers(8).back_ends(&[BackEnd::Cuda])
}

/// Runs a check on a new runtime, which must end with no failure left unseen.
pub fn run(check: Check) {
    // A free waits for the whole GPU, and so for another test's gate.
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let rt = builder().build().unwrap();
    assert!(!rt.gpus().is_empty(), "no GPU:\n{}", rt.machine());
    check(&rt).unwrap();
    rt.wait_all().unwrap();
}

/// Runs the test in a child process that finds the stand-in, and gives what that printed.
pub fn on_stand_in(module: &str, check: Check) -> Option<String> {
    if env::var_os("CUDA_STAND_IN").is_some() {
        run(check);
        return None;
    }
    let name = format!("{}::stand_in", module.split_once("::").unwrap().1);
    let mut child = Command::new("timeout");
    child.arg("60").arg(env::current_exe().unwrap()).args(["--nocapture", "--exact", &name]);
    let output = child.envs([("CUDA_STAND_IN", ""), ("LD_LIBRARY_PATH", env!("OUT_DIR"))]).output();
    let text = output.map(|it| String::from_utf8_lossy(&[it.stdout, it.stderr].concat()).into());
    let text: String = text.unwrap();
    assert!(text.contains("1 passed"), "{text}");
    Some(text)
}

pub fn values(buffer: &Buffer<u32>) -> atmi::Result<Vec<u32>> {
    Ok(buffer.read()?.to_vec())
}

pub fn until(condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(20), "it never happened");
        thread::sleep(Duration::from_millis(1));
    }
}

/// A pinned word that streams wait for. It opens when it is dropped.
pub struct Gate {
    pub address: u64,
}

impl Gate {
    pub fn new() -> Outcome<Gate> {
        let context = cudarc::driver::CudaContext::new(0)?;
        // SAFETY: The word is new, and is never freed.
        unsafe {
            let word = cudarc::driver::result::malloc_host(4, sys::CU_MEMHOSTALLOC_DEVICEMAP)?;
            word.cast::<u32>().write(0);
            std::mem::forget(context);
            Ok(Gate { address: word.expose_provenance() as u64 })
        }
    }

    /// # Safety
    ///
    /// `stream` is live, and `address` is a gate's.
    pub unsafe fn hold(address: u64, stream: *mut c_void) -> Result<(), DriverError> {
        // SAFETY: The caller's promise.
        unsafe { sys::cuStreamWaitValue32_v2(stream.cast(), address, 1, 0) }.result()
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        let word = std::ptr::with_exposed_provenance_mut(self.address as usize);
        // SAFETY: It is never freed.
        unsafe { AtomicU32::from_ptr(word) }.store(1, Release);
    }
}
