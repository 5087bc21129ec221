//! Steering tasks from outside: groups, late starts and promises.

pub mod deferred;
pub mod group;
pub mod promise;
