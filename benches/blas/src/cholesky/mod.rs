//! Tiled Cholesky in `f64`.

mod foreign;
mod problem;

use crate::options::Options;
use crate::rate::Rate;
use crate::report::{Run, repeat, timed};
use anyhow::Result;
use atmi::{Place, Runtime};
use problem::{Formula, Problem, Source};

fn formula(options: &Options, source: Source, size: usize, tile: usize) -> Result<Formula> {
    let size = options.number("size", size, 1..=1 << 17)?;
    Ok(Formula { source, size, tile: options.number("tile", tile, size.div_ceil(1024)..=size)? })
}

/// With the kernels of `atmi-blas`, or with those of the library that `openblas` names.
pub fn on_cpu(options: &Options) -> Result<()> {
    let seed = options.number("seed", 1, 0..=usize::MAX)? as u64;
    let formula @ Formula { size, tile, .. } = formula(options, Source::Cpu(seed), 2048, 128)?;
    let kernels = options.text("openblas").map(|file| foreign::Kernels::load(file, tile));
    let kernels = kernels.transpose()?;
    let rt = options.runtime()?;
    let problem = Problem::new(&rt, formula)?;
    let (tiles, cpu) = (problem.tiles()?, rt.task_group(Place::Cpu));
    let rate = Rate {
        peer: if kernels.is_some() { "atmi/openblas" } else { "atmi/faer" },
        threads: options.threads()?,
        parameters: &format!("size={size},tile={tile},seed={seed}"),
        operations: (size as f64).powi(3) / 3.0,
        kind: "inferred",
    };
    rate.measure(options, || {
        // On this thread alone, as the peers do, so that no worker's cache is warmer.
        for (i, j) in problem.positions() {
            problem::generate(formula, (i, j), &mut problem.at(i, j).overwrite()?);
        }
        let time = timed(|| {
            match kernels {
                Some(kernels) => kernels.launch(&rt, problem.count(), |i, j| problem.at(i, j))?,
                None => drop(atmi_blas::cholesky(&cpu, &tiles)?),
            }
            Ok(rt.wait_all()?)
        })?;
        problem.check(1e-13)?;
        Ok(Run { time, checksum: problem.checksum()? })
    })
}

/// On the first GPU, whose memory is limited to `percent` of the tiles' bytes if that is given.
pub fn on_gpu(options: &Options) -> Result<()> {
    let formula @ Formula { size, tile, .. } = formula(options, Source::Gpu, 8192, 512)?;
    let percent = options.number("percent", 100, 1..=100)?;
    let bytes = size * (size + tile) / 2 * size_of::<f64>();
    let rt = match percent {
        100 => Runtime::new()?,
        _ => Runtime::builder().gpu_memory_limit(bytes * percent / 100).build()?,
    };
    let problem = Problem::new(&rt, formula)?;
    let (tiles, gpu) = (problem.tiles()?, rt.task_group(Place::Gpu(0)));
    let mut by_columns = Vec::from_iter(problem.positions());
    by_columns.sort_by_key(|&(i, j)| (j, i));
    let run = || {
        problem.reset()?;
        for &(i, j) in &by_columns[..by_columns.len() * percent / 100] {
            problem.at(i, j).prefetch().launch(&gpu)?;
        }
        rt.wait_all()?;
        let time = timed(|| Ok(atmi_blas::cholesky(&gpu, &tiles)?.wait()?))?;
        problem.check(1e-12)?;
        Ok(time.as_secs_f64() * 1e3)
    };
    run()?;
    let figures = repeat(options, run)?;
    let (median, extremes, runs) = (figures.median(), figures.extremes(), figures.repeats());
    let program = if percent < 100 { format!("atmi-{percent}%") } else { "atmi".into() };
    println!("cholesky/{size}/{tile}\t{program}\tms\t{median:.2}\t{extremes}\t-\t-\t{runs}\tok");
    Ok(())
}
