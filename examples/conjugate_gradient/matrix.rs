//! A sparse matrix on the host.

/// A square matrix in compressed rows.
#[derive(Clone, Default)]
pub struct Sparse {
    /// Where each row begins and ends in the other two.
    pub rows: Vec<[u32; 2]>,
    /// The column of each entry.
    pub columns: Vec<u32>,
    /// Its value.
    pub values: Vec<f64>,
}

impl Sparse {
    /// Poisson's equation on a square of `side` by `side` points, with the five-point stencil.
    pub fn poisson(side: usize) -> Sparse {
        let mut matrix = Sparse::default();
        for point in 0..side * side {
            let (x, y) = (point % side, point / side);
            let stencil = [
                (y > 0).then(|| (point - side, -1.0)),
                (x > 0).then(|| (point - 1, -1.0)),
                Some((point, 4.0)),
                (x + 1 < side).then_some((point + 1, -1.0)),
                (y + 1 < side).then_some((point + side, -1.0)),
            ];
            matrix.push_row(stencil.into_iter().flatten());
        }
        matrix
    }

    /// Adds a row, given as columns and values. All rows together have fewer than 2^32 entries.
    pub fn push_row(&mut self, entries: impl Iterator<Item = (usize, f64)>) {
        let start = self.values.len() as u32;
        for (column, value) in entries {
            self.columns.push(column as u32);
            self.values.push(value);
        }
        self.rows.push([start, self.values.len() as u32]);
    }

    /// A right-hand side with no pattern, so that it has a part along every eigenvector.
    pub fn right_hand_side(&self) -> Vec<f64> {
        (1..=self.rows.len()).map(|row| (1e4 * (row as f64).sin()).fract()).collect()
    }

    /// The length of `b - A x` over that of `b`, by plain loops.
    pub fn residual(&self, x: &[f64], b: &[f64]) -> f64 {
        let misses = self.rows.iter().zip(b).map(|(&[start, end], b)| {
            let terms = (start as usize..end as usize)
                .map(|entry| self.values[entry] * x[self.columns[entry] as usize]);
            (b - terms.sum::<f64>()).powi(2)
        });
        (misses.sum::<f64>() / b.iter().map(|b| b * b).sum::<f64>()).sqrt()
    }
}
