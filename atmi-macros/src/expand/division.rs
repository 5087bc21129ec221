//! Whether a launch can be split between places, and what a part must be told.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};

use super::{code, slot};
use crate::ast::{Implementation, Kernel, Parameter, Role, Runs};

/// `Call::DIVISION` and `Call::shorten`, for a kernel that can be split. The runtime checks that a
/// launch writes nothing but its `#[each]` buffers.
pub fn expand(kernel: &Kernel) -> Option<TokenStream> {
    let body = kernel.function.body.as_ref().filter(|_| kernel.has_gpu())?.to_token_stream();
    let unit = match kernel.runs() {
        Runs::Once => return None,
        Runs::PerItem => quote!(Item),
        Runs::PerRow => quote!(Row),
        Runs::PerGroup => quote!(Group),
    };
    let lengths = kernel.parameters.iter().enumerate().filter_map(|(index, parameter)| {
        let Role::Length(of) = &parameter.role else { return None };
        let measured = kernel.buffer_named(of)?;
        let is_cut = matches!(&measured.role, Role::Buffer(buffer) if buffer.is_split());
        is_cut.then(|| (index, parameter, kernel.buffer_index(measured)))
    });
    let lengths = Vec::from_iter(lengths);

    // A length that the body does not use only tells GPU code where to stop. The use of a struct's
    // field cannot be seen.
    let is_used = |it: &Parameter| it.spelled.is_some() || mentions(body.clone(), &it.label());
    let is_blind = !lengths.iter().any(|(_, length, _)| is_used(length))
        && !kernel.has(|role| matches!(role, Role::Item { .. } | Role::Group(_) | Role::Offset(_)));
    // Other code must take a part for a launch of its own: it is told where that ends, and has no
    // requirement that the part might not meet.
    let is_rust =
        |it: &Implementation| matches!(it, Implementation::Cpu(_) | Implementation::Rust(_));
    let can_be_told = is_blind && !lengths.is_empty() && kernel.options.requires.is_empty();
    if !(kernel.options.implementations.iter().all(is_rust) || can_be_told) {
        return None;
    }

    let shorten = lengths.iter().map(|(index, length, buffer)| {
        let (slot, ty) = (slot(*index), &length.ty);
        code!(self.#slot = <#ty as ::atmi::__private::Integer>::truncate(__lengths(#buffer));)
    });
    Some(code! {
        const DIVISION: ::core::option::Option<::atmi::__private::Division> =
            ::core::option::Option::Some(::atmi::__private::Division {
                unit: ::atmi::__private::Unit::#unit,
                is_blind: #is_blind,
            });

        fn shorten(
            &mut self,
            __lengths: &dyn ::core::ops::Fn(::core::primitive::usize) -> ::core::primitive::usize,
        ) {
            #(#shorten)*
        }
    })
}

/// A format string can name a variable too.
fn mentions(tokens: TokenStream, name: &str) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), name),
        TokenTree::Ident(ident) => ident.to_string().trim_start_matches("r#") == name,
        TokenTree::Literal(literal) => literal
            .to_string()
            .split(|c: char| c != '_' && !c.is_alphanumeric())
            .any(|it| it == name),
        TokenTree::Punct(_) => false,
    })
}
