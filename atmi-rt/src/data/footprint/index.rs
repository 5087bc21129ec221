//! Values by footprint, with a quick search for those that overlap another. This does no I/O.
//!
//! A few are simply scanned. More are sorted into classes by pitch and size, and each class is a
//! grid whose bands are as high as its members, so a search meets only the neighbours.

use super::Footprint;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::BTreeSet;
use std::ops::Range;

const FEW: usize = 8;

/// Names an entry until it is removed.
pub type Key = u32;
pub type Keys = SmallVec<[Key; 4]>;

/// No two of its footprints are equal, and none is empty.
pub struct Index<V> {
    entries: SmallVec<[Option<(Footprint, V)>; 1]>,
    vacant: Vec<Key>,
    grids: Option<Box<Grids>>,
}

#[derive(Default)]
struct Grids {
    exact: FxHashMap<Footprint, Key>,
    /// By band, and then by the place in a line.
    classes: FxHashMap<Class, BTreeSet<(usize, usize, Key)>>,
}

/// Footprints of at most so many lines of `pitch`, and so much of each.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Class {
    pitch: usize,
    height: usize,
    width: usize,
}

/// The lines of `pitch` that a footprint reaches, and the part of each.
fn outline(area: &Footprint, pitch: usize) -> (Range<usize>, Range<usize>) {
    let (bounds, left) = (area.bounds(), area.start() % pitch);
    let across = area.repeats().iter().filter(|axis| axis.pitch % pitch != 0);
    let right = left + area.run() + across.map(|it| (it.count - 1) * it.pitch).sum::<usize>();
    let along = if right <= pitch { left..right } else { 0..pitch };
    (bounds.start / pitch..bounds.end.div_ceil(pitch), along)
}

fn position(area: &Footprint, key: Key) -> (Class, (usize, usize, Key)) {
    let pitch = area.repeats().first().map_or(usize::MAX, |axis| axis.pitch);
    let (lines, along) = outline(area, pitch);
    let [height, width] = [lines.len(), along.len()].map(usize::next_power_of_two);
    (Class { pitch, height, width }, (lines.start / height, along.start, key))
}

impl Grids {
    fn insert(&mut self, area: &Footprint, key: Key) {
        let (class, position) = position(area, key);
        self.exact.insert(*area, key);
        self.classes.entry(class).or_default().insert(position);
    }

    fn remove(&mut self, area: &Footprint, key: Key) {
        let (class, position) = position(area, key);
        self.exact.remove(area);
        let members = self.classes.get_mut(&class).expect("it was inserted");
        members.remove(&position);
        if members.is_empty() {
            self.classes.remove(&class);
        }
    }

    fn near(&self, area: &Footprint, mut visit: impl FnMut(Key)) {
        for (&Class { pitch, height, width }, members) in &self.classes {
            let (lines, along) = outline(area, pitch);
            let first = lines.start.saturating_sub(height - 1) / height;
            let (last, left) = ((lines.end - 1) / height, along.start.saturating_sub(width - 1));
            let mut scan = |first, last| {
                let near = members.range((first, left, 0)..(last, along.end, 0));
                near.for_each(|&(.., key)| visit(key));
            };
            match last - first < FEW {
                true => (first..=last).for_each(|band| scan(band, band)),
                false => scan(first, last),
            }
        }
    }
}

impl<V> Default for Index<V> {
    fn default() -> Self {
        Index { entries: SmallVec::new(), vacant: Vec::new(), grids: None }
    }
}

impl<V> Index<V> {
    pub fn iter(&self) -> impl Iterator<Item = (Key, &Footprint, &V)> {
        let entries = (0..).zip(&self.entries);
        entries.filter_map(|(key, entry)| entry.as_ref().map(|(area, value)| (key, area, value)))
    }

