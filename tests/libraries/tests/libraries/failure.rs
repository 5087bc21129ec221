//! A host function that fails takes its dependents with it, and nothing else.

use crate::driver::{GPU, Outcome, values};
use crate::kernels::*;
use atmi::cuda::Queue;
use atmi::{ErrorKind, Runtime};
use std::sync::atomic::Ordering::SeqCst;

on_both_drivers!(
    dependents_fail_with_the_first_cause,
    only_the_doomed_followers_are_not_called,
    a_wait_is_an_error,
    reports_start_as_zeros_and_the_first_failure_is_the_cause,
    random_programs_agree_with_a_serial_run,
);

/// An index that would fault.
const WILD: u32 = 0x7fff_ffff;

fn dependents_fail_with_the_first_cause(rt: &Runtime) -> Outcome {
    for (fate, text) in [
        (Fate::Error, "kernel `doomed` failed: refusal -1"),
        (Fate::Panic, "kernel `doomed` panicked: as it was told to"),
        (Fate::Status(3), "kernel `doomed` failed: refusal 3"),
    ] {
        let [index, copied, x, y, other] = [(); 5].map(|()| rt.buffer(vec![1; 4]));
        let first = doomed::launch(rt, fate, WILD, &index)?;
        let tasks = [
            copy::task(&index, &copied).on(GPU).launch(rt)?,
            gather::launch(rt, &copied, &x, &y)?,
            fill::task(0, &rt.buffer(vec![0])).after(&first).on(GPU).launch(rt)?,
            first,
        ];
        add::task(1, &other).on(GPU).launch(rt)?;
        fill::task(2, &index).on(GPU).launch(rt)?;
        for task in tasks {
            let error = task.wait().unwrap_err();
            assert_eq!(error.to_string(), text);
            assert_eq!(error.downcast_ref::<Refusal>().is_some(), fate != Fate::Panic);
        }
        assert_eq!(values(&y).unwrap_err().to_string(), text);
        assert_eq!([values(&index)?, values(&other)?], [[2; 4]; 2]);
    }
    Ok(())
}

fn only_the_doomed_followers_are_not_called(rt: &Runtime) -> Outcome {
    for is_cancelled in [false, true] {
        let ([x, y, z], (start, started)) =
            ([(); 3].map(|()| rt.buffer(vec![1; 4])), rt.promise()?);
        let (doomed_calls, spared_calls) = (counter(), counter());
        // All are queued together, once this is.
        fill::task(2, &x).after(&started).on(GPU).launch(rt)?;
        let first = doomed::launch(rt, Fate::Error, WILD, &x.slice(0..3))?;
        is_cancelled.then(|| first.cancel());
        copy::task(&x, &y).on(GPU).launch(rt)?;
        let doomed = [
            count::launch(rt, doomed_calls, &y)?,
            count::task(doomed_calls, &z).after(&first).launch(rt)?,
        ];
        count::launch(rt, spared_calls, &x.slice(3..4))?;
        fill::task(5, &y).on(GPU).launch(rt)?;
        count::launch(rt, spared_calls, &y)?;
        start.complete(());
        assert!(doomed.into_iter().all(|task| task.wait().is_err()));
        rt.wait_all()?;
        assert_eq!((doomed_calls.load(SeqCst), spared_calls.load(SeqCst)), (0, 2));
        assert_eq!(values(&y)?, [5; 4]);
    }
    Ok(())
}

fn a_wait_is_an_error(rt: &Runtime) -> Outcome {
    fn on_gpu(_: &mut Queue, rt: &'static std::sync::Mutex<Option<Runtime>>) -> atmi::Result<()> {
        let rt = rt.lock().unwrap().take().unwrap();
        fill::task(0, &rt.buffer(vec![0])).on(GPU).launch(&rt)?.wait()
    }
    #[atmi::kernel(cuda = on_gpu)]
    fn waiting(rt: &'static std::sync::Mutex<Option<Runtime>>);

    let error = waiting::launch(rt, Box::leak(Box::new(Some(rt.clone()).into())))?.wait();
    assert_eq!(error.unwrap_err().kind(), ErrorKind::Deadlock);
    Ok(())
}

fn reports_start_as_zeros_and_the_first_failure_is_the_cause(rt: &Runtime) -> Outcome {
    fn on_gpu(queue: &mut Queue, count: u32) -> Outcome {
        let judge = |words: &[u32]| if words == [0, 9, 0] { Ok(()) } else { Err("garbage") };
        let words = queue.report(3, judge)?;
        set(queue, words.wrapping_add(1), 9, 1)?;
        assert!(queue.report(usize::MAX, judge).is_err());
        for index in 0..count {
            let word = queue.status(move |status| format!("{status} at {index}"))?;
            set(queue, word.cast(), index / 10, 1)?;
        }
        Ok(())
    }
    #[atmi::kernel(cuda = on_gpu)]
    fn batch(count: u32);

    let text = |count| batch::launch(rt, count).unwrap().wait().map_err(|it| it.to_string());
    assert_eq!(text(64), Err("kernel `batch` failed: 1 at 10".into()));
    assert_eq!(text(10), Ok(()));
    Ok(())
}

/// A cell's value, or the status that poisoned it.
type Cell = Result<u32, i32>;

fn random_programs_agree_with_a_serial_run(rt: &Runtime) -> Outcome {
    let outcome = |error: atmi::Error| error.downcast_ref::<Refusal>().expect("a refusal").0;
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let cells: Vec<_> = (0..6).map(|_| rt.buffer(vec![0])).collect();
        let (mut model, mut tasks): (Vec<Cell>, _) = (vec![Ok(0); cells.len()], Vec::new());
        for step in 1..300 {
            let (from, to) = (random.usize(..cells.len()), random.usize(..cells.len()));
            let (y, place) = (&cells[to], if random.u8(..) < 8 { atmi::Place::Cpu } else { GPU });
            let (task, cell) = match random.u32(..40 + 10 * seed as u32) {
                0 => (doomed::launch(rt, Fate::Error, step, y)?, Err(-1)),
                1 => (doomed::launch(rt, Fate::Status(step), 0, y)?, Err(step as i32)),
                2 => (doomed::launch(rt, Fate::Status(0), step, y)?, Ok(step)),
                choice if choice % 5 == 0 => (fill::task(step, y).on(place).launch(rt)?, Ok(step)),
                choice if choice % 5 < 3 && from != to => {
                    (copy::task(&cells[from], y).on(place).launch(rt)?, model[from])
                }
                _ => (add::task(step, y).on(place).launch(rt)?, model[to].map(|it| it + step)),
            };
            // What was poisoned before keeps its first cause.
            model[to] = cell.map_err(|cause| model[to].err().unwrap_or(cause));
            tasks.push((task, cell.map(drop)));
        }
        for (step, (task, expected)) in tasks.into_iter().enumerate() {
            assert_eq!(task.wait().map_err(outcome), expected, "seed {seed}, step {step}");
        }
        let found = cells.iter().map(|cell| values(cell).map(|it| it[0]).map_err(outcome));
        assert_eq!(Vec::from_iter(found), model, "seed {seed}");
    }
    Ok(())
}
