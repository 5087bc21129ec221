//! The arguments of the attribute.

use proc_macro2::TokenStream;
use syn::meta::ParseNestedMeta;
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{AngleBracketedGenericArguments, LitBool, LitStr, Token};

use super::{given_twice, grouping, host, set_once};
use crate::ast::{Implementation, Listed, Options};

pub fn parse(tokens: TokenStream) -> syn::Result<Options> {
    let mut options = Options::default();
    syn::meta::parser(|meta| option(&mut options, &meta)).parse2(tokens)?;
    Ok(options)
}

fn option(options: &mut Options, meta: &ParseNestedMeta) -> syn::Result<()> {
    let path = &meta.path;
    let name = path.get_ident().map(ToString::to_string).unwrap_or_default();
    let has_value = meta.input.peek(Token![=]);
    let expression = || match has_value {
        true => grouping::expression(meta.value()?),
        false => Err(meta.error(format!("write `{name} = …`, with an expression"))),
    };
    match name.as_str() {
        "cpu" if has_value => return Err(meta.error("`cpu` takes no value: it means the body")),
        "cpu" => {
            if options.implementations.iter().any(|it| matches!(it, Implementation::Cpu(_))) {
                return Err(given_twice(path));
            }
            options.implementations.push(Implementation::Cpu(path.span()));
        }
        "gpu" if has_value => {
            let name = foreign_name(options, meta)?;
            options.implementations.push(Implementation::Foreign(name));
        }
        "gpu" => {
            if options.implementations.iter().any(|it| matches!(it, Implementation::Rust(_))) {
                return Err(given_twice(path));
            }
            options.implementations.push(Implementation::Rust(path.span()));
        }
        "template" if has_value => {
            return Err(meta.error("`template` takes no value: a family gives the source"));
        }
        "template" => options.implementations.push(Implementation::Template),
        "instances" => set_once(&mut options.instances, instances(meta)?, path)?,
        "cuda" => options.implementations.push(Implementation::Host(Box::new(host::parse(meta)?))),
        "__fields" => options.fields.push(meta.input.parse()?),
        "grid" => set_once(&mut options.grid, expression()?, path)?,
        "group" => set_once(&mut options.group, expression()?, path)?,
        "local_bytes" => set_once(&mut options.local_bytes, expression()?, path)?,
        "requires" => options.requires.push(expression()?),
        "fallible" => {
            let fallible = !has_value || meta.value()?.parse::<LitBool>()?.value;
            set_once(&mut options.fallible, (fallible, path.span()), path)?;
        }
        _ => {
            return Err(meta.error(
                "unknown option; a kernel takes `cpu`, `gpu`, `gpu = \"name\"`, `cuda = host_fn`, \
                 `template`, `instances`, `grid`, `group`, `local_bytes`, `requires` and `fallible`",
            ));
        }
    }
    Ok(())
}

fn foreign_name(options: &Options, meta: &ParseNestedMeta) -> syn::Result<LitStr> {
    let name: LitStr = meta.value()?.parse().map_err(|error| {
        syn::Error::new(error.span(), "write the GPU kernel's name in quotes: `gpu = \"name\"`")
    })?;
    if name.value().is_empty() {
        return Err(syn::Error::new(name.span(), "the GPU kernel's name is empty"));
    }
    let same = |it: &_| matches!(it, Implementation::Foreign(it) if it.value() == name.value());
    if options.implementations.iter().any(same) {
        return Err(given_twice(name));
    }
    Ok(name)
}

fn instances(meta: &ParseNestedMeta) -> syn::Result<Vec<Listed>> {
    fn one(input: ParseStream) -> syn::Result<Listed> {
        let arguments = input.parse::<AngleBracketedGenericArguments>()?.args.into_iter().collect();
        let spelling = input.parse::<Option<Token![=]>>()?.map(|_| input.parse()).transpose()?;
        Ok(Listed { arguments, spelling })
    }
    let parse = || {
        let content;
        syn::parenthesized!(content in meta.input);
        content.parse_terminated(one, Token![,])
    };
    let listed = parse().ok().filter(|listed| !listed.is_empty()).ok_or_else(|| {
        syn::Error::new(meta.path.span(), "list generic arguments: `instances(<f32>, <f64>)`")
    })?;
    Ok(listed.into_iter().collect())
}
