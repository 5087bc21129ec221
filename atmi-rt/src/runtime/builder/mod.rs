//! The settings of a runtime.

use super::shutdown::Owner;
use super::variables;
use crate::data::replicas::MOST_GPUS;
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::family::Tuning;
use crate::family::tuner::{self, Tuner};
use crate::gpu::Gpu;
use crate::gpu::placement::notices::Notices;
use crate::ranks::Joining;
use crate::runtime::Runtime;
use crate::sched::Pool;
use crate::sched::workers::lane::MOST_LANES;
use crate::task::run::scratch::Scratch;
use crate::trace::Recorder;
use crate::trace::reports::{self, Reports};
use atmi_device::{BackEnd, Device, Simulated};
use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// Leaves lanes for spare threads.
const MOST_WORKERS: usize = MOST_LANES / 2;

type Devices = Vec<Arc<dyn Device>>;

/// The settings of a new [`Runtime`]. What is not set here comes from the `ATMI_*` variable that
/// each method names, and then from the machine.
#[derive(Default)]
#[must_use = "nothing starts until `build` is called"]
pub struct Builder {
    workers: Option<usize>,
    pin_workers: Option<bool>,
    back_ends: Option<Vec<BackEnd>>,
    simulated: Option<(usize, usize)>,
    hsa_library: Option<PathBuf>,
    compute_units: BTreeMap<usize, Vec<u32>>,
    queues: Option<usize>,
    memory_limit: Option<usize>,
    memory_limits: BTreeMap<usize, usize>,
    repeatable: Option<bool>,
    verify: Option<bool>,
    tolerance: Option<f64>,
    trace: bool,
    timeline: Option<PathBuf>,
    scratch: Option<Scratch>,
    tuning: tuner::Settings,
    /// The runtime whose tuner will use this one.
    beside: Option<Arc<Engine>>,
    pub(crate) joining: Option<Joining>,
}

impl Builder {
    /// Starts `count` threads besides the caller's, at least one. The default is one fewer than
    /// the cores that the affinity mask and the cgroup allow. `ATMI_WORKERS`.
    pub fn workers(self, count: usize) -> Self {
        Builder { workers: Some(count), ..self }
    }

    /// Ties each worker to one of the allowed cores. `ATMI_PIN_WORKERS`.
    pub fn pin_workers(self, pin: bool) -> Self {
        Builder { pin_workers: Some(pin), ..self }
    }

    /// Looks only for these kinds of GPU. An empty list leaves just the CPU. `ATMI_DEVICES`.
    pub fn back_ends(self, back_ends: &[BackEnd]) -> Self {
        Builder { back_ends: Some(back_ends.to_vec()), ..self }
    }

    /// Gives it simulated GPUs. They are the only ones, unless [`back_ends`](Self::back_ends)
    /// names others, which then come first. `ATMI_SIMULATED_GPUS`.
    pub fn simulated_gpus(self, count: usize, bytes_each: usize) -> Self {
        Builder { simulated: Some((count, bytes_each)), ..self }
    }

    /// Loads AMD's HSA runtime from this file, and trusts it as a linked library.
    /// `ATMI_HSA_LIBRARY`.
    pub fn hsa_library(self, path: impl Into<PathBuf>) -> Self {
        Builder { hsa_library: Some(path.into()), ..self }
    }

    /// Spreads each GPU's kernels over at most so many queues. With one, they never overlap. The
    /// default is [`DeviceInfo::queues`](crate::DeviceInfo::queues).
    pub fn gpu_queues(self, most: usize) -> Self {
        Builder { queues: Some(most), ..self }
    }

    /// Confines the kernels on one AMD GPU to these compute units.
    pub fn compute_units(mut self, gpu: usize, units: impl IntoIterator<Item = u32>) -> Self {
        self.compute_units.insert(gpu, units.into_iter().collect());
        self
    }

    /// Takes at most `bytes` of each GPU's memory, and evicts data to stay within that.
    /// `ATMI_GPU_MEMORY_LIMIT`.
    pub fn gpu_memory_limit(self, bytes: usize) -> Self {
        Builder { memory_limit: Some(bytes), ..self }
    }

