//! One run of a script, and how its steps pass to the scheduler if it ends early.

use super::children::{Children, Parent};
use super::script::Script;
use super::trail::Trail;
use crate::engine::Engine;
use crate::error::{Error, Result};
use parking_lot::Mutex;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// The cursors for what is done in launch order, and in waves. Each part then has one.
pub const IN_ORDER: usize = 0;
pub const IN_WAVES: usize = 1;
const PARTS: usize = 2;

pub struct Run {
    pub trail: Trail,
    /// By position.
    failures: Mutex<Vec<(usize, Error)>>,
    has_failed: AtomicBool,
    /// Set once it is halted.
    children: Mutex<Option<Children>>,
}

impl Run {
    pub fn new(parts: usize) -> Run {
        let (failures, has_failed, children) = Default::default();
        Run { trail: Trail::new(PARTS + parts), failures, has_failed, children }
    }

    /// The most that a wave may be cut into.
    pub fn parts(&self) -> usize {
        self.trail.cursors() - PARTS
    }

    /// Whether every walk so far has reached its end.
    pub fn is_whole(&self) -> bool {
        !self.has_failed.load(Relaxed) && !self.trail.is_halted()
    }

    /// Calls the steps at these positions, until one fails or the script is halted.
    #[inline(always)]
    pub fn walk(&self, part: usize, positions: Range<usize>, call: impl Fn(usize) -> Result<()>) {
        let (walk, mut next) = (self.trail.walk(PARTS + part, positions.start), positions.start);
        while next < positions.end {
            if !walk.begin(next) {
                return self.leave(positions.start..next, Some(next));
            }
            next += 1;
            if let Err(error) = call(next - 1) {
                self.fail(next - 1, error);
                break;
            }
        }
        if !walk.end(next) {
            self.leave(positions.start..next, None);
        }
    }

    #[cold]
    fn fail(&self, position: usize, error: Error) {
        self.failures.lock().push((position, error));
        self.has_failed.store(true, Relaxed);
    }

    /// Ends a walk of a halted script. Its last step, or the one that it has skipped, was taken to
    /// be under way, and may have held others back.
    #[cold]
    fn leave(&self, done: Range<usize>, skipped: Option<usize>) {
        let mut children = self.children.lock();
        let children = children.as_mut().expect("the lock is held from the halt on");
        done.rev().take(1).for_each(|position| children.note_done(position));
        skipped.inspect(|&position| children.note_skipped(position));
        self.pass_failures(children);
        children.launch();
    }

    /// Stops the script, and launches each step that has not started and follows none under way.
    pub fn halt(&self, engine: &Engine, parent: Parent) {
        let mut children = self.children.lock();
        self.trail.halt();
        children.insert(self.rest(engine, parent)).launch();
    }

    /// What is left to do once the script has ended early.
    pub fn take_rest(&self, engine: &Engine, parent: Parent) -> Children {
        let halted = self.children.lock().take();
        halted.unwrap_or_else(|| self.rest(engine, parent))
    }

    fn rest(&self, engine: &Engine, parent: Parent) -> Children {
        let mut children = Children::new(engine, parent);
        for (done, under_way) in self.trail.started() {
            done.for_each(|position| children.note_done(position));
            under_way.inspect(|&position| children.note_under_way(position));
        }
        self.pass_failures(&mut children);
        children
    }

    fn pass_failures(&self, children: &mut Children) {
        let failures = std::mem::take(&mut *self.failures.lock());
        failures.into_iter().for_each(|(position, error)| children.note_failed(position, error));
    }

    /// Makes a whole run fit for the next replay.
    pub fn clear(&self, script: &Script) {
        self.trail.clear(script.positions());
    }
}
