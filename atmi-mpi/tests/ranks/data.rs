//! Where tasks run, what is sent, and what comes back.

use crate::job::Job;
use crate::{add, assert_says, increment};
use atmi::op::{Add, Max};
use atmi::{ErrorKind, MatrixMut, MatrixRef, Order, Result, Runtime};
use atmi_mpi::{Cluster, Layout, block_cyclic};

/// The messages that this rank has received so far, and their bytes.
fn received(rt: &Cluster) -> Result<(u64, u64)> {
    rt.wait_all()?;
    let copies = rt.trace().unwrap().summary().copies;
    let row = copies.iter().find(|row| row.name == "receive");
    Ok(row.map_or((0, 0), |row| (row.times.count, row.bytes)))
}

fn traced() -> Result<Cluster> {
    Cluster::builder().runtime(Runtime::builder().trace()).build()
}

#[test]
fn a_copy_is_sent_once_until_it_changes_and_a_third_rank_does_nothing() {
    Job::of(3).run(|| {
        let rt = traced()?;
        let x = rt.distributed_from_fn(1000, &Layout::on(0), |index| index as u64)?;
        let y = rt.distributed::<u64>(1000, &Layout::on(1))?;
        let on_second = |count| if rt.rank() == 1 { count } else { (0, 0) };
        for _ in 0..5 {
            add::launch(&rt, &x, &y)?;
        }
        assert_eq!(received(&rt)?, on_second((1, 8000)));
        increment::launch(&rt, &x.slice(10..20))?;
        add::launch(&rt, &x, &y)?;
        assert_eq!(received(&rt)?, on_second((2, 8080)));
        assert_eq!(rt.counts().cpu, [1, 6, 0][rt.rank()]);

        increment::task(&y).on_rank(2).launch(&rt)?;
        assert_eq!(y.read()?[9..11], [55, 62]);
        assert_eq!(rt.counts().cpu, [1, 6, 1][rt.rank()]);
        Ok(())
    });
}

#[atmi::kernel(cpu)]
fn hold_up(until: std::sync::mpsc::Receiver<()>, _y: &mut [u64]) {
    until.recv().unwrap();
}

