//! An `#[args]` parameter, as one parameter for each field.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Error, FieldsNamed, FnArg, GenericArgument, Ident, Meta, PathArguments, Result, Type,
    parse_quote, parse_quote_spanned,
};

use super::{member, payload};
use crate::ast::{Bundle, Function, Parameter, Role, peel};
use crate::parse::{is_mark, parameter_name};

/// The struct that parameter number `index` takes, still without fields, if it has `#[args]`.
pub fn marked(index: usize, input: &FnArg) -> Result<Option<Bundle>> {
    let FnArg::Typed(typed) = input else { return Ok(None) };
    let Some(mark) = typed.attrs.iter().find(|attr| attr.path().is_ident("args")) else {
        return Ok(None);
    };
    if let Some(other) = typed.attrs.iter().find(|it| is_mark(it) && !std::ptr::eq(*it, mark)) {
        return Err(Error::new_spanned(other, "with `#[args]`, marks go on the struct's fields"));
    }
    let by_value = !matches!(mark.meta, Meta::Path(_));
    if by_value && !mark.parse_args::<Ident>().is_ok_and(|it| it == "by_value") {
        return Err(Error::new_spanned(mark, "write `#[args]` or `#[args(by_value)]`"));
    }
    let Type::Path(syn::TypePath { qself: None, path }) = peel(&typed.ty) else {
        let message = "`#[args]` goes on a struct that derives `atmi::Args`, with no `&`";
        return Err(Error::new_spanned(&typed.ty, message));
    };
    let mut path = path.clone();
    let last = path.segments.last_mut().expect("a path has a segment");
    let mut generics = match std::mem::take(&mut last.arguments) {
        PathArguments::AngleBracketed(arguments) => Vec::from_iter(arguments.args),
        _ => Vec::new(),
    };
    generics.retain(|argument| !matches!(argument, GenericArgument::Lifetime(_)));
    let name = parameter_name(index, &typed.pat);
    Ok(Some(Bundle { name, path, generics, by_value, first: 0, fields: Vec::new() }))
}

/// Hands the kernel to the macro of a struct whose fields are not among the `known` ones. That
/// puts them first, so the last struct is asked first.
pub fn ask_for_fields(
    options: &TokenStream,
    known: usize,
    function: &Function,
) -> Result<Option<TokenStream>> {
    let inputs = function.sig.inputs.iter().enumerate();
    let bundles = inputs.filter_map(|(index, input)| marked(index, input).transpose());
    let unknown = bundles.collect::<Result<Vec<_>>>()?.into_iter().nth_back(known);
    Ok(unknown.map(|Bundle { path, .. }| quote!(#path! { [::atmi::kernel] [#options] #function })))
}

/// Adds a parameter for each field.
pub fn flatten(
    mut bundle: Bundle,
    fields: &FieldsNamed,
    parameters: &mut Vec<Parameter>,
) -> Result<Bundle> {
    bundle.first = parameters.len();
    let whole = bundle.ty(quote!('static));
    for (index, field) in fields.named.iter().enumerate() {
        let mut parameter = super::parameter(field)?;
        bundle.fields.push(parameter.name.clone());
        parameter.name = member(&bundle.name, &parameter.name);

        // The field's own spelling may mean nothing where the kernel is.
        let spelled = payload(&parameter).clone();
        let ty: Type = parse_quote_spanned! {spelled.span()=>
            <#whole as ::atmi::__private::Field<#index>>::Type
        };
        Replace(spelled.to_token_stream().to_string(), &ty).visit_type_mut(&mut parameter.ty);
        match &mut parameter.role {
            Role::Buffer(buffer) => {
                buffer.element = ty;
                if let Type::Path(view) = peel(&parameter.ty) {
                    let view = view.path.segments.last();
                    parameter.ty = parse_quote!(::atmi::#view);
                }
            }
            Role::Length(of) | Role::Measure(of, _) => *of = member(&bundle.name, of),
            _ => {}
        }
        parameters.push(Parameter { spelled: Some(spelled), ..parameter });
    }
    Ok(bundle)
}

/// Replaces the outermost type that has this spelling.
struct Replace<'a>(String, &'a Type);

impl VisitMut for Replace<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        if ty.to_token_stream().to_string() == self.0 {
            *ty = self.1.clone();
        } else {
            visit_mut::visit_type_mut(self, ty);
        }
    }
}
