//! The one timeline of all ranks.

use crate::job::Job;
use crate::{add, increment};
use atmi_mpi::{Cluster, Layout};
use serde_json::Value;

#[test]
fn the_traces_of_all_ranks_merge() {
    let folder = tempfile::tempdir().unwrap();
    let (path, graph) = (folder.path().join("a trace.json"), folder.path().join("graph.dot"));
    let ran = Job::of(3).env("ATMI_TRACE", &path).env("ATMI_GRAPH", &graph).run(|| {
        let rt = Cluster::new()?;
        let parts = Vec::from_iter(rt.distributed::<u64>(3000, &Layout::blocks())?.chunks(1000));
        increment::launch(&rt, &parts[0])?;
        add::launch(&rt, &parts[0], &parts[1])?;
        add::launch(&rt, &parts[1].slice(..1), &parts[2])?;
        Ok(())
    });
    let Some(_) = ran else { return };
    let timeline: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let events = timeline["traceEvents"].as_array().unwrap();
    let time = |event: &Value, field: &str| event[field].as_f64().unwrap();
    let task_on = |rank: usize| {
        let name = format!("rank {rank}: CPU");
        let process = events.iter().find(|event| event["args"]["name"] == *name).unwrap();
        events
            .iter()
            .find(|event| event["cat"] == "task" && event["pid"] == process["pid"])
            .unwrap()
    };
    let tasks = [0, 1, 2].map(task_on);
    assert_eq!(tasks.map(|task| task["name"].as_str().unwrap()), ["increment", "add", "add"]);
    assert!(tasks.is_sorted_by(|a, b| time(a, "ts") + time(a, "dur") <= time(b, "ts")));

    let arrows =
        |phase| events.iter().filter(move |it| it["cat"] == "message" && it["ph"] == phase);
    assert_eq!(arrows("s").count(), 2);
    for start in arrows("s") {
        let end = arrows("f").find(|end| end["id"] == start["id"]).unwrap();
        assert!(start["pid"] != end["pid"] && time(start, "ts") <= time(end, "ts"));
    }
    let last = std::fs::read_to_string(graph.with_added_extension("2")).unwrap();
    assert!(last.contains("receive") && last.contains("add") && !last.contains("increment"));
}
