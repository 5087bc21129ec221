//! A description of the machine.

pub mod affinity;
mod cgroup;
mod display;
mod host;
#[cfg(test)]
mod tests;
pub mod units;

use atmi_device::{BackEnd, DeviceInfo};
use std::path::Path;

/// The processors, memories and GPUs that a runtime sees. It prints as a short report.
///
/// The facts about the host come from Linux. Elsewhere, only the number of cores is known.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Machine {
    /// One entry for each model of processor.
    pub processors: Vec<Processor>,
    /// The logical cores that the process's affinity mask allows, by the system's numbers.
    pub cores: Vec<usize>,
    /// The NUMA nodes, by number.
    pub nodes: Vec<NumaNode>,
    /// Bytes of host memory.
    pub memory: Option<u64>,
    /// How many cores' worth of time the process's cgroups allow, if they set a limit.
    pub cpu_limit: Option<f64>,
    /// How many bytes of memory the process's cgroups allow, if they set a limit.
    pub memory_limit: Option<u64>,
    /// The GPUs. `Place::Gpu(i)` is `gpus[i]`.
    pub gpus: Vec<DeviceInfo>,
    /// Each back end that has no GPU here, with the reason.
    pub absent: Vec<(BackEnd, String)>,
}

/// The processors of one model.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Processor {
    /// The maker's name for it, or the architecture if the system gives none.
    pub model: String,
    /// How many sockets hold one.
    pub packages: usize,
    /// The logical cores of all of them, whether or not this process may use them.
    pub cores: usize,
}

/// Memory, and the cores that are nearest to it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NumaNode {
    /// The system's number for it.
    pub id: usize,
    /// Its logical cores, whether or not this process may use them.
    pub cores: Vec<usize>,
    /// Bytes of memory.
    pub memory: u64,
}

/// Reads the facts about the host, and adds those about the GPUs.
pub(crate) fn describe(gpus: Vec<DeviceInfo>, absent: Vec<(BackEnd, String)>) -> Machine {
    Machine { gpus, absent, ..read_host(Path::new("/"), crate::machine::affinity::process_cores()) }
}

/// The bytes of host memory, or the cgroups' limit if that is lower.
pub(crate) fn usable_memory() -> Option<u64> {
    let root = Path::new("/");
    host::memory(root).into_iter().chain(cgroup::memory_limit(root)).min()
}

fn read_host(root: &Path, cores: Vec<usize>) -> Machine {
    Machine {
        processors: host::processors(root),
        cores,
        nodes: host::nodes(root),
        memory: host::memory(root),
        cpu_limit: cgroup::cpu_limit(root),
        memory_limit: cgroup::memory_limit(root),
        gpus: Vec::new(),
        absent: Vec::new(),
    }
}

/// The text of a file, or none if the system does not have it.
fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}
