//! Reading, copying and filling a matrix or a volume, as tasks.

use super::Strided;
use crate::data::buffer::tasks::{COPY, FILL, READ, Transfer, prefetch};
use crate::task::kernel::Kernel;
use crate::task::kernel::call::{Binding, Call, Each, Env, Mode};
use crate::task::launch::Launch;
use atmi_kernel::{Order, StridedMut, StridedRef};
use bytemuck::Pod;

/// A GPU's copies keep the sequence of the elements.
static REORDER: Kernel =
    Kernel::new("copy_from (to another order)", &["source", "self"], true, &[]);

impl<T: Send + Sync + 'static, const N: usize> Strided<'_, T, N> {
    fn bind(&self, mode: Mode) -> Binding<'_> {
        Binding::strided(self, mode, Each::No)
    }

    /// A task whose result is a copy of the elements, in that order.
    pub fn to_vec(&self, order: Order) -> Launch<'_, impl Call<Output = Vec<T>>, [Binding<'_>; 1]>
    where
        T: Clone,
    {
        let body = move |env: &Env<'_>| {
            // SAFETY: the task may read them.
            let view = unsafe { StridedRef::<T, N>::from_raw(env.strided(0)) };
            let mut elements = Vec::with_capacity(view.len());
            match view.is_in(order) {
                true => view.lines(order).for_each(|line| elements.extend_from_slice(line)),
                false => view.iter(order).for_each(|element| elements.push(element.clone())),
            }
            elements
        };
        Launch::new(Transfer(&READ, (), body), [self.bind(Mode::Read)])
    }
}

impl<T: Pod + Send + Sync, const N: usize> Strided<'_, T, N> {
    /// A task that copies a view with the same extents, which does not overlap this one. Between
    /// views in different orders, only the CPU can run it.
    pub fn copy_from<'a>(
        &'a self,
        source: &'a Strided<'_, T, N>,
    ) -> Launch<'a, impl Call<Output = ()>, [Binding<'a>; 2]> {
        // SAFETY: the task may read the first and write the second.
        let body = |env: &Env<'_>| unsafe {
            let source = StridedRef::<T, N>::from_raw(env.strided(0));
            StridedMut::from_raw(env.strided(1)).copy_from(source);
        };
        let (from, to) = (source.0.compact(), self.0.compact());
        let agrees = |axis: usize| to.extents[axis] == 1 || from.strides[axis] == to.strides[axis];
        let kernel = if self.is_empty() || (0..N).all(agrees) { &COPY } else { &REORDER };
        let bindings = [source.bind(Mode::Read), self.bind(Mode::Overwrite)];
        let launch = Launch::new(Transfer(kernel, (), body), bindings);
        if from.extents == to.extents {
            return launch;
        }
        launch.refuse(COPY.refusal(format_args!(
            "the source has the extents {:?} and this view {:?}; take a view of one",
            from.extents, to.extents
        )))
    }

    /// A task that sets every element to `value`.
    pub fn fill(&self, value: T) -> Launch<'_, impl Call<Output = ()>, [Binding<'_>; 1]> {
        let body = move |env: &Env<'_>| {
            // SAFETY: the task may write them.
            unsafe { StridedMut::<T, N>::from_raw(env.strided(0)) }.fill(value);
        };
        Launch::new(Transfer(&FILL, value, body), [self.bind(Mode::Overwrite)])
    }

    /// A task that only brings the elements to the place that it is launched [`on`](Launch::on).
    pub fn prefetch(&self) -> Launch<'_, impl Call<Output = ()>, [Binding<'_>; 1]> {
        prefetch(&self.raw)
    }
}
