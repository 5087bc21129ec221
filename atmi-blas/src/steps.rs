//! The tile loop of a Cholesky factorisation, apart from any kernel or way to launch it.

use std::ops::Range;

/// The last columns, whose tiles take their updates in turn. Tile by tile, they would end in a few
/// long chains, with the other cores idle.
const TAIL: usize = 6;

/// One task of a tiled Cholesky factorisation. Tiles are named by row and column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Step {
    /// Factorises `(k, k)`.
    Potrf {
        /// The column.
        k: usize,
    },
    /// Solves `(i, k)` against `(k, k)`.
    Trsm {
        /// The row, below `k`.
        i: usize,
        /// The column.
        k: usize,
    },
    /// Subtracts from `(j, j)` the product of `(j, k)` and its transpose.
    Syrk {
        /// The column that is updated.
        j: usize,
        /// A finished column, left of `j`.
        k: usize,
    },
    /// Subtracts from `(i, j)` the product of `(i, k)` and the transpose of `(j, k)`.
    Gemm {
        /// The row, below `j`.
        i: usize,
        /// The column that is updated.
        j: usize,
        /// A finished column, left of `j`.
        k: usize,
    },
}

impl Step {
    /// The steps for `tiles` by `tiles` tiles, in the order in which to launch them.
    ///
    /// It finishes one tile before it starts the next, which keeps few tiles in use: a GPU that
    /// holds half of them fetches each about once.
    pub fn all(tiles: usize) -> impl Iterator<Item = Step> {
        let tail = tiles.saturating_sub(TAIL);
        let places =
            move |columns: Range<usize>| columns.flat_map(move |j| (j..tiles).map(move |i| (i, j)));
        let by_tile = places(0..tail).flat_map(|(i, j)| (0..=j).map(move |k| Step::at(i, j, k)));
        let in_turn =
            move |k: usize| places(k.max(tail)..tiles).map(move |(i, j)| Step::at(i, j, k));
        by_tile.chain((0..tiles).flat_map(in_turn))
    }

    /// What column `k` does to tile `(i, j)`.
    fn at(i: usize, j: usize, k: usize) -> Step {
        match (i == j, j == k) {
            (true, true) => Step::Potrf { k },
            (false, true) => Step::Trsm { i, k },
            (true, false) => Step::Syrk { j, k },
            (false, false) => Step::Gemm { i, j, k },
        }
    }

    /// The tile that it writes.
    pub fn output(self) -> (usize, usize) {
        match self {
            Step::Potrf { k } => (k, k),
            Step::Trsm { i, k } => (i, k),
            Step::Syrk { j, .. } => (j, j),
            Step::Gemm { i, j, .. } => (i, j),
        }
    }

    /// The [priority](atmi::Launch::priority) to launch it with.
    pub fn priority(self) -> i32 {
        match self {
            Step::Potrf { .. } => 1,
            Step::Trsm { i, k } | Step::Syrk { j: i, k } => i32::from(i == k + 1),
            Step::Gemm { .. } => 0,
        }
    }
}
