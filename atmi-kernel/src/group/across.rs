//! `#[reduce]` on a GPU. Each group publishes its totals in the launch's workspace, and whichever
//! ends last combines them all, in an order that depends only on the grid.

use bytemuck::Pod;

use super::layout::COUNTER_BYTES;
use super::{Group, LocalMemory, assert_combinable};
use crate::op::Operator;
use crate::{Atomic, Scatter, gpu};

/// The workspace of a launch: a counter of the groups that have ended, and then their totals.
pub struct Workspace {
    counter: *const Atomic<u64>,
    rest: LocalMemory,
}

impl Workspace {
    /// # Safety
    /// `address` is that of the launch's workspace.
    #[inline(always)]
    pub unsafe fn new(address: u64) -> Self {
        let start = address as *mut u8;
        Workspace {
            counter: start.cast(),
            rest: LocalMemory::new(start.wrapping_add(COUNTER_BYTES)),
        }
    }
}

#[doc(hidden)]
impl<const X: usize, const Y: usize, const Z: usize> Group<'_, X, Y, Z> {
    /// Even an empty grid is launched as one group, which writes the identity.
    #[inline(always)]
    fn launched_groups(&self) -> usize {
        self.grid.total_groups().max(1)
    }

    /// Publishes this group's `total`, and gives the totals of all groups.
    #[inline(always)]
    pub fn publish<'w, T: Pod>(&self, workspace: &mut Workspace, total: T) -> Scatter<'w, T> {
        const { assert_combinable::<T>() };
        // SAFETY: the workspace has room for each reduction, and every thread cuts it alike.
        let totals = unsafe { Scatter::<T>::new(workspace.rest.take(self.launched_groups())) };
        if self.thread().0 == 0 {
            // SAFETY: each group has a place.
            unsafe { totals.get_unchecked(self.index()) }.set(total);
        }
        totals
    }

    /// Whether all other groups have published. If so, this one sees what they wrote.
    #[inline(always)]
    pub fn is_last(&mut self, workspace: &Workspace) -> bool {
        let mut is_last = false;
        if self.thread().0 == 0 {
            gpu::fence();
            // SAFETY: the promise of `Workspace::new`.
            let earlier = unsafe { &*workspace.counter }.fetch_add(1);
            is_last = earlier as usize + 1 == self.launched_groups();
            if is_last {
                gpu::fence();
            }
        }
        self.broadcast_from_first(is_last)
    }

    /// Combines all `totals` into `target`, or `overwrites` it with them.
    ///
    /// # Safety
    /// `target` is valid, and only this group uses it.
    #[inline(always)]
    pub unsafe fn finish<T: Pod, Op: Operator<T>>(
        &mut self,
        totals: Scatter<'_, T>,
        target: *mut T,
        overwrites: bool,
    ) {
        let ((thread, threads), mut own) = (self.thread(), Op::IDENTITY);
        // A GPU waits for each load that it uses, so several are started together.
        const TOGETHER: usize = 8;
        let mut at = thread;
        while at < totals.len() {
            let mut values = [Op::IDENTITY; TOGETHER];
            for value in &mut values {
                *value = totals.get(at).map_or(Op::IDENTITY, Atomic::get);
                at += threads;
            }
            own = values.into_iter().fold(own, Op::combine);
        }
        let total = self.reduce_threads::<T, Op>(own);
        if thread == 0 {
            // SAFETY: the caller's.
            unsafe { *target = if overwrites { total } else { Op::combine(*target, total) } };
        }
    }
}
