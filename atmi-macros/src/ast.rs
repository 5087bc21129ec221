//! The model of a kernel.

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

/// One of `instances(…)`.
#[derive(Default)]
pub struct Listed {
    pub arguments: Vec<syn::GenericArgument>,
    /// What stands for `{}` in the names of foreign code.
    pub spelling: Option<LitStr>,
}

/// What the attribute says.
#[derive(Default)]
pub struct Options {
    pub implementations: Vec<Implementation>,
    /// The generic arguments for which there is GPU code.
    pub instances: Option<Vec<Listed>>,
    /// Those of each `#[args]` struct, as its derive has told them.
    pub fields: Vec<syn::FieldsNamed>,
    pub grid: Option<Expr>,
    pub group: Option<Expr>,
    pub local_bytes: Option<Expr>,
    pub requires: Vec<Expr>,
    pub fallible: Option<(bool, Span)>,
}

pub enum Implementation {
    /// `cpu`
    Cpu(Span),
    /// `gpu`
    Rust(Span),
    /// `gpu = "name"`
    Foreign(LitStr),
    /// `cuda = host_fn`
    Host(Box<HostFunction>),
    /// `template`
    Template,
}

pub struct HostFunction {
    pub function: syn::ExprPath,
    /// What `using` calls it.
    pub name: LitStr,
    /// `when = test`
    pub test: Option<syn::ExprPath>,
}

impl Implementation {
    /// What `using` calls it.
    pub fn name(&self) -> String {
        match self {
            Implementation::Cpu(_) => "cpu".into(),
            Implementation::Rust(_) => "gpu".into(),
            Implementation::Foreign(name) => name.value(),
            Implementation::Host(host) => host.name.value(),
            Implementation::Template => "template".into(),
        }
    }
}

pub struct Parameter {
    /// Its own name, or one made up for a pattern.
    pub name: Ident,
    pub ty: Type,
    pub role: Role,
    /// The symbol of a value with `#[constant]`.
    pub constant: Option<LitStr>,
    /// For a field: its type, or that of its elements, as the struct spells it.
    pub spelled: Option<Type>,
}

pub enum Role {
    Value,
    /// `#[future]`
    Future,
    /// `#[len(buffer)]`
    Length(Ident),
    /// `#[rows(view)]` and its like
    Measure(Ident, Measure),
    /// `#[offset(axis)]`
    Offset(usize),
    Buffer(Box<Buffer>),
    Item {
        by_reference: bool,
    },
    /// `&mut Group`, with the type of that group.
    Group(Box<Type>),
    Local(Box<Local>),
    Context,
    /// `#[scratch]`
    Scratch,
}

/// A `Local<T>`, or with a length a `Local<[T]>`.
pub struct Local {
    pub element: Type,
    pub length: Option<LocalLength>,
}

/// `#[local(len = n)]` or `#[local(per_item = n)]`
pub struct LocalLength {
    pub count: Expr,
    pub per_item: bool,
}

pub struct Buffer {
    pub element: Type,
    pub access: Access,
    pub part: Part,
    pub view: View,
    /// The operator of `#[reduce(op)]`.
    pub reduce: Option<syn::Path>,
    pub strided: Option<Strided>,
}

/// The caller passes a matrix or a volume.
#[derive(Clone, Copy)]
pub struct Strided {
    pub axes: usize,
    /// The only order that the kernel takes.
    pub order: Option<Order>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    RowMajor,
    ColumnMajor,
}

/// An integer that describes a matrix or a volume.
#[derive(Clone, Copy, PartialEq)]
pub enum Measure {
    Rows,
    Columns,
    Extent(usize),
    /// `#[stride(a)]`
    Leading,
    /// `#[stride(a, axis)]`
    Stride(usize),
}

/// The type through which the body sees a buffer.
#[derive(Clone, Copy, PartialEq)]
pub enum View {
    Reference,
    Each,
    PerGroup,
    Scatter,
    Global,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    Update,
    /// `#[out]`
    Overwrite,
}

/// How much of a buffer one run of the body sees.
pub enum Part {
    Whole,
    /// The only element.
    Single,
    /// `#[each]`
    Element,
    /// `#[each(row)]` or `#[each(column)]`
    Row,
    /// `#[each(chunk = n)]`
    Chunk(Expr),
    /// `#[each(group)]` on one element.
    GroupElement,
    /// `#[each(group)]` on a slice.
    GroupItems,
    /// `#[each(group = n)]`
    GroupChunk(Expr),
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

impl Parameter {
    /// Whether the task keeps a value for it, from the launch until it runs.
    pub fn is_carried(&self) -> bool {
        matches!(self.role, Role::Value | Role::Future | Role::Length(_))
    }

    /// The size of its chunks or its local memory, and that option's name. The task keeps the
    /// value, so that the body is cut by the very size that the runtime checked.
    pub fn size(&self) -> Option<(&'static str, &Expr)> {
        match &self.role {
            Role::Buffer(buffer) => match &buffer.part {
                Part::Chunk(size) | Part::GroupChunk(size) => Some(("chunk", size)),
                _ => None,
            },
            Role::Local(local) => local.length.as_ref().map(|it| ("local memory", &it.count)),
            _ => None,
        }
    }

    pub fn strided(&self) -> Option<Strided> {
        if let Role::Buffer(buffer) = &self.role { buffer.strided } else { None }
    }

    /// Its name in messages.
    pub fn label(&self) -> String {
        label(&self.name)
    }
}

/// The name of a parameter or of its field, in messages.
pub fn label(name: &Ident) -> String {
    name.unraw().to_string().replace(crate::args::DOT, ".")
}

impl Buffer {
    /// The type that the caller passes, borrowed for `lifetime` from a view with that `scope`.
    pub fn passed(&self, lifetime: TokenStream, scope: TokenStream) -> TokenStream {
        let element = &self.element;
        match self.strided.map(|it| it.axes) {
            Some(axes) => quote!(&#lifetime ::atmi::Strided<#scope, #element, #axes>),
            None => quote!(&#lifetime ::atmi::View<#scope, #element>),
        }
    }

    /// Whether each run of the body gets a part of its own.
    pub fn is_split(&self) -> bool {
        !matches!(self.part, Part::Whole | Part::Single)
    }

    /// Whether the body sees a slice, and not one element.
    pub fn is_slice(&self) -> bool {
        !matches!(self.part, Part::Single | Part::Element | Part::GroupElement)
    }

    /// Whether a body with a `Group` is given a view that is made for that group.
    pub fn is_viewed_by_group(&self) -> bool {
        self.is_split() && self.strided.is_none() || self.view == View::Global
    }

    pub fn is_split_by_group(&self) -> bool {
        matches!(self.part, Part::GroupElement | Part::GroupItems | Part::GroupChunk(_))
    }

    pub fn is_written(&self) -> bool {
        self.access != Access::Read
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
