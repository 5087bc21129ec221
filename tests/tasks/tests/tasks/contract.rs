//! Launches, handles and buffers: what every program relies on.

use crate::kernels::*;
use crate::support::*;
use atmi::ErrorKind::{Device, Invalid};
use atmi::{Buffer, Error, Event, Place, Runtime, Task, TaskGroup};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Barrier};

#[test]
fn the_first_program_gives_the_serial_result() {
    #[atmi::kernel(cpu)]
    fn total(y: &[f32]) -> f32 {
        y.iter().sum()
    }
    fn program(rt: &Runtime) -> atmi::Result<()> {
        let (x, y) = (rt.buffer(vec![1.0f32; 1 << 16]), rt.buffer(vec![2.0f32; 1 << 16]));
        let first = saxpy::launch(rt, 3.0, &x, &y)?;
        saxpy::task(0.5, &x, &y).on(Place::Cpu).after(&first).launch(rt)?;
        let total = total::launch(rt, &y)?;
        assert_eq!((total.wait()?, y.read()?[0]), (5.5 * 65536.0, 5.5));
        rt.wait_all()
    }
    on_cpu(program);
    on_gpus(program);
}

#[test]
fn results_of_any_size_outlast_their_runtime() {
    fn check<R: PartialEq + std::fmt::Debug + Send + 'static>(value: fn(u16) -> R) {
        let rt = Runtime::builder().workers(2).back_ends(&[]).build().unwrap();
        let task = |number| call::launch(&rt, move || value(number)).unwrap();
        let mut tasks = Vec::from_iter((0..600).map(task));
        let (promise, last) = rt.promise().unwrap();
        promise.complete(value(600));
        tasks.push(last);
        drop(rt);
        (0..).zip(tasks).for_each(|(number, task)| assert_eq!(task.wait().unwrap(), value(number)));
    }
    check(|number| (number as u8, u32::from(number)));
    check(|number| &b"some bytes"[usize::from(number % 10)]);
    check(|number| [number; 5]);
    check(Box::new);
    check(|_| [0u128; 0]);
}

#[test]
fn handles_cross_threads() {
    fn shared<T: Clone + Send + Sync>() {}
    fn sent<T: Send>() {}
    shared::<(Runtime, Buffer<String>, Event, TaskGroup, Error, Place)>();
    sent::<Task<std::cell::Cell<u8>>>();
    on_cpu(|rt| {
        let task = call::launch(rt, || String::from("made here"))?;
        assert_eq!(std::thread::spawn(|| task.wait()).join().unwrap()?, "made here");
        Ok(())
    });
}

#[test]
fn a_launch_runs_no_body_and_needs_no_flush() {
    on_cpu(|rt| {
        let task = call::launch(rt, || std::thread::current().id())?;
        until(|| task.is_done());
        assert_ne!(task.wait()?, std::thread::current().id());
        Ok(())
    });
}

#[test]
fn every_worker_and_the_caller_run_at_once() {
    on_cpu(|rt| {
        let meeting = Arc::new(Barrier::new(rt.workers() + 1));
        for _ in 0..=rt.workers() {
            let meeting = meeting.clone();
            call::launch(rt, move || _ = meeting.wait())?;
        }
        rt.wait_all()?;
        assert_eq!(rt.counts().cpu, rt.workers() as u64 + 1);
        Ok(())
    });
}

#[test]
fn readers_and_disjoint_writers_run_together() {
    promptly(|| {
        let rt = cpu(4).build()?;
        let (x, meeting) = (rt.buffer(vec![0; 9]), Arc::new(Barrier::new(4)));
        let [a, b, c, d] = std::array::from_fn(|_| meeting.clone());
        reading::launch(&rt, &x.slice(..3), move |_| _ = a.wait())?;
        reading::launch(&rt, &x.slice(1..3), move |_| _ = b.wait())?;
        writing::launch(&rt, &x.slice(3..6), move |y| (c.wait(), y.fill(1)).1)?;
        writing::launch(&rt, &x.slice(6..), move |y| (d.wait(), y.fill(2)).1)?;
        assert_eq!(*x.read()?, [0, 0, 0, 1, 1, 1, 2, 2, 2]);
        Ok(())
    });
}

#[test]
fn a_shared_slice_of_atomics_is_ordered_as_a_write() {
    #[atmi::kernel(cpu)]
    fn append(digit: u32, number: &[AtomicU32]) {
        let before = number[0].load(Relaxed);
        std::thread::sleep(MOMENT / (4 * digit));
        number[0].store(before * 10 + digit, Relaxed);
    }
    on_cpu(|rt| {
        let number = rt.buffer(vec![AtomicU32::new(0)]);
        (1..=5).try_for_each(|digit| append::launch(rt, digit, &number).map(drop))?;
        assert_eq!(number.read()?[0].load(Relaxed), 12345);
        Ok(())
    });
}

