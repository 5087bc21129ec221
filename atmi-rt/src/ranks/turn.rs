//! Entries of the log that send, receive or free a part of a distributed buffer.
//!
//! They are ordered as tasks are, but are not counted, and run whether or not their elements are
//! poisoned, since a message carries its poison with it.

use super::{Access, Host, Message};
use crate::data::storage::Storage;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::sched::Id;
use crate::sched::log::slots::Taken;
use crate::sched::log::{Entry, Locked};
use crate::task::kernel::builtin::{Chore, when_done};
use crate::task::kernel::call::{Binding, Each, Mode};
use crate::task::outcome::event::Event;
use crate::task::outcome::handle::Output;
use crate::task::record::stored::Stored;
use crate::task::record::{Draft, ERRAND};
use crate::task::submit;
use crate::trace::{Kind, Span, Track};
use parking_lot::Mutex;
use std::any::Any;
use std::ops::Range;
use std::time::Instant;

/// Elements of the whole buffer that an argument is a view of, and `Read` or `Overwrite`.
pub type Part<'a> = Option<(Access<'a>, Range<usize>, Mode)>;

/// An entry that belongs to its holder, and whose predecessors may not be done.
#[must_use = "later tasks wait until it is finished"]
pub struct Turn(Granted);

/// An unfinished entry whose predecessors are done.
pub struct Granted {
    engine: *const Engine,
    id: Id,
    /// Null if it has no elements. It is freed only after the entry is done.
    storage: *const Storage,
    elements: Range<usize>,
    mode: Mode,
}

// SAFETY: engines and storages are `Sync`, and the elements are `Pod`.
unsafe impl Send for Granted {}
// SAFETY: as above.
unsafe impl Sync for Granted {}

impl Host {
    /// Takes the launch lock, and gathers the edges of the next entry.
    #[inline]
    fn open(&self, part: Part<'_>, after: Option<&Event>) -> (Locked<'_>, Granted) {
        let engine = &self.0;
        assert!(after.is_none_or(|event| event.belongs_to(engine)));
        let part = part.map(|(Access { view, .. }, elements, mode)| {
            assert!(view.belongs_to(engine) && view.storage().mark.is_some());
            let fits = view.geometry().is_none() && view.range() == elements;
            (view, (!fits).then(|| view.within_storage(elements.clone())), elements, mode)
        });
        let mut locked = engine.pool.log.lock();
        locked.edges.extend(after.map(|event| event.id));
        let mut turn = Granted {
            engine,
            id: locked.next,
            storage: std::ptr::null(),
            elements: 0..0,
            mode: Mode::Read,
        };
        if let Some((view, exact, elements, mode)) = &part {
            let view = exact.as_ref().unwrap_or(view);
            submit::order(engine, &mut locked, [Binding { view, mode: *mode, each: Each::No }]);
            (turn.storage, turn.elements, turn.mode) = (view.storage(), elements.clone(), *mode);
        }
        // The exact view is not the last handle, so dropping it takes no lock.
        (locked, turn)
    }

    #[inline]
    fn append(
        &self,
        mut locked: Locked<'_>,
        is_errand: bool,
        work: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Event {
        let mut stored = Stored::new(Chore(work), Output::new());
        let draft = Draft { payload: stored.erase(), extras: None, chore: true };
        let (note, bytes) = draft.measure(0, false);
        if is_errand {
            locked.postpone_next();
        }
        let note = if is_errand { note | ERRAND } else { note };
        // SAFETY: the log gives the room that was measured.
        let write = |at| unsafe { draft.write(at, std::iter::empty()) };
        let (id, ledger) = locked.append(true, note, bytes, write);
        let untidy = !locked.pages.trash.is_empty();
        self.0.pool.publish(locked, id, !is_errand);
        untidy.then(|| self.0.pool.relieve(false));
        Event { id, ledger }
    }

    /// Takes the next place in the order of the part's tasks, and after `after`.
    pub fn turn(&self, part: Part<'_>, after: Option<&Event>) -> (Turn, Event) {
        let (locked, turn) = self.open(part, after);
        (Turn(turn), self.append(locked, false, || Ok(())))
    }

    /// The same for `work`, which a worker runs ahead of any task once it is granted.
    pub fn errand(
        &self,
        part: Part<'_>,
        after: Option<&Event>,
        work: impl FnOnce(&Host, &Granted) + Send + 'static,
    ) -> Event {
        let (locked, turn) = self.open(part, after);
        self.append(locked, true, move || {
            // SAFETY: that engine is running this.
            work(Host::over(unsafe { &*{ &turn }.engine }), &turn);
            Ok(())
        })
    }
}

impl Turn {
    #[inline]
    pub fn bytes(&self) -> usize {
        self.0.memory().len()
    }

