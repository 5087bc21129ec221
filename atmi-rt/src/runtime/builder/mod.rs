//! The settings of a runtime.

mod devices;
mod start;

use crate::engine::Engine;
use crate::error::{Error, ErrorKind};
use crate::family::Tuning;
use crate::family::tuner;
use crate::ranks::Joining;
use crate::task::run::scratch::Scratch;
use atmi_device::BackEnd;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// The settings of a new [`Runtime`](super::Runtime). What is not set here comes from the `ATMI_*` variable that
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

    /// Records every task and copy, for [`Runtime::trace`](super::Runtime::trace).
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
}

fn setting(message: String) -> Error {
    Error::new(ErrorKind::Setting, message)
}
