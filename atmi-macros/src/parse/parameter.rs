//! The role of a parameter, from its marks and the spelling of its type.

use proc_macro2::Span;
use quote::format_ident;
use syn::{Error, FnArg, Pat, Type, TypeReference};

use super::marks::{self, Marks};
use super::{strided, views};
use crate::ast::{Access, Buffer, Parameter, Part, Role, View, peel};

pub fn parse(index: usize, input: &FnArg) -> syn::Result<Parameter> {
    let FnArg::Typed(typed) = input else {
        return Err(Error::new_spanned(input, "a kernel is a free function, and takes no `self`"));
    };
    let mut marks = marks::parse(&typed.attrs)?;
    let (name, ty, constant) =
        (name(index, &typed.pat), (*typed.ty).clone(), marks.constant.take());
    Ok(Parameter { name, role: role(marks, &ty)?, ty, constant, spelled: None })
}

pub fn name(index: usize, pattern: &Pat) -> syn::Ident {
    match pattern {
        Pat::Ident(pattern) => pattern.ident.clone(),
        _ => format_ident!("argument_{}", index + 1, span = Span::mixed_site()),
    }
}

fn role(mut marks: Marks, ty: &Type) -> syn::Result<Role> {
    let fail = |message: &str| Err(Error::new_spanned(ty, message));
    let reference = match peel(ty) {
        Type::Reference(reference) => Some(reference),
        _ => None,
    };
    if let Some(role) = marks.role {
        let is_slice = |it: &TypeReference| matches!(peel(&it.elem), Type::Slice(_));
        return match role {
            Role::Scratch
                if !reference.is_some_and(|it| it.mutability.is_some() && is_slice(it)) =>
            {
                fail("a `#[scratch]` parameter is `&mut [u8]`")
            }
            Role::Value if reference.is_some() => fail("a `#[constant]` is a value, with no `&`"),
            role => Ok(role),
        };
    }
    if let Some(role) = strided::role(&mut marks, ty)? {
        return Ok(role);
    }
    if let Some(role) = views::role(&mut marks, ty)? {
        return Ok(role);
    }
    if marks.reduce.is_some() {
        return match reference {
            Some(it) if it.mutability.is_some() && !matches!(peel(&it.elem), Type::Slice(_)) => {
                buffer(marks, it)
            }
            _ => fail("`#[reduce]` goes on a buffer of one element, which is `&mut T`"),
        };
    }
    if marks.each.is_some() || marks.out.is_some() {
        return match reference {
            Some(reference) => buffer(marks, reference),
            None => fail("`#[each]` and `#[out]` go on a buffer, which is `&…` or `&mut …`"),
        };
    }

    let target = reference.map_or(ty, |reference| &reference.elem);
    let mutable = reference.is_some_and(|reference| reference.mutability.is_some());
    match (builtin(target).as_deref(), reference) {
        (Some("Group"), _) if mutable => Ok(Role::Group(Box::new(our_group(target)))),
        (Some("Group"), _) => {
            fail("write `&mut Group`; if this type is your own, write `self::Group`")
        }
        (Some("Item"), _) if mutable => fail("take `Item` by value"),
        (Some("Item"), _) => Ok(Role::Item { by_reference: reference.is_some() }),
        (Some("Context"), Some(_)) if !mutable => Ok(Role::Context),
        (Some("Context"), _) => {
            fail("write `&Context`; if this type is your own, write `self::Context`")
        }
        // A buffer is never lent for `'static`, so this is a value such as `&'static str`.
        (_, Some(reference)) if is_static(reference) && !mutable => Ok(Role::Value),
        (_, Some(reference)) => buffer(marks, reference),
        (_, None) => Ok(Role::Value),
    }
}

fn buffer(marks: Marks, reference: &TypeReference) -> syn::Result<Role> {
    referenced(marks, reference).map(|buffer| Role::Buffer(Box::new(buffer)))
}

/// The buffer that the body would see through `reference`.
pub fn referenced(marks: Marks, reference: &TypeReference) -> syn::Result<Buffer> {
    let fail = |message: &str| Err(Error::new_spanned(reference, message));
    if is_static(reference) {
        let message = "a buffer is lent only while the body runs; remove `'static`";
        return Err(Error::new_spanned(&reference.lifetime, message));
    }
    let access = match (reference.mutability, marks.out) {
        (None, None) => Access::Read,
        (Some(_), None) => Access::Update,
        (Some(_), Some(())) => Access::Overwrite,
        (None, Some(())) => return fail("an `#[out]` buffer is written, so it is `&mut …`"),
    };
    let (element, part) = match (peel(&reference.elem), marks.each) {
        (Type::Slice(_), Some(Part::Element)) => {
            return fail(
                "`#[each]` gives one element, `&T` or `&mut T`; \
                 for a slice, write `#[each(row)]` or `#[each(chunk = n)]`",
            );
        }
        (Type::Slice(slice), part) => (&*slice.elem, part.unwrap_or(Part::Whole)),
        (_, Some(Part::Row | Part::Chunk(_) | Part::GroupChunk(_))) => {
            return fail("a row or a chunk is a slice: `&[T]` or `&mut [T]`");
        }
        (element, _) if is_unsized(element) => {
            return fail(
                "a task can outlive its caller, so it borrows only buffers; \
                 pass an owned value, or a `&'static` one",
            );
        }
        (element, Some(Part::GroupItems)) => (element, Part::GroupElement),
        (element, part) => (element, part.unwrap_or(Part::Single)),
    };
    Ok(Buffer {
        element: element.clone(),
        access,
        part,
        view: View::Reference,
        reduce: marks.reduce,
        strided: None,
    })
}

/// The name of a type that is spelled `Name` or `atmi::Name`. A macro cannot see what a name
/// refers to, so any other path is taken for the user's own type.
pub fn builtin(ty: &Type) -> Option<String> {
    let Type::Path(syn::TypePath { qself: None, path }) = peel(ty) else { return None };
    match Vec::from_iter(path.segments.iter().map(|segment| &segment.ident))[..] {
        [name] => Some(name.to_string()),
        [root, name] if root == "atmi" || root == "atmi_kernel" => Some(name.to_string()),
        _ => None,
    }
}

/// `atmi`'s `Group` with the arguments of `ty`, so that no other type of that name stands in.
fn our_group(ty: &Type) -> Type {
    let Type::Path(path) = peel(ty) else { return ty.clone() };
    let last = path.path.segments.last();
    syn::parse_quote!(::atmi::#last)
}

fn is_static(reference: &TypeReference) -> bool {
    reference.lifetime.as_ref().is_some_and(|lifetime| lifetime.ident == "static")
}

fn is_unsized(ty: &Type) -> bool {
    matches!(ty, Type::TraitObject(_)) || matches!(ty, Type::Path(it) if it.path.is_ident("str"))
}
