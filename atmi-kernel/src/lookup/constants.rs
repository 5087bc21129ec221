//! Compares a `#[constant]` parameter with the variables of the kernel's images.

use super::{Embedded, Message};

/// A variable of the images of one file.
#[derive(Clone, Copy, Debug)]
pub struct Variable {
    /// The file that `build.rs` named.
    pub file: &'static str,
    /// Its name in the source, or its symbol.
    pub name: &'static str,
    /// Its size in bytes.
    pub size: usize,
}

/// Why a value of `size` bytes cannot be given to the variable `name` of a kernel's `images`.
pub const fn constant_fault(
    name: &str,
    size: usize,
    mut images: &[Embedded],
    variables: &[Variable],
) -> Option<Message> {
    while let [Embedded { file, .. }, others @ ..] = images {
        images = others;
        let (mut rest, mut found) = (variables, None);
        while let [variable, others @ ..] = rest {
            rest = others;
            let fits = matches!(found, Some(found) if found == size);
            if !fits && is_same(variable.file, file) && is_same(variable.name, name) {
                found = Some(variable.size);
            }
        }
        let mut message = Message::new();
        match found {
            Some(found) if found == size => continue,
            Some(found) => {
                message.text("the constant `").text(name).text("` has ").count(size, "byte");
                message.text(" in Rust and ").number(found).text(" in ").text(file);
            }
            None => {
                message.text(file).text(" has no variable `").text(name).text("`; declare it ");
                message.text("`__constant__`, not `static` or `const`, and spell its namespaces");
            }
        }
        return Some(message);
    }
    None
}

const fn is_same(a: &str, b: &str) -> bool {
    let (mut a, mut b) = (a.as_bytes(), b.as_bytes());
    while let ([x, a_rest @ ..], [y, b_rest @ ..]) = (a, b) {
        if *x != *y {
            return false;
        }
        (a, b) = (a_rest, b_rest);
    }
    a.is_empty() && b.is_empty()
}
