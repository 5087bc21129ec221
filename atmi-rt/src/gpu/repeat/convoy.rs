//! Taking a run of waiting tasks to its graph as one step.
//!
//! Judging and planning a tiny kernel costs more than a graph takes to run it. So if the next tasks
//! of a GPU's line are plain launches in a shape that has a graph, and all their views are granted,
//! they skip that. Anything else goes the usual way, which is also what learns the shapes.
//!
//! A convoy of Rust bodies may be doubtful, as `review` defines that. One with foreign code or a
//! steered body is not.

use super::{LONGEST, Plain, Planned, Run, next_run, pays};
use crate::gpu::executor::commit::{Estimate, Marks};
use crate::gpu::executor::desk::{Desk, PREFETCH, Stage};
use crate::gpu::pipeline::step::{Action, Owner, Work};
use crate::gpu::placement::model::Key;
use crate::gpu::review::Report;
use crate::place::Place;
use crate::sched::Id;
use crate::task::kernel::Kernel;
use crate::task::record::extras::Extras;
use crate::task::run::Job;
use atmi_device::Graph;
use atmi_kernel::Grid;
use std::collections::VecDeque;
use std::sync::Arc;

/// Shorter lines are not looked at.
const SHORTEST: usize = 32;
/// The most kinds of launch in a run.
const MOST_KINDS: usize = 32;

/// A kernel, and all else that decides how it is launched.
type Likeness = (*const Kernel, Option<Grid>, (usize, Option<usize>), [bool; 3]);

struct Kind {
    likeness: Likeness,
    plain: Plain,
    key: Key,
    cost: u64,
    /// Its tasks may run anywhere, and come here because their loop coasts.
    is_free: bool,
}

/// The run that is being looked at.
#[derive(Default)]
struct Scouted {
    kinds: Vec<Kind>,
    /// Each task, with the index of its kind.
    members: Vec<(Id, usize)>,
    steps: VecDeque<Planned>,
    needs_sound_data: bool,
    is_doubtful: bool,
}

/// A task that has been taken off the line.
struct Loaded<'a> {
    job: Job<'a>,
    estimate: Estimate,
    report: Option<Report>,
}

/// How a GPU's line is served.
#[derive(Default)]
pub struct Convoys {
    /// Tasks that may go the usual way before the line is looked at again.
    pub allowance: usize,
    /// A run waits for the steps before it to be issued.
    draining: bool,
    scouted: Scouted,
}

fn likeness(kernel: &Kernel, extras: &Extras) -> Likeness {
    let settings = (extras.local_bytes, extras.implementation);
    (
        kernel,
        extras.grid,
        settings,
        [extras.fixed_group, extras.declared_grid, extras.place == Place::Any],
    )
}

impl<'a> Desk<'a> {
    /// Queues the run at the front of a GPU's line, or sets its allowance. True if it queued any.
    pub fn send_convoy(&mut self, gpu: usize) -> bool {
        let (engine, station) = (self.engine, &mut self.stations[gpu]);
        let (pipeline, convoys) = (&mut station.pipeline, &mut station.convoys);
        convoys.draining &= pipeline.has_unissued();
        if convoys.allowance > 0 || convoys.draining || pipeline.is_full() {
            return false;
        }
        let waiting = station.line.in_order();
        if pipeline.is_filling(waiting) {
            return false;
        }
        // Poison must fail only the tasks that meet it, and a trace shows each by itself.
        let is_unusual = engine.is_careful() || engine.tolerance.is_some();
        if waiting < SHORTEST || !pipeline.has_graphs() || is_unusual || station.supplies.is_busy()
        {
            convoys.allowance = SHORTEST.max(station.line.len().min(LONGEST));
            return false;
        }
        let mut scouted = std::mem::take(&mut convoys.scouted);
        self.scout(gpu, &mut scouted);
        let sent = self.dispatch(gpu, &scouted);
        self.stations[gpu].convoys.scouted = scouted;
        sent
    }

    /// Finds the plain tasks at the front of the line that follow only each other and work of
    /// their GPU.
    fn scout(&mut self, gpu: usize, scouted: &mut Scouted) {
        scouted.kinds.clear();
        scouted.members.clear();
        scouted.steps.clear();
        (scouted.needs_sound_data, scouted.is_doubtful) = (false, false);
        for turn in 0..LONGEST {
            let line = &self.stations[gpu].line;
            self.prefetch(line.upcoming(turn + PREFETCH));
            let Some(task) = line.upcoming(turn).and_then(|id| self.unplaced(id)) else { break };
            // SAFETY: the desk owns the task, and has no other job of it now.
            let job = unsafe { Job::new(self.engine, task) };
            let joined = self.enlist(gpu, &job, scouted);
            job.put_back();
            if joined.is_none() {
                break;
            }
        }
    }

