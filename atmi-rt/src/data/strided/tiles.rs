//! A matrix, cut into tiles.

use super::{Matrix, Strided};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::Runtime;
use atmi_kernel::Order;
use bytemuck::{Pod, Zeroable};
use std::ops::{Index, Range};
use std::sync::Arc;

/// A matrix as a grid of [`Matrix`] tiles. `&tiles[(i, j)]` is the one in tile row `i` and tile
/// column `j`.
pub type Tiles<T> = Tiled<'static, T>;

/// [`Tiles`], or the tiles of a matrix that is borrowed for a [`Scope`](crate::Scope).
///
/// Tiles in the last row and column are smaller if the size does not divide the matrix. Clones
/// share the tiles.
pub struct Tiled<'scope, T> {
    /// By tile row.
    tiles: Arc<Vec<Option<Strided<'scope, T, 2>>>>,
    extents: [usize; 2],
    size: [usize; 2],
    counts: [usize; 2],
}

impl<'scope, T> Strided<'scope, T, 2> {
    /// Views of `height` rows and `width` columns that cover it, with no copy.
    ///
    /// # Panics
    ///
    /// If `height` or `width` is zero.
    #[track_caller]
    pub fn tiles(&self, height: usize, width: usize) -> Tiled<'scope, T> {
        let tile = |_, [rows, columns]: [Range<usize>; 2]| Ok(Some(self.view(rows, columns)));
        match Tiled::from_fn(self.extents(), [height, width], tile) {
            Ok(tiles) => tiles,
            Err(error) => panic!("{error}"),
        }
    }
}

impl Runtime {
    /// A matrix of zeros with those `extents`, of which each tile of `size` is a contiguous buffer
    /// of its own. Tiles for which `stored(i, j)` is false are left out and take no memory, so
    /// `|i, j| i >= j` gives a lower triangle.
    pub fn zeroed_tiles<T: Zeroable + Send + Sync + 'static>(
        &self,
        extents: [usize; 2],
        size: [usize; 2],
        order: Order,
        mut stored: impl FnMut(usize, usize) -> bool,
    ) -> Result<Tiles<T>> {
        Tiles::from_fn(extents, size, |(i, j), ranges| {
            let [rows, columns] = ranges.map(|range| range.len());
            let tile = || -> Result<Matrix<T>> {
                self.zeroed(rows.saturating_mul(columns))?.matrix(rows, columns, order)
            };
            stored(i, j).then(tile).transpose()
        })
    }
}

impl<'scope, T> Tiled<'scope, T> {
    /// A matrix with those `extents`, of tiles of `size` that `tile` gives or leaves out. It is
    /// told each one's place, and the rows and columns of the matrix that it stands for.
    pub fn from_fn(
        extents: [usize; 2],
        size: [usize; 2],
        mut tile: impl FnMut((usize, usize), [Range<usize>; 2]) -> Result<Option<Strided<'scope, T, 2>>>,
    ) -> Result<Self> {
        if size.contains(&0) {
            return Err(Error::invalid(format!("a tile of {size:?} has no elements")));
        }
        let counts = [0, 1].map(|axis| extents[axis].div_ceil(size[axis]));
        let count = counts[0].saturating_mul(counts[1]);
        let (mut tiles, mut latest) = (Vec::<Option<Strided<'scope, T, 2>>>::new(), None);
        tiles.try_reserve_exact(count).map_err(|_| {
            Error::new(ErrorKind::OutOfMemory, format!("cannot allocate {counts:?} tiles"))
        })?;
        let grid = Tiled { tiles: Arc::default(), extents, size, counts };
        for (i, j) in (0..count).map(|at| grid.place(at)) {
            let ranges = grid.ranges(i, j);
            let (wanted, mut tile) =
                (ranges.clone().map(|range| range.len()), tile((i, j), ranges)?);
            if let Some(found) = tile.as_ref().map(|it| it.extents()).filter(|it| *it != wanted) {
                let message = format!("tile ({i}, {j}) has the extents {found:?}, not {wanted:?}");
                return Err(Error::invalid(message));
            }
            if let Some(tile) = &mut tile {
                // Tiles in buffers of their own mostly lie alike.
                let earlier = latest.replace(tiles.len()).and_then(|at| tiles[at].as_ref());
                earlier.inspect(|earlier| tile.raw.share_strides(&earlier.raw));
            }
            tiles.push(tile);
        }
        Ok(Tiled { tiles: Arc::new(tiles), ..grid })
    }

    fn place(&self, at: usize) -> (usize, usize) {
        (at / self.counts[1], at % self.counts[1])
    }

    /// The rows and columns of the whole matrix.
    pub fn extents(&self) -> [usize; 2] {
        self.extents
    }

    /// The rows and columns of a full tile.
    pub fn tile_size(&self) -> [usize; 2] {
        self.size
    }

    /// How many rows and columns of tiles it has.
    pub fn counts(&self) -> [usize; 2] {
        self.counts
    }

    /// The rows and columns of the matrix that a tile stands for.
    pub fn ranges(&self, i: usize, j: usize) -> [Range<usize>; 2] {
        [(0, i), (1, j)].map(|(axis, at)| {
            let edge = |at: usize| at.saturating_mul(self.size[axis]).min(self.extents[axis]);
            edge(at)..edge(at.saturating_add(1))
        })
    }

    /// A tile, unless it is left out or out of bounds.
    #[inline]
    pub fn get(&self, i: usize, j: usize) -> Option<&Strided<'scope, T, 2>> {
        let exists = i < self.counts[0] && j < self.counts[1];
        exists.then(|| self.tiles[i * self.counts[1] + j].as_ref())?
    }