    /// Calls `work` now if the predecessors are done, or else on the thread that ends the last.
    #[inline]
    pub fn when_ready(self, host: &Host, work: impl FnOnce(&Host, Granted) + Send + 'static) {
        let Some(blocker) = host.0.pool.log.blocker(self.0.task(host), 0) else {
            return work(host, self.0);
        };
        let waiting = Mutex::new(Some((self, work)));
        when_done(&host.0.arc(), blocker, move |engine| {
            let waiting = waiting.lock().take();
            waiting.into_iter().for_each(|(turn, work)| turn.when_ready(Host::over(engine), work));
        });
    }
}

impl Granted {
    #[inline]
    fn task<'a>(&self, host: &'a Host) -> Taken<'a> {
        assert!(std::ptr::eq(self.engine, &host.0));
        // SAFETY: this stands for the entry's owner.
        unsafe { host.0.pool.log.slots.owned(self.id) }
    }

    #[inline]
    fn storage(&self) -> Option<&Storage> {
        // SAFETY: the entry is an unfinished user of it.
        unsafe { self.storage.as_ref() }
    }

    pub fn tag<T: Any>(&self) -> Option<&T> {
        self.storage()?.mark.as_ref()?.tag()
    }

    #[inline]
    pub fn elements(&self) -> Range<usize> {
        self.elements.clone()
    }

    #[inline]
    pub fn may_write(&self) -> bool {
        self.mode.is_exclusive()
    }

    /// The host's bytes, which stay in place until it is finished.
    #[inline]
    pub fn memory(&self) -> *mut [u8] {
        let (start, len) = self.storage().map_or((std::ptr::dangling_mut(), 0), |storage| {
            (storage.address_of(self.elements.start), storage.bytes(self.elements()).len())
        });
        std::ptr::slice_from_raw_parts_mut(start, len)
    }

    /// Brings the elements to the host.
    #[inline]
    pub fn read(&self) -> Result<&[u8]> {
        self.storage().map_or(Ok(()), |storage| storage.bring_home(self.elements(), Mode::Read))?;
        // SAFETY: they are `Pod`, and writers wait for this entry.
        Ok(unsafe { &*self.memory() })
    }

    /// Forgets the elements' poison and their copies on GPUs, since all are about to be replaced.
    #[inline]
    pub fn vacate(&self) {
        let Some(storage) = self.storage().filter(|_| self.may_write()) else { return };
        storage.heal(self.elements());
        if let Err(error) = storage.bring_home(self.elements(), Mode::Overwrite) {
            storage.poison(self.elements(), &error);
        }
    }

    #[inline]
    pub fn write(&mut self) -> &mut [u8] {
        assert!(self.may_write());
        // SAFETY: they are `Pod`, and all other users wait for this entry.
        unsafe { &mut *self.memory() }
    }

    /// The poisoned runs of its elements, and their causes.
    #[inline]
    pub fn poison(&self) -> Vec<(Range<usize>, Error)> {
        self.storage().map_or(Vec::new(), |storage| storage.poison_in(self.elements()))
    }

    pub fn add_poison(&self, elements: Range<usize>, cause: &Error) {
        self.storage().filter(|_| self.may_write()).inspect(|it| it.poison(elements, cause));
    }

    /// Records it as a message, if `start` came from [`Host::trace_time`].
    #[inline]
    pub fn trace(&self, host: &Host, message: Message, start: Option<Instant>) {
        let Some(start) = start else { return };
        let sends = !self.may_write();
        host.0.record(Span {
            id: self.id,
            name: if sends { "send" } else { "receive" }.into(),
            kind: Kind::Message { bytes: self.memory().len(), message },
            track: Track::Network { sends },
            start,
            end: Instant::now(),
            // SAFETY: the entry is unfinished.
            after: unsafe { Entry::of(self.task(host)).edges() }.to_vec(),
            failure: None,
        });
    }

    #[inline]
    pub fn finish(self, host: &Host, outcome: Result<()>) {
        let task = self.task(host);
        if let Err(error) = outcome {
            task.note_failure(error);
        }
        host.0.pool.finish(task);
    }
}
