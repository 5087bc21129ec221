//! The matrix that is factorised, and the check of its factor.

use crate::{hash, unit};
use anyhow::{Result, ensure};
use atmi::{Buffer, Order, Runtime, Tiles};

/// Where the numbers come from. The peers on the CPU and on the GPU differ in that.
#[derive(Clone, Copy)]
pub enum Source {
    /// With a seed.
    Cpu(u64),
    Gpu,
}

/// A symmetric matrix with a dominant diagonal. Row `size` is the vector of the check.
#[derive(Clone, Copy)]
pub struct Formula {
    pub source: Source,
    pub size: usize,
    pub tile: usize,
}

impl Formula {
    fn element(&self, row: usize, column: usize) -> f64 {
        let (size, row, column) = (self.size as u64, row as u64, column as u64);
        let bits = match self.source {
            Source::Cpu(seed) => hash::random(seed, row * size + column),
            Source::Gpu => [1, column, 1].into_iter().fold(row, crate::gpu_hash::mix),
        };
        unit(bits) + if row == column { size as f64 } else { 0.0 }
    }
}

/// Tile `(i, j)`, with zeros above the matrix's diagonal.
#[atmi::kernel(cpu)]
pub fn generate(formula: Formula, (i, j): (usize, usize), #[out] tile: &mut [f64]) {
    let side = formula.tile;
    for (column, elements) in (j * side..).zip(tile.chunks_exact_mut(side)) {
        for (row, element) in (i * side..).zip(elements) {
            *element = if row >= column { formula.element(row, column) } else { 0.0 };
        }
    }
}

/// `y += tile x`, or the same with its transpose.
#[atmi::kernel(cpu)]
fn add_product(transposed: bool, tile: &[f64], x: &[f64], y: &mut [f64]) {
    for (index, column) in tile.chunks_exact(x.len()).enumerate() {
        if transposed {
            y[index] += column.iter().zip(x).map(|(a, x)| a * x).sum::<f64>();
        } else {
            y.iter_mut().zip(column).for_each(|(y, a)| *y += a * x[index]);
        }
    }
}

/// The tiles of the lower triangle, each contiguous and in column order.
pub struct Problem {
    rt: Runtime,
    pub formula: Formula,
    /// Row by row.
    stored: Vec<Buffer<f64>>,
    x: Vec<f64>,
    /// The matrix times `x`.
    product: Vec<f64>,
}

impl Problem {
    pub fn new(rt: &Runtime, formula: Formula) -> Result<Problem> {
        let Formula { size, tile, .. } = formula;
        ensure!(size.is_multiple_of(tile), "tile must divide size");
        let count = size / tile;
        let stored = Vec::from_iter((0..count * (count + 1) / 2).map(|_| aligned(rt, formula)));
        let x = Vec::from_iter((0..size).map(|index| formula.element(size, index)));
        let mut this = Problem { rt: rt.clone(), formula, stored, x, product: Vec::new() };
        this.reset()?;
        let (lower, upper) = (this.times(false, &this.x)?, this.times(true, &this.x)?);
        let whole = |i: usize| lower[i] + upper[i] - formula.element(i, i) * this.x[i];
        this.product = (0..size).map(whole).collect();
        Ok(this)
    }

    /// The tiles along a side.
    pub fn count(&self) -> usize {
        self.formula.size / self.formula.tile
    }

    pub fn at(&self, i: usize, j: usize) -> &Buffer<f64> {
        &self.stored[i * (i + 1) / 2 + j]
    }

    /// Row by row.
    pub fn positions(&self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.count()).flat_map(|i| (0..=i).map(move |j| (i, j)))
    }

    pub fn tiles(&self) -> Result<Tiles<f64>> {
        let Formula { size, tile, .. } = self.formula;
        let matrix = |i, j| self.at(i, j).matrix(tile, tile, Order::ColumnMajor);
        Ok(Tiles::from_fn([size; 2], [tile; 2], |(i, j), _| {
            (i >= j).then(|| matrix(i, j)).transpose()
        })?)
    }

    /// Launches the tasks that make the matrix anew.
    pub fn reset(&self) -> Result<()> {
        for (i, j) in self.positions() {
            generate::launch(&self.rt, self.formula, (i, j), self.at(i, j))?;
        }
        Ok(())
    }

    /// The stored triangle, or its transpose, times `x`.
    fn times(&self, transposed: bool, x: &[f64]) -> Result<Vec<f64>> {
        let (rt, tile) = (&self.rt, self.formula.tile);
        let (x, y) = (rt.buffer(x.to_vec()), rt.zeroed(x.len())?);
        for (i, j) in self.positions() {
            let (to, from) = if transposed { (j * tile, i * tile) } else { (i * tile, j * tile) };
            let (x, y) = (x.slice(from..from + tile), y.slice(to..to + tile));
            add_product::launch(rt, transposed, self.at(i, j), &x, &y)?;
        }
        Ok(y.read()?.to_vec())
    }

    /// Fails unless `|A x - L Lᵀ x| / |A x|` is below `limit`.
    pub fn check(&self, limit: f64) -> Result<()> {
        let got = self.times(false, &self.times(true, &self.x)?)?;
        let error: f64 = got.iter().zip(&self.product).map(|(a, b)| (a - b).powi(2)).sum();
        let residual = (error / self.product.iter().map(|a| a * a).sum::<f64>()).sqrt();
        ensure!(residual < limit, "the residual is {residual:e}, not below {limit:e}");
        Ok(())
    }

    /// Of the bits of every stored element.
    pub fn checksum(&self) -> Result<u64> {
        self.stored.iter().try_fold(0, |sum, tile| {
            Ok(tile.read()?.iter().map(|element| element.to_bits()).fold(sum, hash::fold))
        })
    }
}

/// A tile that starts on a cache line where it is used, as the peers' tiles do.
fn aligned(rt: &Runtime, Formula { source, tile, .. }: Formula) -> Buffer<f64> {
    let elements = vec![0.0; tile * tile + 7];
    let start = match source {
        Source::Cpu(_) => elements.as_ptr().align_offset(64),
        // A GPU aligns the start of each buffer.
        Source::Gpu => 0,
    };
    rt.buffer(elements).slice(start..start + tile * tile)
}
