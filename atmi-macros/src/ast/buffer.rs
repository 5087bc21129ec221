//! How a kernel uses a buffer.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, Type};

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
