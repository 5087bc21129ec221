//! Matrices, volumes and tiles on the CPU.

use crate::kernels::explode;
use crate::support::*;
use atmi::ErrorKind::{Deadlock, Invalid, Panicked};
use atmi::Order::{self, ColumnMajor, RowMajor};
use atmi::{
    Context, Item, Matrix, MatrixMut, MatrixRef, Result, Runtime, Strided, Tiles, VolumeRef,
};
use std::sync::Arc;

/// Each element is `10 * row + column`.
fn numbered(rt: &Runtime, rows: usize, columns: usize, order: Order) -> Result<Matrix<u32>> {
    let matrix = rt.zeroed(rows * columns)?.matrix(rows, columns, order)?;
    let mut guard = matrix.write()?;
    for (row, column) in (0..rows * columns).map(|at| (at / columns, at % columns)) {
        guard[(row, column)] = (10 * row + column) as u32;
    }
    Ok(matrix)
}

fn listed<const N: usize>(view: &Strided<'_, u32, N>) -> Result<Vec<u32>> {
    Ok(view.read()?.as_view().iter(RowMajor).copied().collect())
}

#[atmi::kernel(cpu)]
fn update<F: FnOnce(MatrixMut<u32>) + Send + 'static>(y: MatrixMut<u32>, work: F) {
    work(y)
}

#[atmi::kernel(cpu)]
fn add(
    #[each]
    #[matrix]
    x: &u32,
    #[each]
    #[matrix]
    y: &mut u32,
) {
    *y += x;
}

#[test]
fn views_have_the_right_elements_in_both_orders() {
    on_cpu(|rt| {
        for order in [RowMajor, ColumnMajor] {
            let m = numbered(rt, 4, 5, order)?;
            assert_eq!(listed(&m.view(1..3, 2..=3))?, [12, 13, 22, 23]);
            assert_eq!(listed(&m.view(1..3, 3..).transposed())?, [13, 23, 14, 24]);
            assert_eq!(listed(&m.view(1.., ..).step_by([2, 3]))?, [10, 13, 30, 33]);
            assert_eq!(m.view(2.., 3..).to_vec(ColumnMajor).launch(rt)?.wait()?, [23, 33, 24, 34]);
            assert!(listed(&m.view(4.., 5..))?.is_empty());
            assert_eq!((m.order(), m.step_by([2, 2]).order()), (Some(order), None));
            assert_eq!(m.view(..2, ..2).stride(order), Some(if order == RowMajor { 5 } else { 4 }));
        }
        let volume = rt.buffer((0..24).collect()).volume(2, 3, 4, RowMajor)?;
        assert_eq!(listed(&volume.view(.., 1..2, 1..3))?, [5, 6, 17, 18]);
        assert_eq!(listed(&volume.plane(2, 1))?, [1, 5, 9, 13, 17, 21]);
        assert_eq!(volume.plane(0, 1).view(1.., ..).into_buffer()?.read()?[..2], [16, 17]);
        assert_eq!(listed(&rt.buffer((0..6).collect()).strided([2, 2], [4, 1])?)?, [0, 1, 4, 5]);
        Ok(())
    });
}

#[test]
fn shapes_that_do_not_fit_are_errors() {
    on_cpu(|rt| {
        let buffer = rt.buffer(vec![0u32; 12]);
        fails(buffer.matrix(5, 2, RowMajor), Invalid, &["12 elements", "[5, 2]"]);
        fails(buffer.volume(usize::MAX, 4, 3, RowMajor), Invalid, &["12 elements"]);
        fails(buffer.strided([3, 4], [5, 1]), Invalid, &["needs 14 elements"]);
        fails(buffer.strided([3, 4], [2, 1]), Invalid, &["overlap"]);
        fails(buffer.strided([3, 4], [usize::MAX, 1]), Invalid, &["too large"]);
        let m = buffer.matrix(3, 4, RowMajor)?;
        fails(m.view(.., 1..).into_buffer(), Invalid, &["gaps"]);
        fails(m.view(..1, ..2).copy_from(&m.view(1.., ..1)).launch(rt), Invalid, &["[2, 1]"]);
        fails(add::launch(rt, &m.view(..1, ..2), &m.view(1.., ..1)), Invalid, &["`y`", "[2, 1]"]);
        fails(
            add::task(&m.view(..1, ..), &m.view(2.., ..)).grid([2, 2]).launch(rt),
            Invalid,
            &["`x`"],
        );
        fails(
            update::launch(rt, &m.view(..2, ..2), |y| _ = y[(0, 2)])?.wait(),
            Panicked,
            &["bounds"],
        );
        let column = |y: MatrixMut<u32>| _ = y.as_view().column(0);
        fails(update::launch(rt, &m.view(.., 2..), column)?.wait(), Panicked, &["not slices"]);
        Ok(())
    });
}

