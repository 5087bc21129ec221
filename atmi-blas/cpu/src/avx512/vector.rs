//! The few operations on vectors that a product needs.

use std::arch::x86_64::*;

/// A number that AVX-512 has vectors of.
///
/// Each function needs that feature, and a pointer must be valid for the lanes that are used.
pub trait Lane: Copy + PartialEq + From<f32> {
    type Vector: Copy;
    const LANES: usize = 64 / size_of::<Self>();

    unsafe fn splat(self) -> Self::Vector;
    /// `a b + c`.
    unsafe fn mul_add(a: Self::Vector, b: Self::Vector, c: Self::Vector) -> Self::Vector;
    /// The first `lanes` lanes. The rest are zero.
    unsafe fn load(from: *const Self, lanes: usize) -> Self::Vector;
    unsafe fn store(to: *mut Self, lanes: usize, vector: Self::Vector);
}

macro_rules! lane {
    ($number:ty, $vector:ty, $splat:ident, $mul_add:ident, $load:ident, $store:ident) => {
        impl Lane for $number {
            type Vector = $vector;

            #[inline(always)]
            unsafe fn splat(self) -> $vector {
                // SAFETY: the caller's promise.
                unsafe { $splat(self) }
            }

            #[inline(always)]
            unsafe fn mul_add(a: $vector, b: $vector, c: $vector) -> $vector {
                // SAFETY: the caller's promise.
                unsafe { $mul_add(a, b, c) }
            }

            #[inline(always)]
            unsafe fn load(from: *const Self, lanes: usize) -> $vector {
                // SAFETY: the caller's promise.
                unsafe { $load(((1u32 << lanes) - 1) as _, from) }
            }

            #[inline(always)]
            unsafe fn store(to: *mut Self, lanes: usize, vector: $vector) {
                // SAFETY: the caller's promise.
                unsafe { $store(to, ((1u32 << lanes) - 1) as _, vector) }
            }
        }
    };
}

lane!(f32, __m512, _mm512_set1_ps, _mm512_fmadd_ps, _mm512_maskz_loadu_ps, _mm512_mask_storeu_ps);
lane!(f64, __m512d, _mm512_set1_pd, _mm512_fmadd_pd, _mm512_maskz_loadu_pd, _mm512_mask_storeu_pd);
