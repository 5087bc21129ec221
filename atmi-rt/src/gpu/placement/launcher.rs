//! The launcher's part: keeping the tasks of a settled loop on the CPU, and timing tasks there.

use super::explain::explain_settled;
use super::model::{Key, class};
use super::notices::Standing;
use super::split::Cut;
use crate::engine::Engine;
use crate::gpu::executor::{Message, Postman};
use crate::place::Place;
use crate::task::kernel::Kernel;
use crate::task::kernel::call::Binding;
use crate::task::record::extras::Extras;
use crate::task::record::stored::Traits;
use crate::task::run::Job;
use atmi_kernel::Grid;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// The size of a launch.
#[inline(always)]
pub fn weight(bytes: usize, grid: Option<&Grid>) -> u64 {
    (bytes as u64).saturating_add(grid.map_or(0, |grid| grid.items() as u64))
}

#[inline(always)]
fn standing(
    engine: &Engine,
    kernel: &Kernel,
    bindings: &[Binding<'_>],
    grid: Option<&Grid>,
) -> (u64, Standing) {
    let bytes = bindings.iter().map(|binding| binding.view.size()).sum();
    let class = class(kernel.serial(), weight(bytes, grid));
    (class, engine.notices.standing(class, bindings.iter().map(|binding| binding.view.storage())))
}

/// Whether a launch with no settings, which may run anywhere, can be a plain CPU task.
#[inline(always)]
pub fn is_plain(engine: &Engine, kernel: &Kernel, bindings: &[Binding<'_>]) -> bool {
    let (class, standing) = standing(engine, kernel, bindings, None);
    standing == Standing::Settled
        && engine.recorder.is_none()
        && engine.notices.may_skip_audit(class)
}

/// Keeps a launch on the CPU if its loop has settled there, and otherwise readies it for the
/// executor.
#[inline]
pub fn route(
    engine: &Engine,
    (kernel, traits): (&Kernel, &Traits),
    bindings: &[Binding<'_>],
    extras: &mut Extras,
) {
    if extras.place == Place::Cpu {
        return;
    }
    let (notices, is_free) = (&engine.notices, extras.place == Place::Any);
    let has_choice = kernel.has_cpu && extras.implementation.is_none();
    match is_free.then(|| standing(engine, kernel, bindings, extras.grid.as_ref())) {
        Some((class, Standing::Settled)) if has_choice => {
            extras.place = Place::Cpu;
            extras.booking = Booking::audit(engine, class);
            return;
        }
        Some((_, Standing::Outdated)) if has_choice => return,
        Some((class, _)) if !notices.is_short(class) => {
            extras.cut = Cut::allow(traits, bindings, extras);
        }
        _ => {}
    }
    bindings.iter().for_each(|binding| notices.mark(binding.view.storage()));
}

/// Asks for the time of a task on the CPU.
pub enum Booking {
    /// Its launcher kept it there.
    Settled { class: u64 },
    /// The executor put it there.
    Placed(Placed),
}

/// Tells the executor when it is dropped.
pub struct Placed {
    pub postman: Postman,
    pub key: Key,
    /// Its estimated nanoseconds on all the cores that it uses.
    pub load: u64,
    pub spreads: bool,
    /// It was placed before its predecessors were done.
    pub is_ahead: bool,
    /// The timed tasks that were running when it began, itself included.
    pub company: u32,
    pub time: Option<Duration>,
}

impl Booking {
    /// For a task of a settled loop, if it is to be timed or explained.
    #[inline]
    pub fn audit(engine: &Engine, class: u64) -> Option<Box<Booking>> {
        let is_wanted = engine.recorder.is_some() || engine.notices.take_audit(class);
        is_wanted.then(|| Box::new(Booking::Settled { class }))
    }

    /// Comes just before the body, and [`close`](Self::close) follows.
    pub fn open(&mut self, job: &Job<'_>) {
        match self {
            Booking::Settled { class } => explain_settled(job, *class),
            Booking::Placed(placed) => {
                placed.company = job.engine().notices.running.fetch_add(1, Relaxed) + 1;
            }
        }
    }

    /// `time` is none if the task failed.
    pub fn close(self, engine: &Engine, time: Option<Duration>) {
        match self {
            Booking::Settled { class } => {
                time.inspect(|time| engine.notices.end_audit(class, time.as_nanos() as u64));
            }
            Booking::Placed(mut placed) => {
                // Tasks that are spread share the cores, and each would be quicker alone.
                let company = placed.company + engine.notices.running.fetch_sub(1, Relaxed);
                placed.time =
                    time.map(|time| if placed.spreads { time * 2 / company } else { time });
            }
        }
    }
}

impl Drop for Placed {
    fn drop(&mut self) {
        let Placed { key, load, is_ahead: was_ahead, time, .. } = *self;
        self.postman.send(Message::RanOnCpu { key, load, was_ahead, time });
    }
}
