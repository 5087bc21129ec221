//! The graphs of one GPU, and the thread that makes them.

use super::without_implied_edges;
use atmi_device::{Device, Graph, Shape};
use crossbeam_channel::{Receiver, Sender};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock, Weak};
use std::thread::JoinHandle;

/// By this many runs of a shape, a graph would have saved about what it costs to make.
const SIGHTINGS: u32 = 4;
/// Shapes whose runs are counted. Counting then starts again.
const MOST_COUNTED: usize = 4096;
/// In all graphs. A node takes about 3 KiB on an NVIDIA GPU, and 8 KiB on the host.
pub const MOST_NODES: usize = 16 << 10;
/// Nanoseconds after which an unused graph makes way for a new one.
const STALE: u64 = 1_000_000_000;

/// Set when the graph is ready. It stays empty if the device refuses the shape.
type Slot = OnceLock<Arc<dyn Graph>>;

struct Entry {
    shape: Arc<Shape>,
    graph: Arc<Slot>,
    used: u64,
}

struct Order(Arc<Shape>, Vec<u8>, Weak<Slot>);

/// The functions of the shapes that it is asked for stay loaded until it is dropped.
pub struct Store {
    device: Arc<dyn Device>,
    /// Both by the hash of the shape.
    entries: FxHashMap<u64, Entry>,
    sightings: FxHashMap<u64, u32>,
    nodes: usize,
    maker: Option<(Sender<Order>, JoinHandle<()>)>,
}

impl Store {
    pub fn new(device: Arc<dyn Device>) -> Self {
        let (entries, sightings) = Default::default();
        Store { device, entries, sightings, nodes: 0, maker: None }
    }

    /// The graph of a run, if it is ready.
    pub fn find(&mut self, shape: &Shape, now: u64) -> Option<Arc<dyn Graph>> {
        let entry = self.entries.get_mut(&FxBuildHasher.hash_one(shape))?;
        entry.used = now;
        entry.graph.get().filter(|_| *entry.shape == *shape).cloned()
    }

    /// Counts a run that has no graph. True if it is time to order one.
    pub fn is_due(&mut self, shape: &Shape) -> bool {
        let hash = FxBuildHasher.hash_one(shape);
        if self.entries.contains_key(&hash) {
            return false;
        }
        if self.sightings.len() == MOST_COUNTED {
            self.sightings.clear();
        }
        let sightings = self.sightings.entry(hash).or_default();
        *sightings += 1;
        sightings.is_multiple_of(SIGHTINGS)
    }

    /// Has a graph made for a shape that is due, if there is room. `arguments` are a run's.
    pub fn order(&mut self, shape: &Shape, arguments: Vec<u8>, now: u64) {
        while self.nodes + shape.nodes.len() > MOST_NODES {
            let stale = self.entries.iter().filter(|(_, entry)| entry.used + STALE < now);
            let Some((&oldest, _)) = stale.min_by_key(|(_, entry)| entry.used) else { return };
            self.nodes -= self.entries.remove(&oldest).map_or(0, |entry| entry.shape.nodes.len());
        }
        if self.maker.is_none() {
            let ((orders, inbox), device) = (crossbeam_channel::unbounded(), self.device.clone());
            let thread = std::thread::Builder::new().name("atmi-graphs".into());
            self.maker = thread.spawn(move || make(&*device, &inbox)).ok().map(|t| (orders, t));
        }
        let Some((orders, _)) = &self.maker else { return };
        let entry = Entry { shape: Arc::new(shape.clone()), graph: Arc::default(), used: now };
        _ = orders.send(Order(entry.shape.clone(), arguments, Arc::downgrade(&entry.graph)));
        self.nodes += shape.nodes.len();
        self.entries.insert(FxBuildHasher.hash_one(shape), entry);
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

fn make(device: &dyn Device, orders: &Receiver<Order>) {
    for Order(shape, arguments, slot) in orders {
        if let Some(slot) = slot.upgrade()
            // SAFETY: the functions stay loaded until the store has joined this thread.
            && let Ok(graph) = unsafe { device.graph(&without_implied_edges(&shape), &arguments) }
        {
            slot.get_or_init(|| graph);
        }
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        self.entries.clear();
        if let Some((orders, thread)) = self.maker.take() {
            drop(orders);
            _ = thread.join();
        }
    }
}
