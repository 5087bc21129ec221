//! What a recording keeps.

use super::script::Script;
use crate::data::view::RawView;
use crate::engine::Engine;
use crate::error::Error;
use crate::order::Regions;
use crate::sched::log::Locked;
use crate::task::call::{Binding, Each, Mode};
use crate::task::extras::Extras;
use crate::task::original::Original;
use crate::task::record::Operand;
use crate::task::submit;
use smallvec::SmallVec;
use std::ptr::NonNull;
use std::sync::Weak;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// One recorded launch, which has passed every check.
pub struct Step {
    /// Its kernel and its by-value arguments.
    pub call: Original,
    /// Each buffer argument, as an index into the sequence's views.
    pub buffers: SmallVec<[(u32, Mode); 4]>,
    /// Its place, grid and other settings.
    pub extras: Extras,
    /// The earlier steps that it follows, in ascending order.
    pub edges: SmallVec<[u32; 4]>,
    /// Those of them whose failure fails it.
    pub after: SmallVec<[u32; 4]>,
}

pub struct Sequence {
    pub engine: Weak<Engine>,
    /// In launch order.
    pub steps: Vec<Step>,
    /// Each view once, with how the steps together use it. They may overlap.
    pub views: Vec<(RawView, Mode)>,
    /// What ordering needs of each view that is a whole buffer, in a fifth of the bytes.
    shortcuts: Vec<(Option<NonNull<Regions>>, Mode)>,
    /// Whether any view is strided or may have copies on a GPU. A replay sets it before it is published.
    pub roams: AtomicBool,
    pub(super) script: Option<Script>,
}

// SAFETY: shared steps are only read and copied, which the tape has seen that their arguments allow.
unsafe impl Sync for Sequence {}
// SAFETY: the regions are reached only under the launch lock, and the rest is `Send`.
unsafe impl Send for Sequence {}

impl Sequence {
    pub fn new(engine: Weak<Engine>, steps: Vec<Step>, views: Vec<(RawView, Mode)>) -> Sequence {
        let shortcuts = views.iter().map(|(view, mode)| (view.whole_regions(), *mode)).collect();
        let mut sequence =
            Sequence { engine, steps, views, shortcuts, roams: false.into(), script: None };
        sequence.script = Script::of(&sequence);
        sequence
    }

    /// Gives the next task the accesses of all the steps, as [`submit::order`] does.
    ///
    /// # Safety
    ///
    /// The engine and the lock are those of its runtime.
    pub unsafe fn order(&self, engine: &Engine, locked: &mut Locked<'_>) -> bool {
        let (mut access, mut roams) = (submit::next_access(engine, locked), false);
        for (&(regions, mode), (view, _)) in self.shortcuts.iter().zip(&self.views) {
            access.write = mode.writes();
            // SAFETY: the caller's promise, and the view keeps its regions.
            unsafe {
                if !regions.is_some_and(|mut regions| regions.as_mut().add_whole(&mut access)) {
                    roams |= view.order(&mut access);
                }
            }
        }
        // After another replay, they are all that one.
        access.edges.dedup();
        if roams {
            self.roams.store(true, Relaxed);
        }
        roams
    }

    pub fn bindings<'a>(&'a self, step: &'a Step) -> impl Iterator<Item = Binding<'a>> {
        let view = |index: u32| &self.views[index as usize].0;
        let buffers = step.buffers.iter();
        buffers.map(move |&(index, mode)| Binding { view: view(index), mode, each: Each::No })
    }

    pub fn operands<'a>(&'a self, step: &'a Step) -> impl Iterator<Item = Operand> {
        self.bindings(step).map(|binding| binding.view.operand(binding.mode))
    }

    /// For a step that has failed, or will not run.
    pub fn poison_outputs(&self, step: &Step, cause: &Error) {
        crate::task::run::poison_outputs(self.operands(step), cause);
    }
}
