//! The cost of a task on the CPU: `graphs stencil threads=16 grain=0`.

use anyhow::{Result, bail};
use atmi_benches::cpu::graph::{Cells, Graph};
use atmi_benches::cpu::{KEYS, fib::Fib, metg};
use atmi_benches::{options::Options, report::Line};

fn main() -> Result<()> {
    let options = Options::parse(std::env::args().skip(1), KEYS)?;
    match options.workload.as_str() {
        "metg" => metg::measure(&options),
        "fib" => {
            let fib = Fib::new(&options)?;
            let line = Line {
                peer: "atmi/join",
                parameters: &fib.parameters(),
                unit: "ns/task",
                divisor: fib.forks() as f64,
                kind: "none",
                checksum: fib.serial_checksum(),
            };
            let rt = options.runtime()?;
            line.measure(&options, || fib.run(&rt))
        }
        _ => {
            let graph = Graph::new(&options)?;
            let (peer, kind) = match options.text("variant") {
                None | Some("launch") => ("atmi/launch", "inferred"),
                Some("replay") => ("atmi/replay", "replay"),
                Some(other) => bail!("`{other}` is not one of the variants launch and replay"),
            };
            let line = Line {
                peer,
                parameters: &graph.parameters,
                unit: "ns/task",
                divisor: graph.steps.len() as f64,
                kind,
                checksum: graph.serial_checksum(),
            };
            let rt = options.runtime()?;
            let cells = Cells::new(&rt, &graph);
            let recording = (kind == "replay").then(|| cells.record()).transpose()?;
            line.measure(&options, || match &recording {
                Some(recording) => cells.replay(recording),
                None => cells.run(),
            })
        }
    }
}
