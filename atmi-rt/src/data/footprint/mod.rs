//! The part of a buffer that a view covers, in elements or in bytes. This does no I/O.

pub mod cut;
pub mod index;
pub mod parcel;

use atmi_kernel::Geometry;
use std::ops::Range;

/// `count` copies of all that lies below, `pitch` apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Repeat {
    pub count: usize,
    pub pitch: usize,
}

const ONCE: Repeat = Repeat { count: 1, pitch: 0 };

/// A contiguous run, repeated along up to three axes. Copies neither overlap nor interleave, and
/// axes that continue each other are merged, so whatever is contiguous is one run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Footprint {
    start: usize,
    run: usize,
    /// The fastest first, and then [`ONCE`].
    repeats: [Repeat; 3],
}

impl From<Range<usize>> for Footprint {
    #[inline]
    fn from(range: Range<usize>) -> Self {
        Footprint { start: range.start, run: range.len(), repeats: [ONCE; 3] }
    }
}

impl Footprint {
    /// Of a view that [fits](Geometry::fits) its buffer.
    pub fn new(start: usize, geometry: &Geometry) -> Self {
        if geometry.is_empty() {
            return (start..start).into();
        }
        let Geometry { extents, strides } = geometry;
        let mut axes = [0, 1, 2].map(|axis| Repeat { count: extents[axis], pitch: strides[axis] });
        // Axes of one element are passed over, wherever they are sorted to.
        for at in [0, 1, 0] {
            if axes[at].pitch > axes[at + 1].pitch {
                axes.swap(at, at + 1);
            }
        }
        let stack = |this: Footprint, axis| this.stacked(axis).expect("it has three axes");
        axes.into_iter().fold((start..start + 1).into(), stack)
    }

    /// The same in bytes, for elements of `size`.
    #[inline]
    pub fn scaled(&self, size: usize) -> Self {
        if size == 0 {
            return (0..0).into();
        }
        let repeats = self.repeats.map(|it| Repeat { pitch: it.pitch * size, ..it });
        Footprint { start: self.start * size, run: self.run * size, repeats }
    }

    #[inline]
    pub fn start(&self) -> usize {
        self.start
    }

    pub fn moved_to(&self, start: usize) -> Self {
        Footprint { start, ..*self }
    }

    /// Itself, repeated along a slower axis, unless it has none to spare.
    #[inline]
    pub fn stacked(&self, axis @ Repeat { count, pitch }: Repeat) -> Option<Self> {
        let (mut this, depth) = (*self, self.repeats().len());
        match this.repeats[..depth].last_mut() {
            _ if count == 1 => {}
            None if pitch == this.run => this.run *= count,
            Some(last) if Some(pitch) == last.pitch.checked_mul(last.count) => last.count *= count,
            _ => *this.repeats.get_mut(depth)? = axis,
        }
        Some(this)
    }

    /// The length of each of its runs.
    pub fn run(&self) -> usize {
        self.run
    }

    /// How its run is repeated, the fastest axis first.
    pub fn repeats(&self) -> &[Repeat] {
        &self.repeats[..self.repeats.iter().filter(|it| it.count > 1).count()]
    }

    pub fn run_count(&self) -> usize {
        self.repeats.iter().map(|it| it.count).product()
    }

    /// How much it covers, without the gaps.
    pub fn len(&self) -> usize {
        self.run * self.run_count()
    }

    pub fn is_empty(&self) -> bool {
        self.run == 0
    }

    pub fn is_contiguous(&self) -> bool {
        self.repeats[0].count == 1
    }

    /// From its first to its last, gaps included.
    #[inline]
    pub fn bounds(&self) -> Range<usize> {
        let last_run: usize = self.repeats.iter().map(|it| (it.count - 1) * it.pitch).sum();
        self.start..self.start + last_run + self.run
    }

    /// Its contiguous parts, in ascending order. An empty one has one, which is empty.
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> + Clone + use<> {
        let Footprint { start, run, repeats: [first, second, third] } = *self;
        let along = |from: usize, it: Repeat| (0..it.count).map(move |at| from + at * it.pitch);
        along(start, third)
            .flat_map(move |from| along(from, second))
            .flat_map(move |from| along(from, first))
            .map(move |from| from..from + run)
    }

    /// Its slowest axis, and the first copy along it, unless it is contiguous.
    pub fn peel(&self) -> Option<(Repeat, Footprint)> {
        let slowest = self.repeats().len().checked_sub(1)?;
        let mut first = *self;
        Some((std::mem::replace(&mut first.repeats[slowest], ONCE), first))
    }

