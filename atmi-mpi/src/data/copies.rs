//! Which elements of a buffer two ranks both have. This does no I/O.
//!
//! The owner and the borrower each keep this record, and make the same changes to it at the same
//! launches. So both know which messages a launch needs, without asking.

use super::cache::{Age, Epoch};
use rangemap::RangeMap;
use std::ops::Range;

/// The current copies that one peer has of this rank's elements, and this rank of that peer's, with
/// the epoch in which each was last used.
pub struct Copies {
    len: usize,
    /// Tiles are used whole, and then `parts` stays empty.
    whole: Option<Epoch>,
    parts: RangeMap<usize, Epoch>,
}

impl Copies {
    pub fn new(len: usize) -> Self {
        Copies { len, whole: None, parts: RangeMap::new() }
    }

    fn is_whole(&self, elements: &Range<usize>) -> bool {
        elements.len() == self.len && self.parts.is_empty()
    }

    fn parts(&mut self) -> &mut RangeMap<usize, Epoch> {
        if let Some(epoch) = self.whole.take() {
            self.parts.insert(0..self.len, epoch);
        }
        &mut self.parts
    }

    /// Notes a use of the elements, and calls `lacks` with each longest run that must be sent.
    #[inline]
    pub fn borrow(
        &mut self,
        elements: Range<usize>,
        age: Age,
        mut lacks: impl FnMut(Range<usize>),
    ) {
        let mut next = elements.start;
        if self.is_whole(&elements) {
            if self.whole.is_some_and(|epoch| age.keeps(epoch)) {
                next = elements.end;
            }
        } else {
            let kept = self.parts().overlapping(&elements).filter(|(_, epoch)| age.keeps(**epoch));
            for (copy, _) in kept {
                if next < copy.start {
                    lacks(next..copy.start);
                }
                next = copy.end;
            }
        }
        if next < elements.end {
            lacks(next..elements.end);
        }
        self.add(elements, age);
    }

    #[inline]
    pub fn add(&mut self, elements: Range<usize>, age: Age) {
        match self.is_whole(&elements) {
            true => self.whole = Some(age.now),
            false => self.parts().insert(elements, age.now),
        }
    }

    #[inline]
    pub fn remove(&mut self, elements: Range<usize>) {
        if self.is_whole(&elements) {
            self.whole = None;
        } else if self.parts().overlaps(&elements) {
            self.parts.remove(elements);
        }
    }
}
