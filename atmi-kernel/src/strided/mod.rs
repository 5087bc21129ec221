//! Matrices and volumes, as a body sees them.

#[cfg(feature = "ndarray")]
mod array;
mod exclusive;
#[expect(missing_docs, reason = "`Geometry` is for the runtime and generated code")]
mod geometry;
mod raw;
mod shape;
mod shared;

pub use exclusive::{MatrixMut, StridedMut, VolumeMut};
pub use geometry::{Geometry, Order};
pub use raw::RawStrided;
pub use shape::Shape;
pub use shared::{MatrixRef, StridedRef, VolumeRef};

/// What the shared and the exclusive view do alike.
macro_rules! impl_shape_and_index {
    ($view:ident) => {
        impl<T, const N: usize> core::ops::Deref for $view<'_, T, N> {
            type Target = Shape<N>;

            #[inline(always)]
            fn deref(&self) -> &Shape<N> {
                &self.raw.shape
            }
        }

        impl<T, I: Into<[usize; N]>, const N: usize> core::ops::Index<I> for $view<'_, T, N> {
            type Output = T;

            #[inline(always)]
            #[track_caller]
            fn index(&self, index: I) -> &T {
                // SAFETY: it is one of the elements.
                unsafe { &*self.raw.at(index.into()) }
            }
        }
    };
}
use impl_shape_and_index;
