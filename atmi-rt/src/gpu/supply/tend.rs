//! Stocking the tasks of each GPU in launch order.

use super::demands::check_size;
use super::residents::{Claim, Outlook, Room};
use super::stock::Attempt;
use super::tasks::Tasks;
use super::{MOST_BOUND, REACH, Supplies, destination};
use crate::data::replicas::Pending;
use crate::error::Result;
use crate::gpu::executor::desk::Desk;
use crate::gpu::executor::{Message, Postman};
use crate::gpu::pipeline::Pipeline;
use crate::gpu::placement::is_expected_on_gpu;
use crate::sched::Id;
use crate::sched::wait::wakers::waker;
use crate::task::run::Job;
use std::sync::atomic::{AtomicUsize, Ordering::AcqRel};
use std::time::{Duration, Instant};

/// Tasks that are stocked in one round.
const BATCH: usize = 64;
/// The most tasks, and the most bytes, that are stocked ahead of the first that is not queued.
const MOST_STOCKED: usize = 256;
const MOST_BYTES: usize = 1 << 30;
/// Between searches for room for one task, and between sweeps.
const PAUSE: Duration = Duration::from_micros(100);
const SWEEP: Duration = Duration::from_millis(10);

impl Desk<'_> {
    /// True if any task moved on.
    #[inline]
    pub fn tend(&mut self, now: Instant) -> bool {
        self.stations.iter().any(|station| station.supplies.has_chores()) && self.tend_all(now)
    }

    fn tend_all(&mut self, now: Instant) -> bool {
        let Desk { engine, tasks, agenda, stations, model, .. } = self;
        let tasks = Tasks { engine, table: tasks };
        if stations.iter().any(|it| it.supplies.reach > 0 || !it.supplies.hungry.is_empty()) {
            agenda.catch_up(tasks, |job| {
                destination(engine, job)
                    .or_else(|| is_expected_on_gpu(model, job).then_some(0))
                    .inspect(|&gpu| stations[gpu].supplies.upcoming.push_back(job.task.id));
            });
        }
        let (mut outlook, mut ready, mut moved) = (Outlook { tasks, agenda }, Vec::new(), false);
        for station in stations.iter_mut().filter(|station| station.supplies.has_chores()) {
            let round = Round { pipeline: &station.pipeline, postman: &self.postman, now };
            moved |= station.supplies.tend(&mut outlook, &round, &mut ready);
        }
        moved |= !ready.is_empty();
        ready.into_iter().for_each(|id| self.make_ready(id));
        moved
    }
}

struct Round<'r, 'a> {
    pipeline: &'r Pipeline<'a>,
    postman: &'r Postman,
    now: Instant,
}

impl Supplies {
    #[inline]
    fn has_chores(&self) -> bool {
        self.is_busy()
            || !(self.reach == 0 && self.stocked.is_empty() && self.turned_away.is_empty())
            || self.residents.has_superseded()
    }

