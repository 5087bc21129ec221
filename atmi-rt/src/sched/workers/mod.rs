//! The pool's threads: how they find tasks, run them, pass them on and sleep.

pub mod lane;
pub mod mode;
pub mod queues;
pub mod release;
pub mod search;
pub mod sleep;
pub mod threads;
