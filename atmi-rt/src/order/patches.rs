//! The users of a buffer that has views with gaps.
//!
//! Cutting it at the ends of each line would make a tile cost as much as its lines. So it is not
//! cut: each footprint that has been used is a *patch* with users of its own, and an access follows
//! the users of its patch and of those that overlap it. Every edge is thus a true conflict.

use super::nearby::Nearby;
use super::users::{Access, Users};
use crate::data::footprint::Footprint;
use crate::sched::Id;
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// A patch that is met this often, and not used in between, is dropped once its users are done.
const PATIENCE: u32 = if cfg!(test) { 3 } else { 64 };
/// Patches that nothing meets are dropped when there are this many, or twice as many as were left.
const MANY: usize = if cfg!(test) { 16 } else { 1 << 17 };

struct Patch {
    /// Empty if the patch is vacant.
    footprint: Footprint,
    users: Users,
    /// Its latest user, or zero.
    last: Id,
    /// The patches that overlap it. Only one that is used again keeps this list.
    neighbours: Option<Vec<Link>>,
    /// Counts the patches that have had this place.
    generation: u32,
    met: u32,
}

#[derive(Clone, Copy)]
struct Link {
    at: u32,
    generation: u32,
}

#[derive(Default)]
pub struct Patches {
    list: Vec<Patch>,
    vacant: Vec<u32>,
    /// If two have one hash, the earlier may get a twin, which is then just a neighbour.
    by_hash: FxHashMap<u64, u32>,
    nearby: Nearby,
    left_by_sweep: usize,
}

impl Patches {
    /// From footprints that do not overlap.
    pub fn new(parts: impl Iterator<Item = (Footprint, Users)>) -> Self {
        let mut this = Patches::default();
        parts.filter(|(_, users)| users.ids().next().is_some()).for_each(|(footprint, users)| {
            this.insert(footprint, users);
        });
        this
    }

    /// Notes an access to a footprint that is not empty. `hint` belongs to the view.
    #[inline]
    pub fn add(
        &mut self,
        footprint: &Footprint,
        hint: &AtomicU32,
        access: &mut Access<'_, impl Fn(Id) -> bool + Copy>,
    ) {
        let mut at = hint.load(Relaxed) as usize;
        if self.list.get(at).is_none_or(|patch| patch.footprint != *footprint) {
            at = self.find(footprint, access);
            hint.store(at as u32, Relaxed);
        }
        if self.list[at].neighbours.as_ref().is_none_or(|links| !links.is_empty()) {
            self.follow_neighbours(at, access);
        }
        let patch = &mut self.list[at];
        patch.users.add(access);
        (patch.last, patch.met) = (access.id, 0);
    }

    pub fn users(&self) -> impl Iterator<Item = Id> {
        self.list.iter().flat_map(|patch| patch.users.ids())
    }

    #[inline(never)]
    fn find(&mut self, footprint: &Footprint, access: &Access<'_, impl Fn(Id) -> bool>) -> usize {
        let known = self.by_hash.get(&FxBuildHasher.hash_one(footprint)).map(|&at| at as usize);
        if let Some(at) = known.filter(|&at| self.list[at].footprint == *footprint) {
            return at;
        }
        if self.len() >= MANY.max(2 * self.left_by_sweep) {
            (0..self.list.len()).for_each(|at| self.drop_if_done(at, access));
            self.left_by_sweep = self.len();
        }
        self.insert(*footprint, Users::default())
    }

    fn len(&self) -> usize {
        self.list.len() - self.vacant.len()
    }

    fn insert(&mut self, footprint: Footprint, users: Users) -> usize {
        let last = users.ids().max().unwrap_or(0);
        let patch = Patch { footprint, users, last, neighbours: None, generation: 0, met: 0 };
        let at = self.vacant.pop().map_or(self.list.len(), |at| at as usize);
        match self.list.get_mut(at) {
            Some(vacant) => *vacant = Patch { generation: vacant.generation, ..patch },
            None => self.list.push(patch),
        }
        self.by_hash.insert(FxBuildHasher.hash_one(footprint), at as u32);
        self.nearby.insert(&footprint, at as u32);
        at
    }

    fn drop_if_done(&mut self, at: usize, access: &Access<'_, impl Fn(Id) -> bool>) {
        let patch = &mut self.list[at];
        patch.met = 0;
        if !patch.footprint.is_empty() && patch.users.are_done(access) {
            self.by_hash.remove(&FxBuildHasher.hash_one(patch.footprint));
            self.nearby.remove(&patch.footprint, at as u32);
            (patch.footprint, patch.users) = ((0..0).into(), Users::default());
            (patch.neighbours, patch.generation) = (None, patch.generation.wrapping_add(1));
            self.vacant.push(at as u32);
        }
    }

    #[inline(never)]
    fn follow_neighbours(
        &mut self,
        at: usize,
        access: &mut Access<'_, impl Fn(Id) -> bool + Copy>,
    ) {
        let mut links = self.list[at].neighbours.take().unwrap_or_else(|| self.search(at));
        let is_new = self.list[at].last == 0;
        if is_new {
            self.introduce(at, &links);
        }
        // The writer of this patch already follows all that came before it.
        let (low, writer) = (access.low, self.list[at].users.writer());
        links.retain(|link| {
            let other = &mut self.list[link.at as usize];
            if other.generation != link.generation {
                return false;
            }
            if other.last >= low.max(writer) {
                other.users.precede(&mut Access { low: low.max(writer), ..access.by_value() });
            }
            other.met += 1;
            if other.met == PATIENCE {
                self.drop_if_done(link.at as usize, access);
            }
            true
        });
        self.list[at].neighbours = (!is_new).then_some(links);
    }

