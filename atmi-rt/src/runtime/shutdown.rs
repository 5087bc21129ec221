//! What happens when the last `Runtime` is dropped.

use crate::engine::Engine;
use crate::gpu::executor::Executor;
use crate::sched::wait::frame::Frame;
use crate::sched::wait::holds::{Hold, this_thread};
use crate::sched::workers::lane::Seat;
use crate::sched::{Id, Pool};
use crate::sync::patience::Patience;
use crate::task::kernel::builtin::chore;
use crate::task::outcome::ledger::release_collected;
use crate::trace::reports::Reports;
use rustc_hash::FxHashSet;
use std::sync::atomic::Ordering::Release;
use std::sync::{Arc, Weak};
use std::time::Duration;

/// How long everything must rest before what is still held counts as abandoned.
const QUIET: Duration = Duration::from_millis(2);

/// Keeps the threads alive.
pub struct Owner {
    engine: Arc<Engine>,
    reports: Reports,
}

impl Owner {
    pub fn new(engine: Arc<Engine>, reports: Reports) -> Self {
        Owner { engine, reports }
    }

    pub fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let (engine, reports) = (self.engine.clone(), std::mem::take(&mut self.reports));
        let pool = &engine.pool;
        let seated = Seat::innermost(|seat| {
            seat.iter().flat_map(|s| s.chain()).any(|s| std::ptr::eq(s.pool, pool))
        });
        let executing = engine.running_executor().is_some_and(Executor::is_this_thread)
            || crate::cuda::call::is_calling();
        if seated || executing || Frame::is_inside(pool) {
            // It would wait for itself. Without a thread to do it, the others just stay asleep.
            let detached = std::thread::Builder::new().name("atmi-shutdown".into());
            _ = detached.spawn(move || shut_down(&engine, reports));
        } else {
            shut_down(&engine, reports);
        }
    }
}

fn shut_down(engine: &Engine, reports: Reports) {
    let pool = &engine.pool;
    let _no_tuning = engine.tuner.interrupt();
    // Standing aside starts a thread.
    if !close_if_settled(engine, &FxHashSet::default()) {
        pool.seated(|_| Pool::stand_aside(|| drain(engine)).unwrap_or_else(|_| drain(engine)));
    }
    engine.tuner.close();
    // This starts none now, but waits for one that another thread is starting.
    if let Ok(executor) = engine.executor() {
        executor.stop();
    }
    pool.stop();
    engine.sentry.stop();
    engine.gpus.iter().for_each(|gpu| gpu.movers.stop());
    let mut unseen = std::mem::take(&mut *engine.unseen.lock());
    if let Some(error) = unseen.take() {
        crate::error::warn(format_args!("a task failed, and nothing waited for it: {error}"));
    }
    forget_failures(engine);
    reports.write(engine);
}

/// Leaves the errors of finished tasks to their handles. An error could hold a buffer, which holds
/// the engine.
fn forget_failures(engine: &Engine) {
    let pool = &engine.pool;
    // Only a full page lets go of its ledger.
    while let locked = pool.log.lock()
        && locked.pages.current().ledger.has_notes()
    {
        chore(engine, locked, || Ok(()));
    }
    pool.log.lock().pages.sweep(&pool.log);
    pool.relieve(false);
    release_collected();
}

/// Closes the log if only guards and stranded tasks are left.
fn close_if_settled(engine: &Engine, stranded: &FxHashSet<Id>) -> bool {
    let (pool, locked) = (&engine.pool, engine.pool.log.lock());
    let settled =
        |id: Id| stranded.contains(&id) || matches!(pool.holds.get(id), Some(Hold::Guard { .. }));
    let is_settled = locked.unfinished(Id::MAX).rev().all(settled);
    if is_settled {
        engine.closed.store(true, Release);
    }
    is_settled
}

/// Waits until only guards and the tasks that they hold back are left, and closes the log.
fn drain(engine: &Engine) {
    let (pool, mut patience) = (&engine.pool, Patience::new());
    let (mut stranded, mut quiet_since) = (FxHashSet::default(), None);
    while !close_if_settled(engine, &stranded) {
        let executing = engine.running_executor().is_some_and(Executor::is_busy);
        let progress = pool.progress();
        match quiet_since {
            _ if executing || !pool.is_quiet() => quiet_since = None,
            Some((since, before)) if before == progress => {
                if std::time::Instant::now() - since > QUIET {
                    if abandon(engine, &mut stranded) {
                        patience = Patience::new();
                    }
                    quiet_since = None;
                }
            }
            _ => quiet_since = Some((std::time::Instant::now(), progress)),
        }
        patience.pause();
    }
}

/// Cancels what can never start. True if it found any.
fn abandon(engine: &Engine, stranded: &mut FxHashSet<Id>) -> bool {
    let (pool, me) = (&engine.pool, this_thread());
    let (mut found, before) = (false, stranded.len());
    let ours = |thread: &Weak<()>| thread.ptr_eq(&me) || pool.owns_thread(thread);
    // Such a guard's thread is blocked in a wait, and may yet come out of it.
    let is_waiting = |id| pool.needs(id).nth(1).is_some();
    for (id, hold) in pool.holds.all() {
        match hold {
            Hold::Pending(holder) => {
                holder.cancel();
                found = true;
            }
            // Another thread of the program can still drop its guard.
            Hold::Guard { thread: Some(thread), .. }
                if thread.strong_count() > 0 && !ours(&thread) => {}
            Hold::Guard { .. } if is_waiting(id) => {}
            Hold::Guard { .. } => _ = stranded.insert(id),
        }
    }
    if found {
        // That may wake a task which then drops its guard.
        stranded.clear();
        return true;
    }
    let locked = pool.log.lock();
    for id in locked.unfinished(Id::MAX) {
        if stranded.contains(&id) || locked.blockers(id).any(|id| stranded.contains(&id)) {
            stranded.insert(id);
            pool.log.slots.cancel(id);
        }
    }
    drop(locked);
    engine.closing.store(true, Release);
    pool.wakers.nudge_all();
    stranded.len() > before
}
