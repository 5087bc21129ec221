//! The tasks that last used one region.

use crate::sched::Id;

/// Readers that are kept in place.
const NEAR: usize = 4;

/// One task's use of a region.
pub struct Access<'a, Done> {
    pub id: Id,
    pub write: bool,
    /// Ids below this are done, and get no edge. It is at least 1.
    pub low: Id,
    /// Whether a task is done. It may say no when unsure, and costs more than `low`.
    pub done: Done,
    /// Where its predecessors go. They may repeat.
    pub edges: &'a mut Vec<Id>,
}

impl<Done: Fn(Id) -> bool> Access<'_, Done> {
    /// Zeros are passed over. Which ids count is unpredictable, so this does not branch on them.
    #[inline(always)]
    fn follow<const N: usize>(&mut self, earlier: [Id; N]) {
        self.edges.reserve(N);
        let (start, mut len) = (self.edges.as_mut_ptr(), self.edges.len());
        for earlier in earlier {
            // SAFETY: room for `N` was reserved, and `len` has grown by fewer.
            unsafe { start.add(len).write(earlier) };
            // A task may use one region through several arguments.
            len += usize::from(earlier.wrapping_sub(self.low) < self.id - self.low);
        }
        // SAFETY: every id below `len` has been written.
        unsafe { self.edges.set_len(len) };
    }

    /// The same access, for a call that is not inlined. The original can then stay in registers.
    #[inline(always)]
    pub fn by_value(&mut self) -> Access<'_, Done>
    where
        Done: Copy,
    {
        Access { edges: self.edges, ..*self }
    }

    fn is_done(&self, id: Id) -> bool {
        id < self.low || id != self.id && (self.done)(id)
    }
}

/// The last writer, and the readers since.
#[derive(Clone, Default, PartialEq)]
pub struct Users {
    writer: Id,
    /// The latest `count` readers, then zeros.
    readers: [Id; NEAR],
    count: usize,
    /// The readers before those. The box keeps all of this within a cache line.
    #[expect(clippy::box_collection)]
    earlier: Option<Box<Vec<Id>>>,
}

impl Users {
    #[inline(always)]
    pub fn add(&mut self, access: &mut Access<'_, impl Fn(Id) -> bool + Copy>) {
        if !access.write {
            access.follow([self.writer]);
            if self.count >= NEAR {
                self.make_room(&access.by_value());
            }
            self.readers[self.count % NEAR] = access.id;
            self.count += 1;
            return;
        }
        // Each reader follows the writer, which so needs no edge of its own unless there is none.
        let [first, second, third, fourth] = std::mem::take(&mut self.readers);
        access.follow([first.max(self.writer), second, third, fourth]);
        if let Some(earlier) = self.earlier.as_deref_mut() {
            earlier.drain(..).for_each(|reader| access.follow([reader]));
        }
        (self.writer, self.count) = (access.id, 0);
    }

    pub fn written_by(writer: Id) -> Self {
        Users { writer, ..Default::default() }
    }

    /// Gives `access` the edges that [`add`](Self::add) would, without noting it here.
    #[inline(always)]
    pub fn precede(&self, access: &mut Access<'_, impl Fn(Id) -> bool>) {
        if !access.write {
            return access.follow([self.writer]);
        }
        let [first, second, third, fourth] = self.readers;
        access.follow([first.max(self.writer), second, third, fourth]);
        if let Some(earlier) = self.earlier.as_deref() {
            let low = access.low;
            earlier.iter().rev().take_while(|&&id| id >= low).for_each(|&id| access.follow([id]));
        }
    }

    pub fn are_done(&self, access: &Access<'_, impl Fn(Id) -> bool>) -> bool {
        self.ids().all(|id| access.is_done(id))
    }

    /// Zero if there is none.
    pub fn writer(&self) -> Id {
        self.writer
    }

    #[inline(never)]
    fn make_room(&mut self, access: &Access<'_, impl Fn(Id) -> bool>) {
        let readers = std::mem::take(&mut self.readers);
        self.count = 0;
        if readers[NEAR - 1] < access.low {
            return;
        }
        let earlier = self.earlier.get_or_insert_default();
        if earlier.len() + NEAR > earlier.capacity() {
            earlier.drain(..earlier.partition_point(|&id| id < access.low));
            // Asking about each reader costs a cache miss, so that waits until there are many.
            if earlier.len() >= 1024 {
                earlier.retain(|&id| !access.is_done(id));
            }
            earlier.reserve(earlier.len());
        }
        earlier.extend_from_slice(&readers);
    }

    /// Forgets the tasks that are done.
    pub fn prune(&mut self, access: &Access<'_, impl Fn(Id) -> bool>) {
        let old = std::mem::take(self);
        self.writer = if access.is_done(old.writer) { 0 } else { old.writer };
        for reader in old.readers().filter(|&id| !access.is_done(id)) {
            if self.count == NEAR {
                self.make_room(access);
            }
            self.readers[self.count] = reader;
            self.count += 1;
        }
    }

    pub fn is_unwritten(&self) -> bool {
        self.writer == 0
    }

    fn readers(&self) -> impl Iterator<Item = Id> {
        self.earlier
            .iter()
            .flat_map(|earlier| earlier.iter())
            .chain(&self.readers[..self.count])
            .copied()
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.readers().chain([self.writer]).filter(|&id| id != 0)
    }
}
