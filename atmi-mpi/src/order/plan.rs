//! The messages that this rank sends and receives for a launch.

use super::planner::Planner;
use crate::data::spread::Spread;
use crate::node::Node;
use atmi::Event;
use atmi::ranks::{Access, Host, Mode, Step};
use std::ops::Range;

/// One launch that this rank has a part in.
pub struct Plan<'a> {
    pub node: &'a Node,
    pub host: &'a Host,
    pub planner: &'a mut Planner,
    pub runner: Option<usize>,
}

impl Plan<'_> {
    fn runs_here(&self) -> bool {
        self.runner.is_none_or(|runner| runner == self.node.rank)
    }

    /// The other ranks that run it.
    fn other_runners(&self) -> impl Iterator<Item = usize> + use<> {
        let (me, all) = (self.node.rank, 0..self.node.ranks);
        self.runner.map_or(all, |runner| runner..runner + 1).filter(move |&rank| rank != me)
    }

    /// True if the task writes elements of others here.
    #[inline(never)]
    pub fn make(mut self, step: &Step<'_>, after: &mut Vec<Event>) -> bool {
        let me = self.node.rank;
        if self.runs_here() {
            self.planner.cache.expire(self.host, me, self.planner.clocks.age(me));
        }
        after.iter_mut().for_each(|event| self.follow(event));
        let mut returns = false;
        for access in step.accesses() {
            let Some(spread) = Spread::of(access) else { continue };
            spread.for_each_run(access, |run, owner| {
                if owner == me && self.runner == Some(me) {
                    access.changes().then(|| spread.invalidate(&run));
                } else if owner == me {
                    self.lend(access, spread, run);
                } else if self.runs_here() {
                    returns |= access.changes();
                    step.is_guard.then(|| spread.note_guard(&run));
                    self.borrow(access, spread, run, owner);
                } else if access.changes() {
                    spread.invalidate(&run);
                }
            });
        }
        if returns {
            after.extend(self.planner.cache.room().cloned());
        }
        returns
    }

    /// Turns an edge from a task of another rank into a message.
    fn follow(&mut self, event: &mut Event) {
        let Some(source) = self.host.rank_of(event) else { return };
        if source == self.node.rank {
            for peer in self.other_runners() {
                self.node.send_outcome(self.host, self.planner.ticket_to(peer), event);
            }
        } else if self.runs_here() {
            *event = self.node.expect(self.host, self.planner.ticket_from(source), None, None);
        }
    }

    /// For elements that this rank owns.
    fn lend(&mut self, access: Access<'_>, spread: &Spread, run: Range<usize>) {
        let Plan { node, host, .. } = *self;
        for peer in self.other_runners().filter(|_| access.mode() != Mode::Overwrite) {
            let age = self.planner.clocks.age(peer);
            let send = |part| node.send(host, self.planner.ticket_to(peer), access, part);
            spread.shared_with(peer, |copies| copies.borrow(run.clone(), age, send));
        }
        if access.changes() {
            spread.invalidate(&run);
            if let Some(peer) = self.runner.filter(|&runner| runner != node.rank) {
                let age = self.planner.clocks.age(peer);
                spread.shared_with(peer, |copies| copies.add(run.clone(), age));
                node.expect(host, self.planner.ticket_from(peer), Some((access, run)), None);
            }
        }
    }

    /// For elements of another rank that a task here uses.
    fn borrow(&mut self, access: Access<'_>, spread: &Spread, run: Range<usize>, owner: usize) {
        let Plan { node, host, .. } = *self;
        let age = self.planner.clocks.age(node.rank);
        self.planner.cache.touch(access, spread, &run, age);
        if access.mode() != Mode::Overwrite {
            let receive = |part| {
                let ticket = self.planner.ticket_from(owner);
                node.expect(host, ticket, Some((access, part)), self.planner.cache.room());
            };
            spread.shared_with(owner, |copies| copies.borrow(run.clone(), age, receive));
        }
        match (access.changes(), self.runner) {
            (false, _) => {}
            // The owner has run it too, and only its result counts.
            (true, None) => spread.invalidate(&run),
            (true, Some(_)) => spread.shared_with(owner, |copies| copies.add(run, age)),
        }
    }
}
