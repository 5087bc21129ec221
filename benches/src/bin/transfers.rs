//! Copies between a `Vec` and the first GPU, beside CUDA's own: `transfers all`, or
//! `transfers copy size=1048576 count=1024`.

use anyhow::{Result, bail, ensure};
use atmi::{Buffer, Place, Runtime};
use atmi_benches::options::Options;
use atmi_benches::report::{Figures, repeat, timed};
use cudarc::driver::CudaContext;
use rayon::prelude::*;
use std::time::Duration;

const GPU: Place = Place::Gpu(0);
const GIB: usize = 1 << 30;

/// So many buffers of so many bytes.
#[derive(Clone, Copy)]
struct Case {
    size: usize,
    count: usize,
}

fn main() -> Result<()> {
    let keys = ["size", "count", "peer", "reps", "ms"];
    let options = &Options::parse(std::env::args().skip(1), &keys)?;
    let case = |size, count| Case { size, count };
    let cases = match options.workload.as_str() {
        "all" => {
            let singles = [12, 16, 20, 24, 30].map(|bits| case(1 << bits, 1));
            [&singles[..], &[case(1 << 18, 1024), case(4 << 20, 256)]].concat()
        }
        "copy" | "cycle" => {
            vec![case(
                options.number("size", GIB, 8..=64 * GIB)?,
                options.number("count", 1, 1..=1 << 20)?,
            )]
        }
        other => bail!("`{other}` is not one of all, copy, cycle"),
    };
    for case in cases {
        match (options.workload.as_str(), options.text("peer")) {
            ("cycle", _) => cycle(options, case)?,
            (_, Some("atmi")) => with_atmi(options, case)?,
            _ => with_atmi(options, case).and_then(|()| with_cuda(options, case))?,
        }
    }
    Ok(())
}

/// What a word holds in a round.
fn word(round: u64, buffer: usize, index: usize) -> u64 {
    (index as u64 + 1).wrapping_mul(round << 32 | (2 * buffer + 1) as u64)
}

/// Few words stay on one core, as those of a real program would.
const SHARE: usize = 1 << 18;

fn fill(words: &mut [u64], value: impl Fn(usize) -> u64 + Sync) {
    words.par_iter_mut().with_min_len(SHARE).enumerate().for_each(|(at, it)| *it = value(at));
}

fn check(words: &[u64], value: impl Fn(usize) -> u64 + Sync) -> Result<()> {
    let is_right =
        words.par_iter().with_min_len(SHARE).enumerate().all(|(at, &it)| it == value(at));
    ensure!(is_right, "the words that came back are not those that were sent");
    Ok(())
}

impl Case {
    fn vectors(self) -> impl Iterator<Item = Vec<u64>> {
        (0..self.count).map(move |_| vec![1; self.size / 8])
    }

    /// Warms up, repeats `round`, and prints a row for each of the times that it gives.
    fn measure<const N: usize>(
        self,
        options: &Options,
        (ways, peer): ([&str; N], &str),
        mut round: impl FnMut(u64) -> Result<[Duration; N]>,
    ) -> Result<()> {
        let (Case { size, count }, mut rounds) = (self, vec![round(1)?]);
        repeat(options, || {
            round(rounds.len() as u64 + 1).map(|times| rounds.push(times)).map(|()| 0.0)
        })?;
        for (index, way) in ways.into_iter().enumerate() {
            let speed =
                |times: &[Duration; N]| (size * count) as f64 / times[index].as_nanos() as f64;
            let speeds = Figures::new(rounds[1..].iter().map(speed));
            let (median, extremes, runs) = (speeds.median(), speeds.extremes(), speeds.repeats());
            println!(
                "{count}x{size}/{way}\t{peer}\tGB/s\t{median:.2}\t{extremes}\t-\t-\t{runs}\tok"
            );
        }
        Ok(())
    }
}

const WAYS: [&str; 2] = ["to-device", "to-host"];

