//! Threads, futures and callbacks that wait for a task to be done.

use crate::error::contain;
use crate::sched::log::slots::{Id, Slots};
use crate::sync::{Mutex, lock, per_thread};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::task::{Wake, Waker};

#[derive(Default)]
pub struct Wakers(Mutex<FxHashMap<Id, SmallVec<[Waker; 1]>>>);

impl Wakers {
    /// Wakes `waker` when the task is done. False if it is done already.
    pub fn add(&self, slots: &Slots, id: Id, waker: &Waker) -> bool {
        let waker = waker.clone();
        // A finisher that sees the mark takes this lock, and so finds the waker.
        let mut wakers = lock(&self.0);
        let unfinished = slots.mark_awaited(id);
        if unfinished {
            wakers.entry(id).or_default().push(waker);
        }
        unfinished
    }

    /// Forgets a waker whose owner has lost interest.
    pub fn remove(&self, id: Id, waker: &Waker) {
        let mut wakers = lock(&self.0);
        let Some(list) = wakers.get_mut(&id) else { return };
        let same = |old: &Waker| old.data() == waker.data();
        let removed = list.iter().position(same).map(|at| list.swap_remove(at));
        drop(wakers);
        drop(removed);
    }

    pub fn wake(&self, id: Id) {
        let wakers = lock(&self.0).remove(&id);
        wake_in_turn(wakers.into_iter().flatten());
    }

    /// Tells those who wait for a task that it is about to be done.
    pub fn nudge(&self, id: Id) {
        let wakers = lock(&self.0).get(&id).cloned();
        wake_each(wakers.into_iter().flatten());
    }

    /// Makes every waiter look again, and keeps them all.
    pub fn nudge_all(&self) {
        let wakers: Vec<_> = lock(&self.0).values().flatten().cloned().collect();
        wake_each(wakers);
    }
}

/// A waker is the user's code, and may panic when it is woken or dropped.
pub fn wake_each(wakers: impl IntoIterator<Item = Waker>) {
    wakers.into_iter().for_each(|waker| contain(|| waker.wake()));
}

/// A waker may finish a promise that has wakers of its own. A long chain of those must not
/// recurse, so the outermost call runs them all.
fn wake_in_turn(wakers: impl Iterator<Item = Waker>) {
    per_thread!(static DUE: RefCell<Option<VecDeque<Waker>>> = const { RefCell::new(None) });
    let mut wakers = wakers.fuse();
    let outermost = DUE.try_with(|due| {
        let mut due = due.borrow_mut();
        let outermost = due.is_none();
        due.get_or_insert_default().extend(&mut wakers);
        outermost
    });
    match outermost {
        Ok(false) => {}
        Ok(true) => {
            while let Some(waker) = DUE.with(|due| due.borrow_mut().as_mut()?.pop_front()) {
                contain(|| waker.wake());
            }
            DUE.with(RefCell::take);
        }
        Err(_thread_is_ending) => wake_each(wakers),
    }
}

/// A waker that calls a function. It may be woken more than once, and early.
pub fn waker(action: impl Fn() + Send + Sync + 'static) -> Waker {
    struct Call<F>(F);
    impl<F: Fn()> Wake for Call<F> {
        fn wake(self: Arc<Self>) {
            (self.0)();
        }
    }
    Arc::new(Call(action)).into()
}
