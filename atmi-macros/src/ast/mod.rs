//! The model of a kernel.

mod buffer;
mod options;
mod parameter;

pub use buffer::*;
pub use options::*;
pub use parameter::*;

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::{
    Attribute, Expr, ExprLit, Generics, Ident, Lit, LitStr, ReturnType, Signature, Type, Visibility,
};

/// The marked item, as it was written.
#[derive(Clone)]
pub struct Function {
    pub attrs: Vec<Attribute>,
    pub vis: Visibility,
    pub sig: Signature,
    /// Left unparsed, so that an editor keeps working in a body that is half written.
    pub body: Option<proc_macro2::TokenTree>,
}

impl ToTokens for Function {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        let Function { attrs, vis, sig, body } = self;
        let end = body.as_ref().map_or_else(|| quote!(;), ToTokens::to_token_stream);
        tokens.extend(quote!(#(#attrs)* #vis #sig #end));
    }
}

pub struct Kernel<'a> {
    pub function: &'a Function,
    pub options: Options,
    /// The function's, and one more for each `impl Trait` among the parameters.
    pub generics: Generics,
    /// With one for each field of an `#[args]` struct.
    pub parameters: Vec<Parameter>,
    pub bundles: Vec<Bundle>,
}

/// An `#[args]` parameter.
pub struct Bundle {
    pub name: Ident,
    /// The struct, and its generic arguments other than the lifetime.
    pub path: syn::Path,
    pub generics: Vec<syn::GenericArgument>,
    /// Whether foreign code takes it as one C struct.
    pub by_value: bool,
    /// Where its first field is among the parameters.
    pub first: usize,
    pub fields: Vec<Ident>,
}

impl Bundle {
    pub fn members(&self) -> std::ops::Range<usize> {
        self.first..self.first + self.fields.len()
    }
}

/// How often the body runs in one task.
#[derive(Clone, Copy, PartialEq)]
pub enum Runs {
    Once,
    PerItem,
    PerRow,
    PerGroup,
}

