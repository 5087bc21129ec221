//! Awaiting tasks and room, on any executor.

use super::event::Event;
use super::handle::Task;
use crate::engine::Engine;
use crate::error::Result;
use crate::runtime::Runtime;
use crate::sched::wait::wakers::wake_each;
use crate::sched::{Id, Until};
use parking_lot::Mutex;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

/// Ready when a wait for a task is over.
pub(crate) struct Over {
    engine: Arc<Engine>,
    id: Id,
    until: Until,
    waker: Option<Waker>,
}

pub(crate) fn over(engine: &Arc<Engine>, id: Id, until: Until) -> Over {
    Over { engine: engine.clone(), id, until, waker: None }
}

impl Future for Over {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let Over { engine, id, until, waker } = self.get_mut();
        let pool = &engine.pool;
        if !waker.as_ref().is_some_and(|old| old.will_wake(context.waker())) {
            pool.check_cycle(*id, crate::data::buffer::guard::all_held_here())?;
            waker.take().inspect(|old| pool.wakers.remove(*id, old));
            let new = context.waker().clone();
            *waker = pool.wakers.add(&pool.log.slots, *id, &new).then_some(new);
        }
        if pool.is_over(*id, *until) { Poll::Ready(Ok(())) } else { Poll::Pending }
    }
}

impl Drop for Over {
    fn drop(&mut self) {
        self.waker.take().inspect(|waker| self.engine.pool.wakers.remove(self.id, waker));
    }
}

/// The future of a [`Task`]. Dropping it neither waits nor cancels.
#[must_use = "a future does nothing until it is awaited"]
pub struct TaskFuture<R> {
    task: Option<Task<R>>,
    over: Option<Over>,
}

impl<R> Future for TaskFuture<R> {
    type Output = Result<R>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<R>> {
        if let Some(over) = &mut self.over {
            std::task::ready!(Pin::new(over).poll(context))?;
        }
        Poll::Ready(self.task.take().expect("a future is not polled after it is ready").wait())
    }
}

impl<R> IntoFuture for Task<R> {
    type Output = Result<R>;
    type IntoFuture = TaskFuture<R>;

    fn into_future(self) -> TaskFuture<R> {
        let over = self.engine().map(|engine| over(&engine, self.id(), Until::Settled));
        TaskFuture { task: Some(self), over }
    }
}

impl IntoFuture for Event {
    type Output = Result<()>;
    type IntoFuture = TaskFuture<()>;

    fn into_future(self) -> TaskFuture<()> {
        Task::new(self, super::handle::Output::new()).into_future()
    }
}

/// Futures that wait for room. While there are any, one thread watches the backlog for them.
#[derive(Default)]
pub(crate) struct Lobby(Mutex<Vec<Waker>>);

impl Runtime {
    /// Waits, without blocking the thread, until a launch would not be slowed.
    pub(crate) async fn room(&self) {
        std::future::poll_fn(|context| {
            if !self.engine.pool.is_crowded() {
                return Poll::Ready(());
            }
            let mut waiting = self.engine.lobby.0.lock();
            if waiting.is_empty() {
                let engine = self.engine.clone();
                let watch = move || {
                    engine.pool.await_room();
                    let waiting = std::mem::take(&mut *engine.lobby.0.lock());
                    wake_each(waiting);
                };
                // The limit is soft, so without a thread the launcher just goes on.
                if std::thread::Builder::new().name("atmi-room".into()).spawn(watch).is_err() {
                    return Poll::Ready(());
                }
            }
            if !waiting.iter().any(|old| old.will_wake(context.waker())) {
                waiting.push(context.waker().clone());
            }
            Poll::Pending
        })
        .await
    }
}
