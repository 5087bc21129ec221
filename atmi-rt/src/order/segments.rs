//! The users of a buffer that is cut wherever a flat view has begun or ended.

use super::users::{Access, Users};
use crate::sched::Id;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// An access that crosses more segments than this joins those that have become alike. Smaller
/// ones do not, or strips with halos would be cut and joined at every step.
const WIDE_ACCESS: usize = 16;
/// The cuts of views that were used once are undone when there are this many segments, or twice as
/// many as were left. A search then costs the same however many views there have been.
const MANY: usize = if cfg!(test) { 8 } else { 1024 };
/// In place of `start` and `next`.
const NONE: usize = usize::MAX;

struct Segment {
    range: Range<usize>,
    next: usize,
    users: Users,
    /// A view has come back to it, and so is likely to again.
    is_familiar: bool,
}

/// A linked list that covers the buffer, with an index. The segment at 0 is the first.
pub struct Segments {
    list: Vec<Segment>,
    by_start: BTreeMap<usize, usize>,
    vacant: Vec<usize>,
    left_by_sweep: usize,
}

impl Segments {
    pub fn new(len: usize, users: Users) -> Self {
        let list = vec![Segment { range: 0..len, next: NONE, users, is_familiar: false }];
        Segments { list, by_start: [(0, 0)].into(), vacant: Vec::new(), left_by_sweep: 0 }
    }

    /// Notes an access to a range that is not empty. `hint` belongs to the view, and lets a
    /// repeated access skip the search.
    #[inline]
    pub fn add(
        &mut self,
        range: Range<usize>,
        hint: &AtomicU32,
        access: &mut Access<'_, impl Fn(Id) -> bool + Copy>,
    ) {
        let mut first = hint.load(Relaxed) as usize;
        let is_familiar = first != 0;
        if self.list.get(first).is_none_or(|segment| segment.range.start != range.start) {
            first = self.starting_at(range.start, &access.by_value());
            hint.store(first as u32, Relaxed);
        }
        let (mut at, mut crossed, earlier_edges) = (first, 1, access.edges.len());
        loop {
            if self.list[at].range.end > range.end {
                self.split(at, range.end);
            }
            let segment = &mut self.list[at];
            segment.users.add(access);
            segment.is_familiar |= is_familiar;
            if segment.range.end == range.end {
                break;
            }
            (at, crossed) = (segment.next, crossed + 1);
        }
        if crossed > WIDE_ACCESS {
            self.join_alike(first, range.end, access, |_| true);
            access.edges[earlier_edges..].sort_unstable();
            access.edges.dedup();
        }
    }

    pub fn users(&self) -> impl Iterator<Item = Id> {
        self.list.iter().flat_map(|segment| segment.users.ids())
    }

    /// The users of the whole buffer, if it has never been cut.
    pub fn uncut(&mut self) -> Option<&mut Users> {
        let [only] = &mut self.list[..] else { return None };
        Some(&mut only.users)
    }

    /// Leaves it of no use.
    pub fn take(&mut self) -> impl Iterator<Item = (Range<usize>, Users)> + use<> {
        std::mem::take(&mut self.list).into_iter().map(|segment| (segment.range, segment.users))
    }

    #[inline(never)]
    fn starting_at(&mut self, start: usize, access: &Access<'_, impl Fn(Id) -> bool>) -> usize {
        if self.by_start.len() >= MANY.max(2 * self.left_by_sweep) {
            self.sweep(access);
        }
        let (&found, &at) = self.by_start.range(..=start).next_back().expect("one starts at 0");
        if found == start { at } else { self.split(at, start) }
    }

    #[cold]
    fn sweep(&mut self, access: &Access<'_, impl Fn(Id) -> bool>) {
        // Making the index anew is quicker than taking most of its entries out.
        let index = std::mem::take(&mut self.by_start);
        let last = index.last_key_value().map_or(0, |(_, &last)| last);
        self.join_alike(0, self.list[last].range.end, access, |segment| !segment.is_familiar);
        let is_left = |&(start, at): &(usize, usize)| self.list[at].range.start == start;
        self.by_start = index.into_iter().filter(is_left).collect();
        self.left_by_sweep = self.by_start.len();
    }

    /// Cuts a segment at `position`, and returns the second part.
    fn split(&mut self, at: usize, position: usize) -> usize {
        let Segment { range, next, users, .. } = &self.list[at];
        let (range, users) = (position..range.end, users.clone());
        let second = Segment { range, next: *next, users, is_familiar: false };
        let index = self.vacant.pop().unwrap_or(self.list.len());
        match self.list.get_mut(index) {
            Some(vacant) => *vacant = second,
            None => self.list.push(second),
        }
        (self.list[at].range.end, self.list[at].next) = (position, index);
        self.by_start.insert(position, index);
        index
    }

    /// Joins neighbours that have the same unfinished users, from the segment `at` up to `end`.
    fn join_alike(
        &mut self,
        mut at: usize,
        end: usize,
        access: &Access<'_, impl Fn(Id) -> bool>,
        may_join: impl Fn(&Segment) -> bool,
    ) {
        self.list[at].users.prune(access);
        while self.list[at].range.end < end {
            let next = self.list[at].next;
            self.list[next].users.prune(access);
            let (left, right) = (&self.list[at], &self.list[next]);
            if left.users != right.users || !may_join(left) || !may_join(right) {
                at = next;
                continue;
            }
            let users = Users::default();
            let vacant = Segment { range: NONE..NONE, next: NONE, users, is_familiar: false };
            let gone = std::mem::replace(&mut self.list[next], vacant);
            (self.list[at].range.end, self.list[at].next) = (gone.range.end, gone.next);
            self.by_start.remove(&gone.range.start);
            self.vacant.push(next);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LEN: usize = 1000;

    /// Writes each element, in a scattered order, after the task before is done.
    fn write_all(segments: &mut Segments, hints: &[AtomicU32], first_id: Id) {
        for (id, at) in (first_id..).zip((0..LEN).map(|task| task * 337 % LEN)) {
            let edges = &mut Vec::new();
            let mut access = Access { id, write: true, low: id, done: |_| true, edges };
            segments.add(at..at + 1, &hints[at], &mut access);
        }
    }

    #[test]
    fn views_that_are_used_once_are_forgotten_and_those_that_come_back_are_kept() {
        let mut segments = Segments::new(LEN, Users::default());
        let hints = Vec::from_iter((0..LEN).map(|_| AtomicU32::new(0)));
        write_all(&mut segments, &hints, 1);
        assert!(segments.list.len() <= 2 * MANY, "{}", segments.list.len());
        (1..3).for_each(|round| write_all(&mut segments, &hints, 1 + (round * LEN) as Id));
        let finds =
            |at: usize| segments.list[hints[at].load(Relaxed) as usize].range == (at..at + 1);
        assert!((0..LEN).all(finds));
    }
}
