//! Kernels with host functions.

use crate::driver;
use atmi::cuda::{DeviceMatrix, DeviceMatrixMut, DeviceSlice, DeviceSliceMut, Queue};
use atmi::{MatrixMut, MatrixRef, Result};

const TOLD: &str = "as it was told to";

/// How [`stamp()`] fails.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flaw {
    Error,
    Panic,
    /// Only once the device has done the work.
    Status,
}

/// The tag's lower half, twice.
pub fn stamp_of(tag: u64) -> u64 {
    tag << 32 | tag & 0xffff_ffff
}

#[atmi::kernel(cpu, cuda = stamp_on_gpu, fallible)]
pub fn stamp(flaw: Option<Flaw>, tag: u64, #[out] y: &mut [u64]) -> Result<(), &'static str> {
    y.fill(stamp_of(tag));
    assert!(flaw != Some(Flaw::Panic), "as it was told to");
    flaw.map_or(Ok(()), |_| Err(TOLD))
}

fn stamp_on_gpu(
    queue: &mut Queue,
    flaw: Option<Flaw>,
    tag: u64,
    y: DeviceSliceMut<u64>,
) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    // SAFETY: the task writes `y`.
    unsafe { driver::set_words(queue.stream(), y.as_mut_ptr().cast(), tag as u32, 2 * y.len()) };
    assert!(flaw != Some(Flaw::Panic), "as it was told to");
    if flaw == Some(Flaw::Error) {
        return Err(TOLD.into());
    } else if flaw.is_some() || tag.is_multiple_of(2) {
        let status = queue.status(|_| TOLD)?;
        // SAFETY: the status is this call's.
        unsafe { driver::set_words(queue.stream(), status.cast(), flaw.is_some().into(), 1) };
    }
    Ok(())
}

#[atmi::kernel(cpu, cuda = copy_on_gpu, requires = x.len() == y.len())]
pub fn copy(x: &[u64], #[out] y: &mut [u64]) {
    y.copy_from_slice(x);
}

/// Goes through the workspace, on the stream that its state has kept.
fn copy_on_gpu(queue: &mut Queue, x: DeviceSlice<u64>, y: DeviceSliceMut<u64>) -> Result<()> {
    let stream = *queue.state(|queue| Result::<usize>::Ok(queue.stream() as usize))? as *mut _;
    let between = queue.workspace::<u64>(x.len())?;
    // SAFETY: all three have that length.
    unsafe {
        driver::copy(stream, x.as_ptr(), between.as_mut_ptr(), x.len());
        driver::copy(stream, between.as_ptr(), y.as_mut_ptr(), x.len());
    }
    Ok(())
}

#[atmi::kernel(cpu, cuda = copy_tile_on_gpu, requires = x.extents() == y.extents())]
pub fn copy_tile(x: MatrixRef<u64>, #[out] mut y: MatrixMut<u64>) {
    y.copy_from(x);
}

fn copy_tile_on_gpu(queue: &mut Queue, x: DeviceMatrix<u64>, y: DeviceMatrixMut<u64>) {
    for (i, j) in (0..x.rows()).flat_map(|i| (0..x.columns()).map(move |j| (i, j))) {
        let [from, to] = [x.strides(), y.strides()].map(|[down, across]| i * down + j * across);
        let (from, to) = (x.as_ptr().wrapping_add(from), y.as_mut_ptr().wrapping_add(to));
        // SAFETY: both are elements of their views.
        unsafe { driver::copy(queue.stream(), from, to, 1) };
    }
}
