//! Tasks that cannot end before others, though no edge says so. They may be of different runtimes.

use crate::engine::Engine;
use crate::sched::{Id, Pool};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

/// A task among those of all runtimes: the address of its pool, and its id.
pub type Anywhere = (usize, Id);
type Targets = Vec<(Weak<Engine>, Id)>;

/// The links from one runtime to another. Each pool keeps those within itself.
static CROSSINGS: Mutex<BTreeMap<Anywhere, Targets>> = Mutex::new(BTreeMap::new());

impl Pool {
    pub fn name(&self, id: Id) -> Anywhere {
        (std::ptr::from_ref(self).addr(), id)
    }

    /// Notes that `from` cannot end before this pool's task `to`.
    pub fn link(&self, from: Anywhere, to: Id) {
        if from == self.name(from.1) {
            return self.holds.link(from.1, to);
        }
        self.holds.note_linked(to);
        CROSSINGS.lock().entry(from).or_default().push((self.engine.clone(), to));
    }

    pub fn unlink(&self, from: Anywhere, to: Id) {
        if from == self.name(from.1) {
            return self.holds.unlink(from.1, to);
        }
        let mut all = CROSSINGS.lock();
        let mut targets = all.remove(&from).unwrap_or_default();
        targets.extract_if(.., |it| it.0.ptr_eq(&self.engine) && it.1 == to).next();
        all.extend((!targets.is_empty()).then_some((from, targets)));
    }
}

/// Whether any task waits for one of another runtime.
pub fn has_crossings() -> bool {
    !CROSSINGS.lock().is_empty()
}

/// The tasks of other runtimes that one waits for.
pub fn crossings_from(task: Anywhere) -> Vec<(Arc<Engine>, Id)> {
    let targets = CROSSINGS.lock().get(&task).cloned().unwrap_or_default();
    targets.iter().filter_map(|(engine, id)| Some((engine.upgrade()?, *id))).collect()
}

/// Has each blocked thread that a cycle through `pool` might hold look for one again.
pub fn nudge_all(pool: &Pool) {
    let mut others = Vec::from_iter(CROSSINGS.lock().values().flatten().map(|it| it.0.clone()));
    others.dedup_by(|a, b| a.ptr_eq(b));
    others.iter().filter_map(Weak::upgrade).for_each(|engine| engine.pool.wakers.nudge_all());
    pool.wakers.nudge_all();
}
