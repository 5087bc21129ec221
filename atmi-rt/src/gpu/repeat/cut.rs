//! Where one run of steps ends and the next begins. This does no I/O.
//!
//! A cut depends only on the steps just before it. So a loop is cut at the same places in every
//! round, wherever it began, and a short loop is cut after a whole number of rounds.

use atmi_device::{Node, Shape};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::hash::BuildHasher;

/// The most steps of a run.
pub const LONGEST: usize = 256;
/// Fewer steps gain nothing from a graph.
const SHORTEST: usize = 4;
/// The most nanoseconds of work in a run, none of whose tasks is done before all are.
const MOST_WORK: u64 = 2_000_000;
/// Nanoseconds between two kernels that follow each other in a graph.
const GAP: u64 = 1_000;
/// Nanoseconds in which the host issues a step by itself.
const LOOSE: u64 = 3_000;
/// Any large odd number.
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;

/// A step that has not been issued.
pub struct Planned {
    pub queue: usize,
    /// Whether it waits for another queue.
    pub waits: bool,
    /// None if it cannot be in a graph.
    pub node: Option<Node>,
    pub cost: u64,
    /// How many steps before it its predecessors are, for those that can be in its run.
    pub distances: SmallVec<[u8; 16]>,
}

#[derive(Debug, PartialEq)]
pub enum Run {
    /// So many steps that no graph can take.
    Loose(usize),
    Whole(usize),
    /// All the steps, which later ones might have joined.
    Open(usize),
}

/// The run at the front of `steps`, which has some.
pub fn next_run(steps: &VecDeque<Planned>) -> Run {
    let (mut len, mut work) = (0, 0u64);
    for step in steps.iter().take(LONGEST).take_while(|step| step.node.is_some()) {
        work = work.saturating_add(step.cost);
        if work > MOST_WORK {
            break;
        }
        len += 1;
    }
    let limited = len == LONGEST || work > MOST_WORK;
    match len {
        ..SHORTEST => Run::Loose(len.max(1)),
        // Rounding keeps the limit still while the estimates move.
        _ if limited => Run::Whole(cut(steps, 1 << len.ilog2())),
        _ if len == steps.len() => Run::Open(len),
        _ => Run::Whole(len),
    }
}

/// The place in the second half of `limit` steps at which a rolling hash is least.
fn cut(steps: &VecDeque<Planned>, limit: usize) -> usize {
    // Edges that leave the run come and go as their tasks end, so only near ones count.
    let reach = limit / 4;
    let token = |step: &Planned| {
        let near = step.distances.iter().filter(|&&distance| usize::from(distance) <= reach);
        let edges = near.fold(0, |edges, distance| edges | 1u64 << (distance - 1));
        FxBuildHasher.hash_one((step.node.map(|node| (node.function, node.groups[0])), edges))
    };
    let tokens: SmallVec<[u64; LONGEST]> = steps.range(reach..limit).map(token).collect();
    let push = |hash: u64, token: &u64| hash.wrapping_add(*token).wrapping_mul(BASE);
    let (mut hash, weight) =
        (tokens[..reach].iter().fold(0, push), BASE.wrapping_pow(reach as u32));
    let hashes = tokens.iter().zip(&tokens[reach..]).map(|(old, new)| {
        hash = push(hash.wrapping_sub(old.wrapping_mul(weight)), new);
        hash
    });
    let least = hashes.zip(limit / 2 + 1..).min_by_key(|&(hash, end)| (hash, usize::MAX - end));
    least.map_or(limit, |(_, end)| end)
}

/// Whether the first `len` steps are no slower as a graph, which overlaps with no other work.
pub fn pays(steps: &VecDeque<Planned>, len: usize) -> bool {
    let run = steps.range(..len);
    if run.clone().all(|step| step.queue == steps[0].queue && !step.waits) {
        return true;
    }
    let mut ends = [0; LONGEST];
    for (index, step) in run.enumerate() {
        let earlier = step.distances.iter().filter_map(|&back| index.checked_sub(back.into()));
        ends[index] = earlier.map(|earlier| ends[earlier]).max().unwrap_or(0) + step.cost + GAP;
    }
    ends.iter().all(|&end| end <= len as u64 * LOOSE)
}

/// Makes `shape` that of the first `len` steps.
pub fn shape_of(steps: &VecDeque<Planned>, len: usize, shape: &mut Shape) {
    shape.nodes.clear();
    shape.edges.clear();
    for (index, step) in (0u32..).zip(steps.range(..len)) {
        shape.nodes.extend(step.node);
        let earlier = step.distances.iter().filter_map(|&back| index.checked_sub(back.into()));
        shape.edges.extend(earlier.map(|earlier| (index, earlier)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use atmi_kernel::Grid;
    use std::collections::HashSet;

    /// A chain whose kernels repeat after `period` steps.
    fn chain(period: usize, range: std::ops::Range<usize>, cost: u64) -> VecDeque<Planned> {
        let step = |index: usize| {
            let function = (index % period) as u64;
            let node = Some(Node::new(function.wrapping_mul(BASE) >> 40, &Grid::SINGLE, 0, 8));
            Planned { queue: 0, waits: false, node, cost, distances: [1].into_iter().collect() }
        };
        range.map(step).collect()
    }

    fn shapes(mut steps: VecDeque<Planned>) -> Vec<Shape> {
        std::iter::from_fn(|| {
            let Run::Whole(len) = next_run(steps.front().map(|_| &steps)?) else { return None };
            let mut shape = Shape::default();
            shape_of(&steps, len, &mut shape);
            steps.drain(..len);
            Some(shape)
        })
        .collect()
    }

    #[test]
    fn a_short_loop_has_one_shape_wherever_it_begins() {
        for period in [1, 2, 3, 7, 100, 128] {
            let later = |start| shapes(chain(period, start..5000, 1000)).into_iter().skip(1);
            let all: HashSet<_> = [0, 1, 50].into_iter().flat_map(later).collect();
            assert_eq!(all.len(), 1, "with a period of {period}");
        }
    }

    #[test]
    fn a_long_loop_soon_falls_into_the_same_runs() {
        let known: HashSet<_> = shapes(chain(5000, 0..5000, 1000)).into_iter().collect();
        let shifted = shapes(chain(5000, 77..5000, 1000));
        assert!(shifted.iter().filter(|shape| !known.contains(shape)).count() <= 6);
    }

    #[test]
    fn a_row_of_a_wavefront_pays_only_if_its_kernels_are_short() {
        for (cost, waits, expected) in
            [(1_000, true, true), (40_000, true, false), (40_000, false, true)]
        {
            let mut row = chain(1, 0..32, cost);
            row.iter_mut().for_each(|step| step.waits = waits);
            assert_eq!(pays(&row, 32), expected);
        }
    }

    #[test]
    fn longer_kernels_make_shorter_runs() {
        assert_eq!(next_run(&chain(1, 0..300, 1_000)), Run::Whole(256));
        assert_eq!(next_run(&chain(1, 0..300, 20_000)), Run::Whole(64));
        assert_eq!(next_run(&chain(1, 0..300, 1_000_000)), Run::Loose(2));
        assert_eq!(next_run(&chain(1, 0..30, 1_000)), Run::Open(30));
    }
}