    #[inline]
    fn enlist(&mut self, gpu: usize, job: &Job<'a>, scouted: &mut Scouted) -> Option<()> {
        let Scouted { kinds, members, steps, .. } = scouted;
        let extras = job.extras.as_deref()?;
        let is_free = extras.place == Place::Any;
        ((is_free || extras.place == Place::Gpu(gpu)) && Plain::allows(extras)).then_some(())?;
        let likeness = likeness(job.kernel(), extras);
        let kind = kinds.iter().position(|kind| kind.likeness == likeness).or_else(|| {
            let launch = (job.kernel(), extras, job.record.vtable().traits);
            (kinds.len() < MOST_KINDS).then_some(())?;
            let plain = Plain::new(&self.engine.gpus[gpu], launch, &mut self.catalogue)?;
            let key = self.sketch(job).key;
            (!is_free || self.may_coast(key) && !self.chooses_way(job, key)).then_some(())?;
            kinds.push(Kind {
                likeness,
                plain,
                key,
                cost: self.model.time(key, Place::Gpu(gpu)),
                is_free,
            });
            Some(kinds.len() - 1)
        })?;

        let (node, cost) = (Some(kinds[kind].plain.node), kinds[kind].cost);
        let needs_sound_data = scouted.needs_sound_data || !kinds[kind].plain.takes_any_data();
        let mut is_doubtful = scouted.is_doubtful || kinds[kind].plain.has_report();
        let mut step =
            Planned { queue: 0, waits: false, node, cost, distances: Default::default() };
        for &earlier in job.edges() {
            if let Some(index) = index_among(members, earlier) {
                step.distances.push((members.len() - index) as u8);
                continue;
            }
            let may_follow = match self.tasks.get(&earlier) {
                Some(&Stage::Queued(at, mark)) => {
                    step.waits = !members.is_empty();
                    is_doubtful |= self.stations[at].pipeline.is_doubtful(mark);
                    at == gpu
                }
                Some(Stage::Unplaced(_)) => false,
                None => self.engine.pool.log.slots.is_done(earlier),
            };
            may_follow.then_some(())?;
        }
        (!(needs_sound_data && is_doubtful)).then_some(())?;
        (scouted.needs_sound_data, scouted.is_doubtful) = (needs_sound_data, is_doubtful);
        // Only a chain that nothing else holds back would have stayed on one queue.
        step.waits |= !members.is_empty() && !step.distances.contains(&1);
        members.push((job.task.id, kind));
        steps.push_back(step);
        Some(())
    }

    fn dispatch(&mut self, gpu: usize, scouted: &Scouted) -> bool {
        let (station, steps) = (&mut self.stations[gpu], &scouted.steps);
        let len = match steps.front().map(|_| next_run(steps)) {
            Some(Run::Whole(len) | Run::Open(len)) if len >= SHORTEST && pays(steps, len) => len,
            _ => {
                station.convoys.allowance = 4 * LONGEST;
                return false;
            }
        };
        // A task can fail when it is issued. And the usual way must cut where this one does.
        station.convoys.draining = station.pipeline.has_unissued();
        if station.convoys.draining {
            return false;
        }
        let Some(graph) = station.pipeline.find_graph(steps, len) else {
            station.convoys.allowance = len;
            return false;
        };
        let run = &scouted.members[..len];
        let (jobs, arguments) = self.load(gpu, run, &scouted.kinds);
        match run[..jobs.len()].last() {
            Some(&(last, _)) if scouted.kinds.iter().all(|kind| kind.is_free) => {
                self.model.coast(jobs.len(), last);
            }
            _ => self.model.spoil_pace(),
        }
        if jobs.len() == len && jobs.iter().all(|it| it.estimate.sample.is_none()) {
            self.queue_together(gpu, run, jobs, (graph, arguments));
            return true;
        }
        self.stations[gpu].convoys.allowance = len - jobs.len();
        let mut arguments = &arguments[..];
        for (Loaded { job, estimate, report }, &(id, kind)) in jobs.into_iter().zip(run) {
            let plain = &scouted.kinds[kind].plain;
            let own = arguments.split_off(..plain.node.argument_bytes as usize);
            let after = self.marks(job.edges());
            let action = plain.action(own.expect("each task has its arguments"));
            let mut work = Work::new(action, Owner::Executor(job), estimate.cost);
            work.timing.sample = estimate.sample;
            let pipeline = &mut self.stations[gpu].pipeline;
            work.review = pipeline.review_behind(&after, false);
            if report.is_some() {
                work.review.get_or_insert_default().report = report;
            }
            let mark = pipeline.plan(work, &after);
            self.note_queued(id, gpu, mark);
        }
        true
    }

