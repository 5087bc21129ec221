//! Tasks on borrowed memory.

use super::{RawView, View};
use crate::data::storage::Origin;
use crate::data::strided::Strided;
use crate::error::{Error, ErrorKind, Result, without_unwinding};
use crate::runtime::Runtime;
use crate::sched::{Id, Pool, Until};
use crate::sync::patience::Patience;
use crate::task::control::group::Group;
use crate::task::kernel::call::Mode;
use atmi_kernel::{Shape, StridedMut, StridedRef};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::Relaxed;

/// Turns slices into buffers for the length of a [`Runtime::scope`]. Pass it to a launch in place
/// of the runtime.
pub struct Scope<'scope, 'env: 'scope> {
    runtime: Runtime,
    borrowed: Mutex<Vec<RawView>>,
    scope: PhantomData<(&'scope mut &'scope (), &'env mut &'env ())>,
}

impl<'scope> Scope<'scope, '_> {
    /// A buffer over a slice that tasks only read.
    pub fn borrow<T: Send + Sync + 'static>(
        &'scope self,
        elements: &'scope [T],
    ) -> View<'scope, T> {
        // SAFETY: it is borrowed until the scope has ended, and never written.
        self.keep(unsafe {
            View::new(&self.engine, std::ptr::from_ref(elements).cast_mut(), Origin::Program, true)
        })
    }

    /// A buffer over a slice. When the scope ends, the slice holds what the tasks wrote.
    pub fn borrow_mut<T: Send + Sync + 'static>(
        &'scope self,
        elements: &'scope mut [T],
    ) -> View<'scope, T> {
        // SAFETY: it is borrowed until the scope has ended.
        self.keep(unsafe { View::new(&self.engine, elements, Origin::Program, false) })
    }

    /// A matrix or a volume over a view that tasks only read, such as a kernel's parameter.
    pub fn borrow_strided<T: Send + Sync + 'static, const N: usize>(
        &'scope self,
        view: StridedRef<'scope, T, N>,
    ) -> Strided<'scope, T, N> {
        // SAFETY: it is borrowed until the scope has ended, and never written.
        unsafe { self.strided(view.as_ptr().cast_mut(), *view, true) }
    }

    /// A matrix or a volume over a view. When the scope ends, the view holds what the tasks wrote.
    pub fn borrow_strided_mut<T: Send + Sync + 'static, const N: usize>(
        &'scope self,
        mut view: StridedMut<'scope, T, N>,
    ) -> Strided<'scope, T, N> {
        // SAFETY: it is borrowed until the scope has ended.
        unsafe { self.strided(view.as_mut_ptr(), *view, false) }
    }

    /// # Safety
    ///
    /// As for [`View::new`], of the elements and not of the gaps between them.
    unsafe fn strided<T: Send + Sync + 'static, const N: usize>(
        &'scope self,
        first: *mut T,
        Shape(geometry): Shape<N>,
        read_only: bool,
    ) -> Strided<'scope, T, N> {
        let memory = std::ptr::slice_from_raw_parts_mut(first, geometry.span());
        // SAFETY: the caller's promise. No view that is made of the result has any of the gaps.
        let span = unsafe { View::new(&self.engine, memory, Origin::Program, read_only) };
        let view = Strided::new(&span.raw, (0, geometry));
        self.borrowed.lock().push(view.raw.clone());
        view
    }

    fn keep<T>(&self, view: View<'scope, T>) -> View<'scope, T> {
        self.borrowed.lock().push(view.raw.clone());
        view
    }
}

impl std::ops::Deref for Scope<'_, '_> {
    type Target = Runtime;
    fn deref(&self) -> &Runtime {
        &self.runtime
    }
}

impl Runtime {
    /// Runs tasks on borrowed slices, with no copy. Inside a task, this lends the task's own
    /// arguments to its children.
    ///
    /// It returns, or passes a panic on, only when the tasks that were launched through the scope
    /// or use its slices are done. It fails if `body` does, if one of those tasks fails and nobody
    /// has seen that, or if a slice is left poisoned. Tasks that were deferred through it, and that
    /// `body` has not activated, are cancelled.
    pub fn scope<'env, R>(
        &self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> Result<R>,
    ) -> Result<R> {
        let group = Group::scoped(self.group.as_ref());
        let runtime = self.in_group(group.clone());
        let scope = Scope { runtime, borrowed: Default::default(), scope: PhantomData };
        let first = self.engine.pool.log.tail.load(Relaxed);
        let result = catch_unwind(AssertUnwindSafe(|| body(&scope)));
        let borrowed = std::mem::take(&mut *scope.borrowed.lock());
        let (drained, returned) = without_unwinding(|| {
            group.cancel_deferred(&self.engine);
            let drained = group.drain(&self.engine);
            (drained, borrowed.iter().map(|view| give_back(view, first)).fold(Ok(()), Result::and))
        });
        let result = result.unwrap_or_else(|panic| resume_unwind(panic))?;
        drained
            .and_then(|()| group.take_unseen())
            .and(returned)
            .map(|()| result)
            .map_err(Error::seen)
    }
}

/// Brings the data home, and sees to it that no task touches the memory again. None below `first`
/// has it.
fn give_back(view: &RawView, first: Id) -> Result<()> {
    let (storage, pool) = (view.storage(), &view.storage().engine.pool);
    let is_stuck = |id: &Id| !wait(pool, *id, Until::Done);
    let users = storage.users(&pool.log.lock());
    let needed: BTreeSet<Id> =
        users.into_iter().filter(is_stuck).flat_map(|id| pool.needs(id)).collect();
    let stuck: Vec<Id> = needed.into_iter().filter(is_stuck).collect();
    let home = storage.bring_home(view.footprint(), Mode::Read);
    let mut outcome = storage.check(view.footprint(), Mode::Read).and(home);
    if !stuck.is_empty() {
        let message = "a scope ended before a task that uses its slices could, because that task \
                       follows a guard that was not dropped, or the task that the scope is in";
        let error = Error::new(ErrorKind::Deadlock, message);
        storage.revoke(error.clone());
        // Whatever started before it was revoked must still end.
        for id in stuck.into_iter().filter(|&id| id >= first && !pool.holds.contains(id)) {
            if pool.log.lock().blockers(id).next().is_none() {
                wait(pool, id, Until::DoneAtAnyCost);
            }
        }
        outcome = Err(error);
    }
    storage.replicas().inspect(|replicas| replicas.release(&storage.engine));
    outcome
}

/// False if the task waits for this thread.
fn wait(pool: &Pool, id: Id, until: Until) -> bool {
    let patience = Patience::new();
    loop {
        match pool.wait(id, until) {
            Ok(()) => return true,
            Err(error) if error.kind() == ErrorKind::Deadlock => return false,
            Err(_no_spare_thread) => patience.pause(),
        }
    }
}
