//! A buffer, cut wherever a view has begun or ended.

use super::patches::Patches;
use super::users::{Access, Users};
use super::watches::{Watch, Watches};
use crate::data::footprint::Footprint;
use crate::sched::Id;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// An access that crosses more segments than this joins those that have become alike. Smaller
/// ones do not, or strips with halos would be cut and joined at every step.
const WIDE_ACCESS: usize = 16;
/// In place of `start` and `next`.
const NONE: usize = usize::MAX;

#[derive(Default)]
pub struct Regions {
    /// The users of the whole buffer, until a part of it is used.
    whole: Users,
    cut: Option<Box<Segments>>,
}

struct Segment {
    range: Range<usize>,
    next: usize,
    users: Users,
}

/// A linked list that covers the buffer, with an index.
#[derive(Default)]
struct Segments {
    list: Vec<Segment>,
    by_start: BTreeMap<usize, usize>,
    vacant: Vec<usize>,
    bystanders: Users,
    /// Takes the place of the list, once a view with gaps has been used.
    patches: Option<Box<Patches>>,
    /// The buffer may have copies on a GPU.
    roams: bool,
    /// The last task that may put one there.
    roamer: Id,
    watches: Watches,
}

impl Regions {
    /// Notes an access to a whole buffer that is not empty, if nothing but that has been asked of it.
    #[inline(always)]
    pub fn add_whole(&mut self, access: &mut Access<'_, impl Fn(Id) -> bool + Copy>) -> bool {
        if self.cut.is_none() {
            self.whole.add(access);
        }
        self.cut.is_none()
    }

    /// Makes [`add`](Self::add) say, from now on, that the buffer may have copies on a GPU.
    /// No task after `roamer` has asked for that so far.
    #[inline]
    pub fn roam(&mut self, len: usize, roamer: Id) {
        let segments = self.segments(len);
        (segments.roams, segments.roamer) = (true, segments.roamer.max(roamer));
    }

    /// Undoes that, if all tasks that asked for it are below `low` and `is_home` agrees.
    pub fn stop_roaming(&mut self, low: Id, is_home: impl FnOnce() -> bool) {
        let Some(cut) = self.cut.as_deref_mut() else { return };
        if cut.roams && cut.roamer < low && is_home() {
            cut.roams = false;
            let is_bare = cut.watches.is_empty() && cut.bystanders.ids().next().is_none();
            if let ([only], true) = (&mut cut.list[..], is_bare) {
                (self.whole, self.cut) = (std::mem::take(&mut only.users), None);
            }
        }
    }

    /// Tells of the next write to a part of a buffer of `len` elements.
    pub fn watch(&mut self, part: Footprint, len: usize) -> Watch {
        self.segments(len).watches.add(part)
    }

    #[inline(always)]
    pub fn roams(&self) -> bool {
        self.cut.as_ref().is_some_and(|cut| cut.roams)
    }

    #[inline(always)]
    fn segments(&mut self, len: usize) -> &mut Segments {
        self.cut.get_or_insert_with(|| Segments::new(len, std::mem::take(&mut self.whole)))
    }

    /// Notes an access to a range of a buffer of `len` elements, and gives whether it roams. `hint`
    /// belongs to the view, and lets a repeated access skip the search.
    pub fn add(
        &mut self,
        range: Range<usize>,
        len: usize,
        hint: &AtomicU32,
        access: &mut Access<'_, impl Fn(Id) -> bool + Copy>,
    ) -> bool {
        let segments = self.segments(len);
        if range.is_empty() {
            // It conflicts with nothing, but the free must follow it.
            access.write = false;
            segments.bystanders.add(access);
            return segments.roams;
        }
        if !segments.watches.is_empty() && access.write {
            segments.watches.note_write(&range.clone().into());
        }
        if let Some(patches) = &mut segments.patches {
            patches.add(&range.into(), hint, access);
            return segments.roams;
        }
        let mut first = hint.load(Relaxed) as usize;
        if segments.list.get(first).is_none_or(|segment| segment.range.start != range.start) {
            first = segments.starting_at(range.start);
            hint.store(first as u32, Relaxed);
        }
        let (mut at, mut crossed, earlier_edges) = (first, 1, access.edges.len());
        loop {
            if segments.list[at].range.end > range.end {
                segments.split(at, range.end);
            }
            let segment = &mut segments.list[at];
            segment.users.add(access);
            if segment.range.end == range.end {
                break;
            }
            (at, crossed) = (segment.next, crossed + 1);
        }
        if crossed > WIDE_ACCESS {
            segments.join_alike(first, range.end, access);
            access.edges[earlier_edges..].sort_unstable();
            access.edges.dedup();
        }
        segments.roams
    }

