//! Which elements of a buffer are poisoned, and by what. This does no I/O.

use crate::data::footprint::Footprint;
use rangemap::RangeMap;
use std::ops::Range;

pub struct Causes<Cause> {
    ranges: RangeMap<usize, Cause>,
    /// Views with gaps, the oldest first. One may have millions of runs, so it stays in one piece
    /// until a part of it is healed.
    strided: Vec<(Footprint, Cause)>,
}

impl<Cause> Default for Causes<Cause> {
    fn default() -> Self {
        Causes { ranges: RangeMap::new(), strided: Vec::new() }
    }
}

impl<Cause: Clone + PartialEq> Causes<Cause> {
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty() && self.strided.is_empty()
    }

    /// What was poisoned before keeps its first cause, so `ranges` always has the older one.
    pub fn add(&mut self, elements: &Footprint, cause: &Cause) {
        let mut meeting = self.strided.iter().filter(|(it, _)| it.overlaps(elements)).peekable();
        if elements.is_contiguous() && meeting.peek().is_none() {
            self.add_runs(elements, cause);
        } else if !meeting.any(|(it, _)| it.contains(elements)) {
            self.strided.push((*elements, cause.clone()));
        }
    }

    fn add_runs(&mut self, elements: &Footprint, cause: &Cause) {
        for run in elements.runs() {
            for gap in self.ranges.gaps(&run).collect::<Vec<_>>() {
                self.ranges.insert(gap, cause.clone());
            }
        }
    }

    pub fn remove(&mut self, elements: &Footprint) {
        if elements.is_empty() {
            return;
        }
        self.strided.retain(|(it, _)| !(it.overlaps(elements) && elements.contains(it)));
        let cut = self.strided.iter().rposition(|(it, _)| it.overlaps(elements));
        for (it, cause) in self.strided.drain(..cut.map_or(0, |at| at + 1)).collect::<Vec<_>>() {
            self.add_runs(&it, &cause);
        }
        if self.ranges.overlaps(&elements.bounds()) {
            elements.runs().for_each(|run| self.ranges.remove(run));
        }
    }

    /// Where runs overlap, the earlier has the older cause.
    pub fn runs_in(&self, elements: Range<usize>) -> Vec<(Range<usize>, Cause)> {
        let ranges = self.ranges.overlapping(&elements).map(|(run, cause)| (run.clone(), cause));
        let strided = self.strided.iter().filter(|(it, _)| it.overlaps(&elements.clone().into()));
        let runs =
            ranges.chain(strided.flat_map(|(it, cause)| it.runs().map(move |run| (run, cause))));
        runs.map(|(run, cause)| (run.start.max(elements.start)..run.end.min(elements.end), cause))
            .filter(|(run, _)| !run.is_empty())
            .map(|(run, cause)| (run, cause.clone()))
            .collect()
    }

    pub fn first_in(&self, elements: &Footprint) -> Option<&Cause> {
        let mut ranges = self.ranges.overlapping(elements.bounds());
        let mut strided = self.strided.iter();
        (ranges.find(|&(range, _)| elements.overlaps(&range.clone().into())).map(|it| it.1))
            .or_else(|| strided.find(|(it, _)| it.overlaps(elements)).map(|it| &it.1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::footprint::tests::view;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::collections::BTreeMap;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn each_element_keeps_its_first_cause(
            steps in prop::collection::vec((view(), prop::bool::weighted(0.3)), 1..10),
        ) {
            let (mut causes, mut model) = (Causes::default(), BTreeMap::new());
            for (step, ((start, geometry), heals)) in steps.into_iter().enumerate() {
                let view = Footprint::new(start, &geometry);
                let elements = view.runs().flatten();
                let met = elements.clone().any(|at| model.contains_key(&at));
                prop_assert_eq!(causes.first_in(&view).is_some(), met);
                if heals {
                    causes.remove(&view);
                    elements.for_each(|at| _ = model.remove(&at));
                } else {
                    causes.add(&view, &step);
                    elements.for_each(|at| _ = model.entry(at).or_insert(step));
                }
                prop_assert_eq!(causes.is_empty(), model.is_empty());
            }
            for at in 0..200 {
                prop_assert_eq!(causes.first_in(&(at..at + 1).into()), model.get(&at));
            }
        }
    }
}
