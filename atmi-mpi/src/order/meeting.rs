//! Steps at which all ranks wait for each other.
//!
//! A meeting is a dissemination barrier: in round `r` each rank tells the one `2^r` above it. Its
//! messages carry stamps as all do, so a rank that gets through knows that every rank has taken the
//! same steps. They also carry the failure of the lowest rank that has one.

use super::planner::Planner;
use crate::node::Node;
use atmi::ranks::{self, Host, Site};
use atmi::{Error, Result};
use parking_lot::MutexGuard;
use rustc_hash::FxHasher;
use std::hash::Hash;
use std::panic::Location;

/// Steps between meetings. This bounds the journal, and the messages that a rank gets early.
const CHECK_EVERY: usize = 1 << 15;

impl Node {
    /// Comes before each step.
    #[inline]
    pub fn begin_step(&self, host: &Host) -> Result<MutexGuard<'_, Planner>> {
        self.check_caller(host)?;
        self.poll_if_funneled(host);
        let mut planner = self.planner.lock();
        if planner.journal.unconfirmed() < CHECK_EVERY {
            return Ok(planner);
        }
        planner.journal.add("routine check".into(), None, FxHasher::default());
        drop(planner);
        self.meet(host, None)?;
        Ok(self.planner.lock())
    }

    #[inline]
    fn check_caller(&self, host: &Host) -> Result<()> {
        if !self.is_home() || host.is_inside_a_task() {
            return Err(Error::invalid(
                "only the thread that made the `Cluster` may use distributed buffers, name a rank \
                 or call `wait_all`, and not from a task; lend a task's own slices through `scope`",
            ));
        }
        self.watch.check()
    }

    /// Takes a step that only has to be the same on every rank, and gives its number.
    pub fn declare(
        &self,
        host: &Host,
        name: &'static str,
        site: &'static Location<'static>,
        details: impl Hash,
    ) -> Result<u64> {
        let mut hasher = FxHasher::default();
        details.hash(&mut hasher);
        Ok(self.begin_step(host)?.journal.add(name.into(), Some(site), hasher).step)
    }

    /// Waits for all tasks of all ranks. Gives a failure that a rank has not seen, if `report`.
    pub fn settle(&self, host: &Host, name: &'static str, site: Site, report: bool) -> Result<()> {
        self.check_caller(host)?;
        // Others may be stuck on a step that this rank never takes, and must find this one there.
        self.planner.lock().journal.add(name.into(), site, FxHasher::default());
        host.wait_for_own().inspect_err(|error| self.stop_all(host, error))?;
        let own = host.first_unseen().filter(|_| report);
        self.meet(host, own)?.map_or(Ok(()), |failure| Err(ranks::seen(failure)))
    }

    fn meet(&self, host: &Host, mut failure: Option<Error>) -> Result<Option<Error>> {
        let origin = |error: &Error| error.rank().unwrap_or(self.rank);
        for distance in (0..self.ranks.next_power_of_two().ilog2()).map(|round| 1 << round) {
            let mut planner = self.planner.lock();
            let to = planner.ticket_to((self.rank + distance) % self.ranks);
            let from = planner.ticket_from((self.rank + self.ranks - distance) % self.ranks);
            drop(planner);
            self.send_token(to, failure.as_ref());
            let theirs = self.expect(host, from, None, None).wait().err();
            self.watch.check()?;
            failure = failure.into_iter().chain(theirs).min_by_key(origin);
        }
        self.planner.lock().journal.confirm();
        Ok(failure)
    }
}
