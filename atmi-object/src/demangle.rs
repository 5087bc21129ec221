//! Takes a kernel's plain name and argument types from its C++ symbol.

use std::fmt;

use cpp_demangle::{DemangleOptions, Symbol};

use crate::{Kernel, c_type, limits};

/// Sets the kernel's name, and adds what its symbol tells of its arguments.
/// Returns the length of the demangled text.
pub(crate) fn describe(kernel: &mut Kernel) -> usize {
    let text = demangle(&kernel.symbol);
    let Some((name, parameters)) =
        text.as_ref().and_then(|t| c_type::split_last_group(t, '(', ')'))
    else {
        kernel.name = kernel.symbol.clone();
        return 0;
    };
    kernel.name = name.to_owned();
    let types: Vec<_> = c_type::split_list(parameters).collect();
    // Compilers may drop an empty struct, and then nothing says which type is whose.
    if types.len() == kernel.arguments.len() {
        for (argument, type_name) in kernel.arguments.iter_mut().zip(types) {
            c_type::describe(argument, type_name);
        }
    }
    name.len() + parameters.len()
}

pub(crate) fn demangle(symbol: &str) -> Option<String> {
    // Without this test, a C kernel named `f` would be read as the type `float`.
    if !symbol.starts_with("_Z") || symbol.len() > limits::DEMANGLED_BYTES {
        return None;
    }
    // What follows a dot was added by the compiler, to keep a local symbol apart.
    let mangled = symbol.split('.').next()?;
    let mut text = BoundedText(String::new());
    let options = DemangleOptions::new().no_return_type();
    Symbol::new(mangled).ok()?.structured_demangle(&mut text, &options).ok()?;
    Some(c_type::without_integer_casts(&text.0))
}

/// Stops the demangler at the limit: a short symbol can stand for an enormous name.
struct BoundedText(String);

impl fmt::Write for BoundedText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.0.len() + text.len() > limits::DEMANGLED_BYTES {
            return Err(fmt::Error);
        }
        self.0.push_str(text);
        Ok(())
    }
}
