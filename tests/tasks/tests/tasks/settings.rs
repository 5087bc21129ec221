//! The builder, the `ATMI_*` variables, the machine and its cores.

use crate::kernels::*;
use crate::support::*;
use atmi::ErrorKind::{Invalid, Setting};
use atmi::{BackEnd, Runtime};

/// The cores that the calling thread may run on, as Linux lists them.
fn thread_cores() -> String {
    let status = std::fs::read_to_string("/proc/thread-self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap().trim().into()
}

#[test]
fn a_runtime_starts_with_only_some_kinds_of_device() {
    on_cpu(|rt| {
        let absent = rt.machine().absent;
        assert_eq!(
            absent.iter().map(|why| why.0).collect::<Vec<_>>(),
            [BackEnd::Cuda, BackEnd::Hsa]
        );
        assert!(rt.gpus().is_empty() && absent.iter().all(|why| why.1.contains("settings")));
        Ok(())
    });
}

#[test]
fn the_machine_is_described() {
    on_gpus(|rt| {
        let machine = rt.machine();
        let cores: usize = machine.processors.iter().map(|processor| processor.cores).sum();
        assert!((1..=cores).contains(&machine.cores.len()) && machine.memory > Some(1 << 20));
        assert_eq!(machine.gpus.iter().map(|gpu| gpu.memory).collect::<Vec<_>>(), [1 << 20; 2]);
        assert!(machine.to_string().contains("GPU 1"));
        Ok(())
    });
}

#[test]
fn a_wrong_setting_is_named() {
    fails(cpu(0).build(), Setting, &["`workers`", "0"]);
    fails(cpu(usize::MAX).build(), Setting, &["`workers`"]);
    fails(cpu(1).simulated_gpus(usize::MAX, 1).build(), Setting, &["simulated_gpus"]);
    fails(cpu(1).compute_units(0, [0]).build(), Setting, &["compute_units"]);
    fails(cpu(1).scratch(usize::MAX, |_| (), |_| ()).build(), Setting, &["scratch"]);
    fails(cpu(1).trace_to("/no/such/folder").build(), Setting, &["trace_to", "/no/such/folder"]);
}

#[test]
fn variables_give_what_the_builder_does_not() {
    let variables = [("ATMI_WORKERS", " 5 "), ("ATMI_SIMULATED_GPUS", "2X16"), ("ATMI_TRACE", "")];
    let (_, output, _) = run_program("", &variables);
    assert!(output.starts_with("workers=5 gpus=[16, 16] numbers=[4, 8]"), "{output}");
    let (_, output, _) = run_program("build", &[variables[0], ("ATMI_DEVICES", "CPU")]);
    assert!(
        output.starts_with("workers=3 gpus=[]") && output.contains("settings leave it out"),
        "{output}"
    );
}

#[test]
fn a_variable_limits_the_memory_of_each_gpu() {
    let variables = [("ATMI_SIMULATED_GPUS", "4x16"), ("ATMI_GPU_MEMORY_LIMIT", "99, 2,8")];
    let (_, output, _) = run_program("", &variables);
    assert!(output.contains("limits=[16, 2, 8, 8]"), "{output}");
}

#[test]
fn a_wrong_variable_is_named() {
    for (name, value) in [
        ("ATMI_WORKERS", "0"),
        ("ATMI_WORKERS", "many"),
        ("ATMI_DEVICES", "cpu,tpu"),
        ("ATMI_PIN_WORKERS", "2"),
        ("ATMI_REPEATABLE", "maybe"),
        ("ATMI_SUMMARY", "table"),
        ("ATMI_SIMULATED_GPUS", "2"),
        ("ATMI_GPU_MEMORY_LIMIT", "4 GB"),
        ("ATMI_TRACE", "/no/such/folder"),
        ("ATMI_GRAPH", "/no/such/folder"),
    ] {
        let (succeeded, _, printed) = run_program("", &[(name, value)]);
        assert!(!succeeded && printed.contains(name) && printed.contains(value), "{printed}");
    }
}

#[test]
fn the_default_workers_follow_the_affinity_mask() {
    on_cpu(|rt| {
        let default = || Runtime::builder().back_ends(&[]).build().map(|rt| rt.workers());
        let cores = std::thread::available_parallelism().unwrap().get();
        assert_eq!(default()?, (cores - 1).max(1));
        assert_eq!(call::task(default).on_cores([rt.machine().cores[0]]).launch(rt)?.wait()??, 1);
        Ok(())
    });
}

#[test]
fn pinned_workers_have_one_core_each() {
    with_builder(|builder| {
        let rt = builder.pin_workers(true).build()?;
        let task = call::launch(&rt, thread_cores)?;
        until(|| task.is_done());
        assert!(rt.machine().cores.contains(&task.wait()?.parse().unwrap()));
        Ok(())
    });
}

#[test]
fn a_task_and_its_forks_are_confined_to_its_cores() {
    on_cpu(|rt| {
        let (core, all) = (*rt.machine().cores.last().unwrap(), thread_cores());
        let task = inside::task(|ctx| {
            let meeting = std::sync::Barrier::new(2);
            let look = || (meeting.wait(), thread_cores()).1;
            Ok(ctx.join(look, look))
        });
        assert_eq!(task.on_cores([core]).launch(rt)?.wait()?, (core.to_string(), core.to_string()));
        assert_eq!((thread_cores(), call::launch(rt, thread_cores)?.wait()?), (all.clone(), all));
        fails(call::task(|| ()).on_cores([100_000]).launch(rt), Invalid, &["100000"]);
        Ok(())
    });
}
