//! The language's rules about types, each as a trait whose error message states the rule.
//!
//! Generated code names them as `<T as Rule>::item`, so that the error underlines the user's `T`,
//! and is reported once however often it occurs. Those that `unsafe` code relies on are `unsafe`
//! to implement, for a type that breaks the rule.

use std::error::Error as StdError;

use atmi_rt::stub::{Encoder, body_error, peek_future};
use atmi_rt::{Result, Task};
use bytemuck::Pod;

/// # Safety
/// The type is `Send + 'static`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot move between a task and its caller",
    label = "not `Send`",
    note = "a task runs on another thread, so its arguments and its result are `Send + 'static`"
)]
pub unsafe trait Owned {
    const CHECK: () = ();
}

#[diagnostic::do_not_recommend]
// SAFETY: the bound is the rule.
unsafe impl<T: Send + 'static> Owned for T {}

#[diagnostic::on_unimplemented(
    message = "a buffer cannot hold `{Self}`",
    label = "not `Send + Sync`",
    note = "tasks on several threads use a buffer, so its elements are `Send + Sync + 'static`"
)]
pub trait Element {
    const CHECK: () = ();
}

#[diagnostic::do_not_recommend]
impl<T: Send + Sync + 'static> Element for T {}

#[diagnostic::on_unimplemented(
    message = "an `#[out]` buffer cannot hold `{Self}`",
    label = "not `Pod`",
    note = "the body may find any bytes in an `#[out]` buffer; remove `#[out]` to keep the old values"
)]
pub trait Overwritable {
    const CHECK: () = ();
}

#[diagnostic::do_not_recommend]
impl<T: Pod> Overwritable for T {}

/// # Safety
/// The type is `Pod`.
#[diagnostic::on_unimplemented(
    message = "work-items cannot share `{Self}`",
    label = "not `Pod`",
    note = "memory that several items write may hold any bytes: use numbers, arrays, and `#[repr(C)]` structs of them that derive `Pod`"
)]
pub unsafe trait Sharable {
    const CHECK: () = ();
}

#[diagnostic::do_not_recommend]
// SAFETY: the bound is the rule.
unsafe impl<T: Pod> Sharable for T {}

/// # Safety
/// The type is `Pod`, and is encoded as its own bytes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot go to a GPU",
    label = "not `Pod`",
    note = "a GPU gets plain bytes: numbers, arrays, and `#[repr(C)]` structs of them that derive `Pod`",
    note = "pass a `bool` as an integer, and a `Vec` or a reference as a buffer"
)]
pub unsafe trait GpuData: Sized {
    const CHECK: () = ();
    const SIZE: usize = size_of::<Self>();
    fn encode(&self, encoder: &mut Encoder<'_>);
    fn encode_constant(&self, encoder: &mut Encoder<'_>);
    fn peek(task: &Task<Self>) -> Self;
}

#[diagnostic::do_not_recommend]
// SAFETY: the bound is the rule.
unsafe impl<T: Pod> GpuData for T {
    #[inline]
    fn encode(&self, encoder: &mut Encoder<'_>) {
        encoder.value(self);
    }

    fn encode_constant(&self, encoder: &mut Encoder<'_>) {
        encoder.constant(self);
    }

    #[inline]
    fn peek(task: &Task<T>) -> T {
        peek_future(task)
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be given to a host function, or be a field of `Args`",
    label = "not `Copy`",
    note = "each value there is copied; pass a `Vec` or a reference as a buffer"
)]
pub trait Copied: Sized {
    const CHECK: () = ();
    fn copy(&self) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Copy> Copied for T {
    #[inline(always)]
    fn copy(&self) -> T {
        *self
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be given to every work-item",
    label = "not `Clone + Sync`",
    note = "this body runs for each work-item, on several threads, and each run gets a clone"
)]
pub trait Repeated: Sized {
    const CHECK: () = ();
    fn share(&self) -> Shared<'_, Self>;
    fn repeat(&self) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Clone + Sync> Repeated for T {
    #[inline(always)]
    fn share(&self) -> Shared<'_, T> {
        Shared(self)
    }

    #[inline(always)]
    fn repeat(&self) -> T {
        self.clone()
    }
}

/// A reference whose `Sync` has been checked already.
pub struct Shared<'a, T>(&'a T);

// SAFETY: only `Repeated::share` makes one, for a `T` that is `Sync`.
unsafe impl<T> Sync for Shared<'_, T> {}

impl<T> Shared<'_, T> {
    #[inline(always)]
    pub fn get(&self) -> &T {
        self.0
    }
}

#[diagnostic::on_unimplemented(message = "a `fallible` kernel returns a `Result`, not `{Self}`")]
pub trait IsResult {
    type Value;
}

#[diagnostic::do_not_recommend]
impl<T, E> IsResult for std::result::Result<T, E> {
    type Value = T;
}

#[diagnostic::on_unimplemented(
    message = "this `fallible` kernel cannot return `{Self}`",
    label = "not `Result<{T}, E>`, with an `E` that converts to `Box<dyn Error + Send + Sync>`"
)]
pub trait Fallible<T> {
    fn settle(self) -> Result<T>;
}

#[diagnostic::do_not_recommend]
impl<T, E: Into<Box<dyn StdError + Send + Sync>>> Fallible<T> for std::result::Result<T, E> {
    #[inline(always)]
    fn settle(self) -> Result<T> {
        self.map_err(body_error)
    }
}

/// A parameter's type, which the macro recognised by its spelling, takes what the runtime gives.
#[diagnostic::on_unimplemented(
    message = "this parameter is given `{T}`, and cannot be `{Self}`",
    label = "another type",
    note = "to pass a type of your own that is named `Item` or `Context`, write `self::` before it"
)]
pub trait Given<T> {
    fn accept(given: T) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T> Given<T> for T {
    #[inline(always)]
    fn accept(given: T) -> T {
        given
    }
}
