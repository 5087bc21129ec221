//! What a program holds of a launched task, and what remains of one that is done.

pub mod event;
pub mod future;
pub mod handle;
pub mod ledger;
