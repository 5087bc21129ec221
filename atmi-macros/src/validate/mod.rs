//! The rules that concern a kernel as a whole.

mod groups;
mod implementations;
mod strided;

use proc_macro2::{Span, TokenStream};
use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Error, Expr, Result, Type};

use crate::ast::{Buffer, Kernel, Parameter, Part, Role, Runs, View, label, literal};

/// Reports every part of the kernel that breaks a rule.
pub fn kernel(kernel: &Kernel) -> Result<()> {
    implementations(kernel)?;
    implementations::host_functions(kernel)?;
    signature(kernel)?;
    rust_on_gpus(kernel)?;
    implementations::instances(kernel)?;
    implementations::constants(kernel)?;
    let parameters = kernel.parameters.iter().map(|it| parameter(kernel, it));
    let errors = parameters.chain([result(kernel), shapes(kernel)]).filter_map(Result::err);
    let all = errors.reduce(|mut all, next| {
        all.combine(next);
        all
    });
    all.map_or(Ok(()), Err)
}

fn fail(tokens: impl ToTokens, message: &str) -> Result<()> {
    Err(Error::new_spanned(tokens, message))
}

fn implementations(kernel: &Kernel) -> Result<()> {
    let function = kernel.function;
    match (kernel.cpu(), &function.body) {
        (None, _) if !kernel.has_gpu() => Err(Error::new(
            Span::call_site(),
            "say where the kernel runs: `cpu`, `gpu`, `gpu = \"name\"`, `cuda = host_fn`, or several",
        )),
        (Some(cpu), None) => Err(Error::new(cpu, "`cpu` needs a body, and this function has none")),
        (None, Some(_)) if kernel.rust().is_none() => fail(
            &function.sig.ident,
            "this body would never run; add `cpu` to the attribute, or put `;` in its place",
        ),
        _ => Ok(()),
    }
}

fn signature(kernel: &Kernel) -> Result<()> {
    let sig = &kernel.function.sig;
    if let Some(token) = sig.asyncness {
        return fail(token, "a kernel cannot be `async`; its caller can await the task");
    }
    let mut attrs = kernel.function.attrs.iter().filter(|_| sig.unsafety.is_none());
    if let Some(attr) = attrs.find(|attr| attr.path().is_ident("target_feature")) {
        return fail(
            attr,
            "nothing checks that the CPU has these features; make the kernel an `unsafe fn`, \
             or remove this: a body for each work-item gets the CPU's vectors by itself",
        );
    }
    if let Some(dots) = &sig.variadic {
        return fail(dots, "a kernel cannot be variadic");
    }
    if let Some(lifetime) = sig.generics.lifetimes().next() {
        return fail(
            lifetime,
            "a kernel has no lifetime parameters: nothing it borrows outlives it",
        );
    }
    Ok(())
}

fn rust_on_gpus(kernel: &Kernel) -> Result<()> {
    let Some(gpu) = kernel.rust() else { return Ok(()) };
    let refuse = |message: &str| Err(Error::new(gpu, message));
    if kernel.function.body.is_none() {
        return refuse(
            "`gpu` compiles the body, and there is none; did you mean `gpu = \"name\"`?",
        );
    }
    if kernel.is_fallible() {
        return refuse("a body on a GPU cannot be `fallible`; it fails its task by panicking");
    }
    if kernel.has(|role| matches!(role, Role::Scratch)) {
        return refuse("a body on a GPU has no `#[scratch]`; pass it a buffer");
    }
    Ok(())
}

fn parameter(kernel: &Kernel, parameter: &Parameter) -> Result<()> {
    strided::parameter(kernel, parameter)?;
    groups::parameter(kernel, parameter)?;
    let ty = &parameter.ty;
    let mut earlier = kernel.parameters.iter().take_while(|it| !std::ptr::eq(*it, parameter));
    match &parameter.role {
        Role::Value | Role::Future => owned(ty, "an argument"),
        Role::Buffer(it) => buffer(kernel, ty, it),
        Role::Local(local) => owned(&local.element, "local memory"),
        Role::Group(_) if earlier.any(|it| matches!(it.role, Role::Group(_))) => {
            fail(&parameter.name, "a kernel has only one `Group`")
        }
        Role::Length(name) if kernel.buffer_named(name).is_none() => {
            fail(name, &format!("`{}` is not a buffer parameter of this kernel", label(name)))
        }
        Role::Context if kernel.has_gpu() => {
            fail(ty, "`Context` exists only on the CPU, and this kernel has a GPU implementation")
        }
        Role::Context if kernel.repeats_body() => {
            fail(ty, "`Context` is only for a body that runs once, with no `#[each]` or `Item`")
        }
        Role::Scratch if kernel.repeats_body() => {
            fail(ty, "work-items would race on `#[scratch]`; it is only for a body that runs once")
        }
        Role::Scratch if earlier.any(|it| matches!(it.role, Role::Scratch)) => {
            fail(&parameter.name, "a task has only one `#[scratch]` buffer")
        }
        Role::Offset(axis)
            if earlier.any(|it| matches!(it.role, Role::Offset(on) if on == *axis)) =>
        {
            fail(&parameter.name, "an earlier parameter has the offset along this axis already")
        }
        _ => Ok(()),
    }
}

