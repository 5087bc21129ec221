//! The kernel's description, and the record of one launch with its `Call` implementation.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Generics, Ident};

use super::instances::Instance;
use super::{bounds, code, cpu, division, gpu, host, output, slot};
use crate::ast::{Kernel, Parameter, Role, Runs};

pub fn expand(kernel: &Kernel, generics: &Generics) -> TokenStream {
    let mut instances = Instance::all(kernel);
    let only = instances.pop_if(|_| kernel.options.instances.is_none());
    let description = description(kernel, only.as_ref());
    let instances = instances.iter().map(|instance| choose(kernel, instance));

    let (declared, used, predicates) = generics.split_for_impl();
    let types = generics.type_params().map(|parameter| &parameter.ident);
    let fields = fields(kernel).map(|(_, slot, ty)| quote!(#slot: #ty));
    let repeat = repeat(kernel);
    let output = output(kernel);

    let constants = constants(kernel);
    let (run, division) = (cpu::run(kernel, generics), division::expand(kernel));
    let (encode, bind) = (gpu::encode(kernel), host::bind(kernel));

    // SAFETY of the generated code:
    // - `Send`: `bounds::assertions` shows that of each field. Saying so here keeps the compiler
    //   from repeating a failure in words about this struct.
    // - `Call`: `run` and `encode` use each buffer as `launch::binding` declared it.
    code! {
        #description

        struct __AtmiCall #declared #predicates {
            #(#fields,)*
            types: ::core::marker::PhantomData<(#(fn(&#types),)*)>,
        }

        unsafe impl #declared ::core::marker::Send for __AtmiCall #used #predicates {}

        unsafe impl #declared ::atmi::__private::Call for __AtmiCall #used #predicates {
            type Output = #output;
            #constants

            #[inline(always)]
            fn kernel(&self) -> &::atmi::__private::Kernel {
                #(if let ::core::option::Option::Some(__it) = #instances { return __it; })*
                &__ATMI_KERNEL
            }

            #[inline]
            unsafe fn run(self, __env: &::atmi::__private::Env<'_>) -> ::atmi::Result<Self::Output> {
                #run
            }

            #repeat
            #division
            #encode
            #bind
        }
    }
}

/// Those that keep their defaults are left out, since each item costs time to compile.
fn constants(kernel: &Kernel) -> TokenStream {
    let flag = |name, value: bool| quote!(const #name: ::core::primitive::bool = #value;);
    let mut constants = flag(quote!(PER_ITEM), kernel.runs() != Runs::Once);
    let knows_length = kernel.tells_length() || kernel.has_gpu() && !kernel.has_foreign_code();
    let flags = [
        (quote!(MAY_HAVE_GPU), kernel.has_gpu(), true),
        (quote!(KNOWS_LENGTH), knows_length, false),
        (quote!(SCRATCH), kernel.has(|role| matches!(role, Role::Scratch)), false),
        (quote!(CONTEXT), kernel.has(|role| matches!(role, Role::Context)), false),
    ];
    let changed = flags.into_iter().filter(|(_, value, default)| value != default);
    constants.extend(changed.map(|(name, value, _)| flag(name, value)));
    if kernel.has(|role| matches!(role, Role::Offset(_))) {
        let limits = [0, 1, 2].map(|axis| offset_limit(kernel, axis));
        constants.extend(code! {
            const OFFSET_LIMITS: [::core::option::Option<::core::primitive::usize>; 3] =
                [#(#limits),*];
        });
    }
    let reduced = Vec::from_iter(kernel.reductions().map(|(_, buffer)| &buffer.element));
    if !reduced.is_empty() {
        constants.extend(code! {
            const REDUCTIONS: ::atmi::__private::ReductionNeeds =
                ::atmi::__private::ReductionNeeds::NONE #(.and::<#reduced>())*;
        });
    }
    constants
}

/// The static `__ATMI_KERNEL`. Its images are embedded, and so trusted.
fn description(kernel: &Kernel, instance: Option<&Instance>) -> TokenStream {
    let (name, has_cpu) = (kernel.name(), kernel.cpu().is_some());
    let buffers = kernel.buffers().map(|(parameter, _)| parameter.label());
    let gpu_code = gpu::code(kernel, instance);
    code! {
        static __ATMI_KERNEL: ::atmi::__private::Kernel =
            ::atmi::__private::Kernel::new(#name, &[#(#buffers),*], #has_cpu, #gpu_code);
        ::atmi::__private::inventory::submit! {
            unsafe { ::atmi::__private::Listed::new(&__ATMI_KERNEL) }
        }
    }
}

/// An `Option` of the description of a listed instance, if `Self` is that one.
fn choose(kernel: &Kernel, instance: &Instance) -> TokenStream {
    let (aliases, description) = (&instance.aliases, description(kernel, Some(instance)));
    let generics = bounds::names(&kernel.generics);
    code! {({
        #aliases
        #description
        let __listed = ::core::any::TypeId::of::<__AtmiCall<#(#generics),*>>();
        (::core::any::TypeId::of::<Self>() == __listed).then_some(&__ATMI_KERNEL)
    })}
}

/// Each parameter that the call carries, with the name and the type of its field.
fn fields<'a>(kernel: &'a Kernel) -> impl Iterator<Item = (&'a Parameter, Ident, TokenStream)> {
    kernel.parameters.iter().enumerate().filter_map(|(index, parameter)| {
        let ty = &parameter.ty;
        let carried = match &parameter.role {
            Role::Future => quote!(::atmi::Task<#ty>),
            _ if parameter.size().is_some() => quote!(::core::primitive::usize),
            _ => parameter.is_carried().then(|| quote!(#ty))?,
        };
        Some((parameter, slot(index), carried))
    })
}

/// What lets a recording launch it again.
fn repeat(kernel: &Kernel) -> TokenStream {
    if kernel.function.sig.unsafety.is_some() {
        let why = "it is `unsafe`, and its conditions could not be checked for each replay";
        return code!(const REPEAT: ::atmi::__private::Repeat = ::atmi::__private::Repeat::Never(#why););
    }
    let (facts, copies): (Vec<_>, Vec<_>) = fields(kernel)
        .map(|(parameter, slot, ty)| {
            let probe = quote!(::atmi::__private::Probe::<#ty>);
            let why = match parameter.role {
                Role::Future => format!("`{}` is a `#[future]`; use a buffer", parameter.label()),
                _ => format!("`{}` must be `Clone` and `Sync`", parameter.label()),
            };
            (
                quote!(.and(#probe::IS_COPY, #probe::IS_SHARED, #why)),
                code!(#slot: #probe::duplicate(&self.#slot)),
            )
        })
        .unzip();
    code! {
        const REPEAT: ::atmi::__private::Repeat = ::atmi::__private::Repeat::Copy #(#facts)*;

        #[inline]
        unsafe fn duplicate(&self) -> Self {
            Self { #(#copies,)* types: ::core::marker::PhantomData }
        }
    }
}

/// The largest offset along `axis` that the kernel's `#[offset]` parameter can hold.
fn offset_limit(kernel: &Kernel, axis: usize) -> TokenStream {
    match kernel.parameters.iter().find(|it| matches!(it.role, Role::Offset(on) if on == axis)) {
        Some(parameter) => {
            let ty = &parameter.ty;
            quote!(::core::option::Option::Some(<#ty as ::atmi::__private::Integer>::LIMIT))
        }
        None => quote!(::core::option::Option::None),
    }
}

/// The value of an `#[offset]` parameter. The runtime has checked it against `offset_limit`.
pub fn offset(ty: &syn::Type, axis: usize, grid: TokenStream) -> TokenStream {
    quote!(<#ty as ::atmi::__private::Integer>::truncate(#grid.offset[#axis]))
}
