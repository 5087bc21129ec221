//! `cuda = host_fn`, and `cuda(call = host_fn, name = "…", when = test)`.

use syn::ext::IdentExt;
use syn::meta::ParseNestedMeta;
use syn::{Error, ExprPath, LitStr, Result, Token};

use super::set_once;
use crate::ast::HostFunction;

const FORMS: &str =
    "write `cuda = host_fn`, or `cuda(call = host_fn, name = \"name\", when = test_fn)`";

pub fn parse(meta: &ParseNestedMeta) -> Result<HostFunction> {
    let (mut function, mut name, mut test) = (None, None::<LitStr>, None);
    if meta.input.peek(Token![=]) {
        function = Some(path(meta)?);
    } else if meta.input.peek(syn::token::Paren) {
        meta.parse_nested_meta(|part| {
            match part.path.get_ident().map(ToString::to_string).as_deref() {
                Some("call") => set_once(&mut function, path(&part)?, &part.path),
                Some("when") => set_once(&mut test, path(&part)?, &part.path),
                Some("name") => set_once(&mut name, part.value()?.parse()?, &part.path),
                _ => Err(part.error(FORMS)),
            }
        })?;
    }
    let function = function.ok_or_else(|| Error::new_spanned(&meta.path, FORMS))?;
    let last = &function.path.segments.last().expect("a path has a segment").ident;
    let name = name.unwrap_or_else(|| LitStr::new(&last.unraw().to_string(), last.span()));
    Ok(HostFunction { function, name, test })
}

fn path(meta: &ParseNestedMeta) -> Result<ExprPath> {
    meta.value()?.parse().map_err(|error| {
        Error::new(error.span(), "expected the path of a Rust function, with no quotes")
    })
}
