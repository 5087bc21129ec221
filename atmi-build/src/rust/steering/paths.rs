//! What the choice at the end of a block leads to.

use super::body::Body;
use std::collections::BTreeSet;

pub struct Paths<'a> {
    body: &'a Body<'a>,
    /// Each jump back to the start of a loop. No cycle is left without these.
    repeats: BTreeSet<(usize, usize)>,
}

#[derive(Default)]
pub struct Choice {
    /// Whether a loop goes on one way and not another. A way into a panic does not count.
    pub decides_loop: bool,
    /// The blocks that only some of the ways reach.
    pub arms: Vec<usize>,
    /// Where those ways meet others.
    pub joins: Vec<usize>,
}

impl<'a> Paths<'a> {
    pub fn of(body: &'a Body<'a>) -> Self {
        let mut is_open = vec![None; body.blocks.len()];
        let (mut stack, mut repeats) = (vec![(0, 0)], BTreeSet::new());
        while let Some((block, taken)) = stack.pop() {
            let next = body.blocks[block].successors.get(taken).copied();
            is_open[block] = Some(next.is_some());
            let Some(next) = next else { continue };
            stack.push((block, taken + 1));
            match is_open[next] {
                None => stack.push((next, 0)),
                Some(true) => _ = repeats.insert((block, next)),
                Some(false) => {}
            }
        }
        Paths { body, repeats }
    }

    pub fn has_loop(&self) -> bool {
        !self.repeats.is_empty()
    }

    pub fn choice(&self, from: usize) -> Choice {
        let blocks = &self.body.blocks;
        let (mut ways, mut outcomes) = (Vec::new(), BTreeSet::new());
        for &first in &blocks[from].successors {
            let reached = self.reach(from, first);
            let taken = |&&(last, start): &&_| reached[last] || (last, start) == (from, first);
            let returns = blocks.iter().zip(&reached).any(|(it, &is)| is && it.ends_with("ret"));
            let repeats = self.repeats.iter().filter(taken);
            if returns || repeats.clone().next().is_some() {
                let around = Vec::from_iter(repeats.filter(|&&(_, start)| !reached[start]));
                outcomes.insert((returns, around));
                ways.push(reached);
            }
        }
        let count = |block: usize| ways.iter().filter(|reached| reached[block]).count();
        let arms =
            Vec::from_iter((0..blocks.len()).filter(|&it| (1..ways.len()).contains(&count(it))));
        let after =
            arms.iter().flat_map(|&arm| blocks[arm].successors.iter().map(move |&it| (arm, it)));
        let joins = after.filter(|&(arm, next)| count(next) > count(arm)).map(|(_, next)| next);
        Choice { decides_loop: outcomes.len() > 1, joins: joins.collect(), arms }
    }

    /// The blocks that can follow one edge before any loop repeats.
    fn reach(&self, from: usize, first: usize) -> Vec<bool> {
        let (mut reached, mut edges) = (vec![false; self.body.blocks.len()], vec![(from, first)]);
        while let Some(edge @ (_, block)) = edges.pop() {
            if !self.repeats.contains(&edge) && !std::mem::replace(&mut reached[block], true) {
                edges.extend(self.body.blocks[block].successors.iter().map(|&next| (block, next)));
            }
        }
        reached
    }
}
