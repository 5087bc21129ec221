//! The handle through which a program launches tasks.

pub mod builder;
pub mod shutdown;
pub mod variables;

use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::gpu::memory::pool::GpuMemory;
use crate::machine::Machine;
use crate::sched::wait::frame::Frame;
use crate::task::control::group::Group;
use crate::trace::Trace;
use atmi_device::{DeviceInfo, Simulated};
use builder::Builder;
use shutdown::Owner;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Runs tasks on the CPU cores and the GPUs. Clones share everything.
///
/// Dropping the last clone waits for the tasks, cancels those that can never start, and prints a
/// failure that nobody has seen. Buffers and tasks stay usable after that.
#[derive(Clone)]
pub struct Runtime {
    pub(crate) engine: Arc<Engine>,
    /// The group that its launches join.
    pub(crate) group: Option<Arc<Group>>,
    /// None in the handles that the runtime gives to its own tasks.
    owner: Option<Arc<Owner>>,
    /// It has no group and no other ranks, so a launch may take the quick way.
    pub(crate) is_plain: bool,
}

/// How many tasks have run at each place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Counts {
    /// On the CPU cores.
    pub cpu: u64,
    /// On each GPU.
    pub gpus: Vec<u64>,
}

impl Runtime {
    /// Starts a runtime with all the cores and GPUs that the process may use, or with what the
    /// `ATMI_*` variables say. A GPU is started only when a task needs it.
    pub fn new() -> Result<Runtime> {
        Self::builder().build()
    }

    /// Starts with the settings of [`new`](Self::new), to change some.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn owning(owner: Owner) -> Runtime {
        Runtime::over(owner.engine().clone(), Some(Arc::new(owner)))
    }

    pub(crate) fn unowned(engine: &Engine) -> Runtime {
        Runtime::over(engine.arc(), None)
    }

    fn over(engine: Arc<Engine>, owner: Option<Arc<Owner>>) -> Runtime {
        Runtime { is_plain: engine.link.is_none(), engine, group: None, owner }
    }

    pub(crate) fn in_group(&self, group: Arc<Group>) -> Runtime {
        if let Some(tape) = self.tape() {
            tape.spoil("a group or a scope");
            return self.clone();
        }
        Runtime { group: Some(group), is_plain: false, ..self.without_group() }
    }

    pub(crate) fn without_group(&self) -> Runtime {
        Runtime::over(self.engine.clone(), self.owner.clone())
    }

    /// Waits for every task launched so far and for those that they launch, and helps to run
    /// them. Gives a failure that no wait or read has returned yet, if there is one.
    ///
    /// It is an error inside a task, which would wait for itself. In a cluster, all ranks
    /// call it and wait for each other.
    #[track_caller]
    pub fn wait_all(&self) -> Result<()> {
        self.refuse_while_recording("`wait_all`")?;
        if Frame::is_inside(&self.engine.pool) {
            let message = "`wait_all` inside a task would wait for that task itself; \
                           wait for single tasks, or for a group";
            return Err(Error::new(ErrorKind::Deadlock, message));
        }
        if let Some((ranks, host)) = self.engine.ranks() {
            return ranks.wait_all(host, Some(std::panic::Location::caller()));
        }
        self.engine.pool.wait_all()?;
        self.engine.unseen.lock().take().map_or(Ok(()), Err)
    }

    /// The threads that it started to run tasks. A caller that waits runs tasks too.
    pub fn workers(&self) -> usize {
        self.engine.pool.width() - 1
    }

    /// Its GPUs, in the order of [`Place::Gpu`](crate::Place::Gpu): NVIDIA's by their CUDA
    /// ordinals, then AMD's.
    pub fn gpus(&self) -> &[DeviceInfo] {
        &self.engine.gpu_info
    }

    /// How much of each GPU's memory it has.
    pub fn gpu_memory(&self) -> Vec<GpuMemory> {
        self.engine.gpus.iter().map(|gpu| gpu.memory()).collect()
    }

    /// Gives the drivers back the GPU memory that no buffer is using, for other libraries. It may
    /// wait for the GPUs. A dropped buffer is using its memory until [`wait_all`](Self::wait_all).
    pub fn trim(&self) {
        self.engine.gpus.iter().for_each(|gpu| gpu.shrink());
    }

    /// The controls of a simulated GPU, to slow it down or make it fail.
    pub fn simulated_gpu(&self, index: usize) -> Option<&Simulated> {
        (&*self.engine.gpus.get(index)?.device as &dyn std::any::Any).downcast_ref()
    }

    /// Describes the processors, memories and GPUs, and says why any back end is absent.
    pub fn machine(&self) -> Machine {
        crate::machine::describe(self.gpus().to_vec(), self.engine.absent.clone())
    }

    /// How many tasks have run at each place. It is exact when none is running.
    pub fn counts(&self) -> Counts {
        let engine = &self.engine;
        let cpu = engine.pool.progress().saturating_sub(engine.uncounted.load(Relaxed));
        Counts { cpu, gpus: engine.gpus.iter().map(|gpu| gpu.ran.load(Relaxed)).collect() }
    }

    /// What has run so far, if [`Builder::trace`] or `ATMI_TRACE` turned tracing on.
    pub fn trace(&self) -> Option<Trace> {
        self.engine.recorder.as_ref().map(|recorder| recorder.snapshot())
    }
}

impl std::fmt::Debug for Runtime {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let gpus: Vec<_> = self.gpus().iter().map(|gpu| &gpu.name).collect();
        f.debug_struct("Runtime").field("workers", &self.workers()).field("gpus", &gpus).finish()
    }
}
