//! The parameters that are matrices or volumes, and the integers that measure them.

use std::mem::take;

use syn::parse::ParseStream;
use syn::{Attribute, Error, LitInt, Token, Type, parse_quote};

use super::marks::Marks;
use super::parameter::{builtin, referenced};
use super::views::only_argument;
use crate::ast::{Buffer, Measure, Order, Part, Role, Strided, View, peel};

/// What the marks say of a view.
#[derive(Default, PartialEq)]
pub struct Layout {
    /// `#[matrix]` or `#[volume]`
    pub axes: Option<usize>,
    /// `#[row_major]` or `#[column_major]`
    pub order: Option<Order>,
    /// `#[each(column)]`
    pub by_column: bool,
}

/// The role of a parameter of type `ty`, if that is strided. It then uses up the marks.
pub fn role(marks: &mut Marks, ty: &Type) -> syn::Result<Option<Role>> {
    let fail = |message: &str| Err(Error::new_spanned(ty, message));
    let layout = take(&mut marks.layout);
    let named = builtin(ty).zip(only_argument(ty)).and_then(|(name, element)| match &*name {
        "MatrixRef" => Some((2, parse_quote!(&[#element]))),
        "MatrixMut" => Some((2, parse_quote!(&mut [#element]))),
        "VolumeRef" => Some((3, parse_quote!(&[#element]))),
        "VolumeMut" => Some((3, parse_quote!(&mut [#element]))),
        _ => None,
    });
    let in_each = only_argument(ty).filter(|_| builtin(ty).is_some_and(|name| name == "Each"));
    let part = peel(in_each.unwrap_or(ty));
    let (axes, reference): (_, syn::TypeReference) = match (named, &marks.each, part) {
        (None, ..) if layout == Layout::default() => return Ok(None),
        _ if marks.reduce.is_some() || marks.local.is_some() => {
            return fail("a matrix or a volume takes neither `#[reduce]` nor `#[local]`");
        }
        (Some(_), Some(_), _) => {
            return fail(
                "this is the whole view; for a work-item's own part, \
                 write `#[each] #[matrix] y: &mut T` or `#[each(row)] #[matrix] y: &mut [T]`",
            );
        }
        (Some(_), ..) if layout.axes.is_some() => {
            return fail("this type says what it is, so it takes no `#[matrix]` or `#[volume]`");
        }
        (Some(named), ..) => named,
        (None, Some(Part::Element | Part::Row), Type::Reference(it)) => {
            (layout.axes.unwrap_or(2), it.clone())
        }
        (None, ..) => {
            return fail(
                "take a matrix as `MatrixRef<T>` or `MatrixMut<T>`, or its parts as references \
                 with `#[each]`, `#[each(row)]` or `#[each(column)]`",
            );
        }
    };
    if marks.out.is_some() && reference.mutability.is_none() && marks.each.is_none() {
        return fail("an `#[out]` view is written, so it is a `MatrixMut` or a `VolumeMut`");
    }
    let lines = if layout.by_column { Order::ColumnMajor } else { Order::RowMajor };
    let order = matches!(marks.each, Some(Part::Row)).then_some(lines).or(layout.order);
    if layout.order.is_some_and(|stated| Some(stated) != order) {
        return fail("a row is a slice only in row order, and a column only in column order");
    }
    let buffer = referenced(take(marks), &reference)?;
    let view = if in_each.is_some() { View::Each } else { View::Reference };
    let strided = Some(Strided { axes, order });
    Ok(Some(Role::Buffer(Box::new(Buffer { view, strided, ..buffer }))))
}

/// `#[rows(a)]`, `#[columns(a)]`, `#[extent(a, axis)]`, `#[stride(a)]` or `#[stride(a, axis)]`
pub fn measure(attr: &Attribute, mark: &str) -> syn::Result<Role> {
    let arguments = attr.parse_args_with(|input: ParseStream| {
        let view = crate::args::buffer_name(input)?;
        let axis = input.parse::<Option<Token![,]>>()?.map(|_| input.parse::<LitInt>());
        Ok((view, axis.map(|axis| axis?.base10_parse()).transpose()?))
    });
    let role = arguments.ok().and_then(|(view, axis)| {
        let measure = match (mark, axis) {
            ("rows", None) => Measure::Rows,
            ("columns", None) => Measure::Columns,
            ("extent", Some(axis)) => Measure::Extent(axis),
            ("stride", None) => Measure::Leading,
            ("stride", Some(axis)) => Measure::Stride(axis),
            _ => return None,
        };
        Some(Role::Measure(view, measure))
    });
    role.ok_or_else(|| {
        let example = match mark {
            "extent" => "`#[extent(a, 0)]`".into(),
            "stride" => "`#[stride(a)]`, or with an axis `#[stride(a, 0)]`".into(),
            _ => format!("`#[{mark}(a)]`"),
        };
        Error::new_spanned(attr, format!("name one matrix parameter, as in {example}"))
    })
}
