//! Timing the instances of one product by the host's clock, apart from the tuner.

use super::GPU;
use crate::gemm::{Shape, numbers};
use crate::report::{Figures, timed};
use anyhow::Result;
use atmi::family::FamilyLaunch;
use atmi::{Buffer, Matrix, Order, Runtime};
use atmi_blas::{Cut, Product, Real, gemm};

/// Seconds. A rough timing only finds the contenders.
const ROUGH_BATCH: f64 = 1e-3;
const BATCH: f64 = 4e-3;
/// A contender's rough time is within this factor of the least.
const CONTENDS: f64 = 1.25;

pub struct Problem<T> {
    shape: Shape,
    buffers: [Buffer<T>; 3],
    matrices: [Matrix<T>; 3],
}

impl<T: Real> Problem<T> {
    pub fn new(rt: &Runtime, sizes: [usize; 3], transpose: &str) -> Result<Self> {
        Self::of(sizes, transpose, |seed, len| Ok(rt.buffer(numbers(seed, len))))
    }

    /// For when only its shape matters.
    pub fn unfilled(rt: &Runtime, sizes: [usize; 3], transpose: &str) -> Result<Self> {
        Self::of(sizes, transpose, |_, len| rt.zeroed(len))
    }

    fn of(
        [m, n, k]: [usize; 3],
        transpose: &str,
        buffer: impl Fn(u64, usize) -> atmi::Result<Buffer<T>>,
    ) -> Result<Self> {
        let shape = Shape { m, n, k, transposed: ['a', 'b'].map(|name| transpose.contains(name)) };
        let ([a, b, c], [left, right]) =
            ([buffer(1, m * k)?, buffer(2, k * n)?, buffer(3, m * n)?], shape.orders());
        let matrices =
            [a.matrix(m, k, left)?, b.matrix(k, n, right)?, c.matrix(m, n, Order::ColumnMajor)?];
        Ok(Problem { shape, buffers: [a, b, c], matrices })
    }

    pub fn task(&self) -> FamilyLaunch<'_, Product<T>> {
        let [a, b, c] = &self.matrices;
        gemm::task(1.0.into(), a, b, 0.0.into(), c).on(GPU)
    }

    pub fn check(&self, rt: &Runtime, cut: Cut) -> Result<()> {
        let [a, b, c] = &self.buffers;
        c.fill(f32::NAN.into()).on(GPU).launch(rt)?;
        self.task().pin(cut).launch(rt)?;
        self.shape.check(&a.read()?, &b.read()?, &mut c.write()?).map(drop)
    }

    /// The seconds of one launch of a series.
    fn time(&self, rt: &Runtime, cut: Cut, launches: usize) -> Result<f64> {
        let launch = || self.task().pin(cut).launch(rt);
        let time = timed(|| {
            (1..launches).try_for_each(|_| launch().map(drop))?;
            Ok(launch()?.wait()?)
        })?;
        Ok(time.as_secs_f64() / launches as f64)
    }

    /// How many launches take that long.
    fn launches(&self, rt: &Runtime, cut: Cut, seconds: f64) -> Result<usize> {
        self.time(rt, cut, 1)?;
        Ok((seconds / self.time(rt, cut, 2)?).ceil() as usize)
    }

    /// Times every instance, and gives those that could be the best. One that packs is left out,
    /// since here its inputs never change, so that it would not pay for its packing.
    pub fn contenders(&self, rt: &Runtime) -> Result<Vec<Cut>> {
        let mut times = Vec::new();
        for cut in self.task().cuts(rt)? {
            if !matches!(cut, Cut::Tiled(tiled) if tiled.packs) {
                times.push((cut, self.time(rt, cut, self.launches(rt, cut, ROUGH_BATCH)?)?));
            }
        }
        let least = times.iter().map(|it| it.1).fold(f64::MAX, f64::min);
        Ok(times.into_iter().filter(|it| it.1 <= least * CONTENDS).map(|it| it.0).collect())
    }

    /// The median of each cut's times. A cut that is listed twice is timed once.
    pub fn time_in_turn(&self, rt: &Runtime, cuts: &[Cut], rounds: usize) -> Result<Vec<f64>> {
        let mut series = Vec::<(Cut, usize, Vec<f64>)>::new();
        for &cut in cuts {
            if series.iter().all(|it| it.0 != cut) {
                series.push((cut, self.launches(rt, cut, BATCH)?.max(4), Vec::new()));
            }
        }
        for _ in 0..rounds {
            for (cut, launches, times) in &mut series {
                times.push(self.time(rt, *cut, *launches)?);
            }
        }
        let times = |cut: &Cut| {
            series.iter().filter(|it| it.0 == *cut).flat_map(|it| it.2.clone()).collect::<Vec<_>>()
        };
        Ok(cuts.iter().map(|cut| Figures::new(times(cut)).median()).collect())
    }
}
