//! The program's own access to a buffer. A guard is a task that ends when it is dropped.

use super::{RawView, View};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::place::Place;
use crate::runtime::Runtime;
use crate::sched::wait::holds::{Hold, this_thread};
use crate::sched::wait::links::Anywhere;
use crate::sched::{Id, Pool, Until};
use crate::task::kernel::builtin::placeholder;
use crate::task::kernel::call::{Binding, Each, Mode};
use crate::task::outcome::future::over;
use crate::task::submit;
use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

thread_local!(static HELD: RefCell<Vec<Anywhere>> = const { RefCell::new(Vec::new()) });

/// The guards that this thread holds.
pub fn all_held_here() -> Vec<Anywhere> {
    HELD.try_with(|held| held.borrow().clone()).unwrap_or_default()
}

/// Those of `pool`.
pub fn held_here(pool: &Pool) -> Vec<Id> {
    all_held_here().into_iter().filter(|&it| it == pool.name(it.1)).map(|(_, id)| id).collect()
}

/// Notes that this thread holds that guard.
pub fn hold_here(pool: &Pool, id: Id) {
    _ = HELD.try_with(|held| held.borrow_mut().push(pool.name(id)));
}

pub fn release_here(pool: &Pool, id: Id) {
    _ = HELD.try_with(|held| {
        let mut held = held.borrow_mut();
        held.iter().rposition(|&guard| guard == pool.name(id)).map(|at| held.remove(at))
    });
}

/// A place in the order of a buffer's tasks.
pub(crate) struct Claim {
    view: RawView,
    mode: Mode,
    id: Id,
    /// Its predecessors are done, and it is in this thread's list.
    granted: bool,
}

impl Claim {
    fn new(view: &RawView, mode: Mode, awaited: bool) -> Result<Claim> {
        if mode.is_exclusive() && view.is_read_only() {
            return Err(Error::invalid("this buffer was borrowed for reading; use `borrow_mut`"));
        }
        crate::replay::tape::check_guard(view)?;
        let hold = Hold::Guard { write: mode.is_exclusive(), thread: (!awaited).then(this_thread) };
        let engine = &view.storage().engine;
        let mut locked = engine.pool.log.lock();
        submit::order(engine, &mut locked, [Binding { view, mode, each: Each::No }]);
        let id = placeholder(engine, locked, hold).id;
        Ok(Claim { view: view.clone(), mode, id, granted: false })
    }

    fn engine(&self) -> &std::sync::Arc<Engine> {
        &self.view.storage().engine
    }

    /// The latest first, since waiting for that often settles the rest.
    fn blockers(&self) -> Vec<Id> {
        let mut blockers: Vec<Id> = self.engine().pool.log.lock().blockers(self.id).collect();
        blockers.sort_unstable_by(|a, b| b.cmp(a));
        blockers
    }

    #[track_caller]
    pub(in crate::data) fn wait(view: &RawView, mode: Mode) -> Result<Claim> {
        crate::ranks::route_guard(view, mode, None, Some(std::panic::Location::caller()))?;
        Claim::wait_here(view, mode)
    }

    /// The same, for elements that are on this rank or on their way.
    pub(crate) fn wait_here(view: &RawView, mode: Mode) -> Result<Claim> {
        let claim = Claim::new(view, mode, false)?;
        claim.blockers().into_iter().try_for_each(|id| claim.engine().pool.wait_for_user(id))?;
        claim.grant()
    }

    pub(in crate::data) async fn wait_async(view: &RawView, mode: Mode) -> Result<Claim> {
        let storage = view.storage();
        crate::ranks::route_guard(view, mode, None, None)?;
        // A launch on a distributed buffer would have to be made on every rank.
        if storage.is_roaming() && storage.mark.is_none() {
            // A worker makes the copy. If it cannot, the guard meets the same failure.
            let fetch = super::tasks::prefetch(view).on(Place::Cpu);
            _ = fetch.launch_async(&Runtime::unowned(&storage.engine)).await;
        }
        let claim = Claim::new(view, mode, true)?;
        for id in claim.blockers() {
            over(claim.engine(), id, Until::Done).await?;
        }
        let hold = Hold::Guard { write: mode.is_exclusive(), thread: Some(this_thread()) };
        claim.engine().pool.holds.insert(claim.id, hold);
        claim.grant()
    }

