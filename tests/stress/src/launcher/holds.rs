//! Steps that hold tasks back, launch more behind them, and then let go.

use super::{Launcher, Note};
use crate::job::Job;
use crate::kernels::mix;
use crate::model::{Entry, Fate, Turn};
use crate::op::{Effect, Op};
use crate::part::{Part, View};
use atmi::{ErrorKind, Order, Place, Promise, Result};
use pollster::block_on;
use std::sync::{RwLockReadGuard, RwLockWriteGuard};

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Write,
    Overwrite,
}

/// Gives the values that it found, if any, and the guard. A writer applies `tag`.
pub fn guard(
    part: &Part,
    access: Access,
    tag: u64,
    is_async: bool,
) -> Result<(Vec<u64>, Box<dyn Guard>)> {
    let mut found = Vec::new();
    let mut visit = |y: &mut u64| match access {
        Access::Overwrite => *y = tag,
        _ => found.push(std::mem::replace(y, mix(*y, tag))),
    };
    macro_rules! take {
        ($view:ident, $guard:ident => $values:expr, $elements:expr) => {
            if access == Access::Read {
                let $guard = if is_async { block_on($view.read_async()) } else { $view.read() }?;
                ($values.copied().collect(), Box::new($guard) as _)
            } else {
                let mut $guard = match access {
                    Access::Overwrite => $view.overwrite(),
                    _ if is_async => block_on($view.write_async()),
                    _ => $view.write(),
                }?;
                $elements.for_each(&mut visit);
                (found, Box::new($guard) as _)
            }
        };
    }
    let rows = Order::RowMajor;
    Ok(match &part.view {
        View::Flat(view) => take!(view, it => it.iter(), it.iter_mut()),
        View::Tile(view) => {
            take!(view, it => it.as_view().iter(rows), it.as_view_mut().iter_mut(rows))
        }
        View::Volume(view) => {
            take!(view, it => it.as_view().iter(rows), it.as_view_mut().iter_mut(rows))
        }
    })
}

pub trait Guard {}

impl<T> Guard for T {}

impl<'a> Launcher<'a> {
    pub fn guard(&mut self) {
        let (part, tag, is_async) = (self.part(), self.random.u64(..), self.one_in(4));
        let (access, mut op) = match self.random.u8(..5) {
            0 => (Access::Overwrite, Op::on_cpu(Effect::Fill, tag, part.region)),
            1 | 2 => (Access::Write, Op::on_cpu(Effect::Step, tag, part.region)),
            _ => (Access::Read, Op::read(part.region, Place::Cpu)),
        };
        let (turn, taken, _turn) = self.in_turn(&part, || guard(&part, access, tag, is_async));
        let outcome = Some(taken.as_ref().map(|taken| taken.0.clone()).map_err(Clone::clone));
        if taken.is_err() && access == Access::Write {
            op = Op::read(part.region, Place::Cpu);
        }
        let entry = Entry { turn, call: "guard", ops: vec![op], outcome, ..Entry::default() };
        self.notes.push(Note { entry, handle: None });
        if taken.is_ok() {
            self.launch_while_held(part);
        }
    }

    /// A guard has no number, so its place in the order is known only if no other thread is
    /// launching on its buffer.
    pub fn in_turn<T>(
        &self,
        part: &Part,
        take: impl FnOnce() -> T,
    ) -> (Turn, T, Option<RwLockReadGuard<'a, ()>>) {
        let (order, is_shared) = (&self.program.order, self.is_shared(part));
        let alone = is_shared.then(|| order.write().unwrap());
        let among_others = (!is_shared).then(|| order.read().unwrap());
        let (turn, taken) = (self.program.turn(), take());
        (turn, taken, among_others.or(alone.map(RwLockWriteGuard::downgrade)))
    }

    pub fn launch_while_held(&mut self, guarded: Part) {
        if self.one_in(2) {
            self.launch_some();
            if self.harms(4) {
                self.launch_behind(guarded);
            }
        }
    }

    /// A task behind this thread's guard cannot be waited for, and can always be cancelled.
    fn launch_behind(&mut self, guarded: Part) {
        let job = Job { output: guarded, ..self.job_of(Effect::Fill) };
        let Some(index) = self.launch(self.rt, &job, None) else { return };
        let task = self.recent[0].0.clone();
        if self.one_in(2) {
            assert_eq!(task.wait().map_err(|error| error.kind()), Err(ErrorKind::Deadlock));
        } else {
            task.cancel();
            self.notes[index].entry.doom |= Fate::must(ErrorKind::Cancelled);
        }
    }

    pub fn defer(&mut self) {
        let (job, mut deferred) = (self.job(), None);
        let Some(index) = self.launch(self.rt, &job, Some(&mut deferred)) else { return };
        self.launch_some();
        if self.harms(3) {
            self.notes[index].entry.doom |= Fate::must(ErrorKind::Cancelled);
        } else if !self.program.fails_tasks && self.one_in(3) {
            // No other thread will drop a task that this activates.
            deferred.unwrap().activate_all();
        } else {
            deferred.unwrap().activate();
        }
    }

    /// Launches tasks behind a promise that will still be unkept when the runtime is dropped.
    pub fn abandon(&mut self, buffers: &[Part], notes: &mut Vec<Note>) -> Promise<u64> {
        self.buffers = buffers.to_vec();
        let buffer = self.new_buffer();
        self.buffers.push(buffer);
        let (promise, future) = self.rt.promise().unwrap();
        let index = self.note_task("unkept", future.event(), Vec::new(), Vec::new());
        self.notes[index].entry.doom = Fate::must(ErrorKind::Cancelled);
        self.consume(future, index, 0);
        self.launch_some();
        notes.append(&mut self.notes);
        promise
    }

    pub fn promise(&mut self) {
        let (tag, (promise, future)) = (self.random.u64(..), self.rt.promise().unwrap());
        let index = self.note_task("promise", future.event(), Vec::new(), Vec::new());
        self.consume(future, index, tag);
        self.launch_some();
        if self.harms(6) {
            self.notes[index].entry.doom |= Fate::must(ErrorKind::Cancelled);
        } else if self.harms(5) {
            promise.fail("as it was told to");
            self.notes[index].entry.doom |= Fate::must(ErrorKind::Failed);
        } else {
            promise.complete(tag);
        }
    }
}
