//! A host function among a kernel's implementations.

use crate::driver::{GPU, Outcome, on_stand_in, values};
use crate::kernels::fill_on_gpu;
use atmi::cuda::{DeviceSliceMut, Library, Queue};
use atmi::{DeviceInfo, ErrorKind, Runtime};

on_both_drivers!(
    the_first_that_applies_runs_unless_one_is_named,
    none_applies,
    a_library_that_is_newer_than_the_driver_is_passed_over
);

fn absent(device: &DeviceInfo) -> Result<(), String> {
    Err(format!("libabsent.so for {} is not installed", device.target))
}

fn tenfold(queue: &mut Queue, value: u32, y: DeviceSliceMut<u32>, _: u32) -> Outcome {
    fill_on_gpu(queue, 10 * value, y)
}

#[atmi::kernel(cuda(call = tenfold, name = "absent", when = absent), gpu = "add", cuda = tenfold)]
fn several(value: u32, #[each] y: &mut u32, #[len(y)] n: u32);

#[atmi::kernel(cpu, cuda(call = fill_on_gpu, when = absent))]
fn stranded(value: u32, y: &mut [u32]) {
    y.fill(value);
}

fn the_first_that_applies_runs_unless_one_is_named(rt: &Runtime) -> Outcome {
    let y = rt.buffer(vec![1]);
    several::task(2, &y).on(GPU).launch(rt)?;
    assert_eq!(values(&y)?, [3]);
    several::task(2, &y).using("tenfold").launch(rt)?;
    assert_eq!(values(&y)?, [20]);
    let error = several::task(2, &y).using("absent").launch(rt)?.wait().unwrap_err();
    assert!(error.to_string().contains("`absent` for `several`: libabsent.so for sm_"), "{error}");
    Ok(())
}

fn none_applies(rt: &Runtime) -> Outcome {
    let error = stranded::task(2, &rt.buffer(vec![1])).on(GPU).launch(rt)?.wait().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Device);
    assert!(error.to_string().ends_with("is not installed"), "{error}");
    Ok(())
}

/// Any library with a version will do.
fn a_library_that_is_newer_than_the_driver_is_passed_over(_: &Runtime) -> Outcome {
    Library::load_supported("m", &[(7, 99), (6, 11)])?;
    let error = Library::load_supported("m", &[(6, 99), (5, 11)]).unwrap_err();
    assert!(error.starts_with("libm.so.5 cannot be loaded, with a driver for CUDA 1"), "{error}");
    let error = Library::load_supported("m", &[(6, 99)]).unwrap_err();
    assert!(error.starts_with("no version of libm.so will do, with a driver"), "{error}");
    Ok(())
}

mod each_fallback_is_reported_once {
    use super::*;

    #[test]
    fn stand_in() {
        let printed = on_stand_in(module_path!(), |learning| {
            let rt = crate::driver::builder().repeatable_placement(true).build()?;
            let y = rt.buffer(vec![0]);
            for _ in 0..3 {
                stranded::launch(&rt, 4, &y)?;
                several::launch(&rt, 1, &y)?;
            }
            assert_eq!(values(&y)?, [5]);
            (0..20).try_for_each(|_| {
                several::launch(learning, 1, &learning.buffer(vec![0]))?.wait()
            })?;
            Ok(())
        });
        let Some(printed) = printed else { return };
        assert_eq!(printed.matches("is not installed").count(), 3, "{printed}");
        assert!(
            printed.contains("`stranded` runs elsewhere")
                && printed.contains("`absent` for `several`")
        );
    }
}

#[test]
fn a_simulated_gpu_runs_the_body() -> Outcome {
    let rt = Runtime::builder().simulated_gpus(1, 1 << 20).build()?;
    let y = rt.buffer(vec![1; 2]);
    stranded::task(6, &y).on(GPU).launch(&rt)?.wait()?;
    assert_eq!((values(&y)?, rt.counts().gpus), (vec![6; 2], vec![1]));
    Ok(())
}
