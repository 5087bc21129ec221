//! What a recording keeps.

use super::script::Script;
use crate::data::view::RawView;
use crate::engine::Engine;
use crate::error::Error;
use crate::task::call::{Binding, Each, Mode};
use crate::task::extras::Extras;
use crate::task::original::Original;
use crate::task::record::Operand;
use smallvec::SmallVec;
use std::sync::Weak;
use std::sync::atomic::AtomicBool;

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
    /// Whether any view may have copies on a GPU. A replay sets it before it is published.
    pub roams: AtomicBool,
    pub(super) script: Option<Script>,
}

// SAFETY: shared steps are only read and copied, which the tape has seen that their arguments allow.
unsafe impl Sync for Sequence {}

impl Sequence {
    /// The accesses of a replay.
    pub fn accesses(&self) -> impl Iterator<Item = Binding<'_>> {
        self.views.iter().map(|(view, mode)| Binding { view, mode: *mode, each: Each::No })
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
