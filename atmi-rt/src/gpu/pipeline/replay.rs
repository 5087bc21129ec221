//! Issuing a run of steps as one graph.
//!
//! The steps keep their places in the plan, but one queue *carries* them all. It first waits for all
//! that any of them would have followed. The signal behind the graph then stands for the last of
//! them on each queue, and such a queue waits for it before it takes work of its own again.

use super::plan::{Clock, MOST_QUEUES, merge};
use super::step::{Action, Step, Work};
use super::{Mark, Pipeline};
use crate::gpu::repeat::{LONGEST, Planned, Recordings, Run, Store, next_run, pays, shape_of};
use atmi_device::{Device, Filling, Graph, Result, Shape};
use std::collections::VecDeque;
use std::sync::Arc;

/// Nanoseconds for which the last steps wait for more, while the device has a graph to run.
const HOLD: u64 = 20_000;
/// A graph hides its kernels' times. After this long, a run that the model wants to time is not
/// replayed.
const UNTIMED: u64 = 50_000_000;
/// The relay is worth its hand-over from this many steps.
const RELAYED: usize = 64;

pub struct Replays {
    store: Store,
    pub recordings: Recordings,
    shape: Shape,
    /// Steps that are to be issued one by one before the next run is looked at.
    pub loose: usize,
    /// Steps that graphs have taken, and that are not retired.
    pub in_flight: usize,
    /// The same, for the tasks of convoys.
    pub convoyed: usize,
    pub last_planned: u64,
    /// The length of the GPU's line, and since when.
    line: (usize, u64),
    last_timed: u64,
}

impl Replays {
    pub fn new(device: Arc<dyn Device>) -> Self {
        Replays {
            store: Store::new(device),
            recordings: Recordings::default(),
            shape: Shape::default(),
            loose: 0,
            in_flight: 0,
            convoyed: 0,
            last_planned: 0,
            line: (0, 0),
            last_timed: 0,
        }
    }
}

impl<'a> Pipeline<'a> {
    /// Replays the next run, or makes it loose. If it may yet grow, it does neither when `expecting`
    /// more steps. True if the run is loose.
    pub(super) fn start_run(&mut self, expecting: bool) -> Result<bool> {
        let len = match next_run(&self.unissued) {
            Run::Open(_) if expecting => return Ok(false),
            Run::Whole(len) | Run::Open(len) => match self.graph_for(len) {
                Some(graph) => return self.replay(len, graph).map(|()| false),
                None => len,
            },
            Run::Loose(len) => len,
        };
        self.replays.loose = len;
        Ok(true)
    }

    /// Whether steps are still coming in, and waiting for them costs nothing.
    pub(super) fn can_hold(&self) -> bool {
        self.replays.in_flight > 0 && self.now < self.replays.last_planned + HOLD
    }

    /// Whether a line of so many tasks is growing towards a run, behind a convoy.
    pub fn is_filling(&mut self, waiting: usize) -> bool {
        let Replays { line, convoyed, .. } = &mut self.replays;
        if line.0 != waiting {
            *line = (waiting, self.now);
        }
        *convoyed > 0 && (1..LONGEST).contains(&waiting) && self.now < line.1 + HOLD
    }

    pub fn has_graphs(&self) -> bool {
        !self.replays.store.is_empty()
    }

    /// The graph for the first `len` of some steps, if it is ready.
    pub fn find_graph(&mut self, steps: &VecDeque<Planned>, len: usize) -> Option<Arc<dyn Graph>> {
        shape_of(steps, len, &mut self.replays.shape);
        self.replays.store.find(&self.replays.shape, self.now)
    }

    /// Whether a run may forgo its graph for a kernel to be timed.
    pub fn may_time(&mut self) -> bool {
        let is_due = self.now > self.replays.last_timed + UNTIMED;
        self.replays.last_timed = if is_due { self.now } else { self.replays.last_timed };
        is_due
    }

    pub fn plan_convoy(&mut self, work: Work<'a>, after: &[Mark], tasks: usize) -> Mark {
        let mark = self.plan(work, after);
        self.expect(mark);
        self.replays.convoyed += tasks;
        mark
    }

