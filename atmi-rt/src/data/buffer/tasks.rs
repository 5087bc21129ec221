//! Reading, writing, copying and filling a buffer, as tasks.

use super::{RawView, View};
use crate::error::Result;
use crate::gpu::code::arguments::Encoder;
use crate::task::kernel::call::{Binding, Call, Each, Env, Mode, Repeat};
use crate::task::kernel::{Kernel, OnGpu};
use crate::task::launch::Launch;
use bytemuck::Pod;
use std::borrow::Cow::Borrowed;

pub(in crate::data) static READ: Kernel = Kernel::new("to_vec", &["self"], true, &[]);
static WRITE: Kernel = Kernel::new("assign", &["self"], true, &[]);
pub(in crate::data) static COPY: Kernel =
    Kernel::with(Borrowed("copy_from"), &["source", "self"], true, true, OnGpu::Copy);
pub(in crate::data) static FILL: Kernel =
    Kernel::with(Borrowed("fill"), &["self"], true, true, OnGpu::Fill);
static PREFETCH: Kernel =
    Kernel::with(Borrowed("prefetch"), &["self"], true, true, OnGpu::Prefetch);

/// One of the kernels above, with the value that a GPU needs and the body for the CPU.
pub(in crate::data) struct Transfer<V, F>(pub &'static Kernel, pub V, pub F);

// SAFETY: each body below keeps to its bindings, and those that a GPU can run ask for `Pod`.
unsafe impl<V, R, F> Call for Transfer<V, F>
where
    V: Pod + Send,
    R: Send + 'static,
    F: FnOnce(&Env<'_>) -> R + Send + 'static,
{
    type Output = R;
    const PER_ITEM: bool = false;
    const KNOWS_LENGTH: bool = true;
    // The bodies below hold nothing, a `Pod` value, or a `Vec`.
    const REPEAT: Repeat = match std::mem::needs_drop::<F>() {
        false => Repeat::Copy,
        true => Repeat::Never("it gives its elements away; use `copy_from`"),
    };

    fn kernel(&self) -> &Kernel {
        self.0
    }

    unsafe fn run(self, env: &Env<'_>) -> Result<R> {
        Ok((self.2)(env))
    }

    fn encode(&self, encoder: &mut Encoder<'_>) {
        encoder.value(&self.1);
    }
}

/// The caller sees to it that only `Pod` elements go to a GPU.
pub fn prefetch(view: &RawView) -> Launch<'_, impl Call<Output = ()>, [Binding<'_>; 1]> {
    Launch::new(
        Transfer(&PREFETCH, (), |_: &Env<'_>| ()),
        [Binding { view, mode: Mode::Read, each: Each::No }],
    )
}

fn same_length<'a, C: Call, B: AsRef<[Binding<'a>]>>(
    launch: Launch<'a, C, B>,
    kernel: &Kernel,
    (from, to): (usize, usize),
) -> Launch<'a, C, B> {
    if from == to {
        return launch;
    }
    launch.refuse(
        kernel
            .refusal(format_args!("the source has {from} elements and the buffer {to}; slice one")),
    )
}

impl<T: Send + Sync + 'static> View<'_, T> {
    fn bind(&self, mode: Mode) -> Binding<'_> {
        Binding::new(self, mode, Each::No)
    }

    /// A task whose result is a copy of the elements.
    pub fn to_vec(&self) -> Launch<'_, impl Call<Output = Vec<T>>, [Binding<'_>; 1]>
    where
        T: Clone,
    {
        // SAFETY: the task may read them.
        let body = |env: &Env<'_>| unsafe { &*env.slice::<T>(0) }.to_vec();
        Launch::new(Transfer(&READ, (), body), [self.bind(Mode::Read)])
    }

    /// A task that replaces the elements by as many others.
    pub fn assign(
        &self,
        mut elements: Vec<T>,
    ) -> Launch<'_, impl Call<Output = ()>, [Binding<'_>; 1]> {
        let lengths = (elements.len(), self.len());
        // SAFETY: the task may write them.
        let body =
            move |env: &Env<'_>| unsafe { &mut *env.slice(0) }.swap_with_slice(&mut elements);
        same_length(
            Launch::new(Transfer(&WRITE, (), body), [self.bind(Mode::Overwrite)]),
            &WRITE,
            lengths,
        )
    }
}

impl<T: Pod + Send + Sync> View<'_, T> {
    /// A task that copies a buffer of the same length, which does not overlap this one.
    pub fn copy_from<'a>(
        &'a self,
        source: &'a View<'_, T>,
    ) -> Launch<'a, impl Call<Output = ()>, [Binding<'a>; 2]> {
        // SAFETY: the task may read the first and write the second.
        let body = |env: &Env<'_>| unsafe { (*env.slice::<T>(1)).copy_from_slice(&*env.slice(0)) };
        let bindings = [source.bind(Mode::Read), self.bind(Mode::Overwrite)];
        same_length(
            Launch::new(Transfer(&COPY, (), body), bindings),
            &COPY,
            (source.len(), self.len()),
        )
    }

    /// A task that sets every element to `value`.
    pub fn fill(&self, value: T) -> Launch<'_, impl Call<Output = ()>, [Binding<'_>; 1]> {
        // SAFETY: the task may write them.
        let body = move |env: &Env<'_>| unsafe { &mut *env.slice(0) }.fill(value);
        Launch::new(Transfer(&FILL, value, body), [self.bind(Mode::Overwrite)])
    }

    /// A task that only brings the elements to the place that it is launched [`on`](Launch::on).
    pub fn prefetch(&self) -> Launch<'_, impl Call<Output = ()>, [Binding<'_>; 1]> {
        prefetch(&self.raw)
    }
}
