//! What kernels have cost at each place, and where that says they belong. This does no I/O. Times
//! are in nanoseconds.

mod entry;
mod loops;
mod pace;
mod samples;
mod shares;
#[cfg(test)]
mod tests;
mod weigh;
mod worlds;

pub use entry::Nature;
pub use loops::Side;
pub use samples::Samples;
pub use shares::{Bidder, Shares};
pub use weigh::{Advice, Arrival};

use crate::place::Place;
use entry::{Entry, LEAST_ON_GPU};
use loops::Loop;
use pace::Stopwatch;
use rustc_hash::FxHashMap;
use std::time::Duration;
use worlds::Worlds;

/// The share of a timed kernel that is only the gap between its two signals.
const TIMING_OVERHEAD: u64 = 3_000;
/// Times carry over to a size that is up to this many classes away.
const NEAR: u64 = 8;
/// Assembled kernels come and go, so the table is bounded.
const MOST_ENTRIES: usize = 1 << 14;
/// Keeps the sums of times from overflowing.
const MOST_WEIGHT: u64 = 1 << 48;
/// Launches for which a refusal is remembered.
const REFUSAL: u32 = 64;

/// Names a kernel and a class of sizes. `weight` is the sum of a launch's bytes and work-items, and
/// classes are half a doubling wide.
#[inline(always)]
pub fn class(kernel: u64, weight: u64) -> u64 {
    kernel << 8 | u64::from(u128::from(weight | 1).pow(2).ilog2())
}

/// A launch, as the model knows it.
#[derive(Clone, Copy)]
pub struct Key {
    pub entry: u32,
    /// The GPU implementation.
    pub way: u32,
    /// Its weight over the entry's.
    pub scale: f32,
}

impl Key {
    fn scaled(self, time: u64) -> u64 {
        (time as f32 * self.scale) as u64
    }
}

#[derive(Clone, Copy)]
pub struct Hardware {
    pub cores: usize,
    pub gpus: usize,
    /// Of each GPU.
    pub queues: usize,
}

pub struct Model {
    hardware: Hardware,
    classes: FxHashMap<u64, u32>,
    entries: Vec<Entry>,
    worlds: Worlds,
    stopwatch: Stopwatch,
    /// The tasks that have been weighed.
    weighed: u64,
    /// Notices that no longer hold.
    pub withdrawn: Vec<u64>,
}

impl Model {
    pub fn new(hardware: Hardware) -> Self {
        let (classes, entries, worlds, stopwatch, weighed, withdrawn) = Default::default();
        Model { hardware, classes, entries, worlds, stopwatch, weighed, withdrawn }
    }

    /// The key is good until the next call, and after that only for noting times.
    #[inline]
    pub fn key(&mut self, class: u64, weight: u64, nature: impl FnOnce() -> Nature) -> Key {
        self.known_key(class, weight).unwrap_or_else(|| {
            let entry = self.add_entry(class, weight.clamp(1, MOST_WEIGHT), nature());
            Key { entry, way: 0, scale: 1.0 }
        })
    }

    #[inline]
    pub fn known_key(&self, class: u64, weight: u64) -> Option<Key> {
        let (entry, weight) = (*self.classes.get(&class)?, weight.clamp(1, MOST_WEIGHT));
        Some(Key {
            entry,
            way: 0,
            scale: weight as f32 / self.entries[entry as usize].weight as f32,
        })
    }

    #[cold]
    fn add_entry(&mut self, class: u64, weight: u64, nature: Nature) -> u32 {
        if self.entries.len() == MOST_ENTRIES {
            *self = Model::new(self.hardware);
        }
        let near = [-1, 1].map(|way: i64| {
            let classes = (1..=NEAR as i64).map(|steps| class.wrapping_add_signed(way * steps));
            let index = classes.filter_map(|class| self.classes.get(&class)).next();
            index.map(|&index| &self.entries[index as usize])
        });
        let index = self.entries.len() as u32;
        self.entries.push(Entry::new(index, weight, nature, self.hardware.gpus, near));
        self.classes.insert(class, index);
        index
    }

    fn entry(&self, key: Key) -> &Entry {
        &self.entries[key.entry as usize]
    }

    pub fn nature(&self, key: Key) -> Nature {
        self.entry(key).nature
    }

    pub fn samples(&self, key: Key, place: Place) -> &Samples {
        self.entry(key).at(place, key.way as usize)
    }

