//! `#[derive(Args)]` structs, and the `#[args]` parameters that take them.
//!
//! To the rest of the macro, each field is a parameter of its own. An attribute cannot see a
//! struct, so the derive leaves a `macro_rules!` of the struct's name. The attribute hands itself
//! to that, which applies it again with the fields among its options.

mod derive;
mod flatten;

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::visit_mut::{self, VisitMut};
use syn::{Error, Field, Ident, Lifetime, Result, Token, parse_quote};

pub use self::derive::{derive, derive_on_gpu};
pub use self::flatten::{ask_for_fields, flatten, marked};
use crate::ast::{Bundle, Kernel, Parameter, Part, Role, literal};

/// Joins the names of a parameter and its field into one identifier.
pub const DOT: &str = "_atmi_field_";

fn member(parameter: &Ident, field: &Ident) -> Ident {
    let span = Span::mixed_site().located_at(field.span());
    format_ident!("{}{DOT}{}", parameter.unraw(), field.unraw(), span = span)
}

/// The name of a buffer in a mark: `y`, or `particles.y`.
pub fn buffer_name(input: ParseStream) -> Result<Ident> {
    let name: Ident = input.parse()?;
    match input.parse::<Option<Token![.]>>()? {
        Some(_) => Ok(member(&name, &input.parse()?)),
        None => Ok(name),
    }
}

/// A field, as the parameter that it would be with the struct's lifetime left out.
fn parameter(field: &Field) -> Result<Parameter> {
    let (attrs, name, mut ty) = (&field.attrs, &field.ident, field.ty.clone());
    EraseLifetimes.visit_type_mut(&mut ty);
    let parameter = crate::parse::parameter(0, &parse_quote!(#(#attrs)* #name: #ty))?;
    match &parameter.role {
        Role::Buffer(buffer) => match &buffer.part {
            Part::Chunk(size) | Part::GroupChunk(size) if literal(size).is_none() => {
                Err(Error::new_spanned(size, "in a struct, the size of a chunk is a number"))
            }
            _ => crate::validate::owned(&buffer.element, "a buffer's element"),
        },
        Role::Value => crate::validate::owned(&ty, "a value"),
        Role::Length(_) | Role::Measure(..) => Ok(()),
        _ => Err(Error::new_spanned(
            &field.ty,
            "a field is a buffer, a matrix, a value or one of their sizes; \
             make this a parameter of the kernel",
        )),
    }?;
    Ok(parameter)
}

/// The type of a buffer's elements, or of a value.
fn payload(parameter: &Parameter) -> &syn::Type {
    if let Role::Buffer(buffer) = &parameter.role { &buffer.element } else { &parameter.ty }
}

struct EraseLifetimes;

impl VisitMut for EraseLifetimes {
    fn visit_type_reference_mut(&mut self, reference: &mut syn::TypeReference) {
        reference.lifetime.take_if(|lifetime| lifetime.ident != "static");
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident != "static" {
            *lifetime = Lifetime::new("'_", lifetime.span());
        }
    }
}

impl Bundle {
    /// The struct's type, with that lifetime.
    pub fn ty(&self, lifetime: TokenStream) -> TokenStream {
        let Bundle { path, generics, .. } = self;
        quote!(#path<#lifetime #(, #generics)*>)
    }
}

impl Kernel<'_> {
    /// The body's arguments, given one for each of `parameters`.
    pub fn regroup(&self, values: impl IntoIterator<Item = TokenStream>) -> Vec<TokenStream> {
        self.regroup_as(values, |Bundle { path, .. }| quote!(#path))
    }

    /// The same with other structs. A value that is empty is left out.
    pub fn regroup_as(
        &self,
        values: impl IntoIterator<Item = TokenStream>,
        name: impl Fn(&Bundle) -> TokenStream,
    ) -> Vec<TokenStream> {
        let mut values = Vec::from_iter(values);
        for bundle in self.bundles.iter().rev() {
            let (name, fields) = (name(bundle), &bundle.fields);
            let members = Vec::from_iter(values.drain(bundle.members()));
            values.insert(bundle.first, quote!(#name { #(#fields: #members),* }));
        }
        values.retain(|value| !value.is_empty());
        values
    }
}
