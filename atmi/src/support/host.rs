//! The rules for `cuda = host_fn`, in the manner of `rules`.

use std::error::Error as StdError;
use std::fmt::Display;

use atmi_rt::cuda::Queue;
use atmi_rt::stub::{HostFunction, Views, body_error};

/// Gives the closure its signature.
#[inline(always)]
pub fn host_function(
    call: impl FnOnce(&mut Queue<'_>, &Views) -> atmi_rt::Result<()> + Send + 'static,
) -> HostFunction {
    Box::new(call)
}

#[diagnostic::on_unimplemented(
    message = "a host function cannot return `{Self}`",
    label = "not `()`, or `Result<(), E>` with an `E` that converts to `Box<dyn Error + Send + Sync>`"
)]
pub trait HostResult {
    fn settle(self) -> atmi_rt::Result<()>;
}

#[diagnostic::do_not_recommend]
impl HostResult for () {
    fn settle(self) -> atmi_rt::Result<()> {
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<E: Into<Box<dyn StdError + Send + Sync>>> HostResult for Result<(), E> {
    fn settle(self) -> atmi_rt::Result<()> {
        self.map_err(body_error)
    }
}

#[diagnostic::on_unimplemented(
    message = "the test of `when` cannot return `{Self}`",
    label = "not a `Result` whose error is `Display`",
    note = "the error says why the host function does not apply, which is reported"
)]
pub trait Applies {
    fn reason(self) -> Result<(), String>;
}

#[diagnostic::do_not_recommend]
impl<T, E: Display> Applies for Result<T, E> {
    fn reason(self) -> Result<(), String> {
        self.map(drop).map_err(|why| why.to_string())
    }
}
