//! The tiled Cholesky factorisation.

use crate::tile::{gemm, potrf, syrk, trsm};
use crate::{Real, Step};
use atmi::{Error, Result, Runtime, Task, Tiled};

/// Why a Cholesky factorisation failed. [`Error::downcast_ref`] gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the matrix is not positive definite, or not finite, at row and column {column}")]
#[non_exhaustive]
pub struct NotPositiveDefinite {
    /// The first column, from 0, whose pivot is not positive and finite. The rows and columns
    /// before it make a positive definite matrix.
    pub column: usize,
}

/// Launches the tasks that replace the lower triangle of a symmetric positive definite matrix with
/// `L`, such that it equals `L Lᵀ`. The task that it gives is done when they all are.
///
/// What lies above the diagonal is neither read nor written, and tiles there may be left out. Pass
/// a [`TaskGroup`](atmi::TaskGroup) for `runtime` to choose the place.
///
/// # Errors
///
/// It launches nothing unless the matrix and its tile size are square, and every tile of the lower
/// triangle is there. The task fails with [`NotPositiveDefinite`] if the matrix is not, or if it
/// has a NaN or an infinity. The tiles that depend on that column are then poisoned.
pub fn cholesky<T: Real>(runtime: &Runtime, a: &Tiled<'_, T>) -> Result<Task<()>> {
    check(a).map_err(|problem| Error::invalid(format!("`cholesky` needs {problem}")))?;
    let ([count, _], [side, _]) = (a.counts(), a.tile_size());
    let mut last = None;
    for step in Step::all(count) {
        let (to, rank) = (&a[step.output()], step.priority());
        last = Some(match step {
            Step::Potrf { k } => potrf::task(k * side, to).priority(rank).launch(runtime),
            Step::Trsm { k, .. } => trsm::task(&a[(k, k)], to).priority(rank).launch(runtime),
            Step::Syrk { j, k } => syrk::task(&a[(j, k)], to).priority(rank).launch(runtime),
            Step::Gemm { i, j, k } => {
                gemm::task(&a[(i, k)], &a[(j, k)], to).priority(rank).launch(runtime)
            }
        }?);
    }
    // The last step depends on all others.
    last.map_or_else(|| runtime.all_of(&[]), Ok)
}

fn check<T>(a: &Tiled<'_, T>) -> Result<(), String> {
    for (what, [rows, columns]) in [("matrix", a.extents()), ("tile size", a.tile_size())] {
        if rows != columns {
            return Err(format!("a square {what}, not one of {rows} by {columns}"));
        }
    }
    let mut lower = (0..a.counts()[0]).flat_map(|i| (0..=i).map(move |j| (i, j)));
    match lower.find(|&(i, j)| a.get(i, j).is_none()) {
        Some(place) => Err(format!("tile {place:?}, which is left out")),
        None => Ok(()),
    }
}
