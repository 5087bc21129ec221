//! One product on the CPU, with `atmi-blas` and with OpenBLAS.

use crate::openblas::{Gemm, OpenBlas, by};
use crate::options::Options;
use crate::rate::Rate;
use crate::report::{Run, timed};
use crate::{hash, unit};
use anyhow::{Context, Result, bail, ensure};
use atmi::{Order, Place, Runtime};
use atmi_blas::Real;

/// Elements of the result that are compared with a plain sum.
const SAMPLES: u64 = 16;

/// Measures the type that `bits` names.
pub fn measure(options: &Options) -> Result<()> {
    match options.text("bits").unwrap_or("64") {
        "32" => measure_for::<f32>(options, "sgemm_"),
        "64" => measure_for::<f64>(options, "dgemm_"),
        _ => bail!("bits must be 32 or 64"),
    }
}

/// `c = a b`, all in column order. `a` is `m` by `k`, and `b` is `k` by `n`.
pub(crate) struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
    /// Whether `a` and `b` are stored as their transposes.
    pub transposed: [bool; 2],
}

impl Shape {
    /// Of `a` and `b`.
    pub fn orders(&self) -> [Order; 2] {
        self.transposed.map(|is| if is { Order::RowMajor } else { Order::ColumnMajor })
    }

    /// The elements are small whole numbers, so every order of adding gives the same bits.
    pub fn check<T: Real>(&self, a: &[T], b: &[T], c: &mut [T]) -> Result<u64> {
        let Shape { m, n, k, transposed } = *self;
        (0..SAMPLES).try_fold(0, |checksum, sample| {
            let index = hash::random(3, sample) as usize % c.len();
            let (i, j) = (index % m, index / m);
            let a = |l| a[if transposed[0] { l + i * k } else { i + l * m }];
            let b = |l| b[if transposed[1] { j + l * n } else { l + j * k }];
            let expected: f64 = (0..k).map(|l| a(l).into() * b(l).into()).sum();
            let got: f64 = std::mem::replace(&mut c[index], f32::NAN.into()).into();
            ensure!(got == expected, "element ({i}, {j}) is {got}, not {expected}");
            Ok(hash::fold(checksum, got as u64))
        })
    }
}

/// Small whole ones.
pub(crate) fn numbers<T: Real>(seed: u64, len: usize) -> Vec<T> {
    let number = |index| T::from((unit(hash::random(seed, index)) * 4.0).round() as f32);
    (0..len as u64).map(number).collect()
}

fn measure_for<T: Real>(options: &Options, symbol: &str) -> Result<()> {
    let size = options.number("size", 1024, 1..=1 << 20)?;
    let [m, n, k] = ["m", "n", "k"].map(|key| options.number(key, size, 1..=1 << 20));
    let (m, n, k) = (m?, n?, k?);
    let transpose = options.text("transpose").unwrap_or("none");
    ensure!(["none", "a", "b", "ab"].contains(&transpose), "transpose must be a, b or ab");
    let shape = Shape { m, n, k, transposed: ['a', 'b'].map(|name| transpose.contains(name)) };

    let rt = Runtime::new()?;
    let numbers = |seed, len| rt.buffer(numbers::<T>(seed, len));
    let (a, b, c) = (numbers(1, m * k), numbers(2, k * n), numbers(3, m * n));
    let [a_order, b_order] = shape.orders();
    let (left, right) = (a.matrix(m, k, a_order)?, b.matrix(k, n, b_order)?);
    let result = c.matrix(m, n, Order::ColumnMajor)?;
    let (one, zero, bits) = (T::from(1.0), T::from(0.0), 8 * size_of::<T>());
    let rate = Rate {
        peer: "atmi/gemm",
        threads: std::thread::available_parallelism()?.get(),
        parameters: &format!("m={m},n={n},k={k},bits={bits},transpose={transpose}"),
        operations: 2.0 * m as f64 * n as f64 * k as f64,
        kind: "none",
    };
    // Short products are timed in batches, so that neither the clock nor the check counts.
    let batch = (1e8 / rate.operations).ceil().min(1000.0);
    let rate = Rate { operations: rate.operations * batch, ..rate };
    let batch = 0..batch as usize;
    rate.measure(options, || {
        let product = || atmi_blas::gemm::task(one, &left, &right, zero, &result).on(Place::Cpu);
        let time = timed(|| {
            batch.clone().try_for_each(|_| product().launch(&rt).map(drop))?;
            Ok(rt.wait_all()?)
        })?;
        Ok(Run { time, checksum: shape.check(&a.read()?, &b.read()?, &mut c.write()?)? })
    })?;

    // Only now, since its idle threads spin.
    let Some(file) = options.text("openblas") else { return Ok(()) };
    // SAFETY: that is its type.
    let gemm: Gemm = unsafe { OpenBlas::load(file, rate.threads)?.get(symbol) }?;
    let (a, b, mut c) = (a.read()?, b.read()?, c.write()?);
    let [op_a, op_b] = shape.transposed.map(|is| by(if is { c"T" } else { c"N" }));
    let [lda, ldb] = [(left, a_order), (right, b_order)].map(|(it, order)| it.stride(order));
    let sizes = [m, n, k, lda.context("a has an order")?, ldb.context("b has an order")?]
        .map(|size| size as i32);
    let [m, n, k, lda, ldb] = sizes.each_ref().map(by);
    Rate { peer: "openblas/gemm", ..rate }.measure(options, || {
        let (one, zero, to) = (by(&one), by(&zero), c.as_mut_ptr().cast());
        // SAFETY: the matrices have those shapes.
        let product =
            |_| unsafe { gemm(op_a, op_b, m, n, k, one, by(&*a), lda, by(&*b), ldb, zero, to, m) };
        let time = timed(|| {
            batch.clone().for_each(product);
            Ok(())
        })?;
        Ok(Run { time, checksum: shape.check(&a, &b, &mut c)? })
    })
}
