//! cuBLAS as tasks, beside the same calls made directly: `library_calls chain size=64 threads=16`.

use anyhow::{Result, bail};
use atmi::cuda::{DeviceSlice, DeviceSliceMut, Queue};
use atmi::{Buffer, Runtime};
use atmi_benches::options::Options;
use atmi_benches::report::{Line, Run, timed};
use cudarc::cublas::{result as cublas, result::CublasError, sys};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtr};
use std::{ffi::c_void, sync::Arc};

/// A handle that is bound to a stream.
struct Blas(sys::cublasHandle_t);

// SAFETY: any one thread at a time may use a handle.
unsafe impl Send for Blas {}

impl Blas {
    /// # Safety
    ///
    /// The stream outlives it.
    unsafe fn new(stream: *mut c_void) -> Result<Blas, CublasError> {
        let blas = Blas(cublas::create_handle()?);
        // SAFETY: the handle is new, and the rest is the caller's promise.
        unsafe { cublas::set_stream(blas.0, stream.cast()) }.map(|()| blas)
    }

    /// `c += a a`
    ///
    /// # Safety
    ///
    /// Both are `n` by `n`, in device memory.
    unsafe fn square(&self, n: i32, a: *const f64, c: *mut f64) -> Result<(), CublasError> {
        let plain = sys::cublasOperation_t::CUBLAS_OP_N;
        // SAFETY: the caller's promise.
        unsafe { cublas::dgemm(self.0, plain, plain, n, n, n, &1.0, a, n, a, n, &1.0, c, n) }
    }
}

impl Drop for Blas {
    fn drop(&mut self) {
        // SAFETY: it owns the handle.
        _ = unsafe { cublas::destroy_handle(self.0) };
    }
}

fn on_gpu(
    queue: &mut Queue,
    n: i32,
    a: DeviceSlice<f64>,
    c: DeviceSliceMut<f64>,
) -> Result<(), CublasError> {
    // SAFETY: a queue's state is dropped before its stream.
    let blas = queue.state(|queue| unsafe { Blas::new(queue.stream()) })?;
    // SAFETY: the kernel requires that both are `n` by `n`.
    unsafe { blas.square(n, a.as_ptr(), c.as_mut_ptr()) }
}

#[atmi::kernel(cuda = on_gpu, requires = a.len() == (n * n) as usize && a.len() == c.len())]
fn square(n: i32, a: &[f64], c: &mut [f64]);

/// `calls` products of a matrix of ones, added to each of `outputs` matrices in turn.
#[derive(Clone, Copy)]
struct Workload {
    n: usize,
    calls: usize,
    outputs: usize,
    /// Each call is waited for.
    waits: bool,
}

impl Workload {
    fn as_tasks(self, rt: &Runtime) -> Result<Run> {
        let matrix = |value| -> Result<Buffer<f64>> {
            let matrix = rt.buffer(vec![value; self.n * self.n]);
            matrix.prefetch().on(atmi::Place::Gpu(0)).launch(rt)?.wait()?;
            Ok(matrix)
        };
        let a = matrix(1.0)?;
        let outputs = (0..self.outputs).map(|_| matrix(0.0)).collect::<Result<Vec<_>>>()?;
        let time = timed(|| {
            for c in outputs.iter().cycle().take(self.calls) {
                let task = square::launch(rt, self.n as i32, &a, c)?;
                self.waits.then(|| task.wait()).transpose()?;
            }
            Ok(rt.wait_all()?)
        })?;
        let sums = outputs.iter().map(|c| Ok(c.read()?.iter().sum::<f64>() as u64));
        Ok(Run { time, checksum: sums.sum::<Result<_>>()? })
    }

    fn directly(self, lanes: &[(Blas, Arc<CudaStream>)]) -> Result<Run> {
        let first = &lanes[0].1;
        let matrix = |value| first.clone_htod(&vec![value; self.n * self.n]);
        let a = matrix(1.0)?;
        let outputs = (0..self.outputs).map(|_| matrix(0.0)).collect::<Result<Vec<_>, _>>()?;
        let pointer = |matrix: &CudaSlice<f64>| matrix.device_ptr(first).0 as *mut f64;
        let (a, targets) = (pointer(&a), Vec::from_iter(outputs.iter().map(pointer)));
        first.synchronize()?;
        let time = timed(|| {
            for index in (0..self.outputs).cycle().take(self.calls) {
                let (blas, stream) = &lanes[index % lanes.len()];
                // SAFETY: each is `n` by `n`, and outlives the wait below.
                unsafe { blas.square(self.n as i32, a, targets[index]) }?;
                self.waits.then(|| stream.synchronize()).transpose()?;
            }
            Ok(lanes.iter().try_for_each(|(_, stream)| stream.synchronize())?)
        })?;
        let sums = outputs.iter().map(|c| Ok(first.clone_dtoh(c)?.iter().sum::<f64>() as u64));
        Ok(Run { time, checksum: sums.sum::<Result<_>>()? })
    }
}

fn main() -> Result<()> {
    let keys = ["threads", "size", "calls", "reps", "ms"];
    let options = Options::parse(std::env::args().skip(1), &keys)?;
    let n = options.number("size", 64, 1..=4096)?;
    let calls = options.number("calls", 2000, 1..=100_000)?;
    let (outputs, waits) = match options.workload.as_str() {
        "chain" => (1, false),
        "independent" => (64, false),
        "latency" => (1, true),
        other => bail!("`{other}` is none of chain, independent and latency"),
    };
    let workload = Workload { n, calls, outputs, waits };
    let measure = |peer: &str, kind, run: &dyn Fn() -> Result<Run>| {
        let (parameters, checksum) =
            (&format!("size={n},calls={calls}"), (calls * n.pow(3)) as u64);
        Line { peer, parameters, unit: "ns/call", divisor: calls as f64, kind, checksum }
            .measure(&options, run)
    };

    let rt = options.runtime()?;
    measure("atmi/host-function", "inferred", &|| workload.as_tasks(&rt))?;
    drop(rt);

    let context = CudaContext::new(0)?;
    let lane = |_| {
        let stream = context.new_stream()?;
        // SAFETY: the pair drops the handle before the stream.
        Ok((unsafe { Blas::new(stream.cu_stream().cast()) }?, stream))
    };
    let lanes = (0..outputs.min(8)).map(lane).collect::<Result<Vec<_>>>()?;
    measure("cublas/direct", "none", &|| workload.directly(&lanes))
}
