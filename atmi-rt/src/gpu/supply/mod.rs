//! Getting tasks their memory and their data, without ever waiting for either.
//!
//! A task whose data is on its GPU, or can get there by errands, is queued at once. Any other is
//! *hungry*. Hungry tasks, and those that are known to come, are *stocked* in launch order: they
//! get their copies, by eviction if need be, and their transfers start. A hungry task is looked at
//! again when its transfers have ended.
//!
//! A task evicts only what later tasks need, so the earliest always gets on. When the GPU has
//! nothing else to do, the first hungry task may evict anything; if that is not enough, it fails.

mod agenda;
mod demands;
mod gather;
mod residents;
mod stock;
mod tasks;
mod tend;

use super::executor::commit::Marks;
use super::executor::desk::Desk;
use super::memory::pool::Effort;
use crate::data::replicas::Pending;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::gpu::staging::MOST_FAILURES;
use crate::place::Place;
use crate::sched::Id;
use crate::task::run::Job;
pub use agenda::Agenda;
pub use demands::check_size;
pub use gather::Provisions;
use residents::Residents;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Instant;
use stock::Attempt;

/// So many tasks that could run elsewhere may wait for data on one GPU. The others choose later.
const MOST_BOUND: usize = 16;
/// So many later tasks may be queued while the first hungry one waits for their memory.
const MOST_OVERTAKING: usize = 1024;

/// Prefetching rests once so many tasks in a row have lacked nothing.
const REACH: usize = 1024;

/// A task that could be queued but for its data.
#[derive(Default)]
struct Want {
    workspace: usize,
    /// Since it was stocked.
    pending: Pending,
    failures: usize,
    failure: Option<Error>,
    /// All copies have to go first.
    afresh: bool,
}

/// The tasks of one GPU that are concerned with its memory.
#[derive(Default)]
pub struct Supplies {
    pub provisions: Provisions,
    residents: Residents,
    waiting: BTreeMap<Id, Want>,
    /// Those that are waiting and not stocked.
    hungry: BTreeSet<Id>,
    /// Those that will come here and have not been stocked. Some may have been placed since.
    upcoming: VecDeque<Id>,
    /// Those that have been stocked, each with the bytes that it took. The same goes for them.
    stocked: Vec<(Id, usize)>,
    /// Those that chose this GPU while too many were waiting.
    turned_away: BTreeSet<Id>,
    /// How many more upcoming tasks are looked at, if none of them lacks anything.
    reach: usize,
    overtaking: usize,
    /// The task that found no room, and when.
    blocked: Option<(Id, Instant)>,
    swept: Option<Instant>,
    was_idle: bool,
}

impl Supplies {
    /// Whether the executor has to keep looking.
    pub fn is_busy(&self) -> bool {
        !self.waiting.is_empty() || self.blocked.is_some()
    }
}

impl<'a> Desk<'a> {
    /// The GPU on which a task is waiting for its data.
    #[inline]
    pub fn bound_to(&self, id: Id) -> Option<usize> {
        self.stations.iter().position(|station| station.supplies.waiting.contains_key(&id))
    }

    /// Starts prefetching for a task that has to wait for another to be done.
    pub fn note_delay(&mut self, job: &Job<'_>) {
        if let Some(gpu) = destination(self.engine, job)
            && self.stations[gpu].supplies.reach == 0
            && gather::needs_transfers(self.engine, &self.engine.gpus[gpu], job)
        {
            self.stations[gpu].supplies.reach = REACH;
        }
    }

    /// Readies the provisions of a task that could be queued on a GPU behind `after`, with so many
    /// bytes of workspace. False if it has to wait; it is then made ready again in time.
    #[inline]
    pub fn provide(
        &mut self,
        job: &Job<'a>,
        index: usize,
        workspace: usize,
        after: &mut Marks,
    ) -> Result<bool> {
        let (engine, id, supplies) = (self.engine, job.task.id, &mut self.stations[index].supplies);
        let (gpu, mut want, mut has_turn) = (&engine.gpus[index], None, true);
        if supplies.is_busy() {
            want = supplies.resume(engine, id)?;
            let is_behind = supplies.hungry.first().is_some_and(|&first| first < id);
            supplies.overtaking += usize::from(is_behind);
            if is_behind && want.is_none() && supplies.overtaking > MOST_OVERTAKING {
                return self.hold(job, index, workspace, want).map(|()| false);
            }
            has_turn = !is_behind && supplies.blocked.is_none_or(|(blocked, _)| blocked >= id);
        }

        let Supplies { provisions, residents, .. } = supplies;
        let is_there = provisions.begin(engine, gpu, job, after)
            && match provisions.are_fetched(engine, gpu, job) {
                Some(are_fetched) => are_fetched,
                // Memory that is filled by transfers is given out in launch order.
                None if !has_turn || gather::needs_transfers(engine, gpu, job) => false,
                None => {
                    let mut attempt =
                        Attempt { engine, gpu, job, workspace: 0, residents, allocated: 0 };
                    attempt.allocate(Effort::Usual, true)?.is_none()
                        && provisions.are_fetched(engine, gpu, job) == Some(true)
                }
            };
        if is_there && workspace > 0 {
            let allocate = |effort| gpu.allocate(workspace, effort).ok();
            provisions.workspace = allocate(Effort::Usual).or_else(|| allocate(Effort::Utmost));
        }
        if is_there && (workspace == 0 || provisions.workspace.is_some()) {
            return Ok(true);
        }
        self.hold(job, index, workspace, want).map(|()| false)
    }

    #[cold]
    fn hold(
        &mut self,
        job: &Job<'a>,
        index: usize,
        workspace: usize,
        want: Option<Want>,
    ) -> Result<()> {
        let (engine, id, supplies) = (self.engine, job.task.id, &mut self.stations[index].supplies);
        check_size(engine, &engine.gpus[index], job)?;
        let is_late = supplies.waiting.last_key_value().is_some_and(|(&last, _)| last < id);
        if want.is_none()
            && destination(engine, job).is_none()
            && is_late
            && supplies.waiting.len() >= MOST_BOUND
        {
            supplies.turned_away.insert(id);
            return Ok(());
        }
        if want.is_none() {
            self.agenda.note(job);
            self.agenda.foreseen.insert(id);
        }
        supplies.waiting.insert(id, Want { workspace, ..want.unwrap_or_default() });
        supplies.hungry.insert(id);
        supplies.reach = REACH;
        Ok(())
    }
}

impl Supplies {
    /// Takes a task back that has been waiting, or gives the reason why it never gets its data.
    fn resume(&mut self, engine: &Engine, id: Id) -> Result<Option<Want>> {
        let Some(mut want) = self.waiting.remove(&id) else { return Ok(None) };
        self.hungry.remove(&id);
        let failed = want.pending.drain(..).find(|it| it.outcome().is_some_and(Result::is_err));
        want.failures += usize::from(failed.is_some());
        match failed {
            Some(failed) if want.failures >= MOST_FAILURES => failed.finish(engine).map(|()| None),
            _ => want.failure.take().map_or(Ok(Some(want)), Err),
        }
    }
}

/// The GPU that a task will run on, if it has no choice.
fn destination(engine: &Engine, job: &Job<'_>) -> Option<usize> {
    match job.extras.as_ref()?.place {
        Place::Gpu(index) => Some(index),
        Place::Any if engine.gpus.len() == 1 && !job.kernel().has_cpu => Some(0),
        _ => None,
    }
}
