//! The method as tasks: three for each iteration, with no wait between them.

use super::iteration::{descend, multiply, start, turn};
use super::matrix::Sparse;
use atmi::{Buffer, Runtime};

/// The method stops when the residual is this much shorter than the right-hand side.
pub const TOLERANCE: f64 = 1e-10;
/// Iterations between two looks at the residual. Each look waits for the device.
const BETWEEN_LOOKS: usize = 25;

/// A system `A x = b` on a runtime.
pub struct Solver<'a> {
    rt: &'a Runtime,
    rows: Buffer<[u32; 2]>,
    columns: Buffer<u32>,
    values: Buffer<f64>,
    b: Buffer<f64>,
    b_b: f64,
    /// The solution so far.
    pub x: Buffer<f64>,
    vectors: [Buffer<f64>; 3],
    scalars: [Buffer<f64>; 3],
}

/// How far the method came.
pub struct Progress {
    /// Those that were launched.
    pub iterations: usize,
    /// Relative to the right-hand side. It is NaN if the matrix is not positive definite.
    pub residual: f64,
}

impl<'a> Solver<'a> {
    /// The tasks run wherever `rt` puts them. Pass a task group to choose a place.
    pub fn new(rt: &'a Runtime, matrix: Sparse, b: Vec<f64>) -> Self {
        let zeros = |len| rt.buffer(vec![0.0; len]);
        Solver {
            rt,
            rows: rt.buffer(matrix.rows),
            columns: rt.buffer(matrix.columns),
            values: rt.buffer(matrix.values),
            x: zeros(b.len()),
            vectors: [b.len(); 3].map(zeros),
            scalars: [1; 3].map(zeros),
            b_b: b.iter().map(|b| b * b).sum(),
            b: rt.buffer(b),
        }
    }

    /// Starts afresh, and iterates until the method converges, breaks down or has had `most`.
    pub fn solve(&self, most: usize) -> atmi::Result<Progress> {
        let Solver { rt, rows, columns, values, b, b_b, x, vectors: [r, p, q], scalars } = self;
        let [p_q, mut r_r, mut next_r_r] = scalars.each_ref();
        let enough = TOLERANCE * TOLERANCE * b_b;
        start::launch(rt, b, x, r, p, r_r)?;
        let mut progress = Progress { iterations: 0, residual: 1.0 };
        while progress.iterations < most && progress.residual > TOLERANCE {
            for _ in 0..BETWEEN_LOOKS.min(most - progress.iterations) {
                multiply::launch(rt, rows, columns, values, p, p, q, p_q)?;
                descend::launch(rt, enough, r_r, p_q, p, q, x, r, next_r_r)?;
                turn::launch(rt, enough, r_r, next_r_r, r, p)?;
                (r_r, next_r_r) = (next_r_r, r_r);
                progress.iterations += 1;
            }
            progress.residual = (r_r.read()?[0] / b_b).sqrt();
        }
        Ok(progress)
    }
}
