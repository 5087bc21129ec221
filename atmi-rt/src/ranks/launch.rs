//! Launches and guards on a rank.

use super::{Host, Ranks, Route, Site, Step};
use crate::data::buffer::guard::{Claim, ReadGuard};
use crate::data::buffer::{RawView, View};
use crate::error::{Error, Result};
use crate::runtime::Runtime;
use crate::sched::Id;
use crate::sched::log::FIRST;
use crate::sched::wait::frame::Frame;
use crate::task::kernel::Kernel;
use crate::task::kernel::call::{Binding, Each, Mode};
use crate::task::outcome::event::Event;
use crate::task::record::Draft;
use crate::task::record::stored::Erased;
use crate::task::submit::{self, Manner, Settings};
use std::borrow::Cow;
use std::panic::Location;

/// The handle of another rank's task has one of these ids, whose own tasks ended at the start.
pub const WITHOUT_RESULT: Id = FIRST;
pub const WITH_RESULT: Id = FIRST + 1;

/// A task with so many bytes of arguments is taken to be long.
const LONG: usize = 2 << 20;

pub struct Caller {
    pub site: Site,
    /// The task gives something other than `()`.
    pub has_result: bool,
}

pub fn result_is_on(rank: usize) -> Error {
    Error::invalid(format!(
        "this task ran on rank {rank}, and only that rank has its result; \
         to share a value, write it to a distributed buffer"
    ))
}

impl Host {
    /// The one rank that runs a task, unless each has its own.
    pub fn rank_of(&self, task: &Event) -> Option<usize> {
        let link = self.link();
        match task.id {
            WITHOUT_RESULT | WITH_RESULT => {
                link.ledgers.iter().position(|ledger| ledger.as_ptr() == task.ledger.as_ptr())
            }
            id => task.ledger.routed(id).map(|_| link.rank),
        }
    }

    /// Tells all ranks how a task ends that gives `()` on one. Gives what the others wait for.
    pub(crate) fn route_wait(&self, task: &Event, site: Site) -> Result<Option<Event>> {
        let has_result = task.id == WITH_RESULT || task.ledger.routed(task.id) == Some(true);
        let Some(source) = self.rank_of(task).filter(|_| !has_result) else { return Ok(None) };
        let (ranks, name) = (&self.link().ranks, &Cow::Borrowed("wait"));
        let mut after = vec![task.clone()];
        ranks.route(
            self,
            &Step { name, site, rank: None, is_guard: true, is_deferred: false, bindings: &[] },
            &mut after,
        )?;
        ranks.before_wait(self);
        Ok(after.pop().filter(|_| source != self.link().rank))
    }

    /// Like `read`, on one rank.
    #[track_caller]
    pub fn read_on<'scope, T>(
        &self,
        view: &View<'scope, T>,
        rank: usize,
    ) -> Result<Option<ReadGuard<'scope, T>>> {
        if !view.raw.belongs_to(&self.0) {
            return Err(Error::invalid("this buffer belongs to another runtime"));
        }
        route_guard(&view.raw, Mode::Read, Some(rank), Some(Location::caller()))?;
        let claim = (rank == self.link().rank).then(|| Claim::wait_here(&view.raw, Mode::Read));
        Ok(claim.transpose()?.map(View::guard))
    }
}

/// Brings the elements of a distributed buffer to one rank or to all, for a guard.
pub fn route_guard(view: &RawView, mode: Mode, rank: Option<usize>, site: Site) -> Result<()> {
    let storage = view.storage();
    let Some((ranks, host)) = storage.engine.ranks().filter(|_| storage.mark.is_some()) else {
        return Ok(());
    };
    let name = &Cow::Borrowed(match mode {
        Mode::Update => "write",
        Mode::Overwrite => "overwrite",
        _ if rank.is_some() => "gather",
        _ => "read",
    });
    let bindings = &[Binding { view, mode, each: Each::No }];
    let step = Step { name, site, rank, bindings, is_guard: true, is_deferred: false };
    ranks.route(host, &step, &mut Vec::new())?;
    ranks.before_wait(host);
    Ok(())
}