    /// None if the table has been cleared since the key was made, and has no such place now.
    fn samples_mut(&mut self, key: Key, place: Place) -> Option<&mut Samples> {
        self.entries.get_mut(key.entry as usize)?.at_mut(place, key.way as usize)
    }

    /// The estimate for a place. A GPU that has none is taken to be like the others.
    pub fn time(&self, key: Key, place: Place) -> u64 {
        let guess = || self.entry(key).times()[Side::of(place) as usize];
        let samples = self.samples(key, place);
        key.scaled(
            samples.fair().unwrap_or_else(|| guess().min(samples.estimate().unwrap_or(u64::MAX))),
        )
    }

    /// The key for the implementation to run on a GPU, among those that are `allowed`.
    pub fn best_way(&self, key: Key, gpu: usize, allowed: impl Fn(usize) -> bool) -> Option<Key> {
        Some(Key { way: self.entry(key).best_way(gpu, allowed)? as u32, ..key })
    }

    pub fn shares(&mut self, key: Key) -> &mut Shares {
        &mut self.entries[key.entry as usize].shares
    }

    /// Notes a launch. Gives its estimated time, and whether to measure it.
    pub fn launch(&mut self, key: Key, place: Place) -> (u64, bool) {
        let time = self.time(key, place);
        let samples = self.samples_mut(key, place).expect("the key is new");
        (time, samples.launch(time, place == Place::Cpu))
    }

    pub fn note_refusal(&mut self, key: Key, gpu: usize) {
        self.samples_mut(key, Place::Gpu(gpu)).into_iter().for_each(|it| it.refused = REFUSAL);
    }

    pub fn note_gpu_time(&mut self, key: Key, gpu: usize, time: Option<Duration>) {
        let net = |time: Duration| (time.as_nanos() as u64).saturating_sub(TIMING_OVERHEAD);
        self.note_time(key, Place::Gpu(gpu), time.map(|time| net(time).max(LEAST_ON_GPU)));
    }

    pub fn note_cpu_time(&mut self, key: Key, time: Option<Duration>) {
        self.note_time(key, Place::Cpu, time.map(|time| time.as_nanos() as u64));
    }

    /// Notes what a class's tasks took on the CPU while launchers kept them there.
    pub fn note_audit(&mut self, class: u64, time: u64) {
        self.classes
            .get(&class)
            .inspect(|&&entry| self.entries[entry as usize].audited = Some(time));
    }

    fn note_time(&mut self, key: Key, place: Place, time: Option<u64>) {
        if let Some(samples) = self.samples_mut(key, place) {
            samples.pending = samples.pending.saturating_sub(1);
            time.into_iter().for_each(|time| samples.add((time as f32 / key.scale) as u64));
        }
    }

    /// The entry that speaks for another's loop.
    fn root(&mut self, mut entry: u32) -> u32 {
        while let parent = self.entries[entry as usize].parent
            && parent != entry
        {
            self.entries[entry as usize].parent = self.entries[parent as usize].parent;
            entry = parent;
        }
        entry
    }

    /// Changes a loop, and withdraws its notices if it is not settled afterwards.
    pub fn with_loop<R>(&mut self, key: Key, change: impl FnOnce(&mut Loop) -> R) -> R {
        let root = self.root(key.entry);
        let as_loop = &mut self.entries[root as usize].as_loop;
        let result = change(as_loop);
        if as_loop.credit.is_none() && !as_loop.notices.is_empty() {
            self.withdrawn.extend(as_loop.notices.drain());
        }
        result
    }

    /// Notes that a launch shares data with an entry's. Of two loops, the one with the longer tasks
    /// takes the other in. False if they were one already.
    pub fn link(&mut self, key: Key, entry: u32) -> bool {
        if entry as usize >= self.entries.len() {
            return true;
        }
        let mut roots = [self.root(entry), self.root(key.entry)];
        if roots[0] == roots[1] {
            return false;
        }
        roots.sort_by_key(|&root| {
            let as_loop = &self.entries[root as usize].as_loop;
            std::cmp::Reverse(as_loop.longest[as_loop.home as usize])
        });
        let [kept, taken] = roots;
        self.entries[taken as usize].parent = kept;
        self.withdrawn.extend(self.entries[taken as usize].as_loop.notices.drain());
        true
    }
}
