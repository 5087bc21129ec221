//! Which instance runs a shape at a place. Each answer is worked out once.

use super::device::kinds;
use super::lineup::{self, Entrant};
use super::tuner::{self, Demand, Tuning};
use super::{Device, Family};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::place::Place;
use crate::task::kernel::Kernel;
use std::rc::Rc;
use std::sync::{Arc, Weak};

/// The instance for one place.
pub struct Pick<Cut> {
    pub place: Place,
    pub cut: Cut,
    /// What its source was compiled to.
    code: Option<Weak<Kernel>>,
    /// Counts the launches of a class that may yet be tuned in the background.
    demand: Option<Arc<Demand>>,
    pub is_tuned: bool,
}

impl<Cut: Copy> Pick<Cut> {
    /// Counts a launch that is about to be made.
    #[inline]
    pub fn note<F: Family<Cut = Cut>>(&self, engine: &Engine, shape: F::Shape) {
        self.demand.as_ref().inspect(|demand| demand.note::<F>(engine, shape, self.place));
    }

    #[inline]
    pub fn code<F: Family<Cut = Cut>>(
        &self,
        engine: &Engine,
        shape: F::Shape,
    ) -> Result<Option<Arc<Kernel>>> {
        match self.code.as_ref().map(Weak::upgrade) {
            // It has made way for other code.
            Some(None) => {
                engine.tuner.memo.forget();
                engine.tuner.code::<F>(engine, self.cut, shape, self.place)
            }
            code => Ok(code.flatten()),
        }
    }
}

/// The instance for each kind of device that has one, the CPU's first. There is at least one.
pub struct Offer<Cut> {
    pub picks: Vec<Rc<Pick<Cut>>>,
    /// Stands for the launch until it is placed.
    pub family: Arc<Kernel>,
}

/// A shape, a place that is not `Any`, and the cut that the launch pins.
pub type Question<F> = (<F as Family>::Shape, Place, Option<<F as Family>::Cut>);

#[inline]
pub fn pick<F: Family>(engine: &Engine, question: Question<F>) -> Result<Rc<Pick<F::Cut>>> {
    engine.tuner.memo.recall::<F, _, _>(question, || decide::<F>(engine, question))
}

/// For a launch that may run anywhere.
#[inline]
pub fn offer<F: Family>(
    engine: &Engine,
    shape: F::Shape,
    pinned: Option<F::Cut>,
) -> Result<Rc<Offer<F::Cut>>> {
    let memo = &engine.tuner.memo;
    let is_lost = |place| matches!(place, Place::Gpu(gpu) if engine.gpus[gpu].loss().is_some());
    loop {
        let offer =
            memo.recall::<F, _, _>((shape, pinned), || gather::<F>(engine, shape, pinned))?;
        if !offer.picks.iter().any(|pick| is_lost(pick.place)) {
            return Ok(offer);
        }
        memo.forget();
    }
}

fn gather<F: Family>(
    engine: &Engine,
    shape: F::Shape,
    pinned: Option<F::Cut>,
) -> Result<Offer<F::Cut>> {
    let (mut picks, mut refusals) = (Vec::new(), Vec::new());
    for place in kinds(engine) {
        match pick::<F>(engine, (shape, place, pinned)) {
            Ok(pick) => picks.push(pick),
            Err(error) => refusals.push(error),
        }
    }
    let Some(first) = picks.first() else {
        return Err(refusals.pop().expect("the CPU has refused"));
    };
    for error in refusals.iter().filter(|error| error.kind() != ErrorKind::Invalid) {
        engine.tuner.warn(format!("`{}` runs elsewhere, because {error}", F::NAME));
    }
    Ok(Offer { family: engine.tuner.memo.kernel::<F>(first.place == Place::Cpu), picks })
}

fn decide<F: Family>(engine: &Engine, (shape, place, pinned): Question<F>) -> Result<Pick<F::Cut>> {
    if let Place::Gpu(index) = place
        && index >= engine.gpus.len()
    {
        return Err(engine.no_gpu(F::NAME, index));
    }
    let (tuner, device) = (&engine.tuner, Device::at(engine, place));
    let untuned = |entrant: &Entrant<F::Cut>| -> Result<_> {
        let code = tuner.code::<F>(engine, entrant.cut, shape, place)?.as_ref().map(Arc::downgrade);
        Ok(Pick { place, cut: entrant.cut, code, demand: None, is_tuned: false })
    };
    if let Some(cut) = pinned {
        return untuned(&lineup::pinned::<F>(cut, shape, &device)?);
    }

    let roster = tuner.memo.roster::<F>(&device);
    let mut entrants = roster.lineup::<F>(shape, &device);
    let (key, has_choice) =
        ((tuner.mode != Tuning::Off).then(|| roster.key::<F>(shape)), entrants.len() > 1);
    if let Some(key) = key.as_ref().filter(|_| has_choice && tuner.mode == Tuning::FirstLaunch) {
        tuner::tune_once::<F>(engine, key, shape, place);
    }
    let timings = key.as_ref().and_then(|key| tuner.knowledge.get(key));
    let time =
        |entrant: &Entrant<F::Cut>| Some(timings.as_ref()?.get(&*entrant.name)? * entrant.cost);
    entrants.sort_by(|a, b| time(a).unwrap_or(f64::MAX).total_cmp(&time(b).unwrap_or(f64::MAX)));
    let demand =
        key.filter(|_| has_choice && timings.is_none()).and_then(|key| tuner.demand(key, &device));

    let mut first_error = None;
    for entrant in &entrants {
        match untuned(entrant) {
            Ok(pick) => {
                if let Some(error) = first_error {
                    tuner.warn(format!("`{}` uses another instance, because {error}", F::NAME));
                }
                return Ok(Pick { demand, is_tuned: time(entrant).is_some(), ..pick });
            }
            Err(error) => _ = first_error.get_or_insert(error),
        }
    }
    Err(first_error.unwrap_or_else(|| {
        Error::invalid(format!(
            "cannot launch `{}` of {shape:?} on {device}: none of its cuts fits there and applies",
            F::NAME
        ))
    }))
}
