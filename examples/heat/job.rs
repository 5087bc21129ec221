//! What to simulate and where to draw it, on one machine or on many.

use super::{physics, picture};
use anyhow::{Context, ensure};
use clap::builder::RangedU64ValueParser as InRange;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Job {
    /// Cells along each side
    #[arg(long, default_value_t = 1536, value_parser = InRange::<usize>::new().range(16..=32768))]
    pub size: usize,
    /// Time steps
    #[arg(long, default_value_t = 3000, value_parser = InRange::<usize>::new().range(2..=1 << 30))]
    pub steps: usize,
    /// The picture to write
    #[arg(long, default_value = "heat.png")]
    output: PathBuf,
}

impl Job {
    pub fn check_and_draw(&self, cells: &[f32]) -> anyhow::Result<()> {
        let Job { size, steps, ref output } = *self;
        ensure!(cells == physics::serial(size, steps), "the result differs from a serial run");
        println!("the result equals a serial run");
        picture::write(output, size, cells)
            .with_context(|| format!("cannot write {}", output.display()))?;
        println!("wrote {}", output.display());
        Ok(())
    }
}
