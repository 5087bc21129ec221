//! Kernels for more than 2³² elements. Each would go wrong if an index were cut to 32 bits.

use atmi::{Each, Group, Item, op::Add};

/// What the element at `index` should hold.
pub fn label(index: usize) -> u8 {
    (index >> 32) as u8 * 16 + index as u8 % 16
}

/// Gives each element its [`label`].
#[atmi::kernel(cpu, gpu)]
pub fn write_labels(
    item: Item,
    #[each]
    #[out]
    y: &mut u8,
) {
    *y = label(item.index());
}

/// Counts the elements that have their [`label`].
#[atmi::kernel(cpu, gpu)]
pub fn count_labels(group: &mut Group, #[each] x: Each<&u8>, #[reduce(Add)] count: &mut u64) {
    *count += group.reduce(Add, |item| u64::from(x[item] == label(item.index())));
}

/// Adds up where the rows end, and reads no element.
#[atmi::kernel(cpu, gpu, grid = [width, x.len() / width])]
pub fn add_row_ends(width: usize, item: Item, #[each(row)] x: &[u8], #[reduce(Add)] sum: &mut u64) {
    assert!(x.len() == width);
    *sum += (item.index() + x.len()) as u64;
}

/// Marks the last element of each chunk with the chunk's number.
#[atmi::kernel(cpu, gpu)]
pub fn mark_chunks(size: usize, item: Item, #[each(chunk = size)] y: &mut [u8]) {
    y[y.len() - 1] = 1 + item.index() as u8;
    assert!(y.len() <= size);
}
