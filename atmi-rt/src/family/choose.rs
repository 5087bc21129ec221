//! Which instance runs a shape at a place. Each answer is worked out once.

use super::device::kinds;
use super::lineup::{self, Entrant, Roster};
use super::tuner::{self, Demand, Tuning};
use super::{Device, Family};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::place::Place;
use crate::task::kernel::{Kernel, OnGpu};
use crossbeam_utils::CachePadded;
use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use std::any::{Any, TypeId};
use std::sync::Arc;

/// A program may meet ever new shapes.
const MOST_PICKS: usize = 1 << 14;

#[derive(Clone)]
pub struct Pick<Cut> {
    pub cut: Cut,
    /// What its source was compiled to.
    pub code: Option<Arc<Kernel>>,
    /// Counts the launches of a class that may yet be tuned in the background.
    pub demand: Option<Arc<Demand>>,
    pub is_tuned: bool,
}

/// The instance for each kind of device that has one, the CPU's first. There is at least one.
pub struct Offer<Cut> {
    pub picks: Vec<(Place, Pick<Cut>)>,
    /// Stands for the launch until it is placed.
    pub family: Arc<Kernel>,
}

type Offers<Shape, Cut> = FxHashMap<(Shape, Option<Cut>), Result<Arc<Offer<Cut>>>>;

/// A shape, a place that is not `Any`, and the cut that the launch pins.
pub type Question<F> = (<F as Family>::Shape, Place, Option<<F as Family>::Cut>);

/// What one runtime knows of one family.
struct Known<F: Family> {
    picks: FxHashMap<Question<F>, Result<Pick<F::Cut>>>,
    offers: Offers<F::Shape, F::Cut>,
    /// How often the picks have been forgotten.
    revision: u64,
    rosters: FxHashMap<Place, Arc<Roster<F::Cut>>>,
    /// For an offer without the CPU, and for one with it.
    kernels: [Arc<Kernel>; 2],
}

/// A `Known` for each family. Each launch writes the lock, which the workers must not notice.
#[derive(Default)]
pub struct Picks(CachePadded<RwLock<FxHashMap<TypeId, Box<dyn Any + Send + Sync>>>>);

impl Picks {
    #[inline]
    fn read<F: Family, R>(&self, look: impl FnOnce(&Known<F>) -> Option<R>) -> Option<R> {
        look(self.0.read().get(&TypeId::of::<F>())?.downcast_ref()?)
    }

    fn change<F: Family, R>(&self, change: impl FnOnce(&mut Known<F>) -> R) -> R {
        let kernel =
            |cpu| Arc::new(Kernel::with(F::NAME.into(), &[], cpu, true, OnGpu::Embedded(&[])));
        let mut families = self.0.write();
        let known = families.entry(TypeId::of::<F>()).or_insert_with(|| {
            let (picks, offers, revision, rosters) = Default::default();
            Box::new(Known::<F> {
                picks,
                offers,
                revision,
                rosters,
                kernels: [false, true].map(kernel),
            })
        });
        change(known.downcast_mut().expect("it is filed under its type"))
    }

    pub fn roster<F: Family>(&self, device: &Device<'_>) -> Arc<Roster<F::Cut>> {
        self.read::<F, _>(|known| known.rosters.get(&device.place).cloned()).unwrap_or_else(|| {
            let roster = Arc::new(Roster::new::<F>(device));
            self.change::<F, _>(|known| known.rosters.entry(device.place).or_insert(roster).clone())
        })
    }

    /// Makes each launch choose again, since something has been learnt.
    pub fn forget<F: Family>(&self) {
        // Unloading their code may be slow, so they are dropped outside the lock.
        let _picks = self.change::<F, _>(|known| {
            known.revision += 1;
            (std::mem::take(&mut known.picks), std::mem::take(&mut known.offers))
        });
    }

    pub fn clear(&self) {
        let _families = std::mem::take(&mut *self.0.write());
    }
}

