//! The factorisation, against a factor that is known.

use atmi::{ErrorKind, Order, Place, Result, Runtime, Task, Tiles};
use atmi_blas::{NotPositiveDefinite, Real, Step, cholesky};
use std::collections::HashMap;

#[derive(Clone, Copy, Debug)]
enum Storage {
    /// Views of one matrix with padded lines.
    Strided(Order),
    /// The lower tiles, each in a buffer of its own.
    Separate(Order),
    /// The same, in both orders.
    Mixed,
    /// Views of every second row and third column of one matrix.
    Scattered(Order),
}

const STORAGES: [Storage; 7] = [
    Storage::Strided(Order::ColumnMajor),
    Storage::Strided(Order::RowMajor),
    Storage::Separate(Order::ColumnMajor),
    Storage::Separate(Order::RowMajor),
    Storage::Mixed,
    Storage::Scattered(Order::ColumnMajor),
    Storage::Scattered(Order::RowMajor),
];

/// Sizes and tile sizes.
const SHAPES: [(usize, usize); 8] =
    [(0, 3), (1, 1), (1, 5), (5, 1), (12, 4), (13, 4), (23, 7), (71, 70)];

/// Its elements are multiples of 1/16, so those of the product are exact.
fn factor(row: usize, column: usize) -> f32 {
    let scattered = (row * 7 + column * 3 + row * column) % 5;
    if row == column { 8.0 + scattered as f32 } else { (scattered as f32 - 2.0) / 16.0 }
}

/// Above the diagonal, a NaN shows if it is read, and a number if it is written.
fn product(row: usize, column: usize) -> f32 {
    match row < column {
        true => [f32::NAN, 7.0, 7.0][(row + column) % 3],
        false => (0..=column).map(|k| factor(row, k) * factor(column, k)).sum(),
    }
}

fn make<T: Real>(rt: &Runtime, (size, side): (usize, usize), storage: Storage) -> Result<Tiles<T>> {
    let tiles = match storage {
        Storage::Strided(order) => {
            let padded = rt.zeroed((size + 3) * (size + 2))?.matrix(size + 3, size + 2, order)?;
            padded.view(2..size + 2, 1..size + 1).tiles(side, side)
        }
        Storage::Scattered(order) => {
            let whole = rt.zeroed(6 * size * size)?.matrix(2 * size, 3 * size, order)?;
            whole.step_by([2, 3]).tiles(side, side)
        }
        Storage::Separate(order) => rt.zeroed_tiles([size; 2], [side; 2], order, |i, j| i >= j)?,
        Storage::Mixed => Tiles::from_fn([size; 2], [side; 2], |(i, j), [rows, columns]| {
            let order = if (i + 2 * j) % 3 == 0 { Order::RowMajor } else { Order::ColumnMajor };
            rt.zeroed(rows.len() * columns.len())?
                .matrix(rows.len(), columns.len(), order)
                .map(Some)
        })?,
    };
    each_element(&tiles, |row, column, element| *element = product(row, column).into())?;
    Ok(tiles)
}

fn each_element<T: Real>(
    tiles: &Tiles<T>,
    mut visit: impl FnMut(usize, usize, &mut T),
) -> Result<()> {
    for ((i, j), tile) in tiles.iter() {
        let (mut tile, [rows, columns]) = (tile.write()?, tiles.ranges(i, j));
        for (r, row) in rows.enumerate() {
            for (c, column) in columns.clone().enumerate() {
                visit(row, column, &mut tile[(r, c)]);
            }
        }
    }
    Ok(())
}

fn finds_the_factor<T: Real>(rt: &Runtime, shapes: &[(usize, usize)]) -> Result<()> {
    let tolerance = if size_of::<T>() == 4 { 2e-5 } else { 1e-13 };
    for (&shape, storage) in shapes.iter().flat_map(|shape| STORAGES.map(|it| (shape, it))) {
        let tiles = make::<T>(rt, shape, storage)?;
        cholesky(rt, &tiles)?.wait()?;
        each_element(&tiles, |row, column, &mut got| {
            let is_right = match row < column {
                true => got.into().total_cmp(&product(row, column).into()).is_eq(),
                false => (got.into() - f64::from(factor(row, column))).abs() < tolerance,
            };
            assert!(is_right, "({row}, {column}) is {got:?}, for {shape:?} and {storage:?}");
        })?;
    }
    Ok(())
}

fn names_the_place<T: Real>(rt: &Runtime, shape @ (size, side): (usize, usize)) -> Result<()> {
    let (last, inner) = (size - 1, side + side / 2);
    let faults = [
        (0, 0, 0.0),
        (side, side, -1.0),
        (inner, inner, f32::NAN),
        (last, last, f32::INFINITY),
        (inner, 1, 1000.0),
        (inner, side, f32::NAN),
        (last, 0, f32::NEG_INFINITY),
    ];
    for (fault, storage) in faults.into_iter().flat_map(|it| [1, 2, 5].map(|at| (it, STORAGES[at])))
    {
        let ((row, column, value), tiles) = (fault, make::<T>(rt, shape, storage)?);
        tiles[(row / side, column / side)].write()?[(row % side, column % side)] = value.into();
        let error = cholesky(rt, &tiles)?.wait().expect_err("it has no factor");
        let cause = error.downcast_ref::<NotPositiveDefinite>().map(|cause| cause.column);
        assert_eq!(cause, Some(row), "{error}, for {fault:?} and {storage:?}");
        assert!(error.to_string().ends_with(&format!("at row and column {row}")), "{error}");
        assert_eq!(tiles[(last / side, last / side)].read().err(), Some(error));
        rt.wait_all()?;
    }
    Ok(())
}