    /// Gives one GPU a [limit](Self::gpu_memory_limit) of its own.
    pub fn gpu_memory_limit_on(mut self, gpu: usize, bytes: usize) -> Self {
        self.memory_limits.insert(gpu, bytes);
        self
    }

    /// Makes [`Place::Any`](crate::Place::Any) mean the first GPU that can run the task, or else
    /// the CPU, so that results round alike in every run. `ATMI_REPEATABLE`.
    pub fn repeatable_placement(self, repeatable: bool) -> Self {
        Builder { repeatable: Some(repeatable), ..self }
    }

    /// Also runs the `cpu` body of each task that runs GPU code, and fails the task at the first
    /// element that differs. This is slow. `ATMI_VERIFY`.
    pub fn verify(self, verify: bool) -> Self {
        Builder { verify: Some(verify), ..self }
    }

    /// How far [`verify`](Self::verify) lets floats differ, as a share of their size or of their
    /// buffer's median size. The default is 0.0001. `ATMI_VERIFY_TOLERANCE`.
    pub fn verify_tolerance(self, tolerance: f64) -> Self {
        Builder { tolerance: Some(tolerance), ..self }
    }

    /// Records every task and copy, for [`Runtime::trace`].
    pub fn trace(self) -> Self {
        Builder { trace: true, ..self }
    }

    /// Like [`trace`](Self::trace), and writes a timeline for Perfetto at shutdown. `ATMI_TRACE`.
    pub fn trace_to(self, path: impl Into<PathBuf>) -> Self {
        Builder { timeline: Some(path.into()), ..self }
    }

    /// Gives each task whose kernel has a `#[scratch]` parameter `bytes` of its own, which a GPU
    /// reaches in place. `prepare` gets them zeroed before the task, and `drain` gets them after
    /// it, even if it failed. The hooks hold up other tasks, so a wait in one is an error.
    pub fn scratch(
        self,
        bytes: usize,
        prepare: impl Fn(&mut [u8]) + Send + Sync + 'static,
        drain: impl Fn(&mut [u8]) + Send + Sync + 'static,
    ) -> Self {
        Builder {
            scratch: Some(Scratch { bytes, prepare: Box::new(prepare), drain: Box::new(drain) }),
            ..self
        }
    }

    /// Says when [families](crate::family) are tuned. The default is in the background, but only on
    /// request in a debug build, and never with repeatable placement or on a cluster. `ATMI_TUNING`.
    pub fn tuning(mut self, tuning: Tuning) -> Self {
        self.tuning.mode = Some(tuning);
        self
    }

    /// How long the tuner may spend on one class of sizes and one device. The default is 10
    /// seconds. `ATMI_TUNING_BUDGET`.
    pub fn tuning_budget(mut self, budget: Duration) -> Self {
        self.tuning.budget = Some(budget);
        self
    }

    /// Where the tuner keeps what it learns and compiles, and trusts what it finds. The default is
    /// `atmi` in the user's cache folder. `ATMI_CACHE_DIR`.
    pub fn cache_folder(mut self, path: impl Into<PathBuf>) -> Self {
        self.tuning.folder = Some(path.into());
        self
    }

    /// Starts a runtime for another one's tuner, with the same devices and as many threads.
    pub(crate) fn beside(engine: &Engine) -> Result<Runtime> {
        let beside = Builder {
            beside: Some(engine.arc()),
            scratch: engine.scratch.as_ref().map(Scratch::inert),
            ..Default::default()
        };
        beside.workers(engine.pool.width() - 1).back_ends(&[]).verify(false).build()
    }

