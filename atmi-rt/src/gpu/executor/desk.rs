//! The executor's loop. It owns each task that may run on a GPU, from its launch to its end.

use super::id_map::IdMap;
use super::judge::Verdict;
use super::line::Line;
use super::{Message, Postman};
use crate::engine::Engine;
use crate::gpu::code::Catalogue;
use crate::gpu::pipeline::{Mark, Pipeline};
use crate::gpu::placement::model::Model;
use crate::gpu::placement::{Placer, Refused};
use crate::gpu::repeat::convoy::Convoys;
use crate::gpu::supply::{Agenda, Supplies};
use crate::place::Place;
use crate::sched::Id;
use crate::sched::log::slots::Taken;
use crate::sync::patience::{Patience, SPIN};
use crate::sync::prefetch_write;
use crate::task::kernel::builtin::when_done;
use crate::task::run::Job;
use crossbeam_channel::Receiver;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Steps that a GPU is given in one round.
const BATCH: usize = 16;
const SHORT_NAP: Duration = Duration::from_micros(100);

/// How many tasks ahead their records are fetched. A launcher wrote them on another core.
pub const PREFETCH: usize = 4;
const RECORD_BYTES: usize = 448;

pub enum Stage {
    Unplaced(Unplaced),
    Queued(usize, Mark),
}

/// The desk owns the task, which lies in the log.
pub struct Unplaced {
    priority: i32,
    place: Place,
    /// The tasks that cannot be placed before it is.
    followers: SmallVec<[Id; 2]>,
    /// A GPU may refuse it only after it has waited there, and must not be asked again.
    pub refused: Option<Box<Refused>>,
}

/// All that the executor knows of one GPU.
pub struct Station<'a> {
    pub pipeline: Pipeline<'a>,
    pub supplies: Supplies,
    /// Tasks that must run here, or wait for room here.
    pub line: Line,
    pub convoys: Convoys,
}

impl Station<'_> {
    pub fn has_room(&self) -> bool {
        !self.pipeline.is_full()
    }
}

pub struct Desk<'a> {
    pub engine: &'a Engine,
    pub postman: Postman,
    pub agenda: Agenda,
    pub tasks: IdMap<Stage>,
    ready: Line,
    pub undecided: Line,
    pub stations: Vec<Station<'a>>,
    pub model: Model,
    pub placer: Placer,
    /// Dropped after the queues.
    pub catalogue: Catalogue,
}

impl<'a> Desk<'a> {
    pub fn new(engine: &'a Engine, postman: Postman) -> Self {
        let station = |gpu| Station {
            pipeline: Pipeline::new(engine, gpu),
            supplies: Supplies::default(),
            line: Line::default(),
            convoys: Convoys::default(),
        };
        let (ready, undecided, catalogue) = Default::default();
        let (placer, model) = Placer::new(engine);
        let stations = engine.gpus.iter().map(station).collect();
        Desk {
            engine,
            postman,
            agenda: Agenda::default(),
            tasks: IdMap::new(),
            ready,
            undecided,
            stations,
            model,
            placer,
            catalogue,
        }
    }

    pub fn serve(mut self, inbox: &Receiver<Message>, busy: &AtomicBool) {
        let (mut patience, mut polled, mut mail) = (None, Instant::now(), None);
        let mut nudged = polled;
        loop {
            let mut active = false;
            let most = if self.can_spare_mail() { BATCH } else { 16 * BATCH };
            for message in mail.take().into_iter().chain(inbox.try_iter()).take(most) {
                if !self.receive(message) {
                    return self.close();
                }
                active = true;
            }
            let now = Instant::now();
            self.stations.iter_mut().for_each(|station| station.pipeline.set_time(now));
            self.keep_time(now);
            active |= self.place_some();
            let poll = self.stations.iter().all(|s| now - polled >= s.pipeline.poll_interval());
            polled = if poll { now } else { polled };
            active |= self.advance(poll);
            active |= self.tend(now);

            let in_flight = !self.undecided.is_empty()
                || self.stations.iter().any(|s| !s.pipeline.is_idle() || s.supplies.is_busy());
            busy.store(active || in_flight, Relaxed);
            let may_nudge = now > nudged + SPIN;
            let mut nudge = |last| {
                self.engine.pool.wakers.nudge(last);
                nudged = now;
            };
            if active {
                patience = None;
                if may_nudge
                    && let Some(last) =
                        self.stations.iter().find_map(|s| s.pipeline.nearly_drained())
                {
                    nudge(last);
                }
            } else if self.is_well_fed() {
                // Spinning would slow a relay thread that shares the core.
                mail = inbox.recv_timeout(SHORT_NAP).ok();
            } else if let patience = patience.get_or_insert_with(Patience::new)
                && !patience.spin(SPIN)
            {
                if let Some(last) = self.stations.iter().find_map(|s| s.pipeline.about_to_drain()) {
                    if may_nudge {
                        nudge(last);
                    }
                    std::thread::yield_now();
                    continue;
                }
                mail = if in_flight {
                    let naps = self.stations.iter().filter_map(|station| station.pipeline.nap());
                    inbox.recv_timeout(naps.fold(patience.nap(), Duration::min)).ok()
                } else {
                    inbox.recv().ok()
                };
            }
        }
    }

