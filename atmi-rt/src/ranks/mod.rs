//! What `atmi-mpi` needs of a runtime that is one of several ranks. Not for users.
//!
//! The runtime asks [`Ranks`] where each launch runs, and lets it poll. In return, messages take
//! [`Turn`]s in the order of a buffer's tasks, and buffers carry its tags.

mod access;
mod launch;
mod start;
mod turn;
mod waiting;

pub use crate::task::kernel::call::Mode;
pub use crate::trace::{Message, write_events};
pub use access::{Access, AnyBuffer, WeakBuffer};
pub use start::{Share, Survey};
pub use turn::{Granted, Part, Turn};

pub(crate) use access::Mark;
pub(crate) use launch::{Caller, launch, route_guard};
pub(crate) use start::Joining;
pub(crate) use waiting::Doze;

use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::Runtime;
use crate::sched::wait::frame::Frame;
use crate::task::kernel::call::Binding;
use crate::task::outcome::event::Event;
use crate::task::outcome::ledger::Share as LedgerShare;
use std::any::Any;
use std::borrow::Cow;
use std::panic::Location;
use std::sync::Arc;
use std::time::{Duration, Instant};

pub type Site = Option<&'static Location<'static>>;

pub trait Ranks: Any + Send + Sync {
    /// Says who runs a step, and launches the messages that must come before it. It replaces the
    /// edges from other ranks, if the task runs here.
    fn route(&self, host: &Host, step: &Step<'_>, after: &mut Vec<Event>) -> Result<Route>;
    /// Follows the launch of a step that [`Route::Here`] `returns`.
    fn return_results(&self, host: &Host, step: &Step<'_>);
    /// This rank cannot take a step that the others count on.
    fn give_up(&self, host: &Host, error: &Error);
    /// Follows the routing of a guard, or of a wait for a task.
    fn before_wait(&self, host: &Host);
    fn wait_all(&self, host: &Host, site: Site) -> Result<()>;
    /// Moves messages on. True if that may have made work.
    fn poll(&self, host: &Host, poller: Poller) -> bool;
    /// Parks the thread, for at most `longest`. It keeps `last_progress` from call to call.
    fn park(&self, host: &Host, last_progress: &mut Instant, longest: Duration);
}

/// A launch or a guard that concerns other ranks.
pub struct Step<'a> {
    pub name: &'a Cow<'static, str>,
    pub site: Site,
    /// The rank that it names.
    pub rank: Option<usize>,
    /// A guard is the program's, and so on every rank unless it names one.
    pub is_guard: bool,
    pub is_deferred: bool,
    bindings: &'a [Binding<'a>],
}

impl<'a> Step<'a> {
    #[inline]
    pub fn accesses(&self) -> impl Iterator<Item = Access<'a>> + use<'a> {
        self.bindings.iter().map(|binding| Access { view: binding.view, mode: binding.mode })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Everywhere,
    Here { returns: bool },
    Elsewhere(usize),
}

/// What a thread that offers to poll is doing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Poller {
    Busy,
    Idle,
    /// It is about to sleep.
    Leaving,
}

/// An engine's tie to the other ranks.
pub struct Link {
    ranks: Arc<dyn Ranks>,
    pub rank: usize,
    /// For each rank, the ledger of the handles that stand for its tasks.
    ledgers: Vec<LedgerShare>,
}

/// A runtime that is a rank.
#[repr(transparent)]
pub struct Host(Engine);

impl Engine {
    #[inline(always)]
    pub(crate) fn ranks(&self) -> Option<(&dyn Ranks, &Host)> {
        self.link.as_ref().map(|link| (&*link.ranks, Host::over(self)))
    }
}

impl Host {
    #[inline(always)]
    fn over(engine: &Engine) -> &Host {
        // SAFETY: it is transparent.
        unsafe { &*std::ptr::from_ref(engine).cast() }
    }

    #[inline]
    pub fn of(runtime: &Runtime) -> &Host {
        Host::over(&runtime.engine)
    }

    #[inline]
    fn link(&self) -> &Link {
        self.0.link.as_ref().expect("the runtime was built as a rank")
    }

    #[inline]
    pub fn ranks<R: Ranks>(&self) -> &R {
        (&*self.link().ranks as &dyn Any).downcast_ref().expect("the runtime was built with it")
    }

    #[inline]
    pub fn is_inside_a_task(&self) -> bool {
        Frame::is_inside_any()
    }

    /// Waits for the tasks and messages of this rank.
    pub fn wait_for_own(&self) -> Result<()> {
        self.0.pool.wait_all()
    }

    /// The oldest failure here that the program has not been given.
    pub fn first_unseen(&self) -> Option<Error> {
        self.0.unseen.lock().first()
    }

    /// Of a task that is done.
    pub fn outcome(&self, task: &Event) -> Result<()> {
        task.outcome()
    }

    /// Now, if messages are traced.
    #[inline]
    pub fn trace_time(&self) -> Option<Instant> {
        self.0.recorder.as_ref().map(|_| Instant::now())
    }

    /// This rank's part of a timeline that begins at `zero`, for [`write_events`].
    pub fn timeline_events(&self, zero: Instant) -> Vec<String> {
        let trace = self.0.recorder.as_ref().map(|recorder| recorder.snapshot());
        trace.map_or(Vec::new(), |trace| trace.events_of_rank(self.link().rank, zero))
    }
}

pub fn error(kind: ErrorKind, message: String) -> Error {
    Error::new(kind, message)
}

/// A failure of another rank, which has to report it if nobody sees it.
pub fn error_from(rank: usize, kind: ErrorKind, message: String) -> Error {
    Error::new(kind, message).met_on(rank).seen()
}

pub fn seen(error: Error) -> Error {
    error.seen()
}

pub fn is_seen(error: &Error) -> bool {
    error.is_seen()
}