    /// Takes tasks off the line and encodes them, up to the first that needs more or is to be timed.
    fn load(
        &mut self,
        gpu: usize,
        run: &[(Id, usize)],
        kinds: &[Kind],
    ) -> (Vec<Loaded<'a>>, Vec<u8>) {
        let (engine, mut jobs) = (self.engine, Vec::with_capacity(run.len()));
        let mut arguments = Vec::with_capacity(64 * run.len());
        for &(id, kind) in run {
            // SAFETY: the desk owns the task, and has no other job of it now.
            let job = unsafe { Job::new(engine, engine.pool.log.slots.owned(id)) };
            let (station, Kind { plain, key, .. }) = (&mut self.stations[gpu], &kinds[kind]);
            let provisions = &mut station.supplies.provisions;
            let is_granted = job.check().is_ok() && provisions.begin_again(engine, gpu, &job);
            let slabs = &mut station.pipeline.slabs;
            let report = is_granted.then(|| plain.report(&engine.gpus[gpu], slabs).ok()).flatten();
            let is_ready = report.as_ref().is_some_and(|report| {
                let buffers =
                    (job.record.operands(), &*provisions.addresses, &*provisions.geometries);
                plain.encode(buffers, report.as_ref(), |to| job.encode(to), &mut arguments)
            });
            let report = report.flatten();
            if !is_ready {
                report.into_iter().for_each(|report| report.give_back(slabs));
                job.put_back();
                break;
            }
            station.line.pop();
            let mut estimate = self.book_gpu(id, *key, gpu);
            if let Some(key) = estimate.sample.take_if(|_| !self.stations[gpu].pipeline.may_time())
            {
                self.model.note_gpu_time(key, gpu, None);
            }
            let is_timed = estimate.sample.is_some();
            jobs.push(Loaded { job, estimate, report });
            if is_timed {
                break;
            }
        }
        (jobs, arguments)
    }

    fn queue_together(
        &mut self,
        gpu: usize,
        run: &[(Id, usize)],
        loaded: Vec<Loaded<'a>>,
        (graph, arguments): (Arc<dyn Graph>, Vec<u8>),
    ) {
        let (mut after, mut cost, mut has_report) = (Marks::new(), 0, false);
        for Loaded { job, estimate, report } in &loaded {
            if job.edges().iter().any(|&earlier| index_among(run, earlier).is_none()) {
                after.extend(self.marks(job.edges()));
                after.dedup();
            }
            (cost, has_report) = (cost + estimate.cost, has_report || report.is_some());
        }
        let mut review = self.stations[gpu].pipeline.review_behind(&after, false);
        if has_report {
            review.get_or_insert_default();
        }
        let jobs = loaded.into_iter().map(|Loaded { mut job, report, .. }| {
            match &mut review {
                Some(review) => review.members.push(report),
                None => job.settle(Ok(())),
            }
            job
        });
        let action = Action::Replay(graph, Arc::new(arguments));
        let work = Work::new(action, Owner::Convoy(jobs.collect()), cost);
        let work = Work { review, ..work };
        let mark = self.stations[gpu].pipeline.plan_convoy(work, &after, run.len());
        run.iter().for_each(|&(id, _)| self.note_queued(id, gpu, mark));
    }

    /// The steps of those tasks that are queued.
    fn marks(&self, tasks: &[Id]) -> Marks {
        let mark = |id| match self.tasks.get(id)? {
            &Stage::Queued(_, mark) => Some(mark),
            Stage::Unplaced(_) => None,
        };
        tasks.iter().filter_map(mark).collect()
    }
}

/// The members are in ascending order, and mostly without gaps.
#[inline]
fn index_among(members: &[(Id, usize)], id: Id) -> Option<usize> {
    let guess = id.checked_sub(members.first()?.0)? as usize;
    match members.get(guess) {
        Some(&(there, _)) if there == id => Some(guess),
        _ => members.binary_search_by_key(&id, |member| member.0).ok(),
    }
}