/// Checks and launches any task, if it runs here.
pub fn launch(
    runtime: &Runtime,
    payload: Erased<'_>,
    bindings: &[Binding<'_>],
    mut settings: Settings,
    (manner, caller): (Manner, Caller),
) -> Result<Event> {
    let (ranks, host) = runtime.engine.ranks().expect("the caller has looked");
    // SAFETY: the arguments have not been consumed, and the kernel is used only until they are.
    let kernel = unsafe { &*(payload.vtable.kernel)(payload.bytes) };
    let (rank, after) = settings.rank_and_edges();
    let is_step = rank.is_some()
        || bindings.iter().any(|binding| binding.view.storage().mark.is_some())
        || !Frame::is_inside_any() && after.iter().any(|event| host.rank_of(event).is_some());
    // This frees the priority 1.
    settings.priority = settings.priority.saturating_add((settings.priority > 0).into());
    if !is_step {
        return launch_here(runtime, kernel, payload, bindings, settings, manner);
    }
    let (site, is_deferred) = (caller.site, manner == Manner::Deferred);
    let step = |name| Step { name, site, rank, bindings, is_guard: false, is_deferred };
    let returns = match route(runtime, (ranks, host), kernel, &step(&kernel.name), &mut settings) {
        Ok(Route::Everywhere) => None,
        Ok(Route::Here { returns }) => Some(returns),
        Ok(Route::Elsewhere(rank)) => {
            payload.discard();
            let id = if caller.has_result { WITH_RESULT } else { WITHOUT_RESULT };
            return Ok(Event { id, ledger: host.link().ledgers[rank].clone() });
        }
        Err(error) => {
            payload.discard();
            return Err(error);
        }
    };
    settings.is_step = true;
    // Tasks with a priority start oldest first. Otherwise a rank would go on with whatever has
    // just become ready, while others wait for an older task. Short ones lose by that order.
    if settings.priority == 0 && bindings.iter().map(|it| it.view.size()).sum::<usize>() >= LONG {
        settings.priority = 1;
    }
    // The launcher is slowed only once the results are on their way, which others may need first.
    let slows = manner == Manner::Blocking && returns == Some(true);
    let manner = if slows { Manner::NeverBlocking } else { manner };
    let event = launch_here(runtime, kernel, payload, bindings, settings, manner)
        .inspect_err(|error| ranks.give_up(host, error))?;
    if let Some(returns) = returns {
        event.ledger.mark_routed(event.id, caller.has_result);
        returns.then(|| ranks.return_results(host, &step(&Cow::Borrowed(""))));
    }
    slows.then(|| runtime.engine.pool.relieve(true));
    Ok(event)
}

/// Makes the checks that are quick and the same on every rank, and then asks.
#[inline(always)]
fn route(
    runtime: &Runtime,
    (ranks, host): (&dyn Ranks, &Host),
    kernel: &Kernel,
    step: &Step<'_>,
    settings: &mut Settings,
) -> Result<Route> {
    runtime.refuse_while_recording("a launch that uses a distributed buffer or names a rank")?;
    let Some(extras) = settings.extras() else {
        submit::check_bindings(&host.0, kernel, step.bindings)?;
        return ranks.route(host, step, &mut Vec::new());
    };
    submit::check_arguments(&host.0, kernel, step.bindings, extras)?;
    let mut after = std::mem::take(&mut extras.after).into_vec();
    // A `#[future]` argument would be missing.
    let valued = after.iter().filter(|event| event.id == WITH_RESULT);
    extras.failure = valued.filter_map(|event| host.rank_of(event)).next().map(result_is_on);
    let route = ranks.route(host, step, &mut after);
    extras.after = after.into();
    route
}

fn launch_here(
    runtime: &Runtime,
    kernel: &Kernel,
    payload: Erased<'_>,
    bindings: &[Binding<'_>],
    settings: Settings,
    manner: Manner,
) -> Result<Event> {
    let (engine, traits) = (&*runtime.engine, &payload.vtable.traits);
    let plain = traits.are_plain() && settings.are_plain();
    let quick = plain && settings.is_step && manner == Manner::Blocking && runtime.group.is_none();
    if quick && settings.keep_on_cpu(kernel, engine) {
        return submit::plain(engine, Draft { payload, extras: None, chore: false }, bindings);
    }
    submit::launch(runtime, payload, bindings, settings, manner)
}
