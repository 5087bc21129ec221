//! A random runtime, and the harm that can be done to its devices.

use crate::kernels::{drain_scratch, prepare_scratch};
use crate::model::Harm;
use atmi::{BackEnd, Runtime, family::Tuning};
use fastrand::Rng;
use hsa_stand_in::{Fault, Machine, StandIn};
use std::{thread, time::Duration};
use tempfile::TempDir;

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Devices {
    Simulated,
    /// The HSA back end, on the stand-in for AMD's runtime
    StandIn,
    /// The CUDA back end, on a stand-in for NVIDIA's driver
    CudaStandIn,
    Cuda,
}

impl Devices {
    /// The stand-ins run models in place of code, and have none of the Rust bodies.
    pub fn run_rust(self) -> bool {
        matches!(self, Devices::Simulated | Devices::Cuda)
    }

    pub fn are_cuda(self) -> bool {
        matches!(self, Devices::CudaStandIn | Devices::Cuda)
    }
}

/// Something costly, which is otherwise rare.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Focus {
    /// Loops that become graphs
    Loops,
    /// Buffers large enough for split launches
    Large,
    /// Only the last two programs of each batch, which lose devices and drop runtimes
    Endings,
    /// Families that are tuned: on request, at their first launch or in the background
    Tuning,
}

pub struct Setup {
    pub devices: Devices,
    /// Each buffer has this many elements squared.
    pub side: usize,
    pub has_loops: bool,
    /// The programs that run at once.
    pub tenants: usize,
    /// Whether allocations on its GPUs may fail.
    pub starves: bool,
    /// Whether its GPUs hold all buffers at once.
    pub is_roomy: bool,
    pub cores: Vec<usize>,
    tuning: Tuning,
    _cache: Option<TempDir>,
    stand_in: Option<StandIn>,
}

impl Setup {
    pub fn new(number: u64, devices: Devices, focus: Option<Focus>) -> (Setup, Runtime) {
        let mut random = Rng::with_seed(!number);
        // Only the largest are split, and copied by threads of their own.
        let side = match random.u8(..96) {
            draw if draw == 0 || focus == Some(Focus::Large) => 132,
            1..8 => 32,
            _ => 4 * random.usize(1..=3),
        };
        let (bytes, gpus) = (8 * side * side + 512, random.usize(1..=3));
        let stand_in = (devices == Devices::StandIn).then(|| {
            let (gpus, peers) = (vec!["gfx942"; gpus], random.bool());
            let amd = StandIn::new(Machine { gpus, peers, seed: number, ..Machine::default() });
            crate::kernels::register(&amd);
            amd
        });

        let mut builder = Runtime::builder().workers(random.usize(1..=4));
        builder = builder.scratch(8, prepare_scratch, drain_scratch);
        let tunes = random.u8(..48) == 0 || focus == Some(Focus::Tuning);
        let modes = [Tuning::Cached, Tuning::FirstLaunch, Tuning::Background];
        let tuning = if tunes { modes[number as usize % 3] } else { Tuning::Off };
        builder = builder.tuning(tuning).tuning_budget(Duration::from_millis(random.u64(1..20)));
        let cache = tunes.then(|| TempDir::new().unwrap());
        if let Some(cache) = &cache {
            builder = builder.cache_folder(cache.path());
        }
        builder = match (devices, &stand_in) {
            (Devices::Simulated, _) => builder.simulated_gpus(gpus, 64 * bytes),
            (_, Some(amd)) => builder.back_ends(&[BackEnd::Hsa]).hsa_library(amd.path()),
            (_, None) => builder.back_ends(&[BackEnd::Cuda]),
        };
        // The least holds the views of any one task.
        let room = [4, 5, 8, 64][random.usize(..4)];
        builder = builder.gpu_memory_limit(bytes * room);
        builder = match random.u8(..10) {
            0 => builder.trace(),
            3.. if side > 32 && random.bool() => builder.trace(),
            3 => builder.verify(true),
            1 => builder.gpu_queues(1),
            2 => builder.repeatable_placement(true),
            4 if random.u8(..4) == 0 => builder.pin_workers(true),
            _ => builder,
        };
        let rt = builder.build().unwrap();
        assert!(!rt.gpus().is_empty(), "no GPU:\n{}", rt.machine());
        simulated(&rt).for_each(|gpu| gpu.seed(random.u64(..)));
        let has_loops = side < 32 && (random.u8(..32) == 0 || focus == Some(Focus::Loops));
        let (is_roomy, cores) = (room == 64, rt.machine().cores.clone());
        let tenants = [1, 3, 4, 4][random.usize(..4)];
        let starves = devices != Devices::StandIn && random.u8(..10) == 0;
        #[rustfmt::skip]
        let setup = Setup {
            devices, side, has_loops, tenants, starves, is_roomy, cores,
            tuning, _cache: cache, stand_in,
        };
        (setup, rt)
    }

    pub fn tunes(&self) -> bool {
        self.tuning != Tuning::Off
    }

    /// The tuner's thread waits until a family has been in use for a second, and then for a lull.
    pub fn rest_before(&self, program: u64) {
        match program {
            _ if self.tuning != Tuning::Background => {}
            8 => thread::sleep(Duration::from_secs(1)),
            16 | 24 => thread::sleep(Duration::from_millis(50)),
            _ => {}
        }
    }

    pub fn len(&self) -> usize {
        self.side * self.side
    }

    pub fn harm(&self, rt: &Runtime, harm: Harm, random: &mut Rng) {
        let gpu = rt.simulated_gpu(random.usize(..rt.gpus().len()));
        if let Some(gpu) = gpu.filter(|_| harm.starves) {
            // Otherwise the runtime has no need to allocate.
            rt.trim();
            gpu.fail_allocations(random.usize(1..6));
        }
        match (gpu, &self.stand_in) {
            _ if !harm.loses => {}
            (Some(gpu), _) if random.u8(..6) == 0 => gpu.lose(),
            (Some(gpu), _) => gpu.lose_after(random.u64(..8)),
            (_, Some(amd)) => {
                amd.inject([Fault::Copy, Fault::Trap, Fault::Page][random.usize(..3)])
            }
            _ => {}
        }
    }
}

pub fn simulated(rt: &Runtime) -> impl Iterator<Item = &atmi::Simulated> {
    (0..).map_while(|index| rt.simulated_gpu(index))
}
