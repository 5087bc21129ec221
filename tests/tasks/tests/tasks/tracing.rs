//! The timeline, the graph and the summary.

use crate::kernels::*;
use crate::support::*;
use atmi::{Place, Result, Runtime};
use serde_json::Value;

/// CPU, GPU, GPU and CPU in a chain, and a failure beside them.
fn work(rt: &Runtime) -> Result<()> {
    let y = rt.buffer(vec![0; 100]);
    writing::launch(rt, &y, |y| y.fill(1))?.wait()?;
    add::task(1, &y).on(Place::Gpu(0)).launch(rt)?;
    add::task(1, &y).on(Place::Gpu(0)).launch(rt)?;
    assert_eq!(sum::launch(rt, &y)?.wait()?, 300);
    assert!(call::launch(rt, explode)?.wait().is_err());
    rt.wait_all()
}

fn traced(builder: atmi::Builder) -> Result<atmi::Trace> {
    let rt = builder.simulated_gpus(1, 1 << 20).trace().build()?;
    rt.simulated_gpu(0).unwrap().delay(MOMENT);
    work(&rt).map(|()| rt.trace().unwrap())
}

fn events(json: &[u8]) -> Vec<Value> {
    serde_json::from_slice::<Value>(json).unwrap()["traceEvents"].as_array().unwrap().clone()
}

fn with<'a>(events: &'a [Value], key: &str, value: &str) -> Vec<&'a Value> {
    events.iter().filter(|event| event[key] == value).collect()
}

#[test]
fn the_timeline_has_tracks_times_and_arrows() {
    with_builder(|builder| {
        let mut json = Vec::new();
        traced(builder)?.write_timeline(&mut json).unwrap();
        let events = events(&json);
        let track = |span: &Value| {
            let name =
                with(&events, "name", "thread_name").into_iter().find(|t| t["tid"] == span["tid"]);
            name.unwrap()["args"]["name"].as_str().unwrap().to_owned()
        };
        let tasks = with(&events, "cat", "task");
        let names: Vec<_> = tasks.iter().map(|task| &task["name"]).collect();
        assert_eq!(names, ["writing", "add", "add", "sum", "call"]);
        assert!(track(tasks[1]).starts_with("queue"));
        assert!(tasks[1]["dur"].as_f64().unwrap() >= MOMENT.as_micros() as f64);
        assert!(tasks[4]["args"]["failure"].as_str().unwrap().contains("boom"));
        let copies: Vec<_> = with(&events, "cat", "copy").into_iter().map(track).collect();
        assert_eq!(copies, ["upload", "download"]);
        assert!(with(&events, "ph", "s").len() >= 3);
        Ok(())
    });
}

#[test]
fn the_graph_has_each_task_and_edge() {
    with_builder(|builder| {
        let mut dot = Vec::new();
        traced(builder)?.write_dot(&mut dot).unwrap();
        let dot = String::from_utf8(dot).unwrap();
        let nodes = |label: &str| -> Vec<_> {
            let lines = dot.lines().filter(|line| line.contains(&format!("label=\"{label}")));
            lines.map(|line| line.split_whitespace().next().unwrap()).collect()
        };
        let chain = [nodes("writing"), nodes("add"), nodes("sum")].concat();
        assert_eq!(chain.len(), 4);
        let (upload, download) = (nodes("upload")[0], nodes("download")[0]);
        for (from, to) in [(upload, chain[1]), (chain[2], download), (download, chain[3])] {
            assert!(dot.contains(&format!("{from} -> {to};")), "{dot}");
        }
        assert!(
            chain.windows(2).all(|pair| dot.contains(&format!("{} -> {};", pair[0], pair[1]))),
            "{dot}"
        );
        assert!(!dot.contains(&format!("-> {};", nodes("call")[0])));
        Ok(())
    });
}

#[test]
fn the_summary_has_a_row_for_each_kernel_and_place() {
    with_builder(|builder| {
        let summary = traced(builder)?.summary();
        let mut rows: Vec<_> = summary
            .kernels
            .iter()
            .map(|row| (&*row.name, row.gpu, row.times.count, row.failed))
            .collect();
        rows.sort();
        let cpu = |name, failed| (name, None, 1, failed);
        assert_eq!(
            rows,
            [("add", Some(0), 2, 0), cpu("call", 1), cpu("sum", 0), cpu("writing", 0)]
        );
        assert_eq!(summary.copies.iter().map(|row| row.bytes).collect::<Vec<_>>(), [400, 400]);
        Ok(())
    });
}

#[test]
fn nothing_is_recorded_unless_it_is_asked_for() {
    on_gpus(|rt| work(rt).map(|()| assert!(rt.trace().is_none())));
}

#[test]
fn variables_write_the_reports_at_shutdown() {
    let folder = tempfile::tempdir().unwrap();
    let [timeline, graph] = ["a trace.json", "a graph.dot"].map(|name| folder.path().join(name));
    let paths =
        [("ATMI_TRACE", timeline.to_str().unwrap()), ("ATMI_GRAPH", graph.to_str().unwrap())];
    let (succeeded, _, printed) = run_program("", &[paths[0], paths[1], ("ATMI_SUMMARY", "1")]);
    assert!(succeeded && printed.contains("double  CPU") && printed.ends_with('\n'), "{printed}");
    assert_eq!(with(&events(&std::fs::read(timeline).unwrap()), "name", "double").len(), 2);
    assert_eq!(std::fs::read_to_string(graph).unwrap().matches("->").count(), 1);
}
