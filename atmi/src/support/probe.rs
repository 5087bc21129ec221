//! Facts about a type, as constants, whether or not they hold.

use std::marker::PhantomData;

use atmi_kernel::signature::{Kind, Parameter};
use atmi_rt::Immutable;
use atmi_rt::stub::Mode;
use bytemuck::Pod;

use super::Integer;

/// `Probe::<T>::FACT` finds an inherent constant where its bounds hold, and otherwise the one of
/// [`ProbeDefaults`]. In generic code, only the declared bounds count.
pub struct Probe<T>(PhantomData<T>);

pub trait ProbeDefaults {
    const IS_POD: bool = false;
    const IS_IMMUTABLE: bool = false;
    const IS_INTEGER: bool = false;
    const IS_FLOAT: bool = false;
    const IS_RESULT: bool = false;
    const IS_COPY: bool = false;
    const IS_SHARED: bool = false;

    fn duplicate<T>(_: &T) -> T {
        unreachable!("a recording refuses what it cannot clone")
    }
}

impl<T> ProbeDefaults for Probe<T> {}

impl<T: Pod> Probe<T> {
    pub const IS_POD: bool = true;
}

impl<T: Immutable> Probe<T> {
    pub const IS_IMMUTABLE: bool = true;
}

impl<T: Integer> Probe<T> {
    pub const IS_INTEGER: bool = true;
}

impl<T: Copy> Probe<T> {
    pub const IS_COPY: bool = true;
}

impl<T: Clone + Sync> Probe<T> {
    pub const IS_SHARED: bool = true;

    #[inline(always)]
    pub fn duplicate(value: &T) -> T {
        value.clone()
    }
}

impl Probe<f32> {
    pub const IS_FLOAT: bool = true;
}

impl Probe<f64> {
    pub const IS_FLOAT: bool = true;
}

impl<T, E> Probe<Result<T, E>> {
    pub const IS_RESULT: bool = true;
}

/// A shared reference can write too, as to an atomic, unless the type is known not to.
#[inline(always)]
pub const fn reading_mode(immutable: bool) -> Mode {
    if immutable { Mode::Read } else { Mode::Shared }
}

pub const fn value_parameter<T>(
    name: &'static str,
    type_name: &'static str,
    integer: bool,
    float: bool,
) -> Parameter {
    let kind = match (integer, float) {
        (true, _) => Kind::Integer,
        (_, true) => Kind::Float,
        _ => Kind::Other,
    };
    Parameter { name, type_name, size: size_of::<T>(), align: align_of::<T>(), kind }
}

pub const fn buffer_parameter(
    name: &'static str,
    type_name: &'static str,
    element_size: usize,
    written: bool,
) -> Parameter {
    const GPU_POINTER: usize = 8;
    let kind = if written { Kind::Write { element_size } } else { Kind::Read { element_size } };
    Parameter { name, type_name, size: GPU_POINTER, align: GPU_POINTER, kind }
}

/// The first argument of a Rust body's entry point, with values of these sizes.
pub const fn block_parameter(mut sizes: &[usize]) -> Parameter {
    let mut size = size_of::<atmi_kernel::wire::Header>();
    while let [first, rest @ ..] = sizes {
        (size, sizes) = (size + first.next_multiple_of(8), rest);
    }
    Parameter { name: "values", type_name: "struct", size, align: 8, kind: Kind::Other }
}
