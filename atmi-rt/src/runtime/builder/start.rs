//! Checking the settings, and starting a runtime with them.

use super::{Builder, setting};
use crate::engine::Engine;
use crate::error::Result;
use crate::family::tuner::Tuner;
use crate::gpu::Gpu;
use crate::gpu::placement::notices::Notices;
use crate::runtime::Runtime;
use crate::runtime::shutdown::Owner;
use crate::runtime::variables;
use crate::sched::Pool;
use crate::sched::workers::lane::MOST_LANES;
use crate::task::run::scratch::Scratch;
use crate::trace::Recorder;
use crate::trace::reports::{self, Reports};
use atmi_device::Device;
use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

/// Leaves lanes for spare threads.
const MOST_WORKERS: usize = MOST_LANES / 2;

impl Builder {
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
}
