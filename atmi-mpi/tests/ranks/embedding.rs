//! Clusters inside a program that uses MPI itself.

use crate::job::{Ending, Job, universe};
use crate::{add, assert_says};
use atmi::{ErrorKind, Result, Runtime};
use atmi_mpi::{Cluster, Layout};
use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::topology::Color;
use mpi::traits::*;

/// Two clusters of two ranks each, between the program's own messages.
fn beside_own_messages(level: Threading) -> Result<()> {
    let universe = mpi::initialize_with_threading(level).unwrap().0;
    let world = universe.world();
    let half = world.split_by_color(Color::with_value(world.rank() % 2)).unwrap();
    let rt = Cluster::builder().build_on(&half)?;
    assert_eq!((rt.rank(), rt.ranks()), (world.rank() as usize / 2, 2));
    let value = 1 + world.rank() as u64 % 2;
    let x = rt.distributed_from_fn(50_000, &Layout::on(0), |_| value)?;
    let y = rt.distributed::<u64>(50_000, &Layout::on(1))?;
    for round in 1..=3 {
        add::launch(&rt, &x, &y)?;
        let (own, mut sum) = (y.read()?[49_999], 0);
        world.all_reduce_into(&own, &mut sum, SystemOperation::sum());
        assert_eq!((own, sum), (round * value, round * 6));
        match half.rank() {
            0 => assert_eq!(half.any_process().receive::<u64>().0, round),
            _ => half.process_at_rank(0).send(&round),
        }
    }
    drop(rt);
    world.barrier();
    Ok(())
}

#[test]
fn on_a_communicator_of_the_programs() {
    Job::of(4).run(|| beside_own_messages(Threading::Multiple));
}

#[test]
fn with_funneled_threads() {
    Job::of(4).run(|| beside_own_messages(Threading::Funneled));
}

#[test]
fn finalising_first_finishes_the_work_and_ends_each_cluster() {
    Job::of(2).run(|| {
        let universe = universe();
        let rt = Cluster::new()?;
        std::mem::forget(Cluster::new()?);
        let x = rt.distributed_from_fn(50_000, &Layout::blocks(), |index| index as u64)?;
        let y = rt.buffer(vec![1; 50_000]);
        add::launch(&rt, &x, &y)?;
        drop(universe);
        assert!(y.read()?.iter().copied().eq(1..=50_000));
        assert_says(x.read().unwrap_err(), "MPI has been finalised");
        assert_says(rt.wait_all().unwrap_err(), "MPI has been finalised");
        Ok(())
    });
}

#[test]
fn finalising_under_another_threads_cluster_ends_the_job_and_says_why() {
    let ending = Job::of(1).start(|| {
        let _universe = universe();
        std::thread::spawn(|| Cluster::new().map(std::mem::forget)).join().unwrap()
    });
    let Some(Ending { success, output }) = ending else { return };
    assert!(!success && output.contains("while another thread has a `Cluster`"), "{output}");
}

#[test]
fn finalising_while_another_thread_starts_a_cluster_ends_the_job_too() {
    let ending = Job::of(2).start(|| {
        let universe = universe();
        drop(Cluster::new()?);
        // Rank 1 never joins in, so that start cannot end.
        if universe.world().rank() == 0 {
            std::thread::spawn(|| Cluster::new().map(drop));
            std::thread::sleep(std::time::Duration::from_secs(2));
        }
        Ok(())
    });
    let Some(Ending { success, output }) = ending else { return };
    assert!(!success && output.contains("while another thread has a `Cluster`"), "{output}");
}

#[test]
fn a_program_that_promised_one_thread_is_told_what_to_change() {
    Job::of(2).run(|| {
        let world = mpi::topology::SimpleCommunicator::world();
        assert_says(Cluster::builder().build_on(&world).unwrap_err(), "MPI is not running");
        let _universe = mpi::initialize().unwrap();
        let error = Cluster::new().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Setting);
        assert_says(error, "MPI_THREAD_SINGLE, which forbids atmi's threads");
        Ok(())
    });
}

#[test]
fn a_wrong_setting_on_one_rank_fails_all() {
    Job::of(3).run(|| {
        let universe = universe();
        let rank = universe.world().rank() as usize;
        let start = |runtime| Cluster::builder().runtime(runtime).build();
        assert_says(start(Runtime::builder().workers(rank % 2)).unwrap_err(), "`workers` is 0");
        assert_says(
            start(Runtime::builder().trace_to("/no/such/folder")).unwrap_err(),
            "cannot create",
        );
        start(Runtime::builder())?.wait_all()
    });
}
