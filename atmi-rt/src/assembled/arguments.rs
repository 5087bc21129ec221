//! The arguments of an assembled kernel, as its caller gives them and as a CPU body sees them.

use crate::data::buffer::{RawView, View};
use crate::task::kernel::call::{Env, Mode};
use atmi_kernel::{Grid, Item};
use bytemuck::Pod;
use std::cell::{Cell, OnceCell};

/// What an [`AssembledKernel`](super::AssembledKernel) takes at one position.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// A value of this many bytes.
    Value(usize),
    /// A buffer that it only reads.
    Read,
    /// A buffer that it reads and writes.
    Update,
    /// A buffer that it writes without reading.
    Overwrite,
}

impl Parameter {
    pub(super) fn mode(self) -> Option<Mode> {
        match self {
            Parameter::Value(_) => None,
            Parameter::Read => Some(Mode::Read),
            Parameter::Update => Some(Mode::Update),
            Parameter::Overwrite => Some(Mode::Overwrite),
        }
    }
}

/// One argument of a launch of an [`AssembledKernel`](super::AssembledKernel).
#[derive(Clone, Copy)]
pub struct Argument<'a>(pub(super) Given<'a>);

#[derive(Clone, Copy)]
pub(super) enum Given<'a> {
    Value(&'a [u8]),
    Buffer(&'a RawView),
}

impl<'a> Argument<'a> {
    /// A value, which is copied.
    pub fn value<T: Pod>(value: &'a T) -> Self {
        Argument(Given::Value(bytemuck::bytes_of(value)))
    }

    /// A buffer.
    pub fn buffer<T: Pod>(buffer: &'a View<'_, T>) -> Self {
        Argument(Given::Buffer(buffer.raw()))
    }
}

/// Where an argument is kept.
#[derive(Clone)]
pub(super) enum Slot {
    Value(std::ops::Range<usize>),
    /// Its index among the buffers, and its size in bytes.
    Buffer(usize, usize),
}

/// The arguments of a launch, for a CPU implementation. Each is named by its position.
///
/// The methods panic, which fails the task, if an argument is not of the kind or size asked for.
pub struct Arguments<'a> {
    pub(super) env: &'a Env<'a>,
    pub(super) slots: &'a [Slot],
    pub(super) values: &'a [u8],
    /// The writable buffers that have been handed out.
    pub(super) taken: OnceCell<Vec<Cell<bool>>>,
}

impl<'a> Arguments<'a> {
    /// A value.
    #[track_caller]
    pub fn value<T: Pod>(&self, position: usize) -> T {
        let Slot::Value(range) = &self.slots[position] else {
            panic!("argument {position} is a buffer")
        };
        assert_eq!(range.len(), size_of::<T>(), "argument {position} has another size");
        bytemuck::pod_read_unaligned(&self.values[range.clone()])
    }

    #[track_caller]
    fn bytes(&self, position: usize, writable: bool) -> *mut [u8] {
        let Slot::Buffer(index, bytes) = self.slots[position] else {
            panic!("argument {position} is a value")
        };
        let operand = &self.env.operands[index];
        assert!(
            operand.mode().is_exclusive() == writable,
            "argument {position}: `slice` is for `Parameter::Read`, and `slice_mut` for the others"
        );
        // The address of elements without a size may be null.
        let first = if bytes == 0 { std::ptr::dangling_mut() } else { operand.address };
        std::ptr::slice_from_raw_parts_mut(first, bytes)
    }

    /// A buffer that is a [`Parameter::Read`].
    #[track_caller]
    pub fn slice<T: Pod>(&self, position: usize) -> &'a [T] {
        // SAFETY: the task may read it, and its elements are `Pod`.
        let bytes = unsafe { &*self.bytes(position, false) };
        if bytes.is_empty() { &[] } else { bytemuck::cast_slice(bytes) }
    }

    /// A buffer that the kernel writes. Each can be asked for once.
    #[track_caller]
    pub fn slice_mut<T: Pod>(&self, position: usize) -> &'a mut [T] {
        let bytes = self.bytes(position, true);
        let taken = self.taken.get_or_init(|| vec![Cell::new(false); self.slots.len()]);
        assert!(!taken[position].replace(true), "argument {position} has been handed out already");
        // SAFETY: the task may write it, it overlaps no other argument, and it is handed out once.
        let bytes = unsafe { &mut *bytes };
        if bytes.is_empty() { &mut [] } else { bytemuck::cast_slice_mut(bytes) }
    }

    /// The grid of the launch, or one work-item if it has none.
    pub fn grid(&self) -> &Grid {
        self.env.grid()
    }

    /// Each work-item of the grid, in order.
    pub fn items(&self) -> impl Iterator<Item = Item> {
        (0..self.grid().items()).map(|index| Item::new(self.grid(), index))
    }
}
