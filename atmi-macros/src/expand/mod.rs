//! Code for a kernel that is known to be good.
//!
//! The function stays. A braced struct of its name, which lives in the other namespace, gets the
//! stubs. Everything else is declared inside an unnamed constant, out of the user's sight.
//!
//! Generated tokens have the macro's span, so the compiler's lints leave them alone with no
//! `#[allow]`, which a `forbid` would refuse. Local variables have mixed-site hygiene. Items
//! have none, and a user's constant can shadow even a local, so all names start with `__`. The
//! user's expressions never go in an `unsafe` block of ours.

mod bounds;
mod call;
mod cpu;
mod device;
mod division;
mod gpu;
mod host;
mod instances;
mod launch;
mod phases;
mod strided;
mod stubs;
mod views;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote};
use syn::{FnArg, GenericArgument, PathArguments};

use crate::ast::{Function, Kernel};
use crate::parse::is_mark;

/// `quote!` for code with local variables.
macro_rules! code {
    ($($tokens:tt)*) => { quote::quote_spanned!(proc_macro2::Span::mixed_site()=> $($tokens)*) };
}
use code;

pub fn kernel(kernel: &Kernel) -> TokenStream {
    TokenStream::from_iter([function(kernel), stubs::expand(kernel)])
}

pub fn kernel_on_gpu(kernel: &Kernel) -> TokenStream {
    // Its body may use anything that the host has.
    if kernel.rust().is_none() {
        return TokenStream::new();
    }
    TokenStream::from_iter([function(kernel), device::expand(kernel)])
}

fn function(kernel: &Kernel) -> TokenStream {
    let inline =
        should_inline(kernel).then(|| quote!(#[allow(clippy::inline_always)] #[inline(always)]));
    let function = plain_function(&phases::inlined(kernel));
    quote!(#inline #function)
}

/// The function without the marks on its parameters, or nothing for a declaration.
pub fn plain_function(function: &Function) -> TokenStream {
    if function.body.is_none() {
        return TokenStream::new();
    }
    let mut function = function.clone();
    for input in &mut function.sig.inputs {
        if let FnArg::Typed(parameter) = input {
            parameter.attrs.retain(|attr| !is_mark(attr));
        }
    }
    function.into_token_stream()
}

/// A per-item body gets a loop's vector width only by being inlined into it.
fn should_inline(kernel: &Kernel) -> bool {
    let conflicts = ["inline", "target_feature", "cold", "no_mangle", "export_name", "unsafe"];
    let mut attrs = kernel.function.attrs.iter();
    kernel.repeats_body() && !attrs.any(|attr| conflicts.iter().any(|it| attr.path().is_ident(it)))
}

/// The `R` of the stubs' `Task<R>`.
fn output(kernel: &Kernel) -> TokenStream {
    let Some(ty) = kernel.returns() else { return quote!(()) };
    if !kernel.is_fallible() {
        return ty.to_token_stream();
    }
    if kernel.repeats_body() || kernel.has_gpu() {
        return quote!(());
    }
    // Where it is spelled out, the stubs' documentation can show the type itself.
    if let Some(PathArguments::AngleBracketed(it)) =
        kernel.returned_result().map(|it| &it.arguments)
        && let Some(GenericArgument::Type(value)) = it.args.first()
    {
        return value.to_token_stream();
    }
    quote!(<#ty as ::atmi::__private::IsResult>::Value)
}

/// The field and the local variable that hold parameter `index`, or the size of its chunks.
fn slot(index: usize) -> Ident {
    format_ident!("__argument{index}", span = Span::mixed_site())
}
