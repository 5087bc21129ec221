//! `cuda = host_fn`: its entry among the implementations, and `Call::bind`.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;

use super::{call, code, slot};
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
                code!(<#ty as ::atmi::__private::HostValue>::copy(&self.#slot))
            }
            Role::Future => code!(<#ty as ::atmi::__private::GpuData>::peek(&self.#slot)),
            _ => return None,
        };
        Some(code!(let #slot = #value;))
    });
    let (passed, arguments): (Vec<_>, Vec<_>) = parameters()
        .filter_map(|(index, parameter)| {
            // An argument that does not suit the function is reported at the kernel's parameter.
            let mut slot = slot(index);
            slot.set_span(slot.span().located_at(parameter.name.span()));
            Some((slot, argument(kernel, index, parameter)?))
        })
        .unzip();

    let on_gpus =
        kernel.options.implementations.iter().filter(|it| !matches!(it, Implementation::Cpu(_)));
    let arms = on_gpus.enumerate().filter_map(|(index, implementation)| {
        let Implementation::Host(host) = implementation else { return None };
        let (function, queue) = (&host.function, code!(__queue));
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
                #(let #passed = #arguments;)*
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
            let view = if buffer.is_written() { quote!(slice_mut) } else { quote!(slice) };
            Some(code!(__views.#view::<#element>(#index)))
        }
        Role::Measure(..) => None,
        Role::Item { .. } | Role::Group(_) | Role::Local(_) | Role::Context | Role::Scratch => None,
    }
}
