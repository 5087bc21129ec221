//! Which instance runs a shape at a place. Each answer is worked out once.

use super::lineup::{self, Entrant, Roster};
use super::tuner::{self, Demand, Tuning};
use super::{Device, Family};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::place::Place;
use crate::task::kernel::{Kernel, OnGpu};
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

/// A shape, a place that is not `Any`, and the cut that the launch pins.
pub type Question<F> = (<F as Family>::Shape, Place, Option<<F as Family>::Cut>);

/// What one runtime knows of one family.
struct Known<F: Family> {
    picks: FxHashMap<Question<F>, Result<Pick<F::Cut>>>,
    /// How often the picks have been forgotten.
    revision: u64,
    rosters: FxHashMap<Place, Arc<Roster<F::Cut>>>,
    /// Stand for a launch that has yet to be placed: one that may not use the CPU, and one that may.
    kernels: [Arc<Kernel>; 2],
}

/// A `Known` for each family.
#[derive(Default)]
pub struct Picks(RwLock<FxHashMap<TypeId, Box<dyn Any + Send + Sync>>>);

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
            let (picks, revision, rosters) = Default::default();
            Box::new(Known::<F> { picks, revision, rosters, kernels: [false, true].map(kernel) })
        });
        change(known.downcast_mut().expect("it is filed under its type"))
    }

    pub fn kernel<F: Family>(&self, has_cpu: bool) -> Arc<Kernel> {
        let kernel = |known: &Known<F>| known.kernels[usize::from(has_cpu)].clone();
        self.read(|known| Some(kernel(known))).unwrap_or_else(|| self.change(|known| kernel(known)))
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
            std::mem::take(&mut known.picks)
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
    if engine.is_closed() {
        return Err(crate::task::submit::shut_down());
    }
    let picks = &engine.tuner.picks;
    if picks.read::<F, _>(|known| Some(known.picks.len() >= MOST_PICKS)) == Some(true) {
        picks.forget::<F>();
    }
    let revision = picks.change::<F, _>(|known| known.revision);
    let pick = decide::<F>(engine, question);
    let lasts = pick.as_ref().err().is_none_or(|error| error.kind() != ErrorKind::OutOfMemory);
    picks.change::<F, _>(|known| {
        if lasts && known.revision == revision {
            known.picks.insert(question, pick.clone());
        }
    });
    pick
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
    let key = (entrants.len() > 1 && tuner.mode != Tuning::Off).then(|| roster.key::<F>(shape));
    if let Some(key) = key.as_ref().filter(|_| tuner.mode == Tuning::FirstLaunch) {
        tuner::tune_once::<F>(engine, key, shape, place);
    }
    let timings = key.as_ref().and_then(|key| tuner.knowledge.get(key));
    let time =
        |entrant: &Entrant<F::Cut>| Some(timings.as_ref()?.get(&*entrant.name)? * entrant.cost);
    entrants.sort_by(|a, b| time(a).unwrap_or(f64::MAX).total_cmp(&time(b).unwrap_or(f64::MAX)));
    let demand = key.filter(|_| timings.is_none()).and_then(|key| tuner.demand(key, &device));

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
