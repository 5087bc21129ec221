//! Matrices and volumes: their checks at a launch, and their arguments on a CPU and on a GPU.
//!
//! SAFETY of the generated code: the stub has checked each stated order. The runtime has refused
//! overlap, and has checked that the grid has the extents of each view that is split.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use super::code;
use crate::ast::{Buffer, Kernel, Measure, Order, Parameter, Part, Role, Strided, View};

impl ToTokens for Order {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(match self {
            Order::RowMajor => quote!(::atmi::Order::RowMajor),
            Order::ColumnMajor => quote!(::atmi::Order::ColumnMajor),
        });
    }
}

/// The order along whose lines the grid's x runs. All elements of one work-item have one index.
fn grid_order(kernel: &Kernel, buffer: &Buffer) -> Order {
    let by_columns = |it: &Buffer| it.strided.is_none_or(|it| it.order == Some(Order::ColumnMajor));
    let mut split = kernel.buffers().map(|(_, it)| it).filter(|it| it.is_split());
    let by_columns = match buffer.part {
        Part::Row => by_columns(buffer),
        _ => split.all(by_columns),
    };
    if by_columns { Order::ColumnMajor } else { Order::RowMajor }
}

/// The variant of `Each` for a view that is split.
pub fn each(kernel: &Kernel, buffer: &Buffer) -> Option<TokenStream> {
    let axes = buffer.strided.filter(|_| buffer.is_split())?.axes as u8;
    let order = grid_order(kernel, buffer);
    Some(quote!(Strided { axes: #axes, order: #order }))
}

/// The statement of the stub that checks a stated order, or binds a measure for later expressions.
pub fn check(kernel: &Kernel, parameter: &Parameter) -> Option<TokenStream> {
    let (name, label, ty) = (&parameter.name, parameter.label(), &parameter.ty);
    if let Role::Measure(view, _) = &parameter.role {
        let view = &kernel.buffer_named(view)?.name;
        let value = usize_measure(kernel, parameter, |_, _| quote!(#view.0));
        return Some(code! {
            let #name = <#ty as ::atmi::__private::Integer>::measure(&__checks, #label, #value);
            let _ = #name;
        });
    }
    let order = parameter.strided()?.order?;
    let packed = kernel.has_foreign_code() && !kernel.tells_strides(parameter);
    Some(code!(__checks.order(#name, #label, #order, #packed);))
}

/// The value of a [`Role::Measure`]. `geometry` is given the view's place among the buffers and
/// its axes. The stub has checked that the host's value fits, and a GPU's is no larger.
pub fn measure(
    kernel: &Kernel,
    parameter: &Parameter,
    geometry: impl Fn(usize, usize) -> TokenStream,
) -> TokenStream {
    let (ty, value) = (&parameter.ty, usize_measure(kernel, parameter, geometry));
    quote!(<#ty as ::atmi::__private::Integer>::truncate(#value))
}

fn usize_measure(
    kernel: &Kernel,
    parameter: &Parameter,
    geometry: impl Fn(usize, usize) -> TokenStream,
) -> TokenStream {
    let Role::Measure(view, measure) = &parameter.role else { unreachable!("it is a measure") };
    let view = kernel.buffer_named(view).expect("it has been validated");
    let Strided { axes, order } = view.strided().expect("it has been validated");
    let geometry = geometry(kernel.buffer_index(view), axes);
    match measure {
        Measure::Rows => quote!(#geometry.extents[0]),
        Measure::Columns => quote!(#geometry.extents[1]),
        Measure::Extent(axis) => quote!(#geometry.extents[#axis]),
        Measure::Stride(axis) => quote!(#geometry.strides[#axis]),
        Measure::Leading => quote!(#geometry.leading(#order)),
    }
}

/// The `RawStrided` of a parameter on the CPU.
pub fn raw(kernel: &Kernel, parameter: &Parameter, buffer: &Buffer) -> Option<TokenStream> {
    let (element, axes) = (&buffer.element, buffer.strided?.axes);
    let index = kernel.buffer_index(parameter);
    Some(code!(__env.strided::<#element, #axes>(#index)))
}

/// What one run of the body is given of the `RawStrided` `raw`. A part is that of `__item`.
pub fn argument(kernel: &Kernel, buffer: &Buffer, raw: &TokenStream) -> TokenStream {
    let known = buffer.strided.and_then(|it| it.order).map(|order| quote!(.known_in(#order)));
    let (raw, order) = (quote!(#raw #known), grid_order(kernel, buffer));
    let mutability = buffer.is_written().then(|| quote!(mut));
    let view = match buffer.part {
        Part::Element if buffer.view == View::Each => {
            let element = &buffer.element;
            quote!(::atmi::Each::<&#mutability #element>::strided(#raw, #order))
        }
        Part::Element => code!(&#mutability *#raw.element_of(&__item, #order)),
        Part::Row => code!(&#mutability *#raw.line_of(&__item, #order)),
        _ if buffer.is_written() => quote!(::atmi::StridedMut::from_raw(#raw)),
        _ => quote!(::atmi::StridedRef::from_raw(#raw)),
    };
    quote!(unsafe { #view })
}
