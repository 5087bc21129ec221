//! A call's by-value arguments, kept outside the log so that they can be launched many times.

use super::Operand;
use super::stored::{Erased, VTable};
use crate::error::{Error, Result};
use crate::task::kernel::Kernel;
use smallvec::SmallVec;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

type Words = SmallVec<[MaybeUninit<u64>; 6]>;

/// Owns a [`Stored`](super::stored::Stored) of any type.
pub struct Original {
    pub vtable: &'static VTable,
    words: Words,
}

impl Original {
    /// # Safety
    ///
    /// `fill` writes a call of that type, or unwinds.
    unsafe fn filled(vtable: &'static VTable, fill: impl FnOnce(*mut u8)) -> Original {
        let mut words = Words::from_elem(MaybeUninit::uninit(), vtable.bytes / 8);
        fill(words.as_mut_ptr().cast());
        Original { vtable, words }
    }

    pub fn new(Erased { vtable, bytes, .. }: Erased<'_>) -> Original {
        // SAFETY: this moves the call, and consumes its holder.
        unsafe { Self::filled(vtable, |to| to.copy_from_nonoverlapping(bytes, vtable.bytes)) }
    }

    /// For the functions of the vtable that only read.
    pub fn payload(&self) -> *mut u8 {
        self.words.as_ptr().cast_mut().cast()
    }

    pub fn words(&self) -> &[MaybeUninit<u64>] {
        &self.words
    }

    pub fn kernel(&self) -> &Kernel {
        // SAFETY: it has not been consumed.
        unsafe { &*(self.vtable.kernel)(self.payload()) }
    }

    /// # Safety
    ///
    /// `payload` is a call of that type, which has not been consumed.
    pub unsafe fn copy_of(vtable: &'static VTable, payload: *mut u8) -> Original {
        let duplicate = vtable.duplicate.expect("only a call that can be repeated is copied");
        // SAFETY: the caller's promise, and the function writes a call of the same type.
        unsafe { Self::filled(vtable, |to| duplicate(payload, to)) }
    }

    /// Makes the lengths that it carries those of these buffers.
    pub fn shorten(&mut self, operands: &[Operand]) {
        // SAFETY: it owns the call.
        unsafe { (self.vtable.shorten)(self.words.as_mut_ptr().cast(), &|it| operands[it].len()) }
    }

    /// Clones the arguments. The copy's result goes nowhere.
    pub fn duplicate(&self) -> Result<Original> {
        // SAFETY: it has not been consumed.
        let copy = || unsafe { Self::copy_of(self.vtable, self.payload()) };
        catch_unwind(AssertUnwindSafe(copy)).map_err(|panic| {
            Error::panicked(&format!("cloning the arguments of `{}`", self.kernel().name), panic)
        })
    }

    /// Hands the call over, to be moved into the log or discarded.
    pub fn give<R>(mut self, take: impl FnOnce(Erased<'_>) -> R) -> R {
        let (vtable, mut words) = (self.vtable, std::mem::take(&mut self.words));
        std::mem::forget(self);
        // SAFETY: the words hold a call of that type, which nothing else drops.
        take(unsafe { Erased::new(vtable, &mut words) })
    }
}

impl Drop for Original {
    fn drop(&mut self) {
        // SAFETY: it owns the call.
        unsafe { (self.vtable.discard)(self.words.as_mut_ptr().cast()) }
    }
}
