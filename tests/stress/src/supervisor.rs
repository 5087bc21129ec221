//! Runs each job as a process, so that a crash, a hang or a leak can be laid at one batch's door.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader};
use std::process::Command;
use std::sync::{Mutex, mpsc};
use std::{env, ops::Range, thread, time::Duration};

pub type Counts = Mutex<BTreeMap<String, u64>>;

/// Tells the supervisor that a batch starts.
pub fn begin(seeds: &Range<u64>) {
    println!("#{seeds:?} begins");
}

pub fn count(what: &str, more: u64) {
    println!("#{more} {what}");
}

/// Adds to `counts` until the job ends. Gives a report if it fails, or is silent for too long.
pub fn supervise(job: u64, patience: Duration, counts: &Counts) -> io::Result<Option<String>> {
    let (output, input) = io::pipe()?;
    let mut child = Command::new(env::current_exe()?)
        .args(env::args_os().skip(1))
        .arg(format!("--only-job={job}"))
        .stdout(input.try_clone()?)
        .stderr(input)
        .spawn()?;
    let (sender, lines) = mpsc::channel();
    thread::spawn(move || {
        BufReader::new(output).lines().map_while(Result::ok).try_for_each(|it| sender.send(it))
    });

    let add =
        |what: &str, more: u64| *counts.lock().unwrap().entry(what.into()).or_default() += more;
    let (mut seeds, mut said) = ("none".to_string(), String::new());
    let has_hung = loop {
        let line = match lines.recv_timeout(patience) {
            Ok(line) => line,
            Err(error) => break error == mpsc::RecvTimeoutError::Timeout,
        };
        match line.strip_prefix('#').and_then(|line| line.split_once(' ')) {
            Some((range, "begins")) => (seeds, said) = (range.into(), String::new()),
            Some((more, what)) => add(what, more.parse().map_err(io::Error::other)?),
            None => said.extend([&line, "\n"]),
        }
    };
    if has_hung {
        child.kill()?;
    }
    let status = child.wait()?;
    let end = if has_hung { "hangs".into() } else { format!("ended with {status}") };
    Ok((!status.success()).then(|| format!("{said}the batch {seeds} {end}")))
}
