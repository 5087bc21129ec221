//! What `Place::Any` chooses.

use crate::kernels::*;
use crate::support::*;
use atmi::ErrorKind::{Cancelled, Device, Invalid};
use atmi::{Builder, Place, Placement, Reason, Result, Runtime};
use std::sync::Mutex;
use std::thread::sleep;
use std::time::Duration;

fn is_on_a_gpu() -> bool {
    std::thread::current().name() == Some("atmi-simulated")
}

fn traced(builder: Builder, gpus: usize, delay: Duration) -> Result<Runtime> {
    let rt = builder.simulated_gpus(gpus, 1 << 20).gpu_queues(1).trace().build()?;
    (0..gpus).for_each(|gpu| rt.simulated_gpu(gpu).unwrap().delay(delay));
    Ok(rt)
}

fn placements(rt: &Runtime) -> Vec<Placement> {
    rt.trace().unwrap().placements()
}

/// For the CPU and the GPU, the milliseconds of the next runs of `pause`. The last one repeats.
static PAUSES: Mutex<[Vec<u64>; 2]> = Mutex::new([Vec::new(), Vec::new()]);

#[atmi::kernel(cpu, gpu = "add", grid = 1)]
fn pause(amount: u32, y: &mut [u32], #[len(y)] _n: u32) {
    let pauses = &mut PAUSES.lock().unwrap()[usize::from(is_on_a_gpu())];
    sleep(Duration::from_millis(if pauses.len() > 1 { pauses.remove(0) } else { pauses[0] }));
    y[0] += amount;
}

#[test]
fn placement_recovers_from_a_first_run_that_is_a_hundred_times_slower() {
    promptly(|| {
        for (better, runs) in [Place::Cpu, Place::Gpu(0)]
            .into_iter()
            .flat_map(|better| [(better, vec![200, 2]), (better, vec![2, 200, 2])])
        {
            let mut pauses = [vec![80], vec![80]];
            pauses[usize::from(better != Place::Cpu)] = runs.clone();
            *PAUSES.lock().unwrap() = pauses;
            let rt = traced(cpu(2), 1, Duration::ZERO)?;
            let y = rt.buffer(vec![0]);
            (0..26).try_for_each(|_| pause::launch(&rt, 1, &y)?.wait())?;
            assert_eq!(y.read()?[0], 26);
            let strays = placements(&rt)[6..].iter().filter(|it| it.place != better).count();
            assert!(strays <= 2, "{strays} of 20 missed {better}, whose runs took {runs:?} ms");
        }
        Ok(())
    });
}

#[test]
fn a_loop_settles_on_the_cpu_until_a_gpu_task_uses_its_data() {
    with_builder(|builder| {
        let rt = traced(builder, 1, Duration::from_millis(20))?;
        let y = rt.buffer(vec![0]);
        (0..200).try_for_each(|_| add::launch(&rt, 1, &y)?.wait())?;
        let before = placements(&rt);
        let settled = before.iter().find(|it| it.reason == Reason::Settled).expect("it settles");
        assert_eq!((settled.place, settled.estimates.len()), (Place::Cpu, 2));

        let tied = add::task(1, &y).on(Place::Gpu(0)).launch(&rt)?.id();
        add::launch(&rt, 1, &y)?;
        assert_eq!(y.read()?[0], 202);
        let after = Vec::from_iter(placements(&rt).into_iter().filter(|it| it.task >= tied));
        assert_eq!((after[0].place, after[0].reason), (Place::Gpu(0), Reason::Fixed));
        assert_ne!(after[1].reason, Reason::Settled);
        Ok(())
    });
}

