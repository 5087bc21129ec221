//! The builder of a family's launch.

use super::alternatives::{Alternatives, union};
use super::choose::{Offer, Pick, offer, pick};
use super::device::kinds;
use super::instance::{self, Gather, Instance, Launched, Options};
use super::{Candidate, Device, Family, Tuning, tuner};
use crate::error::{ErrorKind, Result};
use crate::place::Place;
use crate::runtime::Runtime;
use crate::task::control::deferred::Deferred;
use crate::task::kernel::Kernel;
use crate::task::kernel::call::Binding;
use crate::task::outcome::event::Dependency;
use crate::task::outcome::handle::Task;
use std::any::TypeId;
use std::rc::Rc;
use std::sync::Arc;

/// A family's task that has its arguments and has not been launched. [`Family::call`] makes one.
#[must_use = "nothing runs until `launch` is called"]
pub struct FamilyLaunch<'a, F: Family> {
    arguments: F::Arguments<'a>,
    place: Place,
    pinned: Option<F::Cut>,
    options: Options,
}

/// The instance that a launch would use on one device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Choice<Cut> {
    /// The device.
    pub place: Place,
    /// The parameters of the instance.
    pub cut: Cut,
    /// Whether it was chosen by its time, which this process or an earlier one has measured.
    pub is_tuned: bool,
}

impl<'a, F: Family> FamilyLaunch<'a, F> {
    #[inline(always)]
    pub(super) fn new(arguments: F::Arguments<'a>) -> Self {
        FamilyLaunch { arguments, place: Place::Any, pinned: None, options: Options::default() }
    }

    /// Says where it runs. With [`Place::Any`], it is placed as any task is, and then uses the
    /// instance for that device.
    #[inline(always)]
    pub fn on(mut self, place: Place) -> Self {
        self.place = place;
        self
    }

    /// Uses this instance. The launch is refused unless it is valid, fits and applies.
    #[inline(always)]
    pub fn pin(mut self, cut: F::Cut) -> Self {
        self.pinned = Some(cut);
        self
    }

    /// As [`Launch::after`](crate::Launch::after).
    pub fn after(mut self, earlier: &(impl Dependency + ?Sized)) -> Self {
        earlier.add_events(&mut self.options.after);
        self
    }

    /// As [`Launch::priority`](crate::Launch::priority).
    pub fn priority(mut self, priority: i32) -> Self {
        self.options.priority = priority;
        self
    }

    /// As [`Launch::timed`](crate::Launch::timed).
    pub fn timed(mut self) -> Self {
        self.options.timed = true;
        self
    }

    /// Launches it, as [`Launch::launch`](crate::Launch::launch) does. The first launch of an
    /// instance may have to compile it, and [`Tuning`] says when else this blocks.
    #[inline]
    pub fn launch(self, runtime: &Runtime) -> Result<Task<()>> {
        let shape = F::shape(&self.arguments);
        let place = match self.place {
            Place::Any if runtime.engine.gpus.is_empty() => Place::Cpu,
            Place::Any => return self.launch_anywhere(runtime, shape).map(Launched::task),
            place => place,
        };
        self.launch_at(runtime, shape, place).map(Launched::task)
    }

    /// As [`Launch::defer`](crate::Launch::defer).
    pub fn defer(mut self, runtime: &Runtime) -> Result<Deferred<()>> {
        let packing = self.options.deferred.insert(Default::default()).clone();
        let deferred = Deferred::new(self.launch(runtime)?);
        let packing = std::mem::take(&mut *packing.lock());
        Ok(deferred.leading(packing))
    }

    /// Times the candidates for the class of these arguments, and remembers the result. The
    /// arguments' data is not touched. Gives each device's candidates, the fastest first, or none
    /// if tuning is [off](Tuning::Off).
    ///
    /// It blocks for about the [budget](crate::Builder::tuning_budget) at most, for each kind of
    /// device. The reference and one candidate are always run.
    pub fn tune(&self, runtime: &Runtime) -> Result<Vec<Candidate<F::Cut>>> {
        let (engine, shape, mut all) = (&*runtime.engine, F::shape(&self.arguments), Vec::new());
        for place in self.places(runtime)?.filter(|_| engine.tuner.mode != Tuning::Off) {
            all.extend(tuner::tune::<F>(engine, shape, place)?);
        }
        Ok(all)
    }