fn buffer(kernel: &Kernel, ty: &Type, buffer: &Buffer) -> Result<()> {
    let is_plain = buffer.view == View::Reference && buffer.reduce.is_none();
    match &buffer.part {
        Part::Single if buffer.reduce.is_some() && kernel.runs() == Runs::Once => {
            fail(ty, "this body runs once, so there is nothing to combine; remove `#[reduce]`")
        }
        Part::Whole | Part::Single if is_plain && buffer.is_written() && kernel.repeats_body() => {
            fail(
                ty,
                "this body runs for each work-item, and they would race on this buffer; \
             give each its own part with `#[each]`, `#[each(row)]` or `#[each(chunk = n)]`, \
             or use `Scatter<T>` or `#[reduce(op)]`",
            )
        }
        Part::Element | Part::Chunk(_) if kernel.runs() == Runs::PerRow => fail(
            ty,
            "this body runs for each row, so its `#[each]` buffers are all `#[each(row)]`; \
             to pair slices with single elements, use `#[each(chunk = n)]` for the slices",
        ),
        Part::Chunk(size) | Part::GroupChunk(size) if literal(size) == Some(0) => {
            fail(size, "a chunk has at least one element")
        }
        _ => owned(&buffer.element, "a buffer's element"),
    }
}

fn result(kernel: &Kernel) -> Result<()> {
    let Some(ty) = kernel.returns() else {
        return match kernel.options.fallible {
            Some((_, span)) => {
                Err(Error::new(span, "`fallible` needs a body that returns `Result`"))
            }
            None => Ok(()),
        };
    };
    if let Some(tokens) = Contents::of(ty).impl_trait {
        return fail(tokens, "a task's result needs a type with a name, such as a `Box<dyn …>`");
    }
    if kernel.function.body.is_none() || (kernel.has_gpu() && !kernel.is_fallible()) {
        return fail(ty, "a GPU kernel returns nothing; write the result to a `&mut T` buffer");
    }
    if kernel.repeats_body() && !kernel.is_fallible() {
        return fail(
            ty,
            "a body that runs for each work-item returns nothing, \
             or `Result<(), E>` with `fallible`",
        );
    }
    if kernel.returned_result().is_some() && kernel.options.fallible.is_none() {
        return fail(
            ty,
            "say what an `Err` means: with `fallible` it fails the task, \
             and with `fallible = false` it is the task's value",
        );
    }
    owned(ty, "a result")
}

fn shapes(kernel: &Kernel) -> Result<()> {
    for shape in kernel.options.grid.iter().chain(&kernel.options.group) {
        if matches!(shape, Expr::Array(array) if !(1..=3).contains(&array.elems.len())) {
            return fail(shape, "a grid or a group has one to three dimensions");
        }
    }
    Ok(())
}

/// The compiler would refuse a borrow too, but in words about the generated code.
pub fn owned(ty: &Type, what: &str) -> Result<()> {
    let Some(borrow) = Contents::of(ty).borrow else { return Ok(()) };
    fail(borrow, &format!("{what} cannot borrow; use an owned type, or a `'static` reference"))
}

/// What is spelled out anywhere inside a type.
#[derive(Default)]
struct Contents {
    borrow: Option<TokenStream>,
    impl_trait: Option<TokenStream>,
}

impl Contents {
    fn of(ty: &Type) -> Self {
        let mut contents = Self::default();
        contents.visit_type(ty);
        contents
    }
}

impl Visit<'_> for Contents {
    fn visit_type(&mut self, ty: &Type) {
        match ty {
            Type::Reference(it) if it.lifetime.is_none() => {
                self.borrow = Some(ty.to_token_stream())
            }
            Type::ImplTrait(_) => self.impl_trait = Some(ty.to_token_stream()),
            // The references of `fn(&T)` are its own.
            Type::BareFn(_) => return,
            _ => {}
        }
        visit::visit_type(self, ty);
    }

    fn visit_lifetime(&mut self, lifetime: &syn::Lifetime) {
        if lifetime.ident == "_" {
            self.borrow = Some(lifetime.to_token_stream());
        }
    }

    // So are those of `Fn(&T)`, and those in an array's length.
    fn visit_parenthesized_generic_arguments(&mut self, _: &syn::ParenthesizedGenericArguments) {}

    fn visit_expr(&mut self, _: &Expr) {}
}
