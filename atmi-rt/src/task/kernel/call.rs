//! What a stub gives the runtime, and what a body gets back.

use super::Kernel;
use crate::cuda::call::HostFunction;
use crate::data::buffer::{RawView, View};
use crate::error::Result;
use crate::gpu::code::arguments::Encoder;
use crate::gpu::placement::split::Division;
use crate::sched::log::slots::Taken;
use crate::task::record::Operand;
use crate::task::run::context::Context;
use atmi_kernel::{Grid, ReductionNeeds};
use std::ops::Range;

/// How a task uses a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// It only reads.
    Read,
    /// It has a shared reference, through which it might write.
    Shared,
    /// It reads and writes.
    Update,
    /// It writes, and needs none of the old contents.
    Overwrite,
}

impl Mode {
    #[inline(always)]
    pub(crate) fn writes(self) -> bool {
        self != Mode::Read
    }

    #[inline(always)]
    pub(crate) fn is_exclusive(self) -> bool {
        matches!(self, Mode::Update | Mode::Overwrite)
    }
}

/// How a buffer's length follows from the grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Each {
    /// It does not.
    No,
    /// One element for each work-item.
    Element,
    /// The same, handed out a row of the grid at a time.
    Row,
    /// So many elements for each work-item, or fewer for the last.
    Chunk(usize),
    /// One element for each work-item, handed out a work-group at a time.
    GroupItems,
    /// So many elements for each work-group, or fewer for the last.
    GroupChunk(usize),
    /// One element, whatever the grid.
    Single,
    /// One element of a matrix or a volume for each work-item.
    Strided {
        /// Two or three.
        axes: u8,
        /// The grid's x runs along the lines of this order.
        order: atmi_kernel::Order,
    },
}

/// A buffer argument.
#[derive(Clone, Copy)]
pub struct Binding<'a> {
    pub(crate) view: &'a RawView,
    pub(crate) mode: Mode,
    pub(crate) each: Each,
}

impl<'a> Binding<'a> {
    /// Pairs a buffer with its parameter's access.
    #[inline(always)]
    pub fn new<T>(view: &'a View<'_, T>, mode: Mode, each: Each) -> Self {
        Binding { view: view.raw(), mode, each }
    }
}

/// How a recording gets a call's arguments for each replay.
#[derive(Clone, Copy, Debug)]
pub enum Repeat {
    /// They are `Copy` and `Sync`.
    Copy,
    /// They are `Clone` and `Sync`.
    Clone,
    /// It cannot, for this reason.
    Never(&'static str),
}

impl Repeat {
    /// With one more argument, which is or is not `Copy`, and `Clone` and `Sync`.
    pub const fn and(self, copy: bool, shared: bool, otherwise: &'static str) -> Repeat {
        match self {
            Repeat::Never(_) => self,
            _ if !shared => Repeat::Never(otherwise),
            _ if !copy => Repeat::Clone,
            _ => self,
        }
    }
}

/// The by-value arguments of one launch, and the code that uses them.
///
/// # Safety
///
/// `run` and the GPU code use each buffer only as its [`Binding`] says, with its element type.
/// `REPEAT` is true of its fields. A kernel with GPU code has only `Pod` buffers and returns `()`.
pub unsafe trait Call: Send + Sized + 'static {
    /// What the body returns.
    type Output: Send + 'static;
    /// The body runs for each item or row, so it needs a grid even on the CPU.
    const PER_ITEM: bool;
    /// False if its kernel has only a CPU body.
    const MAY_HAVE_GPU: bool = true;
    /// GPU code is told a length, so its grid may be rounded up.
    const KNOWS_LENGTH: bool = false;
    /// For each axis that has an `#[offset]` parameter, the largest offset that it holds.
    const OFFSET_LIMITS: [Option<usize>; 3] = [None; 3];
    /// What its `#[reduce]` parameters need where the body runs on a GPU.
    const REDUCTIONS: ReductionNeeds = ReductionNeeds::NONE;
    /// It takes the scratch buffer.
    const SCRATCH: bool = false;
    /// It takes a [`Context`].
    const CONTEXT: bool = false;
    /// Whether it can be recorded.
    const REPEAT: Repeat = Repeat::Never("its arguments cannot be cloned");
    /// How a launch can be split between places, if at all.
    const DIVISION: Option<Division> = None;

