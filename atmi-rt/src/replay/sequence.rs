//! What a recording keeps.

use super::script::Script;
use crate::data::buffer::RawView;
use crate::engine::Engine;
use crate::error::Error;
use crate::gpu::{ALIGNMENT, repeat::MOST_NODES};
use crate::order::{Access, Regions};
use crate::place::Place;
use crate::sched::Id;
use crate::sched::log::Locked;
use crate::task::kernel::call::{Binding, Each, Mode};
use crate::task::record::Operand;
use crate::task::record::extras::Extras;
use crate::task::record::original::Original;
use crate::task::submit;
use smallvec::SmallVec;
use std::ptr::NonNull;
use std::sync::Weak;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Views between the request for one's regions and their use.
const AHEAD: usize = 32;
const MANY_VIEWS: usize = 256;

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
    /// The GPU of all its steps, if that may run them as one graph.
    gpu: Option<usize>,
    has_no_graph: AtomicBool,
}

// SAFETY: shared steps are only read and copied, which the tape has seen that their arguments allow.
unsafe impl Sync for Sequence {}
// SAFETY: the regions are reached only under the launch lock, and the rest is `Send`.
unsafe impl Send for Sequence {}

impl Sequence {
    pub fn new(engine: &Engine, steps: Vec<Step>, views: Vec<(RawView, Mode)>) -> Sequence {
        let shortcuts = views.iter().map(|(view, mode)| (view.whole_regions(), *mode)).collect();
        let gpu = graph_gpu(engine, &steps, &views);
        let (engine, roams, has_no_graph) = (engine.me.clone(), false.into(), false.into());
        let mut sequence =
            Sequence { engine, steps, views, shortcuts, roams, script: None, gpu, has_no_graph };
        sequence.script = Script::of(&sequence);
        sequence
    }

    /// Where a replay goes. On the CPU, it launches the steps that belong elsewhere.
    pub fn place(&self) -> Place {
        self.gpu.filter(|_| !self.has_no_graph.load(Relaxed)).map_or(Place::Cpu, Place::Gpu)
    }

    pub fn give_up_graph(&self) {
        self.has_no_graph.store(true, Relaxed);
    }

    /// The buffers of a replay on a GPU.
    pub fn accesses(&self) -> impl Iterator<Item = Binding<'_>> {
        self.views.iter().map(|(view, mode)| Binding { view, mode: *mode, each: Each::No })
    }

    /// Gives the next task the accesses of all the steps, as [`submit::order`] does.
    ///
    /// # Safety
    ///
    /// The engine and the lock are those of its runtime.
    pub unsafe fn order(&self, engine: &Engine, locked: &mut Locked<'_>) -> bool {
        if self.views.len() > MANY_VIEWS {
            // Each view's last user would be an edge, though it may be long done.
            locked.pages.low = engine.pool.log.advance(locked.pages.low, locked.next);
        }
        // SAFETY: the caller's promise.
        unsafe { self.note_accesses(submit::next_access(engine, locked)) }
    }

    /// # Safety
    ///
    /// The launch lock of its runtime is held.
    pub unsafe fn note_accesses(&self, mut access: Access<'_, impl Fn(Id) -> bool + Copy>) -> bool {
        let mut roams = false;
        let mut ahead = self.shortcuts.iter().skip(AHEAD);
        for (&(regions, mode), (view, _)) in self.shortcuts.iter().zip(&self.views) {
            if let Some((Some(soon), _)) = ahead.next() {
                crate::sync::prefetch_write(soon.as_ptr());
            }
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

/// The GPU that all steps name, if it can take them as one task.
fn graph_gpu(engine: &Engine, steps: &[Step], views: &[(RawView, Mode)]) -> Option<usize> {
    let place @ Place::Gpu(index) = steps.first()?.extras.place else { return None };
    let (gpu, is_watched) =
        (&engine.gpus[index], engine.recorder.is_some() || engine.tolerance.is_some());
    if is_watched || gpu.is_simulated() || !gpu.device.has_graphs() || steps.len() > MOST_NODES {
        return None;
    }
    // Views that overlap might get a copy each.
    let mut sorted = Vec::from_iter(views);
    sorted.sort_by_key(|(view, _)| (std::ptr::from_ref(view.storage()), view.range().start));
    let stands_alone = |(at, (view, mode)): (usize, &&(RawView, Mode))| {
        let mut near =
            sorted[at + 1..].iter().take_while(|it| it.0.len() == 0 || view.reaches(&it.0));
        view.storage().element.align() <= ALIGNMENT
            && !near.any(|it| (mode.writes() || it.1.writes()) && view.overlaps(&it.0))
    };
    let is_fit = steps.iter().all(|step| step.extras.place == place)
        && sorted.iter().enumerate().all(stands_alone);
    is_fit.then_some(index)
}
