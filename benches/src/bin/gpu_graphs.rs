//! The cost of a task on the first GPU: `gpu_graphs all`, or `gpu_graphs stencil grain=20`.

use anyhow::{Result, bail};
use atmi::Runtime;
use atmi_benches::gpu::graph::{Graph, SHAPES, TASKS};
use atmi_benches::gpu::{Row, latency, latency::ROUNDS};
use atmi_benches::options::Options;

/// Rounds of a time loop or a replay that pass before it is timed. Graphs are made in them, also of
/// the tasks that reset the cells.
const WARM_UPS: usize = 24;

fn main() -> Result<()> {
    let options = Options::parse(std::env::args().skip(1), &["grain", "variant", "code"])?;
    let is_rust = match options.text("code") {
        None | Some("cuda") => false,
        Some("rust") => true,
        Some(other) => bail!("`{other}` is not one of cuda, rust"),
    };
    let grains_us = match options.text("grain") {
        _ if is_rust => vec![options.number("grain", 0, 0..=0)? as u32],
        Some(_) => vec![options.number("grain", 0, 0..=1000)? as u32],
        None => vec![0, 20],
    };
    let variant = options.text("variant").unwrap_or("once");
    let graphs = |shapes: &[&str]| {
        let each_shape =
            |&grain| shapes.iter().try_for_each(|shape| graph(shape, grain, variant, is_rust));
        grains_us.iter().try_for_each(each_shape)
    };
    match options.workload.as_str() {
        "all" => graphs(&SHAPES).and_then(|()| round_trips()),
        "graphs" => graphs(&SHAPES),
        "latency" => round_trips(),
        shape => graphs(&[shape]),
    }
}

fn graph(shape: &str, grain_us: u32, variant: &str, is_rust: bool) -> Result<()> {
    let (case, peer) = (&format!("{shape}/{grain_us}us"), &format!("atmi-{variant}"));
    let row = |warm_ups| Row { case, peer, unit: "us/task", count: TASKS, warm_ups };
    let run = |graph: &Graph<'_>| Ok((graph.run(grain_us * 1000)?, graph.serial_checksum()));
    match variant {
        // A new runtime has seen none of the launches.
        "once" => row(1).measure(|| run(&Graph::new(&Runtime::new()?, shape, is_rust)?)),
        "loop" => {
            let rt = Runtime::new()?;
            let mut graph = Graph::new(&rt, shape, is_rust)?;
            row(WARM_UPS).measure(|| {
                graph.first += TASKS as u32;
                run(&graph)
            })
        }
        "replay" => {
            let rt = Runtime::new()?;
            let graph = Graph::new(&rt, shape, is_rust)?;
            let (recording, checksum) = (graph.record(grain_us * 1000)?, graph.serial_checksum());
            row(WARM_UPS).measure(|| Ok((graph.replay(&recording)?, checksum)))
        }
        _ => bail!("`{variant}` is not one of once, loop, replay"),
    }
}

fn round_trips() -> Result<()> {
    let rt = &Runtime::new()?;
    let row = |case| Row { case, peer: "atmi", unit: "us", count: ROUNDS, warm_ups: 1 };
    row("launch-wait").measure(|| Ok((latency::launch_and_wait(rt)?, ROUNDS as u64)))?;
    for (case, value) in [("ping-pong/mapped", rt.pinned(1)?), ("ping-pong/copied", rt.zeroed(1)?)]
    {
        row(case)
            .measure(|| Ok((latency::ping_pong(rt, &value)?, latency::ping_pong_checksum())))?;
    }
    Ok(())
}
