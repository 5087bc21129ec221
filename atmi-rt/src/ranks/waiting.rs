//! A thread that blocks on a rank may have to poll, and must not keep a message back for ever.

use super::{Host, Poller};
use crate::data::buffer::guard::held_here;
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::sched::log::Entry;
use crate::sched::{Id, Until};
use crate::task::record::ERRAND;
use rustc_hash::FxHashSet;
use std::time::{Duration, Instant};

/// No rank can tell whether the one that it keeps waiting is the one that it waits for.
const GRACE: Duration = Duration::from_secs(3);

impl Engine {
    /// True if that may have made work.
    #[inline(always)]
    pub(crate) fn poll(&self, poller: Poller) -> bool {
        self.ranks().is_some_and(|(ranks, host)| ranks.poll(host, poller))
    }
}

/// One blocked wait.
pub struct Doze {
    began: Instant,
    last_progress: Instant,
}

impl Doze {
    pub fn new() -> Doze {
        let now = Instant::now();
        Doze { began: now, last_progress: now }
    }

    /// Like `thread::park`. It does not fail if the waiter `insists`.
    pub fn park(&mut self, engine: &Engine, insists: bool) -> Result<()> {
        let Some((ranks, host)) = engine.ranks() else {
            std::thread::park();
            return Ok(());
        };
        if self.began.elapsed() >= GRACE && !insists {
            self.began = Instant::now();
            if host.holds_back_an_errand() {
                let message = "this wait may never end: a message that another rank needs comes \
                               after a guard that this thread still holds; drop the guard first";
                return Err(Error::new(ErrorKind::Deadlock, message));
            }
        }
        ranks.park(host, &mut self.last_progress, GRACE);
        Ok(())
    }
}

impl Host {
    /// The unfinished errands, each with whether it comes after a guard of this thread's.
    fn errands(&self) -> Vec<(Id, bool)> {
        let pool = &self.0.pool;
        let mut stranded: FxHashSet<Id> = held_here(pool).into_iter().collect();
        let (locked, mut errands) = (pool.log.lock(), Vec::new());
        for id in locked.unfinished(Id::MAX) {
            let is_stranded = locked.blockers(id).any(|blocker| stranded.contains(&blocker));
            stranded.extend(is_stranded.then_some(id));
            // SAFETY: it was unfinished under this lock, so its chunk has not been reused.
            let note = locked.slots().entry(id).map(|entry| unsafe { Entry::at(entry).body() }.0);
            errands.extend(note.filter(|note| note & ERRAND != 0).map(|_| (id, is_stranded)));
        }
        errands
    }

    fn holds_back_an_errand(&self) -> bool {
        !held_here(&self.0.pool).is_empty() && self.errands().iter().any(|errand| errand.1)
    }

    /// Waits for the errands so far, but for those that come after a guard of this thread's.
    pub fn wait_for_errands(&self) -> Result<()> {
        let mut free = self.errands().into_iter().rev().filter(|errand| !errand.1);
        free.try_for_each(|(id, _)| self.0.pool.wait(id, Until::Settled))
    }
}
