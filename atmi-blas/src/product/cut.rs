//! The ways to cut a product up.

use std::fmt;

/// The threads of a work-group of [`Cut::Vector`].
pub const VECTOR_THREADS: usize = 256;
/// What one instruction loads.
pub const VECTOR_BYTES: usize = 16;
/// All that CUDA lets a kernel declare.
const MOST_LOCAL_BYTES: usize = 48 << 10;

/// The parameters of an instance of `gemm` or `gemv`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cut {
    /// The CPU's micro-kernels, on all the workers.
    Cpu,
    /// NVIDIA's library, where it is installed.
    Cublas,
    /// Our kernel for matrices.
    Tiled(Tiled),
    /// Our kernel for a product with one row or one column.
    Vector {
        /// How many of a work-group's 256 threads read along one line of the matrix: a power of two.
        lanes: usize,
        /// As in [`Tiled`].
        fill: usize,
    },
}

/// An instance of our kernel for matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tiled {
    /// What its code is generated for.
    pub tile: Tile,
    /// The inner dimension is split until each multiprocessor has about this many work-groups.
    pub fill: usize,
    /// Operands are first copied, unless they are aligned and contiguous along their outer
    /// dimension. One that is contiguous along neither is copied in any case.
    pub packs: bool,
    /// It was compiled at build time, for all GPUs. Others are compiled by NVRTC.
    pub is_built_in: bool,
}

/// The tile sizes at each level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    /// The rows and columns that a work-group makes, and the steps that it keeps in local memory.
    pub block: [u16; 3],
    /// The rows and columns that a thread makes.
    pub thread: [u8; 2],
    /// The work-groups that must fit one multiprocessor, which bounds their registers.
    pub resident: u8,
}

const fn tile(block: [u16; 3], thread: [u8; 2], resident: u8) -> Tile {
    Tile { block, thread, resident }
}

/// Only for `f32`.
pub const LARGE: Tile = tile([128, 128, 8], [8, 8], 2);
pub const MEDIUM: Tile = tile([64, 64, 16], [4, 4], 2);
pub const SMALL: Tile = tile([32, 32, 16], [4, 4], 4);

const FOR_F32: &[Tile] = &[
    tile([256, 128, 8], [16, 8], 1),
    tile([128, 128, 8], [8, 16], 2),
    tile([128, 128, 8], [8, 8], 2),
    tile([128, 128, 16], [8, 8], 1),
    tile([128, 64, 16], [8, 8], 3),
    tile([64, 128, 16], [8, 8], 3),
    tile([64, 64, 16], [8, 4], 4),
    tile([128, 32, 16], [8, 4], 4),
    tile([64, 32, 32], [4, 4], 4),
    tile([32, 64, 32], [4, 4], 4),
    tile([32, 32, 32], [4, 4], 6),
    tile([128, 16, 16], [4, 4], 4),
    tile([16, 128, 16], [4, 4], 4),
];

const FOR_F64: &[Tile] = &[
    tile([128, 128, 8], [8, 8], 1),
    tile([128, 64, 8], [8, 8], 2),
    tile([128, 64, 8], [8, 4], 2),
    tile([64, 64, 8], [8, 4], 4),
    tile([64, 32, 16], [4, 4], 4),
    tile([32, 64, 16], [4, 4], 4),
    tile([32, 32, 16], [4, 2], 4),
    tile([64, 16, 16], [4, 2], 4),
    tile([16, 64, 16], [2, 4], 4),
];

/// For elements of `size` bytes.
pub fn all(size: usize) -> Vec<Cut> {
    let generated = if size == size_of::<f32>() { FOR_F32 } else { FOR_F64 };
    let mut cuts = vec![Cut::Cpu, Cut::Cublas];
    for (tiles, is_built_in) in [(&[LARGE, MEDIUM, SMALL][..], true), (generated, false)] {
        for &tile in tiles {
            let fills = [0, 1, 2, 4].into_iter().filter(|&fill| fill <= tile.resident.into());
            cuts.extend(
                fills.map(|fill| Cut::Tiled(Tiled { tile, fill, packs: false, is_built_in })),
            );
        }
        // Packing pays only for large products, and so with large tiles.
        let largest = tiles.iter().find(|tile| !is_built_in || tile.is_built_in(size));
        cuts.extend(
            largest.map(|&tile| Cut::Tiled(Tiled { tile, fill: 0, packs: true, is_built_in })),
        );
    }
    for lanes in [4, 16, 64, 256] {
        cuts.extend([0, 2, 8].map(|fill| Cut::Vector { lanes, fill }));
    }
    cuts
}

impl Tile {
    pub(super) fn sizes(&self) -> ([usize; 3], [usize; 2]) {
        (self.block.map(usize::from), self.thread.map(usize::from))
    }

    /// Of a work-group.
    pub(super) fn threads(&self) -> usize {
        let ([rows, columns, _], [own_rows, own_columns]) = self.sizes();
        rows * columns / (own_rows * own_columns).max(1)
    }

    /// Two slabs of each operand, with their padding.
    pub(super) fn local_bytes(&self, size: usize) -> usize {
        let ([rows, columns, steps], _) = self.sizes();
        2 * steps * ((rows + columns) * size + 2 * VECTOR_BYTES) + VECTOR_BYTES
    }

    pub(super) fn is_built_in(&self, size: usize) -> bool {
        [MEDIUM, SMALL].contains(self) || *self == LARGE && size == size_of::<f32>()
    }

    /// What gemm.cuh asks of its parameters.
    pub(super) fn is_valid(&self, size: usize) -> bool {
        let (([rows, columns, steps], [own_rows, own_columns]), width) =
            (self.sizes(), VECTOR_BYTES / size);
        let are_vectors = [rows, columns, steps, own_rows, own_columns]
            .iter()
            .all(|&extent| extent.is_power_of_two() && extent >= width);
        are_vectors && self.resident > 0 && own_rows * own_columns * size <= 512 && {
            let (down, across) = (rows / own_rows, columns / own_columns);
            let warps_tile_it = down >= 4 && across >= 32 / down.min(8);
            let passes_are_lines = rows.max(columns).max(steps) / width <= down * across;
            warps_tile_it && passes_are_lines && self.local_bytes(size) <= MOST_LOCAL_BYTES
        }
    }
}

/// As in `128x64x16 by 8x8, 3 resident, fill 2`.
impl fmt::Debug for Cut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fill = match *self {
            Cut::Cpu => return f.write_str("CPU"),
            Cut::Cublas => return f.write_str("cuBLAS"),
            Cut::Vector { lanes, fill } => write!(f, "vector, {lanes} lanes").map(|()| fill)?,
            Cut::Tiled(Tiled { tile, fill, packs, is_built_in }) => {
                let Tile { block: [m, n, k], thread: [rows, columns], resident } = tile;
                f.write_str(if is_built_in { "built-in " } else { "" })?;
                write!(f, "{m}x{n}x{k} by {rows}x{columns}, {resident} resident")?;
                f.write_str(if packs { ", packed" } else { "" }).map(|()| fill)?
            }
        };
        if fill > 0 { write!(f, ", fill {fill}") } else { Ok(()) }
    }
}