    pub fn into_values(self) -> impl Iterator<Item = V> {
        self.entries.into_iter().flatten().map(|(_, value)| value)
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn len(&self) -> usize {
        self.entries.len() - self.vacant.len()
    }

    pub fn get(&self, key: Key) -> Option<&V> {
        self.entries.get(key as usize)?.as_ref().map(|(_, value)| value)
    }

    #[inline]
    pub fn area(&self, key: Key) -> &Footprint {
        &self.entries[key as usize].as_ref().expect("the key is live").0
    }

    pub fn insert(&mut self, area: Footprint, value: V) -> Key {
        let key = self.vacant.pop().unwrap_or_else(|| {
            self.entries.push(None);
            (self.entries.len() - 1) as Key
        });
        self.entries[key as usize] = Some((area, value));
        if let Some(grids) = &mut self.grids {
            grids.insert(&area, key);
        } else if self.entries.len() > FEW {
            let mut grids = Box::<Grids>::default();
            self.iter().for_each(|(key, area, _)| grids.insert(area, key));
            self.grids = Some(grids);
        }
        key
    }

    pub fn remove(&mut self, key: Key) -> (Footprint, V) {
        let entry = self.entries[key as usize].take().expect("the key is live");
        self.grids.iter_mut().for_each(|grids| grids.remove(&entry.0, key));
        self.vacant.push(key);
        if self.vacant.len() == self.entries.len() {
            self.entries.clear();
            self.vacant.clear();
            self.grids = None;
        }
        entry
    }

    #[inline]
    pub fn exactly(&self, area: &Footprint) -> Option<Key> {
        match &self.grids {
            Some(grids) => grids.exact.get(area).copied(),
            None => self.iter().find(|(_, other, _)| *other == area).map(|(key, ..)| key),
        }
    }

    pub fn overlapping(&self, area: &Footprint) -> Keys {
        let mut keys = Keys::new();
        let mut visit = |key| keys.extend(self.area(key).overlaps(area).then_some(key));
        match &self.grids {
            _ if area.is_empty() => {}
            Some(grids) => grids.near(area, visit),
            None => self.iter().for_each(|(key, ..)| visit(key)),
        }
        keys
    }
}

impl<V> std::ops::Index<Key> for Index<V> {
    type Output = V;
    #[inline]
    fn index(&self, key: Key) -> &V {
        self.get(key).expect("the key is live")
    }
}

impl<V> std::ops::IndexMut<Key> for Index<V> {
    #[inline]
    fn index_mut(&mut self, key: Key) -> &mut V {
        &mut self.entries[key as usize].as_mut().expect("the key is live").1
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::footprint::cut::tests::{footprint, seeded, tile};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded(200))]
        #[test]
        fn a_search_finds_what_a_scan_finds(areas in prop::collection::vec(footprint(), 1..60)) {
            let mut index = Index::default();
            for area in areas.iter().filter(|area| !area.is_empty()) {
                let mut found = index.overlapping(area).to_vec();
                found.sort_unstable();
                let scanned = index.iter().filter(|(_, other, _)| other.shared(area) > 0);
                prop_assert_eq!(&found, &Vec::from_iter(scanned.map(|(key, ..)| key)));
                match index.exactly(area).or(found.first().copied().filter(|_| area.run() == 2)) {
                    Some(key) => _ = index.remove(key),
                    None => _ = index.insert(*area, ()),
                }
            }
        }
    }

    #[test]
    fn a_search_among_thousands_of_tiles_meets_only_a_few() {
        for (down, across) in [(60, 60), (1, 3600), (3600, 1)] {
            let at =
                |i: usize, j: usize| tile(across * 50, i * 50..i * 50 + 50, j * 50..j * 50 + 50);
            let (mut grids, mut met) = (Grids::default(), 0);
            (0..3600).for_each(|key| grids.insert(&at(key / across, key % across), key as Key));
            grids.near(&at(down / 2, across / 2), |_| met += 1);
            assert!((1..=9).contains(&met), "{met}");
        }
    }
}
