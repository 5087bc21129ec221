//! When the background may time something: while the program's own runtime has nothing to run.
//!
//! That is so either because the program rests, or because a launch that found the runtime idle
//! has lent the tuner a *turn*, and pauses for that long.

use crate::engine::Engine;
use crate::sched::Id;
use parking_lot::{Condvar, Mutex};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

const TURN: Duration = Duration::from_millis(20);
/// From the start of one turn to that of the next.
const BETWEEN_TURNS: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Turns {
    /// The tuner waits with work that would fit a turn.
    wanted: AtomicBool,
    /// Reasons for the tuner to give up.
    interruptions: AtomicUsize,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    last_turn: Option<Instant>,
    is_lent: bool,
    /// The runtime has been idle at this mark since then.
    rest: Option<(Id, Instant)>,
}

/// If the runtime has no unfinished task, a number that its next launch changes.
pub fn idle_mark(engine: &Engine) -> Option<Id> {
    let locked = engine.pool.log.lock();
    locked.unfinished(Id::MAX).next_back().is_none().then_some(locked.next)
}

impl Turns {
    /// For a launcher.
    pub fn lend(&self, engine: &Engine) {
        if !self.wanted.load(Relaxed) {
            return;
        }
        let (mut state, now) = (self.state.lock(), Instant::now());
        if state.last_turn.is_none_or(|last| now >= last + BETWEEN_TURNS)
            && idle_mark(engine).is_some()
        {
            (state.last_turn, state.is_lent) = (Some(now), true);
            self.changed.notify_all();
            self.changed.wait_while_until(&mut state, |state| state.is_lent, now + TURN);
            state.is_lent = false;
        }
    }

    /// Waits until work that takes `needed` is likely to have the devices to itself, and gives the
    /// idle mark. None if it is interrupted.
    pub fn take(&self, engine: &Engine, needed: Duration) -> Option<Id> {
        let mut state = self.state.lock();
        let _wanted = scopeguard::guard((), |()| self.wanted.store(false, Relaxed));
        while !self.is_interrupted() {
            let (mark, now) = (idle_mark(engine), Instant::now());
            state.rest =
                mark.map(|mark| state.rest.filter(|it| it.0 == mark).unwrap_or((mark, now)));
            let rests = state.rest.is_some_and(|(_, since)| now - since >= needed.max(TURN));
            let fits = state.is_lent && state.last_turn.is_some_and(|it| now + needed < it + TURN);
            if mark.is_some() && (rests || fits) {
                return mark;
            }
            self.wanted.store(needed < TURN * 3 / 4, Relaxed);
            self.changed.wait_for(&mut state, TURN);
        }
        None
    }

    /// Lets a launcher go on before its turn has ended.
    pub fn give_back(&self) {
        self.state.lock().is_lent = false;
        self.changed.notify_all();
    }

    pub fn is_interrupted(&self) -> bool {
        self.interruptions.load(Relaxed) > 0
    }

    /// Makes the tuner give up, for as long as the result lives.
    pub fn interrupt(&self) -> impl Drop {
        self.interruptions.fetch_add(1, Relaxed);
        self.give_back();
        scopeguard::guard((), |()| _ = self.interruptions.fetch_sub(1, Relaxed))
    }
}