    /// The first `len` steps that have not been issued.
    fn run(&self, len: usize) -> impl Iterator<Item = &Step<'a>> {
        let mut taken = [0; MOST_QUEUES];
        self.unissued.range(..len).map(move |planned| {
            taken[planned.queue] += 1;
            let lane = &self.lanes[planned.queue];
            lane.get(lane.issued + taken[planned.queue]).expect("it is not retired")
        })
    }

    fn graph_for(&mut self, len: usize) -> Option<Arc<dyn Graph>> {
        if !pays(&self.unissued, len) {
            return None;
        }
        shape_of(&self.unissued, len, &mut self.replays.shape);
        let (replays, now) = (&mut self.replays, self.now);
        let graph = replays.store.find(&replays.shape, now);
        if graph.is_none() && replays.store.is_due(&replays.shape) {
            let mut arguments = Vec::new();
            self.run(len).for_each(|step| step.work.fill(&mut arguments));
            self.replays.store.order(&self.replays.shape, arguments, now);
        }
        let graph = graph?;
        if self.run(len).any(|step| step.work.timing.sample.is_some()) && self.may_time() {
            return None;
        }
        self.run(len).all(|step| step.work.check().is_ok()).then_some(graph)
    }

    fn replay(&mut self, len: usize, graph: Arc<dyn Graph>) -> Result<()> {
        let first = self.unissued[0].queue;
        let carrier = self.lanes[first].carried_by.unwrap_or(first);
        // For each queue, its last step in the run.
        let (mut ends, mut followed) = ([None; MOST_QUEUES], Clock::default());
        let (mut arguments, mut bodies) = (Vec::with_capacity(64 * len), Vec::new());
        for index in 0..len {
            let queue = self.unissued[index].queue;
            let lane = &mut self.lanes[queue];
            let position = ends[queue].insert(ends[queue].unwrap_or(lane.issued) + 1);
            let work = &mut lane.step(*position).work;
            work.fill(&mut arguments);
            if let Action::Body(body) = &mut work.action {
                bodies.extend(body.take());
            }
        }
        for (lane, end) in self.lanes.iter_mut().zip(ends) {
            end.inspect(|&end| merge(&mut followed, &lane.step(end).spot.clock));
        }

        self.relay.set_batching(len >= RELAYED);
        self.rejoin(carrier)?;
        let issued = self.lanes[carrier].issued;
        // What the carrier has had so far must not hide behind the graph.
        self.lanes[carrier].signal_after(issued)?;
        for other in (0..self.lanes.len()).filter(|&other| other != carrier) {
            let lane = &self.lanes[other];
            if lane.carried_by != Some(carrier) {
                self.wait_on(carrier, (other, followed[other].min(lane.issued)))?;
            }
        }
        let filling = if bodies.is_empty() {
            Filling::Arguments(arguments.into())
        } else {
            Filling::Bodies(bodies)
        };
        let queue = self.lanes[carrier].queue.as_deref_mut().expect("the pipeline is open");
        // SAFETY: the graph has the run's kernels and edges, and follows all else that they do.
        // Their memory is freed after they retire.
        unsafe { queue.replay(graph, filling) }?;
        let signal = crate::gpu::staging::signal(queue, false)?;

        for planned in self.unissued.drain(..len) {
            let lane = &mut self.lanes[planned.queue];
            lane.issued += 1;
            let step = lane.step(lane.issued);
            (step.ran, step.replayed) = (true, true);
            step.work.note_issued(Ok(()));
        }
        self.replays.in_flight += len;
        for (index, lane) in self.lanes.iter_mut().enumerate().filter(|(i, _)| ends[*i].is_some()) {
            // SAFETY: the signal is released below.
            lane.set_tail_signal(unsafe { self.relay.share(signal) });
            lane.carried_by = (index != carrier).then_some(carrier);
        }
        // SAFETY: each of those steps has a share of its own.
        unsafe { self.relay.release(signal) };
        Ok(())
    }

    /// Puts a queue behind its steps that another has carried.
    #[inline]
    pub(super) fn rejoin(&mut self, index: usize) -> Result<()> {
        match self.lanes[index].carried_by.take() {
            Some(_) => self.wait_on(index, (index, self.lanes[index].issued)),
            None => Ok(()),
        }
    }
}
