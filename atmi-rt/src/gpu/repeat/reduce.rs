//! Dropping the edges that others imply. Each one makes a graph slower to build and to run.

use atmi_device::Shape;

/// How far back implied edges are found.
const REACH: usize = 1024;

/// Bit `n % REACH` is for node `n`.
type Ancestors = [u64; REACH / 64];

pub fn without_implied_edges(shape: &Shape) -> Shape {
    let mut reduced = Shape { nodes: shape.nodes.clone(), edges: Vec::new() };
    let mut known = vec![Ancestors::default(); REACH.min(shape.nodes.len())];
    for (node, earlier) in shape.predecessors().enumerate() {
        let (word, bit) = (|n: usize| n % REACH / 64, |n: usize| 1u64 << (n % 64));
        // That bit was for a node that is now out of reach.
        if node >= REACH {
            known.iter_mut().for_each(|ancestors| ancestors[word(node)] &= !bit(node));
        }
        let (mut earlier, mut own) = (earlier.collect::<Vec<_>>(), Ancestors::default());
        earlier.sort_unstable_by(|a, b| b.cmp(a));
        earlier.dedup();
        for earlier in earlier {
            if node - earlier < REACH {
                if own[word(earlier)] & bit(earlier) != 0 {
                    continue;
                }
                own.iter_mut().zip(known[earlier % REACH]).for_each(|(own, more)| *own |= more);
                own[word(earlier)] |= bit(earlier);
            }
            reduced.edges.push((node as u32, earlier as u32));
        }
        known[node % REACH] = own;
    }
    reduced
}

#[cfg(test)]
mod tests {
    use super::*;
    use atmi_device::Node;

    /// For each node, whether it follows each other one.
    fn closure(shape: &Shape) -> Vec<Vec<bool>> {
        let mut all: Vec<Vec<bool>> = Vec::new();
        for earlier in shape.predecessors() {
            let mut own = vec![false; all.len()];
            for earlier in earlier {
                own.iter_mut().zip(&all[earlier]).for_each(|(own, more)| *own |= more);
                own[earlier] = true;
            }
            all.push(own);
        }
        all
    }

    #[test]
    fn the_order_stays_the_same_with_fewer_edges() {
        let count = REACH as u32 + 300;
        let edges = |node: u32| {
            let backs = [node % 7 + 20, node * 31 % 90 + 1, 60, node * 17 % count + 1];
            backs.into_iter().filter_map(move |back| Some((node, node.checked_sub(back)?)))
        };
        let shape = Shape {
            nodes: vec![Node::new(0, &atmi_kernel::Grid::SINGLE, 0, 0); count as usize],
            edges: (0..count).flat_map(edges).collect(),
        };
        let reduced = without_implied_edges(&shape);
        assert!(reduced.edges.len() < shape.edges.len() * 9 / 10);
        assert!(closure(&reduced) == closure(&shape));
    }
}
