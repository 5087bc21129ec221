//! What the files that `atmi-build` generates say of a kernel's name, and the checks on it.
//!
//! All of this runs in the compiler's constant evaluator.

mod compare;
mod constants;
mod message;
mod near;

pub use crate::{__linked_image as linked_image, Embedded};
pub use compare::{Argument, Class, Signature};
pub use constants::{Variable, constant_fault};
pub use message::Message;

use crate::signature::Parameter;

/// The answer of a crate's index for one name.
#[derive(Clone, Copy, Debug)]
pub enum Lookup {
    /// The kernel in each image that has it, and its distinct signatures.
    Found(&'static [Embedded], &'static [Signature]),
    /// The name stands for more than one kernel; the text explains.
    Ambiguous(&'static str),
    /// No image has the name. These are the names that they have.
    Unknown(&'static [&'static str]),
    /// No image has the name, but it may be in one that was left out.
    Absent,
}

impl Lookup {
    /// The kernel in each image that has it.
    pub const fn embedded(&self) -> &'static [Embedded] {
        match self {
            Lookup::Found(embedded, _) => embedded,
            _ => &[],
        }
    }

    /// Why the kernel `name` cannot be called with `parameters`, if it cannot.
    pub const fn fault(&self, name: &str, parameters: &[Parameter]) -> Option<Message> {
        match *self {
            Lookup::Found(_, signatures) => compare::first_mismatch(name, parameters, signatures),
            Lookup::Ambiguous(text) => {
                let mut message = Message::new();
                message.text(text);
                Some(message)
            }
            Lookup::Unknown(_) if is_rust(name) => {
                let mut message = Message::new();
                message.text(
                    "this body was not compiled for GPUs: put it in a module that build.rs names, \
                     as in `atmi_build::Build::new().rust(\"src/kernels.rs\").embed()`",
                );
                Some(message)
            }
            Lookup::Unknown(names) => Some(near::unknown_name(name, names)),
            Lookup::Absent => None,
        }
    }
}

const fn is_rust(name: &str) -> bool {
    matches!(name.as_bytes(), [b'a', b't', b'm', b'i', b'_', b'r', b'u', b's', b't', b'_', ..])
}
