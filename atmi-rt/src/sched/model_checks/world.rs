//! A real pool with no threads, whose tasks only count their runs.

use super::Plain;
use crate::sched::log::slots::{Slots, Taken};
use crate::sched::log::{Entry, FIRST, Locked};
use crate::sched::{Id, Pool};
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Acquire;
use std::sync::{Arc, Mutex, Weak};

/// The first ids.
pub const A: Id = FIRST;
pub const B: Id = FIRST + 1;
pub const C: Id = FIRST + 2;

/// Values that are made on first use. Loom does not see the mutex, so it orders nothing.
#[derive(Default)]
struct Shadow(Mutex<BTreeMap<u64, Arc<Plain>>>);

impl Shadow {
    fn at(&self, key: u64) -> Arc<Plain> {
        self.0.lock().unwrap().entry(key).or_default().clone()
    }
}

pub struct World {
    pub pool: Pool,
    /// By id, how often each task has run.
    runs: Shadow,
    /// By address, a stand-in for each body in the log.
    bodies: Shadow,
    /// Counted under the launch lock.
    pub launches: Plain,
}

impl World {
    pub fn new() -> World {
        let (runs, bodies, launches) = Default::default();
        World { pool: Pool::new(Weak::new(), 0, Vec::new()), runs, bodies, launches }
    }

    /// With open tasks from [`A`] on, each after its list.
    pub fn with(tasks: &[&[Id]]) -> World {
        let world = World::new();
        tasks.iter().for_each(|edges| _ = world.launch(edges));
        world
    }

    pub fn slots(&self) -> &Slots {
        &self.pool.log.slots
    }

    pub fn launch(&self, edges: &[Id]) -> Id {
        self.append(edges, false)
    }

    pub fn launch_held(&self, edges: &[Id]) -> Taken<'_> {
        // SAFETY: a held task belongs to its launcher.
        unsafe { self.slots().owned(self.append(edges, true)) }
    }

    /// As a guard is launched.
    pub fn launch_passed_over(&self) {
        let mut locked = self.pool.log.lock();
        self.pool.pass_over(locked.next);
        let id = self.write(&mut locked, &[], true);
        self.pool.publish(locked, id, true);
    }

    pub fn launch_postponed(&self, edges: &[Id]) {
        let mut locked = self.pool.log.lock();
        locked.postpone_next();
        let id = self.write(&mut locked, edges, true);
        self.pool.publish(locked, id, false);
    }

    fn append(&self, edges: &[Id], held: bool) -> Id {
        let mut locked = self.pool.log.lock();
        let id = self.write(&mut locked, edges, held);
        self.pool.publish(locked, id, held);
        id
    }

    fn write(&self, locked: &mut Locked<'_>, edges: &[Id], held: bool) -> Id {
        self.launches.add(1);
        locked.edges.extend(edges);
        let id = locked.next;
        locked.append(held, 0, 8, |body| {
            self.bodies.at(body.addr() as u64).add(1);
            // SAFETY: the log gave 8 aligned bytes.
            unsafe { body.cast::<Id>().write(id) };
        });
        id
    }

    pub fn tail(&self) -> Id {
        self.pool.log.tail.load(Acquire)
    }

    pub fn runs(&self, id: Id) -> u64 {
        self.runs.at(id).get()
    }

    /// The body of a task: it must find its own record, and what its predecessors wrote.
    pub fn execute(&self, task: Taken<'_>) {
        // SAFETY: the task is owned, and `append` wrote an id as its body.
        unsafe {
            let (entry, (_, body)) = (Entry::of(task), Entry::of(task).body());
            assert!(self.bodies.at(body.addr() as u64).get() > 0);
            assert_eq!(body.cast::<Id>().read(), task.id);
            entry.edges().iter().for_each(|&edge| assert_eq!(self.runs(edge), 1));
        }
        self.runs.at(task.id).add(1);
    }

    /// Defers an owned task, or runs it and then does the same with those that it releases.
    pub fn drive(&self, task: Taken<'_>) {
        if !self.pool.log.defer(task, 0) {
            self.execute(task);
            self.slots().released(task.finish()).for_each(|next| self.drive(next));
        }
    }

    /// What a worker does with a hint.
    pub fn visit(&self, id: Id) {
        self.slots().take(id).into_iter().for_each(|task| self.drive(task));
    }

    /// Asserts that each task that was launched has run once, and that every id reads as done.
    pub fn assert_all_ran(&self) {
        let runs = || (FIRST..self.tail()).map(|id| self.runs(id));
        assert!(runs().all(|runs| runs <= 1));
        assert_eq!(runs().sum::<u64>(), self.launches.get());
        assert_eq!(self.slots().first_unfinished(FIRST, self.tail()), self.tail());
    }
}
