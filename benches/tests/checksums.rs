//! Every workload gives the checksum that other runtimes' versions of it give.

use anyhow::Result;
use atmi::Runtime;
use atmi_benches::cpu::graph::{Cells, Graph};
use atmi_benches::cpu::{KEYS, fib::Fib};
use atmi_benches::gpu::{self, latency};
use atmi_benches::options::Options;

fn options(line: &str) -> Result<Options> {
    Options::parse(line.split(' '), KEYS)
}

#[test]
fn flat_graphs() -> Result<()> {
    let vectors = [
        ("independent", 0xe5cbd201a575ffda, 0xd17462df189556fd),
        ("chain", 0x53a2433ca5ce7195, 0xa4055d9cc506c939),
        ("stencil", 0x22318c7f45905b72, 0xb47102f638a35f29),
        ("wavefront", 0x348e49f1eb4c53e1, 0xc2ed33f1d422521f),
        ("random", 0x26c511ec7bd3caae, 0xbb94993901027e05),
    ];
    for (name, at_grain_0, at_grain_3) in vectors {
        for (settings, expected) in
            [("grain=0 threads=2", at_grain_0), ("grain=3 threads=4", at_grain_3)]
        {
            let options = options(&format!("{name} {settings}"))?;
            let graph = Graph::new(&options)?;
            assert_eq!(graph.serial_checksum(), expected, "{name} {settings}");
            let rt = options.runtime()?;
            let cells = Cells::new(&rt, &graph);
            assert_eq!(cells.run()?.checksum, expected, "{name} {settings}");
        }
    }
    Ok(())
}

#[test]
fn replays_of_flat_graphs() -> Result<()> {
    for line in ["stencil size=16", "wavefront size=30", "random size=1000 grain=30"] {
        let options = options(line)?;
        let (graph, rt) = (Graph::new(&options)?, options.runtime()?);
        let cells = Cells::new(&rt, &graph);
        let recording = cells.record()?;
        for _ in 0..3 {
            assert_eq!(cells.replay(&recording)?.checksum, graph.serial_checksum(), "{line}");
        }
    }
    Ok(())
}

#[test]
fn wide_cases() -> Result<()> {
    for case in atmi_benches::wide::CASES {
        let size = case.size.min(300);
        let run = case.prepare(2, size)?()?;
        assert_eq!(run.checksum, case.checksum(size), "{}", case.name);
    }
    Ok(())
}

#[test]
fn fork_join() -> Result<()> {
    for (line, expected) in [("fib", 0xc8aff5175b3d7f44), ("fib grain=3", 0xa420f319bd6acbd5)] {
        let options = options(line)?;
        let fib = Fib::new(&options)?;
        assert_eq!(fib.forks(), 75_024);
        assert_eq!(fib.serial_checksum(), expected, "{line}");
        assert_eq!(fib.run(&options.runtime()?)?.checksum, expected, "{line}");
    }
    Ok(())
}

fn check_gpu_workloads(rt: &Runtime) -> Result<()> {
    let vectors = [0x57897934f4769716, 0x0c0d3e1ca094b3a4, 0x0bbaafc73ae35415, 0xdf7ba2791e8572d8];
    for (shape, expected) in gpu::graph::SHAPES.into_iter().zip(vectors) {
        let graph = gpu::graph::Graph::new(rt, shape, false)?;
        assert_eq!(graph.serial_checksum(), expected, "{shape}");
        assert_eq!(graph.run(2000)?.run.checksum, expected, "{shape}");
    }
    assert_eq!(latency::launch_and_wait(rt)?.run.checksum, latency::ROUNDS as u64);
    let ping_pong = latency::ping_pong(rt, &rt.buffer(vec![0]))?;
    assert_eq!(ping_pong.run.checksum, latency::ping_pong_checksum());
    Ok(())
}

#[test]
fn gpu_workloads_on_the_simulated_device() -> Result<()> {
    check_gpu_workloads(&Runtime::builder().simulated_gpus(1, 1 << 20).build()?)
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn gpu_workloads_on_a_gpu() -> Result<()> {
    check_gpu_workloads(&Runtime::new()?)
}

#[test]
fn a_bad_command_line_says_what_is_wrong() {
    for (line, cause) in [
        ("chain sise=3", "`sise=3` is not an option"),
        ("chain size=many", "size must be a number from 1"),
        ("stencil width=2", "width must be a number from 3"),
        ("ring", "`ring` is not one of"),
    ] {
        let error = options(line).and_then(|options| Graph::new(&options)).err().expect(line);
        assert!(error.to_string().contains(cause), "{error}");
    }
}
