//! Needleman-Wunsch alignment of two DNA sequences, as a wavefront of tiles on CPU and GPU.
//!
//! Only the edges of the score table are kept. A tile updates the edge that it shares with its
//! column of tiles, and the one that it shares with its row. So it follows the tile above it and
//! the tile to its left, and the tiles of each anti-diagonal run at the same time.

use atmi::{Place, Runtime};

const TILE: usize = 256;
/// The score of skipping a letter. Equal letters score 1, and unequal ones -1.
const GAP: i32 = -2;

/// Moves `top` from above the tile to its last row, and `left` from before it to its last column.
/// `left` starts one row higher, at the corner.
#[atmi::kernel(
    cpu,
    gpu = "score_tile",
    grid = TILE,
    group = TILE,
    requires = left.len() == down.len() + 1 && down.len() <= TILE
        && top.len() == across.len() && (1..=TILE).contains(&top.len())
)]
fn score_tile(
    gap: i32,
    down: &[u8],
    across: &[u8],
    left: &mut [i32],
    top: &mut [i32],
    #[len(down)] _rows: i32,
    #[len(across)] _columns: i32,
) {
    let mut corner = std::mem::replace(&mut left[0], top[top.len() - 1]);
    for (letter, score) in down.iter().zip(&mut left[1..]) {
        let mut diagonal = std::mem::replace(&mut corner, *score);
        for (other, up) in across.iter().zip(&mut *top) {
            let paired = diagonal + if letter == other { 1 } else { -1 };
            *score = paired.max(gap + (*score).max(*up));
            diagonal = std::mem::replace(up, *score);
        }
    }
}

/// The scores along the table's border, where only gaps are possible.
fn border(first: usize, count: usize) -> Vec<i32> {
    (first..first + count).map(|gaps| GAP * gaps as i32).collect()
}

/// The best score. The rows of tiles go to `places` in turn.
pub fn align(rt: &Runtime, places: &[Place], down: &[u8], across: &[u8]) -> atmi::Result<i32> {
    let columns = Vec::from_iter(across.chunks(TILE).enumerate().map(|(column, letters)| {
        (rt.buffer(letters.to_vec()), rt.buffer(border(column * TILE + 1, letters.len())))
    }));
    for (row, letters) in down.chunks(TILE).enumerate() {
        let left = rt.buffer(border(row * TILE, letters.len() + 1));
        let letters = rt.buffer(letters.to_vec());
        let place = places[row % places.len()];
        for (across, top) in &columns {
            score_tile::task(GAP, &letters, across, &left, top).on(place).launch(rt)?;
        }
    }
    let last_edge = columns[columns.len() - 1].1.read()?;
    Ok(last_edge[last_edge.len() - 1])
}

/// Two sequences and their best score, which is known: the second only lacks every hundredth letter.
pub fn sequences(letters: u64) -> (Vec<u8>, Vec<u8>, i32) {
    let first = Vec::from_iter((0..letters).map(|i| b"ACGT"[(i.pow(3) % 1009 % 4) as usize]));
    let second = Vec::from_iter(first.chunks(100).flat_map(|letters| &letters[1..]).copied());
    let best = second.len() as i32 + GAP * (first.len() - second.len()) as i32;
    (first, second, best)
}

fn main() -> anyhow::Result<()> {
    let (first, second, expected) = sequences(4000);
    let rt = Runtime::new()?;
    // Every other row of tiles goes to a GPU, if there is one. `Place::Any` would choose.
    let other = if rt.gpus().is_empty() { Place::Cpu } else { Place::Gpu(0) };
    let score = align(&rt, &[Place::Cpu, other], &first, &second)?;
    anyhow::ensure!(score == expected, "got {score}, but the best score is {expected}");

    let counts = rt.counts();
    println!("{} and {} letters align with score {score}", first.len(), second.len());
    println!("tiles on the CPU: {}, on GPUs: {}", counts.cpu, counts.gpus.iter().sum::<u64>());
    Ok(())
}
