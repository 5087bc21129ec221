//! The buffers whose values decide when a kernel's loops end.

use crate::task::kernel::call::Mode;
use crate::task::record::Operand;
use atmi_kernel::wire::STEERED;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Steering(u64);

impl Steering {
    pub const NONE: Steering = Steering(0);

    /// Without a note, any buffer might steer.
    pub fn of(image: &[u8], symbol: &str) -> Steering {
        let start = format!("{STEERED} {symbol} ");
        let bits = memchr::memmem::find(image, start.as_bytes()).and_then(|at| {
            let digits = image[at + start.len()..].split(|&byte| byte == b';').next()?;
            str::from_utf8(digits).ok()?.parse().ok()
        });
        Steering(bits.unwrap_or(u64::MAX))
    }

    /// Whether a task with the operands `own` is steered by data that is in doubt as long as an
    /// earlier task is. A writer has no edge to the last writer if there are readers between them.
    pub fn depends_on(self, own: &[Operand], earlier: &[Operand]) -> bool {
        let steering = own.iter().enumerate().filter(|(at, _)| self.0 >> at.min(&63) & 1 == 1);
        steering.flat_map(|(_, own)| earlier.iter().map(move |it| (own, it))).any(|(own, other)| {
            std::ptr::eq(own.storage(), other.storage())
                && (own.mode() != Mode::Read || other.mode() != Mode::Read)
                && own.footprint().overlaps(&other.footprint())
        })
    }
}

#[cfg(test)]
#[test]
fn each_kernel_has_its_own_note() {
    let image = b"ATMI_STEERED long 5;\0ATMI_STEERED longer 0;";
    let found = ["long", "longer", "other"].map(|symbol| Steering::of(image, symbol).0);
    assert_eq!(found, [5, 0, u64::MAX]);
}
