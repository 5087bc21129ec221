//! A strict stand-in for AMD's HSA runtime, for tests on machines with no AMD GPU.
//!
//! Each [`StandIn`] is a private copy of a shared library with a machine of its own, so tests can
//! run side by side. The back end loads it by its [`path`](StandIn::path), as it would the real
//! one. It reads real code objects, packets and argument blocks, and runs a Rust
//! [`model`](StandIn::model) in place of each kernel's machine code. It works only in the process
//! that made it.
//!
//! A call that breaks a [`Rule`] fails and is recorded. Dropping the stand-in panics if any was, or if
//! any allocation, signal, queue, copy or executable is left.
//!
//! It is as awkward as ROCr may be. Work ends late, and in any order that the packets allow. The
//! read index moves before a packet completes. Fresh memory and ring slots hold garbage, device
//! addresses are not mapped on the host, and agents and pools come in a seeded order.
//!
//! ```
//! let amd = hsa_stand_in::StandIn::default();
//! amd.model("saxpy", |launch| {
//!     let (a, n) = (launch.argument::<f32>(0), launch.argument::<u32>(3));
//!     let (x, y) = (launch.buffer::<f32>(1), launch.buffer::<f32>(2));
//!     for i in launch.items().map(|item| item.index[0]).filter(|&i| i < n as usize) {
//!         y.set(i, y.get(i) + a * x.get(i));
//!     }
//! });
//! // The runtime under test is given this path as its HSA library.
//! assert!(amd.path().exists());
//! ```

mod agents;
mod clang;
mod code_object;
mod coherence;
mod copy;
mod dispatch;
mod engine;
mod executable;
mod launch;
mod memory;
mod packet;
mod parameter;
mod queue;
mod rule;
mod shim;
mod signal;
mod state;

pub use clang::{Language, compile};
pub use launch::{Group, Item, Launch, Memory};
pub use rule::{Rule, Violation};

use shim::Shared;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// How long another thread may take to give everything back once the stand-in is dropped.
const PATIENCE: Duration = Duration::from_secs(2);

/// The release of ROCr to pose as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rocr {
    /// Lacks a query that 5.0 added.
    V4_5,
    /// Answers as 5.2 does, but loads only version 4.
    V5_0,
    /// Loads code objects up to version 5, and lacks the newer queries.
    V5_2,
    /// Loads version 6, but not for generic processors.
    V6_3,
    /// Loads generic processors too, and reports a smaller largest grid.
    V7,
}

/// The machine that a stand-in poses as.
#[derive(Clone, Debug)]
pub struct Machine {
    /// The target of each GPU. The default is one `gfx942:sramecc+:xnack-`.
    pub gpus: Vec<&'static str>,
    /// Bytes of memory on each GPU.
    pub memory: usize,
    /// Compute units of each GPU.
    pub compute_units: u32,
    /// Whether the GPUs can be given access to each other's memory.
    pub peers: bool,
    /// Without a kernel driver, `hsa_init` fails.
    pub driver: bool,
    /// The release of the runtime.
    pub rocr: Rocr,
    /// Decides the order of agents and pools, and which work ends first.
    pub seed: u64,
}

impl Default for Machine {
    fn default() -> Machine {
        Machine {
            gpus: vec!["gfx942:sramecc+:xnack-"],
            memory: 1 << 30,
            compute_units: 40,
            peers: true,
            driver: true,
            rocr: Rocr::V6_3,
            seed: 1,
        }
    }
}

/// Something that goes wrong once, through no fault of the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The next copy to run moves nothing, and sets its signal negative.
    Copy,
    /// The next kernel to run traps. Its queue reports that, and completes no more signals.
    Trap,
    /// The next kernel to run has a page fault, which strands all work on its GPU.
    Page,
    /// The next call of this HSA function fails for lack of resources.
    Call(&'static str),
}

/// What a stand-in has seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Kernels that ran to their end.
    pub kernels: u64,
    /// Copies that moved their bytes.
    pub copies: u64,
    /// Barrier packets that completed.
    pub barriers: u64,
    /// Signals that were created.
    pub signals: u64,
    /// Allocations that were made, on the host or a GPU.
    pub allocations: u64,
    /// Calls of HSA functions.
    pub calls: u64,
}

/// One copy of the library. Declare it before the runtime that uses it, so that it is dropped last.
pub struct StandIn {
    shared: &'static Shared,
    path: PathBuf,
    _directory: tempfile::TempDir,
}

/// Keeps the GPUs from starting or ending any work until it is dropped.
#[must_use]
pub struct Hold(&'static Shared);

impl StandIn {
    /// Writes a new copy of the library.
    pub fn new(machine: Machine) -> StandIn {
        let directory = tempfile::tempdir().expect("the stand-in needs a temporary directory");
        let path = directory.path().join("libhsa-stand-in.so");
        StandIn { shared: Shared::attach(&path, machine), path, _directory: directory }
    }

    /// The shared library, to be loaded in place of `libhsa-runtime64.so.1`.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Says what the kernel with this symbol computes. The library is locked while a model runs,
    /// so a model must not call it, and waits only by [`Launch::retry`].
    pub fn model(&self, symbol: &str, model: impl Fn(&Launch<'_>) + Send + 'static) {
        self.shared.lock().models.insert(symbol.into(), Box::new(model));
    }

    /// Arms a fault.
    pub fn inject(&self, fault: Fault) {
        self.shared.lock().faults.push(fault);
    }

    /// Reports that memory of the first GPU could not be freed, which stops no work.
    pub fn report_memory_error(&self) {
        const MEMORY_ERROR_EVENT: u32 = 2;
        assert!(self.shared.lock().raise(MEMORY_ERROR_EVENT, 0, 0), "ROCr would abort");
    }

    /// Freezes all queued work.
    pub fn hold(&self) -> Hold {
        self.shared.lock().holds += 1;
        Hold(self.shared)
    }

    /// The totals so far.
    pub fn counts(&self) -> Counts {
        self.shared.lock().counts
    }

    /// Takes the violations so far, which then no longer fail the test.
    pub fn take_violations(&self) -> Vec<Violation> {
        std::mem::take(&mut self.shared.lock().violations)
    }
}

impl Default for StandIn {
    fn default() -> StandIn {
        StandIn::new(Machine::default())
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        let start = Instant::now();
        let leaks = || self.shared.lock().live.leaks();
        while leaks().is_some() && !std::thread::panicking() && start.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
        }
        self.shared.lock().closed = true;
        self.shared.work.notify_one();
        let violations = self.take_violations().into_iter().map(|violation| violation.to_string());
        let report: String = violations.chain(leaks()).map(|line| format!("\n{line}")).collect();
        match report.is_empty() {
            true => {}
            false if std::thread::panicking() => eprintln!("the HSA stand-in also saw:{report}"),
            false => panic!("the HSA stand-in was misused:{report}"),
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.lock().holds -= 1;
        self.0.work.notify_one();
    }
}
