//! What a stub checks of its arguments. The first failure is kept for the launch to return.

use std::cell::OnceCell;

use atmi_kernel::{Dims, Order};
use atmi_rt::Error;
use atmi_rt::stub::{Kernel, length_too_large, measure_too_large, unmet_requirement, wrong_layout};

pub struct Checks {
    kernel: &'static Kernel,
    error: OnceCell<Error>,
}

impl Checks {
    #[inline(always)]
    pub fn new(kernel: &'static Kernel) -> Self {
        Checks { kernel, error: OnceCell::new() }
    }

    #[inline(always)]
    pub fn passed(&self) -> bool {
        self.error.get().is_none()
    }

    #[inline(always)]
    pub fn into_error(self) -> Option<Error> {
        self.error.into_inner()
    }

    #[inline(always)]
    pub fn require(&self, holds: bool, expression: &str) {
        if !holds {
            self.fail(unmet_requirement(self.kernel, expression));
        }
    }

    /// Requires the view `name` to be in `order` and, if `packed`, to have no gaps.
    #[inline(always)]
    pub fn order<const N: usize>(
        &self,
        view: &atmi_kernel::Shape<N>,
        name: &str,
        order: Order,
        packed: bool,
    ) {
        if !view.is_in(order) || packed && !view.0.is_packed(order) {
            self.fail(wrong_layout(self.kernel, name, view, order));
        }
    }

    /// The value of `option = expression`.
    #[inline(always)]
    pub fn size(&self, value: impl Integer, option: &str, expression: &str) -> usize {
        value.to_usize().unwrap_or_else(|| {
            self.fail(not_a_size(self.kernel, option, expression));
            1
        })
    }

    /// The value of `option = expression`.
    #[inline(always)]
    pub fn shape(&self, value: impl Shape, option: &str, expression: &str) -> Dims {
        value.to_dims().unwrap_or_else(|| {
            self.fail(not_a_size(self.kernel, option, expression));
            1.into()
        })
    }

    #[inline(always)]
    fn fail(&self, error: Error) {
        let _later_one = self.error.set(error);
    }
}

#[cold]
fn not_a_size(kernel: &Kernel, option: &str, expression: &str) -> Error {
    unmet_requirement(kernel, &format!("0 <= {expression} <= usize::MAX, for its {option}"))
}

/// # Safety
/// Up to its limit, it keeps the value, since GPU code takes its bounds from that.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot hold a length, an offset or a size",
    label = "not an integer type"
)]
pub unsafe trait Integer: Copy {
    /// The largest `usize` that fits.
    const LIMIT: usize;

    fn truncate(value: usize) -> Self;

    fn to_usize(self) -> Option<usize>;

    /// The value of `#[rows(view)] parameter` and its like.
    #[inline(always)]
    fn measure(checks: &Checks, parameter: &str, value: usize) -> Self {
        if value > Self::LIMIT {
            let type_name = std::any::type_name::<Self>();
            checks.fail(measure_too_large(checks.kernel, parameter, value, type_name));
        }
        Self::truncate(value)
    }

    /// The value of `#[len(buffer)] parameter`.
    #[inline(always)]
    fn length(checks: &Checks, parameter: &str, buffer: &str, length: usize) -> Self {
        if length > Self::LIMIT {
            let type_name = std::any::type_name::<Self>();
            checks.fail(length_too_large(checks.kernel, parameter, buffer, length, type_name));
        }
        Self::truncate(length)
    }
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        // SAFETY: the limit is the type's own.
        unsafe impl Integer for $ty {
            const LIMIT: usize =
                if <$ty>::MAX as u128 > usize::MAX as u128 { usize::MAX } else { <$ty>::MAX as usize };

            #[inline(always)]
            fn truncate(value: usize) -> Self {
                value as $ty
            }

            #[inline(always)]
            fn to_usize(self) -> Option<usize> {
                self.try_into().ok()
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not the shape of a grid or a group",
    label = "not an integer, or an array of one to three"
)]
pub trait Shape {
    fn to_dims(self) -> Option<Dims>;
}

#[diagnostic::do_not_recommend]
impl Shape for Dims {
    #[inline(always)]
    fn to_dims(self) -> Option<Dims> {
        Some(self)
    }
}

#[diagnostic::do_not_recommend]
impl<I: Integer> Shape for I {
    #[inline(always)]
    fn to_dims(self) -> Option<Dims> {
        [self].to_dims()
    }
}

#[diagnostic::do_not_recommend]
impl<I: Integer, const N: usize> Shape for [I; N] {
    #[inline(always)]
    fn to_dims(self) -> Option<Dims> {
        let mut sizes = [0; N];
        for (size, extent) in sizes.iter_mut().zip(self) {
            *size = extent.to_usize()?;
        }
        Some(sizes.into())
    }
}
