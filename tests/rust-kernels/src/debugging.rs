//! Kernels that panic, print, or give another result on a GPU.

use atmi::{Item, kernel_println};

/// The line of the indexing in [`gather()`].
pub const GATHER_LINE: u32 = line!() + 11;

/// Looks each index up.
#[atmi::kernel(cpu, gpu)]
pub fn gather(
    table: &[u32],
    #[each] index: &u32,
    #[each]
    #[out]
    found: &mut u32,
) {
    *found = table[*index as usize];
}

/// Panics in the item at `culprit`, in one of several ways.
#[atmi::kernel(cpu, gpu)]
pub fn complain(item: Item, culprit: [usize; 3], way: i32, divisor: u32) {
    if item.global_id() == culprit {
        match way {
            0 => panic!("plain {{text}}"),
            1 => assert!(way < 0, "{way:>3} and {divisor}, {way} again, and {}", way as f32),
            2 => _ = core::hint::black_box(7 / divisor),
            _ => _ = divisor.checked_sub(1).expect("a positive divisor"),
        }
    }
}

/// `to = from + 1`
#[atmi::kernel(cpu, gpu)]
pub fn successor(
    #[each] from: &u32,
    #[each]
    #[out]
    to: &mut u32,
) {
    *to = from + 1;
}

/// Prints a line for each item.
#[atmi::kernel(cpu, gpu)]
pub fn describe(item: Item, #[each] x: &f32) {
    let index = item.index();
    kernel_println!("item {index:02} {{{:?}}} {x:+.2} {word:>4} {0:?}", [index, 1], word = "é");
}

/// Adds 1, but `error` more at `culprit` on a GPU.
#[atmi::kernel(cpu, gpu)]
pub fn stray(item: Item, culprit: usize, error: f32, #[each] x: &mut f32) {
    *x += if cfg!(atmi_gpu) && item.index() == culprit { 1.0 + error } else { 1.0 };
}

/// Writes only the even elements.
#[atmi::kernel(cpu, gpu)]
pub fn write_half(
    item: Item,
    #[each]
    #[out]
    x: &mut u32,
) {
    if item.index().is_multiple_of(2) {
        *x = 5;
    }
}

/// Counts the trailing zeros of each `from`. It would never end for a zero.
#[atmi::kernel(cpu, gpu)]
pub fn count_halvings(
    #[each]
    #[out]
    count: &mut u32,
    #[each] from: &u32,
) {
    let mut rest = *from;
    *count = 0;
    while core::hint::black_box(rest).is_multiple_of(2) {
        (rest, *count) = (rest / 2, count.wrapping_add(1));
    }
}
