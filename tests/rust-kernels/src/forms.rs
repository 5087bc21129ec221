//! A kernel for each form of parameter.

pub mod large;
pub mod maths;
pub mod matrices;

use atmi::{Item, Pod, Zeroable};

/// `y += a x`
#[atmi::kernel(cpu, gpu)]
pub fn saxpy(a: f32, #[each] x: &f32, #[each] y: &mut f32) {
    *y += a * x;
}

/// Writes all that an item knows of its place.
#[atmi::kernel(cpu, gpu)]
pub fn locate(
    item: Item,
    #[offset(y)] down: u16,
    #[each]
    #[out]
    place: &mut [[usize; 3]; 6],
) {
    let rest = [item.index(), item.dimensions(), down.into()];
    let (global, local, group) = (item.global_id(), item.local_id(), item.group_id());
    *place = [global, local, group, item.global_size(), item.group_count(), rest];
}

/// Sums chunks of a fixed size, and of one that the launch chooses.
#[atmi::kernel(cpu, gpu)]
pub fn sum_chunks(
    size: usize,
    #[each(chunk = 4)] fixed: &[u32],
    #[each(chunk = size)] chosen: &[u32],
    #[each] sums: &mut [u32; 2],
) {
    assert!(chosen.len() <= size);
    *sums = [fixed.iter().sum(), chosen.iter().sum()];
}

/// Reverses each row, and adds its number.
#[atmi::kernel(cpu, gpu, grid = [width, rows.len() / width])]
pub fn mirror(width: usize, item: &Item, #[each(row)] rows: &mut [u32]) {
    rows.reverse();
    rows[width - 1] += item.global_id()[1] as u32;
}

/// A struct that a GPU would get in registers.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Pair(pub f32, pub f32);

/// Runs once, with values of awkward sizes.
#[atmi::kernel(cpu, gpu)]
#[expect(clippy::too_many_arguments, reason = "their layout is under test")]
pub fn mix(
    byte: u8,
    nothing: [u8; 0],
    wide: u128,
    pair: Pair,
    mut odd: [u8; 3],
    #[future] later: i16,
    all: &[u8],
    #[len(all)] count: u8,
    one: &u64,
    sum: &mut u64,
) {
    odd.swap(0, 2);
    let same = u64::from(all == odd) + nothing.len() as u64;
    *sum += u64::from(byte) + (wide >> 64) as u64 + (pair.0 - pair.1) as u64 + later as u64;
    *sum += u64::from(count) + one + 1_000_000 * same;
}

/// Raises to a power.
#[atmi::kernel(cpu, gpu, instances(<f32, 2>, <u64, { 1 + 2 }>))]
pub fn power<T: Copy + core::ops::MulAssign, const N: usize>(factor: T, #[each] x: &mut T) {
    let base = *x;
    (1..N).for_each(|_| *x *= base);
    *x *= factor;
}

/// Has no CPU implementation.
#[atmi::kernel(gpu)]
pub fn on_a_gpu(#[each] flag: &mut u8) {
    *flag = cfg!(atmi_gpu).into();
}

/// Two buffers and a value, as one argument.
#[derive(atmi::Args)]
pub struct Line<'a> {
    /// The slope.
    pub a: f32,
    /// Where to evaluate it.
    #[each]
    pub x: &'a f32,
    /// The intercept, and then the result.
    #[each]
    pub y: &'a mut f32,
}

/// [`saxpy()`] with a struct.
#[atmi::kernel(cpu, gpu)]
pub fn evaluate(#[args] line: Line) {
    saxpy(line.a, line.x, line.y);
}
