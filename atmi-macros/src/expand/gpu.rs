//! GPU implementations: their images, the signature that these must match, and the arguments.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};

use super::instances::Instance;
use super::{call, code, device, host, slot, strided};
use crate::ast::{Buffer, Implementation, Kernel, Parameter, Role, Runs};

/// A constant `&[GpuCode]`. Without an instance, a Rust body has no images.
pub fn code(kernel: &Kernel, instance: Option<&Instance>) -> TokenStream {
    let implementations = kernel.options.implementations.iter().filter_map(|it| match it {
        Implementation::Cpu(_) => None,
        Implementation::Rust(span) => Some(rust(kernel, instance, *span)),
        Implementation::Host(function) => Some(host::entry(function)),
        Implementation::Foreign(name) => {
            let images = quote_spanned! {name.span()=>
                ::atmi::__private::embedded!(#name, __ATMI_PARAMETERS)
            };
            Some(quote!(::atmi::__private::GpuCode {
                name: #name, images: #images, form: ::atmi::__private::Form::Foreign,
                host: ::core::option::Option::None,
            }))
        }
    });
    let parameters = kernel.foreign().next().map(|_| {
        let parameters = kernel.parameters.iter().filter_map(describe);
        quote!(const __ATMI_PARAMETERS: &[::atmi::__private::Parameter] = &[#(#parameters),*];)
    });
    quote!({ #parameters &[#(#implementations),*] })
}

fn rust(kernel: &Kernel, instance: Option<&Instance>, span: Span) -> TokenStream {
    let form = match kernel.runs() {
        Runs::Once => quote!(Once),
        Runs::PerRow => quote!(Rows),
        _ => quote!(Items),
    };
    let images = instance.map_or(quote!(&[]), |Instance { symbol, .. }| {
        let parameters = kernel.parameters.iter().enumerate();
        let fields = parameters.flat_map(|(index, it)| device::fields(index, it)).map(|it| it.1);
        let block = quote!(::atmi::__private::block_parameter(
            &[#(<#fields as ::atmi::__private::GpuData>::SIZE),*]
        ));
        let buffers = kernel.buffers().filter_map(|(parameter, _)| describe(parameter));
        quote_spanned!(span=> ::atmi::__private::embedded!(#symbol, &[#block, #(#buffers),*]))
    });
    quote!(::atmi::__private::GpuCode {
        name: "gpu", images: #images, form: ::atmi::__private::Form::#form,
        host: ::core::option::Option::None,
    })
}

/// A constant `Parameter`, if the GPU is given anything for `parameter`.
fn describe(parameter: &Parameter) -> Option<TokenStream> {
    let (label, ty) = (parameter.label(), &parameter.ty);
    match &parameter.role {
        Role::Value | Role::Future | Role::Length(_) | Role::Measure(..) | Role::Offset(_) => {
            Some(quote! {
                ::atmi::__private::value_parameter::<#ty>(
                    #label,
                    ::core::stringify!(#ty),
                    ::atmi::__private::Probe::<#ty>::IS_INTEGER,
                    ::atmi::__private::Probe::<#ty>::IS_FLOAT,
                )
            })
        }
        Role::Buffer(buffer) => {
            let (element, written, spelling) =
                (&buffer.element, buffer.is_written(), spelling(buffer));
            Some(quote! {
                ::atmi::__private::buffer_parameter(
                    #label, #spelling, <#element as ::atmi::__private::GpuData>::SIZE, #written,
                )
            })
        }
        Role::Scratch => {
            Some(quote!(::atmi::__private::buffer_parameter(#label, "&mut [u8]", 1, true)))
        }
        Role::Item { .. } | Role::Group(_) | Role::Local(_) | Role::Context => None,
    }
}

/// The type as people write it. `stringify!` would put a space after `&`.
fn spelling(buffer: &Buffer) -> TokenStream {
    let element = &buffer.element;
    if let Some(strided) = buffer.strided.filter(|_| !buffer.is_split()) {
        let kind = if strided.axes == 2 { "Matrix" } else { "Volume" };
        let access = if buffer.is_written() { "Mut<" } else { "Ref<" };
        return quote!(::core::concat!(#kind, #access, ::core::stringify!(#element), ">"));
    }
    let reference = if buffer.is_written() { "&mut " } else { "&" };
    let (open, close) = if buffer.is_slice() { ("[", "]") } else { ("", "") };
    quote!(::core::concat!(#reference, #open, ::core::stringify!(#element), #close))
}

/// `Call::encode`, in the order of `describe`.
pub fn encode(kernel: &Kernel) -> Option<TokenStream> {
    let steps = kernel.parameters.iter().enumerate().filter_map(|(index, parameter)| {
        let (slot, ty) = (slot(index), &parameter.ty);
        let data = quote!(<#ty as ::atmi::__private::GpuData>);
        Some(match &parameter.role {
            Role::Value | Role::Future if !kernel.has_images() => return None,
            Role::Value | Role::Length(_) => code!(#data::encode(&self.#slot, __encoder)),
            Role::Future => code!(#data::encode(&#data::peek(&self.#slot), __encoder)),
            Role::Offset(axis) => {
                let offset = call::offset(ty, *axis, code!(__encoder.grid()));
                code!(#data::encode(&#offset, __encoder))
            }
            Role::Measure(..) => {
                let geometry = |view, axes| code!(__encoder.geometry::<#axes>(#view));
                let measure = strided::measure(kernel, parameter, geometry);
                code!(#data::encode(&#measure, __encoder))
            }
            Role::Buffer(it) => {
                let buffer = kernel.buffer_index(parameter);
                let chunk = parameter.size().map(|_| code!(; __encoder.for_rust(self.#slot)));
                let element = &it.element;
                let axes = it.strided.map(|it| it.axes);
                let geometry =
                    axes.map(|axes| code!(; __encoder.geometry_for_rust::<#axes>(#buffer)));
                code!(__encoder.buffer_of::<#element>(#buffer) #chunk #geometry)
            }
            Role::Local(_) if parameter.size().is_some() => code!(__encoder.for_rust(self.#slot)),
            Role::Scratch => code!(__encoder.scratch()),
            Role::Item { .. } | Role::Group(_) | Role::Local(_) | Role::Context => return None,
        })
    });
    kernel.has_gpu().then(|| {
        code! {
            #[inline]
            fn encode(&self, __encoder: &mut ::atmi::__private::Encoder<'_>) {
                #(#steps;)*
            }
        }
    })
}
