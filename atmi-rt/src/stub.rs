//! What the code that `#[atmi::kernel]` generates calls. Not for users.

pub use crate::cuda::{call::HostFunction, views::Views};
pub use crate::gpu::code::arguments::Encoder;
pub use crate::gpu::placement::split::{Division, Unit};
pub use crate::task::kernel::call::{Binding, Call, Each, Env, Mode, Repeat};
pub use crate::task::kernel::{Form, GpuCode, Kernel, Listed};
pub use {bytemuck, inventory};

use crate::{Error, Launch, Result, Task};
use atmi_kernel::{Order, Shape};

/// Starts a launch.
///
/// # Safety
///
/// `bindings` must be the buffer arguments that `call` expects: in its order, with its element
/// types, and with the access that it makes.
#[inline(always)]
pub unsafe fn prepare<'a, C: Call, const N: usize>(
    call: C,
    bindings: [Binding<'a>; N],
) -> Launch<'a, C, [Binding<'a>; N]> {
    Launch::new(call, bindings)
}

/// The error of a `requires` that does not hold.
#[cold]
pub fn unmet_requirement(kernel: &Kernel, expression: &str) -> Error {
    kernel.refusal(format_args!("it requires `{expression}`, which these arguments do not meet"))
}

/// The error of a `#[len]` that does not fit.
#[cold]
pub fn length_too_large(
    kernel: &Kernel,
    parameter: &str,
    buffer: &str,
    length: usize,
    type_name: &str,
) -> Error {
    kernel.refusal(format_args!(
        "`{buffer}` has {length} elements, which does not fit `{parameter}: {type_name}`; \
         widen that type, or launch on slices"
    ))
}

/// The error of a `#[rows]` or its like that does not fit.
#[cold]
pub fn measure_too_large(kernel: &Kernel, parameter: &str, value: usize, type_name: &str) -> Error {
    kernel.refusal(format_args!("{value} does not fit `{parameter}: {type_name}`; widen that type"))
}

/// The error of a view that is not in `order`, or has gaps that GPU code is not told of.
#[cold]
pub fn wrong_layout<const N: usize>(
    kernel: &Kernel,
    name: &str,
    view: &Shape<N>,
    order: Order,
) -> Error {
    let problem = match view.is_in(order) {
        true => "GPU code is not told of its gaps; add a `#[stride(..)]` parameter".into(),
        false => format!("must be in `Order::{order:?}`; copy it to a view that is"),
    };
    kernel.refusal(format_args!("`{name}` is {view:?}, and {problem}"))
}

/// The error of a `fallible` body. One that the runtime gave it keeps its kind and its cause.
#[cold]
pub fn body_error(error: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    match error.into().downcast::<Error>() {
        Ok(ours) => ours.unseen(),
        Err(theirs) => Error::failed("a kernel", theirs),
    }
}

/// The value of a `#[future]` argument, for the CPU.
pub fn take_future<T: 'static>(task: Task<T>) -> Result<T> {
    // A simulated device runs a kernel before its predecessors there are marked as done, and all
    // of those return `()`.
    match (&mut Some(()) as &mut dyn std::any::Any).downcast_mut::<Option<T>>() {
        Some(unit) => Ok(unit.take().expect("it was just made")),
        None => task.finished(),
    }
}

/// The value of a `#[future]` argument, for a GPU.
pub fn peek_future<T: bytemuck::Pod>(task: &Task<T>) -> T {
    task.peek()
}
