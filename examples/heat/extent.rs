//! The options that say how much is simulated.

use clap::builder::RangedU64ValueParser as InRange;

#[derive(clap::Args)]
pub struct Extent {
    /// Cells along each side
    #[arg(long, default_value_t = 1536, value_parser = InRange::<usize>::new().range(16..=32768))]
    pub size: usize,
    /// Time steps
    #[arg(long, default_value_t = 3000, value_parser = InRange::<usize>::new().range(2..=1 << 30))]
    pub steps: usize,
}
