//! Why each task went where it did.

use super::{Kind, Trace, printable};
use crate::place::Place;
use std::{fmt, time::Duration};

/// Where a task went, and why. It prints as one line.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Placement {
    /// The task's [`id`](crate::Event::id).
    pub task: u64,
    /// Its kernel.
    pub kernel: String,
    /// [`Place::Any`] for a task that was split.
    pub place: Place,
    /// The GPU implementation, if the runtime chose among several.
    pub implementation: Option<String>,
    /// What decided it.
    pub reason: Reason,
    /// What the runtime expected of each place at that moment.
    pub estimates: Vec<PlaceEstimate>,
}

/// What decided a task's place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// Its launch, its group or its kernel allowed no other.
    Fixed,
    /// Placement is [repeatable](crate::Builder::repeatable_placement).
    Repeatable,
    /// No GPU can run it.
    Refused,
    /// The kernel is being timed there, at this size.
    Learning,
    /// The kernels that share its data cost least on that side, copies included.
    Loop,
    /// The same, on the CPU, and for long enough that its launch did not ask again.
    Settled,
    /// It should end first there, by its own time, the queues and the copies.
    Sooner,
    /// Several places should end it sooner together.
    Split,
    /// It is a part of a task that was split.
    Part {
        /// The id of that task.
        of: u64,
    },
}

/// What a task was expected to take at one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PlaceEstimate {
    /// The place.
    pub place: Place,
    /// The kernel's own time.
    pub run: Duration,
    /// Whether that has been measured there at this size. Otherwise it is a guess.
    pub is_measured: bool,
    /// The work that the place already had.
    pub wait: Duration,
    /// The time to bring the data that it lacked.
    pub transfer: Duration,
}

impl Trace {
    /// Why each task went where it did, in the order of their ids.
    pub fn placements(&self) -> Vec<Placement> {
        let ran = self.spans.iter().filter(|span| span.kind == Kind::Task).map(|span| {
            self.placements.get(&span.id).cloned().unwrap_or_else(|| Placement {
                task: span.id,
                kernel: span.name.to_string(),
                place: span.track.site().0.map_or(Place::Cpu, Place::Gpu),
                implementation: None,
                reason: Reason::Fixed,
                estimates: Vec::new(),
            })
        });
        let split = self.placements.values().filter(|it| it.reason == Reason::Split).cloned();
        let mut placements = Vec::from_iter(ran.chain(split));
        placements.sort_by_key(|placement| placement.task);
        placements
    }

    /// The task that another is a part of.
    pub(super) fn whole(&self, id: u64) -> Option<u64> {
        let Reason::Part { of } = self.placements.get(&id)?.reason else { return None };
        Some(of)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Reason::Fixed => "it could run nowhere else",
            Reason::Repeatable => "placement is repeatable",
            Reason::Refused => "no GPU can run it",
            Reason::Learning => "its kernel is being timed there",
            Reason::Loop => "its loop costs least there",
            Reason::Settled => "its loop has settled there",
            Reason::Sooner => "it should end first there",
            Reason::Split => "several places should end it sooner",
            Reason::Part { of } => return write!(f, "it is a part of task {of}"),
        })
    }
}

impl fmt::Display for PlaceEstimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let PlaceEstimate { place, run, is_measured, wait, transfer } = self;
        write!(f, "{place}: {}{run:.1?}", if *is_measured { "" } else { "perhaps " })?;
        for (time, name) in [(wait, "queue"), (transfer, "copies")] {
            if !time.is_zero() {
                write!(f, " + {name} {time:.1?}")?;
            }
        }
        Ok(())
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "task {} of `{}` ", self.task, printable(&self.kernel))?;
        match self.place {
            Place::Any => f.write_str("was split")?,
            place => write!(f, "went to {place}")?,
        }
        if let Some(implementation) = &self.implementation {
            write!(f, " as `{}`", printable(implementation))?;
        }
        write!(f, ", because {}", self.reason)?;
        self.estimates.iter().try_for_each(|estimate| write!(f, "; {estimate}"))
    }
}
