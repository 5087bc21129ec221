//! The tuner's file, and the processes that share it.

use super::{Data, cached, temporary};
use crate::support::cpu;
use atmi::{Result, Runtime};
use std::fs;
use std::path::Path;
use std::process::{Command, Output, Stdio};

fn tune(rt: &Runtime, len: usize) -> Result<()> {
    Data::new(rt, len).call().tune(rt).map(drop)
}

fn is_tuned(folder: &Path, len: usize) -> Result<bool> {
    let rt = cached(folder).build()?;
    Data::new(&rt, len).is_tuned(&rt)
}

/// Says whether each of `LENGTHS` was tuned at the start, and then launches it.
#[test]
#[ignore = "the tests below run it as a process of its own"]
fn process() -> Result<()> {
    let rt = cpu(1).build()?;
    for len in std::env::var("LENGTHS").unwrap_or_default().split_whitespace() {
        let data = Data::new(&rt, len.parse().unwrap());
        println!("{len} is tuned: {}", data.is_tuned(&rt)?);
        data.call().launch(&rt)?.wait()?;
    }
    Ok(())
}

fn start(lengths: &str, variables: &[(&str, &str)]) -> impl FnOnce() -> (Output, String) + use<> {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--ignored", "--nocapture", "--exact", "families::cache::process"]);
    command.env("LENGTHS", lengths).env("ATMI_TUNING_BUDGET", "0.05").env_remove("ATMI_CACHE_DIR");
    command.envs(variables.iter().copied()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let child = command.spawn().unwrap();
    || {
        let output = child.wait_with_output().unwrap();
        let text = String::from_utf8_lossy(&[&*output.stdout, &output.stderr].concat()).into();
        (output, text)
    }
}

#[test]
fn processes_write_at_once_and_a_later_one_starts_tuned() {
    let folder = temporary();
    let folder = ("XDG_CACHE_HOME", folder.path().to_str().unwrap());
    let lengths = ["16 32 64", "128 256 512", "1024 2048 4096", "8192 16384 16"];
    let tuners =
        lengths.map(|lengths| start(lengths, &[folder, ("ATMI_TUNING", " First-Launch ")]));
    tuners
        .map(|wait| wait())
        .iter()
        .for_each(|(output, text)| assert!(output.status.success(), "{text}"));

    let (_, text) = start(&(lengths.join(" ") + " 8"), &[folder, ("ATMI_TUNING", "cached")])();
    assert_eq!(
        (text.matches("tuned: true").count(), text.matches("tuned: false").count()),
        (12, 1)
    );
    let file = fs::read_to_string(Path::new(folder.1).join("atmi/v1/timings")).unwrap();
    assert!(file.starts_with("atmi cache 1 ") && file.lines().count() == 12, "{file}");
}

#[test]
fn a_bad_variable_is_named() {
    for (name, value) in
        [("ATMI_TUNING", "always"), ("ATMI_TUNING_BUDGET", "-1"), ("ATMI_TUNING_BUDGET", "nan")]
    {
        let (output, text) = start("", &[(name, value)])();
        assert!(
            !output.status.success() && text.contains(&format!("{name} is \"{value}\"")),
            "{text}"
        );
    }
}

#[test]
fn a_folder_that_cannot_be_written_is_reported_once() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let variables =
        [("ATMI_CACHE_DIR", file.path().to_str().unwrap()), ("ATMI_TUNING", "first-launch")];
    let (output, text) = start("16 32", &variables)();
    assert!(output.status.success(), "{text}");
    assert_eq!(
        (text.matches("tuned: true").count(), text.matches("cannot be written").count()),
        (2, 1)
    );
}

#[test]
fn damage_costs_only_a_new_tuning() -> Result<()> {
    let folder = temporary();
    let (folder, file) = (folder.path(), folder.path().join("v1/timings"));
    let quick = || cached(folder).tuning_budget(std::time::Duration::from_millis(1)).build();
    tune(&quick()?, 64)?;
    let good = fs::read_to_string(&file).unwrap();
    let damaged = [
        Vec::new(),
        good.as_bytes()[..good.len() - 9].into(),
        good.replace("Slow(4)", "Wrong").into(),
        good.replace("cache 1", "cache 2").into(),
        (0..=255).collect(),
    ];
    for bytes in damaged {
        assert!(is_tuned(folder, 64)?);
        fs::write(&file, bytes).unwrap();
        assert!(!is_tuned(folder, 64)?);
        tune(&quick()?, 64)?;
    }
    Ok(())
}

#[test]
fn another_device_is_not_tuned() -> Result<()> {
    let folder = temporary();
    tune(&cached(folder.path()).build()?, 64)?;
    let wider = cached(folder.path()).workers(3).build()?;
    assert!(is_tuned(folder.path(), 64)? && !Data::new(&wider, 64).is_tuned(&wider)?);
    Ok(())
}
