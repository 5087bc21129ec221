//! Matrices and volumes reach the body.

use atmi::Order::{ColumnMajor, RowMajor};
use atmi::{ErrorKind, Result};
use atmi_rust_kernel_tests::forms::matrices::*;

use crate::Target;

checks!([cpu simulated]: a_tile_reads_its_halo lines_are_whole a_plane_is_a_matrix groups_write_a_view);

fn a_tile_reads_its_halo(Target { rt, place, .. }: &Target) -> Result<()> {
    let from = rt.buffer((0..42 * 52).collect()).matrix(42, 52, RowMajor)?;
    let to = rt.buffer(vec![1; 40 * 50]).matrix(40, 50, ColumnMajor)?;
    let tiles = to.tiles(17, 33);
    for ((i, j), tile) in tiles.iter() {
        let [rows, columns] = tiles.ranges(i, j).map(|range| range.start..range.end + 2);
        add_neighbours::task(&from.view(rows, columns), tile).on(*place).launch(rt)?;
    }
    let wanted = (0..40 * 50).map(|at| 1 + 4 * ((at / 50 + 1) * 52 + at % 50 + 1));
    assert_eq!(to.to_vec(RowMajor).launch(rt)?.wait()?, Vec::from_iter(wanted));
    Ok(())
}

fn lines_are_whole(Target { rt, place, .. }: &Target) -> Result<()> {
    let from = rt.buffer((0..12).collect()).matrix(3, 4, RowMajor)?;
    let to = rt.buffer(vec![99; 8]);
    let columns = to.matrix(4, 2, ColumnMajor)?.view(1.., ..);
    scan_across::task(&from.view(1.., 1..), &columns).on(*place).launch(rt)?;
    assert_eq!(*to.read()?, [99, 5, 11, 18, 99, 9, 19, 30]);
    Ok(())
}

fn groups_write_a_view(Target { rt, place, .. }: &Target) -> Result<()> {
    let all = rt.buffer((0..35).collect()).matrix(5, 7, RowMajor)?;
    swap_rows::task(&all.view(..1, 2..), &all.view(1.., 1..)).on(*place).launch(rt)?;
    let swapped = |at: u32| if at / 7 % 2 == 1 { at + 7 } else { at - 7 };
    let wanted = (0..35).map(|at| if at < 7 || at % 7 == 0 { at } else { swapped(at) + 2 });
    assert_eq!(*all.into_buffer()?.read()?, Vec::from_iter(wanted));
    Ok(())
}

fn a_plane_is_a_matrix(Target { rt, place, .. }: &Target) -> Result<()> {
    let from = rt.buffer((0..24).collect()).volume(2, 3, 4, RowMajor)?.step_by([1, 1, 2]);
    let to = rt.buffer(vec![99; 6]);
    let right = to.matrix(2, 3, RowMajor)?.view(.., 1..);
    take_plane::task(1, &from, &right).on(*place).launch(rt)?;
    assert_eq!(*to.read()?, [99, 7, 6, 99, 19, 18]);
    let error = take_plane::task(3, &from, &right).on(*place).launch(rt)?.wait().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Panicked, "{error}");
    Ok(())
}
