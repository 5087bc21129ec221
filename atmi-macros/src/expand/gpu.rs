//! GPU implementations: their images, the signature that these must match, and the arguments.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::LitStr;

use super::instances::Instance;
use super::{call, code, device, host, slot, strided};
use crate::ast::{Buffer, Implementation, Kernel, Parameter, Role, Runs, label};

/// A constant `&[GpuCode]`. Without an instance, there are no images.
pub fn code(kernel: &Kernel, instance: Option<&Instance>) -> TokenStream {
    let implementations = kernel.options.implementations.iter().filter_map(|it| match it {
        Implementation::Cpu(_) => None,
        Implementation::Rust(span) => Some(rust(kernel, instance, *span)),
        Implementation::Template => {
            Some(foreign(kernel, None, &LitStr::new("template", Span::call_site())))
        }
        Implementation::Host(function) => Some(host::entry(function)),
        Implementation::Foreign(name) => Some(foreign(kernel, instance, name)),
    });
    let parameters = instance.and(kernel.foreign().next()).map(|_| {
        let parameters = foreign_parameters(kernel);
        quote!(const __ATMI_PARAMETERS: &[::atmi::__private::Parameter] = &[#(#parameters),*];)
    });
    quote!({ #parameters &[#(#implementations),*] })
}

fn foreign(kernel: &Kernel, instance: Option<&Instance>, name: &LitStr) -> TokenStream {
    let Some(Instance { spelling, .. }) = instance else {
        return quote!(::atmi::__private::GpuCode::foreign(#name, &[], &[]));
    };
    let wanted = LitStr::new(&name.value().replace("{}", spelling), name.span());
    let images =
        quote_spanned!(name.span()=> ::atmi::__private::embedded!(#wanted, __ATMI_PARAMETERS));
    let constants = kernel.parameters.iter().filter_map(|parameter| {
        let (symbol, ty) = (parameter.constant.as_ref()?, &parameter.ty);
        let size = quote!(<#ty as ::atmi::__private::GpuData>::SIZE);
        Some(quote_spanned!(symbol.span()=> ::atmi::__private::constant!(#symbol, #size, __ATMI_IMAGES)))
    });
    quote!({
        const __ATMI_IMAGES: &[::atmi::__private::Embedded] = #images;
        ::atmi::__private::GpuCode::foreign(#name, __ATMI_IMAGES, &[#(#constants),*])
    })
}

/// A constant `Parameter` for each argument of foreign code.
fn foreign_parameters(kernel: &Kernel) -> Vec<TokenStream> {
    let described =
        kernel.parameters.iter().map(|it| describe(it).filter(|_| it.constant.is_none()));
    let mut described = Vec::from_iter(described);
    for bundle in kernel.bundles.iter().filter(|bundle| bundle.by_value) {
        let members =
            Vec::from_iter(described[bundle.members()].iter_mut().filter_map(Option::take));
        let (label, path) = (label(&bundle.name), &bundle.path);
        described[bundle.first] = Some(quote! {
            ::atmi::__private::struct_parameter(#label, ::core::stringify!(#path), &[#(#members),*])
        });
    }
    described.into_iter().flatten().collect()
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
    quote!(::atmi::__private::GpuCode::rust(#images, ::atmi::__private::Form::#form))
}

/// A constant `Parameter`, if the GPU is given anything for `parameter`.
fn describe(parameter: &Parameter) -> Option<TokenStream> {
    let (label, ty) = (parameter.label(), &parameter.ty);
    let shown = parameter.spelled.as_ref();
    let shown_value = shown.unwrap_or(ty);
    match &parameter.role {
        Role::Value | Role::Future | Role::Length(_) | Role::Measure(..) | Role::Offset(_) => {
            Some(quote! {
                ::atmi::__private::value_parameter::<#ty>(
                    #label,
                    ::core::stringify!(#shown_value),
                    ::atmi::__private::Probe::<#ty>::IS_INTEGER,
                    ::atmi::__private::Probe::<#ty>::IS_FLOAT,
                )
            })
        }
        Role::Buffer(buffer) => {
            let (element, written, spelling) = (
                &buffer.element,
                buffer.is_written(),
                spelling(buffer, shown.unwrap_or(&buffer.element)),
            );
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
fn spelling(buffer: &Buffer, element: &syn::Type) -> TokenStream {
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
    let step = |(index, parameter): (usize, &Parameter)| {
        let (slot, ty) = (slot(index), &parameter.ty);
        let data = quote!(<#ty as ::atmi::__private::GpuData>);
        Some(match &parameter.role {
            Role::Value | Role::Future if !kernel.has_images() => return None,
            Role::Value if parameter.constant.is_some() => {
                code!(#data::encode_constant(&self.#slot, __encoder))
            }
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
    };
    let mut steps = Vec::from_iter(kernel.parameters.iter().enumerate().map(step));
    for bundle in kernel.bundles.iter().filter(|bundle| bundle.by_value) {
        let members = Vec::from_iter(steps[bundle.members()].iter_mut().filter_map(Option::take));
        steps[bundle.first] = Some(code!(__encoder.as_struct(|__encoder| { #(#members;)* })));
    }
    let steps = steps.into_iter().flatten();
    kernel.has_gpu().then(|| {
        code! {
            #[inline]
            fn encode(&self, __encoder: &mut ::atmi::__private::Encoder<'_>) {
                #(#steps;)*
            }
        }
    })
}
