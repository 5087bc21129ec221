//! The users of a buffer: of all of it, of its segments or of its patches.

use super::patches::Patches;
use super::segments::Segments;
use super::users::{Access, Users};
use super::watches::{Watch, Watches};
use crate::data::footprint::Footprint;
use crate::sched::Id;
use std::ops::Range;
use std::sync::atomic::AtomicU32;

#[derive(Default)]
pub struct Regions {
    /// The users of the whole buffer, until a part of it is used.
    whole: Users,
    cut: Option<Box<Cut>>,
}

struct Cut {
    parts: Parts,
    bystanders: Users,
    /// The buffer may have copies on a GPU.
    roams: bool,
    /// The last task that may put one there.
    roamer: Id,
    watches: Watches,
}

enum Parts {
    Segments(Segments),
    /// Once a view with gaps has been used.
    Patches(Patches),
}

impl Cut {
    #[cold]
    fn new(len: usize, users: Users) -> Box<Cut> {
        let (parts, bystanders) = (Parts::Segments(Segments::new(len, users)), Users::default());
        Box::new(Cut { parts, bystanders, roams: false, roamer: 0, watches: Watches::default() })
    }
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
        let cut = self.cut(len);
        (cut.roams, cut.roamer) = (true, cut.roamer.max(roamer));
    }

    /// Undoes that, if all tasks that asked for it are below `low` and `is_home` agrees.
    pub fn stop_roaming(&mut self, low: Id, is_home: impl FnOnce() -> bool) {
        let Some(cut) = self.cut.as_deref_mut() else { return };
        if cut.roams && cut.roamer < low && is_home() {
            cut.roams = false;
            let is_bare = cut.watches.is_empty() && cut.bystanders.ids().next().is_none();
            if let Parts::Segments(segments) = &mut cut.parts
                && let Some(users) = segments.uncut().filter(|_| is_bare)
            {
                (self.whole, self.cut) = (std::mem::take(users), None);
            }
        }
    }

    /// Tells of the next write to a part of a buffer of `len` elements.
    pub fn watch(&mut self, part: Footprint, len: usize) -> Watch {
        self.cut(len).watches.add(part)
    }

    #[inline(always)]
    pub fn roams(&self) -> bool {
        self.cut.as_ref().is_some_and(|cut| cut.roams)
    }

    #[inline(always)]
    fn cut(&mut self, len: usize) -> &mut Cut {
        self.cut.get_or_insert_with(|| Cut::new(len, std::mem::take(&mut self.whole)))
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
        let cut = self.cut(len);
        if range.is_empty() {
            // It conflicts with nothing, but the free must follow it.
            access.write = false;
            cut.bystanders.add(access);
            return cut.roams;
        }
        if !cut.watches.is_empty() && access.write {
            cut.watches.note_write(&range.clone().into());
        }
        match &mut cut.parts {
            Parts::Segments(segments) => segments.add(range, hint, access),
            Parts::Patches(patches) => patches.add(&range.into(), hint, access),
        }
        cut.roams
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
        let Cut { parts, roams, watches, .. } = self.cut(len);
        if !watches.is_empty() && access.write {
            watches.note_write(footprint);
        }
        if let Parts::Segments(segments) = parts {
            let segments = segments.take().map(|(range, users)| (range.into(), users));
            *parts = Parts::Patches(Patches::new(segments));
        }
        if let Parts::Patches(patches) = parts {
            patches.add(footprint, hint, access);
        }
        *roams
    }

    /// Whether no task has written it.
    pub fn is_untouched(&self) -> bool {
        self.cut.is_none() && self.whole.is_unwritten()
    }

    /// Tasks such that all users are among them or their predecessors.
    pub fn last_users(&self) -> impl Iterator<Item = Id> {
        let (segments, patches) = match self.cut.as_ref().map(|cut| &cut.parts) {
            Some(Parts::Segments(segments)) => (Some(segments), None),
            Some(Parts::Patches(patches)) => (None, Some(patches)),
            None => (None, None),
        };
        (self.whole.ids())
            .chain(self.cut.iter().flat_map(|cut| cut.bystanders.ids()))
            .chain(patches.into_iter().flat_map(Patches::users))
            .chain(segments.into_iter().flat_map(Segments::users))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::order::oracle::Oracle;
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
            program in prop::collection::vec((range(), any::<bool>(), 0..8usize), 1..120),
            lag in prop_oneof![1..10u64, 1..200u64],
        ) {
            let conflict = |a: usize, b: usize| {
                let ((x, writes_x, _), (y, writes_y, _)) = (&program[a], &program[b]);
                (*writes_x || *writes_y) && x.start < y.end && y.start < x.end
            };
            let (mut regions, mut oracle) = (Regions::default(), Oracle::new(lag));
            for (task, (range, write, hint)) in program.iter().cloned().enumerate() {
                let (mut edges, (id, done)) = (Vec::new(), oracle.next());
                let mut access = Access { id, write, low: 1, done, edges: &mut edges };
                // Most views are new, and the others have any hint.
                let hint = AtomicU32::new(if hint == 0 { task as u32 % 16 } else { 0 });
                if range.len() < LEN || !regions.add_whole(&mut access) {
                    regions.add(range, LEN, &hint, &mut access);
                }
                oracle.check(&edges, conflict);
            }
            oracle.check_last(regions.last_users());
        }
    }
}
