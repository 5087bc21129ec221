//! A launch that may run anywhere: one task, which carries an instance for each kind of device.
//!
//! The task in the log stands for the family. It has the buffers of all the instances, so it is
//! ordered, weighed and placed as any other. Whoever then runs it *adopts* the instance for that
//! place, whose record takes the place of the task's own.

use super::device::are_alike;
use super::instance::{Launched, Options};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::place::Place;
use crate::runtime::Runtime;
use crate::task::kernel::Kernel;
use crate::task::kernel::call::{Binding, Call, Each, Env, Mode};
use crate::task::launch::Launch;
use crate::task::outcome::handle::Output;
use crate::task::record::extras::Extras;
use crate::task::record::stored::Stored;
use crate::task::record::{Draft, Record};
use crate::task::submit::grid::Request;
use crate::task::submit::{self, Settings};
use smallvec::SmallVec;
use std::mem::{MaybeUninit, swap};
use std::ptr::NonNull;
use std::sync::Arc;

/// A checked launch that is not in the log.
pub struct Alternative {
    record: Record,
    /// What the record lies in.
    memory: NonNull<[MaybeUninit<u64>]>,
    /// While it is adopted, these hold the task's own settings in place of its own.
    extras: Extras,
    /// Its arguments are then the task's, to run or to discard.
    is_adopted: bool,
}

impl Alternative {
    pub fn new<C: Call<Output = ()>>(
        runtime: &Runtime,
        call: C,
        bindings: &[Binding<'_>],
        settings: Settings,
    ) -> Result<Alternative> {
        let (place, mut rest) = (settings.place, settings.into_rest());
        let (request, mut extras) = match rest.as_deref_mut() {
            Some((request, extras)) => (&*request, std::mem::take(extras)),
            None => (&Request::NONE, Extras::default()),
        };
        extras.place = place;
        let traits = Stored::<C>::VTABLE.traits;
        submit::prepare(runtime, call.kernel(), traits, bindings, request, &mut extras)?;

        let mut stored = Stored::new(call, Output::new());
        let draft = Draft { payload: stored.erase(), extras: None, chore: false };
        let (note, bytes) = draft.measure(bindings.len(), true);
        let geometries: usize =
            bindings.iter().filter_map(|it| it.view.geometry()).map(size_of_val).sum();
        let memory =
            NonNull::from(Box::leak(Box::new_uninit_slice((bytes + geometries).div_ceil(8))));
        let operands = bindings.iter().map(|binding| binding.view.operand(binding.mode));
        // SAFETY: the memory has the measured room and that for the geometries, and is aligned as
        // the log is. The task that carries the record has its buffers, and so keeps them.
        let record = unsafe {
            draft.write_strided((memory.as_ptr().cast(), bytes), operands);
            Record::at(memory.as_ptr().cast(), note)
        };
        Ok(Alternative { record, memory, extras, is_adopted: false })
    }

    /// Trades the settings that belong to a kernel's code, and leaves the task's its edges, its
    /// priority and the like. Doing it twice undoes it.
    fn trade(&mut self, task: &mut Extras) {
        let own = &mut self.extras;
        swap(&mut own.grid, &mut task.grid);
        swap(&mut own.declared_grid, &mut task.declared_grid);
        swap(&mut own.fixed_group, &mut task.fixed_group);
        swap(&mut own.local_bytes, &mut task.local_bytes);
        swap(&mut own.workspace, &mut task.workspace);
        swap(&mut own.implementation, &mut task.implementation);
        swap(&mut own.kernel, &mut task.kernel);
        swap(&mut own.cores, &mut task.cores);
        self.is_adopted = !self.is_adopted;
    }
}

impl Drop for Alternative {
    fn drop(&mut self) {
        // SAFETY: nothing has consumed the arguments of one that is not adopted, and the memory is
        // the box that `new` leaked.
        unsafe {
            if !self.is_adopted {
                (self.record.vtable().discard)(self.record.payload());
            }
            drop(Box::from_raw(self.memory.as_ptr()));
        }
    }
}

// SAFETY: it owns its record, whose arguments are `Send`.
unsafe impl Send for Alternative {}
// SAFETY: nothing is done through a shared reference to one.
unsafe impl Sync for Alternative {}

pub struct Alternatives {
    family: Arc<Kernel>,
    list: SmallVec<[Alternative; 2]>,
}

impl Alternatives {
    pub fn new(family: Arc<Kernel>) -> Box<Self> {
        Box::new(Alternatives { family, list: SmallVec::new() })
    }

    pub fn add(&mut self, alternative: Alternative) {
        self.list.push(alternative);
    }

    /// `bindings` covers those of all of them.
    pub fn launch(
        mut self: Box<Self>,
        runtime: &Runtime,
        bindings: &[Binding<'_>],
        options: &Options,
    ) -> Result<Launched> {
        let task = Launch::new(Front(NonNull::from(&*self.family)), bindings).with(|extras| {
            extras.after.extend(self.list.iter_mut().flat_map(|it| it.extras.after.drain(..)));
            extras.alternatives = Some(self);
        });
        options.launch(runtime, task)
    }
}

/// Gives the record of the instance for `place`, and its settings to the task. With no place, or on
/// an error, the task has its own again. Its arguments have not been consumed.
pub fn adopt(engine: &Engine, task: &mut Extras, place: Option<Place>) -> Result<Option<Record>> {
    let Some(mut all) = task.alternatives.take() else { return Ok(None) };
    all.list.iter_mut().filter(|it| it.is_adopted).for_each(|it| it.trade(task));
    let serves = |alternative: &&mut Alternative| match (alternative.extras.place, place) {
        (Place::Gpu(a), Some(Place::Gpu(b))) => are_alike(&engine.gpu_info[a], &engine.gpu_info[b]),
        (own, _) => Some(own) == place,
    };
    let record = all.list.iter_mut().find(serves).map(|it| (it.trade(task), it.record).1);
    let family = &task.alternatives.insert(all).family;
    match (record, place) {
        (None, Some(_)) => Err(no_instance(family)),
        _ => Ok(record),
    }
}

fn no_instance(family: &Kernel) -> Error {
    let message = format!("none of the cuts of `{}` fits that device and applies", family.name);
    Error::new(ErrorKind::Device, message)
}

/// The buffers of both, each once.
pub fn union<'a>(known: &[Binding<'a>], more: &[Binding<'a>]) -> SmallVec<[Binding<'a>; 8]> {
    let mut all = SmallVec::<[Binding<'a>; 8]>::from_slice(known);
    for &Binding { view, mode, .. } in more {
        let is_same = |it: &&mut Binding<'_>| {
            std::ptr::eq(it.view, view)
                || it.view.reaches(view) && it.view.footprint() == view.footprint()
        };
        match all.iter_mut().find(is_same) {
            Some(same) if same.mode != mode => same.mode = Mode::Update,
            Some(_) => {}
            None => all.push(Binding { view, mode, each: Each::No }),
        }
    }
    all
}

/// The call that lies in the log. It is seldom consumed, so it owns nothing.
struct Front(NonNull<Kernel>);

// SAFETY: a kernel is `Sync`.
unsafe impl Send for Front {}

// SAFETY: it touches no buffer, and has no code for a GPU.
unsafe impl Call for Front {
    type Output = ();
    const PER_ITEM: bool = false;

    fn kernel(&self) -> &Kernel {
        // SAFETY: the launch's alternatives keep it.
        unsafe { self.0.as_ref() }
    }

    unsafe fn run(self, _: &Env<'_>) -> Result<()> {
        Err(no_instance(self.kernel()))
    }
}
