//! What the language asks of the types in a signature. `gpu` adds that they be `Pod`.

use proc_macro2::{Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{GenericParam, Generics, Type, WherePredicate, parse_quote};

use super::output;
use crate::ast::{Access, Kernel, Role, View};

/// One trait that a type must have.
struct Need {
    ty: TokenStream,
    /// A trait in `atmi::__private`, whose error message explains the rule.
    rule: TokenStream,
    /// The same in public traits, which a generic stub asks of its caller.
    bounds: TokenStream,
}

fn needs(kernel: &Kernel) -> Vec<Need> {
    let send = quote!(::core::marker::Send + 'static);
    let sync = quote!(::core::marker::Sync);
    let mut needs = Vec::new();
    let mut need = |ty: &dyn ToTokens, rule, bounds| {
        needs.push(Need { ty: ty.to_token_stream(), rule, bounds });
    };
    for parameter in &kernel.parameters {
        let ty = &parameter.ty;
        match &parameter.role {
            Role::Value | Role::Future => {
                need(ty, quote!(Owned), send.clone());
                if parameter.spelled.is_some() {
                    need(ty, quote!(Copied), quote!(::core::marker::Copy));
                }
                if kernel.repeats_body() {
                    need(ty, quote!(Repeated), quote!(::core::clone::Clone + #sync));
                }
            }
            Role::Buffer(buffer) => {
                need(&buffer.element, quote!(Element), quote!(#sync + #send));
                if buffer.access == Access::Overwrite {
                    need(&buffer.element, quote!(Overwritable), quote!(::atmi::Pod));
                }
                let is_shared = !matches!(buffer.view, View::Reference | View::Each);
                if is_shared || buffer.reduce.is_some() {
                    need(&buffer.element, quote!(Sharable), quote!(::atmi::Pod));
                }
            }
            Role::Local(local) => need(&local.element, quote!(Sharable), quote!(::atmi::Pod)),
            // The code that fills these in names their rules.
            Role::Length(_)
            | Role::Measure(..)
            | Role::Offset(_)
            | Role::Item { .. }
            | Role::Group(_)
            | Role::Context
            | Role::Scratch => {}
        }
    }
    // Elsewhere `gpu` names the rule, which a generic kernel's caller could not see.
    if kernel.options.instances.is_some() || kernel.is_template() || kernel.hosts().next().is_some()
    {
        for parameter in &kernel.parameters {
            match &parameter.role {
                Role::Value if !kernel.has_images() => {
                    need(&parameter.ty, quote!(Copied), quote!(::core::marker::Copy));
                }
                Role::Value | Role::Future => {
                    need(&parameter.ty, quote!(GpuData), quote!(::atmi::Pod));
                }
                Role::Buffer(it) => need(&it.element, quote!(GpuData), quote!(::atmi::Pod)),
                _ => {}
            }
        }
    }
    if kernel.returns().is_some() {
        need(&output(kernel), quote!(Owned), send);
    }
    needs
}

/// Statements that do nothing, and compile only if every need is met.
pub fn assertions(kernel: &Kernel) -> TokenStream {
    let checks = (needs(kernel).into_iter())
        .map(|Need { ty, rule, .. }| quote!(let () = <#ty as ::atmi::__private::#rule>::CHECK;));
    let result = undeclared_result(kernel);
    quote!(#(#checks)* #result)
}

/// Catches a `Result` under another name, which `validate` cannot see.
fn undeclared_result(kernel: &Kernel) -> Option<TokenStream> {
    let ty: &Type = kernel.returns()?;
    (kernel.options.fallible.is_none() && kernel.generics.params.is_empty()).then(|| {
        let span = syn::spanned::Spanned::span(ty).resolved_at(proc_macro2::Span::call_site());
        quote::quote_spanned!(span=> const _: () = ::core::assert!(
            !::atmi::__private::Probe::<#ty>::IS_RESULT,
            "this is a `Result`, so the attribute must say `fallible` or `fallible = false`",
        );)
    })
}

/// The generics of every generated item: the kernel's, plus what it needs of them.
pub fn generics(kernel: &Kernel) -> Generics {
    let mut generics = kernel.generics.clone();
    let mut predicates: Vec<WherePredicate> = Vec::new();
    for parameter in generics.type_params_mut() {
        let (name, bounds) = (&parameter.ident, std::mem::take(&mut parameter.bounds).into_iter());
        predicates.push(parse_quote!(#name: 'static #(+ #bounds)*));
    }
    let names = names(&kernel.generics);
    for Need { ty, bounds, .. } in needs(kernel) {
        if mentions(ty.clone(), &names) {
            predicates.push(parse_quote!(#ty: #bounds));
        }
    }
    for (_, buffer) in kernel.buffers() {
        let (element, operator) = (&buffer.element, &buffer.reduce);
        if operator.is_some() && mentions(quote!(#element #operator), &names) {
            predicates.push(parse_quote!(#operator: ::atmi::op::Operator<#element>));
        }
    }
    generics.make_where_clause().predicates.extend(predicates);
    generics
}

pub fn names(generics: &Generics) -> Vec<&Ident> {
    let names = generics.params.iter().map(|parameter| match parameter {
        GenericParam::Type(it) => &it.ident,
        GenericParam::Const(it) => &it.ident,
        GenericParam::Lifetime(it) => &it.lifetime.ident,
    });
    names.collect()
}

fn mentions(tokens: TokenStream, names: &[&Ident]) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(ident) => names.contains(&&ident),
        TokenTree::Group(group) => mentions(group.stream(), names),
        TokenTree::Punct(_) | TokenTree::Literal(_) => false,
    })
}
