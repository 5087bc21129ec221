//! Finds the footprints that may overlap another, without looking at the rest.
//!
//! Footprints with one pitch and a like span share a class. There they are sorted by their *band*,
//! which is roughly a row of tiles, and then by their *phase*, which is the place within a line.

use crate::data::footprint::Footprint;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub struct Nearby(BTreeMap<Class, Members>);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Class {
    /// Of the slowest axis, or [`CONTIGUOUS`].
    pitch: usize,
    /// A band, which is no shorter than any member's span.
    band: usize,
}

const CONTIGUOUS: usize = usize::MAX;

#[derive(Default)]
struct Members {
    /// Band, phase and number.
    sorted: BTreeSet<(usize, usize, u32)>,
    /// The most phases that one covers.
    widest: usize,
}

impl Class {
    fn of(footprint: &Footprint) -> Class {
        let pitch = footprint.repeats().last().map_or(CONTIGUOUS, |slowest| slowest.pitch);
        let band = footprint.bounds().len().checked_next_power_of_two().unwrap_or(usize::MAX);
        Class { pitch, band }
    }

    fn key(self, footprint: &Footprint, number: u32) -> (usize, usize, u32) {
        let start = footprint.bounds().start;
        (start / self.band, start % self.pitch, number)
    }

    /// How many phases a footprint of any class covers at most.
    fn width(self, footprint: &Footprint) -> usize {
        let line = footprint.peel().filter(|(slowest, _)| slowest.pitch == self.pitch);
        line.map_or(*footprint, |(_, line)| line).bounds().len()
    }
}

impl Nearby {
    pub fn insert(&mut self, footprint: &Footprint, number: u32) {
        let class = Class::of(footprint);
        let members = self.0.entry(class).or_default();
        members.sorted.insert(class.key(footprint, number));
        members.widest = members.widest.max(class.width(footprint));
    }

    pub fn remove(&mut self, footprint: &Footprint, number: u32) {
        let class = Class::of(footprint);
        let members = self.0.get_mut(&class).expect("it was inserted");
        members.sorted.remove(&class.key(footprint, number));
        if members.sorted.is_empty() {
            self.0.remove(&class);
        }
    }

    /// Calls `found` once for each that may overlap `footprint`, which is not empty.
    pub fn around(&self, footprint: &Footprint, mut found: impl FnMut(u32)) {
        let bounds = footprint.bounds();
        for (class, members) in &self.0 {
            let first = (bounds.start / class.band).saturating_sub(1);
            let (last, pitch) = ((bounds.end - 1) / class.band, class.pitch);
            let phases = class.width(footprint).saturating_add(members.widest - 1);
            if pitch == CONTIGUOUS || phases >= pitch || last - first >= members.sorted.len() {
                members.within(first, last, 0..pitch).for_each(&mut found);
                continue;
            }
            let phase = bounds.start % pitch;
            let from = phase.checked_sub(members.widest - 1);
            let from = from.unwrap_or_else(|| phase + (pitch - members.widest + 1));
            let wrapped = phases.saturating_sub(pitch - from);
            for band in first..=last {
                members.within(band, band, from..from + (phases - wrapped)).for_each(&mut found);
                members.within(band, band, 0..wrapped).for_each(&mut found);
            }
        }
    }
}

impl Members {
    /// From the first phase of the first band to the last phase of the last.
    fn within(&self, first: usize, last: usize, phases: Range<usize>) -> impl Iterator<Item = u32> {
        self.sorted.range((first, phases.start, 0)..(last, phases.end, 0)).map(|key| key.2)
    }
}
