//! An `#[each]` buffer in a kernel that has a group.

use core::cell::Cell;
use core::marker::PhantomData;
use core::ops::Index;
use core::ptr;

use crate::grid::chunk;
use crate::{Member, Order, RawStrided};

/// An `#[each]` buffer in a kernel with a [`Group`](crate::Group). Inside a phase, `buffer[item]`
/// is that item's own part, with no bounds check:
///
/// | Parameter | `buffer[item]` |
/// | --- | --- |
/// | `#[each] Each<&T>` | `T` |
/// | `#[each] Each<&mut T>` | [`Cell<T>`] |
/// | `#[each(chunk = n)] Each<&[T]>` | `[T]` |
/// | `#[each(chunk = n)] Each<&mut [T]>` | `[Cell<T>]` |
pub struct Each<R> {
    elements: *mut [()],
    chunk: usize,
    /// Whether no chunk of this group is short.
    full: bool,
    /// For a matrix or a volume, its strides along the axes of the grid.
    steps: Option<[usize; 3]>,
    lent: PhantomData<R>,
}

// SAFETY: a shared reference reaches an element only with its item, which is on one thread.
unsafe impl<R: Send> Sync for Each<R> {}

/// One of the four references in the table of [`Each`].
pub trait Reference {
    type Element;
}

impl<R: Reference> Each<R> {
    /// A view of `elements`, of which each item has `chunk`, or perhaps fewer for the last.
    ///
    /// # Safety
    /// The elements are valid for references like `R` while the view lives, and every item of
    /// `group`'s grid has one. The view is used only in that group.
    #[inline(always)]
    pub unsafe fn new<const X: usize, const Y: usize, const Z: usize>(
        group: &crate::Group<'_, X, Y, Z>,
        elements: *mut [R::Element],
        chunk: usize,
    ) -> Self {
        let full = group.grid().items().saturating_mul(chunk) <= elements.len();
        Each { elements: elements as *mut [()], chunk, full, steps: None, lent: PhantomData }
    }

    /// # Safety
    /// As for [`new`](Self::new). `R` is a reference to one element, and the grid has the view's
    /// extents, with x along the lines of `order`.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn strided<const N: usize>(view: RawStrided<R::Element, N>, order: Order) -> Self {
        let elements = ptr::slice_from_raw_parts_mut(view.first.cast(), 0);
        Each { elements, chunk: 1, full: true, steps: Some(view.steps(order)), lent: PhantomData }
    }

    #[inline(always)]
    fn element<T>(&self, item: &Member) -> *mut T {
        let place = match self.steps {
            Some(steps) => item.place_among(steps),
            None => item.index(),
        };
        // SAFETY: every item has an element.
        unsafe { self.elements.cast::<T>().add(place) }
    }

    #[inline(always)]
    fn part<T>(&self, item: &Member) -> *mut [T] {
        let part = chunk(item.index(), self.chunk, self.elements.len());
        let len = if self.full { self.chunk } else { part.end - part.start };
        // SAFETY: every item has an element.
        ptr::slice_from_raw_parts_mut(unsafe { self.elements.cast::<T>().add(part.start) }, len)
    }
}

macro_rules! index {
    ($($reference:ty => $output:ty, $find:ident;)*) => {$(
        impl<T> Reference for $reference {
            type Element = T;
        }

        impl<T> Index<&Member> for Each<$reference> {
            type Output = $output;

            #[inline(always)]
            fn index(&self, item: &Member) -> &$output {
                // SAFETY: the part is this item's, and a `Cell` has the layout of its value.
                unsafe { &*(self.$find::<T>(item) as *const $output) }
            }
        }
    )*};
}

index! {
    &T => T, element;
    &mut T => Cell<T>, element;
    &[T] => [T], part;
    &mut [T] => [Cell<T>], part;
}
