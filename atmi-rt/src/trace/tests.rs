use super::*;
use serde_json::Value;

const AWKWARD: &str = "a\"b\\N\n&lt;\u{1b}";

/// A task with a part and a nested task, two copies that overlap, and two GPU tasks after them.
fn sample() -> Trace {
    let origin = Instant::now();
    let at = |micros| origin + Duration::from_micros(micros);
    let span = |id, name: &'static str, kind, track, [start, end]: [u64; 2], after: &[u64]| Span {
        id,
        name: name.into(),
        kind,
        track,
        start: at(start),
        end: at(end),
        after: after.to_vec(),
        failure: (id == 6).then(|| "it \"broke\"".into()),
    };
    let (worker, upload) = (Track::Thread(1), Track::Upload { gpu: 0 });
    let (queue, copy) = (Track::Queue { gpu: 0, queue: 3 }, Kind::Copy { bytes: 1024, reader: 0 });
    let spans = [
        span(6, "scale", Kind::Task, queue, [40, 46], &[5]),
        span(5, "scale", Kind::Task, queue, [30, 32], &[3, 4, 3, 99]),
        span(1, "fill", Kind::Task, worker, [0, 10], &[]),
        span(1, "fill", Kind::Part, Track::Thread(0), [1, 9], &[]),
        span(2, AWKWARD, Kind::Task, worker, [2, 2], &[]),
        span(3, "upload", copy, upload, [10, 20], &[1]),
        span(4, "upload", copy, upload, [15, 29], &[1]),
    ];
    let recorder = Recorder::new();
    std::thread::scope(|scope| {
        for span in spans {
            scope.spawn(|| recorder.record(span));
        }
    });
    recorder.snapshot()
}

fn events(trace: &Trace) -> Vec<Value> {
    let mut json = Vec::new();
    trace.write_timeline(&mut json).unwrap();
    serde_json::from_value(serde_json::from_slice::<Value>(&json).unwrap()["traceEvents"].take())
        .unwrap()
}

#[test]
fn the_timeline_nests_tasks_and_gives_overlapping_copies_a_row_each() {
    let events = events(&sample());
    let name = |of: &str, key: &str, event: &Value| {
        let found = events.iter().find(|other| other["name"] == of && other[key] == event[key]);
        found.unwrap()["args"]["name"].as_str().unwrap()
    };
    let slices = events.iter().filter(|event| event["ph"] == "X").map(|event| {
        let (place, row) = (name("process_name", "pid", event), name("thread_name", "tid", event));
        (event["name"].as_str().unwrap(), place, row, event["ts"].as_f64(), event["dur"].as_f64())
    });
    let expected = [
        ("fill", "CPU", "worker 1", 0.0, 10.0),
        ("fill", "CPU", "waiting caller", 1.0, 8.0),
        (AWKWARD, "CPU", "worker 1", 2.0, 0.001),
        ("upload", "GPU 0", "upload", 10.0, 10.0),
        ("upload", "GPU 0", "upload (2)", 15.0, 14.0),
        ("scale", "GPU 0", "queue 3", 30.0, 2.0),
        ("scale", "GPU 0", "queue 3", 40.0, 6.0),
    ];
    let expected =
        expected.map(|(name, place, row, ts, dur)| (name, place, row, Some(ts), Some(dur)));
    assert_eq!(slices.collect::<Vec<_>>(), expected);
}

#[test]
fn the_timeline_has_one_arrow_for_each_known_edge() {
    let events = events(&sample());
    let ends = |phase: &str| -> Vec<f64> {
        let ends = events.iter().filter(|event| event["ph"] == phase);
        ends.map(|event| event["ts"].as_f64().unwrap()).collect()
    };
    assert_eq!(ends("s"), [0.0, 0.0, 10.0, 15.0, 30.0]);
    assert_eq!(ends("f"), [10.0, 15.0, 30.0, 30.0, 40.0]);
}

#[test]
fn the_graph_has_whole_tasks_and_keeps_names_as_text() {
    let mut dot = Vec::new();
    sample().write_dot(&mut dot).unwrap();
    assert_eq!(
        String::from_utf8(dot).unwrap(),
        r#"digraph tasks {
  node [shape=box, style="rounded,filled", fontname="sans-serif"];
  n0 [label="fill\nCPU, 10.0µs", fillcolor=lightblue];
  n2 [label="a\"b\\N\\n&amp;lt;\\u{1b}\nCPU, 0.0ns", fillcolor=lightblue];
  n3 [label="upload\nGPU 0, 1 KiB, 10.0µs", fillcolor=gray90];
  n4 [label="upload\nGPU 0, 1 KiB, 14.0µs", fillcolor=gray90];
  n5 [label="scale\nGPU 0, 2.0µs", fillcolor=palegreen];
  n6 [label="scale\nGPU 0, 6.0µs\nit \"broke\"", fillcolor=salmon];
  n0 -> n3;
  n0 -> n4;
  n3 -> n5;
  n4 -> n5;
  n5 -> n6;
}
"#
    );
}

#[test]
fn the_summary_counts_a_spread_task_once() {
    assert_eq!(
        sample().summary().to_string(),
        r#"kernel             place  count   total    mean     min     max  failed
fill               CPU        1  10.0µs  10.0µs  10.0µs  10.0µs       0
scale              GPU 0      2   8.0µs   4.0µs   2.0µs   6.0µs       1
a"b\N\n&lt;\u{1b}  CPU        1   0.0ns   0.0ns   0.0ns   0.0ns       0

copy    place  count   total    mean     min     max   size
upload  GPU 0      2  24.0µs  12.0µs  10.0µs  14.0µs  2 KiB"#
    );
}

#[test]
fn an_empty_trace_is_still_valid() {
    let trace = Recorder::new().snapshot();
    assert!(events(&trace).is_empty());
    assert!(trace.summary().kernels.is_empty());
}

#[test]
fn a_full_disk_is_an_error() {
    assert!(sample().write_timeline(&mut [0; 10][..]).is_err());
    assert!(sample().write_dot(&mut [0; 10][..]).is_err());
}