    /// Whether reading a burst of launches would only keep a GPU waiting for the earlier ones.
    fn can_spare_mail(&self) -> bool {
        self.stations.iter().any(|s| s.line.len() > 4 * BATCH && s.pipeline.is_underfed())
    }

    fn is_well_fed(&self) -> bool {
        let mut working =
            self.stations.iter().map(|s| &s.pipeline).filter(|p| !p.is_idle()).peekable();
        working.peek().is_some() && working.all(Pipeline::is_well_fed)
    }

    /// False for `Stop`.
    fn receive(&mut self, message: Message) -> bool {
        match message {
            Message::Launched { id, priority, place } => {
                self.agenda.latest = self.agenda.latest.max(id);
                let task = Unplaced { priority, place, followers: SmallVec::new(), refused: None };
                self.tasks.insert(id, Stage::Unplaced(task));
                self.make_ready(id);
            }
            Message::Retry(id) => self.make_ready(id),
            Message::RanOnCpu { key, load, was_ahead, time } => {
                self.note_cpu_end(key, load, was_ahead, time)
            }
            Message::Stop => return false,
        }
        true
    }

    pub fn make_ready(&mut self, id: Id) {
        if let Some(&Stage::Unplaced(Unplaced { priority, place, .. })) = self.tasks.get(&id) {
            let line = match place {
                Place::Gpu(gpu) => &mut self.stations[gpu].line,
                // There it can join a convoy.
                Place::Any if self.model.has_coasted() => &mut self.stations[0].line,
                _ => &mut self.ready,
            };
            line.push((priority, Reverse(id)));
        }
    }

