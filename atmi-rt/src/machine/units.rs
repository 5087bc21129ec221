//! Sizes, for people to read.

use std::fmt;

/// A number of bytes, shown in binary units.
pub(crate) struct Bytes(pub u64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = self.0.max(1).ilog(1024);
        let unit = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"][power as usize];
        let one = 1024u64.pow(power);
        let decimals = usize::from(!self.0.is_multiple_of(one));
        write!(f, "{:.decimals$} {unit}", self.0 as f64 / one as f64)
    }
}
