//! What the code for `#[derive(Args)]` structs uses on the host.

use atmi_kernel::signature::{Kind, Parameter};

pub trait Args {
    type Buffers;
    type OnDevice;

    /// Never called. It keeps the compiler from calling a field dead that only GPU code reads.
    fn use_fields(self) -> Self;
}

/// A struct expression cannot name an associated type, but it can name an alias of one.
pub type OnDevice<A> = <A as Args>::OnDevice;

/// The C struct of these members.
pub const fn struct_parameter(
    name: &'static str,
    type_name: &'static str,
    mut members: &[Parameter],
) -> Parameter {
    let (mut size, mut align) = (0usize, 1);
    while let [member, rest @ ..] = members {
        (size, members) = (size.next_multiple_of(member.align) + member.size, rest);
        align = if member.align > align { member.align } else { align };
    }
    Parameter { name, type_name, size: size.next_multiple_of(align), align, kind: Kind::Other }
}
