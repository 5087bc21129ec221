//! Rust bodies, which also run on GPUs.

use atmi::{Each, Group, Local, Scatter};

/// The items in a group of [`reverse_groups()`].
pub const GROUP: usize = 32;

/// Adds `tag`, taking longer with more `rounds`. Panics at an element whose low bits are `doomed`.
#[atmi::kernel(cpu, gpu)]
pub fn risky(tag: u64, rounds: u32, doomed: u64, #[each] y: &mut u64) {
    assert!(*y & 7 != doomed, "as it was told to");
    let hash = (0..rounds).fold(*y, |hash, _| (hash ^ hash >> 29).wrapping_mul(0x9e37_79b9));
    // Practically never true, but the compiler cannot know that.
    *y = y.wrapping_add(tag).wrapping_add((rounds > 0 && hash == 0x5555_aaaa_5555_aaaa).into());
}

/// Reverses each group's elements, and adds their sum to each.
#[atmi::kernel(cpu, gpu)]
pub fn reverse_groups(
    group: &mut Group<GROUP>,
    copy: Local<[u64; GROUP]>,
    #[each] y: Each<&mut u64>,
) {
    let last = group.items() - 1;
    group.each(|item| copy[item][item.local_index()].set(y[item].get()));
    let sum = group.reduce(atmi::op::Add, |item| y[item].get());
    group.each(|item| y[item].set(copy[item][last - item.local_index()].get().wrapping_add(sum)));
}

#[atmi::kernel(cpu, gpu)]
pub fn add_up(#[each] x: &u64, #[reduce(add)] sum: &mut u64) {
    *sum = sum.wrapping_add(*x);
}

/// Adds each element to the bin that it picks.
#[atmi::kernel(cpu, gpu)]
pub fn scatter(#[each] x: &u64, bins: Scatter<u64>) {
    bins[*x as usize % bins.len()].fetch_add(*x);
}

#[atmi::kernel(cpu, gpu)]
pub fn fold_tile_in_rust(
    #[each]
    #[matrix]
    x: &u64,
    #[each]
    #[matrix]
    y: &mut u64,
) {
    *y = y.wrapping_mul(3).wrapping_add(*x);
}

#[atmi::kernel(cpu, gpu)]
pub fn fold_volume_in_rust(
    #[each]
    #[volume]
    x: &u64,
    #[each]
    #[volume]
    y: &mut u64,
) {
    fold_tile_in_rust(x, y);
}