fn all_cases(rt: &Runtime) -> Result<()> {
    finds_the_factor::<f32>(rt, &SHAPES)?;
    finds_the_factor::<f64>(rt, &SHAPES)?;
    names_the_place::<f32>(rt, (14, 4))?;
    names_the_place::<f64>(rt, (14, 4))
}

fn on_simulated(gpus: usize, bytes: usize) -> Result<Runtime> {
    Runtime::builder().workers(2).simulated_gpus(gpus, bytes).build()
}

#[test]
fn on_the_cpu() -> Result<()> {
    all_cases(&on_simulated(0, 0)?)
}

#[test]
fn on_a_simulated_gpu() -> Result<()> {
    let rt = on_simulated(1, 1 << 20)?;
    all_cases(&rt.task_group(Place::Gpu(0)))?;
    assert!(rt.counts().gpus[0] > 1000);
    Ok(())
}

#[test]
fn a_gpu_that_holds_half_the_tiles_gets_the_same_factor() -> Result<()> {
    let rt = on_simulated(1, 28 * 8 * 8 * size_of::<f64>())?;
    finds_the_factor::<f64>(&rt.task_group(Place::Gpu(0)), &[(80, 8)])
}

#[test]
fn anywhere() -> Result<()> {
    all_cases(&on_simulated(3, 1 << 20)?)
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn on_a_gpu() -> Result<()> {
    let rt = Runtime::new()?;
    let gpu = rt.task_group(Place::Gpu(0));
    all_cases(&gpu)?;
    finds_the_factor::<f32>(&gpu, &[(300, 140)])?;
    names_the_place::<f64>(&gpu, (200, 70))?;
    all_cases(&rt)
}

#[test]
fn on_the_stand_in_libraries() {
    assert_eq!(crate::stand_in::run("cholesky::on_a_gpu", &[]), "");
}

/// A GPU that lacks a library refuses, and says why. Any other place is still right.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn on_any_gpu() -> Result<()> {
    let rt = Runtime::builder().repeatable_placement(true).build()?;
    assert!(!rt.gpus().is_empty());
    let tiles = make::<f64>(&rt, (9, 3), STORAGES[2])?;
    if let Err(error) = cholesky(&rt.task_group(Place::Gpu(0)), &tiles).and_then(Task::wait) {
        eprintln!("{:?}: {error}", error.kind());
        // Each of the kernels may have been refused.
        while rt.wait_all().is_err() {}
    }
    finds_the_factor::<f64>(&rt, &[(9, 3)])
}

#[test]
fn a_missing_library_is_reported_once() {
    let cases = [
        ("ATMI_CUSOLVER_LIBRARY", "none", "ATMI_CUSOLVER_LIBRARY is `none`", 1),
        ("ATMI_CUBLAS_LIBRARY", "/no such/file", "ATMI_CUBLAS_LIBRARY is wrong: /no such/file", 4),
        ("ATMI_CUSOLVER_LIBRARY", "libm.so.6", "cusolverDnCreate", 1),
    ];
    for (variable, value, reason, kernels) in cases {
        let text = crate::stand_in::run("cholesky::on_any_gpu", &[(variable, value)]);
        let count = |start| text.lines().filter(|it| it.starts_with(start)).count();
        assert_eq!((count("Device: "), count("atmi: ")), (1, kernels), "{text}");
        assert!(text.lines().all(|line| line.contains(reason)), "{text}");
    }
}

#[test]
fn on_a_borrowed_slice() -> Result<()> {
    let mut a = [4.0, 7.0, 2.0, 10.0];
    on_simulated(0, 0)?.scope(|scope| {
        let a = scope.borrow_mut(&mut a).matrix(2, 2, Order::RowMajor)?;
        cholesky(scope, &a.tiles(1, 1)).map(drop)
    })?;
    assert_eq!(a, [2.0, 7.0, 1.0, 3.0]);
    Ok(())
}

#[test]
fn wrong_tiles_are_refused_before_anything_runs() -> Result<()> {
    let rt = on_simulated(0, 0)?;
    let cases = [
        ([4, 6], [2, 2], "a square matrix, not one of 4 by 6"),
        ([4, 4], [2, 1], "a square tile size, not one of 2 by 1"),
        ([6, 6], [2, 2], "tile (2, 1), which is left out"),
    ];
    for (extents, size, problem) in cases {
        let tiles =
            rt.zeroed_tiles::<f64>(extents, size, Order::RowMajor, |i, j| (i, j) != (2, 1))?;
        let error = cholesky(&rt, &tiles).map(drop).unwrap_err();
        assert_eq!(error.to_string(), format!("`cholesky` needs {problem}"));
        assert_eq!(error.kind(), ErrorKind::Invalid);
    }
    rt.wait_all()
}

#[test]
fn steps_update_each_tile_in_order_and_read_only_finished_ones() {
    for count in 0..20 {
        let mut updates = HashMap::new();
        for step in Step::all(count) {
            let (k, inputs) = match step {
                Step::Potrf { k } => (k, vec![]),
                Step::Trsm { k, .. } => (k, vec![k]),
                Step::Syrk { j, k } => (k, vec![j]),
                Step::Gemm { i, j, k } => (k, vec![i, j]),
            };
            assert!(inputs.iter().all(|&i| updates[&(i, k)] == k + 1), "{step:?} is early");
            assert_eq!(updates.insert(step.output(), k + 1).unwrap_or(0), k, "{step:?}");
        }
        assert_eq!(updates.values().sum::<usize>(), count * (count + 1) * (count + 2) / 6);
    }
}
