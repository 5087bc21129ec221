//! Dropping the last `Runtime`.

use crate::kernels::*;
use crate::support::*;
use atmi::ErrorKind::{Cancelled, Invalid};
use atmi::{Place, State};
use std::cell::RefCell;

#[test]
fn it_waits_for_tasks_and_their_descendants() {
    with_builder(|builder| {
        let (rt, diary) = (builder.build()?, Diary::default());
        let entry = diary.entry(1);
        inside::launch(&rt, |ctx| {
            std::thread::sleep(MOMENT);
            call::launch(ctx, entry).map(drop)
        })?;
        drop(rt);
        assert_eq!(diary.entries(), [1]);
        Ok(())
    });
}

#[test]
fn buffers_and_tasks_outlive_it_and_keep_no_thread() {
    thread_local!(static AT_EXIT: RefCell<Option<OnDrop>> = const { RefCell::new(None) });
    with_builder(|builder| {
        let (rt, exited) = (builder.simulated_gpus(1, 1 << 20).build()?, Latch::default());
        let (x, y) = (rt.buffer(vec![1; 4]), rt.buffer(vec![1; 4]));
        let notice = OnDrop::new(exited.opener());
        let on_worker = call::launch(&rt, || AT_EXIT.set(Some(notice)))?;
        until(|| on_worker.is_done());
        add::task(1, &x).on(Place::Gpu(0)).launch(&rt)?;
        add::task(2, &y).on(Place::Gpu(0)).launch(&rt)?;
        let (result, failed) = (call::launch(&rt, || 7)?, call::launch(&rt, explode)?);
        drop(rt);
        assert!(exited.is_open());
        x.write()?[0] = 9;
        assert_eq!((&*x.read()?, y.into_vec()?), (&[9, 2, 2, 2][..], vec![3; 4]));
        fails(result.on_done(drop), Invalid, &["shut down"]);
        drop(x);
        assert_eq!((failed.state(), result.wait()?), (State::Failed, 7));
        assert!(failed.wait().unwrap_err().to_string().contains("boom"));
        Ok(())
    });
}

#[test]
fn on_a_worker_it_detaches() {
    with_builder(|builder| {
        let (rt, latch) = (builder.build()?, Latch::default());
        let (last, wait) = (rt.clone(), latch.waiter());
        let dropper = call::launch(&rt, move || (wait(), drop(last)).1)?;
        let later = call::task(|| 7).after(&dropper).launch(&rt)?;
        drop(rt);
        latch.open();
        assert_eq!(later.wait()?, 7);
        Ok(())
    });
}

#[test]
fn it_cancels_what_follows_a_promise_or_a_deferred_task() {
    with_builder(|builder| {
        let (rt, diary) = (builder.simulated_gpus(1, 1 << 20).build()?, Diary::default());
        let ((promise, signal), y) = (rt.promise::<()>()?, rt.buffer(vec![1]));
        let follower = add::task(1, &y).on(Place::Gpu(0)).after(&signal).launch(&rt)?;
        let argument = OnDrop::new(diary.entry(1));
        let deferred = call::task(move || std::mem::forget(argument)).defer(&rt)?;
        let waiter = call::launch(&rt, move || signal.wait())?;
        drop(rt);
        assert_eq!(diary.entries(), [1]);
        promise.complete(());
        fails(follower.wait(), Cancelled, &[]);
        fails(y.read(), Cancelled, &[]);
        fails(deferred.activate().wait(), Cancelled, &[]);
        fails(waiter.wait()?, Cancelled, &[]);
        Ok(())
    });
}

#[test]
fn it_cancels_what_follows_its_own_threads_guard() {
    with_builder(|builder| {
        let rt = builder.simulated_gpus(2, 1 << 20).build()?;
        let buffers = PLACES.map(|_| rt.buffer(vec![1]));
        let guards = buffers.each_ref().map(|y| y.read().unwrap());
        let launch = |(y, place)| add::task(1, y).on(place).launch(&rt).unwrap();
        let writers: Vec<_> = buffers.iter().zip(PLACES).map(launch).collect();
        drop(rt);
        for ((writer, guard), y) in writers.into_iter().zip(guards).zip(&buffers) {
            fails(writer.wait(), Cancelled, &["guard"]);
            assert_eq!(*guard, [1]);
            drop(guard);
            fails(y.read(), Cancelled, &[]);
        }
        Ok(())
    });
}

