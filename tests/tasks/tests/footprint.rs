//! What the runtime allocates. One test, since the allocator counts for the whole process.

use atmi::{Context, Place, Result, Runtime};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

static CALLS: AtomicUsize = AtomicUsize::new(0);
static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        CALLS.fetch_add(1, Relaxed);
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[atmi::kernel(cpu)]
fn count(x: &u64, y: &mut u64) {
    *y += x;
}

#[atmi::kernel(cpu)]
fn block(_x: &u64, release: std::sync::mpsc::Receiver<()>) {
    _ = release.recv();
}

#[atmi::kernel(cpu)]
fn leaves(ctx: &Context, depth: u32) -> u64 {
    if depth == 0 {
        return 1;
    }
    let (left, right) = ctx.join(|| leaves(ctx, depth - 1), || leaves(ctx, depth - 1));
    left + right
}

/// The most bytes in use while `tasks` are launched and their handles dropped.
fn peak_of(rt: &Runtime, x: &atmi::Buffer<u64>, tasks: u64) -> Result<usize> {
    PEAK.store(LIVE.load(Relaxed), Relaxed);
    let y = rt.buffer(vec![0]);
    (0..tasks).try_for_each(|_| count::launch(rt, x, &y).map(drop))?;
    assert_eq!(*y.read()?, [tasks]);
    Ok(PEAK.load(Relaxed))
}

fn ten_million_tasks_beside_one_that_never_ends_fit_in_64_mib(rt: &Runtime) -> Result<()> {
    let (x, (_release, never)) = (rt.buffer(vec![1]), std::sync::mpsc::channel());
    let endless = block::launch(rt, &x, never)?;
    let before = CALLS.load(Relaxed);
    let peak = peak_of(rt, &x, 10_000_000)?;
    assert!(peak < 64 << 20 && !endless.is_done(), "{peak} bytes");
    let calls = CALLS.load(Relaxed) - before;
    assert!(calls < 10_000_000 / 10, "{calls} allocations");
    Ok(())
}

/// All that a launch or a worker searches lies on the heap: the log's pages, a buffer's readers and
/// the queues. So while neither the heap nor the count of allocations grows, a task's cost does not.
fn the_cost_of_a_task_does_not_grow(rt: &Runtime) -> Result<()> {
    let (x, y) = (rt.buffer(vec![1]), rt.buffer(vec![0]));
    let (_release, never) = std::sync::mpsc::channel();
    let endless = block::launch(rt, &x, never)?;
    let cost_of = |thousands: usize| {
        let before = CALLS.load(Relaxed);
        PEAK.store(LIVE.load(Relaxed), Relaxed);
        for _ in 0..thousands {
            (0..1000).try_for_each(|_| count::launch(rt, &x, &y).map(drop))?;
            // A backlog would make both depend on timing.
            drop(y.read()?);
        }
        Result::<_>::Ok((CALLS.load(Relaxed) - before, PEAK.load(Relaxed)))
    };
    let (early, _, late) = (cost_of(200)?, cost_of(1600)?, cost_of(200)?);
    // A page of 256 tasks takes at most four, and a wait a few dozen.
    assert!(early.0.max(late.0) < 200_000 / 8, "{} allocations, and then {}", early.0, late.0);
    // A byte for each task would show.
    assert!(late.1 < early.1 + 1_000_000, "{} bytes, and then {}", early.1, late.1);
    assert!(*y.read()? == [2_000_000] && !endless.is_done());
    Ok(())
}

fn an_ordered_group_forgets_its_finished_tasks(rt: &Runtime) -> Result<()> {
    let peak = peak_of(&rt.ordered_group(Place::Any), &rt.buffer(vec![1]), 400_000)?;
    assert!(peak < 128 << 20, "{peak} bytes");
    Ok(())
}

fn a_fork_costs_no_allocation(rt: &Runtime) -> Result<()> {
    let before = CALLS.load(Relaxed);
    assert_eq!(leaves::launch(rt, 18)?.wait()?, 1 << 18);
    // The task itself allocates, and so does a spare thread.
    let calls = CALLS.load(Relaxed) - before;
    assert!(calls < 200, "{calls} allocations for {} forks", 1 << 18);
    Ok(())
}

/// A server does one of these for ever, and nothing else.
const HABITS: [(&str, Habit); 10] = [
    ("guards", |_, y, _| y.write().map(drop)),
    ("promises", |rt, _, _| rt.promise().map(|(promise, _)| promise.complete(1))),
    ("callbacks", |rt, _, _| rt.all_of(&[])?.on_done(drop)?.wait()),
    ("races", |rt, _, never| rt.any_of(&[never, &rt.all_of(&[])?])?.wait().map(drop)),
    ("cancelled tasks", |rt, y, _| y.fill(1).defer(rt).map(drop)),
    ("timed tasks", |rt, y, _| y.fill(1).timed().on(Place::Cpu).launch(rt)?.wait()),
    ("GPU tasks", |rt, y, _| y.fill(1).on(Place::Gpu(0)).launch(rt).map(drop)),
    ("buffers", |rt, _, _| rt.zeroed(9)?.fill(1).on(Place::Gpu(0)).launch(rt).map(drop)),
    ("groups", |rt, y, _| y.fill(1).launch(&rt.ordered_group(Place::Cpu)).map(drop)),
    ("abandoned futures", |_, _, never| {
        let mut context = std::task::Context::from_waker(std::task::Waker::noop());
        assert!(std::pin::pin!(never.clone().into_future()).poll(&mut context).is_pending());
        Ok(())
    }),
];

type Habit = fn(&Runtime, &atmi::Buffer<u64>, &atmi::Event) -> Result<()>;

fn no_habit_makes_memory_grow(rt: &Runtime) -> Result<()> {
    let (_unkept, never) = rt.promise::<()>()?;
    for (name, habit) in HABITS {
        let y = rt.buffer(vec![0]);
        let peak_over = |batches: usize| {
            PEAK.store(LIVE.load(Relaxed), Relaxed);
            for _ in 0..batches {
                (0..100).try_for_each(|_| habit(rt, &y, &never))?;
                rt.wait_all()?;
            }
            Result::<usize>::Ok(PEAK.load(Relaxed))
        };
        // The log looks for finished pages only every 8,000 tasks or so.
        let (early, late) = (peak_over(200)?, peak_over(200)?);
        assert!(late < early + 300_000, "{name}: {early} bytes, and then {late}");
    }
    Ok(())
}

#[test]
fn memory_stays_bounded_and_is_given_back() {
    std::thread::spawn(|| {
        std::thread::sleep(Duration::from_secs(900));
        eprintln!("the test hangs");
        std::process::abort();
    });
    let before = LIVE.load(Relaxed);
    for check in [
        a_fork_costs_no_allocation,
        no_habit_makes_memory_grow,
        an_ordered_group_forgets_its_finished_tasks,
        the_cost_of_a_task_does_not_grow,
        ten_million_tasks_beside_one_that_never_ends_fit_in_64_mib,
    ] {
        check(
            &Runtime::builder()
                .workers(2)
                .back_ends(&[])
                .simulated_gpus(1, 1 << 20)
                .build()
                .unwrap(),
        )
        .unwrap();
        let kept = LIVE.load(Relaxed).saturating_sub(before);
        assert!(kept < 256 << 10, "a dropped runtime keeps {kept} bytes");
    }
}
