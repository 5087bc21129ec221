//! The steps of one GPU: planned, then issued, then retired.
//!
//! Planning runs ahead of issuing, so by the time a step is issued it is known whether another
//! queue will wait for it. Only those steps, and a few to show progress, get a signal.

mod constants;
pub mod copies;
mod doubt;
mod issue;
mod lane;
pub mod plan;
mod relay;
mod replay;
mod retire;
pub mod step;

use super::Gpu;
use super::memory::pinned::Slabs;
use super::repeat::{LONGEST, Planned};
use crate::engine::Engine;
use atmi_device::{QueueOptions, Result};
use lane::Lane;
use plan::{Planner, Spot};
use relay::Relay;
use replay::Replays;
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};
use step::{Anchor, Step, Work};

/// Steps that are planned before the oldest is issued, if there are that many.
const LOOKAHEAD: usize = LONGEST;
/// Driver calls that the relay threads may be behind.
const RELAY_LAG: u64 = 256;
/// Threads that call one GPU's driver at once.
const MOST_RELAYS: usize = 4;
/// Steps in flight. With more, a driver's queue fills up and its launch call spins.
const WINDOW: usize = 700;
/// Between looks for ended work, while steps are issued one by one.
const BUSY_POLL: Duration = Duration::from_micros(500);
/// The most nanoseconds of a queue's work whose end only a later step's signal shows.
const UNSEEN: u64 = 500_000;
/// A driver may give times as 32-bit floats, which are exact only near their origin.
const ANCHOR_LIFE: Duration = Duration::from_millis(500);

/// A queue and a position.
pub type Mark = (usize, u64);

pub struct Pipeline<'a> {
    engine: &'a Engine,
    pub gpu: &'a Gpu,
    planner: Planner,
    lanes: Vec<Lane<'a>>,
    relay: std::sync::Arc<Relay>,
    unissued: VecDeque<Planned>,
    pub replays: Replays,
    steps: usize,
    sequence: u64,
    /// The sum of the steps' loads.
    pub load: u64,
    constants: constants::Constants,
    anchor: Option<Rc<Anchor>>,
    start: Instant,
    /// The time of the executor's current round.
    now: u64,
    /// Dropped after the queues.
    pub slabs: Slabs,
}

impl<'a> Pipeline<'a> {
    pub fn new(engine: &'a Engine, gpu: &'a Gpu) -> Self {
        let queues = gpu.queues;
        let relays = (engine.pool.width() / (4 * engine.gpus.len())).clamp(1, MOST_RELAYS);
        Pipeline {
            engine,
            gpu,
            planner: Planner::new(queues),
            lanes: (0..queues).map(|_| Lane::default()).collect(),
            relay: Relay::new(gpu.device.clone(), relays),
            unissued: VecDeque::new(),
            replays: Replays::new(gpu.device.clone()),
            steps: 0,
            sequence: 0,
            load: 0,
            constants: Default::default(),
            anchor: None,
            start: Instant::now(),
            now: 0,
            slabs: Slabs::default(),
        }
    }

    pub fn set_time(&mut self, now: Instant) {
        self.now = now.saturating_duration_since(self.start).as_nanos() as u64;
    }

    pub fn is_idle(&self) -> bool {
        self.steps == 0
    }

    pub fn is_full(&self) -> bool {
        // A graph takes little room in a queue.
        self.steps - self.replays.in_flight * 3 / 4 + self.replays.convoyed / 4 >= WINDOW
    }

    /// How long to leave between looks for ended work. A look slows the threads that issue.
    pub fn poll_interval(&self) -> Duration {
        match self.has_unissued() || self.relay.lag() > 0 {
            true if self.replays.in_flight + self.replays.convoyed == 0 => BUSY_POLL,
            true => BUSY_POLL / 25,
            false => Duration::ZERO,
        }
    }

    /// Whether the driver has so much to do that the executor can take a short nap.
    pub fn is_well_fed(&self) -> bool {
        self.relay.lag() > RELAY_LAG / 2
    }

