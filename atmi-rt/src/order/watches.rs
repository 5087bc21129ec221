//! Parts of a buffer whose next write somebody wants to know of.

use crate::data::footprint::Footprint;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// Tells whether a write to a part has been launched since it was made.
pub struct Watch(Arc<AtomicBool>);

impl Watch {
    pub fn was_written(&self) -> bool {
        self.0.load(Relaxed)
    }
}

#[derive(Default)]
pub struct Watches(Vec<(Footprint, Weak<AtomicBool>)>);

impl Watches {
    pub fn add(&mut self, part: Footprint) -> Watch {
        let flag = Arc::default();
        self.0.retain(|(_, flag)| flag.strong_count() > 0);
        self.0.push((part, Arc::downgrade(&flag)));
        Watch(flag)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[cold]
    pub fn note_write(&mut self, written: &Footprint) {
        let ended = self.0.extract_if(.., |(part, _)| part.overlaps(written));
        ended.filter_map(|(_, flag)| flag.upgrade()).for_each(|flag| flag.store(true, Relaxed));
    }
}