    /// The same for any footprint.
    #[inline]
    pub fn add_strided(
        &mut self,
        footprint: &Footprint,
        len: usize,
        hint: &AtomicU32,
        access: &mut Access<'_, impl Fn(Id) -> bool + Copy>,
    ) -> bool {
        if footprint.is_contiguous() {
            return self.add(footprint.bounds(), len, hint, access);
        }
        let Segments { list, by_start, vacant, patches, roams, watches, .. } = self.segments(len);
        if !watches.is_empty() && access.write {
            watches.note_write(footprint);
        }
        let patches = patches.get_or_insert_with(|| {
            (*by_start, *vacant) = Default::default();
            let parts = std::mem::take(list).into_iter().map(|it| (it.range.into(), it.users));
            Box::new(Patches::new(parts))
        });
        patches.add(footprint, hint, access);
        *roams
    }

    /// Whether no task has written it.
    pub fn is_untouched(&self) -> bool {
        self.cut.is_none() && self.whole.is_unwritten()
    }

    /// Tasks such that all users are among them or their predecessors.
    pub fn last_users(&self) -> impl Iterator<Item = Id> {
        let segments = self.cut.iter().flat_map(|cut| &cut.list);
        let bystanders = self.cut.iter().flat_map(|cut| cut.bystanders.ids());
        let patches = self.cut.iter().flat_map(|cut| &cut.patches).flat_map(|it| it.users());
        self.whole
            .ids()
            .chain(bystanders)
            .chain(patches)
            .chain(segments.flat_map(|segment| segment.users.ids()))
    }
}

impl Segments {
    #[cold]
    fn new(len: usize, users: Users) -> Box<Self> {
        let list = vec![Segment { range: 0..len, next: NONE, users }];
        Box::new(Segments { list, by_start: [(0, 0)].into(), ..Default::default() })
    }

    fn starting_at(&mut self, start: usize) -> usize {
        let (&found, &at) = self.by_start.range(..=start).next_back().expect("one starts at 0");
        if found == start { at } else { self.split(at, start) }
    }

    /// Cuts a segment at `position`, and returns the second part.
    fn split(&mut self, at: usize, position: usize) -> usize {
        let Segment { range, next, users } = &self.list[at];
        let second = Segment { range: position..range.end, next: *next, users: users.clone() };
        let index = self.vacant.pop().unwrap_or(self.list.len());
        match self.list.get_mut(index) {
            Some(vacant) => *vacant = second,
            None => self.list.push(second),
        }
        (self.list[at].range.end, self.list[at].next) = (position, index);
        self.by_start.insert(position, index);
        index
    }

    fn join_alike(&mut self, mut at: usize, end: usize, access: &Access<'_, impl Fn(Id) -> bool>) {
        self.list[at].users.prune(access);
        while self.list[at].range.end < end {
            let next = self.list[at].next;
            self.list[next].users.prune(access);
            if self.list[at].users != self.list[next].users {
                at = next;
                continue;
            }
            let vacant = Segment { range: NONE..NONE, next: NONE, users: Users::default() };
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
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    const LEN: usize = 60;

    fn range() -> impl Strategy<Value = Range<usize>> {
        let part = (0..LEN, 1..4usize).prop_map(|(start, len)| start..LEN.min(start + len));
        let wide = (0..10usize, 50..=LEN).prop_map(|(start, end)| start..end);
        prop_oneof![8 => part, 1 => wide, 1 => Just(0..LEN)]
    }

    proptest! {
            #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
            #[test]
            fn edges_order_exactly_the_conflicts(
                program in prop::collection::vec((range(), any::<bool>()), 1..120),
                lag in 1..200u64,
            ) {
                let conflict = |a: usize, b: usize| {
                    let ((x, writes_x), (y, writes_y)) = (&program[a], &program[b]);
                    (*writes_x || *writes_y) && x.start < y.end && y.start < x.end
                };
                let (mut regions, hint) = (Regions::default(), AtomicU32::new(0));
                let mut ancestors: Vec<u128> = Vec::new();
                for (task, (range, write)) in program.iter().cloned().enumerate() {
                    let (id, mut edges) = (task as Id + 1, Vec::new());
                    let done = |earlier: Id| earlier + lag < id;
                    let mut access = Access { id, write, low: 1, done, edges: &mut edges };
                    if range.len() < LEN || !regions.add_whole(&mut access) {
     regions.add(range, LEN, &hint, &mut access);
    }
                    let before = edges.iter().map(|&edge| edge as usize - 1);
                    prop_assert!(before.clone().all(|earlier| conflict(earlier, task)));
                    ancestors.push(before.fold(0, |all, earlier| all | 1 << earlier | ancestors[earlier]));
                    for earlier in (0..task).filter(|&e| conflict(e, task) && !done(e as Id + 1)) {
                        prop_assert!(ancestors[task] >> earlier & 1 == 1);
                    }
                }
            }
        }
}
