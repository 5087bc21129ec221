//! `Call::run`, which gives the body its arguments.
//!
//! SAFETY of the generated code: the runtime lends each buffer for as long as `Env` is borrowed,
//! in the mode of its binding, and has refused overlap with one that is written.

mod reduce;
mod repeated;
mod viewed;

use proc_macro2::TokenStream;
use quote::quote;
use syn::Generics;

use super::{bounds, call, code, output, slot, strided, views};
use crate::ast::{Buffer, Kernel, Parameter, Part, Role, View};

pub fn run(kernel: &Kernel, generics: &Generics) -> TokenStream {
    if kernel.function.body.is_none() {
        return quote!(::core::unreachable!("the runtime runs no body of a kernel without one"));
    }
    if kernel.repeats_body() {
        return repeated::run(kernel, generics);
    }
    let parameters = kernel.parameters.iter().enumerate();
    let (slots, values): (Vec<_>, Vec<_>) =
        parameters.map(|(index, it)| (slot(index), argument(kernel, index, it))).unzip();
    let result = call_body(kernel, slots.iter().map(|slot| quote!(#slot)));
    code! {
        #(let #slots = #values;)*
        #result
    }
}

/// The argument for a parameter that is the same throughout a task.
fn argument(kernel: &Kernel, index: usize, parameter: &Parameter) -> TokenStream {
    let slot = slot(index);
    match &parameter.role {
        Role::Value | Role::Length(_) => code!(self.#slot),
        Role::Future => code!(::atmi::__private::take_future(self.#slot)?),
        Role::Offset(axis) => call::offset(&parameter.ty, *axis, code!(__env.grid())),
        Role::Measure(..) => strided::measure(
            kernel,
            parameter,
            |view, axes| code!(__env.strided::<(), #axes>(#view).shape.0),
        ),
        Role::Buffer(buffer) if let Some(raw) = strided::raw(kernel, parameter, buffer) => {
            let view = strided::argument(kernel, buffer, &raw);
            code!(::atmi::__private::lent(__env, #view))
        }
        Role::Buffer(buffer) if buffer.view == View::Scatter => {
            let (element, binding) = (&buffer.element, kernel.buffer_index(parameter));
            let elements = code!(__env.slice::<#element>(#binding));
            let view = views::argument(parameter, &elements, &TokenStream::new());
            code!(::atmi::__private::lent(__env, #view))
        }
        Role::Buffer(buffer) => whole_buffer(buffer, kernel.buffer_index(parameter)),
        Role::Context => given(parameter, quote!(&::atmi::Context), code!(__env.context())),
        Role::Scratch => {
            let scratch = code!(unsafe { ::atmi::__private::scratch(__env) });
            given(parameter, quote!(&mut [::core::primitive::u8]), scratch)
        }
        Role::Item { .. } | Role::Group(_) | Role::Local(_) => {
            unreachable!("these change from one run of the body to the next")
        }
    }
}

/// `value`, which is a `ty`. If the parameter is of another type, the error is at that type.
fn given(parameter: &Parameter, ty: TokenStream, value: TokenStream) -> TokenStream {
    let declared = &parameter.ty;
    quote!(<#declared as ::atmi::__private::Given<#ty>>::accept(#value))
}

fn whole_buffer(buffer: &Buffer, index: usize) -> TokenStream {
    let element = &buffer.element;
    let (borrow, mutability) = match buffer.is_written() {
        true => (quote!(slice_mut), quote!(mut)),
        false => (quote!(slice), quote!()),
    };
    let slice = code!(unsafe { ::atmi::__private::#borrow::<#element>(__env, #index) });
    match buffer.part {
        Part::Single => code!(&#mutability (#slice)[0]),
        _ => slice,
    }
}

/// Calls the function, and gives a `Result` of the task's output.
fn call_body(kernel: &Kernel, arguments: impl Iterator<Item = TokenStream>) -> TokenStream {
    let sig = &kernel.function.sig;
    let (name, generics) = (&sig.ident, bounds::names(&sig.generics));
    let arguments = kernel.regroup(arguments);
    let mut call = code!(#name::<#(#generics),*>(#(#arguments),*));
    if sig.unsafety.is_some() {
        // The stubs are `unsafe` too, so their caller has answered for this.
        call = code!(unsafe { #call });
    }
    match kernel.returns() {
        Some(ty) if kernel.is_fallible() => {
            let output = output(kernel);
            code!(<#ty as ::atmi::__private::Fallible<#output>>::settle(#call))
        }
        // `Ok(…)` around a call that never returns would be unreachable code.
        None if kernel.never_returns() => call,
        _ => code!(::core::result::Result::Ok(#call)),
    }
}
