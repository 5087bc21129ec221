//! Which memories hold the current value of each byte of a buffer. This does no I/O.
//!
//! The bytes are cut into disjoint *cells*, each a footprint, so a tile is one cell however many
//! lines it has. Bytes in no cell are as they began: on the host alone.

use crate::data::footprint::Footprint;
use crate::data::footprint::cut::cut;
use crate::data::footprint::index::{Index, Key, Keys};
use crate::gpu::pipeline::Mark;
use crate::gpu::staging::Transfer;
use crate::sched::Id;
use smallvec::{SmallVec, smallvec};
use std::sync::Arc;

/// In place of a writer: tasks that need not follow each other write parts of the cell.
pub const SEVERAL: Id = Id::MAX;

/// One of a buffer's copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Site {
    pub gpu: usize,
    pub key: Key,
}

/// How far a value has got on its way to a memory.
#[derive(Clone)]
pub enum Arrival {
    /// It is there once its writer is done.
    Here,
    /// That step brings it, ahead of that task.
    Queued(Mark, Id),
    Moving(Arc<Transfer>),
}

impl Arrival {
    pub fn is_here(&self) -> bool {
        matches!(self, Arrival::Here)
    }

    pub fn transfer(&self) -> Option<&Arc<Transfer>> {
        if let Arrival::Moving(transfer) = self { Some(transfer) } else { None }
    }

    /// Takes in what has happened since. False if the value will never arrive.
    #[inline]
    fn settle(&mut self, is_done: impl Fn(Id) -> bool) -> bool {
        let arrived = match self {
            Arrival::Here => return true,
            Arrival::Queued(_, task) => is_done(*task),
            Arrival::Moving(transfer) => match transfer.outcome() {
                Some(Err(_)) => return false,
                outcome => outcome.is_some(),
            },
        };
        if arrived {
            *self = Arrival::Here;
        }
        true
    }
}

/// Who has the value of a cell. The host or one of the copies has it [`Here`](Arrival::Here).
#[derive(Clone)]
pub struct Holding {
    pub host: Option<Arrival>,
    pub copies: SmallVec<[(Site, Arrival); 1]>,
    /// The bytes are known to be zeros, which any GPU can make by itself.
    pub zeros: bool,
    /// The GPU task that wrote them or is about to, or zero, or [`SEVERAL`].
    pub writer: Id,
}

impl Holding {
    /// Whether its last writer is known to be done.
    pub fn is_written(&self, is_done: impl Fn(Id) -> bool) -> bool {
        self.writer != SEVERAL && is_done(self.writer)
    }

    pub fn at_home(zeros: bool) -> Self {
        Holding { host: Some(Arrival::Here), copies: SmallVec::new(), zeros, writer: 0 }
    }

    pub fn written_at(site: Site, writer: Id) -> Self {
        Holding { host: None, copies: smallvec![(site, Arrival::Here)], zeros: false, writer }
    }

    #[inline]
    pub fn at(&self, site: Site) -> Option<&Arrival> {
        self.copies.iter().find(|(other, _)| *other == site).map(|(_, arrival)| arrival)
    }

    /// The transfers that read or write these bytes in any memory.
    pub fn transfers(&self) -> impl Iterator<Item = &Arc<Transfer>> {
        let arrivals = self.host.iter().chain(self.copies.iter().map(|(_, arrival)| arrival));
        arrivals.filter_map(Arrival::transfer)
    }

    /// Whether both are at rest in the same memories.
    pub fn is_like(&self, other: &Holding) -> bool {
        let rests = |it: &Holding| it.host.as_ref().map(Arrival::is_here);
        let same = |(site, arrival): &(Site, Arrival)| {
            arrival.is_here() && other.at(*site).is_some_and(Arrival::is_here)
        };
        (rests(self), self.zeros, self.copies.len())
            == (rests(other), other.zeros, other.copies.len())
            && rests(self) != Some(false)
            && self.copies.iter().all(same)
    }
}

pub struct Validity {
    pub cells: Index<Holding>,
    /// The bytes in no cell are zeros.
    pub zeros: bool,
}

impl Validity {
    pub fn new(zeros: bool) -> Self {
        Validity { cells: Index::default(), zeros }
    }

    /// The cells that `area` overlaps, brought up to date.
    #[inline]
    pub fn visit(&mut self, area: &Footprint, is_done: impl Fn(Id) -> bool + Copy) -> Keys {
        let exact = self.cells.exactly(area);
        let keys = exact.map_or_else(|| self.cells.overlapping(area), |key| smallvec![key]);
        for &key in &keys {
            let holding = &mut self.cells[key];
            holding.host.take_if(|arrival| !arrival.settle(is_done));
            if holding.copies.iter().any(|(_, arrival)| !arrival.is_here()) {
                holding.copies.retain(|(_, arrival)| arrival.settle(is_done));
            }
        }
        keys
    }

