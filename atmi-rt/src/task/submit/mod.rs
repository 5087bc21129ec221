//! Putting a launch into the log.

mod bindings;
pub mod grid;
mod prepare;
mod settings;
mod tied;
pub mod work_groups;

pub use bindings::check_bindings;
pub use prepare::{check_arguments, prepare};
pub use settings::Settings;

use super::control::deferred::Gate;
use super::kernel::call::Binding;
use super::outcome::event::Event;
use super::record::extras::Extras;
use super::record::stored::Erased;
use super::record::{Draft, Record};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::gpu::executor::Executor;
use crate::gpu::placement::launcher::route;
use crate::order::Access;
use crate::place::Place;
use crate::replay::tape::Tape;
use crate::runtime::Runtime;
use crate::sched::log::Locked;
use crate::sched::log::pages::MOST_PAGES;
use crate::sched::log::slots::{CHUNK, Id, Slots, Taken};
use crate::sched::wait::frame::Frame;
use crate::sched::wait::holds::Hold;
use crate::task::control::group::Group;
use grid::Request;
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Blocking,
    NeverBlocking,
    Deferred,
}

/// Checks and launches any task.
pub fn launch(
    runtime: &Runtime,
    payload: Erased<'_>,
    bindings: &[Binding<'_>],
    settings: Settings,
    manner: Manner,
) -> Result<Event> {
    // SAFETY: the arguments have not been consumed.
    let kernel = unsafe { &*(payload.vtable.kernel)(payload.bytes) };
    let (engine, traits) = (&*runtime.engine, &payload.vtable.traits);
    if manner != Manner::Deferred
        && tied::is_only_tied(runtime, (kernel, traits), bindings, &settings)
    {
        return tied::launch(runtime, (kernel, payload), bindings, settings.after, manner);
    }
    let Settings { place, priority, is_step, .. } = settings;
    let mut rest = settings.into_rest();
    let mut fresh;
    let (request, extras) = match rest.as_deref_mut() {
        Some((request, extras)) => (&*request, extras),
        None => {
            fresh = Extras::default();
            (&Request::NONE, &mut fresh)
        }
    };
    (extras.place, extras.priority) = (place, priority);
    let check = |tape: &Tape| tape.check((kernel, traits.repeat), bindings, extras, manner);
    let checked = runtime.tape().map(check).transpose().and_then(|after| {
        prepare(runtime, kernel, *traits, bindings, request, extras).map(|()| after)
    });
    match checked {
        Ok(None) => {}
        Ok(Some(after)) => {
            return runtime.tape().expect("it checked").add(
                payload,
                bindings,
                std::mem::take(extras),
                after,
            );
        }
        Err(error) if is_step => (extras.failure, extras.place) = (Some(error), Place::Cpu),
        Err(error) => {
            payload.discard();
            return Err(error);
        }
    }
    route(engine, (kernel, traits), bindings, extras);
    // Of the launches that a settled loop keeps on the CPU, a few are timed.
    let (may_leave, has_settled) = (extras.place != Place::Cpu, extras.booking.is_some());
    general(runtime, payload, bindings, extras, manner, |locked| {
        if may_leave {
            // SAFETY: the launch lock of their runtime is held.
            bindings.iter().for_each(|it| unsafe { it.view.storage().roam_for(locked.next) });
        } else if has_settled {
            bindings.iter().for_each(|it| it.view.storage().stay_home(locked));
        }
        order(engine, locked, bindings.iter().copied())
    })
}

/// Makes the next task follow the tasks that its buffers conflict with. True if any of the
/// buffers is strided, or may have copies on a GPU.
#[inline(always)]
pub fn order<'a>(
    engine: &Engine,
    locked: &mut Locked<'_>,
    bindings: impl IntoIterator<Item = Binding<'a>>,
) -> bool {
    let (mut access, mut roaming) = (next_access(engine, locked), false);
    for Binding { view, mode, .. } in bindings {
        access.write = mode.writes();
        // SAFETY: the launch lock of the view's runtime is held.
        let roams = unsafe { view.order(&mut access) };
        roaming |= roams;
    }
    roaming
}

/// A read by the next task.
#[inline(always)]
pub fn next_access<'a>(
    engine: &Engine,
    locked: &'a mut Locked<'_>,
) -> Access<'a, impl Fn(Id) -> bool + Copy + use<'a>> {
    let (slots, writer): (&'a Slots, _) = (locked.slots(), &mut **locked);
    // A trace shows the edges to finished tasks too.
    let prune = engine.recorder.is_none();
    let (id, low) = (writer.next, if prune { writer.pages.low } else { 1 });
    let done = move |id| prune && slots.is_done(id);
    Access { id, write: false, low, done, edges: &mut writer.edges }
}

/// Takes the launch lock, unless the runtime takes no more tasks.
#[inline(always)]
pub fn open(engine: &Engine) -> Result<Locked<'_>> {
    let mut locked = engine.pool.log.lock();
    if engine.is_closed() || locked.is_full() {
        drop(locked);
        return Err(closed_or_full(engine));
    }
    Ok(locked)
}

pub fn shut_down() -> Error {
    Error::invalid("the runtime has shut down; keep a `Runtime` alive to launch tasks")
}

#[cold]
fn closed_or_full(engine: &Engine) -> Error {
    if engine.is_closed() {
        return shut_down();
    }
    let most = MOST_PAGES * CHUNK as usize;
    Error::new(
        ErrorKind::OutOfMemory,
        format!("the runtime holds its most tasks, {most}; let some finish"),
    )
}

