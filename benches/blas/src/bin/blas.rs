//! Cholesky on the CPU and on a GPU, `gemm` on the CPU and on a GPU, and the choices of families.

use atmi_blas_benches::options::Options;
use atmi_blas_benches::{cholesky, families, gemm};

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
    "tuned",
];

fn main() -> anyhow::Result<()> {
    let options = Options::parse(std::env::args().skip(1), KEYS)?;
    match options.workload.as_str() {
        "cholesky" => cholesky::on_cpu(&options),
        "gpu_cholesky" => cholesky::on_gpu(&options),
        "gemm" => gemm::measure(&options),
        "gpu_gemm" => families::gpu_gemm(&options),
        "choices" => families::choices(&options),
        "choosing" => families::choosing(&options),
        other => anyhow::bail!(
            "`{other}` is not cholesky, gpu_cholesky, gemm, gpu_gemm, choices or choosing"
        ),
    }
}
