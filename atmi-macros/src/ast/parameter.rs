//! A parameter, and the role that its type and marks give it.

use super::{Buffer, Measure, Part, Strided};
use syn::ext::IdentExt;
use syn::{Expr, Ident, LitStr, Type};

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
