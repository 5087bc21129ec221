//! Finding the steps that have ended, and ending their tasks.

use super::Pipeline;
use super::lane::Lane;
use super::plan::{Clock, merge};
use super::step::{Owner, Step};
use crate::error::Error;
use crate::gpu::placement::model::Model;
use crate::sched::Id;
use crate::task::run::Job;
use crate::trace::Track;
use atmi_device::{DeviceError, Result};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// A step is late when it ends this many nanoseconds after its estimate.
const SLACK: u64 = 1_000_000;
/// Nanoseconds, on each side of the estimated end of all work, in which nobody naps.
const VIGIL: u64 = 400_000;

impl<'a> Pipeline<'a> {
    /// Retires the steps that have ended, and passes their tasks' ids to `done` before they are
    /// marked as done. An error means that the device is lost.
    pub fn poll(&mut self, model: &mut Model, done: &mut impl FnMut(Id)) -> Result<bool> {
        let mut ended = Clock::default();
        for (index, lane) in
            self.lanes.iter_mut().enumerate().filter(|(_, lane)| lane.issued > lane.retired)
        {
            if lane.issued == lane.retired + lane.steps.len() as u64 {
                lane.signal_after(lane.issued)?;
            }
            // Try the newest signal, then ever older ones.
            let mut count = lane.signalled.len();
            while count > 0 && lane.signalled[count - 1] > ended[index] {
                let step = lane.step(lane.signalled[count - 1]);
                // SAFETY: a signal is released only when its step is retired.
                if unsafe { self.relay.reached(step.signal.expect("it is in the list")) }? {
                    merge(&mut ended, &step.spot.clock);
                } else if count == 1 && self.now > step.spot.finish + SLACK {
                    self.planner.found_late(index, self.now, self.now - step.spot.finish);
                }
                count /= 2;
            }
        }
        let before = self.steps;
        while let Some(step) = self.take_oldest(|step| step.spot.position <= ended[step.spot.queue])
        {
            self.retire(step, Some(model), None, done);
        }
        if self.is_idle() {
            self.planner.found_all_idle();
            self.replays.recordings.tidy();
        }
        Ok(self.steps < before)
    }

    /// The task that should end last, and its step.
    fn last_task(&self) -> Option<(Id, &Step<'a>)> {
        let last = self.lanes.iter().filter_map(|lane| lane.steps.back());
        let last = last.max_by_key(|step| step.spot.finish)?;
        match &last.work.owner {
            Owner::Executor(job) => Some((job.task.id, last)),
            Owner::Convoy(jobs) => Some((jobs.last()?.task.id, last)),
            _ => None,
        }
    }

    /// The last task, if that is about to end. Waking a thread for it then would take too long.
    pub fn about_to_drain(&self) -> Option<Id> {
        let (id, last) = self.last_task()?;
        let margin = (VIGIL + last.work.cost / 16).min(4 * VIGIL);
        (self.now.abs_diff(last.spot.finish) < margin).then_some(id)
    }

    /// The same, going by the work that is left. Errors of the estimates do not add up in that.
    pub fn nearly_drained(&self) -> Option<Id> {
        let (id, last) = self.last_task()?;
        let fronts = self.lanes.iter().filter_map(|lane| lane.steps.front());
        let start = fronts.map(|step| step.spot.finish.saturating_sub(step.work.cost)).min()?;
        (last.spot.finish.saturating_sub(start) < VIGIL).then_some(id)
    }

    /// The longest nap that will not be much too late for a step that ends as estimated.
    pub fn nap(&self) -> Option<Duration> {
        let finish = |lane: &Lane<'a>| Some(lane.get(*lane.signalled.front()?)?.spot.finish);
        let nap = |finish: u64| {
            finish.checked_sub(self.now).map_or_else(|| (self.now - finish) / 8, |left| left / 2)
        };
        self.lanes.iter().filter_map(finish).map(nap).min().map(Duration::from_nanos)
    }

