//! State, priority, cancellation, times, callbacks, scratch hooks and `#[future]`.

use crate::kernels::*;
use crate::support::*;
use atmi::ErrorKind::{Cancelled, Deadlock, Invalid, Panicked};
use atmi::{Place, State};
use std::sync::{Arc, Mutex};
use std::time::Instant;

#[test]
fn a_task_passes_through_its_states() {
    on_cpu(|rt| {
        let (workers, body) = (occupy_workers(rt)?, Latch::default());
        let (promise, signal) = rt.promise()?;
        let deferred = call::task(body.waiter()).after(&signal).defer(rt)?;
        assert_eq!(deferred.state(), State::Held);
        let task = deferred.activate();
        assert_eq!(task.state(), State::Waiting);
        promise.complete(());
        assert_eq!(task.state(), State::Ready);
        workers.open();
        until(|| task.state() == State::Running);
        body.open();
        until(|| task.state() == State::Done);
        let failed = call::launch(rt, explode)?;
        assert!(failed.event().wait().is_err() && failed.state() == State::Failed);
        Ok(())
    });
}

#[test]
fn a_task_can_be_cancelled_while_a_worker_lingers_on_it() {
    on_cpu(|rt| {
        for round in 0..2000 {
            let y = rt.buffer(vec![0]);
            let guard = y.write()?;
            let task = add::launch(rt, 1, &y)?;
            let launched = Instant::now();
            while launched.elapsed().as_micros() < round % 40 {}
            task.cancel();
            drop(guard);
            assert_eq!(task.wait().map_err(|error| error.kind()), Err(Cancelled));
        }
        Ok(())
    });
}

#[test]
fn higher_priorities_start_first() {
    promptly(|| {
        let rt = cpu(1).build()?;
        for behind_a_task in [false, true] {
            let (latch, diary) = (Latch::default(), Diary::default());
            let blocker = call::launch(&rt, latch.waiter())?;
            until(|| blocker.state() == State::Running);
            for (priority, number) in [(-2, 6), (0, 3), (1, 2), (-1, 5), (0, 4), (9, 1)] {
                let task = call::task(diary.entry(number)).priority(priority);
                task.after(&behind_a_task.then_some(&blocker)).launch(&rt)?;
            }
            latch.open();
            until(|| diary.entries().len() == 6);
            assert_eq!(diary.entries(), [1, 2, 3, 4, 5, 6]);
        }
        Ok(())
    });
}

#[test]
fn a_cancelled_task_and_its_dependents_do_not_run() {
    on_gpus(|rt| {
        for place in PLACES {
            let ((promise, signal), y) = (rt.promise()?, rt.buffer(vec![1; 2]));
            let task = add::task(1, &y.slice(..1)).on(place).after(&signal).launch(rt)?;
            let dependent = add::task(1, &y.slice(..1)).on(place).launch(rt)?;
            task.cancel();
            promise.complete(());
            fails(task.wait(), Cancelled, &["`add`"]);
            fails(dependent.wait(), Cancelled, &[]);
            assert_eq!(*y.slice(1..).read()?, [1]);
        }
        assert_eq!((rt.counts().cpu, rt.counts().gpus), (0, vec![0, 0]));
        rt.wait_all()
    });
}

#[test]
fn a_running_task_can_ask_whether_it_is_cancelled() {
    on_cpu(|rt| {
        let started = Latch::default();
        let start = started.opener();
        let task = inside::launch(rt, |ctx| {
            start();
            until(|| ctx.is_cancelled());
            Ok("stopped early")
        })?;
        started.waiter()();
        task.cancel();
        assert_eq!(task.wait()?, "stopped early");
        Ok(())
    });
}

#[test]
fn a_timed_task_tells_when_it_was_ready_started_and_ended() {
    on_gpus(|rt| {
        rt.simulated_gpu(0).unwrap().delay(MOMENT);
        let ((promise, signal), y) = (rt.promise()?, rt.buffer(vec![1]));
        let on_cpu = call::task(|| std::thread::sleep(MOMENT)).timed().after(&signal).launch(rt)?;
        let on_gpu = add::task(1, &y).on(Place::Gpu(0)).timed().after(&signal).launch(rt)?;
        assert_eq!(on_cpu.times(), None);
        let released = Instant::now();
        promise.complete(());
        rt.wait_all()?;
        for task in [on_cpu, on_gpu] {
            let times = task.times().unwrap();
            assert!(released <= times.ready && times.ready <= times.start, "{times:?}");
            assert!(times.start + MOMENT <= times.end, "{times:?}");
        }
        assert_eq!(signal.times(), None);
        Ok(())
    });
}

