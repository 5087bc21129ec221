//! Building a runtime as one rank of a machine.

use super::launch::{WITH_RESULT, WITHOUT_RESULT, result_is_on};
use super::{Host, Link, Ranks};
use crate::engine::Engine;
use crate::error::Result;
use crate::machine::Machine;
use crate::runtime::Runtime;
use crate::runtime::builder::Builder;
use crate::task::outcome::ledger::Share as LedgerShare;
use atmi_device::{BackEnd, DeviceInfo};
use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

/// What a builder would use if it had the machine to itself.
pub struct Survey {
    /// Without simulated GPUs, which each rank has for itself.
    pub machine: Machine,
    /// On rank 0, the file of the timeline.
    pub timeline: Option<(PathBuf, File)>,
}

/// A rank's share of that.
pub struct Share {
    /// The caller's included.
    pub threads: usize,
    /// Empty if it has none to itself.
    pub cores: Vec<usize>,
    pub gpus: Range<usize>,
    /// How many ranks use those GPUs.
    pub ranks_on_gpu: usize,
}

impl Share {
    /// The default limit on a GPU that other ranks use too. Their contexts need some of it.
    pub(crate) fn memory_of(&self, gpu: &DeviceInfo) -> Option<usize> {
        let is_shared = self.ranks_on_gpu > 1 && gpu.back_end != BackEnd::Simulated;
        is_shared.then(|| gpu.memory as usize / 8 * 7 / self.ranks_on_gpu)
    }
}

pub struct Joining {
    hooks: Arc<dyn Ranks>,
    pub rank: usize,
    ranks: usize,
    pub share: Share,
}

impl Joining {
    pub(crate) fn link(&self, engine: &Weak<Engine>) -> Link {
        let ledger = |rank| {
            let ledger = LedgerShare::new(engine.clone(), 0);
            ledger.write(WITH_RESULT, |note| note.failure = Some(result_is_on(rank)));
            ledger
        };
        let ledgers = (0..self.ranks).map(ledger).collect();
        Link { ranks: self.hooks.clone(), rank: self.rank, ledgers }
    }
}

impl Builder {
    #[doc(hidden)]
    pub fn survey(&self, rank: usize) -> Result<Survey> {
        let (devices, absent) = self.find_devices()?;
        let gpus = devices.iter().map(|device| device.info().clone());
        let gpus = gpus.filter(|gpu| gpu.back_end != BackEnd::Simulated).collect();
        let timeline = if rank == 0 { self.create_timeline()? } else { None };
        Ok(Survey { machine: crate::machine::describe(gpus, absent), timeline })
    }

    #[doc(hidden)]
    pub fn build_rank(
        mut self,
        hooks: Arc<dyn Ranks>,
        (rank, ranks): (usize, usize),
        share: Share,
    ) -> Result<Runtime> {
        self.joining = Some(Joining { hooks, rank, ranks, share });
        let runtime = self.build()?;
        for id in [WITHOUT_RESULT, WITH_RESULT] {
            let (turn, event) = Host::of(&runtime).turn(None, None);
            assert_eq!(event.id, id);
            turn.when_ready(Host::of(&runtime), |host, turn| turn.finish(host, Ok(())));
        }
        Ok(runtime)
    }
}