    /// Predecessors come first, so that no task is done before them.
    fn take_oldest(&mut self, ended: impl Fn(&Step<'a>) -> bool) -> Option<Step<'a>> {
        let fronts =
            self.lanes.iter().filter_map(|lane| lane.steps.front()).filter(|step| ended(step));
        let index = fronts.min_by_key(|step| step.sequence)?.spot.queue;
        let lane = &mut self.lanes[index];
        lane.retired += 1;
        lane.signalled.pop_front_if(|position| *position == lane.retired);
        if lane.steps.len() == 1 {
            self.planner.found_idle(index, self.now);
        }
        lane.steps.pop_front()
    }

    fn retire(
        &mut self,
        step: Step<'a>,
        model: Option<&mut Model>,
        loss: Option<&Error>,
        done: &mut impl FnMut(Id),
    ) {
        let (Step { mut work, spot, signal, ran, replayed, .. }, device) =
            (step, &*self.gpu.device);
        self.replays.in_flight -= usize::from(replayed);
        (self.steps, self.load) = (self.steps - 1, self.load - work.load);
        // SAFETY: the signals of a timed step are timed, and these have been reached.
        let elapsed = |from, to| unsafe { device.elapsed(from, to) }.ok();
        // SAFETY: the step has not released them.
        let real = |signal| unsafe { self.relay.real(signal) };
        let span = work
            .timing
            .start
            .filter(|_| loss.is_none())
            .and_then(|start| real(start).zip(real(signal?)));
        let taken = span.and_then(|(start, end)| elapsed(start, end));
        let times = span.zip(taken).zip(work.timing.anchor.as_ref()).and_then(
            |(((start, _), taken), anchor)| {
                let start = anchor.time + elapsed(anchor.signal, start)?;
                Some((start, start + taken))
            },
        );
        // SAFETY: they have been reached or the device is lost, and the step was their only holder.
        work.timing
            .start
            .into_iter()
            .chain(signal)
            .for_each(|signal| unsafe { self.relay.release(signal) });

        if let Some(sequel) = &mut work.sequel {
            let has_run = ran && loss.is_none();
            // SAFETY: the step has ended, and it ran only if the device took all its work.
            unsafe { sequel.conclude((self.engine, self.gpu, &mut self.slabs), times, has_run) };
        }
        let (is_lost, slabs) = (loss.is_some(), &mut self.slabs);
        match (work.review.take(), &mut work.owner) {
            (Some(review), Owner::Executor(job)) => review.conclude(job, is_lost, slabs),
            (Some(review), Owner::Convoy(jobs)) => review.conclude_each(jobs, is_lost, slabs),
            _ => {}
        }
        let (engine, gpu) = (self.engine, self.gpu);
        let mut end_task = |job: &mut Job<'a>, settled: bool| {
            if let Some((hooks, scratch)) = engine.scratch.as_ref().zip(work.scratch.as_mut()) {
                // SAFETY: the step has ended.
                let drained = hooks.drain(unsafe { scratch.bytes() });
                drained
                    .or_else(|error| job.has_failed().then_some(()).ok_or(error))
                    .unwrap_or_else(|e| job.settle(Err(e)));
            }
            if let Some(loss) = loss.filter(|_| !settled && !job.has_failed()) {
                job.settle(Err(loss.clone()));
            }
            let succeeded = !job.has_failed();
            let replay = job.extras().replay.as_ref();
            let tasks = replay.map_or(1, |sequence| sequence.steps.len() as u64);
            gpu.ran.fetch_add(tasks * u64::from(ran && succeeded), Relaxed);
            if let Some((start, end)) = times {
                job.note_times(
                    Track::Queue { gpu: gpu.index, queue: spot.queue },
                    start,
                    end,
                    None,
                );
            }
            // A module that was dropped meanwhile is unloaded before its last task is done.
            job.extras = None;
            done(job.task.id);
            engine.pool.finish(job.task);
            succeeded
        };
        let succeeded = match &mut work.owner {
            Owner::Executor(job) => end_task(job, false),
            Owner::Shared(shared) => {
                let (job, settled) = &mut *shared.lock();
                end_task(job, *settled)
            }
            Owner::Convoy(jobs) => {
                self.replays.convoyed -= jobs.len();
                jobs.iter_mut().fold(true, |all, job| all & end_task(job, false))
            }
            Owner::Nobody => true,
        };
        work.sequel.iter().filter(|_| succeeded).for_each(|sequel| sequel.follow_up(engine));
        if let Some((model, key)) = model.zip(work.timing.sample) {
            model.note_gpu_time(key, gpu.index, taken.filter(|_| succeeded));
        }
        work.workspace.into_iter().for_each(|block| gpu.give_back(block));
        work.piece.into_iter().chain(work.scratch).for_each(|piece| self.slabs.give_back(piece));
    }

    /// Fails every step, after an error of `issue` or `poll`.
    pub fn abandon(&mut self, error: DeviceError, done: &mut impl FnMut(Id)) {
        let error = self.relay.give_up(error);
        let mut names = Vec::new();
        for step in self
            .lanes
            .iter()
            .flat_map(|lane| lane.steps.iter().filter(|step| step.spot.position <= lane.issued))
        {
            let mut note = |job: &Job<'_>| {
                let name = format!("`{}`", job.kernel().name);
                names.extend((!names.contains(&name)).then_some(name));
            };
            match &step.work.owner {
                Owner::Executor(job) => note(job),
                Owner::Convoy(jobs) => jobs.iter().for_each(note),
                Owner::Shared(shared) => note(&shared.lock().0),
                Owner::Nobody => {}
            }
        }
        let loss = self.gpu.abandon(&error.to_string(), &names);
        while let Some(step) = self.take_oldest(|_| true) {
            self.retire(step, None, Some(loss), done);
        }
        self.lanes.iter_mut().for_each(|lane| lane.issued = lane.retired);
        self.unissued.clear();
        self.replays.loose = 0;
    }
}
