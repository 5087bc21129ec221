//! Recordings, against the same launches made again.

use crate::kernels::{add, call, derive, explode, inside, mix, sum};
use crate::support::{Diary, Latch, PLACES, fails, on_cpu, on_gpus};
use atmi::ErrorKind::{Cancelled, Deadlock, Invalid, Panicked};
use atmi::{Buffer, Place, Result, Runtime};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Enough for later replays to take the way that the first ones have found best.
const REPLAYS: usize = 6;

/// Each element, or None where it is poisoned.
fn contents(buffers: &[Buffer<u32>]) -> Vec<Option<u32>> {
    let elements = buffers.iter().flat_map(|buffer| buffer.chunks(1));
    elements.map(|element| element.read().ok().map(|it| it[0])).collect()
}

/// Seeded launches on overlapping slices of different buffers. One salt in `salts` panics.
fn program(
    rt: &Runtime,
    data: &[Buffer<u32>],
    places: &[Place],
    mut seed: u64,
    salts: usize,
) -> Result<()> {
    let mut draw = |below: usize| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as usize % below
    };
    let mut last = None;
    for _ in 0..60 {
        let first = draw(data.len());
        let second = (first + 1 + draw(data.len() - 1)) % data.len();
        let [x, y] = [first, second].map(|index| match draw(3) {
            0 => data[index].clone(),
            _ => data[index].slice(draw(4)..4 + draw(4)),
        });
        let (salt, place) = (draw(salts) as u32, places[draw(places.len())]);
        let after = last.take().filter(|_| draw(8) == 0);
        last = Some(match draw(4) {
            0 => mix::task(salt, &x, &y).on(place).after(&after).launch(rt)?,
            1 => derive::task(salt, &x, &y).on(place).after(&after).launch(rt)?,
            2 => add::task(salt, &y).on(place).priority(draw(2) as i32).launch(rt)?,
            _ => y.fill(salt).on(place).launch(rt)?,
        });
    }
    Ok(())
}

fn compare_with_launches(rt: &Runtime, places: &[Place]) -> Result<()> {
    for (seed, salts) in (0..12).zip([usize::MAX, 40].into_iter().cycle()) {
        let fresh = || Vec::from_iter((0..6).map(|index| rt.buffer(vec![index; 8])));
        let (launched, replayed) = (fresh(), fresh());
        let recording = rt.record(|rt| program(rt, &replayed, places, seed, salts))?;
        assert_eq!(contents(&replayed), contents(&launched), "recording runs nothing");
        for _ in 0..REPLAYS {
            for data in [&launched, &replayed] {
                add::task(1, &data[0]).on(places[seed as usize % places.len()]).launch(rt)?;
            }
            program(rt, &launched, places, seed, salts)?;
            recording.replay(rt)?;
        }
        assert_eq!(contents(&replayed), contents(&launched), "seed {seed}");
    }
    while rt.wait_all().is_err() {}
    Ok(())
}

#[test]
fn replays_leave_what_launches_leave() {
    on_cpu(|rt| compare_with_launches(rt, &[Place::Any]));
}

#[test]
fn replays_mix_places() {
    on_gpus(|rt| compare_with_launches(rt, &PLACES));
}

#[test]
fn short_steps_fetch_what_a_gpu_wrote() {
    on_gpus(|rt| {
        let y = rt.buffer(vec![0; 4]);
        let recording = rt.record(|rt| add::task(1, &y).on(Place::Cpu).launch(rt).map(drop))?;
        for _ in 0..REPLAYS {
            recording.replay(rt)?;
            add::task(10, &y).on(Place::Gpu(1)).launch(rt)?;
        }
        assert_eq!(*y.read()?, [66; 4]);
        Ok(())
    });
}

#[atmi::kernel(cpu)]
fn count(fuse: Option<&'static AtomicBool>, microseconds: u64, y: &mut u32) {
    if fuse.is_some_and(|fuse| fuse.load(Relaxed)) {
        explode();
    }
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(microseconds) {}
    *y += 1;
}

#[test]
fn a_late_failure_stops_only_its_dependents() {
    on_cpu(|rt| {
        // Short steps, steps that are spread, and steps that are launched.
        for microseconds in [0, 1, 20] {
            let fuse = &*Box::leak(Box::new(AtomicBool::new(false)));
            let cells = Vec::from_iter((0..40).map(|_| rt.buffer(vec![0])));
            let recording = rt.record(|rt| {
                let failing = count::launch(rt, Some(fuse), microseconds, &cells[0])?;
                count::task(None, microseconds, &cells[1]).after(&failing).launch(rt)?;
                let mut others = cells[2..].iter().chain(&cells[2..]);
                others.try_for_each(|cell| count::launch(rt, None, microseconds, cell).map(drop))
            })?;
            let before = rt.counts().cpu;
            (0..REPLAYS).try_for_each(|_| recording.replay(rt)?.wait())?;
            assert_eq!(rt.counts().cpu - before, 78 * REPLAYS as u64);
            fuse.store(true, Relaxed);
            fails(recording.replay(rt)?.wait(), Panicked, &["`count`", "boom"]);
            assert_eq!(contents(&cells), [vec![None; 2], vec![Some(14); 38]].concat());
            rt.wait_all()?;
        }
        Ok(())
    });
}

