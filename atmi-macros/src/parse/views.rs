//! The parameters whose type is one of the views of `atmi-kernel`, such as `Local<T>`.

use std::mem::take;

use syn::{Error, GenericArgument, PathArguments, Type, parse_quote};

use super::marks::Marks;
use super::parameter::{builtin, referenced};
use crate::ast::{Buffer, Local, Part, Role, View, peel};

/// The role of a parameter of type `ty`, if that is a view. It then uses up the marks.
pub fn role(marks: &mut Marks, ty: &Type) -> syn::Result<Option<Role>> {
    let fail = |message: &str| Err(Error::new_spanned(ty, message));
    let (name, inner) = builtin(ty).zip(only_argument(ty)).unzip();
    let view = match (name.as_deref(), inner) {
        (Some("Local"), Some(inner)) => return local(take(marks), ty, inner).map(Some),
        _ if marks.local.is_some() => return fail("`#[local]` goes on a `Local<[T]>`"),
        _ if marks.reduce.is_some() => return Ok(None),
        (Some("Each"), _) => View::Each,
        (Some("PerGroup"), _) => View::PerGroup,
        (Some("Scatter"), _) => View::Scatter,
        (Some("Global"), _) => View::Global,
        _ => return Ok(None),
    };
    let reference = match (view, &marks.each, inner.map(peel)) {
        (View::Each, Some(Part::Element | Part::Chunk(_)), Some(Type::Reference(it))) => it.clone(),
        (View::Each, ..) => {
            return fail("`Each` goes with `#[each]` or `#[each(chunk = n)]`, around a reference");
        }
        (View::PerGroup, Some(Part::GroupItems | Part::GroupChunk(_)), _) => {
            parse_quote!(&mut #inner)
        }
        (View::PerGroup, ..) => {
            return fail("`PerGroup` goes with `#[each(group)]` or `#[each(group = n)]`");
        }
        (_, Some(_), _) => return fail("this view has the whole buffer, so it takes no `#[each]`"),
        (_, None, Some(Type::Slice(_))) => return fail("name the element here, not the slice"),
        (_, None, _) => parse_quote!(&mut [#inner]),
    };
    let buffer =
        referenced(take(marks), &reference).map_err(|error| Error::new_spanned(ty, error))?;
    Ok(Some(Role::Buffer(Box::new(Buffer { view, ..buffer }))))
}

fn local(marks: Marks, ty: &Type, inner: &Type) -> syn::Result<Role> {
    let fail = |message: &str| Err(Error::new_spanned(ty, message));
    if marks.each.is_some() || marks.out.is_some() || marks.reduce.is_some() {
        return fail("local memory is no buffer, and takes no mark but `#[local]`");
    }
    let element = match (peel(inner), &marks.local) {
        (Type::Slice(slice), Some(_)) => &*slice.elem,
        (Type::Slice(_), None) => {
            return fail("give the length with `#[local(len = n)]` or `#[local(per_item = n)]`");
        }
        (_, Some(_)) => return fail("`#[local]` goes on a `Local<[T]>`; this one has its size"),
        (_, None) => inner,
    };
    Ok(Role::Local(Box::new(Local { element: element.clone(), length: marks.local })))
}

/// The `T` of `Name<T>` or `Name<'_, T>`.
pub fn only_argument(ty: &Type) -> Option<&Type> {
    let Type::Path(path) = peel(ty) else { return None };
    let PathArguments::AngleBracketed(arguments) = &path.path.segments.last()?.arguments else {
        return None;
    };
    let mut rest = arguments.args.iter().filter(|it| !matches!(it, GenericArgument::Lifetime(_)));
    match (rest.next(), rest.next()) {
        (Some(GenericArgument::Type(only)), None) => Some(only),
        _ => None,
    }
}
