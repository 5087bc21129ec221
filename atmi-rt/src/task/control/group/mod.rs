//! Sets of tasks that are awaited, cancelled and failed together.

mod handle;

pub use handle::TaskGroup;

use crate::engine::Engine;
use crate::error::{Error, Result, Unseen};
use crate::place::Place;
use crate::replay::tape::Tape;
use crate::sched::{Id, Until};
use crate::task::outcome::event::Event;
use parking_lot::{Mutex, MutexGuard};
use std::sync::atomic::{AtomicU64, Ordering::*};
use std::sync::{Arc, Weak};

/// What each launch writes comes first, and what each task reads comes over a cache line later.
#[derive(Default)]
#[repr(C)]
pub struct Group {
    members: Mutex<Members>,
    failures: Mutex<Failures>,
    place: Place,
    ordered: bool,
    /// It holds the children of a task or a scope, and has no `TaskGroup`.
    nested: bool,
    /// How often it has been cancelled.
    cancellations: AtomicU64,
    /// For children, the membership of their ancestor that is in a group of the program's. No
    /// other kind of group is ever cancelled.
    pub parent: Option<Membership>,
    /// Where its launches go, if they are only recorded.
    pub tape: Option<Arc<Tape>>,
}

#[derive(Default)]
struct Members {
    /// Every unfinished one, some finished ones, and one that failed if any has since the last
    /// wait.
    events: Vec<Event>,
    /// What each new member follows.
    barrier: Option<Event>,
    launches: u64,
    /// The latest membership.
    ticket: Weak<Ticket>,
}

#[derive(Default)]
struct Failures {
    first: Option<Error>,
    unseen: Unseen,
}

/// A task's tie to its group. Several tasks share one, so that workers, which drop it, seldom
/// touch a counter that the launcher is using.
#[derive(Clone)]
pub struct Membership(Arc<Ticket>);

struct Ticket {
    group: Arc<Group>,
    cancellations: u64,
}

impl Membership {
    /// Launches that share one at most.
    const SHARERS: u64 = 32;

    fn new(group: &Arc<Group>) -> Self {
        let cancellations = group.cancellations.load(Relaxed);
        Membership(Arc::new(Ticket { group: group.clone(), cancellations }))
    }

    pub fn group(&self) -> &Arc<Group> {
        &self.0.group
    }

    pub fn is_cancelled(&self) -> bool {
        self.group().parent.as_ref().unwrap_or(self).is_outdated()
    }

    /// What a group that is nested in this task keeps of it.
    fn outermost(self) -> Option<Membership> {
        if self.group().nested { self.group().parent.clone() } else { Some(self) }
    }

    fn is_outdated(&self) -> bool {
        self.group().cancellations.load(Relaxed) != self.0.cancellations
    }

    pub fn note_failure(&self, error: &Error) {
        let mut failures = self.group().failures.lock();
        failures.first.get_or_insert_with(|| error.clone());
        let seen = failures.unseen.add(error);
        drop(failures);
        drop(seen);
    }
}

/// Keeps other launches out of a group until this one has its id.
pub struct Enrolment<'a> {
    members: MutexGuard<'a, Members>,
    group: &'a Arc<Group>,
}

impl Members {
    /// Keeps one of them that has failed.
    fn forget(&mut self, is_done: impl Fn(Id) -> bool) {
        let mut has_failure = false;
        self.events.retain(|event| {
            !is_done(event.id)
                || event.outcome().is_err() && !std::mem::replace(&mut has_failure, true)
        });
    }
}

impl Enrolment<'_> {
    /// What the new member follows.
    pub fn barrier(&self) -> Option<Event> {
        self.members.barrier.clone()
    }

    pub fn membership(&mut self) -> Membership {
        let members = &mut *self.members;
        let has_room = !members.launches.is_multiple_of(Membership::SHARERS);
        let latest = has_room.then(|| members.ticket.upgrade()).flatten().map(Membership);
        latest.filter(|latest| !latest.is_outdated()).unwrap_or_else(|| {
            let new = Membership::new(self.group);
            members.ticket = Arc::downgrade(&new.0);
            new
        })
    }

    pub fn add(&mut self, engine: &Engine, event: &Event) {
        let members = &mut *self.members;
        let (log, room) = (&engine.pool.log, members.events.capacity());
        if members.events.len() == room {
            // Asking about each task takes cache lines from the workers, so try the watermark first.
            let low = log.low.load(Acquire);
            members.forget(|id| id < low);
            if members.events.len() > room - room / 4 {
                members.forget(|id| log.slots.is_done(id));
            }
            members.events.reserve(members.events.len().max(16));
        }
        members.events.push(event.clone());
        members.launches += 1;
        if self.group.ordered {
            members.barrier = Some(event.clone());
        }
    }
}

