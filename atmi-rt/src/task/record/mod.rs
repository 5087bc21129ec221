//! A task's body in the log: a header, its buffers, its by-value arguments, then any extras
//! or ties.
//!
//! Only the task's owner (see `sched::slots`) touches any of it.

pub mod extras;
mod operand;
pub mod original;
pub mod stored;
pub mod ties;

pub use operand::Operand;

use crate::sched::log::Entry;
use crate::sched::log::slots::Taken;
use atmi_kernel::Geometry;
use extras::{Extras, Kept};
use std::mem::MaybeUninit;
use std::time::Instant;
use stored::{Erased, VTable};
use ties::Ties;

#[repr(C)]
struct Header {
    vtable: &'static VTable,
    extras: Option<Kept>,
}

/// In an entry's note, beside the number of operands: it cannot take the quick way.
const CAREFUL: u32 = 1;
/// The runtime's own task, which always runs and is neither counted nor traced.
const CHORE: u32 = 2;
/// A chore that other ranks may be waiting for, which goes ahead of any task.
pub const ERRAND: u32 = 4;
/// Its buffers may have copies on a GPU.
const ROAMING: u32 = 8;
/// It ends with [`Ties`], and has no extras.
pub const TIED: u32 = 16 | CAREFUL;
const NOTE_BITS: u32 = 5;

/// A record that is about to be written.
pub struct Draft<'a> {
    pub payload: Erased<'a>,
    /// They are moved out of there. Passing them by value would copy them at each call.
    pub extras: Option<&'a mut Extras>,
    pub chore: bool,
}

impl Draft<'_> {
    /// The note and the size of its entry.
    #[inline(always)]
    pub fn measure(&self, operands: usize, roaming: bool) -> (u32, usize) {
        let careful = roaming || self.chore || self.extras.is_some();
        let flags = if careful { CAREFUL } else { 0 }
            | if self.chore { CHORE } else { 0 }
            | if roaming { ROAMING } else { 0 };
        let bytes = size_of::<Header>()
            + operands * size_of::<Operand>()
            + self.payload.vtable.bytes
            + self.extras.as_ref().map_or(0, |_| size_of::<Extras>());
        ((operands as u32) << NOTE_BITS | flags, bytes)
    }

    /// # Safety
    ///
    /// `at` has the room that [`measure`](Self::measure) gave for these operands.
    #[inline(always)]
    pub unsafe fn write(self, at: *mut u8, operands: impl Iterator<Item = Operand>) {
        let Draft { payload: Erased { vtable, bytes, .. }, extras, .. } = self;
        // SAFETY: the caller's promise. The payload is moved, and its holder consumed.
        unsafe {
            let mut next = at.cast::<Header>().add(1).cast::<Operand>();
            for operand in operands {
                next.write(operand);
                next = next.add(1);
            }
            next.cast::<u8>().copy_from_nonoverlapping(bytes, vtable.bytes);
            let extras =
                extras.map(|extras| Kept::new(next.cast::<u8>().add(vtable.bytes), extras));
            at.cast::<Header>().write(Header { vtable, extras });
        }
    }

    /// The same, with a copy of each operand's geometry, since a task may outlive its views.
    ///
    /// # Safety
    ///
    /// `at` has the `measured` room, and after it room for the geometries.
    #[inline(always)]
    pub unsafe fn write_strided(
        self,
        (at, measured): (*mut u8, usize),
        operands: impl Iterator<Item = Operand>,
    ) {
        let mut next = at.wrapping_add(measured).cast::<Geometry>();
        let own = |operand: Operand| {
            let Some(&geometry) = operand.geometry() else { return operand };
            let copy = next;
            next = next.wrapping_add(1);
            // SAFETY: the caller's promise. The copy lasts as long as the record.
            unsafe {
                copy.write(geometry);
                operand.with_geometry(copy)
            }
        };
        // SAFETY: the caller's promise.
        unsafe { self.write(at, operands.map(own)) }
    }
}

/// The record of a task that the holder owns.
#[derive(Clone, Copy)]
pub struct Record {
    header: *mut Header,
    note: u32,
}

impl Record {
    #[inline(always)]
    pub fn of(task: Taken<'_>) -> Record {
        // SAFETY: an owned task is unfinished.
        let (note, body) = unsafe { Entry::of(task).body() };
        Record { header: body.cast(), note }
    }

    /// One that lies outside the log.
    ///
    /// # Safety
    ///
    /// A draft with this note has been written at `body`, and the holder owns it.
    pub unsafe fn at(body: *mut u8, note: u32) -> Record {
        Record { header: body.cast(), note }
    }

    #[inline(always)]
    pub fn is_careful(self) -> bool {
        self.note & CAREFUL != 0
    }

    pub fn may_roam(self) -> bool {
        self.note & ROAMING != 0
    }

    pub fn is_chore(self) -> bool {
        self.note & CHORE != 0
    }

    #[inline(always)]
    pub fn vtable(self) -> &'static VTable {
        // SAFETY: `Draft::write` wrote the header.
        unsafe { (*self.header).vtable }
    }

    #[inline(always)]
    pub fn operands(&self) -> &[Operand] {
        // SAFETY: `Draft::write` wrote that many after the header.
        unsafe { std::slice::from_raw_parts(self.header.add(1).cast(), self.operand_count()) }
    }

    #[inline(always)]
    fn operand_count(self) -> usize {
        (self.note >> NOTE_BITS) as usize
    }

    #[inline(always)]
    pub fn payload(self) -> *mut u8 {
        self.header.wrapping_add(1).cast::<Operand>().wrapping_add(self.operand_count()).cast()
    }

    pub fn take_extras(self) -> Option<Kept> {
        // SAFETY: only the owner touches the header, and no reference to it outlives a call.
        unsafe { (*self.header).extras.take() }
    }

    /// Moves the extras to `room`. Taking them where they lie would write to lines that the
    /// launcher's core still has, and wait for it to give them up.
    ///
    /// # Safety
    ///
    /// Nothing reads the record's extras again, and `room` outlives the result.
    #[inline(always)]
    pub unsafe fn copy_out_extras(self, room: &mut MaybeUninit<Extras>) -> Option<Kept> {
        // SAFETY: as in `take_extras`, and the caller's promise.
        unsafe { (*self.header).extras.as_ref().map(|kept| Kept::moved(room.as_mut_ptr(), kept)) }
    }

    /// # Safety
    ///
    /// It is called once for a task.
    #[inline(always)]
    pub unsafe fn take_ties(self) -> Option<Ties> {
        // SAFETY: the launcher wrote them after the arguments, and the caller's promise.
        let read = || unsafe { self.payload().add(self.vtable().bytes).cast::<Ties>().read() };
        (self.note & TIED == TIED).then(read)
    }

    pub fn put_extras(self, extras: Option<Kept>) {
        // SAFETY: as in `take_extras`.
        unsafe { (*self.header).extras = extras }
    }

    /// Notes that its predecessors are done, and gives its priority.
    #[inline]
    pub fn note_ready(self) -> i32 {
        // SAFETY: as in `take_extras`.
        let extras = self.is_careful().then(|| unsafe { (*self.header).extras.as_deref_mut() });
        extras.flatten().map_or(if self.note & ERRAND == 0 { 0 } else { i32::MAX }, |extras| {
            if extras.timed {
                extras.ready.get_or_insert_with(Instant::now);
            }
            extras.priority
        })
    }
}
