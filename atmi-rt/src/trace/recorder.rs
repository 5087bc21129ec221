//! Collects spans from many threads.

use super::{Placement, Span, Trace};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

const SHARDS: usize = 64;

/// Each thread appends to one shard, which it seldom shares, so recording does not contend.
pub(crate) struct Recorder {
    shards: Vec<Shard>,
    placements: Mutex<HashMap<u64, Placement>>,
}

#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<Vec<Span>>);

impl Recorder {
    pub fn new() -> Recorder {
        let shards = (0..SHARDS).map(|_| Shard::default()).collect();
        Recorder { shards, placements: Default::default() }
    }

    pub fn record(&self, span: Span) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static SHARD: usize = THREADS.fetch_add(1, Ordering::Relaxed) % SHARDS);
        self.shards[SHARD.with(|shard| *shard)].0.lock().push(span);
    }

    /// Replaces what was said of that task before.
    pub fn explain(&self, placement: Placement) {
        self.placements.lock().insert(placement.task, placement);
    }

    /// All that has been recorded so far. Recording goes on.
    pub fn snapshot(&self) -> Trace {
        let mut spans = Vec::new();
        for shard in &self.shards {
            spans.extend_from_slice(&shard.0.lock());
        }
        Trace { placements: self.placements.lock().clone(), ..Trace::new(spans) }
    }
}
