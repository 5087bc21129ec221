//! What a launch's builder has been told.

use super::grid::Request;
use crate::engine::Engine;
use crate::error::Error;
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
    /// Its one explicit edge, for as long as it has no `rest`.
    pub(super) after: Option<Event>,
    rest: Option<Box<(Request, Extras)>>,
}

impl Settings {
    pub fn rest(&mut self) -> &mut (Request, Extras) {
        let rest = self.rest.get_or_insert_default();
        if let Some(earlier) = self.after.take() {
            rest.1.after.push(earlier);
        }
        rest
    }

    #[inline]
    pub fn into_rest(mut self) -> Option<Box<(Request, Extras)>> {
        self.extras();
        self.rest
    }

    #[inline]
    pub fn extras(&mut self) -> Option<&mut Extras> {
        (self.after.is_some() || self.rest.is_some()).then(|| &mut self.rest().1)
    }

    pub fn follow(&mut self, earlier: Event) {
        match self.extras() {
            Some(extras) => extras.after.push(earlier),
            None => self.after = Some(earlier),
        }
    }

    /// Only the first error counts.
    pub fn refuse(&mut self, error: Error) {
        self.rest().1.failure.get_or_insert(error);
    }

    pub fn rank_and_edges(&self) -> (Option<usize>, &[Event]) {
        let alone = (None, self.after.as_slice());
        self.rest.as_ref().map_or(alone, |rest| (rest.0.rank, &rest.1.after))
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
    #[inline]
    pub fn are_plain(&self) -> bool {
        self.priority == 0 && self.rest.is_none() && self.after.is_none()
    }

    /// Whether they say no more than a place and an edge from a task of that runtime.
    #[inline(always)]
    pub fn are_ties(&self, engine: &Engine) -> bool {
        (self.priority == 0 && self.rest.is_none() && !self.is_step)
            && self.after.as_ref().is_none_or(|earlier| earlier.belongs_to(engine))
    }
}