#[atmi::kernel(cpu)]
fn meet(mine: Latch, theirs: Latch, name: String, large: [u64; 40]) -> String {
    mine.open();
    theirs.waiter()();
    assert_eq!((name.as_str(), large[39]), ("kept", 7));
    name
}

#[test]
fn steps_run_at_once_on_clones_of_their_arguments() {
    on_cpu(|rt| {
        if rt.workers() > 1 {
            let (a, b) = (Latch::default(), Latch::default());
            let recording = rt.record(|rt| {
                meet::launch(rt, a.clone(), b.clone(), "kept".into(), [7; 40])?;
                meet::launch(rt, b.clone(), a.clone(), "kept".into(), [7; 40]).map(drop)
            })?;
            (0..REPLAYS).try_for_each(|_| recording.replay(rt)?.wait())?;
        }
        Ok(())
    });
}

/// While it is `armed`, the waiters wait for a later step to open it.
#[derive(Default)]
struct Door {
    is_armed: AtomicBool,
    is_open: AtomicBool,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Passes,
    Waits,
    WaitsAndFails,
    Opens,
}

#[atmi::kernel(cpu)]
fn pass(door: &'static Door, role: Role, rounds: u32, y: &mut u32) {
    (0..rounds).for_each(|round| _ = std::hint::black_box(round));
    if role != Role::Passes && door.is_armed.load(Relaxed) {
        door.is_open.fetch_or(role == Role::Opens, Relaxed);
        crate::support::until(|| door.is_open.load(Relaxed));
        if role == Role::WaitsAndFails {
            explode();
        }
    }
    *y += 1;
}

#[test]
fn short_steps_may_wait_for_each_other_by_their_own_means() {
    // The opener is the next step, one of the same wave, and one of a later wave.
    let cases = [(2, 1, 0), (900, 6, 50), (900, 2 * 900 + 800, 50)];
    for ((width, opener, rounds), waiter) in
        cases.into_iter().flat_map(|case| [(case, Role::Waits), (case, Role::WaitsAndFails)])
    {
        crate::support::promptly(move || {
            let (rt, door) = (crate::support::cpu(3).build()?, &*Box::leak(Box::<Door>::default()));
            let cells = Vec::from_iter((0..width).map(|_| rt.buffer(vec![0])));
            let stuck = width / 180;
            let recording = rt.record(|rt| {
                (0..3 * width).try_for_each(|step| {
                    let roles = [(stuck, waiter), (opener, Role::Opens)];
                    let role = roles.iter().find(|it| it.0 == step).map_or(Role::Passes, |it| it.1);
                    pass::launch(rt, door, role, rounds, &cells[step % width]).map(drop)
                })
            })?;
            (0..REPLAYS).try_for_each(|_| recording.replay(&rt)?.wait())?;
            door.is_armed.store(true, Relaxed);
            let outcome = recording.replay(&rt)?.wait();
            let mut expected = vec![Some(3 * (REPLAYS as u32 + 1)); width];
            if waiter == Role::WaitsAndFails {
                fails(outcome, Panicked, &["boom"]);
                expected[stuck] = None;
            } else {
                outcome?;
                assert_eq!(rt.counts().cpu, 3 * (width * (REPLAYS + 1)) as u64);
            }
            assert_eq!(contents(&cells), expected);
            Ok(())
        });
    }
}

#[atmi::kernel(cpu)]
fn hold(_token: Arc<()>, _tokens: &mut [Arc<()>]) {}

#[test]
fn a_recording_lets_go_of_its_arguments_and_buffers() {
    on_cpu(|rt| {
        let token = Arc::new(());
        let launch =
            |rt: &Runtime| hold::launch(rt, token.clone(), &rt.buffer(vec![token.clone()]));
        let recording = rt.record(|rt| launch(rt).map(drop))?;
        recording.replay(rt)?.wait()?;
        assert_eq!(Arc::strong_count(&token), 3);
        recording.replay(rt)?;
        drop(recording);
        crate::support::until(|| Arc::strong_count(&token) == 1);
        Ok(())
    });
}

#[atmi::kernel(cpu)]
fn note(diary: Diary, number: u32) {
    diary.entry(number)();
}

#[test]
fn an_ordered_group_orders_the_steps_and_the_replays() {
    on_cpu(|rt| {
        let (queue, diary) = (rt.ordered_group(Place::Cpu), Diary::default());
        let notes =
            |rt: &Runtime| (0..3).try_for_each(|n| note::launch(rt, diary.clone(), n).map(drop));
        let recording = queue.record(notes)?;
        recording.replay(&queue)?;
        note::launch(&queue, diary.clone(), 9)?;
        recording.replay(&queue)?;
        queue.wait()?;
        assert_eq!(diary.entries(), [0, 1, 2, 9, 0, 1, 2]);
        Ok(())
    });
}

