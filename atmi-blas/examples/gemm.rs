//! Multiplies two matrices on each device, checks the result, and prints the speed of each
//! candidate that the tuner has timed. A second run starts tuned.

use anyhow::{Result, ensure};
use atmi::family::{Candidate, Outcome};
use atmi::{Matrix, Order, Runtime};
use atmi_blas::{Cut, Real, gemm};
use clap::Parser;

/// c = a b, for an a of m x k and a b of k x n.
#[derive(Parser)]
struct Options {
    #[arg(default_value_t = 1024)]
    m: usize,
    /// The default is m
    n: Option<usize>,
    /// The default is m
    k: Option<usize>,
    /// Use f64 in place of f32
    #[arg(long)]
    f64: bool,
}

fn main() -> Result<()> {
    let Options { m, n, k, f64 } = Options::parse();
    let sizes = [m, n.unwrap_or(m), k.unwrap_or(m)];
    if f64 { run::<f64>(sizes) } else { run::<f32>(sizes) }
}

/// Small integers, whose sums are exact.
fn element(i: usize, j: usize) -> f32 {
    ((i * 7 + j * 3 + i * j / 5) % 5) as f32 - 2.0
}

/// One in column order, of those elements.
pub fn matrix<T: Real>(rt: &Runtime, rows: usize, columns: usize) -> Result<Matrix<T>> {
    let buffer = rt.zeroed(rows.saturating_mul(columns))?;
    for (index, at) in buffer.write()?.iter_mut().enumerate() {
        *at = element(index % rows, index / rows).into();
    }
    Ok(buffer.matrix(rows, columns, Order::ColumnMajor)?)
}

fn run<T: Real>([m, n, k]: [usize; 3]) -> Result<()> {
    let rt = Runtime::new()?;
    let (a, b, c) = (matrix::<T>(&rt, m, k)?, matrix(&rt, k, n)?, matrix(&rt, m, n)?);
    let product = || gemm::task(1.0.into(), &a, &b, 0.0.into(), &c);
    for start in product().choices(&rt)? {
        let (place, how) = (start.place, if start.is_tuned { "tuned" } else { "untuned" });
        println!("{m} x {n} x {k} on {place} starts {how}, with: {:?}", start.cut);
        for candidate in product().on(place).tune(&rt)? {
            print(&candidate, 2.0 * m as f64 * n as f64 * k as f64);
        }
        c.fill(f32::NAN.into()).launch(&rt)?;
        product().on(place).launch(&rt)?;
        check(&c, k)?;
        println!("The product is right, with: {:?}\n", product().on(place).choices(&rt)?[0].cut);
    }
    Ok(())
}

fn print(Candidate { cut, outcome, .. }: &Candidate<Cut>, operations: f64) {
    match outcome {
        Outcome::Timed(time) => {
            let speed = operations / time.as_secs_f64() / 1e9;
            println!("{speed:10.1} GFLOP/s {time:>10.1?}  {cut:?}");
        }
        Outcome::Rejected(why) => println!("{:>29}  {cut:?}: {why}", "rejected"),
        Outcome::NotTried => println!("{:>29}  {cut:?}", "out of time"),
    }
}

/// Compares `c x` with `a (b x)`, which takes far fewer steps than the product.
pub fn check<T: Real>(c: &Matrix<T>, k: usize) -> Result<()> {
    let (c, x) = (c.read()?, |j: usize| (j % 11 + 1) as f64);
    let times_x = |row: &dyn Fn(usize) -> f64| (0..c.columns()).map(|j| row(j) * x(j)).sum::<f64>();
    let bx = Vec::from_iter((0..k).map(|p| times_x(&|j| element(p, j).into())));
    for i in 0..c.rows() {
        let expected: f64 = (0..k).map(|p| f64::from(element(i, p)) * bx[p]).sum();
        ensure!(times_x(&|j| c[(i, j)].into()) == expected, "row {i} of the product is wrong");
    }
    Ok(())
}
