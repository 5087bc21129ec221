//! What a launch's builder has been told.

use super::grid::Request;
use crate::engine::Engine;
use crate::place::Place;
use crate::task::kernel::Kernel;
use crate::task::outcome::event::Event;
use crate::task::record::extras::Extras;

#[derive(Default)]
pub struct Settings {
    pub place: Place,
    pub priority: i32,
    /// Other ranks count on this task, so what would refuse it makes it fail instead.
    pub is_step: bool,
    pub(super) rest: Option<Box<(Request, Extras)>>,
}

impl Settings {
    pub fn rest(&mut self) -> &mut (Request, Extras) {
        self.rest.get_or_insert_default()
    }

    pub fn into_rest(self) -> Option<Box<(Request, Extras)>> {
        self.rest
    }

    pub fn extras(&mut self) -> Option<&mut Extras> {
        self.rest.as_mut().map(|rest| &mut rest.1)
    }

    pub fn rank_and_edges(&self) -> (Option<usize>, &[Event]) {
        self.rest.as_ref().map_or((None, &[]), |rest| (rest.0.rank, &rest.1.after))
    }

    /// Whether the kernel can run on the CPU, and they leave it nowhere else.
    #[inline(always)]
    pub fn keep_on_cpu(&self, kernel: &Kernel, engine: &Engine) -> bool {
        kernel.has_cpu
            && match self.place {
                Place::Cpu => true,
                Place::Any => !kernel.has_gpu || engine.gpus.is_empty(),
                Place::Gpu(_) => false,
            }
    }

    /// Whether they say no more than a place.
    #[inline(always)]
    pub fn are_plain(&self) -> bool {
        self.priority == 0 && self.rest.is_none()
    }
}
