//! Starting a replay before its buffers have been told of it, which for thousands of them takes
//! longer than waking a worker. If every earlier task is done, they can give it no edge.

use super::Replay;
use super::sequence::Sequence;
use crate::place::Place;
use crate::runtime::Runtime;
use crate::sched::wait::frame::Frame;
use crate::task::outcome::event::Event;
use crate::task::outcome::handle::Output;
use crate::task::record::Draft;
use crate::task::record::extras::Extras;
use crate::task::record::stored::Stored;
use crate::task::submit;
use std::sync::Arc;

const LEAST_VIEWS: usize = 16_384;

/// None if it must be launched in the usual way.
pub fn launch(runtime: &Runtime, sequence: &Arc<Sequence>) -> Option<Event> {
    let (engine, pool) = (&*runtime.engine, &runtime.engine.pool);
    // A script is short only after a replay, which has set `roams`.
    let is_short = || sequence.script.as_ref().is_some_and(|script| script.is_short());
    let is_plain = runtime.is_plain && !Frame::is_inside_any() && !engine.is_careful();
    (sequence.views.len() >= LEAST_VIEWS && is_plain && is_short()).then_some(())?;
    let mut locked = submit::open(engine).ok()?;
    // Without an executor, no buffer has begun to roam since.
    let (id, low) = (locked.next, pool.log.advance(locked.pages.low, locked.next));
    (low == id && engine.running_executor().is_none()).then_some(())?;

    let mut extras =
        Extras { place: Place::Cpu, replay: Some(sequence.clone()), ..Default::default() };
    let mut stored = Stored::new(Replay, Output::new());
    let draft = Draft { payload: stored.erase(), extras: Some(&mut extras), chore: false };
    let event = submit::append(&mut locked, draft, &[], false, false);
    pool.announce();
    let mut access = submit::next_access(engine, &mut locked);
    (access.id, access.low) = (id, id);
    // SAFETY: the launch lock of its runtime is held, so no other launch sees them untold.
    unsafe { sequence.note_accesses(access) };
    let crowded = locked.pages.crowded;
    drop(locked);
    crowded.then(|| pool.relieve(true));
    Some(event)
}