    fn grant(mut self) -> Result<Claim> {
        hold_here(&self.engine().pool, self.id);
        self.granted = true;
        let (storage, elements) = (self.view.storage(), self.view.footprint());
        storage.check(elements, self.mode).map_err(Error::seen)?;
        storage.note_host_use(self.view.len(), self.mode);
        storage.bring_home(elements, self.mode).map_err(Error::seen)?;
        if self.mode == Mode::Overwrite {
            storage.heal(elements);
        }
        Ok(self)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let pool = &self.engine().pool;
        // SAFETY: the claim owns its task.
        let task = unsafe { pool.log.slots.owned(self.id) };
        pool.holds.remove(self.id);
        if !self.granted {
            return pool.admit(task);
        }
        release_here(pool, self.id);
        pool.finish(task);
    }
}

/// A buffer's elements, for reading. Tasks that write them wait until it is dropped.
pub struct ReadGuard<'scope, T> {
    claim: Claim,
    /// It is not `Send`, so that a wait behind it can be recognised.
    elements: PhantomData<(&'scope (), *mut T)>,
}

/// A buffer's elements, for writing. Tasks that use them wait until it is dropped.
pub struct WriteGuard<'scope, T>(ReadGuard<'scope, T>);

// SAFETY: a shared guard gives only `&[T]`.
unsafe impl<T: Sync> Sync for ReadGuard<'_, T> {}

impl<'scope, T> View<'scope, T> {
    pub(crate) fn guard(claim: Claim) -> ReadGuard<'scope, T> {
        ReadGuard { claim, elements: PhantomData }
    }

    /// Waits for the tasks that write these elements, and brings them to the host. If one of those
    /// tasks failed, so does this.
    #[track_caller]
    pub fn read(&self) -> Result<ReadGuard<'scope, T>> {
        Claim::wait(&self.raw, Mode::Read).map(Self::guard)
    }

    /// Like [`read`](Self::read), but also waits for readers, and lets the caller write.
    #[track_caller]
    pub fn write(&self) -> Result<WriteGuard<'scope, T>> {
        Claim::wait(&self.raw, Mode::Update).map(Self::guard).map(WriteGuard)
    }

    /// Like [`write`](Self::write), for a caller that replaces every element. Nothing is fetched,
    /// so the guard starts with unspecified values, and elements that a failed task left poisoned
    /// become usable again.
    #[track_caller]
    pub fn overwrite(&self) -> Result<WriteGuard<'scope, T>> {
        Claim::wait(&self.raw, Mode::Overwrite).map(Self::guard).map(WriteGuard)
    }

    /// Like [`read`](Self::read), without blocking the thread.
    pub async fn read_async(&self) -> Result<ReadGuard<'scope, T>> {
        Claim::wait_async(&self.raw, Mode::Read).await.map(Self::guard)
    }

    /// Like [`write`](Self::write), without blocking the thread.
    pub async fn write_async(&self) -> Result<WriteGuard<'scope, T>> {
        Claim::wait_async(&self.raw, Mode::Update).await.map(Self::guard).map(WriteGuard)
    }
}

impl<T> Deref for ReadGuard<'_, T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        // SAFETY: earlier writers are done, and later ones wait for the guard.
        unsafe { &*self.claim.view.slice() }
    }
}

impl<T> Deref for WriteGuard<'_, T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T> DerefMut for WriteGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: earlier users are done, and later ones wait for the guard.
        unsafe { &mut *self.0.claim.view.slice() }
    }
}

impl<T: std::fmt::Debug> std::fmt::Debug for ReadGuard<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: std::fmt::Debug> std::fmt::Debug for WriteGuard<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (**self).fmt(f)
    }
}