impl Group {
    /// For the children of a task, which share its group's place and cancellation.
    pub fn nested(parent: Option<Membership>) -> Arc<Group> {
        let place = parent.as_ref().map_or(Place::Any, |parent| parent.group().place);
        let parent = parent.and_then(Membership::outermost);
        Arc::new(Group { place, parent, nested: true, ..Default::default() })
    }

    /// For a scope, whose tasks also keep to the order or the barrier of the group around it.
    pub fn scoped(around: Option<&Arc<Group>>) -> Arc<Group> {
        let Some(around) = around else { return Group::nested(None) };
        let members =
            Members { barrier: around.members.lock().barrier.clone(), ..Default::default() };
        Arc::new(Group {
            place: around.place,
            ordered: around.ordered,
            nested: true,
            parent: Membership::new(around).outermost(),
            members: members.into(),
            ..Default::default()
        })
    }

    /// For a recording, which takes its default place from the group around it.
    pub fn recording(around: Option<&Group>, tape: Arc<Tape>) -> Arc<Group> {
        let place = around.map_or(Place::Any, |around| around.place);
        Arc::new(Group { place, tape: Some(tape), ..Default::default() })
    }

    pub fn is_ordered(&self) -> bool {
        self.ordered
    }

    pub fn place(&self) -> Place {
        self.place
    }

    pub fn enrol(self: &Arc<Self>) -> Enrolment<'_> {
        Enrolment { members: self.members.lock(), group: self }
    }

    /// The members that a wait covers, and the number of launches so far.
    fn awaited(&self, engine: &Engine) -> (Vec<Event>, u64) {
        let members = self.members.lock();
        let pool = &engine.pool;
        let unfinished = |e: &&Event| !pool.log.slots.is_done(e.id) && !pool.holds.contains(e.id);
        (members.events.iter().filter(unfinished).cloned().collect(), members.launches)
    }

    /// Waits for its members, and for those that join meanwhile.
    pub fn drain(&self, engine: &Engine) -> Result<()> {
        loop {
            let (events, launches) = self.awaited(engine);
            events.iter().rev().try_for_each(|event| engine.pool.wait(event.id, Until::Settled))?;
            if self.members.lock().launches == launches {
                return Ok(());
            }
        }
    }

    /// Cancels the members that are deferred and not activated.
    pub fn cancel_deferred(&self, engine: &Engine) {
        let is_held = |event: &&Event| engine.pool.holds.contains(event.id);
        let held: Vec<_> = self.members.lock().events.iter().filter(is_held).cloned().collect();
        held.iter().for_each(Event::cancel);
    }

    /// The first failure that nobody has seen.
    pub fn take_unseen(&self) -> Result<()> {
        self.failures.lock().unseen.take().map_or(Ok(()), Err)
    }

    /// Reports the first failure since the last report, and starts afresh.
    fn report(&self, engine: &Engine) -> Result<()> {
        let done = |event: &mut Event| engine.pool.log.slots.is_done(event.id);
        let mut members = self.members.lock();
        let gone: Vec<_> = members.events.extract_if(.., done).collect();
        // A barrier ends a little after its tasks, and must not pass their failure on again.
        let is_empty = members.events.is_empty();
        let barrier = members.barrier.take_if(|barrier| is_empty || done(barrier));
        drop(members);
        drop((gone, barrier));
        let Failures { first, mut unseen } = std::mem::take(&mut *self.failures.lock());
        while unseen.take().is_some() {}
        first.map_or(Ok(()), |error| Err(error.seen()))
    }
}
