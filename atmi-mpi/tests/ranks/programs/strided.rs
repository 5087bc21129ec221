//! The steps with matrices, volumes and tiles.

use super::{BUFFERS, LEN, Part, Twin, mixed};
use atmi::{Matrix, MatrixMut, Order, Result};

/// Of a buffer that is seen as a matrix.
const COLUMNS: usize = 64;

#[atmi::kernel(cpu)]
fn stir_matrix(mut a: MatrixMut<u64>) {
    a.iter_mut(Order::RowMajor).for_each(stir_volume);
}

#[atmi::kernel(cpu)]
fn stir_volume(
    #[each]
    #[volume]
    element: &mut u64,
) {
    *element = mixed(7, *element, &[], 0);
}

/// The rows of a block of that matrix.
fn rows(buffer: usize, [top, left]: [usize; 2], [height, width]: [usize; 2]) -> Vec<Part> {
    let firsts = (top..top + height).map(|row| row * COLUMNS + left);
    firsts.map(|first| Part(buffer, first..first + width)).collect()
}

impl Twin<'_> {
    fn corner(&mut self) -> [usize; 2] {
        [0; 2].map(|_| self.random.usize(..30))
    }

    fn block(&self, buffer: usize, [i, j]: [usize; 2], size: [usize; 2]) -> Result<Matrix<u64>> {
        let matrix = self.buffers[buffer].matrix(LEN / COLUMNS, COLUMNS, Order::RowMajor)?;
        Ok(matrix.view(i..i + size[0], j..j + size[1]))
    }

    /// One task gives each element of `to` the changed value of one in `from`, or fails as a whole.
    fn map(&mut self, from: &[Part], to: &[Part], change: fn(&mut u64)) {
        let runs = from.iter().all(|row| self.get(row).is_some());
        for (from, to) in from.iter().zip(to) {
            let mut values = self.get(from).filter(|_| runs);
            values.iter_mut().flatten().for_each(change);
            self.set(to, values);
        }
    }

    pub fn stir_matrix(&mut self) -> Result<()> {
        let (buffer, corner, size) = (self.random.usize(..BUFFERS), self.corner(), [5, 20]);
        stir_matrix::launch(self.rt, &self.block(buffer, corner, size)?)?;
        let rows = rows(buffer, corner, size);
        self.map(&rows, &rows, stir_volume);
        Ok(())
    }

    pub fn stir_volume(&mut self) -> Result<()> {
        let (buffer, plane) = (self.random.usize(..BUFFERS), self.random.usize(..3));
        let (top, left) = (self.random.usize(..6), self.random.usize(..30));
        let volume = self.buffers[buffer].volume(5, 8, COLUMNS, Order::RowMajor)?;
        let view = volume.view(plane..plane + 3, top..top + 2, left..left + 9);
        stir_volume::launch(self.rt, &view.transposed())?;
        let planes = (plane..plane + 3).map(|plane| rows(buffer, [8 * plane + top, left], [2, 9]));
        let rows = Vec::from_iter(planes.flatten());
        self.map(&rows, &rows, stir_volume);
        Ok(())
    }

    /// The tiles have owners of their own, and are dropped while their tasks are unfinished.
    pub fn copy_through_tiles(&mut self) -> Result<()> {
        let [Part(from, _), Part(to, _), _] = self.parts();
        let (corners, size, tile) = ([self.corner(), self.corner()], [6, 20], [3, 10]);
        let owners = [[0; 2]; 2].map(|row| row.map(|_| self.random.usize(..self.rt.ranks())));
        let owner = |i: usize, j: usize| Some(owners[i][j]);
        let tiles = self.rt.distributed_tiles::<u64, _>(size, tile, Order::ColumnMajor, owner)?;
        tiles.copy_from(self.rt, &self.block(from, corners[0], size)?)?;
        tiles.copy_to(self.rt, &self.block(to, corners[1], size)?)?;
        for [i, j] in [[0, 0], [0, 10], [3, 0], [3, 10]] {
            let [source, target] = corners.map(|[top, left]| [top + i, left + j]);
            self.map(&rows(from, source, tile), &rows(to, target, tile), |_| ());
        }
        Ok(())
    }
}
