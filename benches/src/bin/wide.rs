//! The cost of a task in programs unlike the flat graphs: `wide all threads=16`.

use anyhow::{Result, ensure};
use atmi_benches::wide::CASES;
use atmi_benches::{options::Options, report::Line};

fn main() -> Result<()> {
    let mut options = Options::parse(std::env::args().skip(1), &["threads", "size", "reps", "ms"])?;
    let (wanted, names) = (options.workload.clone(), CASES.map(|case| case.name));
    ensure!(
        wanted == "all" || names.contains(&&*wanted),
        "`{wanted}` is not `all` or one of {names:?}"
    );
    for case in CASES.iter().filter(|case| wanted == "all" || case.name == wanted) {
        let large = options.number("size", case.size, 10..=1 << 24)?;
        for size in [large / 10, large] {
            case.name.clone_into(&mut options.workload);
            let line = Line {
                peer: "atmi/launch",
                parameters: &format!("size={size}"),
                unit: "ns/task",
                divisor: size as f64,
                kind: "inferred",
                checksum: case.checksum(size),
            };
            line.measure(&options, case.prepare(options.threads()?, size)?)?;
        }
    }
    Ok(())
}
