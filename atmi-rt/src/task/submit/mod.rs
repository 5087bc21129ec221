//! Checking a launch and putting it into the log.

use super::call::{Binding, Each};
use super::deferred::Gate;
use super::event::Event;
use super::extras::Extras;
use super::kernel::Kernel;
use super::record::{Draft, Record};
use super::shape::Request;
use super::stored::{Erased, Traits};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::gpu::executor::Executor;
use crate::gpu::placement::launcher::route;
use crate::order::Access;
use crate::place::Place;
use crate::replay::tape::Tape;
use crate::runtime::Runtime;
use crate::sched::frame::Frame;
use crate::sched::holds::Hold;
use crate::sched::log::Locked;
use crate::sched::pages::MOST_PAGES;
use crate::sched::slots::{CHUNK, Id, Slots, Taken};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Blocking,
    NeverBlocking,
    Deferred,
}

/// What a launch's builder has been told.
#[derive(Default)]
pub struct Settings {
    pub place: Place,
    pub priority: i32,
    /// Other ranks count on this task, so what would refuse it makes it fail instead.
    pub is_step: bool,
    rest: Option<Box<(Request, Extras)>>,
}

impl Settings {
    pub fn rest(&mut self) -> &mut (Request, Extras) {
        self.rest.get_or_insert_default()
    }

    pub fn into_rest(self) -> Option<Box<(Request, Extras)>> {
        self.rest
    }

    pub fn extras(&mut self) -> Option<&mut Extras> {
        self.rest.as_mut().map(|rest| &mut rest.1)
    }

    pub fn rank_and_edges(&self) -> (Option<usize>, &[Event]) {
        self.rest.as_ref().map_or((None, &[]), |rest| (rest.0.rank, &rest.1.after))
    }

    /// Whether the kernel can run on the CPU, and they leave it nowhere else.
    #[inline(always)]
    pub fn keep_on_cpu(&self, kernel: &Kernel, engine: &Engine) -> bool {
        kernel.has_cpu
            && match self.place {
                Place::Cpu => true,
                Place::Any => !kernel.has_gpu || engine.gpus.is_empty(),
                Place::Gpu(_) => false,
            }
    }

    /// Whether they say no more than a place.
    #[inline(always)]
    pub fn are_plain(&self) -> bool {
        self.priority == 0 && self.rest.is_none()
    }
}

/// Past this many buffers, sorting finds overlaps sooner than comparing all pairs.
const FEW_BUFFERS: usize = 32;

