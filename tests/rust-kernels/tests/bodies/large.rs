//! Buffers and grids of more than 2³² elements. The host touches few of their pages.

use atmi::{BackEnd, Order, Result};
use atmi_rust_kernel_tests::forms::large::*;

use crate::Target;

const SIDE: usize = (1 << 16) + 1;
const LEN: usize = SIDE * SIDE;

checks!([cpu]: rows_pass_32_bits chunks_pass_32_bits);
checks!([]: items_and_groups_pass_32_bits fills_and_copies_pass_32_bits);

fn rows_pass_32_bits(Target { rt, place, .. }: &Target) -> Result<()> {
    let (x, sum) = (rt.zeroed(LEN)?, rt.zeroed(1)?);
    add_row_ends::task(SIDE, &x, &sum).on(*place).launch(rt)?;
    assert_eq!(sum.read()?[0], (LEN * (SIDE + 1) / 2) as u64);
    Ok(())
}

fn chunks_pass_32_bits(Target { rt, place, .. }: &Target) -> Result<()> {
    let (y, size) = (rt.zeroed(LEN)?, (1 << 32) + 1);
    mark_chunks::task(size, &y).on(*place).launch(rt)?;
    assert_eq!(*y.slice(size - 2..size + 1).read()?, [0, 1, 0]);
    assert_eq!(*y.slice(LEN - 2..).read()?, [0, 2]);
    Ok(())
}

fn items_and_groups_pass_32_bits(Target { rt, place, .. }: &Target) -> Result<()> {
    // An AMD GPU counts each axis in 32 bits.
    let line = (rt.gpus()[0].back_end == BackEnd::Cuda).then_some([LEN, 1]);
    for grid in line.into_iter().chain([[SIDE, SIDE]]) {
        let group = if grid[1] == 1 { [256, 1] } else { [16, 16] };
        let (y, count) = (rt.zeroed(LEN)?, rt.zeroed(1)?);
        write_labels::task(&y).grid(grid).group(group).on(*place).launch(rt)?;
        count_labels::task(&y, &count).grid(grid).group(group).on(*place).launch(rt)?;
        assert_eq!(count.read()?[0], LEN as u64);
        for part in [0..40, (1 << 32) - 20..(1 << 32) + 20, LEN - 40..LEN] {
            assert_eq!(*y.slice(part.clone()).read()?, Vec::from_iter(part.map(label)));
        }
    }
    Ok(())
}

fn fills_and_copies_pass_32_bits(Target { rt, place, .. }: &Target) -> Result<()> {
    let (x, y) = (rt.zeroed::<u8>(2 * LEN)?, rt.zeroed(2 * LEN)?);
    x.fill(1).on(*place).launch(rt)?;
    let edge = x.matrix(2, LEN, Order::RowMajor)?.view(.., LEN - 1..);
    edge.fill(2).on(*place).launch(rt)?;
    y.copy_from(&x).on(*place).launch(rt)?;
    assert_eq!(*y.slice(LEN - 2..LEN + 1).read()?, [1, 2, 1]);
    assert_eq!(*y.slice(2 * LEN - 2..).read()?, [1, 2]);
    Ok(())
}