#[test]
fn a_callback_gets_the_outcome() {
    on_gpus(|rt| {
        let good = add::task(1, &rt.buffer(vec![1])).on(Place::Gpu(0)).launch(rt)?;
        let event = good.event();
        assert!(good.on_done(move |outcome| outcome.is_ok() && event.is_done())?.wait()?);
        let text =
            call::launch(rt, explode)?.on_done(|outcome| outcome.unwrap_err().to_string())?;
        assert_eq!(text.wait()?, "kernel `call` panicked: boom");
        fails(good.on_done(|_| explode())?.wait(), Panicked, &["callback"]);
        rt.wait_all()
    });
}

#[atmi::kernel(cpu, gpu = "report", grid = 1)]
fn report(value: u8, #[scratch] scratch: &mut [u8]) {
    scratch[1] = scratch[0] + value;
    if value == 0 {
        explode();
    }
}

#[test]
fn hooks_prepare_and_drain_the_scratch_buffer() {
    with_builder(|builder| {
        let diary = Diary::default();
        let drained = diary.clone();
        let prepare = |bytes: &mut [u8]| bytes[0] = if bytes == [0; 3] { 100 } else { 0 };
        let builder = builder.scratch(3, prepare, move |bytes| drained.entry(bytes[1].into())());
        let rt = builder.simulated_gpus(2, 1 << 20).build()?;
        for (place, value) in PLACES.into_iter().zip(1..) {
            report::task(value).on(place).launch(&rt)?.wait()?;
        }
        for place in [Place::Cpu, Place::Gpu(0)] {
            fails(report::task(0).on(place).launch(&rt)?.wait(), Panicked, &["boom"]);
        }
        assert_eq!(diary.entries(), [101, 102, 103, 104, 100, 100]);
        Ok(())
    });
}

#[test]
fn scratch_needs_hooks_that_do_not_panic() {
    on_cpu(|rt| {
        fails(report::launch(rt, 1), Invalid, &["Builder::scratch"]);
        let settings = || cpu(1).simulated_gpus(1, 1 << 20);
        let early = settings().scratch(2, |_| explode(), |_| ()).build()?;
        let late = settings().scratch(2, |_| (), |_| explode()).build()?;
        for (rt, place) in
            [&early, &late].into_iter().flat_map(|rt| [(rt, Place::Cpu), (rt, Place::Gpu(0))])
        {
            fails(report::task(1).on(place).launch(rt)?.wait(), Panicked, &["scratch hook"]);
        }
        Ok(())
    });
}

#[test]
fn a_wait_in_a_scratch_hook_is_an_error_and_no_hang() {
    with_builder(|builder| {
        let (own, (outcomes, heard)) = (Arc::new(Mutex::new(None)), std::sync::mpsc::channel());
        let theirs: Arc<Mutex<Option<(atmi::Runtime, atmi::Event)>>> = own.clone();
        let hook = move |_: &mut [u8]| {
            let (rt, task) = theirs.lock().unwrap().clone().unwrap();
            outcomes.send([task.wait(), rt.wait_all()]).unwrap();
        };
        let rt = builder.simulated_gpus(1, 1 << 20).scratch(2, hook.clone(), hook).build()?;
        for place in [Place::Cpu, Place::Gpu(0)] {
            let task = report::task(1).on(place).defer(&rt)?;
            *own.lock().unwrap() = Some((rt.clone(), atmi::Event::clone(&task)));
            task.activate().wait()?;
            let errors = heard.try_iter().flatten().map(|it| it.map_err(|error| error.kind()));
            assert_eq!(Vec::from_iter(errors), [Err(Deadlock); 4]);
        }
        own.lock().unwrap().take();
        Ok(())
    });
}

#[test]
fn a_future_argument_is_an_earlier_result() {
    #[atmi::kernel(cpu)]
    fn join(#[future] first: String, #[future] second: u32) -> String {
        format!("{first} {second}")
    }
    #[atmi::kernel(cpu, gpu = "add")]
    fn add_result(#[future] amount: u32, #[each] y: &mut u32, #[len(y)] _n: u32) {
        *y += amount;
    }
    on_gpus(|rt| {
        let ((promise, word), y) = (rt.promise()?, rt.buffer(vec![1, 2]));
        for place in PLACES {
            add_result::task(sum::launch(rt, &y)?, &y).on(place).launch(rt)?;
        }
        let joined = join::launch(rt, word, sum::launch(rt, &y)?)?;
        promise.complete("total".into());
        assert_eq!(joined.wait()?, "total 243");
        let failed = call::launch(rt, || (explode(), 1).1)?;
        fails(add_result::launch(rt, failed, &y)?.wait(), Panicked, &["`call`"]);
        rt.wait_all()
    });
}
