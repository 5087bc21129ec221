//! How well tasks are spread over eight simulated GPUs: `many_gpus cholesky tiles=16`.

use anyhow::{Result, ensure};
use atmi::Runtime;
use atmi_placement_benches::{many_gpus::Cholesky, options::Options, report::Figures};

fn main() -> Result<()> {
    let keys = ["tiles", "gpus", "queues", "micros", "reps"];
    let options = Options::parse(std::env::args().skip(1), &keys)?;
    ensure!(options.workload == "cholesky", "the only workload is cholesky");
    let (tiles, gpus) = (options.number("tiles", 16, 1..=256)?, options.number("gpus", 8, 1..=62)?);
    let queues = options.number("queues", 1, 1..=4)?;
    let gemm_micros = options.number("micros", 6000, 6..=1_000_000)? as u32;
    let cholesky = Cholesky { tiles, gemm_micros };

    // A simulated GPU runs a kernel on each of its queues at once, as if it were several.
    let rt = Runtime::builder().simulated_gpus(gpus, 1 << 30).gpu_queues(queues).build()?;
    let milliseconds = |time: std::time::Duration| time.as_secs_f64() * 1e3;
    let run = |_| cholesky.run(&rt).map(milliseconds);
    let runs: Vec<f64> =
        (0..=options.number("reps", 3, 1..=1000)?).map(run).collect::<Result<_>>()?;
    let (first, warm) = (runs[0], Figures::new(runs[1..].iter().copied()).median());
    let path = milliseconds(cholesky.critical_path());
    let share = milliseconds(cholesky.work()) / gpus as f64;
    println!("tiles\tgpus\tqueues\tpath\tshare\tfirst\twarm\tratio");
    let ratio = warm / path.max(share);
    println!("{tiles}\t{gpus}\t{queues}\t{path:.1}\t{share:.1}\t{first:.1}\t{warm:.1}\t{ratio:.2}");
    Ok(())
}
