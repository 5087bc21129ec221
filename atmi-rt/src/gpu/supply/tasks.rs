//! The desk's tasks, as seen between two of its looks at one.

use crate::engine::Engine;
use crate::gpu::executor::desk::Stage;
use crate::gpu::executor::id_map::IdMap;
use crate::sched::Id;
use crate::task::run::Job;

#[derive(Clone, Copy)]
pub struct Tasks<'t, 'a> {
    pub engine: &'a Engine,
    pub table: &'t IdMap<Stage>,
}

impl<'a> Tasks<'_, 'a> {
    pub fn is_unplaced(self, id: Id) -> bool {
        matches!(self.table.get(&id), Some(Stage::Unplaced(..)))
    }

    pub fn is_queued(self, id: Id) -> bool {
        matches!(self.table.get(&id), Some(Stage::Queued(..)))
    }

    /// Looks at a task, if it is unplaced. `look` does not call this.
    pub fn with_job<R>(self, id: Id, look: impl FnOnce(&Job<'a>) -> R) -> Option<R> {
        self.is_unplaced(id).then(|| {
            // SAFETY: the desk owns the task, and has no other job of it now.
            let job = unsafe { Job::new(self.engine, self.engine.pool.log.slots.owned(id)) };
            let found = look(&job);
            job.put_back();
            found
        })
    }
}