#[test]
fn a_cancelled_replay_poisons_only_its_outputs() {
    on_cpu(|rt| {
        let data = [rt.buffer(vec![1]), rt.buffer(vec![2])];
        let recording = rt.record(|rt| mix::launch(rt, 1, &data[0], &data[1]).map(drop))?;
        let guard = data[0].write()?;
        let replay = recording.replay(rt)?;
        fails(replay.event().wait(), Deadlock, &["guard"]);
        replay.cancel();
        drop(guard);
        fails(replay.wait(), Cancelled, &["replay"]);
        assert_eq!(contents(&data), [Some(1), None]);
        Ok(())
    });
}

#[test]
fn a_task_can_replay() {
    on_cpu(|rt| {
        let y = rt.buffer(vec![0]);
        let recording = rt.record(|rt| add::launch(rt, 2, &y).map(drop))?;
        inside::launch(rt, move |ctx| {
            (0..REPLAYS).try_for_each(|_| recording.replay(ctx).map(drop))
        })?
        .wait()?;
        assert_eq!(*y.read()?, [12]);
        rt.record(|_| Ok(()))?.replay(rt)?.wait()
    });
}

#[test]
fn what_cannot_be_recorded_says_why() {
    on_cpu(|outer| {
        let y = outer.buffer(vec![0]);
        let refused = |words: &[&str], launches: &dyn Fn(&Runtime) -> Result<()>| {
            fails(outer.record(launches), Invalid, words);
        };
        let (earlier, other) = (add::launch(outer, 1, &y)?, outer.record(|_| Ok(()))?);
        refused(&["`call`", "`work`", "Clone"], &|rt| call::launch(rt, || ()).map(drop));
        refused(&["outside"], &|rt| add::task(1, &y).after(&earlier).launch(rt).map(drop));
        refused(&["deferred"], &|rt| add::task(1, &y).defer(rt).map(drop));
        refused(&["timed"], &|rt| add::task(1, &y).timed().launch(rt).map(drop));
        refused(&["`assign`"], &|rt| y.assign(vec![1]).launch(rt).map(drop));
        refused(&["overlap"], &|rt| mix::launch(rt, 1, &y, &y).map(drop));
        refused(&["only recorded"], &|rt| sum::launch(rt, &y)?.wait().map(drop));
        refused(&["guard"], &|rt| add::launch(rt, 1, &y).and_then(|_| y.read()).map(drop));
        refused(&["wait_all"], &|rt| rt.wait_all());
        refused(&["promise"], &|rt| rt.promise::<()>().map(drop));
        refused(&["group"], &|rt| add::launch(&rt.task_group(Place::Cpu), 1, &y).map(drop));
        refused(&["a replay"], &|rt| other.replay(rt).map(drop));
        refused(&["borrowed"], &|rt| {
            outer.scope(|scope| sum::launch(rt, &scope.borrow(&[1])).map(drop))
        });
        assert_eq!(*y.read()?, [1]);

        let mut kept = None;
        let _recording = outer.record(|rt| {
            kept = Some(rt.clone());
            Ok(())
        })?;
        fails(add::launch(&kept.unwrap(), 1, &y), Invalid, &["has returned"]);
        fails(other.replay(&crate::support::cpu(1).build()?), Invalid, &["another runtime"]);
        Ok(())
    });
}

#[test]
fn copy_arguments_are_copied_without_the_users_clone() {
    #[derive(Copy)]
    struct Amount(u32);
    #[expect(clippy::non_canonical_clone_impl)]
    impl Clone for Amount {
        fn clone(&self) -> Self {
            panic!("the GPUs' thread copies arguments too, to split a launch")
        }
    }
    #[atmi::kernel(cpu)]
    fn increase(amount: Amount, y: &mut u32) {
        *y += amount.0;
    }
    on_cpu(|rt| {
        let y = rt.buffer(vec![0]);
        let recording = rt.record(|rt| increase::launch(rt, Amount(2), &y).map(drop))?;
        (0..REPLAYS).try_for_each(|_| recording.replay(rt)?.wait())?;
        assert_eq!(y.read()?[0], 2 * REPLAYS as u32);
        Ok(())
    });
}

#[test]
fn tasks_follow_a_replay_that_started_before_its_many_buffers_knew() {
    #[atmi::kernel(cpu)]
    fn scale_and_add(factor: u32, value: &mut u32) {
        *value = *value * factor + 1;
    }
    on_cpu(|rt| {
        let cells = Vec::from_iter((0..17_000).map(|_| rt.buffer(vec![0])));
        let each = |rt: &Runtime| {
            cells.iter().try_for_each(|it| scale_and_add::launch(rt, 1, it).map(drop))
        };
        let (recording, last, mut expected) = (rt.record(each)?, &cells[cells.len() - 1], 0);
        for round in 1..=REPLAYS as u32 {
            recording.replay(rt)?;
            scale_and_add::launch(rt, 3, last)?;
            expected = (expected + 1) * 3 + 1;
            assert_eq!((last.read()?[0], cells[0].read()?[0]), (expected, round));
            rt.wait_all()?;
        }
        Ok(())
    });
}
