//! Ranks whose steps differ.

use crate::job::{Job, promptly, universe};
use crate::{add, assert_says, increment};
use atmi::{Buffer, ErrorKind, Result};
use atmi_mpi::{Cluster, Layout};
use mpi::Threading;
use mpi::traits::Communicator;

/// It gets a buffer on each rank, and whether this rank strays. It starts at step 4.
type Program = fn(&Cluster, &[Buffer<u64>], bool) -> Result<()>;

const CASES: [(Program, &[&str]); 7] = [
    (
        |rt, on, strays| {
            increment::launch(rt, &on[2])?;
            if strays { increment::launch(rt, &on[0]) } else { add::launch(rt, &on[2], &on[0]) }?;
            rt.wait_all()
        },
        &[
            "at step 5",
            "has `add` at atmi-mpi/tests/ranks/divergence.rs:17:",
            "rank 1 has `increment`",
        ],
    ),
    // The messages pair up, and have the same size.
    (
        |rt, on, strays| {
            let start = usize::from(strays);
            add::launch(rt, &on[0].slice(start..start + 900), &on[1])?;
            on[1].read().map(drop)
        },
        &["at step 4", "with other buffers, ranges or ranks"],
    ),
    // Each waits for a message that nobody sends.
    (
        |rt, on, _| on[(rt.rank() + 1) % 3].read().map(drop),
        &["at step 4", "`read` at atmi-mpi/tests/ranks/divergence.rs"],
    ),
    // Each offers a large message that nobody takes.
    (
        |rt, on, _| {
            add::launch(rt, &on[rt.rank()], &on[(rt.rank() + 1) % 3])?;
            rt.wait_all()
        },
        &["at step 4", "`add`"],
    ),
    (
        |rt, on, strays| {
            strays.then(|| increment::launch(rt, &on[1])).transpose()?;
            rt.wait_all()
        },
        &["at step 4", "rank 1 has `increment`", "has `wait_all` at"],
    ),
    (
        |rt, _, strays| {
            rt.distributed::<u64>(8, &Layout::cyclic(1 + usize::from(strays)))?;
            rt.wait_all()
        },
        &["at step 4", "`distributed` at atmi-mpi/tests/ranks/divergence.rs"],
    ),
    // Nothing ever waits.
    (
        |rt, on, strays| {
            let own = on[usize::from(strays)].slice(..0);
            loop {
                add::task(&own, &own).on_rank(0).launch(rt)?;
            }
        },
        &["at step 4", "`add`"],
    ),
];

fn buffers(rt: &Cluster) -> Result<Vec<Buffer<u64>>> {
    (0..3).map(|rank| rt.distributed(1000, &Layout::on(rank))).collect()
}

fn every_rank_is_told_where(world: &impl Communicator) -> Result<()> {
    for (program, parts) in CASES {
        let rt = Cluster::builder().build_on(world)?;
        let on = buffers(&rt)?;
        let error = promptly(|| {
            program(&rt, &on, rt.rank() == 1).and_then(|()| rt.wait_all()).unwrap_err()
        });
        assert_eq!(error.kind(), ErrorKind::Diverged, "{error}");
        parts.iter().for_each(|part| assert_says(&error, part));
        assert_eq!(increment::launch(&rt, &on[0]).unwrap_err(), error);
        promptly(|| drop(rt));
    }
    Ok(())
}

#[test]
fn every_rank_gets_an_error_that_says_where() {
    Job::of(3).run(|| every_rank_is_told_where(&universe().world()));
}

#[test]
fn so_it_does_if_only_the_main_thread_may_call_mpi() {
    Job::of(3).run(|| {
        every_rank_is_told_where(
            &mpi::initialize_with_threading(Threading::Funneled).unwrap().0.world(),
        )
    });
}

#[test]
fn a_rank_that_returns_early_is_named() {
    let output = Job::of(3).run(|| {
        let rt = Cluster::new()?;
        let on = buffers(&rt)?;
        if rt.rank() != 1 {
            assert_says(promptly(|| on[1].read()).unwrap_err(), "rank 1 has `drop(cluster)`");
        }
        Ok(())
    });
    output.inspect(|output| assert_says(output, "atmi: the ranks differ at step 4"));
}
