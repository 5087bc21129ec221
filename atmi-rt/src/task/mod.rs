//! Tasks: how they are described, launched, run and awaited.

pub mod builtin;
pub mod call;
pub mod context;
pub mod deferred;
pub mod event;
pub mod extras;
pub mod future;
pub mod group;
pub mod handle;
pub mod kernel;
pub mod launch;
pub mod ledger;
pub mod original;
pub mod promise;
pub mod record;
pub mod run;
pub mod shape;
pub mod stored;
pub mod submit;
pub mod work_groups;