#[inline]
pub fn pick<F: Family>(engine: &Engine, question: Question<F>) -> Result<Pick<F::Cut>> {
    let known = engine.tuner.picks.read::<F, _>(|known| known.picks.get(&question).cloned());
    known.unwrap_or_else(|| pick_and_keep::<F>(engine, question))
}

#[cold]
fn pick_and_keep<F: Family>(engine: &Engine, question: Question<F>) -> Result<Pick<F::Cut>> {
    let decide = || decide::<F>(engine, question);
    keep::<F, _>(engine, decide, |known, pick| _ = known.picks.insert(question, pick))
}

/// For a launch that may run anywhere.
#[inline]
pub fn offer<F: Family>(
    engine: &Engine,
    shape: F::Shape,
    pinned: Option<F::Cut>,
) -> Result<Arc<Offer<F::Cut>>> {
    let known =
        engine.tuner.picks.read::<F, _>(|known| known.offers.get(&(shape, pinned)).cloned());
    let is_lost = |(place, _): &(Place, _)| matches!(*place, Place::Gpu(it) if engine.gpus[it].loss().is_some());
    match known {
        Some(Ok(offer)) if offer.picks.iter().any(is_lost) => engine.tuner.picks.forget::<F>(),
        Some(known) => return known,
        None => {}
    }
    let gather = || gather::<F>(engine, shape, pinned);
    keep::<F, _>(engine, gather, |known, offer| _ = known.offers.insert((shape, pinned), offer))
}

/// Works an answer out, and keeps it unless something has been learnt meanwhile.
#[cold]
fn keep<F: Family, R: Clone>(
    engine: &Engine,
    answer: impl FnOnce() -> Result<R>,
    insert: impl FnOnce(&mut Known<F>, Result<R>),
) -> Result<R> {
    if engine.is_closed() {
        return Err(crate::task::submit::shut_down());
    }
    let picks = &engine.tuner.picks;
    if picks.read::<F, _>(|known| Some(known.picks.len() >= MOST_PICKS)) == Some(true) {
        picks.forget::<F>();
    }
    let revision = picks.change::<F, _>(|known| known.revision);
    let answer = answer();
    let lasts = answer.as_ref().err().is_none_or(|error| error.kind() != ErrorKind::OutOfMemory);
    picks.change::<F, _>(|known| {
        if lasts && known.revision == revision {
            insert(known, answer.clone());
        }
    });
    answer
}

fn gather<F: Family>(
    engine: &Engine,
    shape: F::Shape,
    pinned: Option<F::Cut>,
) -> Result<Arc<Offer<F::Cut>>> {
    let (mut picks, mut refusals) = (Vec::new(), Vec::new());
    for place in kinds(engine) {
        match pick::<F>(engine, (shape, place, pinned)) {
            Ok(pick) => picks.push((place, pick)),
            Err(error) => refusals.push(error),
        }
    }
    let Some(&(first, _)) = picks.first() else {
        return Err(refusals.pop().expect("the CPU has refused"));
    };
    for error in refusals.iter().filter(|error| error.kind() != ErrorKind::Invalid) {
        engine.tuner.warn(format!("`{}` runs elsewhere, because {error}", F::NAME));
    }
    let family = |known: &mut Known<F>| known.kernels[usize::from(first == Place::Cpu)].clone();
    Ok(Arc::new(Offer { picks, family: engine.tuner.picks.change(family) }))
}

fn decide<F: Family>(engine: &Engine, (shape, place, pinned): Question<F>) -> Result<Pick<F::Cut>> {
    if let Place::Gpu(index) = place
        && index >= engine.gpus.len()
    {
        return Err(engine.no_gpu(F::NAME, index));
    }
    let (tuner, device) = (&engine.tuner, Device::at(engine, place));
    let untuned = |entrant: &Entrant<F::Cut>| -> Result<_> {
        let code = tuner.code::<F>(engine, entrant.cut, shape, place)?;
        Ok(Pick { cut: entrant.cut, code, demand: None, is_tuned: false })
    };
    if let Some(cut) = pinned {
        return untuned(&lineup::pinned::<F>(cut, shape, &device)?);
    }

    let roster = tuner.picks.roster::<F>(&device);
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
