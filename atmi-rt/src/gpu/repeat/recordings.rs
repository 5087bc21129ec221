//! Recordings that a GPU replays as one graph.
//!
//! The graph either runs whole or not at all. So it takes only kernels that cannot fail by
//! themselves, and only a replay whose inputs are known to be sound.

use super::{Plain, without_implied_edges};
use crate::gpu::code::Catalogue;
use crate::gpu::code::arguments::Encoder;
use crate::gpu::pipeline::step::Action;
use crate::gpu::supply::Provisions;
use crate::gpu::{ALIGNMENT, Gpu};
use crate::replay::sequence::{Sequence, Step};
use atmi_device::{Address, Graph, Shape};
use atmi_kernel::Geometry;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Weak};

/// Where the views of a recording lie.
struct Sites {
    addresses: Vec<Address>,
    geometries: Vec<Geometry>,
}

pub struct Recorded {
    sequence: Weak<Sequence>,
    launches: Vec<Plain>,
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
        let plain = |Step { call, extras, .. }: &Step| {
            Plain::new(gpu, (call.kernel(), extras, call.vtable.traits), catalogue)
                .filter(|plain| !plain.has_report())
        };
        let launches: Vec<_> = steps.iter().map(plain).collect::<Option<_>>()?;
        // The first replay puts the real ones in.
        let any = sequence.views.iter().find_map(|(view, _)| view.geometry());
        let geometries = sequence.views.iter().filter_map(|(view, _)| view.geometry().or(any));
        let sites = Sites {
            addresses: vec![ALIGNMENT as Address; sequence.views.len()],
            geometries: geometries.copied().collect(),
        };
        let arguments = encode(sequence, &launches, &sites)?;
        let edges =
            (0..).zip(steps).flat_map(|(at, step)| step.edges.iter().map(move |&e| (at, e)));
        let shape =
            Shape { nodes: launches.iter().map(|it| it.node).collect(), edges: edges.collect() };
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
            let all = encode(&sequence, &self.launches, sites);
            *arguments = Arc::new(all.expect("they have fitted before"));
        }
        Action::Replay(self.graph.clone(), arguments.clone())
    }
}

/// The arguments of all steps. None if an image takes others.
fn encode(sequence: &Sequence, launches: &[Plain], sites: &Sites) -> Option<Vec<u8>> {
    let mut all = Vec::new();
    // Any geometry will do for a flat view.
    let geometry = |view: usize| sites.geometries.get(view).or(sites.geometries.first()).copied();
    for (step, launch) in sequence.steps.iter().zip(launches) {
        let views = step.buffers.iter().map(|&(view, _)| view as usize);
        let addresses: SmallVec<[_; 8]> = views.clone().map(|view| sites.addresses[view]).collect();
        let geometries: Vec<_> = views.filter_map(geometry).collect();
        let operands: SmallVec<[_; 8]> = sequence.operands(step).collect();
        // SAFETY: a recorded call is never consumed, and this only reads it.
        let give =
            |to: &mut Encoder<'_>| unsafe { (step.call.vtable.encode)(step.call.payload(), to) };
        launch.encode((&operands, &addresses, &geometries), None, give, &mut all).then_some(())?;
    }
    Some(all)
}
