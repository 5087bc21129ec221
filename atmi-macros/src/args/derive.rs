//! What `#[derive(Args)]` writes beside a struct.

use std::hash::{DefaultHasher, Hash, Hasher};

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::{Data, DataStruct, DeriveInput, Error, Field, Fields, Result, Visibility};

use super::payload;
use crate::ast::{Buffer, Parameter, Role};
use crate::parse::is_mark;

type Members<'a> = Vec<(&'a Field, Parameter)>;

pub fn derive(input: &DeriveInput) -> Result<TokenStream> {
    let members = members(input)?;
    Ok(TokenStream::from_iter([description(input, &members), companions(input, &members)]))
}

pub fn derive_on_gpu(input: &DeriveInput) -> Result<TokenStream> {
    Ok(description(input, &members(input)?))
}

fn members(input: &DeriveInput) -> Result<Members<'_>> {
    let fail = |message| Err(Error::new_spanned(&input.ident, message));
    let Data::Struct(DataStruct { fields: Fields::Named(fields), .. }) = &input.data else {
        return fail("`Args` is derived for a struct with named fields");
    };
    let members = fields.named.iter().map(|field| Ok((field, super::parameter(field)?)));
    let members = members.collect::<Result<Members>>()?;
    let buffers = || members.iter().filter(|(_, it)| matches!(it.role, Role::Buffer(_)));
    if buffers().next().is_none() {
        return fail("this struct has no buffer, so pass it by value, with no `#[args]`");
    }
    if input.generics.lifetimes().count() != 1 {
        return fail("an `Args` struct has one lifetime, which all its buffers share");
    }
    for (_, parameter) in &members {
        if let Role::Length(of) | Role::Measure(of, _) = &parameter.role
            && buffers().all(|(_, it)| it.name.unraw() != of.unraw())
        {
            return Err(Error::new_spanned(of, format!("`{of}` is not a buffer of this struct")));
        }
    }
    Ok(members)
}

/// The macro that tells a kernel the fields, and a name for each field's type that is good in any
/// module.
fn description(input: &DeriveInput, members: &Members) -> TokenStream {
    let DeriveInput { vis, ident: name, generics, .. } = input;
    let (declared, used, predicates) = generics.split_for_impl();
    let types = members.iter().enumerate().map(|(index, (_, parameter))| {
        let ty = payload(parameter);
        quote! {
            impl #declared ::atmi::__private::Field<#index> for #name #used #predicates {
                type Type = #ty;
            }
        }
    });
    let fields = members.iter().map(|(Field { attrs, ident, ty, .. }, _)| {
        let marks = attrs.iter().filter(|attr| is_mark(attr));
        quote!(#(#marks)* #ident: #ty)
    });

    // Only an exported macro can be re-exported, and those share the crate's root.
    let export = matches!(vis, Visibility::Public(_))
        .then(|| quote!(#[macro_export] #[allow(non_local_definitions)]));
    let (mut hasher, place) = (DefaultHasher::new(), name.span().unwrap());
    (place.file(), place.line(), place.column()).hash(&mut hasher);
    let unique = format_ident!("__atmi_{name}_{:x}", hasher.finish(), span = Span::call_site());
    let alias = format_ident!("{name}", span = Span::call_site());
    quote! {
        #(#types)*

        #[doc(hidden)]
        #export
        macro_rules! #unique {
            ([$($attribute:tt)*] [$($options:tt)*] $($function:tt)*) => {
                #[$($attribute)*(__fields { #(#fields),* }, $($options)*)]
                $($function)*
            };
        }

        #[doc(hidden)]
        #vis use #unique as #alias;
    }
}

/// The structs that a caller passes and that a host function gets.
fn companions(input: &DeriveInput, members: &Members) -> TokenStream {
    let DeriveInput { vis, ident: name, generics, .. } = input;
    let (declared, used, predicates) = generics.split_for_impl();
    let lifetime = &generics.lifetimes().next().expect("it has been counted").lifetime;
    let [buffers, on_device] =
        ["Buffers", "OnDevice"].map(|end| format_ident!("{name}{end}", span = Span::call_site()));
    let field = |Field { attrs, vis, ident, .. }: &Field, ty: TokenStream| {
        let docs = attrs.iter().filter(|attr| attr.path().is_ident("doc"));
        quote!(#(#docs)* #vis #ident: #ty)
    };
    let passed = members.iter().filter_map(|(it, parameter)| match &parameter.role {
        Role::Buffer(buffer) => {
            Some(field(it, buffer.passed(quote!(#lifetime), quote!(#lifetime))))
        }
        Role::Value => Some(field(it, quote::ToTokens::to_token_stream(&parameter.ty))),
        _ => None,
    });
    let given = members.iter().map(|(it, parameter)| match &parameter.role {
        Role::Buffer(buffer) => field(it, device_view(buffer, lifetime)),
        _ => field(it, quote::ToTokens::to_token_stream(&parameter.ty)),
    });
    let values = members.iter().filter(|(_, it)| matches!(it.role, Role::Value));
    let values: Vec<_> = values.map(|(_, it)| &it.ty).collect();
    let mut copied = generics.clone();
    for ty in &values {
        let bound = syn::parse_quote!(#ty: ::core::marker::Copy);
        let is_generic = generics.type_params().next().is_some();
        copied
            .make_where_clause()
            .predicates
            .extend(is_generic.then_some::<syn::WherePredicate>(bound));
    }
    let copied = &copied.where_clause;
    let names: Vec<_> = members.iter().map(|(field, _)| &field.ident).collect();
    let for_caller = format!("What the caller of a kernel passes for a [`{name}`](struct@{name}).");
    let for_host = format!("What a host function is given for a [`{name}`](struct@{name}).");
    quote! {
        #[doc = #for_caller]
        #[allow(dead_code)]
        #vis struct #buffers #generics #predicates { #(#passed),* }

        impl #declared ::core::marker::Copy for #buffers #used #copied {}

        impl #declared ::core::clone::Clone for #buffers #used #copied {
            fn clone(&self) -> Self {
                *self
            }
        }

        #[doc = #for_host]
        #[allow(dead_code)]
        #vis struct #on_device #generics #predicates { #(#given),* }

        impl #declared ::atmi::__private::Args for #name #used #predicates {
            type Buffers = #buffers #used;
            type OnDevice = #on_device #used;

            fn use_fields(self) -> Self {
                Self { #(#names: self.#names),* }
            }
        }
    }
}

fn device_view(buffer: &Buffer, lifetime: &syn::Lifetime) -> TokenStream {
    let element = &buffer.element;
    match (buffer.strided.map(|it| it.axes), buffer.is_written()) {
        (None, false) => quote!(::atmi::cuda::DeviceSlice<#lifetime, #element>),
        (None, true) => quote!(::atmi::cuda::DeviceSliceMut<#lifetime, #element>),
        (Some(axes), false) => quote!(::atmi::cuda::DeviceStrided<#lifetime, #element, #axes>),
        (Some(axes), true) => quote!(::atmi::cuda::DeviceStridedMut<#lifetime, #element, #axes>),
    }
}
