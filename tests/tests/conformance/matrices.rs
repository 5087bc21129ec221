//! Foreign code gets a view's pointer, extents and strides on every device.

use crate::target::Target;
use atmi::Order::{ColumnMajor, RowMajor};
use atmi::ndarray::{Array, Array2, Array3, ShapeBuilder, s};
use atmi::{ErrorKind, Item, MatrixRef, Place, Result, Runtime, Tiles};
use hsa_stand_in::StandIn;

on_every_back_end!(
    tiles_of_one_buffer_and_of_many_multiply,
    a_volume_may_have_any_strides,
    code_that_is_told_no_stride_takes_no_gaps,
    tiles_are_copied_and_filled,
    a_borrowed_array_keeps_its_gaps,
);
tests!(run, [stand_in, cuda, amd], views_can_be_verified);
tests!(run, [cpu], arrays_go_in_and_out_with_no_copy, reversed_and_broadcast_arrays_are_errors);

#[atmi::kernel(cpu, gpu = "multiply", requires = a.rows() == c.rows())]
#[expect(clippy::too_many_arguments, reason = "it is as BLAS has it")]
fn multiply(
    item: Item,
    #[column_major] a: MatrixRef<i64>,
    #[stride(a)] _lda: i32,
    #[column_major] b: MatrixRef<i64>,
    #[stride(b)] _ldb: i32,
    #[each]
    #[column_major]
    c: &mut i64,
    #[stride(c)] _ldc: i32,
    #[rows(c)] _m: i32,
    #[columns(c)] _n: i32,
    #[columns(a)] _k: i32,
) {
    let [i, j, _] = item.global_id();
    *c += a.as_array().row(i).dot(&b.as_array().column(j));
}

#[atmi::kernel(cpu, gpu = "add_indices")]
#[expect(clippy::too_many_arguments, reason = "it takes any strides")]
fn add_indices(
    item: Item,
    #[each]
    #[volume]
    v: &mut i64,
    #[extent(v, 0)] _planes: u32,
    #[extent(v, 1)] _rows: u32,
    #[extent(v, 2)] _columns: u32,
    #[stride(v, 0)] _deep: usize,
    #[stride(v, 1)] _down: usize,
    #[stride(v, 2)] _across: usize,
) {
    let [j, i, k] = item.global_id();
    *v += (10000 * k + 100 * i + j) as i64;
}

#[atmi::kernel(cpu, gpu = "negate", grid = a.len())]
fn negate(#[row_major] a: atmi::MatrixMut<i64>, #[len(a)] _n: u32) {
    a.into_array().mapv_inplace(|element| -element);
}

pub fn register(amd: &StandIn) {
    amd.model("multiply", |launch| {
        let [lda, ldb, ldc, m, n, k] =
            [1, 3, 5, 6, 7, 8].map(|at| launch.argument::<i32>(at) as usize);
        let [a, b, c] = [0, 2, 4].map(|at| launch.buffer::<i64>(at));
        for [i, j, _] in launch.items().map(|item| item.index).filter(|&[i, j, _]| i < m && j < n) {
            let sum: i64 = (0..k).map(|at| a.get(i + at * lda) * b.get(at + j * ldb)).sum();
            c.set(i + j * ldc, c.get(i + j * ldc) + sum);
        }
    });
    amd.model("add_indices", |launch| {
        let [planes, rows, columns] = [1, 2, 3].map(|at| launch.argument::<u32>(at) as usize);
        let [deep, down, across] = [4, 5, 6].map(|at| launch.argument::<usize>(at));
        let v = launch.buffer::<i64>(0);
        for [j, i, k] in launch.items().map(|item| item.index) {
            if k < planes && i < rows && j < columns {
                let at = k * deep + i * down + j * across;
                v.set(at, v.get(at) + (10000 * k + 100 * i + j) as i64);
            }
        }
    });
    amd.model("negate", |launch| {
        let a = launch.buffer::<i64>(0);
        (0..launch.argument::<u32>(1) as usize).for_each(|at| a.set(at, -a.get(at)));
    });
}

/// In column order.
fn numbered(rows: usize, columns: usize) -> Array2<i64> {
    Array::from_shape_fn((rows, columns).f(), |(i, j)| (i * 7 + j * 3) as i64 % 23 - 11)
}

/// Every third tile of `c` is the CPU's.
fn multiply_tiles(rt: &Runtime, place: Place, [a, b, c]: [&Tiles<i64>; 3]) -> Result<()> {
    for ((i, j), tile) in c.iter() {
        for k in 0..a.counts()[1] {
            let place = if (i + j + k) % 3 == 2 { Place::Cpu } else { place };
            multiply::task(&a[(i, k)], &b[(k, j)], tile).on(place).launch(rt)?;
        }
    }
    Ok(())
}

fn tiles_of_one_buffer_and_of_many_multiply(t: &Target) -> Result<()> {
    let (a, c) = (t.array(numbered(37, 21))?, t.array(numbered(37, 19))?);
    let b = t.zeroed_tiles([21, 19], [8, 18], ColumnMajor, |_, _| true)?;
    b.copy_from(t, &t.array(numbered(21, 19))?)?;
    multiply_tiles(t, t.place, [&a.tiles(16, 8), &b, &c.tiles(16, 18)])?;
    let expected = numbered(37, 19) + numbered(37, 21).dot(&numbered(21, 19));
    assert_eq!(c.read()?.as_array(), expected);
    Ok(())
}

