//! Tasks that the runtime makes itself.

use super::Kernel;
use super::call::{Call, Env};
use crate::engine::Engine;
use crate::error::Result;
use crate::sched::Id;
use crate::sched::log::Locked;
use crate::sched::wait::holds::Hold;
use crate::sched::wait::wakers::waker;
use crate::task::outcome::event::Event;
use crate::task::outcome::handle::{Output, Task};
use crate::task::record::Draft;
use crate::task::record::extras::Extras;
use crate::task::record::stored::Stored;
use crate::task::submit;
use std::sync::Arc;

pub struct Chore<F>(pub F);

// SAFETY: it has no buffers and no GPU code.
unsafe impl<R: Send + 'static, F: FnOnce() -> Result<R> + Send + 'static> Call for Chore<F> {
    type Output = R;
    const PER_ITEM: bool = false;

    fn kernel(&self) -> &Kernel {
        static KERNEL: Kernel = Kernel::new("callback", &[], true, &[]);
        &KERNEL
    }

    unsafe fn run(self, _: &Env<'_>) -> Result<R> {
        (self.0)()
    }
}

/// Launches `work` after `locked.edges`. It runs even if those fail or it is cancelled.
pub fn chore<R: Send + 'static>(
    engine: &Engine,
    mut locked: Locked<'_>,
    work: impl FnOnce() -> Result<R> + Send + 'static,
) -> Task<R> {
    let output = Output::new();
    let mut stored = Stored::new(Chore(work), output.clone());
    let root = submit::descend(engine, &mut locked);
    let mut extras = (root != 0).then(|| Extras { root, ..Default::default() });
    let draft = Draft { payload: stored.erase(), extras: extras.as_mut(), chore: true };
    // After a shutdown no worker reads the log.
    let held = engine.is_closed();
    let event = submit::append(&mut locked, draft, &[], false, held);
    engine.pool.publish(locked, event.id, held);
    if held {
        // SAFETY: a held task belongs to its launcher.
        engine.pool.admit(unsafe { engine.pool.log.slots.owned(event.id) });
    }
    Task::new(event, output)
}

/// Launches a task that does nothing, after `locked.edges`. The caller owns it, and must finish
/// it or admit it.
pub fn placeholder(engine: &Engine, mut locked: Locked<'_>, hold: Hold) -> Event {
    let mut stored = Stored::new(Chore(|| Ok(())), Output::new());
    engine.pool.holds.insert(locked.next, hold);
    engine.pool.pass_over(locked.next);
    let draft = Draft { payload: stored.erase(), extras: None, chore: true };
    let event = submit::append(&mut locked, draft, &[], false, true);
    let untidy = !locked.pages.trash.is_empty();
    engine.pool.publish(locked, event.id, true);
    if untidy {
        engine.pool.relieve(false);
    }
    event
}

/// A task that is done when all of `events` are, and fails if one does.
pub fn marker(engine: &Engine, events: Vec<Event>) -> Result<Task<()>> {
    if events.iter().any(|event| !event.belongs_to(engine)) {
        return Err(crate::Error::invalid("one of these tasks belongs to another runtime"));
    }
    let mut locked = submit::open(engine)?;
    locked.edges.extend(events.iter().map(|event| event.id));
    Ok(chore(engine, locked, move || events.iter().try_for_each(Event::outcome)))
}

/// Calls `action` at least once after task `id` is done, on the thread that finishes it or here.
pub fn when_done(
    engine: &Arc<Engine>,
    id: Id,
    action: impl Fn(&Engine) + Send + Sync + 'static,
) -> std::task::Waker {
    let weak = Arc::downgrade(engine);
    let waker = waker(move || {
        weak.upgrade()
            .filter(|engine| engine.pool.log.slots.is_done(id))
            .inspect(|engine| action(engine));
    });
    if !engine.pool.wakers.add(&engine.pool.log.slots, id, &waker) {
        waker.wake_by_ref();
    }
    waker
}
