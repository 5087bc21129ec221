//! The statements of the `task` stub: from the caller's arguments to a `Launch`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Expr;

use super::{bounds, code, slot, strided};
use crate::ast::{Access, Buffer, Bundle, Kernel, Parameter, Part, Role};

pub fn expand(kernel: &Kernel) -> TokenStream {
    let Steps { before, after } = Steps::of(kernel);
    let mut fields = Vec::new();
    let mut bindings = Vec::new();
    for (index, parameter) in kernel.parameters.iter().enumerate() {
        let (slot, name) = (slot(index), &parameter.name);
        fields.extend(parameter.size().map(|_| quote!(#slot)));
        if parameter.is_carried() {
            fields.push(quote!(#slot: #name));
        } else if let Role::Buffer(buffer) = &parameter.role {
            bindings.push(binding(kernel, index, parameter, buffer));
        }
    }
    let generics = bounds::names(&kernel.generics);
    code! {
        let __checks = ::atmi::__private::Checks::new(&__ATMI_KERNEL);
        #(#before)*
        let __call = __AtmiCall::<#(#generics),*> { #(#fields,)* types: ::core::marker::PhantomData };
        let __bindings = [#(#bindings),*];
        // SAFETY: the call and the bindings were both derived from the kernel's parameters.
        let mut __launch = unsafe { ::atmi::__private::prepare(__call, __bindings) };
        #(#after)*
        match __checks.into_error() {
            ::core::option::Option::None => __launch,
            ::core::option::Option::Some(__error) => __launch.refuse(__error),
        }
    }
}

/// Statements before the arguments move into the call, and statements on the `Launch`.
#[derive(Default)]
struct Steps {
    before: Vec<TokenStream>,
    after: Vec<TokenStream>,
}

impl Steps {
    /// Lengths come first, so that expressions can use them. Then come the requirements, in order.
    /// Nothing is evaluated after a failure, so a requirement can keep a later division safe.
    fn of(kernel: &Kernel) -> Self {
        let options = &kernel.options;
        let mut steps = Self::default();
        steps.before.extend(kernel.bundles.iter().flat_map(|it| unpack(kernel, it)));
        steps.before.extend(kernel.parameters.iter().filter_map(|it| length(kernel, it)));
        steps.before.extend(kernel.parameters.iter().filter_map(|it| strided::check(kernel, it)));
        steps.before.extend(options.requires.iter().map(requirement));
        for (index, parameter) in kernel.parameters.iter().enumerate() {
            steps.parameter(index, parameter);
        }
        if let Some(grid) = &options.grid {
            steps.setting(code!(__grid), quote!(declared_grid), shape("grid", grid));
        }
        if let Some(group) = &options.group {
            steps.setting(code!(__group), quote!(group), shape("group", group));
        }
        if let Some(bytes) = &options.local_bytes {
            steps.setting(code!(__bytes), quote!(local_bytes), size("local_bytes", bytes));
        }
        steps.after.extend(group_needs(kernel));
        steps
    }

    fn parameter(&mut self, index: usize, parameter: &Parameter) {
        let (slot, name) = (slot(index), &parameter.name);
        if matches!(parameter.role, Role::Future) {
            self.before.push(code!(let #slot = #name.event();));
            self.after.push(code!(__launch = __launch.after(&#slot);));
        }
        if let Some((option, expression)) = parameter.size() {
            let size = size(option, expression);
            self.before.push(code!(let #slot = if __checks.passed() { #size } else { 1 };));
        }
    }

    fn setting(&mut self, variable: TokenStream, method: TokenStream, value: TokenStream) {
        self.before.push(code! {
            let #variable = match __checks.passed() {
                true => ::core::option::Option::Some(#value),
                false => ::core::option::Option::None,
            };
        });
        self.after.push(code! {
            if let ::core::option::Option::Some(#variable) = #variable {
                __launch = __launch.#method(#variable);
            }
        });
    }
}

/// Gives each field that the caller has passed a variable, as a parameter has.
fn unpack<'a>(kernel: &'a Kernel, bundle: &'a Bundle) -> impl Iterator<Item = TokenStream> {
    let members = kernel.parameters[bundle.members()].iter().zip(&bundle.fields);
    let passed = members.filter(|(it, _)| matches!(it.role, Role::Value | Role::Buffer(_)));
    let whole = &bundle.name;
    passed.map(move |(Parameter { name, .. }, field)| code!(let #name = #whole.#field;))
}

fn group_needs(kernel: &Kernel) -> Option<TokenStream> {
    let (group, on_gpu) = (kernel.group()?, kernel.rust().is_some());
    let locals = kernel.parameters.iter().enumerate().filter_map(|(index, parameter)| {
        let Role::Local(local) = &parameter.role else { return None };
        let (slot, element) = (slot(index), &local.element);
        let counts = match &local.length {
            None => quote!(1, 0),
            Some(length) if length.per_item => quote!(0, #slot),
            Some(_) => quote!(#slot, 0),
        };
        Some(quote!(.local::<#element>(#counts)))
    });
    Some(code! {
        let __needs = ::atmi::__private::GroupNeeds::new(<#group>::SHAPE, #on_gpu) #(#locals)*;
        __launch = __launch.group_needs(__needs);
    })
}

fn length(kernel: &Kernel, parameter: &Parameter) -> Option<TokenStream> {
    let Role::Length(of) = &parameter.role else { return None };
    let buffer = kernel.buffer_named(of)?;
    let (name, ty, view) = (&parameter.name, &parameter.ty, &buffer.name);
    let (label, buffer_label) = (parameter.label(), buffer.label());
    Some(code! {
        let #name = <#ty as ::atmi::__private::Integer>::length(
            &__checks, #label, #buffer_label, #view.len(),
        );
    })
}

fn requirement(condition: &Expr) -> TokenStream {
    code! {
        if __checks.passed() {
            let __holds: ::core::primitive::bool = #condition;
            __checks.require(__holds, ::core::stringify!(#condition));
        }
    }
}

/// `expression`, which may be any integer, as a `usize`.
fn size(option: &str, expression: &Expr) -> TokenStream {
    code!(__checks.size(#expression, #option, ::core::stringify!(#expression)))
}

/// An array that is written out may mix integer types.
fn shape(option: &str, expression: &Expr) -> TokenStream {
    let Expr::Array(array) = expression else {
        return code!(__checks.shape(#expression, #option, ::core::stringify!(#expression)));
    };
    let sizes = array.elems.iter().map(|extent| size(option, extent));
    code!([#(#sizes),*])
}

fn binding(kernel: &Kernel, index: usize, parameter: &Parameter, buffer: &Buffer) -> TokenStream {
    let (name, element, chunk) = (&parameter.name, &buffer.element, slot(index));
    let mode = match buffer.access {
        Access::Read => quote!(::atmi::__private::reading_mode(
            ::atmi::__private::Probe::<#element>::IS_POD
                || ::atmi::__private::Probe::<#element>::IS_IMMUTABLE
        )),
        Access::Update => quote!(::atmi::__private::Mode::Update),
        Access::Overwrite => quote!(::atmi::__private::Mode::Overwrite),
    };
    let each = match buffer.part {
        Part::Whole => quote!(No),
        Part::Single => quote!(Single),
        Part::Element => quote!(Element),
        Part::Row => quote!(Row),
        Part::Chunk(_) => quote!(Chunk(#chunk)),
        Part::GroupElement => quote!(GroupChunk(1)),
        Part::GroupItems => quote!(GroupItems),
        Part::GroupChunk(_) => quote!(GroupChunk(#chunk)),
    };
    let each = strided::each(kernel, buffer).unwrap_or(each);
    // The element is named, since the fields of a bundle get their types from a safe trait.
    let new = match buffer.strided {
        Some(_) => quote!(strided::<#element, _>),
        None => quote!(new::<#element>),
    };
    quote!(::atmi::__private::Binding::#new(#name, #mode, ::atmi::__private::Each::#each))
}