fn a_volume_may_have_any_strides(t: &Target) -> Result<()> {
    let mut expected = Array3::from_shape_fn((6, 7, 9), |(k, i, j)| (k + i + j) as i64);
    let v = t.array(expected.clone())?;
    let views = [
        (v.view(1..5, 2.., 1..8), s![1..5, 2.., 1..8]),
        (v.view(.., 1.., ..).step_by([2, 3, 4]), s![..;2, 1..;3, ..;4]),
        (v.view(2..3, .., ..), s![2..3, .., ..]),
    ];
    for (view, slice) in views {
        add_indices::task(&view).on(t.place).launch(t)?;
        add_indices::task(&view.transposed()).on(t.place).launch(t)?;
        for ((k, i, j), element) in expected.slice_mut(slice).indexed_iter_mut() {
            *element += (10001 * (k + j) + 200 * i) as i64;
        }
    }
    assert_eq!(v.read()?.as_array(), expected);
    Ok(())
}

fn code_that_is_told_no_stride_takes_no_gaps(t: &Target) -> Result<()> {
    let a = t.buffer((0..6).collect()).matrix(3, 2, RowMajor)?;
    negate::task(&a.view(1.., ..)).on(t.place).launch(t)?;
    for (view, words) in [(a.view(.., 1..), "`#[stride(..)]`"), (a.transposed(), "RowMajor")] {
        let error = negate::task(&view).on(t.place).launch(t).unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(words), "{error}");
    }
    assert_eq!(a.into_buffer()?.into_vec()?, [0, 1, -2, -3, -4, -5]);
    Ok(())
}

fn tiles_are_copied_and_filled(t: &Target) -> Result<()> {
    let mut expected = numbered(300, 200);
    let (from, to) = (t.array(numbered(150, 400))?, t.array(expected.clone())?);
    to.view(7..297, 3..).fill(5).on(t.place).launch(t)?;
    expected.slice_mut(s![7..297, 3..]).fill(5);
    to.view(100..240, 50..150).copy_from(&from.view(10.., 300..)).on(t.place).launch(t)?;
    expected.slice_mut(s![100..240, 50..150]).assign(&numbered(150, 400).slice(s![10.., 300..]));
    let stepped = to.view(..10, ..12).step_by([2, 3]);
    stepped.copy_from(&from.view(..5, ..4)).on(t.place).launch(t)?;
    expected.slice_mut(s![..10;2, ..12;3]).assign(&numbered(5, 4));
    assert_eq!(to.read()?.as_array(), expected);
    Ok(())
}

fn a_borrowed_array_keeps_its_gaps(t: &Target) -> Result<()> {
    let (factors, mut whole) = (numbered(12, 12), Array2::<i64>::zeros((9, 5).f()));
    let (upper, mut lower) = whole.multi_slice_mut((s![..4, ..], s![4.., ..]));
    let (a, b) = (factors.slice(s![2..6, 1..4]), factors.slice(s![7..10, 3..8]));
    t.scope(|scope| {
        let (a, b) = (scope.borrow_array(a)?, scope.borrow_array(b)?);
        let task =
            multiply::task(&a, &b, &scope.borrow_array_mut(upper)?).on(t.place).launch(scope)?;
        task.wait()?;
        lower.fill(8);
        Ok(())
    })?;
    assert_eq!(whole.slice(s![..4, ..]), a.dot(&b));
    assert_eq!(whole.slice(s![4.., ..]), Array2::from_elem((5, 5), 8));
    Ok(())
}

fn views_can_be_verified(t: &Target) -> Result<()> {
    #[atmi::kernel(cpu, gpu = "negate", grid = a.len())]
    fn negate_wrongly(#[row_major] mut a: atmi::MatrixMut<i64>, #[len(a)] n: u32) {
        negate(a.as_view_mut(), n);
        a[(2, 1)] = 0;
    }
    let rt = t.builder().verify(true).build()?;
    let [a, b, c] = [(); 3].map(|()| rt.array(numbered(10, 10)).unwrap().tiles(4, 4));
    multiply_tiles(&rt, t.place, [&a, &b, &c])?;
    rt.wait_all()?;
    let a = rt.buffer((0..12).collect()).matrix(4, 3, RowMajor)?;
    let error = negate_wrongly::task(&a).on(t.place).launch(&rt)?.wait().unwrap_err();
    assert!(error.to_string().contains("element [2, 1] of `a` is -7"), "{error}");
    Ok(())
}

fn arrays_go_in_and_out_with_no_copy(t: &Target) -> Result<()> {
    let array = numbered(4, 6).reversed_axes();
    let (expected, address) = (-&array, array.as_ptr());
    let matrix = t.array(array)?;
    negate::launch(t, &matrix)?;
    assert_eq!(matrix.clone().into_array().unwrap_err().kind(), ErrorKind::Invalid);
    let array = matrix.into_array()?;
    assert_eq!((array.as_ptr(), &array), (address, &expected));

    for slice in [s![1..;2, 2..5], s![2..2, ..], s![3..4;-1, ..]] {
        let matrix = t.array(numbered(6, 6).slice_move(slice))?;
        matrix.write()?.as_array_mut().mapv_inplace(|element| element + 1);
        assert_eq!(matrix.into_array()?, numbered(6, 6).slice_move(slice) + 1);
    }
    Ok(())
}

fn reversed_and_broadcast_arrays_are_errors(t: &Target) -> Result<()> {
    let (row, mut square) = (numbered(1, 3), numbered(3, 3));
    let errors = [
        t.array(numbered(3, 3).slice_move(s![..;-1, ..])).map(drop),
        t.scope(|scope| scope.borrow_array(row.broadcast((2, 3)).unwrap()).map(drop)),
        t.scope(|scope| scope.borrow_array_mut(square.slice_mut(s![.., ..;-1])).map(drop)),
    ];
    for error in errors.map(Result::unwrap_err) {
        assert!(error.to_string().contains("`as_standard_layout`"), "{error}");
    }
    Ok(())
}
