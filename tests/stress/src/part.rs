//! Views, flat or not, that know which elements of the model they stand for.

use crate::op::Region;
use atmi::{Buffer, Matrix, Order};

#[derive(Clone)]
pub struct Part {
    pub region: Region,
    pub view: View,
}

#[derive(Clone)]
pub enum View {
    Flat(Buffer<u64>),
    Tile(Matrix<u64>),
}

impl Part {
    pub fn whole(index: usize, buffer: Buffer<u64>) -> Part {
        Part { region: Region::flat(index, 0, buffer.len()), view: View::Flat(buffer) }
    }

    pub fn flat(&self) -> &Buffer<u64> {
        let View::Flat(buffer) = &self.view else { unreachable!("it was drawn as flat") };
        buffer
    }

    pub fn tile(&self) -> &Matrix<u64> {
        let View::Tile(matrix) = &self.view else { unreachable!("it was drawn as a tile") };
        matrix
    }

    /// Of a whole buffer.
    pub fn slice(&self, start: usize, len: usize) -> Part {
        let view = View::Flat(self.flat().slice(start..start + len));
        Part { region: Region::flat(self.region.buffer, start, len), view }
    }

    /// Of a whole buffer, seen as rows of `pitch` elements. It takes every `step`th column.
    pub fn cut(&self, pitch: usize, [i, j]: [usize; 2], extents: [usize; 2], step: usize) -> Part {
        let rows = self.flat().len() / pitch;
        let all = self.flat().slice(..rows * pitch).matrix(rows, pitch, Order::RowMajor).unwrap();
        let tile = all.view(i..i + extents[0], j..=j + (extents[1] - 1) * step).step_by([1, step]);
        let region =
            Region { start: i * pitch + j, extents, strides: [pitch, step], ..self.region };
        Part { region, view: View::Tile(tile) }
    }

    pub fn transposed(mut self) -> Part {
        self.region.extents.reverse();
        self.region.strides.reverse();
        Part { region: self.region, view: View::Tile(self.tile().transposed()) }
    }

    pub fn overlaps(&self, other: &Part) -> bool {
        self.region.buffer == other.region.buffer && {
            let mut own = Vec::from_iter(self.region.indices());
            own.sort_unstable();
            other.region.indices().any(|at| own.binary_search(&at).is_ok())
        }
    }
}
