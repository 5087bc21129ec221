//! What `Call::run` needs. References last only as long as the borrow of `Env`, so the compiler
//! refuses a body that keeps one, however its signature hides that.

use std::convert::Infallible;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use atmi_kernel::{Each, Global, Local, Scatter, StridedMut, StridedRef};
use atmi_rt::stub::Env;
use atmi_rt::{Error, Result};

/// # Safety
/// Binding `buffer` holds `T`s.
#[inline(always)]
pub unsafe fn slice<'a, T>(env: &'a Env<'_>, buffer: usize) -> &'a [T] {
    // SAFETY: the runtime lends the buffer to this task, and no binding that overlaps it writes.
    unsafe { &*env.slice(buffer) }
}

/// # Safety
/// Binding `buffer` holds `T`s, is for writing, and is borrowed only once.
#[inline(always)]
#[expect(clippy::mut_from_ref, reason = "the caller borrows it once")]
pub unsafe fn slice_mut<'a, T>(env: &'a Env<'_>, buffer: usize) -> &'a mut [T] {
    // SAFETY: the runtime lends the buffer to this task alone, and no other binding overlaps it.
    unsafe { &mut *env.slice(buffer) }
}

/// # Safety
/// The call has `SCRATCH`, which is borrowed only once.
#[inline(always)]
#[expect(clippy::mut_from_ref, reason = "the caller borrows it once")]
pub unsafe fn scratch<'a>(env: &'a Env<'_>) -> &'a mut [u8] {
    // SAFETY: the scratch buffer is this task's own.
    unsafe { &mut *env.scratch() }
}

/// Runs a part of a task beside other threads. This one may be waiting inside another task, which
/// it runs alone.
#[inline(always)]
pub fn in_company<R>(part: impl FnOnce() -> R) -> R {
    // SAFETY: it claims nothing.
    unsafe { atmi_kernel::cpu::run_marked(false, part) }
}

/// Calls `body` on disjoint ranges that cover `0..units`.
#[inline(always)]
pub fn spread(
    env: &Env<'_>,
    units: usize,
    body: impl Fn(Range<usize>) -> std::result::Result<(), Infallible> + Sync,
) -> Result<()> {
    env.spread(units, &|range| {
        let Ok(()) = in_company(|| body(range));
    });
    Ok(())
}

/// The same, and gives the error of the lowest range, which is the one that a serial loop meets.
pub fn spread_fallible(
    env: &Env<'_>,
    units: usize,
    body: impl Fn(Range<usize>) -> Result<()> + Sync,
) -> Result<()> {
    let lowest = Mutex::new(None::<(usize, Error)>);
    env.spread(units, &|range| {
        let start = range.start;
        if let Err(error) = in_company(|| body(range)) {
            let mut lowest = lowest.lock().unwrap_or_else(PoisonError::into_inner);
            if lowest.as_ref().is_none_or(|(other, _)| start < *other) {
                *lowest = Some((start, error));
            }
        }
    });
    let lowest = lowest.into_inner().unwrap_or_else(PoisonError::into_inner);
    lowest.map_or(Ok(()), |(_, error)| Err(error))
}

/// Gives `view` back, and compiles only if that ends before the borrow of `lease` does.
#[inline(always)]
pub fn lent<'a, V: Lent<'a>>(_lease: &'a impl Sized, view: V) -> V {
    view
}

pub trait Lent<'a> {}

impl<'a, T: ?Sized> Lent<'a> for &'a T {}
impl<'a, T: ?Sized> Lent<'a> for &'a mut T {}
impl<'a, R: Lent<'a>> Lent<'a> for Each<R> {}
impl<'a, T: ?Sized> Lent<'a> for Local<'a, T> {}
impl<'a, T> Lent<'a> for Scatter<'a, T> {}
impl<'a, T> Lent<'a> for Global<'a, T> {}
impl<'a, T, const N: usize> Lent<'a> for StridedRef<'a, T, N> {}
impl<'a, T, const N: usize> Lent<'a> for StridedMut<'a, T, N> {}
