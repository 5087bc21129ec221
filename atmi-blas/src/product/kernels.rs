//! The kernels that instances launch. kernels/products.cu has the code of those that are built in.

use super::cut::{SMALL, Tile};
use crate::{Real, cuda, host};
use atmi::family::Source;
use atmi::{MatrixMut, MatrixRef};

pub const TEMPLATE: &str =
    concat!(include_str!("../../kernels/common.cuh"), include_str!("../../kernels/gemm.cuh"));

/// What `using` calls the code of `gemm_generated` for a tile, or with none, for a vector.
pub fn name(tile: Option<Tile>) -> &'static str {
    match tile {
        _ if !cfg!(feature = "images") => "template",
        None => "gemv<{}>",
        Some(SMALL) => "gemm<{}, 32, 32, 16, 4, 4, 4, 2, 2>",
        // A cut's source takes the place of any of them.
        Some(_) => "gemm<{}, 64, 64, 16, 4, 4, 2, 2, 2>",
    }
}

/// `along_outer` is for `a` and for `b`.
pub fn source<T>(tile: Tile, along_outer: [bool; 2]) -> Source {
    let Tile { block: [m, n, k], thread: [rows, columns], resident } = tile;
    let (element, [a, b]) =
        (if size_of::<T>() == 4 { "float" } else { "double" }, along_outer.map(u8::from));
    let kernel = format!("gemm<{element}, {m}, {n}, {k}, {rows}, {columns}, {resident}, {a}, {b}>");
    // SAFETY: every instance of the template has the parameters of `gemm_generated`.
    unsafe { Source::new(TEMPLATE, kernel) }
}

/// Declares each kernel twice, so that `c` is neither fetched nor checked if beta is zero.
macro_rules! products {
    ($($module:ident $(#[$mark:ident])?;)*) => {$(
        pub mod $module {
            use super::*;

            #[atmi::kernel(cpu, cuda(call = cuda::gemm, name = "cublas", when = cuda::has_cublas))]
            pub fn gemm<T: Real>(
                alpha: T,
                a: MatrixRef<T>,
                b: MatrixRef<T>,
                beta: T,
                $(#[$mark])? c: MatrixMut<T>,
            ) {
                host::gemm(alpha, a, b, beta, c);
            }

            ours!(gemm_large $($mark)?, gpu = "gemm<{}, 128, 128, 8, 8, 8, 2, 2, 2>", instances(<f32>));
            ours!(
                gemm_generated $($mark)?,
                gpu = "gemm<{}, 64, 64, 16, 4, 4, 2, 2, 2>",
                gpu = "gemm<{}, 32, 32, 16, 4, 4, 4, 2, 2>",
                gpu = "gemv<{}>",
                instances(<f32>, <f64>)
            );
        }
    )*};
}

/// `PRODUCT_PARAMETERS` in common.cuh. The body serves simulated GPUs and `ATMI_VERIFY`.
macro_rules! ours {
    ($name:ident $($mark:ident)?, $($code:tt)*) => {
        #[cfg_attr(feature = "images", atmi::kernel(cpu, $($code)*))]
        #[cfg_attr(not(feature = "images"), atmi::kernel(cpu, template))]
        #[expect(clippy::too_many_arguments)]
        pub fn $name<T: Real>(
            alpha: T,
            a: MatrixRef<T>,
            b: MatrixRef<T>,
            beta: T,
            $(#[$mark])? c: MatrixMut<T>,
            #[rows(c)] _m: i32,
            #[columns(c)] _n: i32,
            #[columns(a)] _k: i32,
            #[stride(a, 0)] _a_down: u64,
            #[stride(a, 1)] _a_across: u64,
            #[stride(b, 0)] _b_down: u64,
            #[stride(b, 1)] _b_across: u64,
            #[stride(c, 0)] _c_down: u64,
            #[stride(c, 1)] _c_across: u64,
            _flags: u32,
            _tag: u64,
            #[scratch] _scratch: &mut [u8],
        ) {
            host::gemm(alpha, a, b, beta, c);
        }
    };
}

products! {
    adding;
    overwriting #[out];
}

/// Copies a matrix to one in column order whose columns have `padded` rows.
#[cfg_attr(feature = "images", atmi::kernel(cpu, gpu = "pack<{}>", instances(<f32>, <f64>)))]
#[cfg_attr(not(feature = "images"), atmi::kernel(cpu, template))]
pub fn gemm_pack<T: Real>(
    from: MatrixRef<T>,
    #[out] to: &mut [T],
    #[rows(from)] _rows: i32,
    #[columns(from)] _columns: i32,
    #[stride(from, 0)] _down: u64,
    #[stride(from, 1)] _across: u64,
    padded: i32,
) {
    for (index, element) in to.iter_mut().enumerate() {
        let (row, column) = (index % padded as usize, index / padded as usize);
        *element = from.get([row, column]).map_or(T::from(0.0), |element| *element);
    }
}
