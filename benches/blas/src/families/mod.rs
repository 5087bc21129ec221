//! How well families choose, and what the choice costs.

mod launch;
mod product;

pub use launch::choosing;

use crate::options::Options;
use anyhow::{Context, Result, ensure};
use atmi::family::Tuning;
use atmi::{Place, Runtime};
use atmi_blas::{Cut, Real, Tiled};
use product::Problem;

const GPU: Place = Place::Gpu(0);

/// m, n, k, and which of `a` and `b` are transposed. Ten are fat, and ten are skinny.
const SHAPES: [([usize; 3], &str); 20] = [
    ([120, 120, 120], ""),
    ([333, 451, 999], ""),
    ([700, 700, 700], ""),
    ([1400, 1900, 600], ""),
    ([901, 1801, 1301], "b"),
    ([1800, 1000, 3500], "a"),
    ([2500, 2500, 180], ""),
    ([5000, 700, 900], ""),
    ([3000, 3000, 3000], ""),
    ([6000, 3000, 40], "b"),
    ([7000, 24, 3000], ""),
    ([20, 5600, 2800], ""),
    ([10000, 60, 500], ""),
    ([90, 90, 20000], ""),
    ([48, 180, 30000], "a"),
    ([15000, 10, 1400], ""),
    ([3500, 110, 3500], "b"),
    ([230, 7600, 230], ""),
    ([6000, 1, 5000], ""),
    ([2900, 1, 11000], "a"),
];

/// One product on the GPU: cuBLAS, our fastest kernel, and our fastest that needs no NVRTC.
/// Ours pack nothing, since here they would do so only once.
pub fn gpu_gemm(options: &Options) -> Result<()> {
    let size = options.number("size", 4096, 1..=1 << 16)?;
    match options.text("bits").unwrap_or("32") {
        "32" => gpu_gemm_for::<f32>(size),
        "64" => gpu_gemm_for::<f64>(size),
        _ => anyhow::bail!("bits must be 32 or 64"),
    }
}

fn gpu_gemm_for<T: Real>(size: usize) -> Result<()> {
    let rt = Runtime::new()?;
    let problem = Problem::<T>::new(&rt, [size; 3], "")?;
    let ranking = problem.task().tune(&rt)?;
    let fastest = |is_built_in: bool| {
        let suits = |cut: &Cut| matches!(cut, Cut::Tiled(Tiled { is_built_in: it, packs: false, .. }) if *it == is_built_in);
        ranking
            .iter()
            .map(|candidate| candidate.cut)
            .find(suits)
            .context("the tuner has no such cut")
    };
    let cuts = [Cut::Cublas, fastest(false)?, fastest(true)?];
    let times = problem.time_in_turn(&rt, &cuts, 7)?;
    println!("cut\tGFLOP/s\tshare of cuBLAS's speed");
    for (cut, time) in cuts.into_iter().zip(&times) {
        problem.check(&rt, cut)?;
        println!(
            "{cut:?}\t{:.0}\t{:.3}",
            2.0 * (size as f64).powi(3) / time / 1e9,
            times[0] / time
        );
    }
    Ok(())
}

/// For each shape, the time of the chosen instance over that of the best. With `tuned=smaller`,
/// the tuner sees only a shape that is 6% smaller along each axis.
pub fn choices(options: &Options) -> Result<()> {
    let is_same = options.text("tuned") != Some("smaller");
    let (rt, untuned) = (Runtime::new()?, Runtime::builder().tuning(Tuning::Off).build()?);
    let mut worst = 1f64;
    println!("shape\tchosen/best\tuntuned/best\tbest in µs\tchosen\tbest");
    for (sizes, transpose) in SHAPES {
        let other = sizes.map(|size| if is_same { size } else { size - size * 6 / 400 * 4 });
        Problem::<f32>::unfilled(&rt, other, transpose)?.task().tune(&rt)?;
        let default =
            Problem::<f32>::unfilled(&untuned, sizes, transpose)?.task().choices(&untuned)?[0].cut;
        let problem = Problem::<f32>::new(&rt, sizes, transpose)?;
        let chosen = problem.task().choices(&rt)?[0];
        ensure!(chosen.is_tuned, "{sizes:?} is not in the class of {other:?}");

        let mut cuts = vec![chosen.cut, default];
        cuts.extend(problem.contenders(&rt)?);
        let times = problem.time_in_turn(&rt, &cuts, 5)?;
        let (best, least) =
            cuts.iter().zip(&times).min_by(|a, b| a.1.total_cmp(b.1)).context("no cut")?;
        problem.check(&rt, chosen.cut)?;
        worst = worst.max(times[0] / least);
        let ([m, n, k], ratios) = (sizes, [times[0] / least, times[1] / least]);
        println!(
            "{m}x{n}x{k} {transpose}\t{:.3}\t{:.3}\t{:.1}\t{:?}\t{best:?}",
            ratios[0],
            ratios[1],
            least * 1e6,
            chosen.cut
        );
    }
    println!("worst\t{worst:.3}");
    Ok(())
}
