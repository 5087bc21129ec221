//! `gemm` and `gemv`, against a naive product.

mod case;
mod emulated;
mod emulator;
mod libraries;

use atmi::family::{Family, Outcome, Tuning};
use atmi::{BackEnd, Builder, ErrorKind, Order, Place, Result, Runtime};
use atmi_blas::{Cut, Product, Real, Tile, Tiled, gemm, gemv};
use case::{Case, Layout, cases};
use std::collections::HashSet;
use std::time::{Duration, Instant};

fn untuned() -> Builder {
    Runtime::builder().workers(2).tuning(Tuning::Off)
}

/// Runs each case with every instance that applies, and gives the cuts that ran.
fn check_all<T: Real>(rt: &Runtime, place: Place, cases: &[Case]) -> Result<HashSet<Cut>> {
    let mut ran = HashSet::new();
    for case in cases {
        ran.extend(case.check::<T>(rt, place, |_| true)?);
    }
    Ok(ran)
}

#[test]
fn on_the_cpu() -> Result<()> {
    let rt = untuned().back_ends(&[]).build()?;
    let ran = check_all::<f32>(&rt, Place::Any, &cases(1, 150))?;
    assert_eq!(ran, check_all::<f64>(&rt, Place::Cpu, &cases(2, 150))?);
    assert_eq!(ran, [Cut::Cpu].into());
    Ok(())
}

#[test]
fn wherever_it_is_placed() -> Result<()> {
    let rt = untuned().simulated_gpus(2, 16 << 20).build()?;
    let ran = check_all::<f64>(&rt, Place::Any, &cases(3, 40))?;
    assert!(ran.len() > 10 && rt.counts().gpus.iter().sum::<u64>() > 40, "{ran:?}");
    Ok(())
}

#[test]
fn gemv_takes_buffers_and_rows_and_columns() -> Result<()> {
    let rt = untuned().simulated_gpus(1, 1 << 20).build()?;
    for place in [Place::Cpu, Place::Gpu(0)] {
        let a = rt.buffer(vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).matrix(2, 3, Order::RowMajor)?;
        let (y, z) = (rt.buffer(vec![f64::NAN; 2]), rt.buffer(vec![1.0; 6]));
        gemv::task(1.0, &a, &a.view(..1, ..), 0.0, &y).on(place).launch(&rt)?;
        let second = z.matrix(3, 2, Order::RowMajor)?.view(.., 1..);
        gemv::task(2.0, &a.transposed(), &y, -1.0, &second).on(place).launch(&rt)?;
        assert_eq!(*y.read()?, [14.0, 32.0]);
        assert_eq!(*z.read()?, [1.0, 283.0, 1.0, 375.0, 1.0, 467.0]);
    }
    Ok(())
}

#[test]
fn bad_arguments_are_refused() -> Result<()> {
    let rt = untuned().simulated_gpus(1, 1 << 20).build()?;
    let matrix =
        |rows, columns| rt.zeroed::<f32>(rows * columns)?.matrix(rows, columns, Order::RowMajor);
    let (wide, square, other) = (matrix(2, 3)?, matrix(3, 3)?, matrix(3, 3)?);
    let tile = Tile { block: [128, 8, 16], thread: [4, 4], resident: 4 };
    let narrow = Cut::Tiled(Tiled { tile, fill: 0, packs: false, is_built_in: false });
    let product = || gemm::task(1.0, &square, &square, 0.0, &other);
    for (outcome, words) in [
        (
            gemm::launch(&rt, 1.0, &wide, &square, 0.0, &other),
            "`a` is 2 x 3, `b` is 3 x 3 and `c` is 3 x 3",
        ),
        (gemm::launch(&rt, 1.0, &square, &other, 0.0, &other), "overlap"),
        (gemv::launch(&rt, 1.0, &square, &square, 0.0, &other), "`x` is 3 x 3"),
        (product().pin(narrow).launch(&rt), "is not valid"),
        (product().pin(Cut::Cublas).launch(&rt), "cuBLAS does not fit"),
        (product().pin(Cut::Vector { lanes: 4, fill: 0 }).launch(&rt), "does not apply"),
    ] {
        let error = outcome.unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{error}");
    }
    Ok(())
}