    /// How many bytes of `area` are in that cell.
    #[inline]
    pub fn share(&self, key: Key, area: &Footprint) -> usize {
        let cell = self.cells.area(key);
        if cell == area { area.len() } else { cell.shared(area) }
    }

    /// How many bytes of `area` are in none of the cells that it overlaps.
    #[inline]
    pub fn uncharted(&self, keys: &[Key], area: &Footprint) -> usize {
        area.len() - keys.iter().map(|&key| self.share(key, area)).sum::<usize>()
    }

    /// Cuts cells at the borders of `area`, and gives the parts inside.
    pub fn isolate(&mut self, keys: impl IntoIterator<Item = Key>, area: &Footprint) -> Keys {
        let mut inside = Keys::new();
        for key in keys {
            if self.share(key, area) == self.cells.area(key).len() {
                inside.push(key);
                continue;
            }
            let (cell, holding) = self.cells.remove(key);
            for (piece, is_inside) in cut(&cell, area) {
                let key = self.cells.insert(piece, holding.clone());
                inside.extend(is_inside.then_some(key));
            }
        }
        inside
    }

    /// Makes cells of the bytes of `area` that are in none of the cells that it overlaps.
    pub fn chart(&mut self, keys: &[Key], area: &Footprint) -> Keys {
        if self.uncharted(keys, area) == 0 {
            return Keys::new();
        }
        let mut known = Vec::from_iter(keys.iter().map(|&key| *self.cells.area(key)));
        known.sort_unstable_by_key(Footprint::start);
        let (mut open, mut gaps) = (vec![*area], Vec::new());
        for cell in known {
            gaps.extend(open.extract_if(.., |gap| gap.bounds().end <= cell.start()));
            for gap in Vec::from_iter(open.extract_if(.., |gap| gap.overlaps(&cell))) {
                open.extend(cut(&gap, &cell).into_iter().filter(|it| !it.1).map(|it| it.0));
            }
        }
        let holding = Holding::at_home(self.zeros);
        gaps.into_iter().chain(open).map(|gap| self.cells.insert(gap, holding.clone())).collect()
    }

    /// Replaces what is known of `area`, which overlaps those cells.
    pub fn set(&mut self, keys: Keys, area: &Footprint, holding: Holding) {
        self.isolate(keys, area).into_iter().for_each(|key| _ = self.cells.remove(key));
        if !holding.is_like(&Holding::at_home(self.zeros)) {
            self.cells.insert(*area, holding);
        }
    }

    /// Forgets which bytes are zeros, and with that the cells which only say that they are not.
    pub fn forget_zeros(&mut self) {
        self.zeros = false;
        let at_home = self.cells.iter().filter(|(.., it)| it.is_like(&Holding::at_home(it.zeros)));
        Vec::from_iter(at_home.map(|(key, ..)| key))
            .into_iter()
            .for_each(|key| _ = self.cells.remove(key));
    }

    /// Says that a copy no longer has a cell. Another memory does.
    pub fn forget(&mut self, key: Key, site: Site) {
        self.cells[key].copies.retain(|(other, _)| *other != site);
        if self.cells[key].is_like(&Holding::at_home(self.zeros)) {
            self.cells.remove(key);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::footprint::cut::tests::{footprint, seeded, tile};
    use proptest::prelude::*;
    use std::collections::BTreeMap;

    const SITE: Site = Site { gpu: 0, key: 0 };

    proptest! {
        #![proptest_config(seeded(200))]
        #[test]
        fn each_byte_keeps_its_last_writer(areas in prop::collection::vec(footprint(), 1..20)) {
            let (mut validity, mut model) = (Validity::new(false), BTreeMap::new());
            for (writer, area) in (1..).zip(areas).filter(|(_, area)| !area.is_empty()) {
                let keys = validity.visit(&area, |_| true);
                if writer % 3 == 0 {
                    validity.chart(&keys, &area);
                    area.runs().flatten().for_each(|at| _ = model.entry(at).or_insert(0));
                } else {
                    validity.set(keys, &area, Holding::written_at(SITE, writer));
                    model.extend(area.runs().flatten().map(|at| (at, writer)));
                }
            }
            let mut found = Vec::new();
            for (_, area, holding) in validity.cells.iter() {
                found.extend(area.runs().flatten().map(|at| (at, holding.writer)));
            }
            found.sort_unstable();
            prop_assert_eq!(found, Vec::from_iter(model));
        }
    }

    #[test]
    fn tiles_that_are_cut_from_a_whole_matrix_are_one_cell_each() {
        let (mut validity, whole) = (Validity::new(false), Footprint::from(0..2000 * 2000));
        validity.chart(&[], &whole);
        for (i, j) in (0..20).flat_map(|i| (0..20).map(move |j| (i * 100, j * 100))) {
            let area = tile(2000, j..j + 100, i..i + 100);
            let keys = validity.visit(&area, |_| true);
            validity.set(keys, &area, Holding::written_at(SITE, 1));
        }
        assert_eq!(validity.visit(&whole, |_| true).len(), 400);
    }
}
