//! The cost of a task on a tile, beside one on a flat slice: `views all size=4096`.

use anyhow::{Result, ensure};
use atmi::{MatrixMut, MatrixRef, Order::RowMajor};
use atmi_benches::hash::fold;
use atmi_benches::options::Options;
use atmi_benches::report::{Line, Run, timed};

const VARIANTS: [&str; 5] = ["slices", "tiles", "apart", "fresh", "halos"];
const WIDTH: usize = 32768;
const TILE: usize = 512;
const ACROSS: usize = WIDTH / TILE;
const TASKS: usize = 32768;

fn next(x: u8, y: u8) -> u8 {
    y.wrapping_mul(5).wrapping_add(x).wrapping_add(1)
}

#[atmi::kernel(cpu)]
fn on_slices(x: &[u8], y: &mut [u8]) {
    y[0] = next(x[0], y[0]);
}

/// `corner` is where the tile starts in `x`.
#[atmi::kernel(cpu)]
fn on_tiles(corner: [u8; 2], x: MatrixRef<u8>, mut y: MatrixMut<u8>) {
    y[(0, 0)] = next(x[corner.map(usize::from)], y[(0, 0)]);
}

/// Each task's tile, and the matrix that it writes. It reads that tile of the other.
fn tasks(count: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..TASKS).map(move |task| (task % count, task / count % 2))
}

fn checksum(corners: impl Iterator<Item = u8>) -> u64 {
    corners.map(u64::from).fold(0, fold)
}

fn measure(options: &Options, variant: &str, count: usize) -> Result<()> {
    let (rt, rows) = (options.runtime()?, count / ACROSS * TILE);
    // Only the pages that a task touches take up memory.
    let buffers = [rt.zeroed::<u8>(rows * WIDTH)?, rt.zeroed(rows * WIDTH)?];
    let (mut matrices, mut tiles, mut slices) = (Vec::new(), Vec::new(), Vec::new());
    for buffer in &buffers {
        let matrix = buffer.matrix(rows, WIDTH, RowMajor)?;
        slices.push(Vec::from_iter(buffer.chunks(TILE * TILE)));
        let grid = match variant {
            "apart" => rt.zeroed_tiles([rows, WIDTH], [TILE; 2], RowMajor, |_, _| true)?,
            _ => matrix.tiles(TILE, TILE),
        };
        tiles.push(Vec::from_iter(grid.iter().map(|(_, tile)| tile.clone())));
        matrices.push(matrix);
    }
    let view = |side: usize, at: usize, halo: usize| {
        let [down, across] = [(at / ACROSS, rows), (at % ACROSS, WIDTH)]
            .map(|(at, end)| (at * TILE).saturating_sub(halo)..((at + 1) * TILE + halo).min(end));
        matrices[side].view(down, across)
    };
    let halos = [0, 1].map(|side| Vec::from_iter((0..count).map(|at| view(side, at, 1))));
    let launch = |at: usize, to: usize| match variant {
        "slices" => on_slices::launch(&rt, &slices[1 - to][at], &slices[to][at]),
        "fresh" => on_tiles::launch(&rt, [0; 2], &view(1 - to, at, 0), &view(to, at, 0)),
        "halos" => {
            let corner = [at >= ACROSS, !at.is_multiple_of(ACROSS)].map(u8::from);
            on_tiles::launch(&rt, corner, &halos[1 - to][at], &tiles[to][at])
        }
        _ => on_tiles::launch(&rt, [0; 2], &tiles[1 - to][at], &tiles[to][at]),
    };
    // Gives a corner's value, and sets it to zero.
    let take = |side: usize, at: usize| -> atmi::Result<u8> {
        Ok(match variant {
            "slices" => std::mem::take(&mut slices[side][at].write()?[0]),
            _ => std::mem::take(&mut tiles[side][at].write()?[(0, 0)]),
        })
    };

    let mut serial = [vec![0; count], vec![0; count]];
    tasks(count).for_each(|(at, to)| serial[to][at] = next(serial[1 - to][at], serial[to][at]));
    let line = Line {
        peer: &format!("atmi/{variant}"),
        parameters: &format!("size={count}"),
        unit: "ns/task",
        divisor: TASKS as f64,
        kind: "inferred",
        checksum: checksum(serial.concat().into_iter()),
    };
    line.measure(options, || {
        let time = timed(|| {
            tasks(count).try_for_each(|(at, to)| launch(at, to).map(drop))?;
            Ok(rt.wait_all()?)
        })?;
        let corners = (0..2 * count).map(|at| take(at / count, at % count));
        Ok(Run { time, checksum: checksum(corners.collect::<Result<Vec<_>, _>>()?.into_iter()) })
    })
}

fn main() -> Result<()> {
    let options = Options::parse(std::env::args().skip(1), &["threads", "size", "reps", "ms"])?;
    let count = options.number("size", 4096, ACROSS..=TASKS / 2)?.next_multiple_of(ACROSS);
    let is_wanted = |variant: &&str| [*variant, "all"].contains(&options.workload.as_str());
    ensure!(VARIANTS.iter().any(is_wanted), "the workloads are `all` and {VARIANTS:?}");
    VARIANTS.into_iter().filter(is_wanted).try_for_each(|it| measure(&options, it, count))
}