#[test]
fn it_cancels_what_follows_a_guard_that_a_task_or_an_ended_thread_forgot() {
    with_builder(|builder| {
        let rt = builder.build()?;
        let (x, y) = (rt.buffer(vec![1]), rt.buffer(vec![1]));
        let (in_task, in_thread) = (x.clone(), y.clone());
        let task = call::launch(&rt, move || std::mem::forget(in_task.write()))?;
        std::thread::spawn(move || std::mem::forget(in_thread.write())).join().unwrap();
        until(|| task.is_done());
        let readers = [sum::launch(&rt, &x)?, sum::launch(&rt, &y)?];
        let reader = readers[0].event();
        let waiter = call::launch(&rt, move || reader.wait())?;
        drop((rt, x, y));
        readers.into_iter().for_each(|reader| _ = fails(reader.wait(), Cancelled, &[]));
        assert!(waiter.wait()?.is_err());
        Ok(())
    });
}

#[test]
fn it_waits_for_a_guard_of_another_live_thread() {
    with_builder(|builder| {
        let (rt, held) = (builder.build()?, Latch::default());
        let y = rt.buffer(vec![1]);
        let (same, open) = (y.clone(), held.opener());
        std::thread::spawn(move || {
            let mut guard = same.write().unwrap();
            open();
            std::thread::sleep(3 * MOMENT);
            guard[0] = 5;
        });
        held.waiter()();
        let reader = sum::launch(&rt, &y)?;
        drop(rt);
        assert_eq!(reader.wait()?, 5);
        Ok(())
    });
}

#[test]
fn it_waits_for_a_promise_that_a_running_task_will_keep() {
    with_builder(|builder| {
        let rt = builder.build()?;
        let (promise, value) = rt.promise()?;
        call::launch(&rt, move || (std::thread::sleep(2 * MOMENT), promise.complete(3)).1)?;
        let later = call::task(|| 4).after(&value).launch(&rt)?;
        drop(rt);
        assert_eq!((value.wait()?, later.wait()?), (3, 4));
        Ok(())
    });
}

#[test]
fn it_prints_a_failure_that_nobody_has_seen() {
    let (succeeded, _, printed) = run_program("fail", &[]);
    assert!(
        succeeded && printed.contains("`refuse`") && printed.contains("not today"),
        "{printed}"
    );
    let (succeeded, _, printed) = run_program("see", &[]);
    assert!(succeeded && printed.is_empty(), "{printed}");
}

#[test]
fn a_standard_error_that_is_full_ends_no_program() {
    let mut program = std::process::Command::new(env!("CARGO_BIN_EXE_small-program"));
    program.arg("fail").env("ATMI_SUMMARY", "1");
    let output = program.stderr(std::fs::File::create("/dev/full").unwrap()).output().unwrap();
    assert!(output.status.success(), "{output:?}");
}

#[test]
fn short_lived_runtimes_lose_no_task() {
    promptly(|| {
        for round in 0..100 {
            let rt = cpu(1 + round % 3).simulated_gpus(2, 1 << 16).build()?;
            let y = rt.buffer(vec![0]);
            add::task(1, &y).on(PLACES[round % 4]).launch(&rt)?;
            drop(rt);
            assert_eq!(y.into_vec()?, [1]);
        }
        Ok(())
    });
}

#[test]
fn it_can_happen_in_a_threads_or_a_buffers_destructor() {
    type Kept = (atmi::Task<()>, atmi::ReadGuard<'static, u32>, atmi::Runtime);
    thread_local!(static KEPT: RefCell<Option<Kept>> = const { RefCell::new(None) });
    #[atmi::kernel(cpu)]
    fn pause(_runtimes: &[atmi::Runtime]) {
        std::thread::sleep(MOMENT);
    }
    with_builder(|builder| {
        let rt = builder.build()?;
        let y = rt.buffer(vec![1]);
        let same = y.clone();
        let keep = move || {
            // Thread-locals end in reverse, so this one outlives those of the runtime.
            KEPT.set(None);
            let guard = same.read().unwrap();
            KEPT.set(Some((add::launch(&rt, 1, &same).unwrap(), guard, rt)));
        };
        std::thread::spawn(keep).join().unwrap();
        assert_eq!(y.into_vec()?, [2]);

        let rt = cpu(1).build()?;
        let task = pause::launch(&rt, &rt.buffer(vec![rt.clone()]))?;
        drop(rt);
        until(|| task.on_done(drop).is_err());
        task.wait()
    });
}

#[test]
fn buffers_and_guards_of_other_threads_may_come_and_go_meanwhile() {
    promptly(|| {
        for round in 0..40 {
            let rt = cpu(2).simulated_gpus(2, 1 << 16).build()?;
            let buffers: Vec<_> = (0..12).map(|_| rt.buffer(vec![0])).collect();
            for (y, place) in buffers.iter().zip(PLACES.into_iter().cycle().skip(round)) {
                add::task(1, y).on(place).launch(&rt)?;
            }
            let reader =
                std::thread::spawn(|| buffers.into_iter().all(|y| *y.read().unwrap() == [1]));
            drop(rt);
            assert!(reader.join().unwrap());
        }
        Ok(())
    });
}
