//! Cutting one footprint along the borders of another. This does no I/O.
//!
//! Views of one matrix share their pitches, and give a handful of pieces whatever their size.
//! Views with unrelated pitches give some for each line.

use super::{Footprint, Repeat};
use smallvec::SmallVec;
use std::ops::Range;

/// Disjoint pieces, each with whether it lies inside the other footprint.
pub type Pieces = SmallVec<[(Footprint, bool); 4]>;

pub fn cut(whole: &Footprint, knife: &Footprint) -> Pieces {
    let mut pieces = Pieces::new();
    cut_into(whole, knife, &mut pieces);
    pieces
}

fn slowest_pitch(footprint: &Footprint) -> usize {
    footprint.repeats().last().map_or(0, |slowest| slowest.pitch)
}

fn cut_into(whole: &Footprint, knife: &Footprint, pieces: &mut Pieces) {
    let shared = whole.shared(knife);
    if shared == 0 || shared == whole.len() {
        return pieces.extend((!whole.is_empty()).then_some((*whole, shared > 0)));
    }
    let (bounds, coarse) = (whole.bounds(), slowest_pitch(knife));
    match (whole.peel(), knife.peel()) {
        (None, None) => {
            let Range { start, end } = knife.bounds();
            let (start, end) = (start.max(bounds.start), end.min(bounds.end));
            let parts =
                [(bounds.start..start, false), (start..end, true), (end..bounds.end, false)];
            let parts = parts.into_iter().filter(|(part, _)| !part.is_empty());
            pieces.extend(parts.map(|(part, inside)| (part.into(), inside)));
        }
        (_, Some((axis, first))) if slowest_pitch(whole) < coarse && bounds.len() <= 2 * coarse => {
            let blades = Stack { first, axis };
            let mut outside = Pieces::from_elem((*whole, false), 1);
            for at in blades.within(bounds) {
                let rest = std::mem::take(&mut outside);
                for piece in rest.iter().flat_map(|(piece, _)| cut(piece, &blades.layer(at))) {
                    if piece.1 { pieces.push(piece) } else { outside.push(piece) }
                }
            }
            pieces.extend(outside);
        }
        (None, Some(_)) => {
            let start = bounds.start.next_multiple_of(coarse);
            let axis = Repeat { count: (bounds.end - start) / coarse, pitch: coarse };
            cut_into(&(bounds.start..start).into(), knife, pieces);
            Stack { first: (start..start + coarse).into(), axis }.cut(knife, pieces);
            cut_into(&(start + axis.count * coarse..bounds.end).into(), knife, pieces);
        }
        (Some((axis, first)), _) if axis.pitch < coarse && coarse.is_multiple_of(axis.pitch) => {
            let (fine, each) = (Stack { first, axis }, coarse / axis.pitch);
            let axis = Repeat { count: axis.count / each, pitch: coarse };
            Stack { first: fine.layers(0..each), axis }.cut(knife, pieces);
            if axis.count * each < fine.axis.count {
                cut_into(&fine.layers(axis.count * each..fine.axis.count), knife, pieces);
            }
        }
        (Some((axis, first)), _) => Stack { first, axis }.cut(knife, pieces),
    }
}

/// Equal layers along an axis.
struct Stack {
    first: Footprint,
    axis: Repeat,
}

impl Stack {
    fn layer(&self, at: usize) -> Footprint {
        self.first.moved_to(self.first.start() + at * self.axis.pitch)
    }

    /// Some layers of a stack that was peeled from a footprint.
    fn layers(&self, range: Range<usize>) -> Footprint {
        let axis = Repeat { count: range.len(), ..self.axis };
        self.layer(range.start).stacked(axis).expect("it had that axis")
    }

    /// The layers that may reach into `bounds`.
    fn within(&self, bounds: Range<usize>) -> Range<usize> {
        let (first, Repeat { count, pitch }) = (self.first.bounds(), self.axis);
        let end = bounds.end.saturating_sub(first.start).div_ceil(pitch).min(count);
        (bounds.start + 1).saturating_sub(first.end).div_ceil(pitch).min(end)..end
    }

    fn cut(&self, knife: &Footprint, pieces: &mut Pieces) {
        // Between the first and the last layer that it meets, a knife of this pitch cuts all alike.
        let Range { start, end } = self.within(knife.bounds());
        let periodic = self.axis.pitch.is_multiple_of(slowest_pitch(knife).max(1));
        let unlike = (start..end).take(if periodic { 2 } else { usize::MAX });
        let borders = unlike.chain([end.saturating_sub(1), end, self.axis.count]);

        let (mut from, mut to, mut pattern) = (0, 0, Pieces::new());
        for border in borders {
            if border > to {
                // As it would be in the first layer, so that equal cuts can be joined.
                let mut next = cut(&self.layer(to), knife);
                let shift = to * self.axis.pitch;
                next.iter_mut().for_each(|(it, _)| *it = it.moved_to(it.start() - shift));
                if next != pattern {
                    self.repeat(&pattern, from..to, pieces);
                    (from, pattern) = (to, next);
                }
                to = border;
            }
        }
        self.repeat(&pattern, from..to, pieces);
    }

    fn repeat(&self, pattern: &Pieces, layers: Range<usize>, pieces: &mut Pieces) {
        for &(first, inside) in pattern {
            let stack = Stack { first, ..*self };
            match stack.layer(layers.start).stacked(Repeat { count: layers.len(), ..self.axis }) {
                Some(all) => pieces.push((all, inside)),
                None => pieces.extend(layers.clone().map(|at| (stack.layer(at), inside))),
            }
        }
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use crate::data::footprint::tests::view;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    pub fn footprint() -> impl Strategy<Value = Footprint> {
        view().prop_map(|(start, geometry)| Footprint::new(start, &geometry))
    }

    pub fn seeded(cases: u32) -> ProptestConfig {
        ProptestConfig { rng_seed: RngSeed::Fixed(1), cases, ..Default::default() }
    }

    pub fn tile(pitch: usize, lines: Range<usize>, along: Range<usize>) -> Footprint {
        let first = Footprint::from(along.clone()).moved_to(lines.start * pitch + along.start);
        first.stacked(Repeat { count: lines.len(), pitch }).unwrap()
    }

    proptest! {
        #![proptest_config(seeded(4000))]
        #[test]
        fn the_pieces_are_the_whole_and_each_is_on_one_side(a in footprint(), b in footprint()) {
            let sides = |(piece, inside): (Footprint, bool)| {
                piece.runs().flatten().map(move |at| (at, inside))
            };
            let mut found = Vec::from_iter(cut(&a, &b).into_iter().flat_map(sides));
            found.sort_unstable();
            let side = |at: usize| (at, b.runs().any(|run| run.contains(&at)));
            prop_assert_eq!(found, Vec::from_iter(a.runs().flatten().map(side)));
        }
    }

    #[test]
    fn a_tile_cuts_its_matrix_and_its_neighbours_into_few_pieces() {
        let hole = tile(9000, 2000..4000, 3000..5000);
        for whole in [(0..9000 * 9000).into(), tile(9000, 1000..3000, 2000..4000)] {
            let pieces = cut(&whole, &hole);
            assert!(pieces.len() <= 5, "{pieces:?}");
            assert_eq!(pieces.iter().filter(|(_, inside)| *inside).count(), 1);
        }
    }
}
