//! The struct of the kernel's name, and the signatures of `launch` and `task`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote};
use syn::{Attribute, Ident, Meta, Visibility};

use super::{bounds, call, code, launch, output};
use crate::ast::{Kernel, Role};

pub fn expand(kernel: &Kernel) -> TokenStream {
    let function = kernel.function;
    let mut name = function.sig.ident.clone();
    name.set_span(ours(name.span()));
    let vis = visibility(&function.vis);
    let unsafety = function.sig.unsafety.map(|_| quote!(unsafe));

    let generics = bounds::generics(kernel);
    let (declared, predicates) = (&generics.params, &generics.where_clause);
    let generic_names = bounds::names(&generics);
    let (names, types): (Vec<_>, Vec<_>) = arguments(kernel).unzip();
    let output = output(kernel);
    let buffers = kernel.buffers().count();

    let mut task = code!(Self::task::<#(#generic_names),*>(#(#names),*));
    if unsafety.is_some() {
        task = code!((unsafe { #task }));
    }
    let assertions = bounds::assertions(kernel);
    let call = call::expand(kernel, &generics);
    let prepare = launch::expand(kernel);

    let struct_docs = struct_docs(kernel);
    let lints = function.attrs.iter().filter_map(allowed_lints);
    let stub_attrs = stub_attrs(kernel);
    let stubs = code! {
        impl #name {
            /// Launches the kernel as a task, which runs after the earlier tasks that it depends on.
            ///
            /// # Errors
            /// If the runtime refuses the arguments, as when a buffer that is written is passed twice.
            #stub_attrs
            #[track_caller]
            #[inline]
            #vis #unsafety fn launch<'launch, #declared>(
                rt: &::atmi::Runtime,
                #(#names: #types),*
            ) -> ::atmi::Result<::atmi::Task<#output>>
            #predicates
            {
                #task.launch(rt)
            }

            /// Describes a task of the kernel. Set its place, edges or grid, and then launch it.
            #stub_attrs
            #[inline(always)]
            #vis #unsafety fn task<'launch, #declared>(#(#names: #types),*) -> ::atmi::Launch<
                'launch,
                impl ::atmi::__private::Call<Output = #output> + use<#(#generic_names),*>,
                [::atmi::__private::Binding<'launch>; #buffers],
            >
            #predicates
            {
                #assertions
                #prepare
            }
        }
    };
    code! {
        #struct_docs
        #vis struct #name {}

        #(#lints)*
        #[allow(clippy::too_many_arguments, clippy::used_underscore_binding)]
        const _: () = {
            use ::atmi::__private::ProbeDefaults as _;
            #call
            #stubs
        };
    }
}

/// What the caller passes.
fn arguments<'a>(kernel: &'a Kernel) -> impl Iterator<Item = (&'a Ident, TokenStream)> {
    kernel.parameters.iter().enumerate().filter_map(|(index, parameter)| {
        if let Some(bundle) = kernel.bundles.iter().find(|it| it.members().contains(&index)) {
            let ty = bundle.ty(quote!('launch));
            let passed = quote!(<#ty as ::atmi::__private::Args>::Buffers);
            return (index == bundle.first).then_some((&bundle.name, passed));
        }
        let ty = &parameter.ty;
        let passed = match &parameter.role {
            Role::Value => ty.to_token_stream(),
            Role::Future => quote!(::atmi::Task<#ty>),
            Role::Buffer(buffer) => buffer.passed(quote!('launch), quote!('_)),
            _ => return None,
        };
        Some((&parameter.name, passed))
    })
}

/// The same place for an editor and for errors, but the macro's code for lints.
fn ours(span: Span) -> Span {
    span.resolved_at(Span::call_site())
}

fn visibility(vis: &Visibility) -> Visibility {
    let mut vis = vis.clone();
    match &mut vis {
        Visibility::Public(token) => token.span = ours(token.span),
        Visibility::Restricted(it) => it.pub_token.span = ours(it.pub_token.span),
        Visibility::Inherited => {}
    }
    vis
}

fn attrs_named<'a>(kernel: &'a Kernel, name: &'a str) -> impl Iterator<Item = &'a Attribute> {
    kernel.function.attrs.iter().filter(move |attr| attr.path().is_ident(name))
}

/// A function keeps its documentation, lest its doctests run twice. A declaration has no other
/// place for it than the struct.
fn struct_docs(kernel: &Kernel) -> TokenStream {
    let name = kernel.name();
    let docs = attrs_named(kernel, "doc");
    if kernel.function.body.is_none() {
        let summary = format!("\n\nLaunches the GPU kernel `{name}` as a task.");
        return quote!(#(#docs)* #[doc = #summary]);
    }
    let summary = format!("Launches [`{name}`](fn@{name}) as a task.");
    let hidden = docs.filter(|attr| matches!(attr.meta, Meta::List(_)));
    quote!(#[doc = #summary] #(#hidden)*)
}

fn stub_attrs(kernel: &Kernel) -> TokenStream {
    let safety = kernel.function.sig.unsafety.map(|_| {
        quote! {
            ///
            /// # Safety
            /// The kernel is `unsafe`. Its conditions must hold when the task runs.
        }
    });
    let deprecated = attrs_named(kernel, "deprecated");
    quote!(#safety #(#deprecated)*)
}

/// The stubs repeat the function's names and types, and so the lints that these raise.
fn allowed_lints(attr: &Attribute) -> Option<TokenStream> {
    let path = attr.path();
    if path.is_ident("deprecated") {
        return Some(quote!(#[allow(deprecated)]));
    }
    let lints = &attr.meta.require_list().ok()?.tokens;
    (path.is_ident("allow") || path.is_ident("expect")).then(|| quote!(#[allow(#lints)]))
}