    /// The kernel, which outlives the task.
    fn kernel(&self) -> &Kernel;

    /// Runs the CPU body.
    ///
    /// # Safety
    ///
    /// `env` has the buffers that this call was launched with, and their accesses are granted.
    unsafe fn run(self, env: &Env<'_>) -> Result<Self::Output>;

    /// A clone of the arguments.
    ///
    /// # Safety
    ///
    /// [`REPEAT`](Self::REPEAT) is [`Repeat::Clone`].
    unsafe fn duplicate(&self) -> Self {
        unreachable!("the arguments are not of a kind that is cloned")
    }

    /// Makes the lengths that it carries those of a part's buffers, given by their numbers.
    fn shorten(&mut self, _lengths: &dyn Fn(usize) -> usize) {}

    /// Gives each GPU argument, in order.
    fn encode(&self, _encoder: &mut Encoder<'_>) {}

    /// The host function that is GPU implementation number `index`, with a copy of the values.
    fn bind(&self, _index: usize) -> HostFunction {
        unreachable!("the kernel lists no host function")
    }
}

/// What only some bodies need.
pub(crate) struct Surroundings<'a> {
    pub kernel: &'a Kernel,
    pub grid: &'a Grid,
    pub context: Option<&'a Context>,
    pub scratch: *mut [u8],
    /// The index of the chosen CPU implementation.
    pub implementation: usize,
    /// The runs of the body that are its own, if it is a part of a split launch.
    pub units: Option<&'a Range<usize>>,
    /// Wraps each part of a spread task, when it is traced.
    pub trace_part: Option<&'a TracePart<'a>>,
}

impl<'a> Surroundings<'a> {
    /// For a body that needs only its grid.
    pub fn bare(kernel: &'a Kernel, grid: &'a Grid) -> Self {
        let scratch = std::ptr::slice_from_raw_parts_mut(std::ptr::dangling_mut(), 0);
        Surroundings {
            kernel,
            grid,
            context: None,
            scratch,
            implementation: 0,
            units: None,
            trace_part: None,
        }
    }
}

pub(crate) type TracePart<'a> = dyn Fn(&dyn Fn()) + Sync + 'a;

/// What a running body can reach.
pub struct Env<'a> {
    pub(crate) operands: &'a [Operand],
    pub(crate) surroundings: Option<&'a Surroundings<'a>>,
    /// None for a step of a script.
    pub(crate) task: Option<Taken<'a>>,
}

impl Env<'_> {
    /// The memory of buffer argument number `buffer`.
    #[inline(always)]
    pub fn slice<T>(&self, buffer: usize) -> *mut [T] {
        self.operands[buffer].slice()
    }

    /// The grid of the launch.
    #[inline]
    pub fn grid(&self) -> &Grid {
        self.surroundings.map_or(&Grid::SINGLE, |around| around.grid)
    }

    /// The running task, for a call with [`Call::CONTEXT`].
    pub fn context(&self) -> &Context {
        self.surroundings.and_then(|around| around.context).expect("the call asked for a context")
    }

    /// The prepared buffer, for a call with [`Call::SCRATCH`].
    pub fn scratch(&self) -> *mut [u8] {
        self.surroundings.expect("the call asked for scratch").scratch
    }

    /// Calls `body` on disjoint ranges that cover `0..units`, or this part of them, over the cores.
    pub fn spread(&self, units: usize, body: &(dyn Fn(Range<usize>) + Sync)) {
        match self.surroundings.and_then(|around| around.units) {
            None => self.spread_share(units, units, body),
            Some(own) => self.spread_share(own.len(), units, &|range| {
                body(own.start + range.start..own.start + range.end)
            }),
        }
    }

    /// Like [`spread`](Self::spread), for `units` of the task's `all`.
    pub fn spread_share(&self, units: usize, all: usize, body: &(dyn Fn(Range<usize>) + Sync)) {
        let Some(Surroundings { kernel, grid, trace_part, .. }) = self.surroundings else {
            return body(0..units);
        };
        let items = if units == all { grid.items() } else { grid.items() / all * units };
        let spread = |body: &(dyn Fn(Range<usize>) + Sync)| {
            crate::sched::spread::spread(units, items, &kernel.item_cost, body)
        };
        match *trace_part {
            Some(trace) => spread(&|range| trace(&|| body(range.clone()))),
            None => spread(body),
        }
    }
}
