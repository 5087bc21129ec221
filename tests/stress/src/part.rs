//! Views, flat or not, that know which elements of the model they stand for.

use crate::op::Region;
use atmi::{Buffer, Matrix, Order, Volume};

#[derive(Clone)]
pub struct Part {
    pub region: Region,
    pub view: View,
}

#[derive(Clone)]
pub enum View {
    Flat(Buffer<u64>),
    Tile(Matrix<u64>),
    Volume(Volume<u64>),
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

    pub fn volume(&self) -> &Volume<u64> {
        let View::Volume(volume) = &self.view else { unreachable!("it was drawn as a volume") };
        volume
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
        let (start, extents) = (i * pitch + j, [1, extents[0], extents[1]]);
        let region = Region { start, extents, strides: [0, pitch, step], ..self.region };
        Part { region, view: View::Tile(tile) }
    }

    /// Of a whole buffer, seen as a volume with the extents `all`.
    pub fn block(&self, [all, first, extents, steps]: [[usize; 3]; 4]) -> Part {
        let volume = self.flat().volume(all[0], all[1], all[2], Order::RowMajor).unwrap();
        let range = |n: usize| first[n]..=first[n] + (extents[n] - 1) * steps[n];
        let view = View::Volume(volume.view(range(0), range(1), range(2)).step_by(steps));
        let pitches = [all[1] * all[2], all[2], 1];
        let start = (0..3).map(|n| first[n] * pitches[n]).sum();
        let strides = [0, 1, 2].map(|n| steps[n] * pitches[n]);
        Part { region: Region { start, extents, strides, ..self.region }, view }
    }

    /// Of a volume.
    pub fn plane(&self, axis: usize, index: usize) -> Part {
        let mut region = self.region;
        region.start += index * region.strides[axis];
        region.extents[axis] = 1;
        region.extents[..=axis].rotate_right(1);
        region.strides[..=axis].rotate_right(1);
        Part { region, view: View::Tile(self.volume().plane(axis, index)) }
    }

    pub fn transposed(self) -> Part {
        let (first_axis, view) = match self.view {
            View::Flat(_) => return self,
            View::Tile(matrix) => (1, View::Tile(matrix.transposed())),
            View::Volume(volume) => (0, View::Volume(volume.transposed())),
        };
        let mut region = self.region;
        region.extents[first_axis..].reverse();
        region.strides[first_axis..].reverse();
        Part { region, view }
    }
}
