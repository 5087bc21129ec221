//! Which queue each piece of work goes to, and what it must wait for. This does no I/O.
//!
//! It is list scheduling on estimated times, in nanoseconds. A chain stays on one queue, and
//! independent work spreads out. Vector clocks drop each wait that earlier ones imply.

use smallvec::SmallVec;

pub const MOST_QUEUES: usize = 8;
/// What the host spends on issuing one kernel. Shorter ones gain nothing from a second queue.
const ISSUE: u64 = 3_000;
/// Under a backlog, kernels this short stay on one queue, where they need no waits.
const SHORT: u64 = 1_500;
/// What a wait across queues costs, on the host and on the device.
const WAIT: u64 = 1_500;

/// For each queue, how many of its steps are known to have ended.
pub type Clock = [u64; MOST_QUEUES];

/// A step's place in the plan.
#[derive(Clone)]
pub struct Spot {
    pub queue: usize,
    /// Counted from 1 in each queue.
    pub position: u64,
    pub finish: u64,
    /// What has ended once this has.
    pub clock: Clock,
}

/// Queues and positions.
pub type Waits = SmallVec<[(usize, u64); 3]>;

pub struct Planner {
    /// The last step of each queue.
    tails: Vec<Spot>,
    /// When the host will be free to issue the next step.
    host: u64,
    /// The queue of the last step.
    latest: usize,
}

impl Planner {
    pub fn new(queues: usize) -> Self {
        let tail = |queue| Spot { queue, position: 0, finish: 0, clock: Clock::default() };
        Planner { tails: (0..queues).map(tail).collect(), host: 0, latest: 0 }
    }

    /// Places a step that takes `cost` and follows the unfinished steps `after`.
    pub fn assign(&mut self, now: u64, after: &[&Spot], cost: u64) -> (Spot, Waits) {
        let (issued, latest) = (self.host.max(now), &self.tails[self.latest]);
        let stays = cost <= SHORT && self.host > now && latest.finish <= issued;
        self.host = issued + ISSUE;
        let mut needed = SmallVec::<[&Spot; 8]>::new();
        for &spot in after.iter().filter(|spot| !(stays && latest.covers(spot))) {
            if !needed.iter().any(|other| other.covers(spot)) {
                needed.retain(|other| !spot.covers(other));
                needed.push(spot);
            }
        }

        let inputs_ready = needed.iter().fold(issued, |latest, spot| latest.max(spot.finish));
        if !stays {
            self.latest = self.best_queue(&needed, inputs_ready, inputs_ready > issued);
        }
        let (tail, mut waits) = (&mut self.tails[self.latest], Waits::new());
        for spot in needed.iter() {
            if !tail.covers(spot) {
                waits.push((spot.queue, spot.position));
                merge(&mut tail.clock, &spot.clock);
            }
        }
        tail.position += 1;
        tail.clock[self.latest] = tail.position;
        tail.finish = inputs_ready.max(tail.finish) + cost;
        (tail.clone(), waits)
    }

    fn best_queue(&self, needed: &[&Spot], inputs_ready: u64, starts_later: bool) -> usize {
        let rate = |tail: &&Spot| {
            let waits = needed.iter().filter(|spot| !tail.covers(spot)).count() as u64;
            let continues = needed
                .iter()
                .any(|spot| (spot.queue, spot.position) == (tail.queue, tail.position));
            // A step that must wait blocks its queue meanwhile, so it takes the one that is busy
            // for longest. Any other takes the one that has rested most.
            let waste = if starts_later { u64::MAX - tail.finish } else { tail.finish };
            (inputs_ready.max(tail.finish) + waits * WAIT, !continues, waste)
        };
        self.tails.iter().min_by_key(rate).expect("a device has a queue").queue
    }

    /// Corrects the estimate for a queue that turned out to be idle.
    pub fn found_idle(&mut self, queue: usize, now: u64) {
        self.tails[queue].finish = self.tails[queue].finish.min(now);
    }

    /// Notes that all queues are idle. The first is then used again, which starts a kernel soonest.
    pub fn found_all_idle(&mut self) {
        self.tails.iter_mut().for_each(|tail| tail.finish = 0);
    }

    /// Corrects the estimate for a queue that is `late`. It may well take as long again.
    pub fn found_late(&mut self, queue: usize, now: u64, late: u64) {
        self.tails[queue].finish = self.tails[queue].finish.max(now.max(self.host) + late);
    }

    /// Notes that every planned step has been issued.
    pub fn caught_up(&mut self) {
        self.host = 0;
    }
}

impl Spot {
    fn covers(&self, other: &Spot) -> bool {
        self.clock[other.queue] >= other.position
    }
}

pub fn merge(into: &mut Clock, other: &Clock) {
    into.iter_mut().zip(other).for_each(|(mine, theirs)| *mine = (*mine).max(*theirs));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chain_stays_on_one_queue_and_never_waits() {
        let mut planner = Planner::new(4);
        let mut last = planner.assign(0, &[], 20_000).0;
        for _ in 0..20 {
            let (next, waits) = planner.assign(0, &[&last], 20_000);
            assert_eq!((next.queue, waits.len()), (last.queue, 0));
            last = next;
        }
    }

    #[test]
    fn independent_work_spreads_and_implied_edges_cost_nothing() {
        let mut planner = Planner::new(4);
        let [a, b] = [(); 2].map(|()| planner.assign(0, &[], 20_000).0);
        assert_ne!(a.queue, b.queue);
        let (join, waits) = planner.assign(0, &[&a, &b, &a], 20_000);
        assert_eq!(waits.len(), 1);
        assert!(planner.assign(0, &[&a, &join, &b], 20_000).1.is_empty());
    }

    #[test]
    fn a_step_that_must_wait_leaves_the_idle_queue_to_one_that_need_not() {
        let mut planner = Planner::new(3);
        let [long, short] = [100_000, 80_000].map(|cost| planner.assign(0, &[], cost).0);
        assert_eq!(planner.assign(0, &[&long], 20_000).0.queue, long.queue);
        assert_eq!(planner.assign(0, &[&long], 20_000).0.queue, short.queue);
        assert!(planner.assign(0, &[], 20_000).0.finish < short.finish);
    }
}
