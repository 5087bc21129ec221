//! Graphs that run in an order as unlike that of their nodes as the edges allow.

use crate::{Graph, Shape};
use std::collections::BinaryHeap;

pub(super) struct SimulatedGraph {
    pub order: Vec<usize>,
}

impl Graph for SimulatedGraph {}

impl SimulatedGraph {
    /// The latest node that is ready always goes next, so a missing edge gives a wrong result.
    pub fn new(shape: &Shape) -> Self {
        let mut awaited: Vec<_> = shape.predecessors().map(Iterator::count).collect();
        let mut followers = vec![Vec::new(); awaited.len()];
        for &(later, earlier) in &shape.edges {
            followers[earlier as usize].push(later as usize);
        }
        let mut ready: BinaryHeap<_> = (0..awaited.len()).filter(|&n| awaited[n] == 0).collect();
        let next = || {
            let node = ready.pop()?;
            for &follower in &followers[node] {
                awaited[follower] -= 1;
                ready.extend((awaited[follower] == 0).then_some(follower));
            }
            Some(node)
        };
        SimulatedGraph { order: std::iter::from_fn(next).collect() }
    }
}
