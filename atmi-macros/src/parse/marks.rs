//! The attributes of a parameter.

use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Attribute, Error, Ident, LitStr, Meta, Token};

use super::strided::{self, Layout};
use super::{grouping, set_once};
use crate::args::buffer_name;
use crate::ast::{LocalLength, Order, Part, Role};

const MARKS: [&str; 10] =
    ["each", "out", "len", "offset", "future", "scratch", "reduce", "local", "constant", "args"];
const STRIDED_MARKS: [&str; 8] =
    ["matrix", "volume", "row_major", "column_major", "rows", "columns", "extent", "stride"];

/// Whether the attribute belongs to the kernel language, and not to the compiler.
pub fn is_mark(attr: &Attribute) -> bool {
    MARKS.iter().chain(&STRIDED_MARKS).any(|mark| attr.path().is_ident(mark))
}

#[derive(Default)]
pub struct Marks {
    pub each: Option<Part>,
    pub out: Option<()>,
    pub reduce: Option<syn::Path>,
    pub local: Option<LocalLength>,
    pub layout: Layout,
    pub constant: Option<LitStr>,
    /// From a mark that settles the role by itself.
    pub role: Option<Role>,
}

pub fn parse(attrs: &[Attribute]) -> syn::Result<Marks> {
    let mut marks = Marks::default();
    let mut previous: Option<&Ident> = None;
    for attr in attrs.iter().filter(|attr| is_mark(attr)) {
        let path = attr.path();
        let name = path.require_ident()?;
        let bare = || match attr.meta {
            Meta::Path(_) => Ok(()),
            _ => Err(Error::new_spanned(attr, format!("`#[{name}]` takes no arguments"))),
        };
        match name.to_string().as_str() {
            "each" => set_once(&mut marks.each, each(attr, &mut marks.layout)?, path)?,
            "out" => set_once(&mut marks.out, bare()?, path)?,
            "reduce" => set_once(&mut marks.reduce, reduce(attr)?, path)?,
            "local" => set_once(&mut marks.local, local(attr)?, path)?,
            "future" => marks.role = Some(bare().map(|()| Role::Future)?),
            "scratch" => marks.role = Some(bare().map(|()| Role::Scratch)?),
            "len" => marks.role = Some(length(attr)?),
            "matrix" if marks.layout.axes.is_none() => {
                marks.layout.axes = bare().map(|()| Some(2))?
            }
            "volume" if marks.layout.axes.is_none() => {
                marks.layout.axes = bare().map(|()| Some(3))?
            }
            "row_major" if marks.layout.order.is_none() => {
                marks.layout.order = bare().map(|()| Some(Order::RowMajor))?;
            }
            "column_major" if marks.layout.order.is_none() => {
                marks.layout.order = bare().map(|()| Some(Order::ColumnMajor))?;
            }
            "matrix" | "volume" | "row_major" | "column_major" => {
                return Err(Error::new_spanned(attr, "an earlier mark has settled this"));
            }
            mark @ ("rows" | "columns" | "extent" | "stride") => {
                marks.role = Some(strided::measure(attr, mark)?);
            }
            "offset" => marks.role = Some(offset(attr)?),
            "constant" => (marks.constant, marks.role) = (Some(constant(attr)?), Some(Role::Value)),
            _ => unreachable!("`#[args]` is taken apart before this"),
        }
        if let Some(previous) = previous.replace(name)
            && (marks.role.is_some()
                || marks.local.is_some()
                || (marks.reduce.is_some() && marks.each.is_some()))
        {
            let message = format!("`#[{name}]` cannot be combined with `#[{previous}]`");
            return Err(Error::new_spanned(attr, message));
        }
    }
    Ok(marks)
}

fn each(attr: &Attribute, layout: &mut Layout) -> syn::Result<Part> {
    let unknown = || {
        Error::new_spanned(
            attr,
            "write `#[each]`, `#[each(row)]`, `#[each(column)]`, `#[each(chunk = n)]`, `#[each(group)]` or `#[each(group = n)]`",
        )
    };
    match attr.meta {
        Meta::Path(_) => Ok(Part::Element),
        Meta::NameValue(_) => Err(unknown()),
        Meta::List(_) => attr.parse_args_with(|input: ParseStream| {
            let form: Ident = input.parse().map_err(|_| unknown())?;
            let has_value = input.parse::<Option<Token![=]>>()?.is_some();
            match (form.to_string().as_str(), has_value) {
                ("row", false) => Ok(Part::Row),
                ("column", false) => {
                    layout.by_column = true;
                    Ok(Part::Row)
                }
                ("chunk", true) => Ok(Part::Chunk(grouping::expression(input)?)),
                ("group", false) => Ok(Part::GroupItems),
                ("group", true) => Ok(Part::GroupChunk(grouping::expression(input)?)),
                _ => Err(unknown()),
            }
        }),
    }
}

/// The operator's type. The built-in ones are written in lower case.
fn reduce(attr: &Attribute) -> syn::Result<syn::Path> {
    const BUILT_IN: [&str; 7] = ["Add", "Mul", "Min", "Max", "And", "Or", "Xor"];
    let unknown = || {
        let message = "write `#[reduce(op)]` with `add`, `mul`, `min`, `max`, `and`, `or`, `xor`, \
                       or a type that implements `atmi::op::Operator`";
        Error::new_spanned(attr, message)
    };
    let path: syn::Path = attr.parse_args().map_err(|_| unknown())?;
    let Some(name) = path.get_ident().filter(|it| it.to_string().starts_with(char::is_lowercase))
    else {
        return Ok(path);
    };
    let operator = BUILT_IN.iter().find(|it| *name == it.to_lowercase()).ok_or_else(unknown)?;
    let operator = Ident::new(operator, name.span());
    Ok(syn::parse_quote_spanned!(name.span()=> ::atmi::op::#operator))
}

fn local(attr: &Attribute) -> syn::Result<LocalLength> {
    let length = attr.parse_args_with(|input: ParseStream| {
        let form: Ident = input.parse()?;
        input.parse::<Token![=]>()?;
        let (count, per_item) = (grouping::expression(input)?, form == "per_item");
        Ok((per_item || form == "len").then_some(LocalLength { count, per_item }))
    });
    length.ok().flatten().ok_or_else(|| {
        Error::new_spanned(attr, "write `#[local(len = n)]` or `#[local(per_item = n)]`")
    })
}

fn length(attr: &Attribute) -> syn::Result<Role> {
    (attr.parse_args_with(buffer_name).map(Role::Length))
        .map_err(|_| Error::new_spanned(attr, "name one buffer parameter, as in `#[len(y)]`"))
}

fn constant(attr: &Attribute) -> syn::Result<LitStr> {
    attr.parse_args().map_err(|_| {
        Error::new_spanned(attr, "name the GPU code's variable, as in `#[constant(\"weights\")]`")
    })
}

fn offset(attr: &Attribute) -> syn::Result<Role> {
    let name = attr.parse_args_with(Ident::parse_any).ok();
    name.and_then(|name| ["x", "y", "z"].iter().position(|axis| name == axis))
        .map(Role::Offset)
        .ok_or_else(|| {
            Error::new_spanned(attr, "write `#[offset(x)]`, `#[offset(y)]` or `#[offset(z)]`")
        })
}
