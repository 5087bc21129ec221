//! Tasks that the program itself ends, and waits that are not edges.

use crate::sched::log::slots::Id;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Weak};

/// Something that can give up a held task.
pub trait Holder: Send + Sync {
    /// Ends it as cancelled, unless it has been given up.
    fn cancel(&self);
    /// Lets it run, if it is a deferred task.
    fn activate(&self) {}
    /// Has those deferred tasks activated when it is given up, if it is one too.
    fn lead(&self, _helpers: Vec<crate::task::control::deferred::Deferred<()>>) {}
}

#[derive(Clone)]
pub enum Hold {
    /// A guard, with a token that lives as long as its thread; none while it is being awaited.
    Guard { write: bool, thread: Option<Weak<()>> },
    /// A promise or a deferred task.
    Pending(Arc<dyn Holder>),
}

#[derive(Default)]
pub struct Holds {
    held: Mutex<BTreeMap<Id, Hold>>,
    /// Pairs in which the first cannot end before the second: it is blocked in a wait for it, or
    /// is a promise that follows it.
    links: Mutex<BTreeMap<(Id, Id), usize>>,
    highest_linked: AtomicU64,
    /// Promises that end with the first of these tasks to succeed.
    pub races: Mutex<BTreeMap<Id, Vec<crate::task::outcome::event::Event>>>,
    /// The guards of threads that sleep until a forked part is done, by that part.
    pub lent: Mutex<BTreeMap<usize, Vec<super::links::Anywhere>>>,
}

thread_local!(static THREAD: Arc<()> = Arc::new(()));

/// A token for the calling thread.
pub fn this_thread() -> Weak<()> {
    THREAD.try_with(Arc::downgrade).unwrap_or_default()
}

impl Holds {
    pub fn insert(&self, id: Id, hold: Hold) {
        self.held.lock().insert(id, hold);
    }

    pub fn remove(&self, id: Id) {
        let removed = self.held.lock().remove(&id);
        drop(removed);
    }

    pub fn get(&self, id: Id) -> Option<Hold> {
        self.held.lock().get(&id).cloned()
    }

    pub fn contains(&self, id: Id) -> bool {
        self.held.lock().contains_key(&id)
    }

    pub fn all(&self) -> Vec<(Id, Hold)> {
        self.held.lock().iter().map(|(&id, hold)| (id, hold.clone())).collect()
    }

    pub fn link(&self, from: Id, to: Id) {
        self.note_linked(to);
        *self.links.lock().entry((from, to)).or_default() += 1;
    }

    pub fn note_linked(&self, to: Id) {
        self.highest_linked.fetch_max(to, SeqCst);
    }

    /// No link has ever led to a higher id.
    pub fn highest_linked(&self) -> Id {
        self.highest_linked.load(SeqCst)
    }

    pub fn unlink(&self, from: Id, to: Id) {
        let mut links = self.links.lock();
        if let Some(count) = links.remove(&(from, to)).filter(|&count| count > 1) {
            links.insert((from, to), count - 1);
        }
    }

    pub fn linked(&self, from: Id, into: &mut Vec<Id>) {
        into.extend(self.links.lock().range((from, 0)..=(from, Id::MAX)).map(|(link, _)| link.1));
    }
}