#[inline(always)]
pub fn check_bindings(engine: &Engine, kernel: &Kernel, bindings: &[Binding<'_>]) -> Result<()> {
    let mut suspect = bindings.len() > FEW_BUFFERS;
    for (index, binding) in bindings.iter().enumerate().take(FEW_BUFFERS) {
        suspect |= misuse(engine, binding).is_some();
        if binding.mode.is_exclusive() {
            // An earlier one that is exclusive too has been compared with this one.
            let earlier = bindings[..index].iter().filter(|other| !other.mode.is_exclusive());
            for other in earlier {
                suspect |= binding.view.overlaps(other.view);
            }
            suspect |= bindings[index + 1..].iter().any(|other| binding.view.overlaps(other.view));
        }
    }
    if suspect { explain_bindings(engine, kernel, bindings) } else { Ok(()) }
}

#[inline(always)]
fn misuse(engine: &Engine, Binding { view, mode, each }: &Binding<'_>) -> Option<&'static str> {
    if !view.belongs_to(engine) {
        Some("belongs to another runtime; make it with this one")
    } else if mode.is_exclusive() && view.is_read_only() {
        Some("is written, but was borrowed for reading; use `borrow_mut`")
    } else if *each == Each::Single && view.len() != 1 {
        Some("must have exactly one element; pass `slice(i..i + 1)`")
    } else {
        None
    }
}

#[inline(always)]
fn clash(a: &Binding<'_>, b: &Binding<'_>) -> bool {
    (a.mode.is_exclusive() || b.mode.is_exclusive()) && a.view.overlaps(b.view)
}

#[cold]
fn explain_bindings(engine: &Engine, kernel: &Kernel, bindings: &[Binding<'_>]) -> Result<()> {
    for (index, binding) in bindings.iter().enumerate() {
        if let Some(misuse) = misuse(engine, binding) {
            return Err(kernel.refusal(format_args!("{} {misuse}", kernel.buffer(index))));
        }
    }
    let mut sorted: Vec<usize> = (0..bindings.len()).collect();
    sorted.sort_by_key(|&i| {
        (std::ptr::from_ref(bindings[i].view.storage()), bindings[i].view.range().start)
    });
    for (at, &a) in sorted.iter().enumerate() {
        let reached = |&&b: &&usize| {
            bindings[b].view.len() == 0 || bindings[a].view.reaches(bindings[b].view)
        };
        if let Some(&b) = sorted[at + 1..]
            .iter()
            .take_while(reached)
            .find(|&&b| clash(&bindings[a], &bindings[b]))
        {
            return Err(kernel.refusal(format_args!(
                "{} and {} overlap, and one of them is written; pass disjoint slices or a copy",
                kernel.buffer(a.min(b)),
                kernel.buffer(a.max(b))
            )));
        }
    }
    Ok(())
}

/// Checks and launches any task.
pub fn launch(
    runtime: &Runtime,
    payload: Erased<'_>,
    bindings: &[Binding<'_>],
    Settings { place, priority, is_step, mut rest }: Settings,
    manner: Manner,
) -> Result<Event> {
    let mut fresh;
    let (request, extras) = match rest.as_deref_mut() {
        Some((request, extras)) => (&*request, extras),
        None => {
            fresh = Extras::default();
            (&Request::NONE, &mut fresh)
        }
    };
    (extras.place, extras.priority) = (place, priority);
    // SAFETY: the arguments have not been consumed.
    let kernel = unsafe { &*(payload.vtable.kernel)(payload.bytes) };
    let (engine, traits) = (&*runtime.engine, &payload.vtable.traits);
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
    let may_leave = extras.place != Place::Cpu;
    general(runtime, payload, bindings, extras, manner, |locked| {
        if may_leave {
            // SAFETY: the launch lock of their runtime is held.
            bindings.iter().for_each(|binding| unsafe { binding.view.storage().roam() });
        }
        order(engine, locked, bindings.iter().copied())
    })
}

/// Checks all that a launch has asked for, and settles its grid, its implementation and whether
/// it may leave the CPU.
pub fn prepare(
    runtime: &Runtime,
    kernel: &Kernel,
    traits: Traits,
    bindings: &[Binding<'_>],
    request: &Request,
    extras: &mut Extras,
) -> Result<()> {
    let engine = &*runtime.engine;
    check_arguments(engine, kernel, bindings, extras)?;
    if let Some(rank @ 1..) = request.rank.filter(|_| engine.link.is_none()) {
        return Err(kernel.refusal(format_args!("it names rank {rank}, but this is no cluster")));
    }
    if traits.scratch && engine.scratch.is_none() && extras.workspace.is_none() {
        return Err(kernel.refusal("it takes `#[scratch]`; set that up with `Builder::scratch`"));
    }
    extras.cores.as_ref().map_or(Ok(()), |cores| check_cores(kernel, cores))?;

    let (has_cpu, has_gpu) = choose_implementation(kernel, request, extras)?;
    let default = runtime.group.as_ref().map_or(Place::Any, |group| group.place());
    // A group's place is a default, so it gives way where the kernel cannot follow it.
    let can_follow = if default == Place::Cpu { has_cpu } else { has_gpu };
    let asked = if extras.place == Place::Any && can_follow { default } else { extras.place };
    let may_leave = has_gpu && asked != Place::Cpu;
    if request.may_give_grid(bindings) {
        extras.grid = request.resolve(kernel, bindings, may_leave && !traits.knows_length)?;
        (extras.declared_grid, extras.fixed_group) = (request.declared, request.group.is_some());
        extras.grid.iter().try_for_each(|grid| super::shape::check_offset(kernel, grid, traits))?;
        super::work_groups::prepare(kernel, bindings, request, extras)?;
    }
    if traits.per_item && extras.grid.is_none() {
        return Err(kernel.refusal("it runs for each work-item, but has no grid; call `grid`"));
    }
    extras.place = match asked {
        Place::Cpu if !has_cpu => {
            return Err(kernel.refusal("it has no CPU implementation to run there"));
        }
        Place::Gpu(_) if !has_gpu => {
            return Err(kernel.refusal("it has no GPU implementation to run there"));
        }
        Place::Gpu(index) if index >= engine.gpus.len() => {
            return Err(engine.no_gpu(&kernel.name, index));
        }
        Place::Any if !has_cpu && engine.gpus.is_empty() => {
            return Err(engine.no_gpu(&kernel.name, 0));
        }
        Place::Any if !has_gpu || engine.gpus.is_empty() => Place::Cpu,
        place => place,
    };
    // Pinned memory is the host's, and a GPU uses it where it is.
    if kernel.is_transfer() && bindings.iter().any(|binding| binding.view.storage().is_pinned()) {
        extras.place = Place::Cpu;
    }
    if extras.place != Place::Cpu {
        engine.executor()?;
    }
    Ok(())
}

/// The checks that do not depend on the machine or the place.
pub fn check_arguments(
    engine: &Engine,
    kernel: &Kernel,
    bindings: &[Binding<'_>],
    extras: &mut Extras,
) -> Result<()> {
    extras.failure.take().map_or(Ok(()), Err)?;
    // A family's buffers have been checked for each instance, and may overlap between them.
    if extras.alternatives.is_none() {
        check_bindings(engine, kernel, bindings)?;
    }
    if extras.after.iter().any(|event| !event.belongs_to(engine)) {
        return Err(kernel.refusal(
            "it follows a task of another runtime, or a recorded one; link them with a promise",
        ));
    }
    Ok(())
}

fn check_cores(kernel: &Kernel, cores: &[usize]) -> Result<()> {
    let usable = crate::affinity::process_cores();
    if cores.is_empty() || cores.iter().any(|core| !usable.contains(core)) {
        return Err(
            kernel.refusal(format_args!("it asks for the cores {cores:?}, and may use {usable:?}"))
        );
    }
    Ok(())
}

/// Whether the launch has a CPU implementation and a GPU one to choose from.
fn choose_implementation(
    kernel: &Kernel,
    request: &Request,
    extras: &mut Extras,
) -> Result<(bool, bool)> {
    let Some(name) = request.using.as_deref() else {
        return Ok((kernel.has_cpu, kernel.has_gpu));
    };
    let (cpu, gpu) = (kernel.cpu_names(), kernel.gpu_names());
    let find = |names: &[&str]| names.iter().position(|&known| known == name);
    extras.implementation = find(&cpu).or(find(&gpu));
    match extras.implementation {
        Some(_) => Ok((find(&cpu).is_some(), find(&cpu).is_none())),
        None => Err(kernel.refusal(format_args!(
            "it has no implementation `{name}`, only {:?}",
            [cpu, gpu].concat()
        ))),
    }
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
    let roaming = views.clone().any(|view| view.storage().is_roaming());
    let geometries: usize = views.filter_map(|view| view.geometry()).map(size_of_val).sum();
    let (note, bytes) = draft.measure(bindings.len(), roaming);
    let operands = bindings.iter().map(|binding| binding.view.operand(binding.mode));
    // SAFETY: the log gives the room that was measured, and that for the geometries.
    let write = |at| unsafe { draft.write_strided((at, bytes), operands) };
    let (id, ledger) = locked.append(held, note, bytes + geometries, write);
    Event { id, ledger }
}

/// Launches a CPU task that asks for nothing special.
#[inline(always)]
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
    let mut members = runtime.group.as_ref().map(|group| group.enrol(extras));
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
    if task.cancelled || place == Place::Cpu || !engine.executor().is_ok_and(submit) {
        engine.pool.admit(task);
    }
}