/// Publishes a task whose edges have been gathered. `roaming` is what [`order`] gave.
#[inline(always)]
pub fn append(
    locked: &mut Locked<'_>,
    draft: Draft<'_>,
    bindings: &[Binding<'_>],
    roaming: bool,
    held: bool,
) -> Event {
    if roaming && bindings.iter().any(|binding| binding.view.geometry().is_some()) {
        return append_strided(locked, draft, bindings, held);
    }
    let (note, bytes) = draft.measure(bindings.len(), roaming);
    let operands = bindings.iter().map(|binding| binding.view.flat_operand(binding.mode));
    // SAFETY: the log gives the room that was measured.
    let (id, ledger) = locked.append(held, note, bytes, |at| unsafe { draft.write(at, operands) });
    Event { id, ledger }
}

#[inline(never)]
fn append_strided(
    locked: &mut Locked<'_>,
    draft: Draft<'_>,
    bindings: &[Binding<'_>],
    held: bool,
) -> Event {
    let views = bindings.iter().map(|binding| binding.view);
    // SAFETY: the launch lock of their runtime is held.
    let roaming = views.clone().any(|view| unsafe { view.roams() });
    let geometries: usize = views.filter_map(|view| view.geometry()).map(size_of_val).sum();
    let (note, bytes) = draft.measure(bindings.len(), roaming);
    let operands = bindings.iter().map(|binding| binding.view.operand(binding.mode));
    // SAFETY: the log gives the room that was measured, and that for the geometries.
    let write = |at| unsafe { draft.write_strided((at, bytes), operands) };
    let (id, ledger) = locked.append(held, note, bytes + geometries, write);
    Event { id, ledger }
}

/// Launches a CPU task that asks for nothing special. A debug build would gain only size from a
/// copy at each call.
#[cfg_attr(not(debug_assertions), inline(always))]
pub fn plain(engine: &Engine, draft: Draft<'_>, bindings: &[Binding<'_>]) -> Result<Event> {
    let mut locked = match open(engine) {
        Ok(locked) => locked,
        Err(error) => {
            draft.payload.discard();
            return Err(error);
        }
    };
    let roaming = order(engine, &mut locked, bindings.iter().copied());
    let event = append(&mut locked, draft, bindings, roaming, false);
    let crowded = locked.pages.crowded;
    engine.pool.publish(locked, event.id, false);
    if crowded {
        engine.pool.relieve(true);
    }
    Ok(event)
}

/// Launches any task that [`prepare`] has passed. `follow` gathers the edges that its data needs,
/// and says whether that may have copies on a GPU.
#[inline(always)]
pub fn general(
    runtime: &Runtime,
    payload: Erased<'_>,
    bindings: &[Binding<'_>],
    extras: &mut Extras,
    manner: Manner,
    follow: impl FnOnce(&mut Locked<'_>) -> bool,
) -> Result<Event> {
    let (engine, pool) = (&*runtime.engine, &runtime.engine.pool);
    let mut members = runtime.group.as_ref().map(Group::enrol);
    if let Some(members) = &mut members {
        extras.after.extend(members.barrier());
        extras.group = Some(members.membership());
    }
    let mut locked = match open(engine) {
        Ok(locked) => locked,
        Err(error) => {
            drop(members);
            payload.discard();
            return Err(error);
        }
    };
    let (id, on_cpu) = (locked.next, extras.place == Place::Cpu);
    extras.root = descend(engine, &mut locked);
    let roaming = follow(&mut locked);
    extras.after.iter().for_each(|event| locked.edges.push(event.id));
    // Workers meet tasks in launch order, which is too late for these.
    let held = !on_cpu || extras.priority != 0 || extras.timed || manner == Manner::Deferred;
    let postponed = held && on_cpu && !extras.timed && manner != Manner::Deferred;
    if postponed {
        locked.postpone_next();
    }
    if manner == Manner::Deferred {
        pool.holds.insert(id, Hold::Pending(Arc::new(Gate::new(&runtime.engine, id))));
    }
    let draft = Draft { payload, extras: Some(extras), chore: false };
    let event = append(&mut locked, draft, bindings, roaming, held);
    let crowded = locked.pages.crowded;
    pool.publish(locked, id, held && !postponed);
    members.iter_mut().for_each(|members| members.add(engine, &event));
    drop(members);

    if held && !postponed && manner != Manner::Deferred {
        // SAFETY: a held task belongs to its launcher.
        start(engine, unsafe { pool.log.slots.owned(id) });
    }
    if crowded {
        pool.relieve(manner != Manner::NeverBlocking);
    }
    Ok(event)
}

/// The root of the task that is launching the next one, or zero. A `wait_all` that covers the
/// root covers the new task too.
pub fn descend(engine: &Engine, locked: &mut Locked<'_>) -> Id {
    let root = Frame::innermost(|frame| Frame::within(frame, &engine.pool).next().map(|f| f.root));
    let end = locked.next + 1;
    let covering =
        locked.joins.iter_mut().filter(|join| root.is_some_and(|root| root < join.origin));
    covering.for_each(|join| join.end = end);
    root.unwrap_or(0)
}

/// Gives up a held task, to the workers or to the executor.
pub fn start(engine: &Engine, task: Taken<'_>) {
    let record = Record::of(task);
    let extras = record.take_extras();
    let (priority, place) = extras.as_ref().map_or((0, Place::Cpu), |it| (it.priority, it.place));
    record.put_extras(extras);
    let submit = |executor: &Executor| executor.submit(task.id, priority, place);
    if task.is_cancelled() || place == Place::Cpu || !engine.executor().is_ok_and(submit) {
        engine.pool.admit(task);
    }
}
