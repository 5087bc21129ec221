//! Copies of an input in the layout that an instance likes, kept while the input is unchanged.

use super::instance::{Instance, Launched, Options};
use crate::data::buffer::{RawView, View};
use crate::data::strided::Strided;
use crate::error::Result;
use crate::order::Watch;
use crate::place::Place;
use crate::runtime::Runtime;
use crate::task::control::deferred::Deferred;
use crate::task::kernel::call::{Binding, Each, Mode};
use crate::task::outcome::event::Event;
use atmi_kernel::Geometry;
use parking_lot::Mutex;
use std::any::{Any, TypeId};
use std::ops::Range;

/// Of one buffer. The least recently used makes way.
const MOST_PACKS: usize = 256;

/// A buffer, a matrix or a volume.
pub trait Packable {
    #[doc(hidden)]
    fn binding(&self) -> Binding<'_>;
}

impl<T> Packable for View<'_, T> {
    fn binding(&self) -> Binding<'_> {
        Binding { view: &self.raw, mode: Mode::Read, each: Each::No }
    }
}

impl<T, const N: usize> Packable for Strided<'_, T, N> {
    fn binding(&self) -> Binding<'_> {
        Binding { view: &self.raw, mode: Mode::Read, each: Each::No }
    }
}

/// The packed copies of a buffer's parts. They go when it does.
#[derive(Default)]
pub struct Packs(Mutex<Vec<Pack>>);

/// The view, the device and the family. Two families know nothing of each other's keys.
type Origin = (Range<usize>, Option<Geometry>, Place, TypeId);

struct Pack {
    source: Origin,
    /// The key and the copy.
    pair: Box<dyn Any + Send + Sync>,
    watch: Watch,
    /// The task that makes it.
    made: Event,
}

impl Instance<'_> {
    /// A copy of `source` that `pack` makes, by launching one task on the instance that it is given.
    ///
    /// This family's later launches on this device get the same copy for the same view and an equal
    /// `key`, until a task or a guard writes to the view. So the copy must depend on nothing else,
    /// and must not be written. The tuner counts the packing in each launch.
    pub fn packed<K, P>(
        &self,
        source: &impl Packable,
        key: K,
        pack: impl FnOnce(Instance<'_>) -> Result<(P, Launched)>,
    ) -> Result<P>
    where
        K: PartialEq + Send + Sync + 'static,
        P: Clone + Send + Sync + 'static,
    {
        let (view, engine, place) = (source.binding().view, &*self.runtime.engine, self.place);
        let may_fall_back = self.options.may_fall_back || self.gather.is_some();
        let (priority, deferred) = (self.options.priority, self.options.deferred.clone());
        let options = &Options { priority, deferred, may_fall_back, ..Default::default() };
        let pack = |runtime: &Runtime| {
            pack(Instance { runtime, code: None, options, gather: None, ..*self })
        };
        if let Some(packing) = options.deferred.as_ref().filter(|_| !self.runtime.is_recording()) {
            // A later launch must not come to wait for this one, so the copy is not kept.
            let (copy, made) = pack(&self.runtime.without_group())?;
            packing.lock().push(Deferred::new(made.task()));
            return Ok(copy);
        }
        // A replay must pack what the source holds by then, and another rank's writes are not seen.
        let is_watchable = view.belongs_to(engine) && view.storage().mark.is_none();
        if engine.tuner.is_bench || self.runtime.is_recording() || !is_watchable {
            return pack(self.runtime).map(|(copy, _)| copy);
        }
        let (packs, source) = (
            view.storage().packs.get_or_init(Default::default),
            (view.range(), view.geometry().copied(), place, self.family),
        );
        if let Some(copy) = packs.find(&source, &key) {
            return Ok(copy);
        }
        // Watching first, no write can come between the task and the watch.
        let watch = watch(view);
        // Other groups will use the copy too, so cancelling this one must not spoil it.
        let (copy, made) = pack(&self.runtime.without_group())?;
        packs.add(Pack {
            source,
            pair: Box::new((key, copy.clone())),
            watch,
            made: made.task().event(),
        });
        Ok(copy)
    }
}

fn watch(view: &RawView) -> Watch {
    let storage = view.storage();
    let _locked = storage.engine.pool.log.lock();
    // SAFETY: the launch lock of its runtime is held.
    unsafe { storage.regions() }.watch(view.footprint(), storage.len)
}

// Dropping a copy takes the launch lock and may free other packs, so it is done outside this lock.
impl Packs {
    fn find<K: PartialEq + 'static, P: Clone + 'static>(
        &self,
        source: &Origin,
        key: &K,
    ) -> Option<P> {
        let _stale: Vec<Pack>;
        let mut packs = self.0.lock();
        _stale = packs.extract_if(.., |pack| pack.watch.was_written()).collect();
        let pair = |pack: &Pack| pack.pair.downcast_ref::<(K, P)>().is_some_and(|it| it.0 == *key);
        let suits =
            |pack: &Pack| pack.source == *source && pair(pack) && pack.made.outcome().is_ok();
        let index = packs.iter().rposition(suits)?;
        packs[index..].rotate_left(1);
        packs.last()?.pair.downcast_ref::<(K, P)>().map(|(_, copy)| copy.clone())
    }

    fn add(&self, pack: Pack) {
        let _oldest: Option<Pack>;
        let mut packs = self.0.lock();
        _oldest = (packs.len() == MOST_PACKS).then(|| packs.remove(0));
        packs.push(pack);
    }
}
