//! The five flat graphs, as lists of tasks that know nothing of a runtime.

use super::{fold, grain_and_seed, random, work};
use crate::options::Options;
use crate::step::{Step, three_distinct};
use anyhow::{Result, bail};

pub use super::tasks::{Cell, Cells};

const MOST_TASKS: usize = 1 << 26;

/// A list of tasks over numbered cells.
pub struct Graph {
    /// The tasks, in launch order.
    pub steps: Vec<Step>,
    /// The parameters that made it, as `key=value,...`.
    pub parameters: String,
    pub(super) cells: u32,
    pub(super) grain: u32,
    seed: u64,
}

impl Graph {
    /// The graph that `options` names.
    pub fn new(options: &Options) -> Result<Self> {
        let (grain, seed) = grain_and_seed(options)?;
        let mut parameters = String::new();
        let mut parameter = |key: &str, default, allowed| -> Result<u32> {
            let value = options.number(key, default, allowed)?;
            parameters += &format!("{key}={value},");
            Ok(value as u32)
        };
        let (cells, steps) = match options.workload.as_str() {
            "independent" => {
                let size = parameter("size", 32768, 1..=MOST_TASKS)?;
                (size, (0..size).map(Step::Update).collect())
            }
            "chain" => {
                (1, vec![Step::Update(0); parameter("size", 32768, 1..=MOST_TASKS)? as usize])
            }
            "stencil" => {
                let size = parameter("size", 512, 1..=MOST_TASKS / 3)?;
                let width = parameter("width", 64, 3..=MOST_TASKS / size as usize)?;
                (2 * width, (0..size * width).map(|task| Step::stencil(task, width)).collect())
            }
            "wavefront" => {
                let side = parameter("size", 180, 1..=8192)? + 1;
                let inner = (side..side * side).filter(|cell| cell % side != 0);
                (
                    side * side,
                    inner.map(|cell| Step::Combine([cell - side, cell - 1], cell)).collect(),
                )
            }
            "random" => {
                let size = parameter("size", 32768, 1..=MOST_TASKS)?;
                let cells = parameter("data", 1024, 3..=MOST_TASKS)?;
                (cells, random_steps(size, cells, seed))
            }
            other => bail!(
                "`{other}` is not one of independent, chain, stencil, wavefront, random, fib, metg"
            ),
        };
        parameters += &format!("grain={grain},seed={seed}");
        Ok(Graph { steps, parameters, cells, grain, seed })
    }

    /// What the cells hold before the first task.
    pub fn initial(&self) -> impl Iterator<Item = u64> {
        (0..self.cells).map(|cell| random(self.seed, cell.into()))
    }

    /// The checksum of a plain loop over the tasks.
    pub fn serial_checksum(&self) -> u64 {
        let mut cells = Vec::from_iter(self.initial());
        for (task, step) in (0..).zip(&self.steps) {
            let (operands, output): (&[u32], u32) = match step {
                Step::Update(output) => (&[*output], *output),
                Step::Combine([a, b], output) => (&[*a, *b, *output], *output),
                Step::Overwrite(inputs, output) => (inputs, *output),
            };
            let hash = operands.iter().map(|&cell| cells[cell as usize]).fold(task, fold);
            cells[output as usize] = work(hash, self.grain);
        }
        cells.into_iter().fold(0, fold)
    }
}

fn random_steps(size: u32, cells: u32, seed: u64) -> Vec<Step> {
    let mut next = u64::from(cells);
    let mut draw = || {
        let high_half = random(seed, next) >> 32;
        next += 1;
        ((high_half * u64::from(cells)) >> 32) as u32
    };
    (0..size).map(|_| three_distinct(&mut draw)).map(|[a, b, c]| Step::Combine([a, b], c)).collect()
}
