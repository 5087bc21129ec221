//! The end of a task or a job reaches whoever waits for it, and so does what it left behind.

use super::world::{A, B, World};
use super::{Plain, check, check_within};
use crate::error::Error;
use crate::sched::fork::latch::{Bell, Latch};
use crate::sched::wait::wakers::waker;
use crate::sync::thread;
use crate::task::outcome::ledger::Share;
use std::sync::{Arc, Mutex, Weak};

fn finisher(world: &World) {
    let task = world.slots().take(A).unwrap();
    world.execute(task);
    world.pool.finish(task);
}

fn waiter(world: &World) {
    let me = thread::current();
    if world.pool.wakers.add(world.slots(), A, &waker(move || me.unpark())) {
        thread::park();
    }
    assert!(world.slots().is_done(A));
    assert_eq!(world.runs(A), 1);
}

#[test]
fn every_waiter_is_woken() {
    check_within(
        Some(3),
        || World::with(&[&[]]),
        &[finisher, waiter, waiter],
        World::assert_all_ran,
    );
}

#[test]
fn a_waiter_that_loses_interest_takes_no_other_with_it() {
    fn quitter(world: &World) {
        let waker = waker(|| ());
        world.pool.wakers.add(world.slots(), A, &waker);
        world.pool.wakers.remove(A, &waker);
    }
    check_within(
        Some(3),
        || World::with(&[&[]]),
        &[finisher, waiter, quitter],
        World::assert_all_ran,
    );
}

#[test]
fn a_waiter_and_a_successor_share_one_word() {
    let threads: &[fn(&World)] = &[finisher, waiter, |world| world.visit(B)];
    check_within(
        Some(3),
        || World::with(&[&[], &[A]]),
        threads,
        |world| {
            world.pool.queues.pop_plain().inspect(|&id| world.visit(id));
            world.assert_all_ran();
        },
    );
}

#[derive(Default)]
struct Jobs {
    bell: Bell,
    done: [Latch; 2],
    results: [Plain; 2],
}

fn thief<const JOBS: usize>(jobs: &Jobs) {
    for job in 0..JOBS {
        jobs.results[job].add(1);
        // SAFETY: the latch outlives the threads.
        unsafe { Latch::set(&jobs.done[job], &jobs.bell) };
    }
}

fn forker<const JOB: usize>(jobs: &Jobs) {
    if !jobs.done[JOB].is_set() {
        jobs.done[JOB].sleep(&jobs.bell);
    }
    assert_eq!(jobs.results[JOB].get(), 1);
}

#[test]
fn a_forker_gets_the_result_of_its_stolen_job() {
    check(Jobs::default, &[forker::<0>, thief::<1>], forker::<0>);
}

#[test]
fn forkers_that_share_a_bell_each_wait_for_their_own_job() {
    check_within(Some(3), Jobs::default, &[thief::<2>, forker::<0>, forker::<1>], forker::<1>);
}

/// A user's error. Loom reports the token if it is never dropped, and the value if it is dropped
/// before a holder of a share is done.
struct Witness {
    drops: Arc<Plain>,
    _token: loom::sync::Arc<()>,
}

impl Drop for Witness {
    fn drop(&mut self) {
        // A panic in an error's destructor is contained, and loom's report would be lost.
        let _fatal = scopeguard::guard_on_unwind((), |()| std::process::abort());
        self.drops.add(1);
    }
}

impl std::fmt::Debug for Witness {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("a witness")
    }
}

impl std::fmt::Display for Witness {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        std::fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for Witness {}

#[test]
fn a_ledger_is_freed_once_after_its_last_share() {
    type State = (Mutex<Vec<Share>>, Arc<Plain>);
    fn setup() -> State {
        let page = Share::new(Weak::new(), 2);
        // SAFETY: two were paid for.
        (Mutex::new(unsafe { vec![page.prepaid(), page.prepaid(), page] }), Arc::default())
    }
    fn share((shares, drops): &State) -> Share {
        assert_eq!(drops.get(), 0);
        shares.lock().unwrap().pop().unwrap()
    }
    fn fail(state: &State) {
        let witness = Witness { drops: state.1.clone(), _token: Default::default() };
        let (share, error) = (share(state), Error::failed("a task", Box::new(witness)));
        share.write(A, |note| note.failure = Some(error));
        share.release_now();
    }
    // One gives its share up at once, one when its thread ends, and one on meeting another ledger.
    let threads: &[fn(&State)] = &[
        fail,
        |state| {
            let share = share(state);
            // The last clone is one of the two that the thread has collected.
            drop([share.clone(), share.clone()]);
            drop(share.clone());
        },
        |state| drop((share(state), Share::new(Weak::new(), 0))),
    ];
    check(setup, threads, |(shares, _)| assert!(shares.lock().unwrap().is_empty()));
}