    fn link(&self, at: usize) -> Link {
        Link { at: at as u32, generation: self.list[at].generation }
    }

    fn search(&self, at: usize) -> Vec<Link> {
        let (footprint, mut links) = (&self.list[at].footprint, Vec::new());
        self.nearby.around(footprint, |other| {
            let other = other as usize;
            if other != at && self.list[other].footprint.overlaps(footprint) {
                links.push(self.link(other));
            }
        });
        links
    }

    /// Tells its neighbours of a new patch. It takes over the latest writer if that wrote all of it.
    fn introduce(&mut self, at: usize, links: &[Link]) {
        let link = self.link(at);
        for other in links {
            self.list[other.at as usize].neighbours.iter_mut().for_each(|links| links.push(link));
        }
        let others = links.iter().map(|link| &self.list[link.at as usize]);
        let latest = others.max_by_key(|other| other.users.writer());
        if let Some(latest) = latest.filter(|it| it.footprint.contains(&self.list[at].footprint)) {
            self.list[at].users = Users::written_by(latest.users.writer());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::footprint::tests::view;
    use crate::order::{Regions, oracle::Oracle};
    use atmi_kernel::Geometry;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    fn tile(pitch: usize, [row, column]: [usize; 2], [rows, columns]: [usize; 2]) -> Footprint {
        let geometry = Geometry { extents: [rows, columns, 1], strides: [pitch, 1, 1] };
        Footprint::new(row * pitch + column, &geometry)
    }

    fn footprint() -> impl Strategy<Value = Footprint> {
        prop_oneof![
            view().prop_map(|(start, geometry)| Footprint::new(start, &geometry)),
            ([0..8usize, 0..16], [1..4usize, 1..6]).prop_map(|(at, size)| tile(16, at, size)),
            (0..150usize, 1..50usize).prop_map(|(start, len)| (start..start + len).into()),
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn edges_order_exactly_the_conflicts(
            views in prop::collection::vec(footprint(), 1..40),
            program in prop::collection::vec((0..40usize, any::<bool>()), 1..120),
            lag in prop_oneof![1..10u64, Just(200)],
        ) {
            let conflict = |a: usize, b: usize| {
                let ((x, writes_x), (y, writes_y)) = (program[a], program[b]);
                (writes_x || writes_y) && views[x % views.len()].overlaps(&views[y % views.len()])
            };
            let hints = Vec::from_iter(views.iter().map(|_| AtomicU32::new(0)));
            let (mut regions, mut oracle) = (Regions::default(), Oracle::new(lag));
            for &(view, write) in &program {
                let view = view % views.len();
                let (mut edges, (id, done)) = (Vec::new(), oracle.next());
                let mut access = Access { id, write, low: 1, done, edges: &mut edges };
                regions.add_strided(&views[view], 1000, &hints[view], &mut access);
                oracle.check(&edges, conflict);
            }
            oracle.check_last(regions.last_users());
        }
    }

    #[test]
    fn a_tile_soon_forgets_the_rows_that_were_used_before() {
        let (mut patches, mut edges, mut id) = (Patches::default(), Vec::new(), 0);
        let mut write = |patches: &mut Patches, footprint: Footprint| {
            id += 1;
            let mut access = Access { id, write: true, low: id, done: |_| true, edges: &mut edges };
            let hint = AtomicU32::new(0);
            patches.add(&footprint, &hint, &mut access);
            hint.into_inner() as usize
        };
        (0..8).for_each(|row| _ = write(&mut patches, tile(64, [row, 0], [1, 64])));
        let at = (0..=PATIENCE).map(|_| write(&mut patches, tile(64, [0, 8], [8, 8]))).max();
        assert_eq!(patches.list[at.unwrap()].neighbours.as_ref().map(Vec::len), Some(0));
        assert_eq!(patches.len(), 1);
    }

    #[test]
    fn the_readers_of_a_halo_are_followed_once() {
        let (mut patches, hint) = (Patches::default(), AtomicU32::new(0));
        for id in 1..100 {
            let (write, mut edges) = (id % 2 == 0, Vec::new());
            let view = if write { tile(64, [1, 1], [8, 8]) } else { tile(64, [0, 0], [10, 10]) };
            let mut access = Access { id, write, low: 1, done: |_| false, edges: &mut edges };
            patches.add(&view, &hint, &mut access);
            assert!(edges.iter().all(|&edge| edge + 2 >= id), "{id} follows {edges:?}");
        }
    }

    #[test]
    fn a_search_among_many_tiles_looks_at_few() {
        let mut nearby = Nearby::default();
        let tile = |at: usize| tile(32768, [at / 64 * 512, at % 64 * 512], [512, 512]);
        (0..4096).for_each(|at| nearby.insert(&tile(at), at as u32));
        let mut candidates = Vec::new();
        nearby.around(&tile(2000), |at| candidates.push(at));
        assert!(candidates.contains(&2000) && candidates.len() <= 3, "{candidates:?}");
    }
}
