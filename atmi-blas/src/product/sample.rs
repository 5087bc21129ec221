//! The matrices that the tuner multiplies.

use super::Product;
use super::cut::VECTOR_BYTES;
use super::operands::{Layout, Matrix, ProductShape};
use crate::{Real, gemm};
use atmi::Result;
use atmi::family::{Sample, Sampled};

/// Larger products rank the candidates alike. These are for one matrix, and for the multiplications.
const MOST_ELEMENTS: usize = 1 << 26;
const MOST_WORK: usize = 1 << 37;
/// Longer sums could round apart by more than the tolerance.
const MOST_DEPTH: usize = 1 << 20;

pub fn run<T: Real>(shape: ProductShape, mut sample: Sample<'_, Product<T>>) -> Result<Sampled> {
    let mut sizes = [shape.m, shape.n, shape.k.min(MOST_DEPTH)];
    while let [m, n, k] = sizes
        && ((m * n).max(m * k).max(n * k) > MOST_ELEMENTS || (m * n).saturating_mul(k) > MOST_WORK)
    {
        let largest = sizes.iter_mut().max().expect("there are three");
        *largest /= 2;
    }
    let [m, n, k] = sizes;
    let a = matrix(&mut sample, [m, k], shape.a, 0)?;
    let b = matrix(&mut sample, [n, k], shape.b, 1)?.transposed();
    let c = matrix(&mut sample, [m, n], shape.c, 2)?;
    let beta = if shape.adds { 0.5 } else { 0.0 };
    sample.run(gemm::operands(T::from(1.5), &a, &b, T::from(beta), &c))
}

/// Operand number `seed`, with its outer dimension first.
fn matrix<T: Real>(
    sample: &mut Sample<'_, Product<T>>,
    [outer, inner]: [usize; 2],
    layout: Layout,
    seed: usize,
) -> Result<Matrix<'static, T>> {
    let width = VECTOR_BYTES / size_of::<T>();
    let even = |line: usize| line.max(1).next_multiple_of(width);
    let odd = |line: usize| line + usize::from(line.is_multiple_of(width));
    let strides = match layout {
        Layout::Outer => [1, even(outer)],
        Layout::OddOuter => [1, odd(outer)],
        Layout::Inner => [even(inner), 1],
        Layout::OddInner => [odd(inner), 1],
        Layout::Scattered => [2, 2 * outer],
    };
    let len = (outer * strides[0]).max(inner * strides[1]);
    let element = |index: usize| {
        let mixed = ((3 * index + seed) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        T::from(
            ((mixed ^ mixed >> 32).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32) as i32 as f32
                / 2f32.powi(31),
        )
    };
    let buffer = if seed == 2 { sample.output(len, element) } else { sample.input(len, element) };
    buffer?.strided([outer, inner], strides)
}
