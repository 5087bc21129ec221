//! Order: which earlier tasks an access must follow. This does no I/O and runs no code.

mod nearby;
#[cfg(test)]
mod oracle;
mod patches;
mod regions;
mod segments;
mod shelf;
mod users;
mod watches;

pub use regions::Regions;
pub use shelf::Shelf;
pub use users::Access;
pub use watches::Watch;