impl Kernel<'_> {
    pub fn name(&self) -> String {
        self.function.sig.ident.unraw().to_string()
    }

    pub fn runs(&self) -> Runs {
        if self.group().is_some() {
            Runs::PerGroup
        } else if self.buffers().any(|(_, buffer)| matches!(buffer.part, Part::Row)) {
            Runs::PerRow
        } else if self.has(|role| matches!(role, Role::Item { .. }))
            || self.buffers().any(|(_, buffer)| buffer.is_split())
        {
            Runs::PerItem
        } else {
            Runs::Once
        }
    }

    /// The type of its `Group`.
    pub fn group(&self) -> Option<&Type> {
        self.parameters.iter().find_map(|parameter| match &parameter.role {
            Role::Group(ty) => Some(&**ty),
            _ => None,
        })
    }

    /// Whether there is a body, and it runs more than once.
    pub fn repeats_body(&self) -> bool {
        self.function.body.is_some() && self.runs() != Runs::Once
    }

    pub fn has(&self, role: impl Fn(&Role) -> bool) -> bool {
        self.parameters.iter().any(|parameter| role(&parameter.role))
    }

    pub fn buffers(&self) -> impl Iterator<Item = (&Parameter, &Buffer)> {
        self.parameters.iter().filter_map(|parameter| match &parameter.role {
            Role::Buffer(buffer) => Some((parameter, &**buffer)),
            _ => None,
        })
    }

    /// Where `parameter` comes among the buffers.
    pub fn buffer_index(&self, parameter: &Parameter) -> usize {
        self.buffers().take_while(|(other, _)| !std::ptr::eq(*other, parameter)).count()
    }

    /// The buffer that `#[len(name)]` means.
    pub fn buffer_named(&self, name: &Ident) -> Option<&Parameter> {
        self.buffers().map(|(parameter, _)| parameter).find(|it| it.name.unraw() == name.unraw())
    }

    /// Whether parameters give each stride of a matrix or a volume that its order does not.
    pub fn tells_strides(&self, view: &Parameter) -> bool {
        let Some(Strided { axes, order }) = view.strided() else { return false };
        let is_told = |wanted: Measure| {
            self.has(|role| {
                matches!(role, Role::Measure(of, it) if of.unraw() == view.name.unraw() && *it == wanted)
            })
        };
        let fastest = order.map(|order| if order == Order::RowMajor { axes - 1 } else { 0 });
        is_told(Measure::Leading)
            || (0..axes).all(|axis| Some(axis) == fastest || is_told(Measure::Stride(axis)))
    }

    /// Whether foreign code is told how much there is to do, so that its grid may be rounded up.
    pub fn tells_length(&self) -> bool {
        self.has(|role| match role {
            Role::Measure(_, measure) => !matches!(measure, Measure::Leading | Measure::Stride(_)),
            role => matches!(role, Role::Length(_)),
        })
    }

    pub fn cpu(&self) -> Option<Span> {
        self.options.implementations.iter().find_map(|implementation| match implementation {
            Implementation::Cpu(span) => Some(*span),
            _ => None,
        })
    }

    pub fn rust(&self) -> Option<Span> {
        self.options.implementations.iter().find_map(|implementation| match implementation {
            Implementation::Rust(span) => Some(*span),
            _ => None,
        })
    }

    pub fn foreign(&self) -> impl Iterator<Item = &LitStr> {
        self.options.implementations.iter().filter_map(|implementation| match implementation {
            Implementation::Foreign(name) => Some(name),
            _ => None,
        })
    }

    pub fn hosts(&self) -> impl Iterator<Item = &HostFunction> {
        self.options.implementations.iter().filter_map(|implementation| match implementation {
            Implementation::Host(host) => Some(&**host),
            _ => None,
        })
    }

    /// Whether a family compiles its code at run time.
    pub fn is_template(&self) -> bool {
        self.options.implementations.iter().any(|it| matches!(it, Implementation::Template))
    }

    pub fn has_foreign_code(&self) -> bool {
        self.foreign().next().is_some() || self.is_template()
    }

    /// Whether an implementation lies in an image, and so is given its values as bytes.
    pub fn has_images(&self) -> bool {
        self.rust().is_some() || self.has_foreign_code()
    }

    pub fn has_gpu(&self) -> bool {
        self.has_images() || self.hosts().next().is_some()
    }

    /// The `#[reduce]` buffers, each with its place among the parameters.
    pub fn reductions(&self) -> impl Iterator<Item = (usize, &Buffer)> {
        self.parameters.iter().enumerate().filter_map(|(index, it)| match &it.role {
            Role::Buffer(buffer) if buffer.reduce.is_some() => Some((index, &**buffer)),
            _ => None,
        })
    }

    pub fn is_fallible(&self) -> bool {
        matches!(self.options.fallible, Some((true, _)))
    }

    /// The return type, unless it is `()` or `!`.
    pub fn returns(&self) -> Option<&Type> {
        let ReturnType::Type(_, ty) = &self.function.sig.output else { return None };
        match peel(ty) {
            Type::Never(_) => None,
            ty if is_unit(ty) => None,
            ty => Some(ty),
        }
    }

    pub fn never_returns(&self) -> bool {
        let output = &self.function.sig.output;
        matches!(output, ReturnType::Type(_, ty) if matches!(peel(ty), Type::Never(_)))
    }

    /// The return type's last segment, if that is `Result`.
    pub fn returned_result(&self) -> Option<&syn::PathSegment> {
        let Type::Path(ty) = self.returns()? else { return None };
        ty.path.segments.last().filter(|segment| segment.ident == "Result")
    }
}

/// The type inside parentheses, or inside the invisible ones of a `$ty` in `macro_rules!`.
pub fn peel(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => peel(&group.elem),
        Type::Paren(paren) => peel(&paren.elem),
        ty => ty,
    }
}

/// The value of an integer literal.
pub fn literal(expression: &Expr) -> Option<usize> {
    match expression {
        Expr::Lit(ExprLit { lit: Lit::Int(int), .. }) => int.base10_parse().ok(),
        _ => None,
    }
}

fn is_unit(ty: &Type) -> bool {
    matches!(peel(ty), Type::Tuple(tuple) if tuple.elems.is_empty())
}