    /// Starts the runtime.
    pub fn build(mut self) -> Result<Runtime> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let share = self.joining.as_ref().map(|joining| &joining.share);
        let cores = share.map_or(cores, |share| share.threads.max(1));
        let workers = self.workers.or(variables::workers(MOST_WORKERS)?);
        let workers = workers.unwrap_or((cores - 1).clamp(1, MOST_WORKERS));
        if !(1..=MOST_WORKERS).contains(&workers) {
            return Err(setting(format!(
                "`workers` is {workers}, but must be from 1 to {MOST_WORKERS}"
            )));
        }
        if self.scratch.as_ref().is_some_and(|scratch| scratch.bytes > 1 << 30) {
            return Err(setting("`scratch` asks for more than 1 GiB for each task".into()));
        }
        // The workers keep to the cores that this thread has when the pool is made.
        let own_cores = share.map(|share| &share.cores).filter(|cores| workers < cores.len());
        let _confined = own_cores.map(|cores| crate::machine::affinity::confine(cores));
        if self.queues == Some(0) {
            return Err(setting("`gpu_queues` is 0, but a GPU needs one".into()));
        }
        let pin = self.pin_workers.or(variables::switch("ATMI_PIN_WORKERS")?).unwrap_or(false);
        let pinned = if pin { crate::machine::affinity::allowed_cores() } else { Vec::new() };
        let repeatable = self.repeatable.or(variables::switch("ATMI_REPEATABLE")?).unwrap_or(false);
        let tolerance = self.tolerance()?;
        let (devices, absent) = self.find_devices()?;
        self.check_compute_units(&devices)?;
        let (reports, tuner) = match &self.beside {
            Some(engine) => (Reports::default(), engine.tuner.beside()),
            None => {
                (self.reports()?, Tuner::new(&self.tuning, repeatable || self.joining.is_some())?)
            }
        };
        let recorder = (self.trace || reports.are_wanted()).then(Recorder::new);