    #[inline]
    pub fn overlaps(&self, other: &Footprint) -> bool {
        let (early, late) = if self.start <= other.start { (self, other) } else { (other, self) };
        let (lines, late_lines) = (early.repeats[0], late.repeats[0]);
        let are_tiles = early.repeats[1].count == 1 && late.repeats[1].count == 1;
        if !are_tiles || lines.count == 1 || lines.pitch != late_lines.pitch {
            return self.shared(other) > 0;
        }
        // Tiles of one matrix meet if the first line of the later one meets the earlier one.
        let distance = late.start - early.start;
        let (line, along) = (distance / lines.pitch, distance % lines.pitch);
        line < lines.count && along < early.run
            || line + 1 < lines.count && along + late.run > lines.pitch
    }

    pub fn contains(&self, other: &Footprint) -> bool {
        self.shared(other) == other.len()
    }

    /// How much the two have in common.
    pub fn shared(&self, other: &Footprint) -> usize {
        let (ours, theirs) = (self.bounds(), other.bounds());
        let both = ours.start.max(theirs.start)..ours.end.min(theirs.end);
        let pitch = |it: &Footprint| it.repeats().last().map_or(1, |slowest| slowest.pitch);
        let (coarse, fine) =
            if pitch(self) >= pitch(other) { (self, other) } else { (other, self) };
        let Some((axis, copy)) = coarse.peel().filter(|_| !both.is_empty()) else {
            return both.len();
        };
        let shared_by =
            |at: usize| Footprint { start: copy.start + at * axis.pitch, ..copy }.shared(fine);
        let [first, last] = [both.start, both.end - 1].map(|at| (at - copy.start) / axis.pitch);
        if first == last {
            return shared_by(first);
        }
        // The copies in between lie within the bounds of `fine`, where the pattern repeats.
        let (between, period) = (last - first - 1, pitch(fine) / gcd(axis.pitch, pitch(fine)));
        let like = |at: usize| shared_by(first + 1 + at) * (between - at).div_ceil(period);
        shared_by(first) + (0..period.min(between)).map(like).sum::<usize>() + shared_by(last)
    }
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}

#[cfg(test)]
pub mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use std::collections::BTreeSet;

    /// A view's start and geometry. Small gaps make equal pitches likely.
    pub fn view() -> impl Strategy<Value = (usize, Geometry)> {
        let extents = (prop_oneof![1 => 0..2usize, 9 => 1..5usize], 1..6usize, 1..4usize);
        let gaps = (prop_oneof![3 => Just(0), 1 => 0..3usize], 0..5usize, 0..5usize);
        (0..40usize, extents, gaps, 0..3usize).prop_map(|(start, extents, gaps, turn)| {
            let (mut extents, gaps) = (<[usize; 3]>::from(extents), <[usize; 3]>::from(gaps));
            let (mut strides, mut span) = ([0; 3], 1);
            for axis in 0..3 {
                strides[axis] = span + gaps[axis];
                span += strides[axis] * extents[axis].saturating_sub(1);
            }
            extents.rotate_left(turn);
            strides.rotate_left(turn);
            (start, Geometry { extents, strides })
        })
    }

    fn elements((start, geometry): (usize, Geometry)) -> BTreeSet<usize> {
        let [a, b, c] = geometry.extents;
        (0..a * b * c).map(|at| start + geometry.offset([at % a, at / a % b, at / a / b])).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), cases: 4000, ..Default::default()
        })]
        #[test]
        fn it_agrees_with_sets_of_elements(a in view(), b in view()) {
            let (x, y) = (Footprint::new(a.0, &a.1), Footprint::new(b.0, &b.1));
            prop_assert!(a.1.fits(x.bounds().len()));
            let (a, b) = (elements(a), elements(b));
            prop_assert_eq!(Vec::from_iter(x.runs().flatten()), Vec::from_iter(a.iter().copied()));
            prop_assert_eq!(x.is_contiguous(), x.bounds().len() == a.len());
            prop_assert_eq!(x.shared(&y), a.intersection(&b).count());
            prop_assert_eq!(x.scaled(3).shared(&y.scaled(3)), 3 * x.shared(&y));
            prop_assert_eq!(x.overlaps(&y), !a.is_disjoint(&b));
            prop_assert_eq!(x.contains(&y), a.is_superset(&b));
        }
    }
}
