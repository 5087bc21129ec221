//! No wake-up is lost. Each worker here runs one body that never returns, so a second task needs a
//! second thread.

use super::world::{A, World};
use super::{check, check_within};
use crate::sched::workers::sleep::NOBODY;
use crate::sync::atomic::{AtomicBool, Ordering::*};

const BOUND: Option<usize> = Some(2);

fn sleep(world: &World, lane: usize, stay_up: impl Fn() -> bool) {
    world.pool.sleep.sleep(lane, || world.pool.has_backlog_after_fence(), stay_up);
}

/// Sleeps until it can take a task of the log.
fn worker<const LANE: usize>(world: &World) {
    let head = &world.pool.claims.head;
    loop {
        match head.fetch_update(SeqCst, Relaxed, |id| (id < world.tail()).then_some(id + 1)) {
            Ok(id) if world.slots().take(id).is_some() => return world.pool.sleep.engage(LANE),
            Ok(_held) => {}
            Err(_) => sleep(world, LANE, || false),
        }
    }
}

fn launch(world: &World) {
    world.launch(&[]);
}

fn all_is_claimed(world: &World) {
    assert_eq!((world.pool.backlog(), world.pool.sleep.asleep()), (0, 0));
    assert_eq!(world.pool.sleep.watcher.holder(), NOBODY);
}

/// Lane 2 is the watcher.
fn watched() -> World {
    let world = World::new();
    assert!(world.pool.sleep.watcher.pass(NOBODY, 2));
    world
}

#[test]
fn a_launch_without_a_fence_reaches_a_worker_that_is_falling_asleep() {
    check(World::new, &[launch, worker::<1>], all_is_claimed);
}

#[test]
fn a_launch_reaches_a_watcher_that_is_falling_asleep() {
    check(watched, &[launch, worker::<2>], all_is_claimed);
}

#[test]
fn a_task_that_blocks_strands_no_other() {
    let threads: &[fn(&World)] =
        &[|world| (0..2).for_each(|_| launch(world)), worker::<1>, worker::<2>];
    check_within(BOUND, World::new, threads, all_is_claimed);
}

#[test]
fn a_watcher_that_starts_a_body_passes_the_watch_on() {
    let threads: &[fn(&World)] = &[launch, worker::<1>, |world| world.pool.sleep.engage(2)];
    check_within(BOUND, watched, threads, all_is_claimed);
}

#[test]
fn a_watcher_that_leaves_passes_the_watch_on() {
    fn leave(world: &World) {
        world.pool.sleep.leave(2, || world.pool.has_backlog_after_fence());
    }
    check_within(BOUND, watched, &[launch, worker::<1>, leave], all_is_claimed);
}

#[test]
fn passing_over_a_held_task_hides_no_other() {
    fn launcher(world: &World) {
        world.launch_held(&[]);
        launch(world);
    }
    check_within(Some(4), World::new, &[launcher, worker::<1>], all_is_claimed);
}

#[test]
fn passing_over_a_task_before_it_is_published_hides_no_other() {
    fn launcher(world: &World) {
        world.launch_passed_over();
        launch(world);
        world.launch_passed_over();
    }
    check_within(Some(4), World::new, &[launcher, worker::<1>], |world| {
        assert!(world.slots().is_taken(A + 1));
    });
}

#[test]
fn a_released_task_is_announced_to_a_worker_that_is_falling_asleep() {
    // The deque is not modelled, but nobody looks into it before seeing `stocked`.
    fn releaser(world: &World) {
        world.pool.guest.lock().unwrap().ready.push(A);
        world.pool.lanes.get(0).stocked.store(true, Relaxed);
        world.pool.announce();
    }
    fn thief(world: &World) {
        let lane = world.pool.lanes.get(0);
        while !(lane.stocked.load(Relaxed) && lane.ready.steal().is_success()) {
            sleep(world, 1, || false);
        }
        world.pool.sleep.engage(1);
    }
    check(World::new, &[releaser, thief], all_is_claimed);
}

#[test]
fn stopping_reaches_every_sleeper() {
    type State = (World, AtomicBool);
    fn stop((world, stopping): &State) {
        stopping.store(true, Relaxed);
        world.pool.sleep.wake_all();
    }
    fn idler<const LANE: usize>((world, stopping): &State) {
        while !stopping.load(Relaxed) {
            sleep(world, LANE, || stopping.load(Relaxed));
        }
    }
    let setup = || (World::new(), AtomicBool::new(false));
    check_within(BOUND, setup, &[stop, idler::<1>, idler::<2>], |(world, _)| {
        assert_eq!(world.pool.sleep.asleep(), 0);
    });
}
