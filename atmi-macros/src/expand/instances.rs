//! The instances of a kernel's GPU code. The host and the GPU must name a Rust body's alike.

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};
use syn::{GenericArgument, GenericParam};

use crate::ast::{Kernel, Listed};

/// A kernel that is not generic, or one of the `instances` of a generic one.
pub struct Instance {
    /// The name of its entry point, as a string literal.
    pub symbol: Literal,
    /// Items that give each generic parameter's name its meaning here.
    pub aliases: TokenStream,
    /// What stands for `{}` in the names of foreign code.
    pub spelling: String,
}

impl Instance {
    pub fn all(kernel: &Kernel) -> Vec<Instance> {
        match (kernel.has_images(), &kernel.options.instances) {
            (false, _) => Vec::new(),
            (_, None) => vec![Instance::new(kernel, &Listed::default())],
            (_, Some(listed)) => listed.iter().map(|it| Instance::new(kernel, it)).collect(),
        }
    }

    fn new(kernel: &Kernel, Listed { arguments, spelling }: &Listed) -> Instance {
        let aliases =
            kernel.generics.params.iter().zip(arguments).map(
                |(parameter, argument)| match parameter {
                    GenericParam::Const(syn::ConstParam { ident, ty, .. }) => {
                        quote!(#[allow(unused_braces)] const #ident: #ty = #argument;)
                    }
                    GenericParam::Type(syn::TypeParam { ident, .. }) => {
                        quote!(type #ident = #argument;)
                    }
                    GenericParam::Lifetime(_) => TokenStream::new(),
                },
            );
        let name: String = kernel.name().chars().filter(char::is_ascii).collect();
        let symbol = format!("atmi_rust_{name}_{:016x}", fingerprint(kernel, arguments));
        let usual = || Vec::from_iter(arguments.iter().map(in_cpp)).join(", ");
        let spelling = spelling.as_ref().map_or_else(usual, syn::LitStr::value);
        Instance { symbol: Literal::string(&symbol), aliases: aliases.collect(), spelling }
    }
}

/// How C++ spells a generic argument, on a platform whose `int64_t` is `long`.
fn in_cpp(argument: &GenericArgument) -> String {
    let text = argument.to_token_stream().to_string();
    let name = text.rsplit("::").next().unwrap_or_default().replace(' ', "");
    let number = match name.as_str() {
        "f32" => "float",
        "f64" => "double",
        "i8" => "signed char",
        "u8" => "unsigned char",
        "i16" => "short",
        "u16" => "unsigned short",
        "i32" => "int",
        "u32" => "unsigned int",
        "i64" | "isize" => "long",
        "u64" | "usize" => "unsigned long",
        _ => return name,
    };
    number.into()
}

/// Tells it from a kernel of the same name in another module, since a macro cannot see paths.
///
/// Prebuilt images must get the same from another compiler and another checkout. So spaces, line
/// ends and folders are left out, and the hash is FNV-1a.
fn fingerprint(kernel: &Kernel, arguments: &[GenericArgument]) -> u64 {
    let (function, place) = (kernel.function, kernel.function.sig.ident.span().unwrap());
    let (sig, body) = (&function.sig, function.body.to_token_stream());
    let file = place.file();
    let file = file.rsplit(['/', '\\']).next().unwrap_or_default();
    let text = format!("{file}{}{}", place.line(), quote!(#sig #body #(#arguments)*));
    let bytes = text.bytes().filter(|byte| !byte.is_ascii_whitespace());
    bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3)
    })
}
