//! What the runtime and a Rust kernel on a GPU tell each other. Both sides use these layouts.

use bytemuck::{Pod, Zeroable};

use crate::Grid;

/// The threads in a group of a kernel that runs for each row.
pub const ROWS_IN_GROUP: usize = 64;

/// The threads that run the rows of `grid`.
#[inline(always)]
pub fn row_threads(grid: &Grid) -> Grid {
    let rows = crate::cpu::walk::row_count(grid);
    Grid { size: [rows, 1, 1], group: [ROWS_IN_GROUP, 1, 1], ..Grid::SINGLE }
}

/// The start of every entry point's first argument.
///
/// The values and the buffers' lengths follow it, each at a multiple of 8 bytes. The buffers'
/// addresses are the other arguments.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    /// The address of the launch's [`Report`].
    pub report: u64,
    /// The address of device memory for a kernel with `#[reduce]`.
    pub workspace: u64,
    /// The width and height of a grid that has no depth, no offset and fewer than 2^31 items.
    /// Zeros for any other.
    pub plain: [u32; 2],
    size: [u64; 3],
    offset: [u64; 3],
    group: [u32; 3],
    dimensions: u32,
}

impl Header {
    /// For a grid within a GPU's limits.
    pub fn new(grid: &Grid, report: u64, workspace: u64) -> Header {
        let [width, height, depth] = grid.size;
        let is_flat = depth == 1 && grid.group[2] == 1 && grid.offset == [0; 3];
        let is_plain = is_flat && width.saturating_mul(height) < 1 << 31;
        Header {
            report,
            workspace,
            plain: if is_plain { [width as u32, height as u32] } else { [0; 2] },
            size: grid.size.map(|extent| extent as u64),
            offset: grid.offset.map(|offset| offset as u64),
            group: grid.group.map(|extent| extent as u32),
            dimensions: grid.dimensions.into(),
        }
    }

    /// The grid that the launch asked for. The hardware's is rounded up to whole groups.
    #[inline(always)]
    pub fn grid(&self) -> Grid {
        let ([x, y, z], [dx, dy, dz], [gx, gy, gz]) = (self.size, self.offset, self.group);
        Grid {
            size: [x as usize, y as usize, z as usize],
            offset: [dx as usize, dy as usize, dz as usize],
            group: [gx as usize, gy as usize, gz as usize],
            dimensions: self.dimensions as u8,
        }
    }
}

/// The start of a launch's own piece of host memory, which is zeroed but for `log_bytes`.
///
/// [`PANIC_BYTES`] follow for the items of a panic's message, and then the log of printed items.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Report {
    /// Set by the first work-item to panic, which then fills in the rest.
    pub panicked: u32,
    /// Where it panicked. The first item of its message is the file.
    pub line: u32,
    /// See `line`.
    pub column: u32,
    /// The hardware's ids of its group.
    pub group: [u32; 3],
    /// The hardware's ids of the item in that group.
    pub local: [u32; 3],
    /// The room in the log.
    pub log_bytes: u32,
    /// The bytes that were wanted for the log. More than its room means that lines were lost.
    pub printed: u64,
}

/// Occurs in an image if any of its code can panic.
pub const ATMI_MAY_PANIC: &[u8; 14] = b"ATMI_MAY_PANIC";
/// Occurs in an image if any of its code can print.
pub const ATMI_MAY_PRINT: &[u8; 14] = b"ATMI_MAY_PRINT";

/// Starts a note that `atmi-build` leaves in an image for each kernel: `ATMI_STEERED symbol 5;`. The
/// number has a bit for each buffer whose values decide when a loop ends. Bit 63 is for all from there.
pub const STEERED: &str = "ATMI_STEERED";

/// The room for a panic's file and message.
pub const PANIC_BYTES: usize = 1024 - size_of::<Report>();

/// What an item of a message is. Formatting is left to the host, since `core::fmt` makes indirect
/// calls and needs a deep stack.
///
/// An item is its tag, the length of its payload in 16 bits, and that payload. Numbers are little
/// endian. Zeros between items mean nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Tag {
    /// Text to print as it is.
    Text = 1,
    /// What follows the colon of a placeholder, for the values up to the next one.
    Format,
    /// A `str`.
    Str,
    /// A `char`.
    Char,
    /// A `bool`.
    Bool,
    /// An unsigned integer of the payload's size.
    Unsigned,
    /// A signed integer of the payload's size.
    Signed,
    /// An `f32` or an `f64`.
    Float,
}

impl Tag {
    /// The tag with this code.
    pub fn of(code: u8) -> Option<Tag> {
        use Tag::*;
        [Text, Format, Str, Char, Bool, Unsigned, Signed, Float]
            .into_iter()
            .find(|tag| *tag as u8 == code)
    }
}