#[test]
fn views_with_no_element_in_common_are_independent() {
    on_cpu(|rt| {
        let m = numbered(rt, 6, 6, RowMajor)?;
        let (tiles, odd) = (m.tiles(4, 4), m.view(.., 1..).step_by([1, 2]));
        let guard = tiles[(0, 0)].write()?;
        let behind = m.view(3..5, 3..5).fill(7).launch(rt)?;
        tiles[(0, 1)].view(..3, ..).fill(1).launch(rt)?.wait()?;
        m.clone().into_buffer()?.slice(30..).fill(2).launch(rt)?.wait()?;
        fails(m.view(3.., ..1).read(), Deadlock, &[]);
        assert!(!behind.is_done());
        drop(guard);

        let guard = odd.write()?;
        m.step_by([1, 2]).view(..1, ..).fill(9).launch(rt)?.wait()?;
        drop(guard);
        assert_eq!(listed(&m.view(..1, ..))?, [9, 1, 9, 3, 9, 1]);
        assert_eq!(listed(&m.view(.., 4..5))?, [9, 1, 1, 7, 7, 2]);
        Ok(())
    });
}

#[test]
fn overlap_at_a_launch_is_exact() {
    on_cpu(|rt| {
        let m = numbered(rt, 2, 4, RowMajor)?;
        add::launch(rt, &m.step_by([1, 2]), &m.view(.., 1..).step_by([1, 2]))?;
        add::launch(rt, &m.view(.., ..2).transposed(), &m.view(.., 2..))?;
        fails(add::launch(rt, &m.view(.., ..2), &m.view(.., 1..3)), Invalid, &["overlap"]);
        assert_eq!(listed(&m)?, [0, 1, 2, 15, 10, 21, 13, 46]);
        Ok(())
    });
}

#[test]
fn a_failure_poisons_its_tile_alone() {
    on_cpu(|rt| {
        let m = numbered(rt, 4, 4, ColumnMajor)?;
        let tiles = m.tiles(2, 2);
        fails(update::launch(rt, &tiles[(1, 0)], |_| explode())?.wait(), Panicked, &["boom"]);
        assert_eq!(listed(&m.view(..2, ..2))?, [0, 1, 10, 11]);
        m.view(2..3, ..).fill(5).launch(rt)?;
        fails(tiles[(1, 0)].read(), Panicked, &["boom"]);
        m.view(3.., ..2).overwrite()?.as_view_mut().fill(6);
        assert_eq!(listed(&m.view(2.., ..3))?, [5, 5, 5, 6, 6, 32]);
        Ok(())
    });
}

#[test]
fn tiles_may_be_ragged_stored_apart_or_left_out() {
    on_cpu(|rt| {
        let m = numbered(rt, 5, 3, RowMajor)?;
        let lower = rt.zeroed_tiles::<u32>([5, 3], [2, 2], ColumnMajor, |i, j| i >= j)?;
        assert_eq!((lower.counts(), lower.iter().count()), ([3, 2], 5));
        assert!(lower.get(0, 1).is_none() && lower.get(0, 2).is_none());
        lower.copy_from(rt, &m)?;
        assert_eq!(*lower[(1, 0)].clone().into_buffer()?.read()?, [20, 30, 21, 31]);
        assert_eq!(listed(&lower.transposed()[(1, 2)])?, [42]);
        m.fill(9).launch(rt)?;
        lower.copy_to(rt, &m)?;
        assert_eq!(listed(&m.view(.., 2..))?, [9, 9, 22, 32, 42]);

        let (wide, turned) = (numbered(rt, 3, 37, ColumnMajor)?, rt.zeroed(111)?);
        turned.matrix(3, 37, RowMajor)?.copy_from(&wide).launch(rt)?;
        assert_eq!(*turned.read()?, listed(&wide)?);

        fails(lower.copy_to(rt, &m.transposed()), Invalid, &["[3, 5]"]);
        let wrong = Tiles::from_fn([5, 3], [2, 2], |_, _| Ok(Some(m.view(..2, ..2))));
        fails(wrong, Invalid, &["tile (0, 1)", "[2, 1]"]);
        fails(rt.zeroed_tiles::<u32>([5, 3], [0, 2], RowMajor, |_, _| true), Invalid, &["[0, 2]"]);
        Ok(())
    });
}