    fn tend<'a>(
        &mut self,
        outlook: &mut Outlook<'_, 'a>,
        round: &Round<'_, 'a>,
        ready: &mut Vec<Id>,
    ) -> bool {
        let (tasks, now) = (outlook.tasks, round.now);
        let is_idle = round.pipeline.is_idle();
        // The executor may be about to sleep.
        let has_drained = !std::mem::replace(&mut self.was_idle, is_idle) && is_idle;
        let is_due = has_drained || self.swept.is_none_or(|swept| now - swept > SWEEP);
        if is_due && self.residents.has_superseded() {
            self.residents.sweep(tasks);
            self.swept = Some(now);
        }
        for (id, _) in self.stocked.extract_if(.., |(id, _)| !tasks.is_unplaced(*id)) {
            self.waiting.remove(&id);
        }
        ready.extend((self.waiting.len()..MOST_BOUND).map_while(|_| self.turned_away.pop_first()));

        for served in 0..BATCH {
            let next = self.next(outlook, is_idle);
            let Some((id, is_ready)) = next else {
                self.blocked = None;
                if self.upcoming.is_empty()
                    && self.stocked.is_empty()
                    && outlook.agenda.is_current()
                {
                    self.reach = 0;
                }
                return served > 0;
            };
            let is_pressing = is_ready && self.is_stalled(is_idle);
            if !is_pressing
                && self.blocked.is_some_and(|(blocked, time)| blocked == id && now - time < PAUSE)
            {
                return served > 0;
            }
            let stock = |job: &Job<'a>| self.stock(outlook, round, job, (is_ready, is_pressing));
            let Some(outcome) = tasks.with_job(id, stock).and_then(Result::transpose) else {
                self.blocked = Some((id, now));
                return served > 0;
            };
            self.blocked = None;
            let bytes = outcome.as_ref().map_or(0, |&(bytes, _)| bytes);
            self.stocked.extend((is_ready || bytes > 0).then_some((id, bytes)));
            let lacked = is_ready || bytes > 0 || outcome.as_ref().is_ok_and(|it| !it.1.is_empty());
            self.reach = if lacked { REACH } else { self.reach - 1 };
            if !is_ready {
                // If something went wrong, the task will meet that itself.
                outlook.agenda.foreseen.extend(self.upcoming.pop_front());
                continue;
            }
            let want = self.waiting.get_mut(&id).expect("it is hungry");
            (self.overtaking, want.afresh) = (0, false);
            self.hungry.remove(&id);
            match outcome {
                Ok((_, pending)) => want.pending = pending,
                Err(error) => want.failure = Some(error),
            }
            if !retry_after(&want.pending, round.postman, id) {
                ready.push(id);
                // The next task would take the room that it has made.
                if want.workspace > 0 {
                    break;
                }
            }
        }
        true
    }

    /// Whether nothing will happen on the GPU until a hungry task is stocked.
    fn is_stalled(&self, is_idle: bool) -> bool {
        is_idle && self.waiting.len() == self.hungry.len()
    }

    /// The task to stock, and whether it is hungry rather than upcoming.
    fn next(
        &mut self,
        Outlook { tasks, agenda }: &Outlook<'_, '_>,
        is_idle: bool,
    ) -> Option<(Id, bool)> {
        while let Some(&id) = self.hungry.first().filter(|&&id| !tasks.is_unplaced(id)) {
            self.hungry.remove(&id);
            self.waiting.remove(&id);
        }
        let is_served = |id: &mut Id| !tasks.is_unplaced(*id) || self.waiting.contains_key(id);
        while self.upcoming.pop_front_if(is_served).is_some() {}

        let hungry = self.hungry.first().copied();
        let gives_way =
            |id: Id| self.blocked.is_some_and(|it| it.0 == id) && self.is_stalled(is_idle);
        let is_sooner = |&id: &Id| hungry.is_none_or(|hungry| id < hungry && !gives_way(id));
        // Nothing on the CPU can be writing the data of a task that follows only such tasks.
        let stays_off_cpu = |id: &Id| {
            tasks.is_queued(*id)
                || agenda.foreseen.contains(id) && tasks.is_unplaced(*id)
                || tasks.engine.pool.log.slots.is_done(*id)
        };
        let is_safe = |&id: &Id| {
            tasks.with_job(id, |job| job.edges().iter().all(stays_off_cpu)) == Some(true)
        };
        let upcoming = self
            .upcoming
            .front()
            .copied()
            .filter(|_| self.reach > 0)
            .filter(is_sooner)
            .filter(is_safe);
        upcoming.map(|id| (id, false)).or(hungry.map(|id| (id, true)))
    }

    /// Gives the bytes that the task took and the transfers that it waits for, or None if it cannot
    /// have its memory yet.
    fn stock<'a>(
        &mut self,
        outlook: &mut Outlook<'_, 'a>,
        Round { pipeline, .. }: &Round<'_, 'a>,
        job: &Job<'a>,
        (is_ready, is_pressing): (bool, bool),
    ) -> Result<Option<(usize, Pending)>> {
        let (engine, gpu, id) = (outlook.tasks.engine, pipeline.gpu, job.task.id);
        gpu.loss().cloned().map_or_else(|| check_size(engine, gpu, job), Err)?;
        let earlier = self.stocked.iter().filter(|(other, _)| *other < id);
        let (count, bytes) =
            earlier.fold((0, 0), |(count, sum), (_, bytes)| (count + 1, sum + bytes));
        if !is_pressing
            && (count >= MOST_STOCKED || count >= 2 && bytes >= MOST_BYTES.min(gpu.limit / 8))
        {
            return Ok(None);
        }

        let want = self.waiting.get_mut(&id).filter(|_| is_ready);
        let (workspace, residents) =
            (want.as_ref().map_or(0, |want| want.workspace), &mut self.residents);
        let mut attempt = Attempt { engine, gpu, job, workspace, residents, allocated: 0 };
        let is_fed =
            || pipeline.load > 4 * gpu.copy_time(crate::gpu::placement::ways::bytes_of(job));
        let claim = match () {
            _ if is_pressing => Claim::Pressing,
            _ if is_ready && !is_fed() => Claim::Due,
            _ => Claim::Modest,
        };
        let afresh = is_pressing && want.as_ref().is_some_and(|want| want.afresh);
        let room = if afresh {
            Room::None
        } else {
            attempt.reserve(outlook, claim, pipeline.is_idle())?
        };
        let has_memory = match (room, want) {
            (Room::None, Some(want)) if is_pressing => {
                want.afresh = true;
                attempt.start_afresh(outlook)?
            }
            _ => room == Room::Made,
        };
        has_memory.then(|| Ok((attempt.allocated, attempt.fetch(outlook, is_ready)?))).transpose()
    }
}

/// Has a task looked at again when all those transfers are over. False if they are.
fn retry_after(pending: &Pending, postman: &Postman, id: Id) -> bool {
    if pending.is_empty() {
        return false;
    }
    let (left, postman) = (AtomicUsize::new(pending.len()), postman.clone());
    let waker = waker(move || {
        if left.fetch_sub(1, AcqRel) == 1 {
            postman.send(Message::Retry(id));
        }
    });
    pending.iter().filter(|it| !it.wake_when_over(waker.clone())).for_each(|_| waker.wake_by_ref());
    true
}
