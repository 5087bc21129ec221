//! A distributed matrix, and the check of its factor. No tile leaves its owner for either.

use anyhow::ensure;
use atmi::{MatrixMut, MatrixRef, Order, Result, Tiles, op};
use atmi_mpi::{Cluster, block_cyclic};

/// The matrix is symmetric, and positive definite because this falls off convexly.
fn element(row: usize, column: usize) -> f64 {
    1.0 / (1 + row.abs_diff(column)) as f64 + if row == column { 1.0 } else { 0.0 }
}

/// Only the lower triangle is stored.
#[atmi::kernel(cpu)]
fn generate(top: usize, left: usize, #[out] mut tile: MatrixMut<f64>) {
    for (index, column) in (left..).take(tile.columns()).enumerate() {
        for (row, stored) in (top..).zip(tile.column_mut(index)) {
            *stored = if row >= column { element(row, column) } else { 0.0 };
        }
    }
}

/// `y += tile x`, or the same with its transpose.
#[atmi::kernel(cpu)]
fn multiply(transposed: bool, tile: MatrixRef<f64>, x: &[f64], y: &mut [f64]) {
    for (index, column) in tile.lines(Order::ColumnMajor).enumerate() {
        match transposed {
            true => y[index] += x.iter().zip(column).map(|(x, a)| x * a).sum::<f64>(),
            false => y.iter_mut().zip(column).for_each(|(y, a)| *y += x[index] * a),
        }
    }
}

/// A matrix in tiles, block-cyclic over the ranks.
pub struct Problem<'a> {
    rt: &'a Cluster,
    /// The lower triangle.
    pub tiles: Tiles<f64>,
    probe: Vec<f64>,
    /// The matrix times `probe`.
    expected: Vec<f64>,
}

impl<'a> Problem<'a> {
    /// A matrix of `size` rows, in tiles of `side`.
    pub fn new(rt: &'a Cluster, size: usize, side: usize) -> Result<Self> {
        let owner = block_cyclic(rt.grid());
        let lower = |i, j| (i >= j).then(|| owner(i, j));
        let tiles = rt.distributed_tiles([size; 2], [side; 2], Order::ColumnMajor, lower)?;
        let probe = Vec::from_iter((0..size).map(|index| (index as f64).sin() + 0.5));
        let mut this = Problem { rt, tiles, probe, expected: Vec::new() };
        this.reset()?;
        let [below, above] = [false, true].map(|transposed| this.times(transposed, &this.probe));
        let both = below?.into_iter().zip(above?).zip(&this.probe);
        this.expected = both.map(|((below, above), x)| below + above - element(0, 0) * x).collect();
        Ok(this)
    }

    /// Makes the matrix anew.
    pub fn reset(&self) -> Result<()> {
        for ((i, j), tile) in self.tiles.iter() {
            let [rows, columns] = self.tiles.ranges(i, j);
            generate::launch(self.rt, rows.start, columns.start, tile)?;
        }
        self.rt.wait_all()
    }

    /// The stored triangle, or its transpose, times `x`. Each rank sums over its own tiles.
    fn times(&self, transposed: bool, x: &[f64]) -> Result<Vec<f64>> {
        let (rt, x) = (self.rt, self.rt.buffer(x.to_vec()));
        let sums = rt.reduction::<f64, op::Add>(x.len())?;
        for ((i, j), tile) in self.tiles.iter() {
            let [rows, columns] = self.tiles.ranges(i, j);
            let (from, to) = if transposed { (rows, columns) } else { (columns, rows) };
            multiply::launch(rt, transposed, tile, &x.slice(from), &sums.beside(tile).slice(to))?;
        }
        sums.combine_into(&x)?;
        x.into_vec()
    }

    /// Gives `|A x - L Lᵀ x| / |A x|` once the tiles hold `L`, and fails if that is too large.
    pub fn check(&self) -> anyhow::Result<f64> {
        let found = self.times(false, &self.times(true, &self.probe)?)?;
        let pairs = found.iter().zip(&self.expected);
        let error = pairs.fold(0.0, |norm: f64, (found, expected)| norm.hypot(found - expected));
        let residual = error / self.expected.iter().copied().fold(0.0, f64::hypot);
        ensure!(residual < 1e-12, "the factor is wrong: its residual is {residual:e}");
        Ok(residual)
    }
}