#[test]
fn an_edge_or_a_token_orders_tasks_that_share_nothing() {
    #[atmi::kernel(cpu)]
    fn with_token<F: FnOnce() + Send + 'static>(_file: &mut [()], work: F) {
        work()
    }
    on_cpu(|rt| {
        let (diary, token) = (Diary::default(), rt.buffer(vec![()]));
        let late = |number| {
            let entry = diary.entry(number);
            move || (std::thread::sleep(MOMENT), entry()).1
        };
        let first = call::launch(rt, late(1))?;
        call::task(diary.entry(2)).after(&first).launch(rt)?.wait()?;
        with_token::launch(rt, &token, late(3))?;
        with_token::launch(rt, &token, diary.entry(4))?.wait()?;
        assert_eq!(diary.entries(), [1, 2, 3, 4]);
        Ok(())
    });
}

#[test]
fn a_dropped_or_forgotten_handle_lets_the_task_run() {
    on_cpu(|rt| {
        let (latch, y) = (occupy_workers(rt)?, rt.buffer(vec![0]));
        drop(add::launch(rt, 1, &y)?);
        Box::leak(Box::new(add::launch(rt, 2, &y)?));
        let (result, diary) = (Diary::default(), Diary::default());
        let made = OnDrop::new(result.entry(1));
        drop(call::launch(rt, move || made)?);
        call::launch(rt, diary.entry(1))?;
        latch.open();
        rt.wait_all()?;
        assert_eq!((y.read()?[0], result.entries(), diary.entries()), (3, vec![1], vec![1]));
        Ok(())
    });
}

#[test]
fn arguments_are_dropped_before_the_task_is_done() {
    #[atmi::kernel(cpu)]
    fn ignore(_argument: OnDrop) {}
    on_cpu(|rt| {
        let diary = Diary::default();
        let slow = |entry: Box<dyn FnOnce() + Send>| {
            OnDrop::new(move || (std::thread::sleep(MOMENT), entry()).1)
        };
        let ran = ignore::launch(rt, slow(Box::new(diary.entry(1))))?;
        until(|| ran.is_done());
        assert_eq!(diary.entries(), [1]);
        let failed = call::launch(rt, explode)?;
        let skipped = ignore::task(slow(Box::new(diary.entry(2)))).after(&failed).launch(rt)?;
        until(|| skipped.is_done());
        assert_eq!(diary.entries(), [1, 2]);
        assert!(ignore::task(OnDrop::new(diary.entry(3))).on(Place::Gpu(0)).launch(rt).is_err());
        assert_eq!(diary.entries(), [1, 2, 3]);
        assert!(skipped.wait().is_err());
        Ok(())
    });
}

#[test]
fn a_dropped_buffer_is_freed_after_its_last_use() {
    #[atmi::kernel(cpu)]
    fn hold<F: FnOnce() + Send + 'static>(_elements: &mut [OnDrop], work: F) {
        work()
    }
    on_cpu(|rt| {
        let (diary, latch) = (Diary::default(), Latch::default());
        let buffer = rt.buffer(vec![OnDrop::new(diary.entry(3))]);
        hold::launch(rt, &buffer.slice(..0), latch.waiter())?;
        hold::launch(rt, &buffer, diary.entry(1))?.wait()?;
        drop(buffer);
        diary.entry(2)();
        latch.open();
        rt.wait_all()?;
        assert_eq!(diary.entries(), [1, 2, 3]);
        Ok(())
    });
}

#[test]
fn a_buffer_and_its_slices_are_the_vectors_memory() {
    on_cpu(|rt| {
        let elements = vec![0u32, 1, 2, 3, 4, 5];
        let address = elements.as_ptr();
        let buffer = rt.buffer(elements);
        let inner = buffer.slice(1..5).slice(2..=3);
        assert_eq!(inner.read()?.as_ptr(), address.wrapping_add(3));
        inner.write()?.fill(9);
        assert_eq!(*buffer.read()?, [0, 1, 2, 9, 9, 5]);
        assert_eq!(buffer.chunks(4).map(|chunk| chunk.len()).collect::<Vec<_>>(), [4, 2]);
        Ok(())
    });
}

