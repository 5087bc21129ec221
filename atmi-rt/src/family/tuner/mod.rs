//! Timing a family's candidates, and remembering the result.

mod background;
mod contest;
mod folder;
mod knowledge;
mod pace;
mod sample;
mod session;
mod turns;

pub(super) use background::Demand;
pub use contest::Outcome;
pub(super) use folder::{Folder, fingerprint};
pub(super) use knowledge::Key;
pub use sample::{Sample, Sampled};
pub use session::Candidate;
pub(super) use session::{tune, tune_once};

use super::code::{Compiler, Loaded};
use super::memo::Memo;
use super::{Device, Family};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::place::Place;
use crate::runtime::Runtime;
use crate::runtime::variables;
use crate::task::kernel::Kernel;
use atmi_device::BackEnd;
use background::Background;
use knowledge::Knowledge;
use parking_lot::Mutex;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

const DEFAULT_BUDGET: Duration = Duration::from_secs(10);

/// When a [`Family`] is tuned. [`tune`](super::FamilyLaunch::tune) works in each mode but `Off`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tuning {
    /// Never. Each launch takes its family's default, and the cache folder is left alone.
    Off,
    /// Only on request, but what the cache holds is used.
    Cached,
    /// Once a class of sizes has been in use for a second, by another thread, while the runtime has
    /// nothing to run. For that, a launch that finds it idle may pause for 20 ms, once in 200 ms.
    Background,
    /// In the first launch of each class, which may take the whole budget.
    FirstLaunch,
}

/// What the builder was told.
#[derive(Default)]
pub struct Settings {
    pub mode: Option<Tuning>,
    pub budget: Option<Duration>,
    pub folder: Option<PathBuf>,
}

/// All that a runtime keeps for families.
pub struct Tuner {
    pub(super) mode: Tuning,
    budget: Duration,
    pub(super) memo: Memo,
    pub(super) knowledge: Arc<Knowledge>,
    pub(super) compiler: Arc<Compiler>,
    loaded: Loaded,
    folder: Arc<Folder>,
    background: Background,
    /// A second runtime on the same devices runs the candidates, so that the program sees nothing
    /// of their tasks, times and failures. Its lock lets one tuning go on at a time.
    bench: Mutex<Option<Runtime>>,
    /// The runtime is another one's bench.
    pub(super) is_bench: bool,
}

impl Tuner {
    /// `must_repeat`: other runs, or other ranks, must choose as this one does.
    pub fn new(settings: &Settings, must_repeat: bool) -> Result<Tuner> {
        let by_default = match (must_repeat, cfg!(debug_assertions)) {
            (true, _) => Tuning::Off,
            // Its times would say little, and take long.
            (_, true) => Tuning::Cached,
            _ => Tuning::Background,
        };
        let mode = settings.mode.or(variables::tuning()?).unwrap_or(by_default);
        let budget = settings.budget.or(variables::tuning_budget()?).unwrap_or(DEFAULT_BUDGET);
        if budget.is_zero() {
            let message = "`tuning_budget` is zero; use `tuning(Tuning::Off)` for that";
            return Err(Error::new(ErrorKind::Setting, message));
        }
        let path = settings.folder.clone().or_else(Folder::usual);
        let folder = Arc::new(Folder::new(path.filter(|_| mode != Tuning::Off)));
        let (knowledge, compiler) = (Knowledge::new(folder.clone()), Compiler::new(folder.clone()));
        let (memo, loaded, background, bench, is_bench) = Default::default();
        let (knowledge, compiler) = (Arc::new(knowledge), Arc::new(compiler));
        Ok(Tuner {
            mode,
            budget,
            memo,
            knowledge,
            compiler,
            loaded,
            folder,
            background,
            bench,
            is_bench,
        })
    }

    /// For its bench.
    pub fn beside(&self) -> Tuner {
        let (memo, loaded, background, bench) = Default::default();
        Tuner {
            mode: Tuning::Cached,
            budget: self.budget,
            memo,
            knowledge: self.knowledge.clone(),
            compiler: self.compiler.clone(),
            loaded,
            folder: self.folder.clone(),
            background,
            bench,
            is_bench: true,
        }
    }

    /// Compiles and loads a cut's source, if it has one.
    pub(super) fn code<F: Family>(
        &self,
        engine: &Engine,
        cut: F::Cut,
        shape: F::Shape,
        place: Place,
    ) -> Result<Option<Arc<Kernel>>> {
        let Place::Gpu(gpu) = place else { return Ok(None) };
        F::source(cut, shape).map(|source| self.loaded.get(engine, &source, gpu)).transpose()
    }

    /// What counts the launches of a class that is not tuned, if anything should.
    pub(super) fn demand(&self, key: Key, device: &Device<'_>) -> Option<Arc<Demand>> {
        let is_real = device.back_end() != Some(BackEnd::Simulated);
        (self.mode == Tuning::Background && is_real).then(|| self.background.demand(key))
    }

    pub(super) fn warn(&self, message: String) {
        self.folder.warn(message);
    }

    /// Stops the tuning in the background, for as long as the result lives.
    pub fn interrupt(&self) -> impl Drop {
        self.background.turns.interrupt()
    }

    /// Ends any tuning in the background, and lets go of all that holds the engine.
    pub fn close(&self) {
        self.background.stop();
        drop(self.bench.lock().take());
        self.loaded.clear();
    }
}
