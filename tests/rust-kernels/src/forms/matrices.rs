//! Each way to take a matrix or a volume.

use atmi::{Each, Group, Item, Local, MatrixMut, MatrixRef, Order, VolumeRef};

/// Adds the four neighbours of each element. `from` has one more element on every side.
#[atmi::kernel(cpu, gpu, requires = from.extents() == to.extents().map(|extent| extent + 2))]
pub fn add_neighbours(
    item: Item,
    from: MatrixRef<u32>,
    #[each]
    #[matrix]
    to: &mut u32,
) {
    let [j, i, _] = item.global_id();
    *to += from[(i, j + 1)] + from[(i + 2, j + 1)] + from[(i + 1, j)] + from[(i + 1, j + 2)];
}

/// Gives each column of `to` the running sums of a row of `from`.
#[atmi::kernel(cpu, gpu)]
pub fn scan_across(
    #[each(row)]
    #[matrix]
    from: &[u32],
    #[each(column)]
    #[out]
    to: &mut [u32],
) {
    let mut sum = 0;
    for (to, from) in to.iter_mut().zip(from) {
        sum += from;
        *to = sum;
    }
}

/// Swaps the two rows of each group's block, in local memory, and adds the first element of `x`.
#[atmi::kernel(cpu, gpu)]
pub fn swap_rows(
    group: &mut Group<4, 2>,
    block: Local<[[u32; 4]; 2]>,
    x: MatrixRef<u32>,
    #[each]
    #[matrix]
    y: Each<&mut u32>,
) {
    group.each(|item| {
        let [j, i, _] = item.local_id();
        block[item][i][j].set(y[item].get());
    });
    group.each(|item| {
        let [j, i, _] = item.local_id();
        y[item].set(block[item][1 - i][j].get() + x[(0, 0)]);
    });
}

/// Runs once. It copies a plane, and adds the number of planes to each line's first element.
#[atmi::kernel(cpu, gpu)]
pub fn take_plane(
    index: usize,
    from: VolumeRef<u32>,
    #[extent(from, 1)] planes: u8,
    #[row_major] mut to: MatrixMut<u32>,
) {
    to.copy_from(from.plane(1, index));
    to.lines_mut(Order::RowMajor).for_each(|line| line[0] += u32::from(planes));
}
