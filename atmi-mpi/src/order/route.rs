//! Decides which rank runs a launch. This is all that a rank does for one that does not concern it.

use super::plan::Plan;
use crate::data::cache::charge;
use crate::data::layout::check_rank;
use crate::data::spread::Spread;
use crate::node::Node;
use atmi::ranks::{Access, Host, Mode, Route, Step};
use atmi::{Error, Event, Result};
use rustc_hash::FxHasher;
use std::hash::{Hash, Hasher};

#[inline]
pub fn first_owner(access: Access<'_>) -> Option<usize> {
    Some(Spread::of(access)?.owners.at(access.first()?).0)
}

/// The rank that runs a launch, or none if all do. Each has its own local buffers, and its own
/// handle for a result.
#[inline]
fn runner(step: &Step<'_>) -> Option<usize> {
    if step.is_guard {
        return step.rank;
    }
    let mut owner = None;
    for access in step.accesses() {
        match Spread::of(access) {
            Some(_) if access.changes() => owner = owner.or_else(|| first_owner(access)),
            None if access.mode() != Mode::Read => return step.rank,
            _ => {}
        }
    }
    step.rank.or(owner)
}

/// `wait_all` leaves out a deferred task, but would wait for its results to reach their owners.
#[cold]
fn check_deferred(step: &Step<'_>, runner: usize) -> Result<()> {
    let mut returns = false;
    for access in step.accesses().filter(|access| access.changes()) {
        let Some(spread) = Spread::of(access) else { continue };
        spread.for_each_run(access, |_, owner| returns |= owner != runner);
    }
    if returns {
        let name = step.name;
        return Err(Error::invalid(format!(
            "cannot defer `{name}`: it runs on rank {runner}, and writes elements of another rank"
        )));
    }
    Ok(())
}

impl Node {
    #[inline]
    pub fn plan(&self, host: &Host, step: &Step<'_>, after: &mut Vec<Event>) -> Result<Route> {
        if let Some(rank) = step.rank {
            check_rank(rank, self.ranks, format_args!("a launch of `{}`", step.name))?;
        }
        let mut planner = self.begin_step(host)?;
        let (me, runner) = (self.rank, runner(step));
        if step.is_deferred
            && let Some(runner) = runner
        {
            check_deferred(step, runner)?;
        }
        let (runs_here, mut details) = (runner.is_none_or(|it| it == me), FxHasher::default());
        let (mut borrowed, mut has_work) = (0usize, false);
        for access in step.accesses() {
            let Some(spread) = Spread::of(access) else { continue };
            details.write_u64(spread.id << 2 | access.mode() as u64);
            has_work |= access.changes() && spread.has_copies();
            spread.for_each_run(access, |run, owner| {
                run.hash(&mut details);
                if Some(owner) != runner {
                    has_work |= runs_here || owner == me;
                    borrowed += charge(run.len() * spread.element_bytes);
                }
            });
        }
        for source in after.iter().filter_map(|event| host.rank_of(event)) {
            details.write_usize(source);
            has_work = true;
        }
        details.write_usize(runner.unwrap_or(usize::MAX));
        planner.journal.add(step.name.clone(), step.site, details);
        planner.clocks.advance(runner, borrowed);

        let returns =
            has_work && Plan { node: self, host, planner: &mut planner, runner }.make(step, after);
        Ok(match runner {
            None => Route::Everywhere,
            Some(runner) if runner == me => Route::Here { returns },
            Some(runner) => Route::Elsewhere(runner),
        })
    }

    /// Sends what the task that was just launched here writes to its owners.
    pub fn return_to_owners<'a>(&self, host: &Host, accesses: impl Iterator<Item = Access<'a>>) {
        let mut planner = self.planner.lock();
        for access in accesses.filter(|access| access.changes()) {
            let Some(spread) = Spread::of(access) else { continue };
            spread.for_each_run(access, |run, owner| {
                if owner != self.rank {
                    self.send(host, planner.ticket_to(owner), access, run);
                }
            });
        }
    }
}
