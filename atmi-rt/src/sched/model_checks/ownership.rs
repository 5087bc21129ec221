//! Each task has one owner at a time, and runs once, after its predecessors.

use super::world::{A, B, C, World};
use super::{check, check_within};

#[test]
fn a_published_task_is_whole_and_has_one_taker() {
    fn worker(world: &World) {
        (A..world.tail()).for_each(|id| world.visit(id));
    }
    check(World::new, &[|world| _ = world.launch(&[]), worker, worker], |world| {
        worker(world);
        world.assert_all_ran();
    });
}

#[test]
fn two_launchers_get_one_order() {
    fn launcher(world: &World) {
        world.visit(world.launch(&[]));
    }
    check(World::new, &[launcher, launcher], World::assert_all_ran);
}

#[test]
fn a_held_task_is_never_seen_open() {
    check(
        World::new,
        &[
            |world| world.drive(world.launch_held(&[])),
            |world| assert!(world.tail() == A || world.slots().take(A).is_none()),
        ],
        World::assert_all_ran,
    );
}

#[test]
fn tasks_that_hang_while_their_predecessor_ends_are_all_released() {
    check_within::<World>(
        Some(3),
        || World::with(&[&[], &[A], &[A]]),
        &[|world| world.visit(A), |world| world.visit(B), |world| world.visit(C)],
        World::assert_all_ran,
    );
}

#[test]
fn a_task_moves_from_one_unfinished_predecessor_to_the_next() {
    check::<World>(
        || World::with(&[&[], &[], &[A, B]]),
        &[|world| world.visit(C), |world| world.visit(A), |world| world.visit(B)],
        World::assert_all_ran,
    );
}

#[test]
fn a_released_task_is_queued_once_and_a_late_hint_does_no_harm() {
    fn setup() -> World {
        let world = World::with(&[&[], &[A]]);
        world.visit(B);
        world
    }
    fn finisher(world: &World) {
        let task = world.slots().take(A).unwrap();
        world.execute(task);
        world.pool.finish(task);
        assert_eq!((world.pool.queues.pop_plain(), world.pool.queues.pop_plain()), (Some(B), None));
        world.visit(B);
    }
    // A hint from a queue is trusted to be ready, so this one reads no state but the task's own.
    fn late(world: &World) {
        if let Some(task) = world.slots().take(B) {
            world.execute(task);
            task.finish();
        }
    }
    check(setup, &[finisher, late], World::assert_all_ran);
}

#[test]
fn cancelling_loses_neither_a_successor_nor_the_end() {
    check_within::<World>(
        Some(3),
        || World::with(&[&[], &[A]]),
        &[|world| world.visit(A), |world| world.visit(B), |world| world.slots().cancel(A)],
        World::assert_all_ran,
    );
}

#[test]
fn a_cancellation_outlasts_a_change_of_owner() {
    check::<World>(
        || World::with(&[&[]]),
        &[|world| world.slots().take(A).unwrap().reopen(), |world| world.slots().cancel(A)],
        |world| assert!(world.slots().take(A).unwrap().is_cancelled()),
    );
}

fn admit_postponed(world: &World) {
    if world.pool.log.has_postponed() {
        world.pool.log.take_postponed().into_iter().for_each(|task| world.drive(task));
    }
}

#[test]
fn whoever_reads_the_tail_finds_the_postponed_tasks_below_it() {
    fn launcher(world: &World) {
        world.launch_postponed(&[]);
        world.launch_postponed(&[A]);
    }
    fn poller(world: &World) {
        let tail = world.tail();
        admit_postponed(world);
        assert_eq!(world.slots().first_unfinished(A, tail), tail);
    }
    check_within(Some(3), World::new, &[launcher, poller], |world| {
        admit_postponed(world);
        world.assert_all_ran();
    });
}

#[test]
fn a_postponed_task_has_one_taker() {
    fn setup() -> World {
        let world = World::new();
        world.launch_postponed(&[]);
        world
    }
    check_within(Some(3), setup, &[admit_postponed, admit_postponed], World::assert_all_ran);
}