/// The way back starts with a copy on the device, which gives the host something to fetch.
fn with_atmi(options: &Options, case: Case) -> Result<()> {
    let rt = &Runtime::new()?;
    let [sent, fetched] = [(); 2].map(|()| Vec::from_iter(case.vectors().map(|it| rt.buffer(it))));
    case.measure(options, (WAYS, "atmi"), |round| {
        for (buffer, words) in sent.iter().enumerate() {
            fill(&mut words.overwrite()?, |at| word(round, buffer, at));
        }
        let there = timed(|| {
            sent.iter().try_for_each(|words| words.prefetch().on(GPU).launch(rt).map(drop))?;
            Ok(rt.wait_all()?)
        })?;
        let back = timed(|| {
            for (to, from) in fetched.iter().zip(&sent) {
                to.copy_from(from).on(GPU).launch(rt)?;
            }
            fetched
                .iter()
                .try_for_each(|words| words.prefetch().on(Place::Cpu).launch(rt).map(drop))?;
            Ok(rt.wait_all()?)
        })?;
        for (buffer, words) in fetched.iter().enumerate() {
            check(&words.read()?, |at| word(round, buffer, at))?;
        }
        Ok([there, back])
    })
}

fn with_cuda(options: &Options, case: Case) -> Result<()> {
    let context = CudaContext::new(0)?;
    // SAFETY: there is one stream, which orders everything.
    unsafe { context.disable_event_tracking() };
    let stream = context.default_stream();
    let [mut sent, mut fetched] = [(); 2].map(|()| Vec::from_iter(case.vectors()));
    let on_device = || sent.iter().map(|words| stream.alloc_zeros::<u64>(words.len())).collect();
    let (first, second): (Result<Vec<_>, _>, Result<Vec<_>, _>) = (on_device(), on_device());
    let (mut first, mut second) = (first?, second?);
    case.measure(options, (WAYS, "cudaMemcpy"), |round| {
        for (buffer, words) in sent.iter_mut().enumerate() {
            fill(words, |at| word(round, buffer, at));
        }
        let there = timed(|| {
            sent.iter().zip(&mut first).try_for_each(|(from, to)| stream.memcpy_htod(from, to))?;
            Ok(stream.synchronize()?)
        })?;
        let back = timed(|| {
            first
                .iter()
                .zip(&mut second)
                .try_for_each(|(from, to)| stream.memcpy_dtod(from, to))?;
            second
                .iter()
                .zip(&mut fetched)
                .try_for_each(|(from, to)| stream.memcpy_dtoh(from, to))?;
            Ok(stream.synchronize()?)
        })?;
        for (buffer, words) in fetched.iter().enumerate() {
            check(words, |at| word(round, buffer, at))?;
        }
        Ok([there, back])
    })
}

/// Copies each buffer to another on a GPU that has room for a quarter of them, so that every byte
/// goes up and another comes down.
fn cycle(options: &Options, case: Case) -> Result<()> {
    let rt = &Runtime::builder().gpu_memory_limit(case.size * (case.count / 2).max(2)).build()?;
    let buffers = || -> Vec<Buffer<u64>> { case.vectors().map(|it| rt.buffer(it)).collect() };
    let (sent, fetched) = (buffers(), buffers());
    case.measure(options, (["each-way"], "atmi"), |round| {
        for (buffer, words) in sent.iter().enumerate() {
            fill(&mut words.overwrite()?, |at| word(round, buffer, at));
        }
        let time = timed(|| {
            for (to, from) in fetched.iter().zip(&sent) {
                to.copy_from(from).on(GPU).launch(rt)?;
            }
            rt.wait_all()?;
            Ok(fetched.iter().try_for_each(|words| words.read().map(drop))?)
        })?;
        for (buffer, words) in fetched.iter().enumerate() {
            check(&words.read()?, |at| word(round, buffer, at))?;
        }
        Ok([time])
    })
}
