//! Random products of small integers, whose sums are exact in any order.

use atmi::{Matrix, Place, Result, Runtime};
use atmi_blas::{Cut, Real, gemm};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Nothing, one, primes, and multiples of a vector or a block.
const SIZES: &[usize] = &[0, 1, 1, 2, 3, 4, 7, 13, 31, 32, 37, 67, 68, 128, 131];
/// Enough to be split.
const DEPTHS: &[usize] = &[0, 1, 2, 5, 16, 19, 64, 131, 264, 521, 2053];
/// Keeps the slowest cases out.
const MOST_WORK: usize = 1 << 20;

/// How a matrix lies in its buffer.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub by_rows: bool,
    /// From one element of a line to the next.
    pub step: usize,
    /// A line's stride is a multiple of this.
    pub multiple: usize,
    pub offset: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Case {
    /// m, n and k.
    pub sizes: [usize; 3],
    pub layouts: [Layout; 3],
    pub alpha: f32,
    pub beta: f32,
}

pub fn cases(seed: u64, count: usize) -> Vec<Case> {
    let layout =
        (any::<bool>(), select(&[1, 1, 1, 1, 1, 2]), select(&[1, 4, 4, 5]), select(&[0, 0, 4, 1]));
    let layout = layout.prop_map(|(by_rows, step, multiple, offset)| Layout {
        by_rows,
        step,
        multiple,
        offset,
    });
    let sizes = [select(SIZES), select(SIZES), select(DEPTHS)];
    let sizes = sizes.prop_filter("too slow", |sizes| sizes.iter().product::<usize>() <= MOST_WORK);
    let factors = (select(&[1.0, 1.0, -1.5, 2.0, 0.0]), select(&[0.0, 0.0, 1.0, 0.5]));
    let case = (sizes, prop::array::uniform3(layout), factors)
        .prop_map(|(sizes, layouts, (alpha, beta))| Case { sizes, layouts, alpha, beta });
    let mut runner =
        TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Default::default() });
    (0..count).map(|_| case.new_tree(&mut runner).unwrap().current()).collect()
}

/// A matrix on the host. All of its buffer that is not a part of it is NaN.
#[derive(Clone)]
pub struct Operand<T> {
    pub elements: Vec<T>,
    pub offset: usize,
    pub strides: [usize; 2],
    extents: [usize; 2],
}

impl<T: Real> Operand<T> {
    fn new(extents: [usize; 2], layout: Layout, element: impl Fn(usize, usize) -> f32) -> Self {
        let (Layout { by_rows, step, multiple, offset }, [rows, columns]) = (layout, extents);
        let (line, lines) = if by_rows { (columns, rows) } else { (rows, columns) };
        let stride = (line * step).max(1).next_multiple_of(multiple);
        let strides = if by_rows { [stride, step] } else { [step, stride] };
        let mut elements = vec![T::from(f32::NAN); offset + stride * lines + 1];
        for (i, j) in (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j))) {
            elements[offset + i * strides[0] + j * strides[1]] = element(i, j).into();
        }
        Operand { elements, offset, strides, extents }
    }

    fn on(&self, rt: &Runtime) -> Result<(atmi::Buffer<T>, Matrix<T>)> {
        let buffer = rt.buffer(self.elements.clone());
        let matrix = buffer.slice(self.offset..).strided(self.extents, self.strides)?;
        Ok((buffer, matrix))
    }

    /// A NaN equals a NaN.
    #[track_caller]
    pub fn assert_equals(&self, found: &[T], what: &dyn std::fmt::Debug) {
        let is_nan = |number: T| number.into().is_nan();
        let differs = |(&a, &b): (&T, &T)| a != b && !(is_nan(a) && is_nan(b));
        if let Some(at) = self.elements.iter().zip(found).position(differs) {
            panic!("element {at} is {:?}, not {:?}, for {what:?}", found[at], self.elements[at]);
        }
    }
}

impl Case {
    /// `a`, `b`, `c`, and `c` as it should become. What a factor of zero multiplies is NaN.
    pub fn operands<T: Real>(&self) -> [Operand<T>; 4] {
        let Case { sizes: [m, n, k], layouts: [for_a, for_b, for_c], alpha, beta } = *self;
        let small = |seed: usize| {
            move |i: usize, j: usize| ((i * 31 + j * seed + i * j / 3) % 9) as f32 - 4.0
        };
        let (a, b, c) = (small(17), small(23), small(29));
        let unless_zero =
            |factor: f32, element: f32| if factor == 0.0 { f32::NAN } else { element };
        let naive = |i, j| alpha * (0..k).map(|p| a(i, p) * b(p, j)).sum::<f32>() + beta * c(i, j);
        [
            Operand::new([m, k], for_a, |i, j| unless_zero(alpha, a(i, j))),
            Operand::new([k, n], for_b, b),
            Operand::new([m, n], for_c, |i, j| unless_zero(beta, c(i, j))),
            Operand::new([m, n], for_c, naive),
        ]
    }

    /// Runs it unpinned and with each instance that applies, as far as `wanted`, and gives those that apply.
    pub fn check<T: Real>(
        &self,
        rt: &Runtime,
        place: Place,
        wanted: impl Fn(Option<Cut>) -> bool,
    ) -> Result<Vec<Cut>> {
        let [a, b, c, expected] = self.operands::<T>();
        let (alpha, a, b, beta) =
            (T::from(self.alpha), a.on(rt)?.1, b.on(rt)?.1, T::from(self.beta));
        let cuts = gemm::task(alpha, &a, &b, beta, &c.on(rt)?.1).on(place).cuts(rt)?;
        let mut results = Vec::new();
        for cut in cuts.iter().copied().map(Some).chain([None]).filter(|&cut| wanted(cut)) {
            let (buffer, c) = c.on(rt)?;
            let task = gemm::task(alpha, &a, &b, beta, &c).on(place);
            cut.into_iter().fold(task, |task, cut| task.pin(cut)).launch(rt)?;
            results.push((cut, buffer));
        }
        for (cut, buffer) in results {
            expected.assert_equals(&buffer.read()?, &(std::any::type_name::<T>(), cut, self));
        }
        Ok(cuts)
    }
}
