//! The machine as a report.

use super::Machine;
use super::units::Bytes;
use atmi_device::BackEnd;
use std::fmt;

impl fmt::Display for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = Vec::new();
        let mut line = |label: &str, text: String| lines.push(format!("{label:<11} {text}"));
        for processor in &self.processors {
            let packages = counted(processor.packages, "package");
            let cores = counted(processor.cores, "logical core");
            line("Processor", format!("{}: {packages}, {cores}", processor.model));
        }
        let limit = self.cpu_limit.map(|cores| format!(", with a cgroup quota of {cores:.2}"));
        let (count, list) = (self.cores.len(), ranges(&self.cores));
        line("Cores", format!("{count} usable ({list}){}", limit.unwrap_or_default()));
        if let Some(memory) = self.memory {
            let limit = self.memory_limit.map(|b| format!(", with a cgroup limit of {}", Bytes(b)));
            line("Memory", format!("{}{}", Bytes(memory), limit.unwrap_or_default()));
        }
        for node in &self.nodes {
            let text = format!("{}, cores {}", Bytes(node.memory), ranges(&node.cores));
            line(&format!("NUMA node {}", node.id), text);
        }
        for (index, gpu) in self.gpus.iter().enumerate() {
            let units = counted(gpu.compute_units as usize, "compute unit");
            let (name, target, memory) = (&gpu.name, &gpu.target, Bytes(gpu.memory));
            let text = format!("{name} ({target}): {memory}, {units}, {}", gpu.driver);
            line(&format!("GPU {index}"), text);
        }
        for (back_end, reason) in &self.absent {
            let label = match back_end {
                BackEnd::Cuda => "CUDA",
                BackEnd::Hsa => "HSA",
                BackEnd::Simulated => "Simulated",
            };
            line(label, format!("absent: {reason}"));
        }
        f.write_str(&lines.join("\n"))
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Sorted numbers, as `0-3,8`.
fn ranges(numbers: &[usize]) -> String {
    if numbers.is_empty() {
        return "none".into();
    }
    let run = |run: &[usize]| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    };
    numbers.chunk_by(|a, b| b.checked_sub(*a) == Some(1)).map(run).collect::<Vec<_>>().join(",")
}
