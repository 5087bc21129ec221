//! Fork-join for a body that has no [`Context`](crate::Context), and for the functions it calls.

use crate::sched::wait::frame::Frame;

/// Runs two closures, at the same time if this is inside a task and a worker is idle.
///
/// It is [`Context::join`](crate::Context::join) for a kernel that can have no context, because it
/// has a GPU implementation too. Outside a task, the closures run one after the other.
#[inline]
pub fn join<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    super::join(first, second)
}

/// The most closures of nested [`join`]s that can each have a core here. Outside a task it is 1.
pub fn join_width() -> usize {
    Frame::innermost(|frame| {
        frame.map_or(1, |Frame { pool, cores, .. }| {
            pool.width().min(cores.unwrap_or(&pool.threads.allowed).len())
        })
    })
}