    /// Whether the driver may soon have nothing to do, although steps are planned.
    pub fn is_underfed(&self) -> bool {
        self.has_unissued() && !self.is_well_fed()
    }

    pub fn has_looked_ahead(&self) -> bool {
        self.unissued.len() >= LOOKAHEAD
    }

    /// Whether a step that is not retired may turn out to have failed. See `review`.
    pub fn is_doubtful(&self, (queue, position): Mark) -> bool {
        self.lanes[queue].get(position).is_some_and(|step| step.work.review.is_some())
    }

    /// Notes that the host waits for a step, so that its end shows at once if it still can.
    pub fn expect(&mut self, (queue, position): Mark) {
        let lane = &mut self.lanes[queue];
        if position >= lane.issued.max(lane.retired + 1) {
            lane.step(position).wants_signal = true;
        }
    }

    pub fn has_unissued(&self) -> bool {
        !self.unissued.is_empty()
    }

    pub fn is_issued(&self, (queue, position): Mark) -> bool {
        position <= self.lanes[queue].issued
    }

    /// Makes sure that a step can be planned with no way to fail.
    pub fn open(&mut self) -> Result<()> {
        if self.lanes.last().is_some_and(|lane| lane.queue.is_none()) {
            let options = QueueOptions { compute_units: self.gpu.compute_units.clone() };
            for (index, lane) in
                self.lanes.iter_mut().enumerate().filter(|(_, lane)| lane.queue.is_none())
            {
                lane.queue = Some(self.relay.queue(index, &options)?);
            }
        }
        Ok(())
    }

    /// What turns the device's times into the host's. None if the device is lost.
    pub fn anchor(&mut self) -> Option<Rc<Anchor>> {
        if self.anchor.as_ref().is_none_or(|anchor| anchor.time.elapsed() > ANCHOR_LIFE) {
            let (signal, time) = self.gpu.synchronise_clocks().ok()?;
            self.anchor = Some(Rc::new(Anchor { device: self.gpu.device.clone(), signal, time }));
        }
        self.anchor.clone()
    }

    pub fn plan(&mut self, work: Work<'a>, after: &[Mark]) -> Mark {
        let (mut spots, mut distances) = (SmallVec::<[&Spot; 8]>::new(), SmallVec::new());
        for step in after.iter().filter_map(|&(queue, position)| self.lanes[queue].get(position)) {
            spots.push(&step.spot);
            distances.extend(u8::try_from(self.sequence + 1 - step.sequence));
        }
        let (spot, waits) = self.planner.assign(self.now, &spots, work.cost);
        drop(spots);
        for &(queue, position) in &waits {
            self.lanes[queue].step(position).wants_signal = true;
        }
        let (lane, mark) = (&mut self.lanes[spot.queue], (spot.queue, spot.position));
        // A task's end must not hide behind a long one, or one whose time is unknown.
        let hides =
            spot.finish.saturating_sub(lane.unseen_since) > UNSEEN || work.timing.sample.is_some();
        match lane.steps.back_mut() {
            Some(previous) if hides || previous.wants_signal => {
                (previous.wants_signal, lane.unseen_since) = (true, previous.spot.finish);
            }
            Some(_) => {}
            None => lane.unseen_since = spot.finish - work.cost,
        }
        (self.steps, self.sequence, self.load) =
            (self.steps + 1, self.sequence + 1, self.load + work.load);
        let node = self.gpu.device.has_graphs().then(|| work.node()).flatten();
        self.unissued.push_back(Planned {
            queue: spot.queue,
            waits: !waits.is_empty(),
            node,
            cost: work.cost,
            distances,
        });
        self.replays.last_planned = self.now;
        let (sequence, wants_signal) = (self.sequence, work.timing.is_wanted());
        lane.steps.push_back(Step {
            work,
            spot,
            waits,
            sequence,
            wants_signal,
            signal: None,
            ran: false,
            replayed: false,
        });
        mark
    }
}
