//! The copies on a GPU, and which of them make room for more.
//!
//! The best victim is the one whose next use is furthest off, and among those with none in sight,
//! the one that has rested longest. It is sought in a sample, which moves on with each search.

use super::agenda::Agenda;
use super::tasks::Tasks;
use crate::data::replicas::{Replicas, Site, Standing};
use crate::engine::Engine;
use crate::error::Result;
use crate::gpu::Gpu;
use crate::sched::Id;
use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::{Arc, Weak};

const SAMPLE: usize = 128;
/// One search makes room for up to so many small blocks, since it costs more than their copies.
const MOST_EVICTED: usize = SAMPLE / 8;
/// So many times the room that a task needs is cleaned for the next ones, in so many copies.
const CLEANED_AHEAD: usize = 8;
const MOST_CLEANED: usize = SAMPLE / 4;

struct Resident {
    replicas: Weak<Replicas>,
    site: Site,
}

/// Each copy is here once, until it is evicted or its buffer is found to be gone.
#[derive(Default)]
pub struct Residents {
    all: VecDeque<Resident>,
    /// Those that may go as soon as they have nothing of their own.
    superseded: Vec<Resident>,
}

/// Whose copies a task may evict.
#[derive(Clone, Copy, PartialEq)]
pub enum Claim {
    /// Those that are needed well after it, since the GPU has other work meanwhile.
    Modest,
    /// Those that are needed after it, and not much sooner than the better victims that queued
    /// kernels are about to give up.
    Due,
    /// All but its own, since nothing else can go on.
    Pressing,
    /// Its own too.
    Total,
}

/// How a search for room has ended.
#[derive(Clone, Copy, PartialEq)]
pub enum Room {
    None,
    /// Transfers or tasks have to end first.
    Coming,
    Made,
}

/// What a search can look at.
pub struct Outlook<'o, 'a> {
    pub tasks: Tasks<'o, 'a>,
    pub agenda: &'o mut Agenda,
}

struct Candidate {
    replicas: Arc<Replicas>,
    site: Site,
    standing: Standing,
    next_use: Id,
}

impl Resident {
    fn standing(&self, tasks: Tasks<'_, '_>) -> Option<(Arc<Replicas>, Standing)> {
        let replicas = self.replicas.upgrade()?;
        let standing = replicas.lock().standing(self.site, |id| tasks.is_queued(id))?;
        Some((replicas, standing))
    }
}

impl Residents {
    pub fn add(&mut self, replicas: &Arc<Replicas>, site: Site, superseded: Vec<Site>) {
        if self.all.len() == self.all.capacity() {
            self.all.retain(|it| it.replicas.upgrade().is_some_and(|it| it.is_tracked()));
            self.all.reserve(self.all.len());
        }
        let resident = |site| Resident { replicas: Arc::downgrade(replicas), site };
        self.all.push_back(resident(site));
        self.superseded.extend(superseded.into_iter().map(resident));
    }

    /// Whether none is left but those that are exported, which no task may wait for.
    pub fn are_all_lent(&self, tasks: Tasks<'_, '_>) -> bool {
        self.all.iter().all(|it| it.standing(tasks).is_some_and(|(_, standing)| standing.is_lent))
    }

    pub fn has_superseded(&self) -> bool {
        !self.superseded.is_empty()
    }

    /// Drops the superseded copies that nothing needs.
    pub fn sweep(&mut self, tasks: Tasks<'_, '_>) {
        let mut gone = rustc_hash::FxHashSet::default();
        self.superseded.retain(|resident| {
            let found = resident.standing(tasks).filter(|(_, standing)| standing.superseded);
            let Some((replicas, Standing { queued_user, .. })) = found else { return false };
            let (mut state, site) = (replicas.lock(), resident.site);
            let is_gone = queued_user.is_none() && state.drop_if_spare(tasks.engine, site);
            gone.extend(is_gone.then_some((Arc::as_ptr(&replicas), site.key)));
            !is_gone
        });
        if !gone.is_empty() {
            self.all.retain(|it| !gone.contains(&(it.replicas.as_ptr(), it.site.key)));
        }
    }

