//! A call's by-value arguments as they lie in the log, and the functions that know their type.

use crate::cuda::call::HostFunction;
use crate::error::{Error, Result};
use crate::gpu::code::arguments::Encoder;
use crate::gpu::placement::split::Division;
use crate::task::kernel::Kernel;
use crate::task::kernel::call::{Call, Env, Repeat};
use crate::task::outcome::handle::Output;
use atmi_kernel::ReductionNeeds;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// Larger arguments are boxed, so that the log stays dense.
const INLINE_BYTES: usize = 256;

/// The constants of a [`Call`].
#[derive(Clone, Copy)]
pub struct Traits {
    pub per_item: bool,
    pub knows_length: bool,
    pub offset_limits: &'static [Option<usize>; 3],
    pub reductions: &'static ReductionNeeds,
    pub scratch: bool,
    pub context: bool,
    pub repeat: Repeat,
    /// The body leaves a copy from `duplicate` as it was.
    pub runs_in_place: bool,
    pub division: Option<Division>,
}

impl Traits {
    /// Whether the body needs nothing but its arguments.
    #[inline(always)]
    pub const fn are_plain(&self) -> bool {
        !(self.per_item || self.scratch || self.context)
    }
}

/// Consumes a [`Stored`], after it has noted its kernel. What all kernels share is in
/// [`call`](Self::call), and so is compiled once.
#[derive(Clone, Copy)]
pub struct Body(unsafe fn(*mut u8, &Env<'_>, &mut *const Kernel) -> Result<()>);

impl Body {
    /// Never unwinds.
    ///
    /// # Safety
    ///
    /// The caller gives up a [`Stored`] of the right type, and has its accesses.
    #[inline(always)]
    pub unsafe fn call(self, stored: *mut u8, env: &Env<'_>) -> Result<()> {
        let mut kernel = std::ptr::null();
        // SAFETY: the caller's promise. The kernel is noted before the user's code runs, and
        // outlives the task.
        unsafe {
            match catch_unwind(AssertUnwindSafe(|| self.0(stored, env, &mut kernel))) {
                Ok(outcome) => outcome.map_err(|error| error.inside(&(*kernel).name)),
                Err(panic) => Err(panicked(&*kernel, panic)),
            }
        }
    }
}

/// The functions take a [`Stored`] of the right type. `discard` consumes it.
pub struct VTable {
    pub body: Body,
    pub discard: unsafe fn(*mut u8),
    pub kernel: unsafe fn(*mut u8) -> *const Kernel,
    pub encode: unsafe fn(*mut u8, &mut Encoder<'_>),
    pub bind: unsafe fn(*mut u8, usize) -> HostFunction,
    /// Writes a copy, whose result goes nowhere, to the second address.
    pub duplicate: Option<unsafe fn(*mut u8, *mut u8)>,
    pub shorten: unsafe fn(*mut u8, &dyn Fn(usize) -> usize),
    /// A multiple of 8.
    pub bytes: usize,
    pub traits: Traits,
}

struct Payload<C: Call> {
    call: C,
    output: Output<C::Output>,
}

/// A call and the place for its result, as they lie in the log.
#[repr(C, align(8))]
pub union Stored<C: Call> {
    inline: ManuallyDrop<Payload<C>>,
    boxed: *mut Payload<C>,
}

impl<C: Call> Stored<C> {
    const INLINE: bool = size_of::<Payload<C>>() <= INLINE_BYTES && align_of::<Payload<C>>() <= 8;

    /// Dropping it does nothing, so no code need be compiled for that.
    const IS_INERT: bool =
        Self::INLINE && !std::mem::needs_drop::<C>() && !Output::<C::Output>::NEEDS_PLACE;

    pub const VTABLE: &'static VTable = &VTable {
        body: Body(Self::run),
        discard: if Self::IS_INERT { forget } else { Self::discard },
        kernel: Self::kernel,
        encode: if C::MAY_HAVE_GPU { Self::encode } else { encode_nothing },
        bind: if C::MAY_HAVE_GPU { Self::bind } else { bind_nothing },
        shorten: if C::DIVISION.is_some() { Self::shorten } else { shorten_nothing },
        duplicate: if matches!(C::REPEAT, Repeat::Never(_)) { None } else { Some(Self::duplicate) },
        bytes: if Self::INLINE { size_of::<Self>() } else { 8 },
        traits: Traits {
            per_item: C::PER_ITEM,
            knows_length: C::KNOWS_LENGTH,
            offset_limits: &C::OFFSET_LIMITS,
            reductions: &C::REDUCTIONS,
            scratch: C::SCRATCH,
            context: C::CONTEXT,
            repeat: C::REPEAT,
            division: if matches!(C::REPEAT, Repeat::Copy) { C::DIVISION } else { None },
            runs_in_place: Self::INLINE && matches!(C::REPEAT, Repeat::Copy),
        },
    };

    #[inline(always)]
    pub fn new(call: C, output: Output<C::Output>) -> Self {
        let payload = Payload { call, output };
        match Self::INLINE {
            true => Stored { inline: ManuallyDrop::new(payload) },
            false => Stored { boxed: Box::into_raw(Box::new(payload)) },
        }
    }

    /// Hands the contents over, to be moved into the log or discarded.
    #[inline(always)]
    pub fn erase(&mut self) -> Erased<'_> {
        let bytes = std::ptr::from_mut(self).cast();
        Erased { vtable: Self::VTABLE, bytes, stored: std::marker::PhantomData }
    }

    #[inline(always)]
    unsafe fn payload(stored: *mut u8) -> *mut Payload<C> {
        // SAFETY: the caller passes a `Stored<C>`, which is a pointer if it is not inline.
        if Self::INLINE { stored.cast() } else { unsafe { *stored.cast() } }
    }

    #[inline(always)]
    unsafe fn take(stored: *mut u8) -> Payload<C> {
        // SAFETY: the caller consumes it once.
        unsafe {
            let payload = Self::payload(stored);
            if Self::INLINE { payload.read() } else { *Box::from_raw(payload) }
        }
    }

    unsafe fn run(stored: *mut u8, env: &Env<'_>, kernel: &mut *const Kernel) -> Result<()> {
        // SAFETY: the caller gives it up, and has its accesses.
        unsafe {
            *kernel = Self::kernel(stored);
            let Payload { call, output } = Self::take(stored);
            output.put(call.run(env)?, env.task);
        }
        Ok(())
    }

    unsafe fn discard(stored: *mut u8) {
        // SAFETY: the caller consumes it once.
        crate::error::contain(|| drop(unsafe { Self::take(stored) }));
    }

    #[inline(always)]
    unsafe fn kernel(stored: *mut u8) -> *const Kernel {
        // SAFETY: it has not been consumed.
        unsafe { (*Self::payload(stored)).call.kernel() }
    }

    unsafe fn duplicate(stored: *mut u8, to: *mut u8) {
        // SAFETY: it has not been consumed, `REPEAT` is true of its fields, and `to` has room for
        // what the log would hold.
        unsafe {
            let call = &(*Self::payload(stored)).call;
            // The executor makes copies too, and must not meet a `clone` that panics.
            let call = match C::REPEAT {
                Repeat::Copy => std::ptr::read(call),
                _ => call.duplicate(),
            };
            let copy = Self::new(call, Output::NOWHERE);
            if Self::INLINE { to.cast::<Self>().write(copy) } else { *to.cast() = copy.boxed }
        }
    }

    unsafe fn encode(stored: *mut u8, encoder: &mut Encoder<'_>) {
        // SAFETY: it has not been consumed.
        unsafe { (*Self::payload(stored)).call.encode(encoder) }
    }

    unsafe fn shorten(stored: *mut u8, lengths: &dyn Fn(usize) -> usize) {
        // SAFETY: it has not been consumed, and the caller has it to itself.
        unsafe { (*Self::payload(stored)).call.shorten(lengths) }
    }

    unsafe fn bind(stored: *mut u8, index: usize) -> HostFunction {
        // SAFETY: it has not been consumed.
        unsafe { (*Self::payload(stored)).call.bind(index) }
    }
}

// These spare most kernels a function of their own.
fn forget(_: *mut u8) {}

fn encode_nothing(_: *mut u8, _: &mut Encoder<'_>) {}

fn shorten_nothing(_: *mut u8, _: &dyn Fn(usize) -> usize) {}

fn bind_nothing(_: *mut u8, _: usize) -> HostFunction {
    unreachable!("the kernel has no GPU implementation")
}

#[cold]
fn panicked(kernel: &Kernel, panic: Box<dyn std::any::Any + Send>) -> Error {
    Error::panicked(&format!("kernel `{}`", kernel.name), panic)
}

/// A [`Stored`] of any type, which its holder must move or discard.
pub struct Erased<'a> {
    pub vtable: &'static VTable,
    pub bytes: *mut u8,
    stored: std::marker::PhantomData<&'a mut ()>,
}

impl<'a> Erased<'a> {
    /// # Safety
    ///
    /// The words hold a [`Stored`] of that type, which the caller gives up.
    pub unsafe fn new(vtable: &'static VTable, words: &'a mut [MaybeUninit<u64>]) -> Self {
        Erased { vtable, bytes: words.as_mut_ptr().cast(), stored: std::marker::PhantomData }
    }

    #[cold]
    pub fn discard(self) {
        // SAFETY: this consumes the only holder.
        unsafe { (self.vtable.discard)(self.bytes) }
    }
}
