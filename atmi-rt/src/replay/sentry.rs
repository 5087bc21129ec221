//! The thread that halts a script whose steps are stuck, since they may be waiting, by their own
//! means, for steps that have not started.

use super::children::Parent;
use super::run::Run;
use super::script::Script;
use crate::engine::Engine;
use crate::sched::spread::most_pieces;
use crate::sched::wait::frame::Frame;
use parking_lot::{Condvar, Mutex};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

/// Between its looks. A step that has only lost its core is seldom away for as long.
pub const ROUND: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Sentry {
    state: Mutex<State>,
    bell: Condvar,
}

#[derive(Default)]
struct State {
    watched: Vec<Watched>,
    spare: Vec<Arc<Run>>,
    /// A script has started since its last look. Otherwise it sleeps until one does.
    is_needed: bool,
    is_asleep: bool,
    is_stopped: bool,
    thread: Option<JoinHandle<()>>,
}

struct Watched {
    run: Arc<Run>,
    /// None once it is halted.
    parent: Option<Parent>,
    progress: Option<u64>,
}

impl Sentry {
    /// A run for a script that is about to start. None if no thread can watch it.
    pub fn watch(&self, engine: &Engine, parent: Parent) -> Option<Arc<Run>> {
        let mut state = self.state.lock();
        if state.thread.is_none() && !state.is_stopped {
            let (engine, thread) = (engine.arc(), std::thread::Builder::new());
            let serve = move || engine.sentry.serve(&engine);
            state.thread = Some(thread.name("atmi-sentry".into()).spawn(serve).ok()?);
        }
        let fresh = || Arc::new(Run::new(most_pieces(engine.pool.width())));
        let run = state.spare.pop().unwrap_or_else(fresh);
        state.watched.push(Watched { run: run.clone(), parent: Some(parent), progress: None });
        state.is_needed = true;
        if std::mem::take(&mut state.is_asleep) {
            self.bell.notify_one();
        }
        Some(run)
    }

    /// Ends the watch, and keeps the run for another replay if `finished` has run to its end.
    /// False if it has not, or was halted meanwhile.
    pub fn release(&self, run: &Arc<Run>, finished: Option<&Script>) -> bool {
        let mut state = self.state.lock();
        let index = state.watched.iter().position(|it| Arc::ptr_eq(&it.run, run));
        let watched = state.watched.swap_remove(index.expect("it is released once"));
        let Some(script) = finished.filter(|_| run.is_whole()) else { return false };
        run.clear(script);
        state.spare.push(watched.run);
        true
    }

    pub fn stop(&self) {
        let mut state = self.state.lock();
        state.is_stopped = true;
        let thread = state.thread.take();
        drop(state);
        self.bell.notify_one();
        thread.into_iter().for_each(|thread| _ = thread.join());
    }

    fn serve(&self, engine: &Engine) {
        let _unpinned = engine.pool.unpin();
        let mut state = self.state.lock();
        while !state.is_stopped {
            state.watched.iter_mut().for_each(|watched| watched.look(engine));
            let is_watching = state.watched.iter().any(|watched| watched.parent.is_some());
            if std::mem::take(&mut state.is_needed) || is_watching {
                self.bell.wait_for(&mut state, ROUND);
            } else {
                state.is_asleep = true;
                self.bell.wait(&mut state);
            }
        }
    }
}

impl Watched {
    fn look(&mut self, engine: &Engine) {
        let progress = Some(self.run.trail.progress());
        let is_stuck = std::mem::replace(&mut self.progress, progress) == progress;
        if let Some(parent) = self.parent.take_if(|_| is_stuck) {
            let (pool, id, root) = (&engine.pool, parent.id, parent.root);
            parent.script().note_stuck();
            Frame { pool, id, root, cores: None, part: 0, parent: None }
                .enter(|| self.run.halt(engine, parent));
        }
    }
}
