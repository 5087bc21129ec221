//! The task of each cut.

use super::cost::Plan;
use super::cut::{self, Cut, Tiled, VECTOR_BYTES};
use super::kernels::{self, adding, gemm_pack, overwriting};
use super::operands::{Matrix, Operands};
use crate::Real;
use atmi::Result;
use atmi::family::{Instance, Launched, Tiling};
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

/// See `Meeting` in common.cuh.
static TAG: LazyLock<u64> = LazyLock::new(|| (RandomState::new().hash_one(0) | 1) << 16);

#[inline]
pub fn launch<T: Real>(
    cut: Cut,
    operands: &Operands<'_, T>,
    instance: Instance<'_>,
) -> Result<Launched> {
    operands.check()?;
    let Operands { alpha, ref a, ref b, beta, ref c, .. } = *operands;
    match cut {
        Cut::Cpu | Cut::Cublas if beta == T::from(0.0) => {
            instance.launch(overwriting::gemm::task(alpha, a, b, beta, c))
        }
        Cut::Cpu | Cut::Cublas => instance.launch(adding::gemm::task(alpha, a, b, beta, c)),
        _ if operands.are_turned() => {
            ours(cut, operands, [&b.transposed(), &a.transposed(), &c.transposed()], instance)
        }
        _ => ours(cut, operands, [a, b, c], instance),
    }
}

/// The matrices are turned as the operands' shape is.
fn ours<T: Real>(
    cut: Cut,
    operands: &Operands<'_, T>,
    [a, b, c]: [&Matrix<'_, T>; 3],
    instance: Instance<'_>,
) -> Result<Launched> {
    let (shape, alpha, beta) = (operands.shape(), operands.alpha, operands.beta);
    let plan = Plan::new::<T>(cut, shape, &instance.device()).expect("the cut is no library");
    let (tile, packs) = match cut {
        Cut::Tiled(Tiled { tile, packs, .. }) => (Some(tile), packs),
        _ => (None, false),
    };
    let packed_a = shape.a.is_packed(packs).then(|| pack(a, &instance)).transpose()?;
    let packed_b =
        shape.b.is_packed(packs).then(|| pack(&b.transposed(), &instance)).transpose()?;
    let packed_b = packed_b.map(|packed| packed.transposed());
    let (a, b) = (packed_a.as_ref().unwrap_or(a), packed_b.as_ref().unwrap_or(b));
    let flags =
        [shape.a.is_along_outer(packs), shape.b.is_along_outer(packs), plan.are_columns_fastest()];
    let flags = flags.into_iter().rev().fold(0, |flags, bit| flags << 1 | u32::from(bit));

    macro_rules! launch {
        ($kernel:ident $(, $name:expr)?) => {
            match shape.adds {
                true => launch!(@ adding::$kernel::task $(, $name)?),
                false => launch!(@ overwriting::$kernel::task $(, $name)?),
            }
        };
        (@ $task:path $(, $name:expr)?) => {{
            let task = $task(alpha, a, b, beta, c, flags, *TAG)$(.using($name))?;
            instance.launch(task.tiled(plan.tiling()).workspace(plan.scratch_bytes::<T>()))
        }};
    }
    match tile {
        Some(cut::LARGE) if size_of::<T>() == size_of::<f32>() => launch!(gemm_large),
        _ => launch!(gemm_generated, kernels::name(tile)),
    }
}

/// The same matrix in column order, with aligned columns.
fn pack<T: Real>(matrix: &Matrix<'_, T>, instance: &Instance<'_>) -> Result<Matrix<'static, T>> {
    instance.packed(matrix, (), |instance| {
        let [rows, columns] = matrix.extents();
        let padded = rows.next_multiple_of(VECTOR_BYTES / size_of::<T>());
        let copy = instance.runtime().zeroed(padded * columns)?;
        let tiling = Tiling::new(padded.div_ceil(32) * columns.div_ceil(32), 1, 256);
        let launched =
            instance.launch(gemm_pack::task(matrix, &copy, padded as i32).tiled(tiling))?;
        Ok((copy.strided([rows, columns], [1, padded.max(1)])?, launched))
    })
}
