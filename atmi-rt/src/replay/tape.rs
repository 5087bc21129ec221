//! A recording in the making: what may be recorded, and the edges between its steps.

use super::sequence::{Sequence, Step};
use crate::data::buffer::RawView;
use crate::data::storage::{Origin, Storage};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::order::{Access, Regions};
use crate::place::Place;
use crate::sched::Id;
use crate::task::kernel::Kernel;
use crate::task::kernel::call::{Binding, Mode, Repeat};
use crate::task::outcome::event::Event;
use crate::task::outcome::ledger::Share;
use crate::task::record::extras::Extras;
use crate::task::record::original::Original;
use crate::task::record::stored::Erased;
use crate::task::submit::Manner;
use atmi_kernel::Geometry;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::RefCell;
use std::ops::Range;
use std::sync::{Arc, Weak};

thread_local!(static RECORDING: RefCell<Vec<Arc<Tape>>> = const { RefCell::new(Vec::new()) });

pub struct Tape {
    /// None once the recording has ended.
    reel: Mutex<Option<Reel>>,
    /// Each step starts after the one before.
    ordered: bool,
    /// Of the recorded launches' handles, whose ids are their steps' indices plus one.
    ledger: Share,
    /// What a wait for one of them gives.
    never_runs: Error,
}

#[derive(Default)]
struct Reel {
    steps: Vec<Step>,
    views: Vec<(RawView, Mode)>,
    /// The index of each view, by its storage's address and its elements.
    indices: FxHashMap<(usize, Range<usize>, Option<Geometry>), u32>,
    /// The steps that last used each storage.
    regions: FxHashMap<usize, Regions>,
    /// What went wrong in a call that cannot fail.
    spoiled: Option<Error>,
}

pub fn unrecordable(what: &str) -> Error {
    Error::invalid(format!(
        "{what} cannot be recorded; `record` takes only launches on the runtime that it gives"
    ))
}

/// Refuses a guard on a buffer that this thread is recording tasks for, which have not run.
pub fn check_guard(view: &RawView) -> Result<()> {
    let uses = |tape: &Arc<Tape>| {
        tape.reel
            .lock()
            .as_ref()
            .is_some_and(|reel| reel.regions.contains_key(&key(view.storage())))
    };
    match RECORDING.try_with(|tapes| tapes.borrow().iter().any(uses)) {
        Ok(true) => Err(unrecordable("a guard on a buffer of the recorded tasks")),
        _ => Ok(()),
    }
}

fn key(storage: &Storage) -> usize {
    std::ptr::from_ref(storage).addr()
}

impl Tape {
    pub fn new(ordered: bool) -> Tape {
        Tape {
            ordered,
            reel: Some(Reel::default()).into(),
            ledger: Share::new(Weak::new(), 0),
            never_runs: Error::invalid("this task was only recorded; wait for a replay instead"),
        }
    }

    /// Runs `launches`, and gives the steps that they added.
    pub fn record(
        self: &Arc<Self>,
        engine: &Arc<Engine>,
        launches: impl FnOnce() -> Result<()>,
    ) -> Result<Sequence> {
        RECORDING.with_borrow_mut(|tapes| tapes.push(self.clone()));
        let _end = scopeguard::guard((), |()| {
            let _tape = RECORDING.with_borrow_mut(Vec::pop);
            let _reel = self.reel.lock().take();
        });
        launches()?;
        let Reel { steps, views, spoiled, .. } = self.reel.lock().take().expect("it ends here");
        spoiled.map_or(Ok(()), Err)?;
        let sequence = Sequence::new(engine, steps, views);
        for step in sequence.steps.iter().filter(|step| step.extras.place != Place::Cpu) {
            let _locked = engine.pool.log.lock();
            // SAFETY: the launch lock of their runtime is held.
            sequence.bindings(step).for_each(|binding| unsafe { binding.view.storage().roam() });
        }
        Ok(sequence)
    }

    /// Makes the recording fail when it ends.
    pub fn spoil(&self, what: &str) {
        if let Some(reel) = &mut *self.reel.lock() {
            reel.spoiled.get_or_insert_with(|| unrecordable(what));
        }
    }

    /// Refuses a launch that could not be made again. Takes its explicit edges, as steps.
    pub fn check(
        &self,
        (kernel, repeat): (&Kernel, Repeat),
        bindings: &[Binding<'_>],
        extras: &mut Extras,
        manner: Manner,
    ) -> Result<SmallVec<[u32; 4]>> {
        let is_lent = |it: &Binding<'_>| matches!(it.view.storage().origin, Origin::Program);
        let why = if let Repeat::Never(why) = repeat {
            why.into()
        } else if manner == Manner::Deferred {
            "it is deferred; launch it".into()
        } else if extras.timed {
            "it is `timed`; trace the replays instead".into()
        } else if let Some(index) = bindings.iter().position(is_lent) {
            format!("{} is only borrowed for a scope; use a buffer", kernel.buffer(index))
        } else if extras.after.iter().any(|event| event.ledger.as_ptr() != self.ledger.as_ptr()) {
            "it follows a task outside the recording; order the replays instead".into()
        } else {
            return Ok(extras.after.drain(..).map(|event| event.id as u32 - 1).collect());
        };
        Err(Error::invalid(format!("cannot record `{}`: {why}", kernel.name)))
    }

    /// Keeps a launch that has passed every check.
    pub fn add(
        &self,
        payload: Erased<'_>,
        bindings: &[Binding<'_>],
        extras: Extras,
        mut after: SmallVec<[u32; 4]>,
    ) -> Result<Event> {
        let call = Original::new(payload);
        let mut reel = self.reel.lock();
        let ended = || Error::invalid("this runtime was given by `record`, which has returned");
        let reel = reel.as_mut().ok_or_else(ended)?;
        let id = reel.steps.len() as Id + 1;
        after.extend((reel.steps.len() as u32).checked_sub(1).filter(|_| self.ordered));
        let mut earlier: Vec<Id> = after.iter().map(|&step| Id::from(step) + 1).collect();
        let buffers = bindings.iter().map(|binding| reel.note(binding, id, &mut earlier)).collect();
        earlier.sort_unstable();
        earlier.dedup();
        let edges = earlier.iter().map(|&id| id as u32 - 1).collect();
        reel.steps.push(Step { call, buffers, extras, edges, after });
        self.ledger.write(id, |note| note.failure = Some(self.never_runs.clone()));
        Ok(Event { id, ledger: self.ledger.clone() })
    }
}

impl Reel {
    /// Adds the steps that this access follows to `edges`.
    fn note(&mut self, binding: &Binding<'_>, id: Id, edges: &mut Vec<Id>) -> (u32, Mode) {
        let Binding { view, mode, .. } = *binding;
        let mut access = Access { id, write: mode.writes(), low: 1, done: |_| false, edges };
        view.order_within(self.regions.entry(key(view.storage())).or_default(), &mut access);
        let identity = (key(view.storage()), view.range(), view.geometry().copied());
        let index = *self.indices.entry(identity).or_insert_with(|| {
            self.views.push((view.clone(), mode));
            self.views.len() as u32 - 1
        });
        let so_far = &mut self.views[index as usize].1;
        if mode.writes() && *so_far != Mode::Overwrite {
            *so_far = Mode::Update;
        }
        (index, mode)
    }
}
