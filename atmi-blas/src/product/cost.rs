//! How a cut lays a product over a GPU, and roughly what that costs.

use super::cut::{Cut, Tiled, VECTOR_BYTES, VECTOR_THREADS};
use super::operands::ProductShape;
use atmi::family::{Device, Estimate, Tiling};

/// The last work-group adds up the parts alone.
const MOST_SPLITS: usize = 128;
/// Along a grid's y, on NVIDIA GPUs.
const MOST_GROUPS: usize = 65_535;

/// Of one multiprocessor in one cycle: multiplications of 4-byte elements, bytes from device
/// memory, and bytes from the cache.
const MULTIPLICATIONS: f64 = 128.0;
const MEMORY_BYTES: f64 = 12.0;
const CACHE_BYTES: f64 = 64.0;
/// Cycles that any launch takes, and those for the work-groups of a split to meet.
const LAUNCH: f64 = 6_000.0;
const MEETING: f64 = 3_000.0;

/// cuBLAS takes the host longer to call than products of fewer multiplications times bytes take,
/// and its tiles for `f32` are too wide for results with a side up to this.
const SMALL_WORK: usize = 1 << 29;
const SKINNY: usize = 32;

/// The work-groups of one of our kernels.
pub struct Plan {
    /// The rows and columns of the result that one makes.
    pub block: [usize; 2],
    /// Along the rows, the columns and the inner dimension.
    pub groups: [usize; 3],
    group: [usize; 2],
    /// The steps that one takes at a time.
    granule: usize,
}

impl Plan {
    /// None for a library.
    pub fn new<T>(cut: Cut, shape: ProductShape, device: &Device<'_>) -> Option<Plan> {
        let width = VECTOR_BYTES / size_of::<T>();
        let (block, group, granule, fill) = match cut {
            Cut::Cpu | Cut::Cublas => return None,
            Cut::Tiled(Tiled { tile, fill, .. }) => {
                let ([rows, columns, steps], _) = tile.sizes();
                ([rows, columns], [tile.threads(), 1], steps, fill)
            }
            Cut::Vector { lanes, fill } => {
                let (along, lines) = (lanes * width, VECTOR_THREADS / lanes);
                let (rows, steps) =
                    if shape.a.is_along_outer(false) { (along, lines) } else { (lines, along) };
                ([rows, 1], [lanes, lines], steps, fill)
            }
        };
        let (down, across) = (shape.m.div_ceil(block[0]), shape.n.div_ceil(block[1]));
        let wanted = fill.saturating_mul(device.compute_units) / (down * across).max(1);
        let splits = wanted.min(shape.k / (4 * granule).max(32)).clamp(1, MOST_SPLITS);
        Some(Plan { block, groups: [down, across, splits], group, granule })
    }

    /// Neighbouring groups then share the larger operand's blocks, which the cache still holds.
    pub fn are_columns_fastest(&self) -> bool {
        let [down, across, _] = self.groups;
        self.block[1] > 1 && down <= MOST_GROUPS && (across < down || across > MOST_GROUPS)
    }

    pub fn tiling(&self) -> Tiling {
        Tiling::new(self.groups, 1, self.group).fastest(self.are_columns_fastest().into())
    }

    /// A counter for each tile, and then each group's sums. See `Meeting` in common.cuh.
    pub fn scratch_bytes<T>(&self) -> usize {
        let ([down, across, splits], [rows, columns]) = (self.groups, self.block);
        let sums = down * across * splits * rows * columns * size_of::<T>();
        if splits > 1 { (down * across).div_ceil(2) * 16 + sums } else { 0 }
    }
}

pub fn estimate<T>(cut: Cut, shape: ProductShape, device: &Device<'_>) -> Estimate {
    let splits = |cut| Plan::new::<T>(cut, shape, device).map(|plan| plan.groups[2]);
    let ProductShape { m, n, k, .. } = shape;
    let is_small = (m * n).saturating_mul(k.saturating_mul(size_of::<T>())) < SMALL_WORK && n > 1;
    let is_skinny = (2..=SKINNY).contains(&m.min(n)) && size_of::<T>() == size_of::<f32>();
    let with_less_fill = match cut {
        Cut::Cublas if is_small || is_skinny => return Estimate::Average,
        Cut::Cublas => return Estimate::Best,
        Cut::Cpu => return Estimate::Average,
        Cut::Tiled(Tiled { fill: 0, .. }) | Cut::Vector { fill: 0, .. } => None,
        Cut::Tiled(tiled) => Some(Cut::Tiled(Tiled { fill: tiled.fill / 2, ..tiled })),
        Cut::Vector { lanes, fill } => Some(Cut::Vector { lanes, fill: fill / 4 }),
    };
    match cut {
        _ if with_less_fill.is_some_and(|other| splits(other) == splits(cut)) => {
            Estimate::Unsupported
        }
        Cut::Tiled(_) if shape.n == 1 => Estimate::Poor,
        Cut::Tiled(Tiled { packs: true, .. }) => Estimate::Average,
        _ => Estimate::Good,
    }
}

/// The figures are those of an H100. Other GPUs differ mostly by factors, which the tuner measures.
pub fn cycles<T>(cut: Cut, shape: ProductShape, device: &Device<'_>) -> f64 {
    let ([m, n, k], size) =
        ([shape.m, shape.n, shape.k].map(|it| it as f64), size_of::<T>() as f64);
    let (units, rate) = (device.compute_units.max(1), MULTIPLICATIONS * 4.0 / size);
    let bytes = (m * k + k * n + m * n * if shape.adds { 2.0 } else { 1.0 }) * size;
    let memory = bytes / MEMORY_BYTES / units as f64;
    let Some(plan) = Plan::new::<T>(cut, shape, device) else {
        return LAUNCH + blend(m * n * k / (0.8 * rate * units as f64), memory);
    };
    let ([down, across, splits], area) = (plan.groups, (plan.block[0] * plan.block[1]) as f64);
    let steps = shape.k.div_ceil(splits).next_multiple_of(plan.granule) as f64;
    // The cycles of one step: as a group's share of a busy multiprocessor, and for a group alone.
    let (shared, alone, resident, steps) = match cut {
        Cut::Tiled(Tiled { tile, .. }) => {
            let own = f64::from(tile.thread[0]) * f64::from(tile.thread[1]);
            let efficiency = 0.82 * own / (own + 8.0);
            let alone = 1.25 * own + 400.0 / plan.granule as f64;
            (area / rate / efficiency, alone, tile.resident.into(), steps + 16.0)
        }
        _ => (
            area * size / CACHE_BYTES,
            250.0 / plan.granule as f64,
            8,
            steps + 4.0 * plan.granule as f64,
        ),
    };
    let groups = (down * across * splits).div_ceil(units);
    let wave = |groups: usize| {
        if groups == 0 { 0.0 } else { steps * blend(groups as f64 * shared, alone) }
    };
    let waves = (groups / resident) as f64 * wave(resident) + wave(groups % resident);
    let meeting = MEETING + splits as f64 * (area * size / CACHE_BYTES).max(150.0);
    LAUNCH + blend(waves, memory) + if splits > 1 { meeting } else { 0.0 }
}

/// The time of two things that overlap, but not perfectly.
fn blend(a: f64, b: f64) -> f64 {
    (a.powi(4) + b.powi(4)).sqrt().sqrt()
}
