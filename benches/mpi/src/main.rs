//! Tasks on MPI ranks: `mpirun -n 4 ranks metg threads=4`.

use atmi_mpi_benches::options::Options;
use atmi_mpi_benches::{cholesky, costs, stencil};

const KEYS: &[&str] = &["threads", "variant", "size", "width", "grain", "tile", "place", "reps"];

fn main() -> anyhow::Result<()> {
    let options = Options::parse(std::env::args().skip(1), KEYS)?;
    match options.workload.as_str() {
        "stencil" | "metg" => stencil::measure(&options),
        "cholesky" => cholesky::measure(&options),
        "costs" => costs::measure(&options),
        other => anyhow::bail!("`{other}` is not stencil, metg, cholesky or costs"),
    }
}
