//! What the launching thread keeps from step to step.

use super::journal::{Journal, Stamp};
use crate::data::cache::{Cache, Clocks};
use crate::message::exchange::Ticket;

pub struct Planner {
    pub journal: Journal,
    /// By peer, the messages so far. Both ends count them, and so know each by its number.
    sent: Vec<u64>,
    received: Vec<u64>,
    pub clocks: Clocks,
    pub cache: Cache,
}

impl Planner {
    pub fn new(ranks: usize, cache_limit: u64) -> Self {
        Planner {
            journal: Journal::default(),
            sent: vec![0; ranks],
            received: vec![0; ranks],
            clocks: Clocks::new(ranks, cache_limit),
            cache: Cache::default(),
        }
    }

    /// The next message to `peer`.
    pub fn ticket_to(&mut self, peer: usize) -> Ticket {
        ticket(&mut self.sent, peer, self.journal.last())
    }

    /// The next message from `peer`.
    pub fn ticket_from(&mut self, peer: usize) -> Ticket {
        ticket(&mut self.received, peer, self.journal.last())
    }
}

fn ticket(counts: &mut [u64], peer: usize, stamp: Stamp) -> Ticket {
    counts[peer] += 1;
    Ticket { peer, number: counts[peer], stamp }
}
