//! Recordings that a GPU replays as one graph.
//!
//! The graph either runs whole or not at all. So it takes only kernels that cannot fail by
//! themselves, and only a replay whose inputs are known to be sound.

use super::without_implied_edges;
use crate::gpu::arguments::Encoder;
use crate::gpu::code::{Catalogue, Code, Found};
use crate::gpu::place::{fit, with_whole_groups};
use crate::gpu::step::Action;
use crate::gpu::supply::Provisions;
use crate::gpu::{ALIGNMENT, Gpu};
use crate::replay::sequence::{Sequence, Step};
use crate::task::kernel::{Form, OnGpu};
use atmi_device::{Address, Graph, Node, Shape};
use atmi_kernel::wire::Header;
use atmi_kernel::{Geometry, Grid};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Weak};

/// A step's code, and the grid that has been fitted to it.
type Launch = (Rc<Code>, Grid);

/// Where the views of a recording lie.
#[derive(PartialEq)]
struct Sites {
    addresses: Vec<Address>,
    geometries: Vec<Geometry>,
}

pub struct Recorded {
    sequence: Weak<Sequence>,
    launches: Vec<Launch>,
    graph: Arc<dyn Graph>,
    /// The arguments of all steps, and what they were made for.
    latest: RefCell<(Arc<Vec<u8>>, Sites)>,
}

/// By the address of the sequence, which the weak reference keeps from being reused.
#[derive(Default)]
pub struct Recordings(FxHashMap<*const Sequence, Rc<Recorded>>);

impl Recordings {
    /// The graph of a sequence, which its first replay makes. None if it can have none.
    pub fn find(
        &mut self,
        gpu: &Gpu,
        sequence: &Arc<Sequence>,
        catalogue: &mut Catalogue,
    ) -> Option<Rc<Recorded>> {
        if let Some(recorded) = self.0.get(&Arc::as_ptr(sequence)) {
            return Some(recorded.clone());
        }
        self.tidy();
        let Some(recorded) = Recorded::new(gpu, sequence, catalogue).map(Rc::new) else {
            sequence.give_up_graph();
            return None;
        };
        self.0.insert(Arc::as_ptr(sequence), recorded.clone());
        Some(recorded)
    }

    /// Frees the graphs of recordings that have been dropped.
    pub fn tidy(&mut self) {
        self.0.retain(|_, recorded| recorded.sequence.strong_count() > 0);
    }
}

impl Recorded {
    fn new(gpu: &Gpu, sequence: &Arc<Sequence>, catalogue: &mut Catalogue) -> Option<Recorded> {
        let steps = &sequence.steps;
        let launches: Vec<_> =
            steps.iter().map(|step| launch_of(gpu, step, catalogue)).collect::<Option<_>>()?;
        // The first replay puts the real ones in.
        let any = sequence.views.iter().find_map(|(view, _)| view.geometry());
        let geometries = sequence.views.iter().filter_map(|(view, _)| view.geometry().or(any));
        let sites = Sites {
            addresses: vec![ALIGNMENT as Address; sequence.views.len()],
            geometries: geometries.copied().collect(),
        };
        let (mut shape, mut arguments) = (Shape::default(), Vec::new());
        for (index, (step, launch @ (code, grid))) in (0..).zip(steps.iter().zip(&launches)) {
            let bytes = encode(sequence, step, launch, &sites, &mut arguments)?;
            let grid = if code.form == Form::Foreign { *grid } else { with_whole_groups(grid) };
            shape.nodes.push(Node::new(
                code.function.handle,
                &grid,
                step.extras.local_bytes,
                bytes,
            ));
            shape.edges.extend(step.edges.iter().map(|&earlier| (index, earlier)));
        }
        // SAFETY: embedded code stays loaded, and has been fitted.
        let graph = unsafe { gpu.device.graph(&without_implied_edges(&shape), &arguments) }.ok()?;
        let latest = RefCell::new((Arc::new(arguments), sites));
        Some(Recorded { sequence: Arc::downgrade(sequence), launches, graph, latest })
    }

    /// A replay, on the provisions of its views.
    pub fn action(&self, Provisions { addresses, geometries, .. }: &Provisions) -> Action {
        let (arguments, sites) = &mut *self.latest.borrow_mut();
        if (&sites.addresses, &sites.geometries) != (addresses, geometries) {
            *sites = Sites { addresses: addresses.clone(), geometries: geometries.clone() };
            let sequence = self.sequence.upgrade().expect("the replay holds it");
            let mut all = Vec::with_capacity(arguments.len());
            for (step, launch) in sequence.steps.iter().zip(&self.launches) {
                encode(&sequence, step, launch, sites, &mut all).expect("it has fitted before");
            }
            *arguments = Arc::new(all);
        }
        Action::Replay(self.graph.clone(), arguments.clone())
    }
}

/// None if the step needs anything but a plain launch.
fn launch_of(gpu: &Gpu, step: &Step, catalogue: &mut Catalogue) -> Option<Launch> {
    let (kernel, extras, traits) = (step.call.kernel(), &step.extras, step.call.vtable.traits);
    let is_plain = matches!(kernel.on_gpu, OnGpu::Embedded(_))
        && extras.kernel.is_none()
        && extras.alternatives.is_none()
        && !traits.scratch
        && traits.reductions.workspace_bytes(1).is_none();
    let found = is_plain.then(|| catalogue.find(gpu, kernel, extras.implementation))?;
    let Ok(Found::Code(code)) = found else { return None };
    let grid = fit(gpu, &code, extras, traits).ok()?;
    (code.reporting.is_silent() && code.constants.is_empty() && grid.items() > 0)
        .then_some((code, grid))
}

/// Adds a step's arguments to `all`, and gives their size.
fn encode(
    sequence: &Sequence,
    step: &Step,
    (code, grid): &Launch,
    sites: &Sites,
    all: &mut Vec<u8>,
) -> Option<usize> {
    let views = step.buffers.iter().map(|&(view, _)| view as usize);
    let addresses: SmallVec<[_; 8]> = views.clone().map(|view| sites.addresses[view]).collect();
    // Any geometry will do for a flat view.
    let geometry = |view: usize| sites.geometries.get(view).or(sites.geometries.first()).copied();
    let geometries: Vec<_> = views.filter_map(geometry).collect();
    let operands: SmallVec<[_; 8]> = sequence.operands(step).collect();
    let whole = step.extras.grid();
    let mut encoder =
        Encoder::new(Some(&code.layout), &addresses, 0, whole).with_geometries(&geometries);
    if code.form != Form::Foreign {
        encoder.start_rust(&Header::new(&code.form.seen(whole, grid), 0, 0), &operands);
    }
    // SAFETY: a recorded call is never consumed, and this only reads it.
    unsafe { (step.call.vtable.encode)(step.call.payload(), &mut encoder) };
    encoder.finish().inspect(|block| all.extend_from_slice(block)).map(|block| block.len())
}
