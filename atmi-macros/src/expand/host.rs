//! `cuda = host_fn`: its entry among the implementations, and `Call::bind`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::{call, code, slot, strided};
use crate::ast::{HostFunction, Implementation, Kernel, Parameter, Role};

/// A constant `GpuCode`.
pub fn entry(HostFunction { name, test, .. }: &HostFunction) -> TokenStream {
    let test = test.as_ref().map_or(quote!(::core::result::Result::Ok(())), |test| {
        let device = code!(__device);
        quote_spanned!(test.span()=> ::atmi::__private::Applies::reason(#test(#device)))
    });
    code!(::atmi::__private::GpuCode::host(#name, |__device| #test))
}

pub fn bind(kernel: &Kernel) -> Option<TokenStream> {
    kernel.hosts().next()?;
    let parameters = || kernel.parameters.iter().enumerate();
    let values = parameters().filter_map(|(index, parameter)| {
        let (slot, ty) = (slot(index), &parameter.ty);
        let value = match parameter.role {
            Role::Value | Role::Length(_) => {
                code!(<#ty as ::atmi::__private::Copied>::copy(&self.#slot))
            }
            Role::Future => code!(<#ty as ::atmi::__private::GpuData>::peek(&self.#slot)),
            _ => return None,
        };
        Some(code!(let #slot = #value;))
    });
    let (mut arguments, mut passed) = (Vec::new(), Vec::new());
    for (index, parameter) in parameters() {
        // An argument that does not suit the function is reported at the kernel's parameter.
        let mut slot = slot(index);
        slot.set_span(slot.span().located_at(parameter.name.span()));
        let argument = argument(kernel, index, parameter);
        arguments.extend(argument.as_ref().map(|argument| code!(let #slot = #argument;)));
        passed.push(argument.map(|_| quote!(#slot)).unwrap_or_default());
    }
    let passed = kernel.regroup_as(passed, |bundle| {
        let ty = bundle.ty(quote!('_));
        quote!(::atmi::__private::OnDevice::<#ty>)
    });

    let on_gpus =
        kernel.options.implementations.iter().filter(|it| !matches!(it, Implementation::Cpu(_)));
    let arms = on_gpus.enumerate().filter_map(|(index, implementation)| {
        let Implementation::Host(host) = implementation else { return None };
        let function = &host.function;
        let queue = Ident::new("__queue", Span::mixed_site().located_at(function.span()));
        let mut call = quote_spanned!(function.span()=> #function(#queue, #(#passed),*));
        if kernel.function.sig.unsafety.is_some() {
            // The stubs are `unsafe` too, so their caller has answered for this.
            call = code!(unsafe { #call });
        }
        let settled =
            quote_spanned!(function.span()=> ::atmi::__private::HostResult::settle(#call));
        Some(code!(#index => #settled,))
    });
    Some(code! {
        fn bind(&self, __index: ::core::primitive::usize) -> ::atmi::__private::HostFunction {
            #(#values)*
            ::atmi::__private::host_function(move |__queue, __views| {
                #(#arguments)*
                match __index {
                    #(#arms)*
                    _ => ::core::unreachable!("that implementation is not a host function"),
                }
            })
        }
    })
}

/// What a host function is given for a parameter, if anything.
fn argument(kernel: &Kernel, index: usize, parameter: &Parameter) -> Option<TokenStream> {
    let slot = slot(index);
    match &parameter.role {
        Role::Value | Role::Length(_) | Role::Future => Some(quote!(#slot)),
        Role::Offset(axis) => Some(call::offset(&parameter.ty, *axis, code!(__queue.grid()))),
        Role::Buffer(buffer) => {
            let (element, index) = (&buffer.element, kernel.buffer_index(parameter));
            let view = match (buffer.strided.map(|it| it.axes), buffer.is_written()) {
                (None, false) => quote!(slice::<#element>),
                (None, true) => quote!(slice_mut::<#element>),
                (Some(axes), false) => quote!(strided::<#element, #axes>),
                (Some(axes), true) => quote!(strided_mut::<#element, #axes>),
            };
            Some(code!(__views.#view(#index)))
        }
        Role::Measure(..) => Some(strided::measure(
            kernel,
            parameter,
            |view, axes| code!(__views.geometry::<#axes>(#view)),
        )),
        Role::Item { .. } | Role::Group(_) | Role::Local(_) | Role::Context | Role::Scratch => None,
    }
}
