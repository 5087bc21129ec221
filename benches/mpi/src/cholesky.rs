//! The matrix and the check of the `cholesky_mpi` example.

#[path = "../../../examples/cholesky_mpi/problem.rs"]
mod problem;

use crate::options::Options;
use crate::report::timed;
use anyhow::{Result, bail};
use atmi::Place;

/// Prints the rate.
pub fn measure(options: &Options) -> Result<()> {
    let size = options.number("size", 8192, 1..=1 << 22)?;
    let tile = options.number("tile", 256, 16..=1 << 16)?;
    let place = match options.text("place").unwrap_or("cpu") {
        "cpu" => Place::Cpu,
        "gpu" => Place::Gpu(0),
        other => bail!("the place `{other}` is not cpu or gpu"),
    };
    let rt = crate::cluster(options)?;
    let (problem, group) = (problem::Problem::new(&rt, size, tile)?, rt.task_group(place));
    let figures = crate::repeat(options, || {
        problem.reset()?;
        let time =
            timed(|| Ok(atmi_blas::cholesky(&group, &problem.tiles).and_then(|_| rt.wait_all())?))?;
        problem.check()?;
        Ok((size as f64).powi(3) / 3.0 / time.as_nanos() as f64)
    })?;
    crate::line_of(&rt, &format!("cholesky/{size}/{tile}"), &figures, "GFLOP/s");
    Ok(())
}
