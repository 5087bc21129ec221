//! Binding the functions of NVIDIA's libraries.

/// Declares a table of C functions that return a status. A `?` in a symbol stands for the letter
/// that `bind` is given.
macro_rules! functions {
    ($table:ident { $($field:ident = $symbol:literal ($($argument:ty),*),)* }) => {
        struct $table {
            $($field: unsafe extern "C" fn($($argument),*) -> std::ffi::c_int,)*
        }

        impl $table {
            /// # Safety
            ///
            /// The library's symbols of these names have these types.
            unsafe fn bind(from: atmi::cuda::Library, letter: &str) -> Result<Self, String> {
                Ok($table {
                    // SAFETY: the caller's promise.
                    $($field: unsafe { from.function(&$symbol.replace('?', letter)) }?,)*
                })
            }
        }
    };
}

pub(super) use functions;
