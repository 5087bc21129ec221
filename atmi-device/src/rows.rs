//! Copies with gaps.

use crate::Address;

/// Evenly spaced rows, to be copied. With more than one, each pitch is at least `bytes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    /// Where the first row goes.
    pub to: Address,
    /// Where the first row is.
    pub from: Address,
    /// The length of each row, more than zero.
    pub bytes: usize,
    /// How many there are, more than zero.
    pub count: usize,
    /// The bytes from the start of one row to the next, at the target.
    pub to_pitch: usize,
    /// The same at the source.
    pub from_pitch: usize,
}

impl Rows {
    /// A copy with no gaps.
    pub fn one(to: Address, from: Address, bytes: usize) -> Rows {
        Rows { to, from, bytes, count: 1, to_pitch: bytes, from_pitch: bytes }
    }

    /// The target and the source of each row.
    pub fn each(self) -> impl Iterator<Item = (Address, Address)> {
        let at = |start: Address, row: usize, pitch: usize| start + (row * pitch) as Address;
        (0..self.count)
            .map(move |row| (at(self.to, row, self.to_pitch), at(self.from, row, self.from_pitch)))
    }
}
