//! What the attribute says.

use proc_macro2::Span;
use syn::{Expr, LitStr};

/// One of `instances(…)`.
#[derive(Default)]
pub struct Listed {
    pub arguments: Vec<syn::GenericArgument>,
    /// What stands for `{}` in the names of foreign code.
    pub spelling: Option<LitStr>,
}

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