    /// The tiles that are not left out, each with its place, a row of tiles at a time.
    pub fn iter(&self) -> impl Iterator<Item = ((usize, usize), &Strided<'scope, T, 2>)> {
        self.tiles
            .iter()
            .enumerate()
            .filter_map(|(at, tile)| Some((self.place(at), tile.as_ref()?)))
    }

    /// The tiles of the transposed matrix, with no copy.
    pub fn transposed(&self) -> Self {
        let swapped = |[rows, columns]: [usize; 2]| [columns, rows];
        let tile = |(i, j), _| Ok(self.get(j, i).map(Strided::transposed));
        Self::from_fn(swapped(self.extents), swapped(self.size), tile).expect("these tiles fit")
    }
}

impl<T: Pod + Send + Sync> Tiled<'_, T> {
    /// Launches a task for each tile, which copies its part of `source` into it.
    pub fn copy_from(&self, runtime: &Runtime, source: &Strided<'_, T, 2>) -> Result<()> {
        self.with_parts(source, |tile, part| tile.copy_from(part).launch(runtime).map(drop))
    }

    /// Launches a task for each tile, which copies it into its part of `target`. Where a tile is
    /// left out, `target` stays as it is.
    pub fn copy_to(&self, runtime: &Runtime, target: &Strided<'_, T, 2>) -> Result<()> {
        self.with_parts(target, |tile, part| part.copy_from(tile).launch(runtime).map(drop))
    }

    fn with_parts(
        &self,
        matrix: &Strided<'_, T, 2>,
        each: impl Fn(&Strided<'_, T, 2>, &Strided<'_, T, 2>) -> Result<()>,
    ) -> Result<()> {
        if matrix.extents() != self.extents {
            return Err(Error::invalid(format!(
                "the matrix has the extents {:?} and the tiles {:?}",
                matrix.extents(),
                self.extents
            )));
        }
        self.iter().try_for_each(|((i, j), tile)| {
            let [rows, columns] = self.ranges(i, j);
            each(tile, &matrix.view(rows, columns))
        })
    }
}

impl<'scope, T> Index<(usize, usize)> for Tiled<'scope, T> {
    type Output = Strided<'scope, T, 2>;

    #[inline]
    #[track_caller]
    fn index(&self, (i, j): (usize, usize)) -> &Self::Output {
        match self.get(i, j) {
            Some(tile) => tile,
            None => panic!("tile ({i}, {j}) is left out, or is not among {:?}", self.counts),
        }
    }
}

impl<T> Clone for Tiled<'_, T> {
    fn clone(&self) -> Self {
        Tiled { tiles: self.tiles.clone(), ..*self }
    }
}

impl<T> std::fmt::Debug for Tiled<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Tiles<{}>{:?} of {:?}", std::any::type_name::<T>(), self.extents, self.size)
    }
}
