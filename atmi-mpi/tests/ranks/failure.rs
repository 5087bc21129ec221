//! Tasks that fail, and ranks that die.

use crate::job::{Job, promptly};
use crate::{add, assert_says, explode, increment};
use atmi::{ErrorKind, Place};
use atmi_mpi::{Cluster, Layout};

#[test]
fn a_cause_reaches_the_ranks_that_depend_on_it() {
    let output = Job::of(3).run(|| {
        let rt = Cluster::new()?;
        let on = |rank| rt.distributed::<u64>(1000, &Layout::on(rank));
        let (x, y, z, unharmed) = (on(1)?, on(2)?, on(0)?, on(1)?);
        let cause = "kernel `explode` panicked: the fuse is lit";
        let failed = explode::launch(&rt, &x)?;
        add::launch(&rt, &x, &y)?;
        add::launch(&rt, &y, &z)?;
        increment::launch(&rt, &unharmed)?;
        if let Err(error) = promptly(|| rt.gather(&z, 0)) {
            assert_eq!(error.to_string(), format!("on rank 1, {cause}"));
            assert_eq!((rt.rank(), error.kind(), error.rank()), (0, ErrorKind::Panicked, Some(1)));
        } else {
            assert_ne!(rt.rank(), 0);
        }
        assert_eq!(unharmed.read()?[0], 1);
        assert_says(promptly(|| rt.wait_all()).unwrap_err(), cause);
        rt.wait_all()?;

        z.fill(3).launch(&rt)?;
        assert_eq!(z.read()?[0], 3, "overwriting heals");
        assert_says(increment::task(&z).after(&failed).launch(&rt)?.wait().unwrap_err(), cause);

        // Only the rank that runs it can know this, so it fails the task for all.
        let refused = unharmed.fill(0).on(Place::Gpu(0)).launch(&rt)?;
        assert_says(refused.wait().unwrap_err(), "this runtime has 0 GPUs");
        drop(increment::task(&on(2)?).defer(&rt)?);
        rt.wait_all()
    });
    output.inspect(|output| assert!(!output.contains("nothing waited for it"), "{output}"));
}

#[test]
fn a_guard_that_holds_back_a_message_is_an_error_and_no_hang() {
    Job::of(2).run(|| {
        let rt = Cluster::new()?;
        let on = |rank| rt.distributed::<u64>(1, &Layout::on(rank));
        let (x, y) = (on(0)?, on(1)?);
        let guard = x.read()?;
        increment::launch(&rt, &x)?;
        add::launch(&rt, &x, &y)?;
        assert_eq!(promptly(|| y.read()).unwrap_err().kind(), ErrorKind::Deadlock);
        drop(guard);
        assert_eq!(*y.read()?, [1]);
        Ok(())
    });
}

/// Rank 1 ends in that way while the others wait for its data.
fn ends_the_job(end: fn(), message: &str) {
    let ending = Job::of(3).start(|| {
        let rt = Cluster::new()?;
        let x = rt.distributed::<u64>(3, &Layout::blocks())?;
        rt.wait_all()?;
        println!("all ranks are up at {}", seconds());
        (rt.rank() == 1).then(end);
        x.read().map(drop)
    });
    let Some(ending) = ending else { return };
    assert!(!ending.success && !ending.output.contains("has passed"), "{}", ending.output);
    assert_says(&ending.output, message);
    let (_, rest) = ending.output.split_once("all ranks are up at ").unwrap();
    assert!(seconds() - rest.lines().next().unwrap().parse::<u64>().unwrap() < 15);
}

fn seconds() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_secs()
}

#[test]
fn a_rank_that_panics_ends_the_job() {
    ends_the_job(|| panic!("out of luck"), "rank 1 has panicked, which ends the job");
}

#[test]
fn a_rank_that_is_killed_ends_the_job() {
    let kill = || _ = std::process::Command::new("sh").args(["-c", "kill -9 $PPID"]).status();
    ends_the_job(kill, "exited on signal 9");
}

#[test]
fn a_rank_that_exits_ends_the_job() {
    ends_the_job(|| std::process::exit(0), "process rank 1");
}
