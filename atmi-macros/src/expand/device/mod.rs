//! What a kernel becomes when `atmi-build` compiles it for a GPU: the function, and an entry point
//! for each instance. `atmi_kernel::wire::Header` describes the arguments.
//!
//! SAFETY of the generated code: the runtime passes what `gpu::encode` gave it, and has checked
//! that each work-item has its part of every `#[each]` buffer. The parts are disjoint.

mod groups;

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::instances::Instance;
use super::{bounds, code, slot, strided, views};
use crate::ast::{Buffer, Kernel, Parameter, Part, Role, Runs, Strided, View, literal};

pub fn expand(kernel: &Kernel) -> TokenStream {
    let entries = Instance::all(kernel).into_iter().map(|instance| entry(kernel, &instance));
    quote!(#(#entries)*)
}

/// The fields of the first argument that `parameter` has, in the order of `gpu::encode`.
pub fn fields(index: usize, parameter: &Parameter) -> Vec<(Ident, TokenStream)> {
    let (size, ty) = (quote!(::core::primitive::usize), &parameter.ty);
    match &parameter.role {
        Role::Value | Role::Future | Role::Length(_) | Role::Measure(..) | Role::Offset(_) => {
            vec![(slot(index), quote!(#ty))]
        }
        Role::Buffer(_) if let Some(Strided { axes, .. }) = parameter.strided() => {
            vec![(length(index), size.clone()), (geometry(index), quote!([[#size; #axes]; 2]))]
        }
        Role::Buffer(_) if parameter.size().is_some() => {
            vec![(length(index), size.clone()), (chunk(index), size)]
        }
        Role::Buffer(_) => vec![(length(index), size)],
        Role::Local(_) if parameter.size().is_some() => vec![(chunk(index), size)],
        _ => Vec::new(),
    }
}

fn length(index: usize) -> Ident {
    format_ident!("{}_length", slot(index))
}

fn geometry(index: usize) -> Ident {
    format_ident!("{}_geometry", slot(index))
}

fn chunk(index: usize) -> Ident {
    format_ident!("{}_chunk", slot(index))
}

fn entry(kernel: &Kernel, Instance { symbol, aliases, .. }: &Instance) -> TokenStream {
    let parameters = || kernel.parameters.iter().enumerate();
    let (names, types): (Vec<_>, Vec<_>) =
        parameters().flat_map(|(index, it)| fields(index, it)).unzip();
    let (addresses, buffers): (Vec<_>, Vec<_>) = parameters()
        .filter_map(|(index, parameter)| match &parameter.role {
            Role::Buffer(buffer) => Some(address(index, buffer)),
            _ => None,
        })
        .unzip();
    let run = run(kernel);
    code! {
        const _: () = {
            use ::atmi::__private::gpu::entry as __atmi;
            #aliases

            #[repr(C)]
            struct __AtmiBlock {
                header: __atmi::Header,
                #(#names: __atmi::Slot<#types>,)*
            }

            #[unsafe(export_name = #symbol)]
            unsafe extern "gpu-kernel" fn __atmi_entry(
                __block: __atmi::Block<'_, __AtmiBlock>,
                #(#addresses,)*
            ) {
                let __grid = __block.header.grid();
                #(let #names = (&raw const __block.#names.0).read_unaligned();)*
                #(#buffers)*
                #run
            }
        };
    }
}

/// A buffer's parameter, and the statement that makes it a `*mut [T]`.
fn address(index: usize, buffer: &Buffer) -> (TokenStream, TokenStream) {
    let (slot, length, element) = (slot(index), length(index), &buffer.element);
    let (ty, start) = match buffer.is_written() {
        true => (quote!(*mut #element), quote!(#slot)),
        false => (code!(__atmi::ReadOnly<'_, #element>), quote!(#slot.as_ptr().cast_mut())),
    };
    (
        quote!(#slot: #ty),
        quote!(let #slot = ::core::ptr::slice_from_raw_parts_mut(#start, #length);),
    )
}

/// The statements that run the body in one thread.
fn run(kernel: &Kernel) -> TokenStream {
    let general = call(kernel, false);
    let find = match kernel.runs() {
        Runs::Once => return general,
        Runs::PerGroup => return groups::run(kernel, &general),
        Runs::PerRow => code!(__atmi::row(&__grid)),
        _ => code!(__atmi::item(&__grid)),
    };
    // A slice of a constant length lets the body's loops unroll, and only the last may be short.
    let full: Vec<_> = (kernel.parameters.iter().enumerate())
        .filter_map(|(index, parameter)| {
            let Role::Buffer(buffer) = &parameter.role else { return None };
            let (slot, size) = (slot(index), fixed_chunk(buffer)?);
            Some(code!(#slot.len() - __at * #size >= #size))
        })
        .collect();
    let found = code!(let ::core::option::Option::Some((__at, __item)));
    let mut run = code!(if #found = #find { #general });
    if kernel.runs() == Runs::PerItem {
        let fast = call(kernel, true);
        let plain =
            code!(__atmi::plain_item(&__block.header).filter(|&(__at, _)| true #(&& #full)*));
        run = code!(if #found = #plain { #fast } else #run);
    }
    groups::reduce_items(kernel, run)
}

fn fixed_chunk(buffer: &Buffer) -> Option<usize> {
    if let Part::Chunk(size) = &buffer.part { literal(size) } else { None }
}

fn call(kernel: &Kernel, full_chunks: bool) -> TokenStream {
    let sig = &kernel.function.sig;
    let (name, generics) = (&sig.ident, bounds::names(&sig.generics));
    let arguments = kernel.parameters.iter().enumerate().map(|(index, it)| match &it.role {
        Role::Buffer(buffer) if buffer.reduce.is_some() => {
            let own = groups::own(index);
            quote!(&mut #own)
        }
        Role::Buffer(buffer) if buffer.strided.is_some() => {
            let (slot, geometry, element) = (slot(index), geometry(index), &buffer.element);
            let raw = quote!(::atmi::__private::RawStrided::<#element, _>::decoded(#slot.cast(), #geometry));
            strided::argument(kernel, buffer, &raw)
        }
        Role::Buffer(buffer) if buffer.view == View::Scatter => view(index, it),
        _ if groups::is_view(kernel, it) => {
            let slot = slot(index);
            quote!(#slot)
        }
        Role::Group(_) => code!(__group),
        Role::Buffer(buffer) => part(index, buffer, full_chunks),
        Role::Item { by_reference: true } => code!(&__item),
        Role::Item { by_reference: false } => code!(__item),
        _ => {
            let slot = slot(index);
            quote!(#slot)
        }
    });
    let arguments = kernel.regroup(arguments);
    quote!(#name::<#(#generics),*>(#(#arguments),*))
}

fn view(index: usize, parameter: &Parameter) -> TokenStream {
    let (slot, chunk) = (slot(index), chunk(index));
    views::argument(parameter, &quote!(#slot), &quote!(#chunk))
}

/// What one run of the body sees of a buffer.
fn part(index: usize, buffer: &Buffer, full_chunks: bool) -> TokenStream {
    let (slot, chunk, element) = (slot(index), chunk(index), &buffer.element);
    let start = quote!(#slot.cast::<#element>());
    let pointer = match (&buffer.part, fixed_chunk(buffer).filter(|_| full_chunks)) {
        (_, Some(size)) => code!(#start.cast::<[#element; #size]>().add(__at)),
        (Part::Single, _) => start,
        (Part::Element, _) => code!(#start.add(__at)),
        (Part::Row, _) => code!(__atmi::part(#slot, __at, __grid.size[0])),
        (Part::Chunk(_), _) => code!(__atmi::part(#slot, __at, #chunk)),
        _ => quote!(#slot),
    };
    let mutability = buffer.is_written().then(|| quote!(mut));
    quote!(&#mutability *#pointer)
}