#[test]
fn a_work_item_has_its_own_element_or_line() {
    #[atmi::kernel(cpu)]
    fn place(
        item: Item,
        #[each]
        #[volume]
        #[out]
        y: &mut u32,
    ) {
        let [column, row, plane] = item.global_id();
        *y = (100 * plane + 10 * row + column) as u32;
    }
    #[atmi::kernel(cpu)]
    fn reverse(
        #[each(column)] x: &[u32],
        #[each(row)]
        #[matrix]
        y: &mut [u32],
    ) {
        y.copy_from_slice(x);
        y.reverse();
    }
    #[atmi::kernel(cpu)]
    fn sum_planes(
        item: Item,
        x: VolumeRef<u32>,
        #[each]
        #[column_major]
        y: &mut u32,
    ) {
        let [row, column, _] = item.global_id();
        *y = (0..x.extents()[0]).map(|plane| x[(plane, row, column)]).sum();
    }
    on_cpu(|rt| {
        let volume = rt.zeroed(40 * 50 * 60)?.volume(40, 50, 60, ColumnMajor)?;
        place::launch(rt, &volume.view(1.., 1.., 1..))?;
        assert_eq!(listed(&volume.view(39.., 49.., ..3))?, [0, 4280, 4281]);
        let sums = numbered(rt, 3, 3, ColumnMajor)?;
        sum_planes::launch(rt, &volume.view(1..3, 1..3, 1..4), &sums.view(1.., ..))?;
        assert_eq!(listed(&sums)?, [0, 1, 2, 100, 102, 104, 120, 122, 124]);

        let (x, y) = (numbered(rt, 4, 2, ColumnMajor)?, numbered(rt, 2, 4, RowMajor)?);
        reverse::launch(rt, &x.view(1.., ..), &y.view(.., ..3))?;
        assert_eq!(listed(&y)?, [30, 20, 10, 3, 31, 21, 11, 13]);
        fails(reverse::launch(rt, &y, &x.transposed()), Invalid, &["`x`", "Order::ColumnMajor"]);
        Ok(())
    });
}

#[test]
fn measures_are_filled_in_if_they_fit() {
    #[atmi::kernel(cpu, requires = rows as usize <= a.columns())]
    fn measure(
        #[column_major] a: MatrixRef<u32>,
        #[rows(a)] rows: i32,
        #[columns(a)] columns: usize,
        #[stride(a)] stride: u8,
    ) -> (i32, usize, u8, u32) {
        (rows, columns, stride, a.column(1)[0])
    }
    on_cpu(|rt| {
        let m = numbered(rt, 7, 4, ColumnMajor)?;
        assert_eq!(measure::launch(rt, &m.view(2..4, 1..))?.wait()?, (2, 3, 7, 22));
        fails(measure::launch(rt, &m), Invalid, &["requires"]);
        let tall = numbered(rt, 256, 2, ColumnMajor)?;
        fails(measure::launch(rt, &tall.view(..2, ..)), Invalid, &["256", "`stride: u8`"]);
        Ok(())
    });
}

#[test]
fn a_task_lends_its_tile_to_children() {
    #[atmi::kernel(cpu, fallible)]
    fn add_halves(ctx: &Context, y: MatrixMut<u32>) -> Result<()> {
        let (left, right) = y.split_at(1, 2);
        ctx.scope(|scope| {
            let left = scope.borrow_strided(left.as_view());
            fails(left.fill(0).launch(scope), Invalid, &["borrowed for reading"]);
            let right = scope.borrow_strided_mut(right).tiles(1, 2);
            for ((i, _), tile) in right.iter() {
                add::launch(scope, &left.view(i..=i, ..), tile)?;
            }
            Ok(())
        })
    }
    on_cpu(|rt| {
        let m = numbered(rt, 3, 5, RowMajor)?;
        add_halves::launch(rt, &m.view(1.., 1..))?.wait()?;
        assert_eq!(listed(&m.view(1.., ..))?, [10, 11, 12, 24, 26, 20, 21, 22, 44, 46]);
        Ok(())
    });
}

#[test]
fn a_recording_tells_views_with_the_same_bounds_apart() {
    on_cpu(|rt| {
        let (x, y) = (numbered(rt, 2, 2, RowMajor)?, numbered(rt, 2, 3, RowMajor)?);
        let recording = rt.record(|rt| {
            add::launch(rt, &x, &y.view(.., 1..))?;
            add::launch(rt, &x.transposed(), &y.view(.., 1..)).map(drop)
        })?;
        for _ in 0..3 {
            recording.replay(rt)?;
        }
        assert_eq!(listed(&y)?, [0, 1, 35, 10, 44, 78]);
        Ok(())
    });
}

#[test]
fn a_task_outlives_its_views_and_the_buffer_its_last_task() {
    #[atmi::kernel(cpu)]
    fn count(x: MatrixRef<Arc<u32>>, none: MatrixRef<()>) -> usize {
        x.iter(RowMajor).map(|it| **it as usize).sum::<usize>() + none.iter(RowMajor).count()
    }
    on_cpu(|rt| {
        let (shared, latch) = (Arc::new(10), occupy_workers(rt)?);
        let x = rt.buffer(vec![shared.clone(); 9]).matrix(3, 3, RowMajor)?;
        let none = rt.buffer(vec![(); 9]).matrix(3, 3, RowMajor)?;
        let task = count::launch(rt, &x.view(1.., 1..), &none.view(.., 1..))?;
        drop((x, none));
        assert_eq!(Arc::strong_count(&shared), 10);
        latch.open();
        assert_eq!(task.wait()?, 46);
        rt.wait_all()?;
        assert_eq!(Arc::strong_count(&shared), 1);
        Ok(())
    });
}
