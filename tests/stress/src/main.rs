//! Runs random programs that mix every feature, and checks each against a serial model.
//!
//! A seed decides a program's steps, but not how its threads interleave. So a failure may need
//! several runs to show again, and the other programs of its batch.

mod batch;
mod driver;
mod job;
mod kernels;
mod launcher;
mod model;
#[path = "../../tests/conformance/models.rs"]
mod models;
mod op;
mod part;
mod program;
mod setup;
mod supervisor;

use clap::Parser;
use setup::{Devices, Focus};
use std::time::{Duration, Instant};
use std::{io, ops::Range, panic, process, process::ExitCode, thread};

#[derive(Parser)]
#[command(about)]
struct Options {
    devices: Devices,
    /// One for each program, such as 0..1000
    #[arg(value_parser = range)]
    seeds: Range<u64>,
    /// Makes a rare case the rule
    #[arg(long)]
    focus: Option<Focus>,
    /// Processes that share the seeds
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    jobs: u64,
    /// The programs that share a runtime
    #[arg(long, default_value_t = 32, value_parser = clap::value_parser!(u64).range(2..))]
    batch: u64,
    /// Starts no new batch after so many seconds
    #[arg(long)]
    seconds: Option<u64>,
    /// The seconds after which a program counts as hung
    #[arg(long, default_value_t = 60)]
    patience: u64,
    /// Runs one job in this process, with no watchdog, as for a debugger
    #[arg(long)]
    only_job: Option<u64>,
}

fn range(text: &str) -> Result<Range<u64>, String> {
    let ends = text.split_once("..").and_then(|(a, b)| Some(a.parse().ok()?..b.parse().ok()?));
    ends.filter(|ends| !ends.is_empty()).ok_or("expected a range such as 0..1000".into())
}

fn main() -> io::Result<ExitCode> {
    let options = Options::parse();
    if let Some(job) = options.only_job {
        work(job, &options);
        return Ok(ExitCode::SUCCESS);
    }
    let (counts, patience) = (&Default::default(), Duration::from_secs(options.patience));
    let reports: Vec<String> = thread::scope(|scope| {
        let start = |job| scope.spawn(move || supervisor::supervise(job, patience, counts));
        let jobs = Vec::from_iter((0..options.jobs).map(start));
        let reports = jobs.into_iter().filter_map(|job| job.join().unwrap().transpose());
        reports.collect::<io::Result<_>>()
    })?;
    reports.iter().for_each(|report| eprintln!("{report}\n"));
    counts.lock().unwrap().iter().for_each(|(what, count)| println!("{count:>12} {what}"));
    println!("{:>12} failures", reports.len());
    Ok(if reports.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn work(job: u64, options: &Options) {
    let Options { devices, seeds, jobs, batch: size, seconds, .. } = options;
    // The runtime contains some panics, and any but the injected ones is a fault.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if info.payload_as_str() != Some("as it was told to") {
            report(info);
            process::exit(101);
        }
    }));
    if devices.are_cuda() {
        driver::start(*devices == Devices::CudaStandIn);
    }
    let start = Instant::now();
    (seeds.start / size + job..seeds.end.div_ceil(*size))
        .step_by(*jobs as usize)
        .take_while(|_| seconds.is_none_or(|seconds| start.elapsed().as_secs() < seconds))
        .for_each(|number| batch::run(number, options));
}