#[test]
fn a_packed_operand_is_packed_again_only_after_a_write() -> Result<()> {
    let rt = untuned().simulated_gpus(1, 1 << 20).build()?;
    let whole = rt.buffer(vec![1.0f32; 36]).matrix(6, 6, Order::ColumnMajor)?;
    let (a, c) = (whole.step_by([2, 2]), rt.zeroed(9)?.matrix(3, 3, Order::ColumnMajor)?);
    let b = rt.buffer(vec![1.0; 9]).matrix(3, 3, Order::ColumnMajor)?;
    let product = || -> Result<_> {
        gemm::task(1.0, &a, &b, 0.0, &c).on(Place::Gpu(0)).launch(&rt)?;
        Ok((c.read()?[(2, 2)], rt.counts().gpus[0]))
    };
    assert_eq!([product()?, product()?], [(3.0, 2), (3.0, 3)]);
    whole.write()?[(4, 0)] = 5.0;
    assert_eq!(product()?, (7.0, 5));
    Ok(())
}

/// Every candidate must pass the tuner's own check too, which also compiles them on all cores.
fn on_nvidia<T: Real>() -> Result<()> {
    let folder = concat!(env!("CARGO_TARGET_TMPDIR"), "/cache");
    let rt =
        Runtime::builder().back_ends(&[BackEnd::Cuda]).tuning(Tuning::Cached).cache_folder(folder);
    let rt = rt.tuning_budget(Duration::from_secs(600)).build()?;
    let matrix = |order| rt.zeroed::<T>(16)?.matrix(4, 4, order);
    let orders = [Order::ColumnMajor, Order::RowMajor];
    for (a, b) in orders.into_iter().flat_map(|a| orders.map(|b| (a, b))) {
        let (one, a, b, c) = (T::from(1.0), matrix(a)?, matrix(b)?, matrix(Order::ColumnMajor)?);
        for candidate in gemm::task(one, &a, &b, one, &c).on(Place::Gpu(0)).tune(&rt)? {
            assert!(matches!(candidate.outcome, Outcome::Timed(_)), "{candidate:?}");
        }
    }
    // These two are deep enough for each fill to split them in its own way.
    let mut all = cases(size_of::<T>() as u64, 120);
    let layouts = [Layout { by_rows: false, step: 1, multiple: 4, offset: 0 }; 3];
    all.extend([[131, 131, 4099], [2053, 1, 16411]].map(|sizes| Case {
        sizes,
        layouts,
        alpha: 2.0,
        beta: 0.5,
    }));
    let ran = check_all::<T>(&rt, Place::Gpu(0), &all)?;
    let is_missed =
        |&cut: &Cut| Product::<T>::is_valid(cut) && cut != Cut::Cpu && !ran.contains(&cut);
    assert_eq!(Vec::from_iter(Product::<T>::cuts().into_iter().filter(is_missed)), []);
    Ok(())
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn f32_on_nvidia() -> Result<()> {
    on_nvidia::<f32>()
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn f64_on_nvidia() -> Result<()> {
    on_nvidia::<f64>()
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_loop_on_nvidia_is_placed_there_and_tuned_in_the_background() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let rt = Runtime::builder().tuning(Tuning::Background).cache_folder(folder.path()).build()?;
    let matrix = || rt.buffer(vec![1.0f32; 1 << 20]).matrix(1024, 1024, Order::RowMajor);
    let (a, c, start, mut launches) = (matrix()?, matrix()?, Instant::now(), 0);
    let (product, mut longest) = (|| gemm::task(1.0 / 1024.0, &a, &a, 1.0, &c), Duration::ZERO);
    while !product().on(Place::Gpu(0)).choices(&rt)?[0].is_tuned {
        assert!(start.elapsed() < Duration::from_secs(120), "it was never tuned");
        let before = Instant::now();
        let task = product().launch(&rt)?;
        (longest, launches) = (longest.max(before.elapsed()), launches + 1);
        task.wait()?;
    }
    println!(
        "tuned after {:?}; the longest of {launches} launches took {longest:?}",
        start.elapsed()
    );
    product().launch(&rt)?;
    assert_eq!(c.read()?[(1023, 5)], launches as f32 + 2.0);
    assert!(rt.counts().gpus[0] > launches / 2);
    Ok(())
}
