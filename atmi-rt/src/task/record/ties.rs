//! The extras of a CPU task that has only a group, an edge or a parent, in a fifth of the bytes.

use super::extras::Extras;
use crate::place::Place;
use crate::sched::Id;
use crate::task::control::group::Membership;
use crate::task::outcome::event::Event;

pub struct Ties {
    /// The task that the launch named, and the barrier of its group.
    pub after: [Option<Event>; 2],
    pub group: Option<Membership>,
    /// Zero unless a task launched it.
    pub root: Id,
}

impl Ties {
    /// False if they might keep the task from running. What it follows is done.
    #[inline]
    pub fn are_well(&self) -> bool {
        !self.after.iter().flatten().any(|event| event.ledger.has_notes())
            && !self.group.as_ref().is_some_and(Membership::is_cancelled)
    }

    pub fn into_extras(self) -> Extras {
        let Ties { after, group, root } = self;
        let after = after.into_iter().flatten().collect();
        Extras { after, group, root, place: Place::Cpu, ..Default::default() }
    }
}