    /// Evicts copies, or starts to, so that `task` can have `bytes` more, of which `short` are not
    /// free anywhere.
    pub fn make_room(
        &mut self,
        (outlook, gpu): (&mut Outlook<'_, '_>, &Gpu),
        (task, claim): (Id, Claim),
        (bytes, short): (usize, usize),
    ) -> Result<Room> {
        let blocks = (gpu.limit / 64 / bytes.max(1)).clamp(1, MOST_EVICTED);
        let to_free = short.max((blocks - 1) * bytes + 1);
        let to_clean = bytes.saturating_mul(CLEANED_AHEAD.max(blocks)).min(gpu.limit / 8);
        let goals = [bytes, to_free, to_clean];
        let mut unseen = self.all.len();
        loop {
            let count = if claim == Claim::Total { unseen } else { unseen.min(SAMPLE) };
            unseen -= count;
            let mut sample = self.sample(outlook, count);
            let found = evict_from(outlook.tasks.engine, &mut sample, (task, claim), goals);
            let kept = found.as_ref().map_or(0, |&(_, kept)| kept);
            // Those that are being cleaned are in the next sample too.
            for (rank, Candidate { replicas, site, .. }) in sample.into_iter().enumerate() {
                let resident = Resident { replicas: Arc::downgrade(&replicas), site };
                if rank < kept {
                    self.all.push_front(resident)
                } else {
                    self.all.push_back(resident)
                }
            }
            let (room, _) = found?;
            if room != Room::None || unseen == 0 || claim != Claim::Pressing {
                return Ok(room);
            }
        }
    }

    /// Takes some out, the best victim first.
    fn sample(&mut self, outlook: &mut Outlook<'_, '_>, count: usize) -> Vec<Candidate> {
        let candidate = |resident: Resident| {
            let (replicas, standing) = resident.standing(outlook.tasks)?;
            let next_use = outlook.agenda.next_use(outlook.tasks, &replicas, &standing.area);
            let next_use = next_use.filter(|_| !standing.superseded).unwrap_or(Id::MAX);
            Some(Candidate { replicas, site: resident.site, standing, next_use })
        };
        let mut sample = Vec::from_iter(self.all.drain(..count).filter_map(candidate));
        sample.sort_by_key(|it| {
            (Reverse(it.next_use), !it.standing.superseded, it.standing.last_user)
        });
        sample
    }
}

/// For a block of `bytes`, frees some and cleans some more. Removes the copies that are gone, and
/// also gives how many of the rest, from the first, are about to follow them.
fn evict_from(
    engine: &Engine,
    sample: &mut Vec<Candidate>,
    (task, claim): (Id, Claim),
    [bytes, to_free, to_clean]: [usize; 3],
) -> Result<(Room, usize)> {
    // The GPU has got about this far. What it needs within twice the way to the task is no better.
    let front = sample.iter().map(|it| it.standing.queued_user.unwrap_or(it.next_use)).min();
    let horizon = task + task.saturating_sub(front.unwrap_or(task));
    let (mut room, mut counted, mut kept, mut at) = (Room::None, 0, 0, 0);
    // The bytes of better victims that are in use. Behind a backlog, the first copy that kernels
    // give up is the least recently used, which a loop needs next.
    let mut busy = 0;
    while let Some(Candidate { replicas, site, standing, next_use }) = sample.get(at) {
        let is_victim = match claim {
            Claim::Modest => *next_use > horizon,
            Claim::Due => *next_use > task + (busy / standing.area.len().max(bytes)) as Id,
            Claim::Pressing => standing.last_user != task,
            Claim::Total => true,
        };
        let is_needed = counted < to_free || claim == Claim::Total;
        if !is_needed
            && (counted >= to_free.saturating_add(to_clean)
                || kept >= MOST_CLEANED
                || *next_use <= task)
        {
            break;
        }
        at += 1;
        if !is_victim || standing.queued_user.is_some() {
            let is_busy = standing.queued_user.is_some() && !standing.is_lent;
            busy += if is_busy { standing.area.len() } else { 0 };
            continue;
        }
        counted += standing.area.len();
        let mut state = replicas.lock();
        // Its buffer may have been dropped meanwhile.
        let is_gone = state.standing(*site, |_| false).is_none()
            || if is_needed {
                state.evict(engine, *site, task)?
            } else {
                state.clean(engine, *site, task).map(|_| false)?
            };
        drop(state);
        if is_gone {
            at -= 1;
            sample.remove(at);
            room = Room::Made;
        } else {
            sample.swap(kept, at - 1);
            kept += 1;
            room = if room == Room::None { Room::Coming } else { room };
        }
    }
    Ok((room, kept))
}
