//! A CPU body with all that a plain task does without: fetches, scratch, a context and times.

use super::Job;
use super::context::Context;
use super::settle::fail;
use crate::error::{Error, ErrorKind, Result};
use crate::gpu::placement::launcher::Booking;
use crate::sched::workers::lane::Seat;
use crate::task::kernel::call::{Env, Surroundings, TracePart};
use crate::task::record::Operand;
use crate::task::record::extras::Extras;
use crate::trace::{Kind, Span, Track};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

impl Job<'_> {
    pub(super) fn run_on_cpu(&mut self) {
        let engine = self.engine;
        if self.record.is_chore() {
            engine.uncounted.fetch_add(1, Relaxed);
            return self.run_body(&[], false).unwrap_or_else(|e| fail(engine, self.task, &e));
        }
        let record = self.record;
        let roaming = if record.may_roam() { record.operands() } else { &[] };
        let mut booking = self.extras.as_mut().and_then(|extras| extras.booking.take());
        let fetch = || match booking.as_deref() {
            Some(Booking::Placed(_)) => roaming.iter().try_for_each(Operand::fetch),
            _ => roaming.iter().try_for_each(Operand::bring_home),
        };
        // A traced download names the task that it finds itself in.
        let fetch = |()| if engine.recorder.is_some() { self.inside(fetch) } else { fetch() };
        if let Err(error) = self.check().and_then(fetch) {
            engine.uncounted.fetch_add(1, Relaxed);
            return self.settle(Err(error));
        }
        booking.iter_mut().for_each(|booking| booking.open(self));
        let start = (booking.is_some() || self.wants_times()).then(Instant::now);
        let outcome = self.run_body(record.operands(), engine.recorder.is_some());
        if let Some(start) = start {
            let end = Instant::now();
            self.note_times(this_track(), start, end, outcome.as_ref().err());
            let time = outcome.is_ok().then(|| end - start);
            booking.into_iter().for_each(|booking| booking.close(engine, time));
        }
        self.settle(outcome);
    }

    /// Runs the CPU body on the given memory.
    pub fn run_body(&mut self, operands: &[Operand], trace_parts: bool) -> Result<()> {
        let (engine, id, vtable) = (self.engine, self.task.id, self.record.vtable());
        let (extras, kernel) = (self.extras.as_deref(), self.kernel());
        let cores = extras.and_then(|extras| extras.cores.as_deref());
        let _confined =
            cores.map(crate::machine::affinity::confine).transpose().map_err(|error| {
                let message = format!("cannot confine `{}` to its cores: {error}", kernel.name);
                Error::new(ErrorKind::System, message)
            })?;
        let hooks = self.scratch_hooks();
        let bytes = hooks.map_or(self.workspace().unwrap_or(0), |hooks| hooks.bytes);
        let mut scratch = vec![0u128; bytes.div_ceil(16)];
        let scratch = &mut bytemuck::cast_slice_mut(&mut scratch)[..bytes];
        hooks.map_or(Ok(()), |hooks| hooks.prepare(scratch))?;

        let group = extras.and_then(|extras| extras.group.as_ref());
        let context = vtable.traits.context.then(|| Context::new(engine, self.event(), group));
        let name = &kernel.name;
        let trace_part = |part: &dyn Fn()| {
            let start = Instant::now();
            part();
            let (name, track, end) = (name.clone(), this_track(), Instant::now());
            let (after, failure) = (Vec::new(), None);
            engine.record(Span { id, name, kind: Kind::Part, track, start, end, after, failure });
        };
        let window = extras.and_then(Extras::window);
        let widened = window.map(|window| window.widen(operands));
        let operands = widened.as_deref().unwrap_or(operands);
        let surroundings = Surroundings {
            units: window.map(|window| &window.units),
            kernel,
            grid: self.grid(),
            context: context.as_ref(),
            scratch,
            implementation: extras.and_then(|extras| extras.implementation).unwrap_or(0),
            trace_part: trace_parts.then_some(&trace_part as &TracePart<'_>),
        };
        let env = Env { operands, surroundings: Some(&surroundings), task: Some(self.task) };
        assert!(self.has_arguments);
        let outcome = self.inside(|| {
            // SAFETY: the arguments have not been consumed, and the accesses are granted.
            let outcome = unsafe { vtable.body.call(self.record.payload(), &env) };
            let children = context.as_ref().map_or(Ok(()), Context::await_children);
            outcome.and(children)
        });
        self.has_arguments = false;
        let drained = hooks.map_or(Ok(()), |hooks| hooks.drain(scratch));
        outcome.and(drained)
    }
}

fn this_track() -> Track {
    Track::Thread(Seat::innermost(|seat| seat.map_or(0, |seat| seat.worker.index)))
}
