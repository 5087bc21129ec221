//! Settings from `ATMI_*` variables. One that is unset or empty changes nothing.

use crate::error::{Error, ErrorKind, Result};
use crate::family::Tuning;
use atmi_device::BackEnd;
use std::path::PathBuf;
use std::time::Duration;

pub fn path(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// `parse` gets the value trimmed and in lower case.
fn read<T>(name: &str, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>> {
    let value = std::env::var_os(name).unwrap_or_default();
    let value = value.to_string_lossy();
    if value.trim().is_empty() {
        return Ok(None);
    }
    let wrong =
        || Error::new(ErrorKind::Setting, format!("{name} is {value:?}, but must be {expected}"));
    parse(&value.trim().to_lowercase()).map(Some).ok_or_else(wrong)
}

pub fn workers(most: usize) -> Result<Option<usize>> {
    let expected = format!("a number from 1 to {most}");
    read("ATMI_WORKERS", &expected, |text| text.parse().ok().filter(|n| (1..=most).contains(n)))
}

pub fn switch(name: &str) -> Result<Option<bool>> {
    read(name, "1 or 0", |text| match text {
        "1" | "true" | "on" | "yes" => Some(true),
        "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    })
}

pub fn tolerance() -> Result<Option<f64>> {
    let parse = |text: &str| text.parse().ok().filter(|&number| number >= 0.0);
    read("ATMI_VERIFY_TOLERANCE", "a number of 0 or more, such as 1e-4", parse)
}

pub fn tuning() -> Result<Option<Tuning>> {
    read("ATMI_TUNING", "`off`, `cached`, `background` or `first-launch`", |text| {
        match &*text.replace(['_', '-', ' '], "") {
            "off" | "0" | "false" | "no" => Some(Tuning::Off),
            "cached" => Some(Tuning::Cached),
            "background" | "on" | "1" | "true" | "yes" => Some(Tuning::Background),
            "firstlaunch" => Some(Tuning::FirstLaunch),
            _ => None,
        }
    })
}

pub fn tuning_budget() -> Result<Option<Duration>> {
    read("ATMI_TUNING_BUDGET", "a number of seconds above 0, such as 2.5", |text| {
        Duration::try_from_secs_f64(text.parse().ok()?).ok().filter(|budget| !budget.is_zero())
    })
}

pub fn back_ends() -> Result<Option<Vec<BackEnd>>> {
    read("ATMI_DEVICES", "a list of `cpu`, `nvidia` and `amd`, with commas", |text| {
        let back_end = |word: &str| match word.trim() {
            "cpu" => Some(None),
            "nvidia" | "cuda" => Some(Some(BackEnd::Cuda)),
            "amd" | "hsa" => Some(Some(BackEnd::Hsa)),
            _ => None,
        };
        let listed: Option<Vec<_>> = text.split(',').map(back_end).collect();
        Some(listed?.into_iter().flatten().collect())
    })
}

pub fn simulated_gpus(most: usize) -> Result<Option<(usize, usize)>> {
    let expected = format!("a count up to {most} and the MiB of each, such as 2x1024");
    read("ATMI_SIMULATED_GPUS", &expected, |text| {
        let (count, mebibytes) = text.split_once('x')?;
        let count = count.trim().parse().ok().filter(|&count| count <= most)?;
        Some((count, mebibytes.trim().parse::<usize>().ok()?.checked_mul(1 << 20)?))
    })
}

/// The bytes for each GPU in turn. The last holds for the rest.
pub fn memory_limits() -> Result<Option<Vec<usize>>> {
    let expected = "a number of MiB, or one for each GPU with commas, such as 4096";
    let bytes = |mebibytes: &str| mebibytes.trim().parse::<usize>().ok()?.checked_mul(1 << 20);
    read("ATMI_GPU_MEMORY_LIMIT", expected, |text| text.split(',').map(bytes).collect())
}
