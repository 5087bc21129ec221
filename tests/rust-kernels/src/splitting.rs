//! Kernels that keep a real GPU busy for milliseconds, so that their launches are split.

use atmi::{Each, Group, Item, PerGroup};

/// An element that makes a grid of few items a large launch.
pub type Wide = [u32; 256];

/// Zero, slowly.
fn dawdle(seed: u32) -> u32 {
    let rounds = if cfg!(atmi_gpu) { 1 << 20 } else { 1 };
    let hash =
        (0..rounds).fold(u64::from(seed), |hash, _| (hash ^ hash >> 29).wrapping_mul(0x9e37_79b9));
    (hash == u64::MAX).into()
}

/// Cannot tell a part from a whole launch. Panics at an element that is `culprit`.
#[atmi::kernel(cpu, gpu)]
pub fn blind(culprit: u32, #[each(chunk = 3)] x: &[u32], #[each] y: &mut Wide) {
    assert!(x[0] != culprit, "met {}", x[0]);
    y[0] += x.iter().sum::<u32>() + dawdle(x[0]);
}

/// The same in CUDA, in a slow and a very slow version, which are told where to stop.
#[atmi::kernel(cpu, gpu = "slower", gpu = "slow")]
pub fn foreign(#[each] x: &u32, #[each] y: &mut Wide, #[len(y)] _n: u32) {
    y[0] += x;
}

/// Its GPU code could not be told of a part, since the length is a part of the result.
#[atmi::kernel(cpu, gpu = "slow_with_length")]
pub fn foreign_with_length(#[each] x: &u32, #[each] y: &mut Wide, #[len(y)] n: u32) {
    y[0] += x + n;
}

/// Adds what an item knows of its place.
#[atmi::kernel(cpu, gpu)]
pub fn items(item: Item, #[each] x: &u32, #[each] y: &mut Wide, #[len(y)] n: u32) {
    let rest = [item.index(), (x + dawdle(*x)) as usize, n as usize];
    let all = [item.global_id(), item.group_id(), item.global_size(), item.group_count(), rest];
    y.iter_mut().zip(all.as_flattened()).for_each(|(y, &value)| *y += value as u32);
}

/// Adds its number to both ends of each row.
#[atmi::kernel(cpu, gpu, grid = [width, y.len() / width])]
pub fn rows(width: usize, item: Item, #[each(row)] y: &mut [Wide]) {
    let row = item.global_id()[1] as u32;
    y[0][0] += row + dawdle(row);
    y[width - 1][1] += row;
}

/// Adds each group's number and its sum of `x` to its items and to its total.
#[atmi::kernel(cpu, gpu)]
pub fn groups(
    group: &mut Group<128>,
    #[each] x: Each<&u32>,
    #[each] y: Each<&mut Wide>,
    #[each(group)] totals: PerGroup<u32>,
) {
    let sum = group.reduce(atmi::op::Add, |item| x[item] + dawdle(x[item])) + group.index() as u32;
    group.each(|item| {
        let mut wide = y[item].get();
        wide[0] += sum;
        y[item].set(wide);
    });
    group.each_index(1, |phase, _| totals[phase].set(totals[phase].get() + sum));
}

/// All items write one element.
#[atmi::kernel(cpu, gpu)]
pub fn reduces(#[each] x: &u32, #[each] y: &mut Wide, #[reduce(add)] count: &mut u32) {
    y[0] += x + dawdle(*x);
    *count += 1;
}
