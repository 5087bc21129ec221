//! Pinned memory that a call's work writes, and that is judged when that work has ended.

use crate::error::{Error, Result};
use crate::gpu::Gpu;
use crate::gpu::memory::pinned::{Piece, Slabs};
use atmi_device::Address;
use parking_lot::Mutex;
use std::sync::Arc;

/// Pinned memory is scarce, and its pool never shrinks.
const MOST_BYTES: usize = 16 << 20;

pub type Judge = Box<dyn FnOnce(&[u8]) -> Result<()> + Send>;

/// The pinned memory of one queue's reports.
#[derive(Default)]
pub struct Pool(Mutex<Slabs>);

// SAFETY: slabs own their memory, which any thread may use, and the lock guards their lists.
unsafe impl Send for Pool {}
// SAFETY: as above.
unsafe impl Sync for Pool {}

pub struct Report {
    piece: Piece,
    pool: Arc<Pool>,
    judge: Judge,
}

// SAFETY: the piece is this report's alone, and the pool keeps it valid.
unsafe impl Send for Report {}

impl Report {
    pub fn new(gpu: &Gpu, pool: &Arc<Pool>, bytes: usize, judge: Judge) -> Result<Report> {
        if bytes > MOST_BYTES {
            let most = MOST_BYTES >> 20;
            return Err(Error::invalid(format!(
                "a host function's report has at most {most} MiB; use a buffer"
            )));
        }
        let mut piece = pool.0.lock().take(gpu, bytes).map_err(|error| gpu.error(error))?;
        // SAFETY: the piece was free.
        unsafe { piece.bytes() }.fill(0);
        Ok(Report { piece, pool: pool.clone(), judge })
    }

    pub fn address(&self) -> Address {
        self.piece.address()
    }

    /// Gives the memory back, after judging it if that `matters`. The user's code may panic.
    ///
    /// # Safety
    ///
    /// The call's work has ended.
    pub unsafe fn close(self, matters: bool) -> Result<()> {
        let Report { piece, pool, judge } = self;
        let mut piece = scopeguard::guard(piece, |piece| pool.0.lock().give_back(piece));
        // SAFETY: the caller's promise.
        if matters { judge(unsafe { piece.bytes() }) } else { Ok(()) }
    }
}