#[test]
fn an_empty_slice_overlaps_nothing() {
    on_gpus(|rt| {
        let y = rt.buffer(vec![1; 4]);
        mix::launch(rt, 1, &y.slice(2..2), &y)?;
        let guard = y.write()?;
        for place in PLACES {
            add::task(1, &y.slice(2..2)).on(place).launch(rt)?.wait()?;
        }
        assert!(y.slice(4..).read()?.is_empty());
        assert_eq!(*guard, [4, 5, 6, 7]);
        Ok(())
    });
}

#[test]
fn a_wrong_launch_is_refused_and_names_the_argument() {
    on_cpu(|rt| {
        let (x, other) = (rt.buffer(vec![1.0; 8]), cpu(1).build()?);
        let launch = |x: &Buffer<f32>, y: &Buffer<f32>| saxpy::launch(rt, 1.0, x, y);
        fails(launch(&x.slice(..4), &x.slice(3..7)), Invalid, &["saxpy", "`x`", "`y`", "overlap"]);
        fails(launch(&x.slice(..3), &x.slice(4..)), Invalid, &["saxpy", "`y`", "3", "4"]);
        fails(launch(&x, &other.buffer(vec![1.0; 8])), Invalid, &["`y`", "another runtime"]);
        let halves = (x.slice(..4), x.slice(4..));
        let task = || saxpy::task(1.0, &halves.0, &halves.1);
        fails(task().on(Place::Gpu(0)).launch(rt), Device, &["saxpy", "GPU 0"]);
        let foreign = call::launch(&other, || ())?;
        fails(task().after(&foreign).launch(rt), Invalid, &["another runtime"]);
        rt.wait_all()?;
        assert_eq!((rt.counts().cpu, x.into_vec().is_err()), (0, true));
        Ok(())
    });
}

#[test]
fn a_task_of_one_runtime_waits_for_another_runtime() {
    on_cpu(|outer| {
        let inner = cpu(1).build()?;
        let task = call::launch(outer, move || {
            let y = inner.buffer(vec![1; 3]);
            add::launch(&inner, 1, &y)?;
            inner.wait_all()?;
            sum::launch(&inner, &y)?.wait()
        })?;
        assert_eq!(task.wait()??, 6);
        Ok(())
    });
}

#[test]
fn odd_types_keep_their_values_and_alignment() {
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(align(512))]
    struct Wide(u8);
    #[derive(Clone, Copy, Debug, PartialEq)]
    #[repr(align(64))]
    struct Nothing;
    #[atmi::kernel(cpu)]
    fn swap<T: Copy + Send + Sync + 'static>(value: T, y: &mut [T]) -> T {
        assert!(std::hint::black_box(&raw const value).is_aligned() && y.as_ptr().is_aligned());
        std::mem::replace(&mut y[1], value)
    }
    fn check<T: Copy + Send + Sync + PartialEq + 'static>(rt: &Runtime, old: T, new: T) {
        let y = rt.buffer(vec![old; 4]);
        assert!(swap::launch(rt, new, &y.slice(1..3)).unwrap().wait().unwrap() == old);
        assert!(y.into_vec().unwrap() == [old, old, new, old]);
    }
    on_cpu(|rt| {
        check(rt, Wide(1), Wide(2));
        check(rt, Nothing, Nothing);
        check(rt, 1u128, u128::MAX);
        check(rt, [1u8; 3], [2; 3]);
        check(rt, [1u64; 700], [2; 700]);
        let endless = rt.buffer(vec![(); usize::MAX]);
        swap::launch(rt, (), &endless.slice(usize::MAX - 2..))?;
        assert_eq!(endless.into_vec()?.len(), usize::MAX);
        Ok(())
    });
}

#[test]
fn launches_from_many_threads_have_one_order() {
    #[atmi::kernel(cpu)]
    fn transfer(from: &mut i64, to: &mut i64) {
        (*from, *to) = (*from - 1, *to + 1);
    }
    on_cpu(|rt| {
        let accounts = rt.buffer(vec![0i64; 8]);
        let launcher = |thread: usize| {
            let account = |index: usize| accounts.slice(index % 8..=index % 8);
            for round in 0..3000 {
                transfer::launch(rt, &account(thread), &account(thread + 1 + round % 6)).unwrap();
                if round % 500 == 0 {
                    assert_eq!(accounts.read().unwrap().iter().sum::<i64>(), 0);
                    rt.wait_all().unwrap();
                }
            }
        };
        std::thread::scope(|s| (0..8).for_each(|thread| _ = s.spawn(move || launcher(thread))));
        assert_eq!((accounts.into_vec()?, rt.counts().cpu), (vec![0; 8], 24_000));
        Ok(())
    });
}
