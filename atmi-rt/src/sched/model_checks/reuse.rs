//! The watermark, and the reuse of chunks and pages under threads that still have old ids.

use super::world::{A, B, C, World};
use super::{check, check_within};
use crate::sched::log::pages::MOST_PAGES;
use crate::sched::log::slots::{CHUNK, TABLE};
use std::sync::atomic::Ordering::Acquire;

/// Launches tasks and runs each at once.
fn churn(world: &World, tasks: u64) {
    (0..tasks).for_each(|_| world.visit(world.launch(&[])));
}

#[test]
fn the_watermark_passes_only_tasks_whose_writes_it_brings() {
    fn observer(world: &World) {
        (A..world.pool.log.low.load(Acquire)).for_each(|id| assert_eq!(world.runs(id), 1));
    }
    check::<World>(
        || World::with(&[&[], &[]]),
        &[
            |world| [B, A].into_iter().for_each(|id| world.visit(id)),
            |world| _ = world.pool.log.advance(A, C),
            observer,
        ],
        |world| assert_eq!(world.pool.log.advance(A, C), C),
    );
}

#[test]
fn a_page_is_reused_only_after_its_last_task_has_let_go() {
    check::<World>(
        || World::with(&[&[], &[]]),
        &[
            |world| {
                world.visit(B);
                churn(world, 2 * CHUNK + 1);
            },
            |world| world.visit(A),
        ],
        World::assert_all_ran,
    );
}

/// The first chunk is done, and the next launch gives it a new number.
fn about_to_reuse() -> World {
    let world = World::new();
    churn(&world, 2 * CHUNK - 1);
    world.pool.log.advance(A, world.tail());
    world
}

#[test]
fn an_old_id_never_reaches_the_task_that_now_has_its_word() {
    fn launcher(world: &World) {
        churn(world, 1);
        let task = world.slots().take(world.launch(&[])).expect("nobody else knows it");
        assert!(!task.is_cancelled());
        world.drive(task);
    }
    fn straggler(world: &World) {
        assert!(world.slots().take(A).is_none());
        world.slots().cancel(A);
        assert!(!world.slots().mark_awaited(A));
    }
    check(about_to_reuse, &[launcher, straggler], World::assert_all_ran);
}

#[test]
fn a_task_that_is_overtaken_by_reuse_reads_as_done_with_its_writes() {
    fn straggler(world: &World) {
        world.visit(A);
        assert!(!world.slots().is_done(A) || world.runs(A) == 1);
    }
    fn runner(world: &World) {
        [A, B].into_iter().for_each(|id| world.visit(id));
        world.pool.log.advance(A, C);
        churn(world, CHUNK + 1);
    }
    check(|| World::with(&[&[], &[]]), &[runner, straggler], World::assert_all_ran);
}

/// Task `A` is unfinished, and the next page would need its place in the table.
fn about_to_skip() -> World {
    let world = World::new();
    world.launch_held(&[]);
    churn(&world, TABLE * CHUNK - 2);
    world
}

#[test]
fn numbers_are_skipped_around_a_task_that_does_not_end() {
    const SKIPPED: u64 = A + TABLE * CHUNK;
    fn launcher(world: &World) {
        world.launch(&[]);
        assert_eq!(world.launch(&[A]), SKIPPED + CHUNK);
    }
    fn worker(world: &World) {
        (SKIPPED - 1..world.tail()).for_each(|id| world.visit(id));
    }
    check_within(Some(3), about_to_skip, &[launcher, worker], |world| {
        worker(world);
        assert_eq!(
            Vec::from_iter(world.pool.log.lock().unfinished(u64::MAX)),
            [A, SKIPPED + CHUNK]
        );
        // SAFETY: it was launched as held, and nobody has given it up.
        world.drive(unsafe { world.slots().owned(A) });
        world.assert_all_ran();
    });
}

#[test]
fn a_full_log_takes_launches_again_once_tasks_have_ended() {
    fn full() -> World {
        let world = World::with(&[&[][..]; MOST_PAGES * CHUNK as usize]);
        assert!(world.pool.log.lock().is_full());
        world
    }
    check::<World>(
        full,
        &[
            |world| _ = world.pool.log.lock().is_full(),
            |world| (A..C).for_each(|id| world.visit(id)),
        ],
        |world| assert!(!world.pool.log.lock().is_full()),
    );
}