        let limits = self.memory_limits(devices.len())?;
        let gpu = |(index, device): (usize, Arc<dyn Device>)| {
            let limit = limits[index].or_else(|| share?.memory_of(device.info()));
            let mut gpu = Gpu::new(index, device, self.compute_units.remove(&index), limit);
            gpu.queues = self.queues.map_or(gpu.queues, |most| most.min(gpu.queues));
            gpu
        };
        let gpus: Vec<Gpu> = match &self.beside {
            Some(engine) => engine.gpus.iter().map(Gpu::beside).collect(),
            None => devices.into_iter().enumerate().map(gpu).collect(),
        };
        let engine = Arc::new_cyclic(|me| Engine {
            pool: Pool::new(me.clone(), workers, pinned),
            gpu_info: gpus.iter().map(|gpu| gpu.device.info().clone()).collect(),
            notices: Notices::new(!gpus.is_empty()),
            gpus,
            absent,
            careful: usize::from(recorder.is_some()).into(),
            closing: false.into(),
            closed: false.into(),
            repeatable,
            tolerance,
            recorder,
            scratch: self.scratch,
            link: self.joining.map(|joining| joining.link(me)),
            tuner,
            me: me.clone(),
            uncounted: Default::default(),
            unseen: Default::default(),
            lobby: Default::default(),
            ballast: Default::default(),
            sentry: Default::default(),
            executor: Default::default(),
        });
        let runtime = Runtime::owning(Owner::new(engine, reports));
        runtime.engine.pool.staff()?;
        Ok(runtime)
    }

    fn memory_limits(&self, gpus: usize) -> Result<Vec<Option<usize>>> {
        if let Some((gpu, _)) = self.memory_limits.range(gpus..).next() {
            return Err(setting(format!(
                "`gpu_memory_limit_on` names GPU {gpu}, but there are {gpus}"
            )));
        }
        let listed = variables::memory_limits()?.unwrap_or_default();
        let limit = |gpu: usize| {
            let listed = listed.get(gpu).or(listed.last()).copied();
            self.memory_limits.get(&gpu).copied().or(self.memory_limit).or(listed)
        };
        Ok((0..gpus).map(limit).collect())
    }

    fn tolerance(&self) -> Result<Option<f64>> {
        let tolerance = self.tolerance.or(variables::tolerance()?).unwrap_or(1e-4);
        if !(0.0..).contains(&tolerance) {
            return Err(setting(format!(
                "`verify_tolerance` is {tolerance}, but must be 0 or more"
            )));
        }
        let verify = self.verify.or(variables::switch("ATMI_VERIFY")?).unwrap_or(false);
        Ok(verify.then_some(tolerance))
    }

    pub(crate) fn create_timeline(&self) -> Result<Option<(PathBuf, File)>> {
        let from_variable = || Some(("ATMI_TRACE", variables::path("ATMI_TRACE")?));
        let path = self.timeline.clone().map(|path| ("`trace_to`", path)).or_else(from_variable);
        path.map(|(setting, path)| reports::create(setting, &path)).transpose()
    }

    fn reports(&self) -> Result<Reports> {
        // Ranks merge their timelines, and each has a graph of its own.
        let rank = self.joining.as_ref().map(|joining| joining.rank);
        let graph = variables::path("ATMI_GRAPH").map(|path| match rank {
            Some(rank) => path.with_added_extension(rank.to_string()),
            None => path,
        });
        Ok(Reports {
            summary: variables::switch("ATMI_SUMMARY")?.unwrap_or(false),
            timeline: if rank.is_none() { self.create_timeline()? } else { None },
            graph: graph.map(|path| reports::create("ATMI_GRAPH", &path)).transpose()?,
        })
    }

    pub(crate) fn find_devices(&self) -> Result<(Devices, Vec<(BackEnd, String)>)> {
        let (listed, from_variable) =
            (variables::back_ends()?, variables::simulated_gpus(MOST_GPUS)?);
        let simulated = self.simulated.or(from_variable.filter(|_| self.back_ends.is_none()));
        let wanted = match simulated {
            Some(_) => Some(self.back_ends.clone().unwrap_or_default()),
            None => self.back_ends.clone().or(listed),
        };
        let library = self.hsa_library.clone().or_else(|| variables::path("ATMI_HSA_LIBRARY"));
        let (mut devices, mut absent) = (Devices::new(), Vec::new());
        for back_end in [BackEnd::Cuda, BackEnd::Hsa] {
            let found = match wanted.as_ref().is_none_or(|wanted| wanted.contains(&back_end)) {
                true => discover(back_end, library.as_deref()),
                false => Err("the runtime's settings leave it out".into()),
            };
            found.map_or_else(|why| absent.push((back_end, why)), |found| devices.extend(found));
        }
        if let Some(joining) = &self.joining {
            devices = devices.get(joining.share.gpus.clone()).unwrap_or_default().to_vec();
        }
        let (count, bytes) = simulated.unwrap_or_default();
        if devices.len().saturating_add(count) > MOST_GPUS {
            return Err(setting(format!(
                "a runtime has at most {MOST_GPUS} GPUs, `simulated_gpus` included"
            )));
        }
        devices.extend((0..count).map(|_| Simulated::new(bytes) as Arc<dyn Device>));
        Ok((devices, absent))
    }

    fn check_compute_units(&self, devices: &Devices) -> Result<()> {
        for (&gpu, units) in &self.compute_units {
            let info = devices.get(gpu).map(|device| device.info());
            let Some(info) = info.filter(|info| info.back_end == BackEnd::Hsa) else {
                return Err(setting(format!(
                    "`compute_units` names GPU {gpu}, which is no AMD GPU"
                )));
            };
            if units.is_empty() || units.iter().any(|&unit| unit >= info.compute_units) {
                let count = info.compute_units;
                return Err(setting(format!(
                    "`compute_units` is {units:?}, but GPU {gpu} has {count}"
                )));
            }
        }
        Ok(())
    }
}

fn discover(back_end: BackEnd, _library: Option<&Path>) -> Result<Devices, String> {
    match back_end {
        #[cfg(feature = "cuda")]
        BackEnd::Cuda => atmi_device::cuda::devices(),
        #[cfg(feature = "hsa")]
        BackEnd::Hsa => atmi_device::hsa::devices(_library),
        _ => Err("atmi was built without its feature".into()),
    }
}

fn setting(message: String) -> Error {
    Error::new(ErrorKind::Setting, message)
}
