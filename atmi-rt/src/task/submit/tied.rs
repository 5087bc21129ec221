//! The launch of a CPU task that would be plain but for its [`Ties`].

use super::{Manner, Settings, check_bindings, descend, open, order};
use crate::error::Result;
use crate::place::Place;
use crate::runtime::Runtime;
use crate::task::control::group::Group;
use crate::task::kernel::Kernel;
use crate::task::kernel::call::Binding;
use crate::task::outcome::event::Event;
use crate::task::record::stored::{Erased, Traits};
use crate::task::record::ties::Ties;
use crate::task::record::{Draft, TIED};

#[inline(always)]
pub fn is_only_tied(
    runtime: &Runtime,
    (kernel, traits): (&Kernel, &Traits),
    bindings: &[Binding<'_>],
    settings: &Settings,
) -> bool {
    let adds_nothing = |it: &Group| it.tape.is_none() && !matches!(it.place(), Place::Gpu(_));
    traits.are_plain()
        && settings.are_ties(&runtime.engine)
        && settings.keep_on_cpu(kernel, &runtime.engine)
        && runtime.group.as_deref().is_none_or(adds_nothing)
        && bindings.iter().all(|binding| binding.view.geometry().is_none())
}

pub fn launch(
    runtime: &Runtime,
    (kernel, payload): (&Kernel, Erased<'_>),
    bindings: &[Binding<'_>],
    after: Option<Event>,
    manner: Manner,
) -> Result<Event> {
    let engine = &*runtime.engine;
    let opened = check_bindings(engine, kernel, bindings).and_then(|()| {
        let members = runtime.group.as_ref().map(Group::enrol);
        Ok((members, open(engine)?))
    });
    let (mut members, mut locked) = match opened {
        Ok(opened) => opened,
        Err(error) => {
            payload.discard();
            return Err(error);
        }
    };
    let ties = Ties {
        after: [after, members.as_ref().and_then(|members| members.barrier())],
        group: members.as_mut().map(|members| members.membership()),
        root: descend(engine, &mut locked),
    };
    let roaming = order(engine, &mut locked, bindings.iter().copied());
    ties.after.iter().flatten().for_each(|event| locked.edges.push(event.id));

    let draft = Draft { payload, extras: None, chore: false };
    let (note, bytes) = draft.measure(bindings.len(), roaming);
    let operands = bindings.iter().map(|binding| binding.view.flat_operand(binding.mode));
    // SAFETY: the log gives the room that was measured, and after it that for the ties.
    let (id, ledger) = locked.append(false, note | TIED, bytes + size_of::<Ties>(), |at| unsafe {
        draft.write(at, operands);
        at.add(bytes).cast::<Ties>().write(ties);
    });
    let (event, crowded) = (Event { id, ledger }, locked.pages.crowded);
    engine.pool.publish(locked, id, false);
    members.iter_mut().for_each(|members| members.add(engine, &event));
    drop(members);
    if crowded {
        engine.pool.relieve(manner == Manner::Blocking);
    }
    Ok(event)
}
