//! Launching the parts of a task, and ending it after them.

use super::knife::Knife;
use super::{Cut, Part};
use crate::error::Result;
use crate::gpu::executor::Message;
use crate::gpu::executor::desk::Desk;
use crate::gpu::executor::judge::Verdict;
use crate::gpu::placement::choose::may_use_cpu;
use crate::gpu::placement::model::{Key, Shares};
use crate::gpu::placement::ways::{Way, way_on};
use crate::gpu::placement::{Refused, Sketch};
use crate::place::Place;
use crate::task::kernel::Form;
use crate::task::outcome::event::Event;
use crate::task::record::Draft;
use crate::task::record::original::Original;
use crate::task::run::Job;
use crate::task::submit;
use crate::trace::Reason;
use std::ops::Range;

impl<'a> Desk<'a> {
    /// Splits a task whose predecessors are done. None if a GPU cannot take its part, and then the
    /// task stays whole.
    pub fn split(&mut self, job: &mut Job<'a>, sketch: Sketch, shares: &Shares) -> Option<Verdict> {
        if !shares.0.iter().all(|&(place, _)| self.can_take_part(job, sketch.key, place)) {
            job.extras().cut = None;
            return None;
        }
        // From here on it counts as started, and cannot be cancelled.
        if let Err(error) = job.check() {
            return Some(Verdict::failed(job, error));
        }
        self.agenda.note_cpu_task(job.task.id);
        self.record(self.explain(job, sketch.key, Place::Any, Reason::Split));
        let (knife, mut parts) = (Knife::of(job).expect("it was chosen for this"), Vec::new());
        let launched = knife.slabs(shares).into_iter().try_for_each(|(place, slab)| {
            self.launch_part(job, &knife, sketch, (place, slab)).map(|part| parts.push(part))
        });
        let extras = job.extras();
        (extras.failure, extras.cut) = (launched.err(), Some(Box::new(Cut::Made(parts))));
        self.join_parts(job)
    }

    /// The implementation that the model would run at a place, if it has a choice.
    fn implementation_at(&self, job: &Job<'_>, key: Key, place: Place) -> Option<usize> {
        let Place::Gpu(gpu) = place else { return None };
        let key =
            self.way_for(job, key, gpu, &Refused::new()).filter(|_| self.chooses_way(job, key));
        key.map(|key| key.way as usize)
    }

    fn can_take_part(&mut self, job: &Job<'_>, key: Key, place: Place) -> bool {
        let Place::Gpu(index) = place else { return true };
        let (gpu, implementation) =
            (&self.engine.gpus[index], self.implementation_at(job, key, place));
        match way_on(gpu, job, implementation, &mut self.catalogue) {
            // The cuts are between the groups of the launch.
            Ok(Way::Code(code, grid)) => code.form == Form::Rows || grid.group == job.grid().group,
            Ok(_) => true,
            Err(error) => {
                let way = implementation.map_or(key.way, |way| way as u32);
                self.model.note_refusal(Key { way, ..key }, index);
                implementation.is_none().then(|| self.report(job, index, &error));
                false
            }
        }
    }

    fn launch_part(
        &self,
        job: &Job<'a>,
        knife: &Knife<'_>,
        sketch: Sketch,
        (place, slab): (Place, Range<usize>),
    ) -> Result<Event> {
        let (engine, vtable, record) = (self.engine, job.record.vtable(), job.record);
        let (operands, grid, window) = knife.cut(&slab);
        // SAFETY: the task has not run, and a kernel that can be divided has `Copy` arguments.
        let mut call = unsafe { Original::copy_of(vtable, record.payload()) };
        if window.is_none() {
            call.shorten(&operands);
        }
        let (whole, share, has_cpu) = (job.task.id, knife.share(&slab), may_use_cpu(job));
        let part = Part { whole, whole_weight: sketch.weight, share, has_cpu, window };
        let mut extras = job.extras.as_ref().expect("it is being placed").again();
        (extras.place, extras.grid, extras.cut) =
            (place, Some(grid), Some(Box::new(Cut::Part(part))));
        extras.implementation =
            self.implementation_at(job, sketch.key, place).or(extras.implementation);
        let priority = extras.priority;

        let mut locked = submit::open(engine)?;
        // They are done, and only a trace wants them.
        locked.edges.extend(job.edges().iter().filter(|_| engine.recorder.is_some()));
        let (id, ledger) = call.give(|payload| {
            let draft = Draft { payload, extras: Some(&mut extras), chore: false };
            let (note, bytes) = draft.measure(operands.len(), true);
            // SAFETY: the log gives the room that was measured. The buffers outlive the whole task,
            // which has the right to them and ends after its parts, whose written slices are disjoint.
            locked.append(true, note, bytes, |at| unsafe { draft.write(at, operands.into_iter()) })
        });
        engine.pool.publish(locked, id, true);
        self.postman.send(Message::Launched { id, priority, place });
        Ok(Event { id, ledger })
    }

    /// None unless the task has been split. If several parts fail, it has the first one's error, as
    /// a serial loop would.
    #[inline]
    pub fn join_parts(&self, job: &mut Job<'a>) -> Option<Verdict> {
        let extras = job.extras();
        let Cut::Made(parts) = extras.cut.as_deref()? else { return None };
        if let Some(part) = parts.iter().find(|part| !self.engine.pool.log.slots.is_done(part.id)) {
            return Some(Verdict::After(part.id));
        }
        let unlaunched = extras.failure.take().map_or(Ok(()), Err);
        let outcome = parts.iter().try_for_each(Event::outcome).and(unlaunched);
        job.settle(outcome);
        Some(Verdict::Ended)
    }
}
