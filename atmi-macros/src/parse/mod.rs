//! From tokens to the model.

mod grouping;
mod host;
mod marks;
mod options;
mod parameter;
mod strided;
mod views;

use quote::format_ident;
use syn::parse::{Parse, ParseStream};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Generics, Token, Type, TypeImplTrait, parse_quote};

pub use self::marks::is_mark;
pub use self::options::parse as options;
pub use self::parameter::{name as parameter_name, parse as parameter};
use crate::args;
use crate::ast::{Function, Kernel, Options};

pub fn kernel(options: Options, function: &Function) -> syn::Result<Kernel<'_>> {
    let mut generics = function.sig.generics.clone();
    let (mut parameters, mut bundles) = (Vec::new(), Vec::new());
    for (index, mut input) in function.sig.inputs.iter().cloned().enumerate() {
        NameImplTraits(&mut generics).visit_fn_arg_mut(&mut input);
        match args::marked(index, &input)? {
            Some(bundle) => {
                bundles.push(args::flatten(
                    bundle,
                    &options.fields[bundles.len()],
                    &mut parameters,
                )?);
            }
            None => parameters.push(parameter::parse(index, &input)?),
        }
    }
    Ok(Kernel { function, options, generics, parameters, bundles })
}

/// Turns each `impl Trait` into a type parameter, since the stubs keep arguments in a struct.
struct NameImplTraits<'a>(&'a mut Generics);

impl VisitMut for NameImplTraits<'_> {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        if let Type::ImplTrait(TypeImplTrait { impl_token, bounds }) = ty {
            let name = format_ident!("__Impl{}", self.0.params.len(), span = impl_token.span);
            self.0.params.push(parse_quote!(#name: #bounds));
            *ty = parse_quote!(#name);
        }
    }
}

impl Parse for Function {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let attrs = input.call(Attribute::parse_outer)?;
        let vis = input.parse()?;
        // The compiler has parsed the item already, so this fails only if it is no function.
        let sig = grouping::signature(input).map_err(|error| {
            syn::Error::new(error.span(), "`#[atmi::kernel]` goes on a function")
        })?;
        let body = match input.parse::<Option<Token![;]>>()? {
            Some(_) => None,
            None => Some(input.parse()?),
        };
        Ok(Function { attrs, vis, sig, body })
    }
}

/// Sets something that may be said only once.
fn set_once<T>(slot: &mut Option<T>, value: T, name: &syn::Path) -> syn::Result<()> {
    match slot.replace(value) {
        None => Ok(()),
        Some(_) => Err(given_twice(name)),
    }
}

fn given_twice(what: impl quote::ToTokens) -> syn::Error {
    syn::Error::new_spanned(&what, format!("`{}` is given twice", what.to_token_stream()))
}