    /// A task that it has yet to place.
    #[inline]
    pub fn unplaced(&self, id: Id) -> Option<Taken<'a>> {
        let is_unplaced = matches!(self.tasks.get(&id), Some(Stage::Unplaced(_)));
        // SAFETY: the launcher has handed the held task over.
        is_unplaced.then(|| unsafe { self.engine.pool.log.slots.owned(id) })
    }

    #[inline]
    pub fn prefetch(&self, id: Option<Id>) {
        if let Some(record) = id.and_then(|id| self.unplaced(id)).map(Taken::entry) {
            (0..RECORD_BYTES).step_by(64).for_each(|at| prefetch_write(record.wrapping_add(at)));
        }
    }

    #[inline(always)]
    pub fn note_queued(&mut self, id: Id, gpu: usize, mark: Mark) {
        let was = self.tasks.insert(id, Stage::Queued(gpu, mark));
        self.release_followers(was);
    }

    #[inline(always)]
    fn release_followers(&mut self, was: Option<Stage>) {
        if let Some(Stage::Unplaced(Unplaced { followers, .. })) = was {
            followers.iter().for_each(|&follower| self.make_ready(follower));
        }
    }

    fn close(self) {
        let unplaced = self.tasks.iter().filter_map(|(id, _)| self.unplaced(id));
        unplaced.for_each(|task| self.engine.pool.admit(task));
    }

    /// Places tasks until a GPU has enough to issue. True if any task moved on.
    fn place_some(&mut self) -> bool {
        let (mut moved, mut may_decide, mut may_send) = (false, true, true);
        // A GPU need not wait until the plan is far ahead, unless that finds it a graph.
        let hurries =
            self.stations.iter().any(|s| s.pipeline.is_underfed() && !s.pipeline.has_graphs());
        for _ in 0..BATCH * if hurries { 2 * self.stations.len() } else { 64 } {
            for gpu in (0..self.stations.len()).filter(|_| may_send) {
                moved |= self.send_convoy(gpu);
            }
            if self.stations.iter().any(|station| station.pipeline.has_looked_ahead()) {
                break;
            }
            let served =
                self.stations.iter_mut().filter(|s| s.has_room() && s.convoys.allowance > 0);
            let lines = served.map(|s| (&mut s.line, Some(&mut s.convoys.allowance)));
            let free =
                [&mut self.ready].into_iter().chain(may_decide.then_some(&mut self.undecided));
            let first = lines.chain(free.map(|line| (line, None))).max_by_key(|it| it.0.peek());
            let Some((line, allowance)) = first else { break };
            let (Some(id), upcoming) = (line.pop(), line.upcoming(PREFETCH)) else { break };
            may_send = allowance.is_some_and(|left| std::mem::replace(left, *left - 1) == 1);
            self.prefetch(upcoming);
            let undecided = !self.examine(id);
            may_decide &= !undecided;
            moved |= !undecided;
        }
        moved
    }

    /// Issues and retires steps. True if there were any.
    fn advance(&mut self, poll: bool) -> bool {
        let (mut moved, mut done) = (false, |id| _ = self.tasks.remove(&id));
        for pipeline in self.stations.iter_mut().map(|s| &mut s.pipeline).filter(|p| !p.is_idle()) {
            let issuing = pipeline.wants_to_issue();
            moved |= issuing;
            let issued = if issuing { pipeline.issue(BATCH, true) } else { Ok(()) };
            match issued.and_then(|()| {
                if poll { pipeline.poll(&mut self.model, &mut done) } else { Ok(false) }
            }) {
                Ok(any) => moved |= any,
                Err(error) => {
                    pipeline.abandon(error, &mut done);
                    moved = true;
                }
            }
        }
        moved
    }

    /// Moves a task on as far as it can go. False if it is undecided.
    fn examine(&mut self, id: Id) -> bool {
        // A waker may fire twice, so a task can be in a line twice.
        let Some(task) = self.unplaced(id) else { return true };
        // SAFETY: the desk owns the task, and has a job of an unplaced one only here.
        let mut job = unsafe { Job::new(self.engine, task) };
        let (pool, verdict) = (&self.engine.pool, self.judge(&mut job));
        let decided = !matches!(verdict, Verdict::Undecided);
        let was = match verdict {
            Verdict::Cpu => {
                job.hand_to_cpu();
                self.tasks.remove(&id)
            }
            Verdict::Ended => {
                job.extras = None;
                pool.finish(job.task);
                self.tasks.remove(&id)
            }
            Verdict::Gpu(gpu, way, after, estimate) => {
                let Station { pipeline, supplies, .. } = &mut self.stations[gpu];
                let mark = pipeline.commit(
                    self.engine,
                    job,
                    (way, &mut supplies.provisions),
                    after,
                    estimate,
                );
                self.tasks.insert(id, Stage::Queued(gpu, mark))
            }
            waiting => {
                let rank = (job.extras().priority, Reverse(id));
                if let Verdict::After(_) = waiting {
                    self.note_delay(&job);
                }
                job.put_back();
                match waiting {
                    Verdict::Behind(earlier) => match self.tasks.get_mut(&earlier) {
                        Some(Stage::Unplaced(earlier)) => earlier.followers.push(id),
                        _ => unreachable!("it has just been seen"),
                    },
                    Verdict::After(earlier) => {
                        // A retry on an early wake-up would add a second waker, and so double them.
                        let postman = self.postman.clone();
                        let retry = move |_: &Engine| _ = postman.send(Message::Retry(id));
                        when_done(&self.engine.arc(), earlier, retry);
                    }
                    Verdict::NoRoom(gpu) => self.stations[gpu].line.push(rank),
                    Verdict::Hungry => {}
                    _ => self.undecided.push(rank),
                }
                return decided;
            }
        };
        self.release_followers(was);
        true
    }
}
