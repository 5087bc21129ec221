//! GPU code that a build script put into the program.

/// One GPU kernel in one embedded image.
#[derive(Clone, Copy, Debug)]
pub struct Embedded {
    /// The file that `build.rs` named.
    pub file: &'static str,
    /// The kernel's symbol in the image, mangled if it is C++.
    pub symbol: &'static str,
    /// The image: one PTX text, cubin or AMD code object. Every kernel of an image gets the same
    /// address.
    pub bytes: fn() -> &'static [u8],
}

/// The kernel of this name in every image that the calling crate's `build.rs` embedded, as a
/// `&'static [Embedded]`.
///
/// The second argument is a constant `&[Parameter]`. Compilation fails if there is no such build
/// script, if the name is unknown or overloaded, or if an image disagrees with the parameters.
///
/// [`Parameter`](crate::signature::Parameter) describes one parameter. `#[atmi::kernel]` writes
/// this call for each `gpu = "name"`.
#[macro_export]
macro_rules! embedded {
    ($name:tt, $parameters:expr $(,)?) => {{
        const __ATMI_LOOKUP: $crate::lookup::Lookup = $crate::__look_up!($name);
        // Finding the near names takes a while if there are thousands.
        #[allow(long_running_const_eval)]
        const _: () = {
            if let ::core::option::Option::Some(fault) = __ATMI_LOOKUP.fault($name, $parameters) {
                ::core::panic!("{}", fault.as_str())
            }
        };
        __ATMI_LOOKUP.embedded()
    }};
}

/// The name and the size of a `#[constant]` parameter. Compilation fails unless each of `$images`,
/// a constant `&[Embedded]`, has that variable with that size.
#[doc(hidden)]
#[macro_export]
macro_rules! constant {
    ($name:literal, $size:expr, $images:expr) => {{
        #[allow(long_running_const_eval)]
        const _: () = {
            let __atmi_fault = $crate::lookup::constant_fault(
                $name,
                $size,
                $images,
                $crate::__look_up!(variables),
            );
            if let ::core::option::Option::Some(fault) = __atmi_fault {
                ::core::panic!("{}", fault.as_str())
            }
        };
        ($name, $size)
    }};
}

/// What the calling crate's index has for a kernel's name, or for the word `variables`.
#[doc(hidden)]
#[macro_export]
macro_rules! __look_up {
    ($name:tt) => {{
        // The generated index is a macro with one arm for each name, and each arm includes a small
        // file of its own, so that the compiler never builds a table of all kernels for each one.
        // `include!` takes no arguments, so the index calls back for the name.
        use $crate::lookup as atmi_lookup;
        macro_rules! atmi_wanted {
            () => {
                _atmi_index!($name)
            };
        }
        #[allow(clippy::unreadable_literal)]
        let __atmi_found = ::core::include!(::core::env!(
            "ATMI_EMBEDDED_INDEX",
            "this kernel names GPU code, but its crate embeds none: add `atmi-build` to \
             [build-dependencies], and a build.rs that calls \
             `atmi_build::Build::new().file(\"kernels/NAME.cu\").embed()`, or for a bare \
             `gpu`, `.rust(\"src/NAME.rs\")` in place of `.file`"
        ));
        __atmi_found
    }};
}

/// The `bytes` of an [`Embedded`]: a symbol of the archive that `atmi-build` wrote.
///
/// This is a macro of this crate, so that a crate with `forbid(unsafe_code)` can embed images.
#[doc(hidden)]
#[macro_export]
macro_rules! __linked_image {
    ($archive:literal, $symbol:literal, $length:literal) => {
        || {
            #[link(name = $archive, kind = "static", modifiers = "-bundle")]
            unsafe extern "C" {
                #[link_name = $symbol]
                safe static IMAGE: [::core::primitive::u8; $length];
            }
            &IMAGE
        }
    };
}