    /// The listed cuts that apply to these arguments and fit a device where it may run.
    pub fn cuts(&self, runtime: &Runtime) -> Result<Vec<F::Cut>> {
        let (engine, shape, mut cuts) = (&*runtime.engine, F::shape(&self.arguments), Vec::new());
        for device in self.places(runtime)?.map(|place| Device::at(engine, place)) {
            for entrant in engine.tuner.memo.roster::<F>(&device).lineup::<F>(shape, &device) {
                cuts.extend(Some(entrant.cut).filter(|cut| !cuts.contains(cut)));
            }
        }
        Ok(cuts)
    }

    /// The instance that it would use on each kind of device where it may run.
    pub fn choices(&self, runtime: &Runtime) -> Result<Vec<Choice<F::Cut>>> {
        let (engine, shape) = (&*runtime.engine, F::shape(&self.arguments));
        let picks = match self.place {
            Place::Any => offer::<F>(engine, shape, self.pinned)?.picks.clone(),
            place => vec![pick::<F>(engine, (shape, place, self.pinned))?],
        };
        let choice = |&Pick { place, cut, is_tuned, .. }: &_| Choice { place, cut, is_tuned };
        Ok(picks.iter().map(|pick| choice(pick)).collect())
    }

    fn places<'r>(&self, runtime: &'r Runtime) -> Result<Box<dyn Iterator<Item = Place> + 'r>> {
        let engine = &*runtime.engine;
        match self.place {
            Place::Any => Ok(Box::new(kinds(engine))),
            Place::Gpu(index) if index >= engine.gpus.len() => Err(engine.no_gpu(F::NAME, index)),
            place => Ok(Box::new([place].into_iter())),
        }
    }

    #[inline(always)]
    fn launch_at(&self, runtime: &Runtime, shape: F::Shape, place: Place) -> Result<Launched> {
        instance::launch_at::<F>(
            runtime,
            (shape, place, self.pinned),
            &self.arguments,
            &self.options,
        )
    }

    #[inline(never)]
    fn launch_anywhere(mut self, runtime: &Runtime, shape: F::Shape) -> Result<Launched> {
        let engine = &*runtime.engine;
        // A group's place is a default, so it gives way where the family cannot follow it.
        let default = runtime.group.as_ref().map_or(Place::Any, |group| group.place());
        let is_refused = |place| {
            pick::<F>(engine, (shape, place, self.pinned))
                .is_err_and(|it| it.kind() == ErrorKind::Invalid)
        };
        if default != Place::Any && !is_refused(default) {
            return self.launch_at(runtime, shape, default);
        }
        let Offer { picks, family } = &*offer::<F>(engine, shape, self.pinned)?;
        if picks.len() == 1 && (family.has_cpu || engine.gpus.len() == 1) {
            return self.launch_at(runtime, shape, picks[0].place);
        } else if runtime.is_recording() {
            // A recording keeps one instance. Among equals, this takes a GPU's.
            let grade = |pick: &&Rc<Pick<F::Cut>>| {
                F::estimate(pick.cut, shape, &Device::at(engine, pick.place))
            };
            let best = picks.iter().max_by_key(grade).expect("there is a pick");
            self.options.may_fall_back = true;
            return self.launch_at(runtime, shape, best.place);
        }
        picks.iter().for_each(|pick| pick.note::<F>(engine, shape));
        self.gather((runtime, shape), family, picks, &mut None, &[])
    }

    /// Each device's task borrows from the call that made it, so the calls nest, and the innermost
    /// one launches.
    fn gather(
        &self,
        (runtime, shape): (&Runtime, F::Shape),
        family: &Arc<Kernel>,
        picks: &[Rc<Pick<F::Cut>>],
        alternatives: &mut Option<Box<Alternatives>>,
        bindings: &[Binding<'_>],
    ) -> Result<Launched> {
        let options = &self.options;
        let Some((pick, rest)) = picks.split_first() else {
            let alternatives = alternatives.take().expect("each device has added one");
            return alternatives.launch(runtime, bindings, options);
        };
        let next = &mut |alternative, more: &[Binding<'_>]| {
            alternatives.get_or_insert_with(|| Alternatives::new(family.clone())).add(alternative);
            self.gather((runtime, shape), family, rest, alternatives, &union(bindings, more))
        };
        let (place, code) = (pick.place, pick.code::<F>(&runtime.engine, shape)?);
        let (family, gather) = (TypeId::of::<F>(), Some(Gather { family, next }));
        let instance = Instance { runtime, family, place, code, options, gather };
        F::instance(pick.cut, &self.arguments, instance)
    }
}
