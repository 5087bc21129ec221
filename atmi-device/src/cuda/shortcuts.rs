//! Graphs of one node, for the kernels that a stream launches often.
//!
//! Changing such a graph and running it takes the host half as long as a plain launch, and the
//! kernel starts sooner.

use super::{
    Cuda,
    context::Entered,
    graph::{self, Executable},
    sys::Handle,
};
use crate::{Node, Result, Shape};
use std::{
    collections::BTreeMap,
    sync::{Arc, atomic::Ordering::Acquire},
};

/// After this many launches, a graph would have saved what it costs to make.
const OFTEN: u32 = 32;
/// A graph takes about 11 KiB.
const MOST_KERNELS: usize = 256;

#[derive(Default)]
struct Usage {
    launches: u32,
    graph: Option<Executable>,
}

#[derive(Default)]
pub struct Shortcuts {
    by_function: BTreeMap<u64, Usage>,
    /// The device's count of unloaded modules. A function's handle is reused after an unload.
    unloads: u64,
}

impl Shortcuts {
    /// # Safety
    ///
    /// As for [`graph::launch`].
    pub(super) unsafe fn launch(
        &mut self,
        (device, cuda): (&Arc<Cuda>, &Entered<'_>),
        stream: Handle,
        node: &Node,
        arguments: &[u8],
    ) -> Result<()> {
        let unloads = device.unloads.load(Acquire);
        if unloads != self.unloads || self.by_function.len() > MOST_KERNELS {
            *self = Shortcuts { by_function: BTreeMap::new(), unloads };
        }
        let usage = self.by_function.entry(node.function).or_default();
        usage.launches = usage.launches.saturating_add(1);
        // SAFETY: The caller's promise. The graph was made for this function.
        unsafe {
            if usage.launches == OFTEN {
                let shape = Shape { nodes: vec![*node], edges: Vec::new() };
                usage.graph = Executable::new(device.clone(), &shape, arguments).ok();
            }
            let Some(graph) = &mut usage.graph else {
                return graph::launch(cuda, stream, node, arguments);
            };
            graph.reshape(node, arguments);
            graph.fill(stream, arguments);
            graph.run(cuda, stream)
        }
    }
}
