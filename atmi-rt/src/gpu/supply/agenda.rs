//! What the tasks that have not been placed will use.
//!
//! It is filled only while some task lacks data, so tasks whose data is there pay nothing.

use super::tasks::Tasks;
use crate::data::footprint::Footprint;
use crate::data::footprint::index::Index;
use crate::data::replicas::Replicas;
use crate::sched::Id;
use crate::task::run::Job;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

/// The most tasks that are read in one round.
const BATCH: usize = 4096;

/// Some may have been placed since.
#[derive(Default)]
struct Users(BinaryHeap<Reverse<Id>>);

impl Users {
    fn first(&mut self, tasks: Tasks<'_, '_>) -> Option<Id> {
        while self.0.peek().is_some_and(|&Reverse(id)| !tasks.is_unplaced(id)) {
            self.0.pop();
        }
        self.0.peek().map(|&Reverse(id)| id)
    }
}

#[derive(Default)]
struct Uses {
    all: Users,
    writes: Users,
}

#[derive(Default)]
pub struct Agenda {
    /// By buffer and view. The address of a buffer that is gone has only tasks that are done.
    buffers: FxHashMap<*const Replicas, Index<Uses>>,
    /// The tasks whose data has been fetched ahead. All that they follow is done, queued on a GPU,
    /// or among them.
    pub foreseen: FxHashSet<Id>,
    /// The latest task that the desk has got, and the latest that has been read.
    pub latest: Id,
    read: Id,
    /// The tasks that it has noted since it last forgot any, and those that the desk had then.
    noted: usize,
    kept: usize,
}

impl Agenda {
    pub fn note(&mut self, job: &Job<'_>) {
        for operand in job.record.operands() {
            let view = operand.footprint().scaled(operand.storage().element.size());
            let Some(replicas) = operand.storage().replicas().filter(|_| !view.is_empty()) else {
                continue;
            };
            let views = self.buffers.entry(Arc::as_ptr(replicas)).or_default();
            let key = views.exactly(&view).unwrap_or_else(|| views.insert(view, Uses::default()));
            views[key].all.0.push(Reverse(job.task.id));
            views[key]
                .writes
                .0
                .extend(operand.mode().is_exclusive().then_some(Reverse(job.task.id)));
        }
        self.noted += 1;
    }

    /// Notes tasks that have come since the last call, and passes them on in order.
    pub fn catch_up(&mut self, tasks: Tasks<'_, '_>, mut found: impl FnMut(&Job<'_>)) {
        if self.noted > self.kept + BATCH {
            self.forget(tasks);
        }
        let unread = self.read + 1..=self.latest;
        let ids = if (self.latest - self.read) as usize > 32 * BATCH {
            // Most of those went to the CPU, or are done.
            let mut ids = Vec::from_iter(
                tasks.table.iter().map(|(id, _)| id).filter(|id| unread.contains(id)),
            );
            ids.sort_unstable();
            self.read = self.latest;
            ids
        } else {
            let ids = Vec::from_iter(unread.take(BATCH));
            self.read = ids.last().copied().unwrap_or(self.read);
            ids
        };
        for id in ids {
            tasks.with_job(id, |job| {
                self.note(job);
                found(job);
            });
        }
    }

    /// Notes that the CPU will run a task. If that was foreseen, so may be tasks that follow it, and
    /// nothing must be fetched behind those while it writes.
    #[inline]
    pub fn note_cpu_task(&mut self, id: Id) {
        if self.foreseen.contains(&id) {
            self.foreseen.clear();
        }
    }

    pub fn is_current(&self) -> bool {
        self.read == self.latest
    }

    fn forget(&mut self, tasks: Tasks<'_, '_>) {
        self.foreseen.retain(|&id| tasks.is_unplaced(id));
        self.buffers.retain(|_, views| {
            for key in Vec::from_iter(views.iter().map(|(key, ..)| key)) {
                let Uses { all, writes } = &mut views[key];
                all.0.retain(|&Reverse(id)| tasks.is_unplaced(id));
                writes.0.retain(|&Reverse(id)| tasks.is_unplaced(id));
                if all.0.is_empty() {
                    views.remove(key);
                }
            }
            !views.is_empty()
        });
        (self.noted, self.kept) = (0, tasks.table.iter().count());
    }

    fn first(
        &mut self,
        replicas: &Arc<Replicas>,
        area: &Footprint,
        mut of: impl FnMut(&mut Uses) -> Option<Id>,
    ) -> Option<Id> {
        let views = self.buffers.get_mut(&Arc::as_ptr(replicas))?;
        views.overlapping(area).into_iter().filter_map(|key| of(&mut views[key])).min()
    }

    /// The first task that will use any of `area`.
    pub fn next_use(
        &mut self,
        tasks: Tasks<'_, '_>,
        replicas: &Arc<Replicas>,
        area: &Footprint,
    ) -> Option<Id> {
        self.first(replicas, area, |uses| uses.all.first(tasks))
    }

    pub fn next_write(
        &mut self,
        tasks: Tasks<'_, '_>,
        replicas: &Arc<Replicas>,
        area: &Footprint,
    ) -> Option<Id> {
        self.first(replicas, area, |uses| uses.writes.first(tasks))
    }
}
