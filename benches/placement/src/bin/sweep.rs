//! `Place::Any` beside the CPU alone and the GPU alone: `sweep all`, or `sweep heat size=512`.

use atmi_placement_benches::{examples, sweep};

fn main() -> anyhow::Result<()> {
    sweep::main(&examples::ALL)
}
