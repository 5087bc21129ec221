//! Many launches that one call starts.

use atmi_kernel::Grid;
use std::{any::Any, sync::Arc};

/// All that a launch in a graph has, but for the values of its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Node {
    /// The [`handle`](crate::Function::handle) of its function. A simulated device ignores it.
    pub function: u64,
    /// Its work-groups along each axis, which are whole.
    pub groups: [u32; 3],
    /// The work-items of each.
    pub group: [u32; 3],
    /// As in a [`Dispatch`](crate::Dispatch).
    pub local_bytes: u32,
    /// The size of its arguments.
    pub argument_bytes: u32,
    /// Bytes of device memory that are zeroed just before it. If there are any, their address
    /// follows its arguments.
    pub cleared_bytes: u32,
}

impl Node {
    /// Describes a launch that is within the limits of its device.
    #[inline]
    pub fn new(function: u64, grid: &Grid, local_bytes: usize, argument_bytes: usize) -> Node {
        Node {
            function,
            groups: grid.groups().map(|count| count as u32),
            group: grid.group.map(|size| size as u32),
            local_bytes: local_bytes as u32,
            argument_bytes: argument_bytes as u32,
            cleared_bytes: 0,
        }
    }
}

/// Launches and the edges between them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shape {
    /// In an order that the edges allow.
    pub nodes: Vec<Node>,
    /// A node and an earlier one that it follows, sorted by the first.
    pub edges: Vec<(u32, u32)>,
}

impl Shape {
    /// For each node in turn, the nodes that it follows.
    pub fn predecessors(&self) -> impl Iterator<Item = impl Iterator<Item = usize>> {
        let mut rest = &self.edges[..];
        (0..self.nodes.len() as u32).map(move |node| {
            let own;
            (own, rest) = rest.split_at(rest.iter().take_while(|edge| edge.0 == node).count());
            own.iter().map(|edge| edge.1 as usize)
        })
    }
}

/// A [`Shape`] that a device has prepared. It may be dropped while it runs.
pub trait Graph: Send + Sync + Any {}

/// What differs from one run of a graph to the next.
pub enum Filling {
    /// The arguments of each node, one after another.
    Arguments(Arc<Vec<u8>>),
    /// A body for each node. Only simulated devices are given these.
    Bodies(Vec<Box<dyn FnOnce() + Send>>),
}
