//! Kernel families, on one whose cuts differ in speed and in honesty.

mod cache;
mod choosing;
mod packing;
mod placing;
mod tuning;

use crate::support::cpu;
use atmi::family::{
    Device, Estimate, Family, FamilyLaunch, Instance, Launched, Sample, Sampled, Tuning,
};
use atmi::{Buffer, Builder, Result, Runtime};
use std::path::Path;
use std::time::Duration;

/// `y += x`.
struct Add;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Cut {
    /// The default on the CPU. It naps for so many milliseconds.
    Slow(u64),
    /// For lengths that are multiples of this.
    Lanes(usize),
    Wrong,
    Panicky,
    OnGpu,
    /// It needs more local memory than a GPU has.
    Greedy,
}

const DEFAULT: Cut = Cut::Slow(4);

impl Cut {
    /// What its task leaves in `Data::mark`.
    fn mark(self) -> u64 {
        match self {
            Cut::Slow(nap) => 100 + nap,
            Cut::Lanes(lanes) => lanes as u64,
            _ => 99,
        }
    }
}

#[atmi::kernel(cpu, template, requires = x.len() == y.len())]
fn add<const LANES: usize>(
    nap: u64,
    factor: f32,
    x: &[f32],
    y: &mut [f32],
    own: u64,
    #[out] mark: &mut u64,
) {
    assert!(factor.is_finite(), "a panicky cut");
    std::thread::sleep(Duration::from_millis(nap));
    for (x, y) in x.as_chunks::<LANES>().0.iter().zip(y.as_chunks_mut::<LANES>().0) {
        *y = std::array::from_fn(|lane| y[lane] + factor * x[lane]);
    }
    *mark = own;
}

struct Data {
    x: Buffer<f32>,
    y: Buffer<f32>,
    mark: Buffer<u64>,
}

impl Data {
    fn new(rt: &Runtime, len: usize) -> Data {
        Data {
            x: rt.buffer(vec![2.0; len]),
            y: rt.buffer(vec![1.0; len]),
            mark: rt.buffer(vec![0]),
        }
    }

    fn call(&self) -> FamilyLaunch<'_, Add> {
        Add::call(self)
    }

    fn ran(&self, cut: Cut) -> Result<bool> {
        Ok(self.mark.read()?[0] == cut.mark())
    }

    fn is_tuned(&self, rt: &Runtime) -> Result<bool> {
        Ok(self.call().choices(rt)?[0].is_tuned)
    }
}

impl Family for Add {
    const NAME: &'static str = "Add";
    type Arguments<'a> = &'a Data;
    type Shape = usize;
    type Cut = Cut;

    fn shape(data: &&Data) -> usize {
        data.y.len()
    }

    fn class(len: usize) -> usize {
        len.next_power_of_two()
    }

    fn cuts() -> Vec<Cut> {
        let others = [Cut::Wrong, Cut::Panicky, Cut::Greedy, Cut::OnGpu];
        [Cut::Slow(40), DEFAULT, Cut::Slow(2), Cut::Lanes(3), Cut::Lanes(4)]
            .into_iter()
            .chain(others)
            .collect()
    }

    fn is_valid(cut: Cut) -> bool {
        !matches!(cut, Cut::Lanes(lanes) if ![4, 8].contains(&lanes))
    }

    fn fits(cut: Cut, device: &Device<'_>) -> bool {
        match cut {
            Cut::Greedy => device.gpu.is_some() && device.max_local_bytes >= 1 << 20,
            _ => device.gpu.is_some() == (cut == Cut::OnGpu),
        }
    }

    fn applies(cut: Cut, len: usize) -> bool {
        !matches!(cut, Cut::Lanes(lanes) if !len.is_multiple_of(lanes))
    }

    fn default_cut(len: usize, _: &Device<'_>) -> Option<Cut> {
        (len > 8).then_some(DEFAULT)
    }

    fn estimate(cut: Cut, len: usize, _: &Device<'_>) -> Estimate {
        match cut {
            Cut::OnGpu if len == 13 => Estimate::Unsupported,
            Cut::Lanes(_) => Estimate::Good,
            Cut::Slow(_) => Estimate::Average,
            _ => Estimate::Poor,
        }
    }

    fn cost(cut: Cut, len: usize, _: &Device<'_>) -> f64 {
        match cut {
            Cut::Lanes(_) if len == 40 => 1e9,
            Cut::Slow(nap) => nap as f64,
            _ => 1.0,
        }
    }

    fn instance(cut: Cut, Data { x, y, mark }: &&Data, instance: Instance<'_>) -> Result<Launched> {
        let (nap, factor) = match cut {
            Cut::Lanes(4) => return instance.launch(add::task::<4>(0, 1.0, x, y, 4, mark)),
            Cut::Lanes(_) => return instance.launch(add::task::<8>(0, 1.0, x, y, 8, mark)),
            Cut::Slow(nap) => (nap, 1.0),
            Cut::Wrong => (0, 1.01),
            Cut::Panicky => (0, f32::NAN),
            Cut::OnGpu | Cut::Greedy => (0, 1.0),
        };
        instance.launch(add::task::<1>(nap, factor, x, y, cut.mark(), mark))
    }

    fn sample(len: usize, mut sample: Sample<'_, Self>) -> Result<Sampled> {
        let (x, y) = (sample.input(len, |i| i as f32)?, sample.output(len, |_| 1.0)?);
        let mark = sample.input(1, |_| 0)?;
        sample.run(&Data { x, y, mark })
    }
}

/// Tunes only on request.
fn cached(folder: &Path) -> Builder {
    cpu(1).tuning(Tuning::Cached).cache_folder(folder)
}

fn temporary() -> tempfile::TempDir {
    tempfile::Builder::new().prefix("cache folder ").tempdir().unwrap()
}
