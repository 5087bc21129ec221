//! Products with more than one block along each axis, packed and in place. `atmi-blas` tests the rest.

use super::*;

/// A matrix with lines that are `padding` apart, in a buffer whose other elements are NaN.
struct Padded<T> {
    elements: Vec<T>,
    shape: (usize, usize),
    strides: [usize; 2],
}

impl<T: Copy + From<f32>> Padded<T> {
    fn new(
        shape @ (rows, columns): (usize, usize),
        (by_rows, padding): (bool, usize),
        element: impl Fn(usize, usize) -> f32,
    ) -> Self {
        let strides = if by_rows { [columns + padding, 1] } else { [1, rows + padding] };
        let mut elements = vec![f32::NAN.into(); rows * strides[0] + columns * strides[1]];
        for (i, j) in (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j))) {
            elements[i * strides[0] + j * strides[1]] = element(i, j).into();
        }
        Padded { elements, shape, strides }
    }

    fn view(&mut self) -> MatMut<'_, T> {
        let ((rows, columns), [down, across]) = (self.shape, self.strides.map(usize::cast_signed));
        // SAFETY: the elements are inside the buffer, and distinct.
        unsafe {
            MatMut::from_raw_parts_mut(self.elements.as_mut_ptr(), rows, columns, down, across)
        }
    }
}

fn check<T: Routines + Copy + From<f32> + Into<f64>>() {
    let small = |i: usize, j: usize| ((i * 31 + j * 17 + i * j / 3) % 9) as f32 - 4.0;
    let layouts = [(false, 0), (false, 900), (true, 0), (true, 900)];
    for (m, n, k) in [(3, 1031, 256), (259, 3, 511), (401, 9, 130), (263, 171, 2), (61, 19, 1)] {
        let sums = Vec::from_iter(
            (0..m * n)
                .map(|at| (0..k).map(|l| small(at % m, l) * small(l, at / m + 1)).sum::<f32>()),
        );
        for (round, beta) in [0.0, 0.5, 1.0, 0.0].into_iter().enumerate() {
            let mut a = Padded::<T>::new((m, k), layouts[round], small);
            let mut b = Padded::<T>::new((k, n), layouts[(round + k) % 4], |l, j| small(l, j + 1));
            let old = |i, j| if beta == 0.0 { f32::NAN } else { small(i, j) };
            let mut c = Padded::<T>::new((m, n), (false, round), old);
            T::gemm(2.0.into(), a.view().rb(), b.view().rb(), beta.into(), c.view());

            let new = |i, j| 2.0 * sums[i + j * m] + beta * small(i, j);
            let expected = Padded::<f64>::new((m, n), (false, round), new).elements;
            for (at, (&got, expected)) in c.elements.iter().zip(expected).enumerate() {
                let is_right = got.into() == expected || got.into().is_nan() && expected.is_nan();
                assert!(is_right, "element {at} of {m} by {n} by {k}, in round {round}");
            }
        }
    }
}

#[test]
fn blocks_of_f32() {
    check::<f32>();
}

#[test]
fn blocks_of_f64() {
    check::<f64>();
}
