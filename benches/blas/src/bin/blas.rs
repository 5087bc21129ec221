//! Cholesky on the CPU and on a GPU, and `gemm` on the CPU.

use atmi_blas_benches::options::Options;
use atmi_blas_benches::{cholesky, gemm};

const KEYS: &[&str] = &[
    "threads",
    "size",
    "tile",
    "seed",
    "reps",
    "ms",
    "openblas",
    "percent",
    "m",
    "n",
    "k",
    "bits",
    "transpose",
];

fn main() -> anyhow::Result<()> {
    let options = Options::parse(std::env::args().skip(1), KEYS)?;
    match options.workload.as_str() {
        "cholesky" => cholesky::on_cpu(&options),
        "gpu_cholesky" => cholesky::on_gpu(&options),
        "gemm" => gemm::measure(&options),
        other => anyhow::bail!("`{other}` is not cholesky, gpu_cholesky or gemm"),
    }
}
