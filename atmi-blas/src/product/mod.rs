//! `gemm` and `gemv`, which are one family: a vector is a matrix of one column.

mod cost;
mod cut;
mod instance;
mod kernels;
mod operands;
mod sample;

pub use cut::{Cut, Tile, Tiled};
pub use operands::{Operands, ProductShape, Vector};

use crate::{Real, cuda};
use atmi::family::{Device, Estimate, Family, Instance, Launched, Sample, Sampled, Source};
use atmi::{BackEnd, Result};
use operands::Layout;
use std::marker::PhantomData;

/// The kernels count rows and columns in an `int`, and go up to a block past the end.
const MOST_EXTENT: usize = (1 << 31) - (1 << 16);

/// The family of `c = alpha a b + beta c`, which [`gemm`](crate::gemm) and [`gemv`](crate::gemv)
/// launch.
pub struct Product<T>(PhantomData<T>);

impl<T: Real> Family for Product<T> {
    const NAME: &'static str = "gemm";
    const CODE: &'static [&'static str] = &[
        kernels::TEMPLATE,
        include_str!("../../kernels/gemv.cuh"),
        include_str!("../../kernels/products.cu"),
        include_str!("cost.rs"),
        include_str!("instance.rs"),
    ];
    const TOLERANCE: f64 = if size_of::<T>() == 4 { 1e-3 } else { 1e-11 };
    type Arguments<'a> = Operands<'a, T>;
    type Shape = ProductShape;
    type Cut = Cut;

    #[inline]
    fn shape(operands: &Operands<'_, T>) -> ProductShape {
        operands.shape()
    }

    fn class(shape: ProductShape) -> ProductShape {
        // Two classes for each doubling.
        let round = |size: usize| match size.next_power_of_two() {
            _ if size <= 1 => size,
            power if power >= 16 && size <= power / 4 * 3 => power / 4 * 3,
            power => power.max(8),
        };
        ProductShape { m: round(shape.m), n: round(shape.n), k: round(shape.k), ..shape }
    }

    fn cuts() -> Vec<Cut> {
        cut::all(size_of::<T>())
    }

    fn is_valid(cut: Cut) -> bool {
        match cut {
            Cut::Cpu | Cut::Cublas => true,
            Cut::Tiled(Tiled { tile, is_built_in: true, .. }) => tile.is_built_in(size_of::<T>()),
            Cut::Tiled(Tiled { tile, .. }) => tile.is_valid(size_of::<T>()),
            Cut::Vector { lanes, .. } => lanes.is_power_of_two() && lanes <= cut::VECTOR_THREADS,
        }
    }

    fn fits(cut: Cut, device: &Device<'_>) -> bool {
        match (cut, device.gpu) {
            (Cut::Cpu, gpu) => gpu.is_none(),
            (_, None) => false,
            (Cut::Cublas, Some(gpu)) => {
                gpu.back_end == BackEnd::Cuda && cuda::has_cublas(gpu).is_ok()
            }
            (Cut::Tiled(Tiled { tile, .. }), _) => {
                tile.threads() <= device.max_group_items
                    && tile.local_bytes(size_of::<T>()) <= device.max_local_bytes
            }
            (Cut::Vector { .. }, _) => cut::VECTOR_THREADS <= device.max_group_items,
        }
    }

    fn applies(cut: Cut, shape: ProductShape) -> bool {
        let ProductShape { m, n, k, a, b, c, .. } = shape;
        match cut {
            Cut::Cpu => true,
            _ if m.max(n).max(k) > MOST_EXTENT => false,
            Cut::Cublas => ![a, b, c].contains(&Layout::Scattered),
            Cut::Tiled(Tiled { packs, .. }) => {
                !packs || [a, b].iter().any(|it| it.gains_by_packing())
            }
            Cut::Vector { .. } => n == 1,
        }
    }

    fn estimate(cut: Cut, shape: ProductShape, device: &Device<'_>) -> Estimate {
        cost::estimate::<T>(cut, shape, device)
    }

    fn cost(cut: Cut, shape: ProductShape, device: &Device<'_>) -> f64 {
        cost::cycles::<T>(cut, shape, device)
    }

    fn source(cut: Cut, shape: ProductShape) -> Option<Source> {
        let Cut::Tiled(Tiled { tile, packs, is_built_in: false, .. }) = cut else { return None };
        Some(kernels::source::<T>(tile, [shape.a, shape.b].map(|it| it.is_along_outer(packs))))
    }

    #[inline]
    fn instance(cut: Cut, operands: &Operands<'_, T>, instance: Instance<'_>) -> Result<Launched> {
        instance::launch(cut, operands, instance)
    }

    fn sample(shape: ProductShape, sample: Sample<'_, Self>) -> Result<Sampled> {
        sample::run(shape, sample)
    }
}
