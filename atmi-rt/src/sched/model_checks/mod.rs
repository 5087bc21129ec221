//! Model checks of the scheduler's protocols. Loom runs the real code in every order, and with
//! every stale read that the memory model allows. A lost wake-up shows as a deadlock, and a missing
//! ordering as a race on a [`Plain`] value.
//!
//! Under `--cfg loom` a chunk has two tasks and the table four chunks, so a few launches wrap it.

mod completion;
mod ownership;
mod reuse;
mod sleep;
mod world;

use std::sync::Arc;

/// Runs `setup`, then the `threads` at once, then `after`.
fn check<S: Send + Sync + 'static>(setup: fn() -> S, threads: &'static [fn(&S)], after: fn(&S)) {
    check_within(None, setup, threads, after);
}

/// Like [`check`], but only the orders with so many preemptions. `LOOM_MAX_PREEMPTIONS` overrides.
fn check_within<S: Send + Sync + 'static>(
    preemptions: Option<usize>,
    setup: fn() -> S,
    threads: &'static [fn(&S)],
    after: fn(&S),
) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = model.preemption_bound.or(preemptions);
    model.max_branches = 10_000;
    model.check(move || {
        let state = Arc::new(setup());
        let spawn = |&thread: &fn(&S)| {
            let state = state.clone();
            loom::thread::spawn(move || thread(&state))
        };
        let others: Vec<_> = threads[1..].iter().map(spawn).collect();
        threads[0](&state);
        others.into_iter().for_each(|other| other.join().unwrap());
        after(&state);
    });
}

/// Ordinary memory, on which loom reports any race.
#[derive(Default)]
struct Plain(loom::cell::UnsafeCell<u64>);

// SAFETY: loom panics before an access that would race.
unsafe impl Sync for Plain {}

impl Plain {
    fn get(&self) -> u64 {
        // SAFETY: as above.
        self.0.with(|value| unsafe { *value })
    }

    fn add(&self, more: u64) {
        // SAFETY: as above.
        self.0.with_mut(|value| unsafe { *value += more });
    }
}