#[test]
fn the_trace_says_why_with_the_estimates() {
    with_builder(|builder| {
        let rt = traced(builder, 1, Duration::ZERO)?;
        let y = rt.buffer(vec![0]);
        let (free, fixed) = (add::launch(&rt, 1, &y)?.id(), sum::launch(&rt, &y)?.id());
        rt.wait_all()?;
        let lines = Vec::from_iter(placements(&rt).iter().map(Placement::to_string));
        let timed = "its kernel is being timed there";
        let start =
            format!("task {free} of `add` went to the CPU, because {timed}; the CPU: perhaps ");
        assert!(
            lines[0].starts_with(&start) && lines[0].contains("; GPU 0: perhaps "),
            "{lines:?}"
        );
        assert!(lines[0].contains(" + copies "), "{lines:?}");
        assert_eq!(
            lines[1],
            format!("task {fixed} of `sum` went to the CPU, because it could run nowhere else")
        );

        let mut timeline = Vec::new();
        rt.trace().unwrap().write_timeline(&mut timeline).unwrap();
        assert!(String::from_utf8(timeline).unwrap().contains(&format!(r#""why":"{timed}""#)));
        Ok(())
    });
}

#[test]
fn independent_tasks_use_every_gpu_and_an_urgent_one_goes_first() {
    promptly(|| {
        let rt = traced(cpu(2), 3, Duration::from_millis(20))?;
        let (promise, gate) = rt.promise::<()>()?;
        let launch = |priority| {
            let y = rt.buffer(vec![0]);
            add::task(1, &y).using("add").priority(priority).timed().after(&gate).launch(&rt)
        };
        let plain = (0..30).map(|_| launch(0)).collect::<Result<Vec<_>>>()?;
        promise.complete(());
        until(|| plain[0].is_done());
        let urgent = launch(1)?;
        rt.wait_all()?;
        let counts = rt.counts().gpus;
        assert!(counts.iter().all(|&count| count >= 6), "{counts:?}");
        let start = |task: &atmi::Task<()>| task.times().unwrap().start;
        assert!(plain.iter().any(|task| start(task) > start(&urgent)), "it overtook none");
        Ok(())
    });
}

/// Is slow on the CPU.
#[atmi::kernel(cpu, gpu = "mix", grid = 4, group = 1)]
fn pass_on(salt: u32, x: &[u32], y: &mut [u32], #[len(x)] _m: u32, #[len(y)] _n: u32) {
    sleep(Duration::from_millis(if is_on_a_gpu() { 0 } else { 5 }));
    y[0] = y[0].wrapping_mul(salt).wrapping_add(x[0]);
}

#[test]
fn data_that_is_sent_ahead_stays_right_when_the_loop_changes_sides() {
    promptly(|| {
        let rt = cpu(2).simulated_gpus(1, 1 << 24).gpu_queues(1).build()?;
        let tiles = Vec::from_iter((0..16).map(|_| rt.buffer(vec![0; 1 << 18])));
        for round in 0..8 {
            let delay = if round < 3 { 0 } else { 30 };
            rt.simulated_gpu(0).unwrap().delay(Duration::from_millis(delay));
            tiles.iter().try_for_each(|tile| tile.write().map(|mut it| it[0] = round + 1))?;
            tiles
                .windows(2)
                .try_for_each(|it| pass_on::launch(&rt, 2, &it[0], &it[1]).map(drop))?;
            assert_eq!(tiles[15].read()?[0], 31 * (round + 1));
        }
        let counts = rt.counts();
        assert!(counts.cpu > 0 && counts.gpus[0] > 0, "{counts:?}");
        Ok(())
    });
}

/// Takes the same time on the CPU and on a simulated GPU, and needs no core for it.
#[atmi::kernel(cpu, gpu = "add")]
fn drowse(amount: u32, #[each] y: &mut u32, #[len(y)] _n: u32) {
    if y.is_multiple_of(DROWSY) {
        sleep(Duration::from_millis(4));
    }
    *y += amount;
}

const DROWSY: u32 = 1024;

#[test]
fn a_long_launch_is_shared_by_all_places_and_its_slices_stay_put() {
    promptly(|| {
        let (rt, len) = (traced(cpu(1), 2, Duration::ZERO)?, 32 * DROWSY);
        let y = rt.buffer(Vec::from_iter(0..len));
        let moved = || {
            let counters = (0..2).map(|gpu| rt.simulated_gpu(gpu).unwrap().counters());
            counters.map(|it| it.uploaded + it.downloaded + it.from_peers).sum::<u64>()
        };
        let is_split_in_place = || {
            let (before, task) = (moved(), drowse::launch(&rt, DROWSY, &y)?);
            let reason = Reason::Part { of: task.id() };
            task.wait()?;
            let parts = placements(&rt).into_iter().filter(|it| it.reason == reason);
            let places = Vec::from_iter(parts.map(|it| it.place));
            Ok(places == [Place::Gpu(0), Place::Gpu(1), Place::Cpu] && moved() == before)
        };
        let outcomes = (0..24).map(|_| is_split_in_place()).collect::<Result<Vec<_>>>()?;
        assert!(outcomes.iter().filter(|&&it| it).count() >= 6, "{outcomes:?}");
        assert!(y.read()?.iter().copied().eq(24 * DROWSY..24 * DROWSY + len));

        let (promise, gate) = rt.promise::<()>()?;
        let task = drowse::task(DROWSY, &y).after(&gate).launch(&rt)?;
        let (id, ()) = (task.id(), task.cancel());
        promise.complete(());
        fails(task.wait(), Cancelled, &["`drowse`"]);
        assert!(placements(&rt).iter().all(|it| it.reason != Reason::Part { of: id }));
        Ok(())
    });
}

#[test]
fn repeatable_placement_always_takes_the_first_gpu() {
    with_builder(|builder| {
        let rt = builder.simulated_gpus(2, 1 << 20).repeatable_placement(true).build()?;
        let y = rt.buffer(vec![0]);
        (0..100).try_for_each(|_| add::launch(&rt, 1, &y).map(drop))?;
        assert_eq!((y.into_vec()?, rt.counts().gpus), (vec![100], vec![100, 0]));
        Ok(())
    });
}

#[test]
fn a_launch_can_name_its_implementation_and_nothing_falls_back() {
    on_gpus(|rt| {
        let y = rt.buffer(vec![0]);
        add::task(1, &y).using("cpu").launch(rt)?;
        add::task(1, &y).using("add").launch(rt)?;
        rt.wait_all()?;
        assert_eq!((rt.counts().cpu, rt.counts().gpus.iter().sum::<u64>()), (1, 1));
        fails(add::task(1, &y).using("fast").launch(rt), Invalid, &["`fast`", "cpu", "add"]);
        fails(add::task(1, &y).using("add").on(Place::Cpu).launch(rt), Invalid, &["no CPU"]);
        fails(sum::task(&y).on(Place::Gpu(0)).launch(rt), Invalid, &["`sum`", "no GPU"]);
        fails(add::task(1, &y).on(Place::Gpu(2)).launch(rt), Device, &["GPU 2", "has 2"]);
        Ok(())
    });
}

/// They are placed first, and fill the share of a kernel whose time is not yet trusted.
#[test]
fn a_replay_is_not_held_back_by_its_followers() {
    promptly(|| {
        let rt = traced(cpu(2), 1, Duration::ZERO)?;
        let (y, (promise, start)) = (rt.buffer(vec![0]), rt.promise()?);
        let launch = |rt: &Runtime, n| (0..n).try_for_each(|_| add::launch(rt, 1, &y).map(drop));
        let recording = rt.record(|rt| launch(rt, 20))?;
        add::launch(&rt, 0, &y)?.wait()?;
        // The runtime is never at rest meanwhile.
        let latch = Latch::default();
        call::launch(&rt, latch.waiter())?;
        add::task(0, &y).on(Place::Cpu).after(&start).launch(&rt)?;
        recording.replay(&rt)?;
        launch(&rt, 2000)?;
        sleep(MOMENT);
        promise.complete(());
        assert_eq!(*y.read()?, [2020]);
        latch.open();
        Ok(())
    });
}

/// Each of these replays wakes every waiter early, the executor among them.
#[test]
fn a_task_that_waits_to_be_placed_does_not_slow_replays() {
    promptly(|| {
        let rt = traced(cpu(2), 1, Duration::from_millis(2))?;
        let (x, y, (promise, start)) = (rt.buffer(vec![0]), rt.buffer(vec![0]), rt.promise()?);
        add::task(1, &x).on(Place::Gpu(0)).after(&start).launch(&rt)?;
        let step = |rt: &Runtime| add::task(1, &y).on(Place::Gpu(0)).launch(rt).map(drop);
        let recording =
            rt.record(|rt| add::task(1, &y).on(Place::Cpu).launch(rt).and_then(|_| step(rt)))?;
        (0..60).try_for_each(|_| recording.replay(&rt)?.wait())?;
        promise.complete(());
        assert_eq!((x.read()?[0], y.read()?[0]), (1, 120));
        Ok(())
    });
}
