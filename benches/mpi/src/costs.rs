//! What a launch, a message and a wait cost: the inputs of the model of scaling.

use crate::options::Options;
use crate::report::timed;
use anyhow::{Result, ensure};
use atmi::Buffer;
use atmi_mpi::{Cluster, Layout};
use std::time::Duration;

/// Fewer than the steps between two routine checks, which would make ranks wait for each other.
const LAUNCHES: u64 = 20_000;

#[atmi::kernel(cpu)]
fn count(_a: &u64, _b: &u64, total: &mut u64) {
    *total += 1;
}

#[atmi::kernel(cpu)]
fn pass_on(from: &[u64], to: &mut [u64]) {
    to[0] = from[0] + 1;
}

fn on(rt: &Cluster, rank: usize, len: usize) -> Result<Buffer<u64>> {
    Ok(rt.distributed(len, &Layout::on(rank))?)
}

/// The time that rank 0 spends in launches of tasks that have three buffers on `owner`.
fn launches(rt: &Cluster, owner: usize) -> Result<Duration> {
    let (a, b, total) = (on(rt, owner, 1)?, on(rt, owner, 1)?, on(rt, owner, 1)?);
    rt.wait_all()?;
    let time =
        timed(|| (0..LAUNCHES).try_for_each(|_| Ok(count::launch(rt, &a, &b, &total).map(drop)?)))?;
    ensure!(total.read()?[0] == LAUNCHES, "a task was lost");
    Ok(time)
}

/// Tasks on ranks 0 and 1 in turn, each of which needs the whole buffer of the one before.
/// There are as many such chains as `pairs`.
fn hops(rt: &Cluster, pairs: &[[Buffer<u64>; 2]], hops: u64) -> Result<Duration> {
    let last = pairs[pairs.len() - 1][0].slice(..1);
    let before = last.read()?[0];
    rt.wait_all()?;
    let time = timed(|| {
        for hop in 0..hops as usize {
            for pair in pairs {
                pass_on::launch(rt, &pair[hop % 2], &pair[1 - hop % 2])?;
            }
        }
        Ok(rt.wait_all()?)
    })?;
    ensure!(last.read()?[0] == before + hops, "a message was lost");
    Ok(time)
}

/// Prints each cost. It needs two ranks or more.
pub fn measure(options: &Options) -> Result<()> {
    let rt = &crate::cluster(options)?;
    ensure!(rt.ranks() >= 2, "`costs` needs two ranks or more");
    let case = |name: &str, times: u64, run: &dyn Fn() -> Result<Duration>| -> Result<()> {
        let figures = crate::repeat(options, || Ok(run()?.as_nanos() as f64 / times as f64))?;
        crate::line_of(rt, name, &figures, "ns");
        Ok(())
    };
    case("launch/elsewhere", LAUNCHES, &|| launches(rt, 1))?;
    case("launch/here", LAUNCHES, &|| launches(rt, 0))?;
    let pairs = |count, len| (0..count).map(move |_| Ok([on(rt, 0, len)?, on(rt, 1, len)?]));
    for (name, count, len, each) in
        [("hop/8", 1, 1, 2000), ("hop/2097152", 1, 1 << 18, 40), ("stream/8", 256, 1, 16)]
    {
        let pairs = pairs(count, len).collect::<Result<Vec<_>>>()?;
        case(name, count * each, &|| hops(rt, &pairs, each))?;
    }
    case("wait_all", 200, &|| timed(|| Ok((0..200).try_for_each(|_| rt.wait_all())?)))
}