#[test]
fn messages_move_while_every_worker_is_in_a_task() {
    Job::of(2).run(|| {
        let rt = Cluster::builder().runtime(Runtime::builder().workers(1).trace()).build()?;
        let x = rt.distributed_from_fn(1 << 16, &Layout::on(0), |_| 1)?;
        let y = rt.distributed::<u64>(1 << 16, &Layout::on(1))?;
        let (release, until) = std::sync::mpsc::channel();
        let busy = hold_up::launch(&rt, until, &y)?;
        while rt.rank() == 1 && busy.state() != atmi::State::Running {
            std::thread::yield_now();
        }
        add::launch(&rt, &x, &y)?;
        while rt.rank() == 1 && rt.trace().unwrap().summary().copies.is_empty() {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        _ = release.send(());
        assert!(y.read()?.iter().all(|&y| y == 1));
        Ok(())
    });
}

#[atmi::kernel(cpu)]
fn sum_into(#[each] x: &u64, #[reduce(Add)] sum: &mut u64) {
    *sum += x;
}

#[atmi::kernel(cpu)]
fn add_transposed(a: MatrixRef<u64>, value: u64, mut b: MatrixMut<u64>) {
    for (row, column) in (0..b.rows()).flat_map(|row| (0..a.rows()).map(move |it| (row, it))) {
        b[(row, column)] += a[(column, row)] + value;
    }
}

#[atmi::kernel(cpu)]
fn first(x: &[u64]) -> u64 {
    x[0]
}

fn reductions(rt: &Cluster) -> Result<()> {
    let x = rt.distributed_from_fn(1000, &Layout::cyclic(100), |index| index as u64)?;
    let sum = rt.reduction::<u64, Add>(1)?;
    let (everywhere, on_last) = (rt.buffer(vec![7]), rt.distributed(1, &Layout::on(2))?);
    for total in [&everywhere, &on_last] {
        for block in x.chunks(100) {
            sum_into::launch(rt, &block, sum.beside(&block))?;
        }
        assert_eq!(received(rt)?.1 / 800, 0, "the blocks stay where they are");
        sum.combine_into(total)?;
        assert_eq!(*total.read()?, [499_500]);
    }
    let (most, total) = (rt.reduction::<i32, Max>(2)?, rt.buffer(vec![0; 2]));
    for rank in 0..3 {
        most.on(rank).assign(vec![-1 - rank as i32, rank as i32]).launch(rt)?;
    }
    most.combine_into(&total)?;
    assert_eq!(*total.read()?, [-1, 2]);
    assert_says(most.combine_into(&total.slice(..1)).unwrap_err(), "the total has 1 elements");
    Ok(())
}

fn tiles(rt: &Cluster) -> Result<()> {
    assert_eq!(rt.grid(), [1, 3]);
    let owner = block_cyclic(rt.grid());
    let a = rt.distributed_tiles::<u64, _>([50; 2], [16; 2], Order::ColumnMajor, owner)?;
    let lower = |i, j| (i >= j).then_some(i % 3);
    let b = rt.distributed_tiles::<u64, _>([50; 2], [16; 2], Order::RowMajor, lower)?;
    assert_eq!(
        (rt.owner(&a[(3, 1)]), rt.owner(&b[(2, 0)]), b.iter().count()),
        (Some(1), Some(2), 10)
    );
    a.iter().try_for_each(|((i, j), tile)| tile.fill((10 * i + j) as u64).launch(rt).map(drop))?;
    for ((i, j), tile) in b.iter() {
        add_transposed::launch(rt, &a[(j, i)], 100, tile)?;
    }
    let whole = rt.buffer(vec![0; 2500]);
    b.copy_to(rt, &whole.matrix(50, 50, Order::RowMajor)?)?;
    let expected = |(i, j): (u64, u64)| if i >= j { 100 + 10 * j + i } else { 0 };
    let expected = (0..2500).map(|at| expected((at / 50 / 16, at % 50 / 16)));
    assert_eq!(*whole.read()?, Vec::from_iter(expected));
    Ok(())
}

fn results_and_scattering(rt: &Cluster) -> Result<()> {
    let x = rt.distributed::<u64>(9, &Layout::blocks())?;
    let own = rt.buffer(vec![rt.rank() as u64 + 5; 9]);
    x.copy_from(&own).on_rank(1).launch(rt)?;
    assert_eq!(x.to_vec().launch(rt)?.wait()?, [6; 9]);
    match first::task(&x).on_rank(2).launch(rt)?.wait() {
        Ok(value) => assert_eq!((rt.rank(), value), (2, 6)),
        Err(error) => assert_says(error, "ran on rank 2, and only that rank has its result"),
    }
    assert_eq!(x.into_vec()?, [6; 9]);
    Ok(())
}

fn refusals(rt: &Cluster) -> Result<()> {
    let make = |layout| rt.distributed::<u64>(10, &layout).unwrap_err();
    assert_says(make(Layout::on(3)), "a layout names rank 3, but there are 3 ranks");
    assert_says(make(Layout::cyclic(0)), "the block of a cyclic layout is 0");
    assert_says(make(Layout::parts([(4, 0), (5, 1)])), "have 9 elements, but the buffer has 10");
    assert_says(rt.distributed::<()>(1, &Layout::blocks()).unwrap_err(), "must have a size");
    for len in [usize::MAX, 1 << 58] {
        let error = rt.distributed::<u64>(len, &Layout::blocks()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::OutOfMemory);
    }
    let tiles =
        |extents, size| rt.distributed_tiles::<u8, _>(extents, size, Order::RowMajor, |i, _| i);
    assert_says(tiles([4, 4], [0, 1]).unwrap_err(), "is empty");
    assert_says(tiles([4, 4], [1, 1]).unwrap_err(), "a tile's owner names rank 3");
    assert_says(tiles([1 << 40; 2], [1, 1]).unwrap_err(), "make the tiles larger");

    let x = rt.distributed::<u64>(10, &Layout::blocks())?;
    assert_says(increment::task(&x).on_rank(3).launch(rt).unwrap_err(), "`increment` names rank 3");
    assert_says(add::launch(rt, &x, &x).unwrap_err(), "overlap");
    assert_says(increment::task(&x).defer(rt).unwrap_err(), "writes elements of another rank");
    assert_says(rt.gather(&x, 3).unwrap_err(), "`gather` names rank 3");
    assert_says(
        rt.record(|rt| increment::launch(rt, &x).map(drop)).unwrap_err(),
        "cannot be recorded",
    );
    let runtime: &Runtime = rt;
    let elsewhere =
        std::thread::scope(|s| s.spawn(|| increment::launch(runtime, &x)).join().unwrap());
    assert_says(elsewhere.unwrap_err(), "only the thread that made the `Cluster`");
    let alone = Runtime::builder().workers(1).build()?;
    let local = alone.buffer(vec![0]);
    assert_says(increment::task(&local).on_rank(1).launch(&alone).unwrap_err(), "no cluster");
    assert_eq!(*x.read()?, [0; 10]);
    Ok(())
}

#[test]
fn reductions_tiles_results_and_refusals() {
    Job::of(3).run(|| {
        let rt = traced()?;
        [reductions, tiles, results_and_scattering, refusals]
            .iter()
            .try_for_each(|part| part(&rt))?;
        let (runtime, x) = (Runtime::clone(&rt), rt.distributed::<u64>(1, &Layout::on(0))?);
        drop(rt);
        assert_says(increment::launch(&runtime, &x).unwrap_err(), "`Cluster` has been dropped");
        assert_says(Cluster::new().unwrap_err(), "starts only once");
        Ok(())
    });
}

#[test]
fn a_long_program_passes_its_routine_checks() {
    Job::of(3).run(|| {
        let rt = Cluster::new()?;
        let cells = Vec::from_iter(rt.distributed::<u64>(3, &Layout::blocks())?.chunks(1));
        let one = rt.distributed_from_fn(1, &Layout::on(0), |_| 1)?;
        for step in 0..70_002 {
            add::launch(&rt, &one, &cells[step % 3])?;
        }
        cells.iter().try_for_each(|cell| cell.read().map(|cell| assert_eq!(*cell, [23_334])))
    });
}

#[test]
fn a_message_can_be_larger_than_two_gibibytes() {
    Job::of(2).run(|| {
        const LEN: usize = (1 << 28) + 1000;
        let rt = Cluster::new()?;
        let x = rt.distributed::<u64>(LEN, &Layout::on(0))?;
        let marks = [0, (1 << 27) - 1, 1 << 27, (1 << 28) - 1, 1 << 28, LEN - 1];
        for mark in marks {
            x.slice(mark..=mark).fill(mark as u64 + 1).launch(&rt)?;
        }
        if let Some(x) = rt.gather(&x, 1)? {
            assert_eq!(marks.map(|mark| x[mark]), marks.map(|mark| mark as u64 + 1));
            assert_eq!([x[1], x[LEN - 2]], [0, 0]);
        }
        Ok(())
    });
}
