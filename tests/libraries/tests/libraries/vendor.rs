//! The real cuBLAS and cuSOLVER.

use crate::driver::{Outcome, run};
use crate::kernels::Refusal;
use atmi::cuda::{DeviceSlice, DeviceSliceMut, Queue};
use cudarc::cublas::{result as cublas, sys};
use libloading::Library;
use std::ffi::c_void;

struct Blas(sys::cublasHandle_t);

// SAFETY: Any one thread at a time may use a handle.
unsafe impl Send for Blas {}

impl Blas {
    fn new(queue: &mut Queue) -> Outcome<Blas> {
        let blas = Blas(cublas::create_handle()?);
        // SAFETY: The stream outlives the handle.
        unsafe { cublas::set_stream(blas.0, queue.stream().cast()) }?;
        Ok(blas)
    }
}

impl Drop for Blas {
    fn drop(&mut self) {
        // SAFETY: It is not used again.
        unsafe { cublas::destroy_handle(self.0) }.unwrap();
    }
}

fn daxpy(
    queue: &mut Queue,
    a: f64,
    x: DeviceSlice<f64>,
    y: DeviceSliceMut<f64>,
    n: i32,
) -> Outcome {
    let blas = queue.state(Blas::new)?;
    // SAFETY: Both have `n` elements.
    Ok(unsafe { sys::cublasDaxpy_v2(blas.0, n, &a, x.as_ptr(), 1, y.as_mut_ptr(), 1) }.result()?)
}

#[atmi::kernel(cuda = daxpy)]
fn axpy(a: f64, #[each] x: &f64, #[each] y: &mut f64, #[len(y)] n: i32);

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn cublas_calls_follow_each_other_across_queues() {
    run(|rt| {
        let mut model: Vec<_> = (0..16).map(f64::from).collect();
        let cells: Vec<_> = model.iter().map(|&value| rt.buffer(vec![value; 1000])).collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let to = random.usize(..16);
            let from = (to + random.usize(1..16)) % 16;
            axpy::launch(rt, 0.0625, &cells[from], &cells[to])?;
            model[to] += 0.0625 * model[from];
        }
        for (cell, expected) in cells.iter().zip(model) {
            assert_eq!(*cell.read()?, [expected; 1000]);
        }
        Ok(())
    });
}

type Pointer = *mut c_void;

struct Solver(Library, usize);

macro_rules! call {
    ($library:expr, $name:ident($($argument:expr => $ty:ty),*)) => {
        let name = stringify!($name).as_bytes();
        let function = $library.get::<unsafe extern "C" fn($($ty),*) -> i32>(name)?;
        assert_eq!(function($($argument),*), 0);
    };
}

fn dpotrf(queue: &mut Queue, n: i32, a: DeviceSliceMut<f64>) -> Outcome {
    // SAFETY: The types are those of `cusolverDn.h`, and the kernel requires `n * n` elements.
    unsafe {
        let Solver(library, handle) = queue.state(|queue| {
            let (library, mut handle) = (Library::new("libcusolver.so")?, 0);
            call!(library, cusolverDnCreate(&mut handle => &mut usize));
            call!(library, cusolverDnSetStream(handle => usize, queue.stream() => Pointer));
            std::mem::forget(Library::new("libcusolver.so")?);
            Outcome::Ok(Solver(library, handle))
        })?;
        let (a, mut size) = (a.as_mut_ptr(), 0);
        call!(library, cusolverDnDpotrf_bufferSize(
            *handle => usize, 0 => i32, n => i32, a => *mut f64, n => i32, &mut size => &mut i32
        ));
        let (work, info) = (queue.workspace(size as usize)?.as_mut_ptr(), queue.status(Refusal)?);
        call!(library, cusolverDnDpotrf(
            *handle => usize, 0 => i32, n => i32, a => *mut f64, n => i32, work => *mut f64,
            size => i32, info => *mut i32
        ));
    }
    Ok(())
}

#[atmi::kernel(cuda = dpotrf, requires = a.len() == n as usize * n as usize)]
fn potrf(n: i32, a: &mut [f64]);

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn cusolvers_info_fails_the_task() {
    run(|rt| {
        for n in [8, 512, 2048] {
            let diagonal = |bad| {
                let value = |at: usize| if at == bad { -1.0 } else { 4.0 };
                let element = |at: usize| if at % n == at / n { value(at / n) } else { 0.0 };
                rt.buffer((0..n * n).map(element).collect())
            };
            let (good, bad) = (diagonal(n), diagonal(n - 3));
            potrf::launch(rt, n as i32, &bad)?;
            let follower = axpy::launch(rt, 1.0, &bad, &diagonal(n))?;
            potrf::launch(rt, n as i32, &good)?;
            assert_eq!(follower.wait().unwrap_err().downcast_ref(), Some(&Refusal(n as i32 - 2)));
            assert_eq!(good.read()?[n * n - 1], 2.0);
        }
        Ok(())
    });
}

/// The driver would refuse it on a relay thread, where that loses the device.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_partial_cluster_fails_only_its_task() {
    run(|rt| {
        let ptx = b".version 7.8\n.target sm_90\n.address_size 64\n\
                    .visible .entry pairs() .explicitcluster .reqnctapercluster 2, 1, 1 { ret; }";
        // SAFETY: It does nothing.
        let pairs = unsafe {
            let module = rt.load_module_bytes(ptx)?;
            atmi::AssembledKernel::builder("pairs", &[]).gpu("ptx", &module, "pairs").build()?
        };
        let launch = |groups: usize| pairs.task(&[]).grid(groups).group(1).launch(rt);
        (0..300).try_for_each(|_| launch(4).map(drop))?;
        let partial = launch(3)?;
        launch(2)?.wait()?;
        assert!(partial.wait().unwrap_err().to_string().contains("whole clusters of [2, 1, 1]"));
        Ok(())
    });
}
