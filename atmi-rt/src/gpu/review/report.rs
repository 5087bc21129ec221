//! The pinned memory in which a Rust body leaves its panic and its printed lines.

use super::format;
use crate::error::{Error, ErrorKind, Result};
use crate::gpu::Gpu;
use crate::gpu::code::Code;
use crate::gpu::memory::pinned::{Piece, Slabs};
use crate::task::kernel::Form;
use atmi_device::Address;
use atmi_kernel::Grid;
use atmi_kernel::wire::{self, PANIC_BYTES, ROWS_IN_GROUP};

const LOG_START: usize = size_of::<wire::Report>() + PANIC_BYTES;
/// The size of the report of a kernel that may print.
const WITH_LOG: usize = 256 << 10;

/// What the Rust bodies of an image may do.
#[derive(Clone, Copy)]
pub struct Reporting {
    panics: bool,
    prints: bool,
}

impl Reporting {
    pub const NONE: Reporting = Reporting { panics: false, prints: false };

    pub fn is_silent(self) -> bool {
        !self.panics && !self.prints
    }

    /// The optimiser has dropped the functions that nothing calls, and their marks with them.
    pub fn of(image: &[u8]) -> Reporting {
        let has = |name| memchr::memmem::find(image, name).is_some();
        Reporting { panics: has(wire::ATMI_MAY_PANIC), prints: has(wire::ATMI_MAY_PRINT) }
    }
}

pub struct Report {
    piece: Piece,
    gpu: usize,
    form: Form,
    grid: Grid,
}

impl Report {
    /// None if the image has nothing to report.
    pub fn new(gpu: &Gpu, slabs: &mut Slabs, code: &Code, grid: Grid) -> Result<Option<Report>> {
        let size = match code.reporting {
            Reporting { prints: true, .. } => WITH_LOG,
            Reporting { panics: true, .. } => LOG_START,
            _ => return Ok(None),
        };
        let mut piece = slabs.take(gpu, size).map_err(|error| gpu.error(error))?;
        let start = wire::Report { log_bytes: (size - LOG_START) as u32, ..Default::default() };
        // SAFETY: the piece was free.
        let bytes = unsafe { piece.bytes() };
        bytes[..size_of_val(&start)].copy_from_slice(bytemuck::bytes_of(&start));
        bytes[size_of_val(&start)..].fill(0);
        Ok(Some(Report { piece, gpu: gpu.index, form: code.form, grid }))
    }

    pub fn address(&self) -> Address {
        self.piece.address()
    }

    pub fn give_back(self, slabs: &mut Slabs) {
        slabs.give_back(self.piece);
    }

    /// Prints the kernel's lines, and gives its panic.
    ///
    /// # Safety
    ///
    /// The kernel has ended.
    pub unsafe fn read(&mut self, kernel: &str) -> Result<()> {
        // SAFETY: the caller's promise.
        let (front, log) = unsafe { self.piece.bytes() }.split_at(LOG_START);
        let (report, panic) = front.split_at(size_of::<wire::Report>());
        let report: wire::Report = bytemuck::pod_read_unaligned(report);
        if report.printed > 0 {
            let text = format::text(format::items(&log[..log.len().min(report.printed as usize)]));
            // `print!` panics if the reader has gone.
            crate::error::contain(|| print!("{text}"));
        }
        if report.printed > log.len() as u64 {
            let limit = WITH_LOG >> 10;
            crate::error::warn(format_args!(
                "a task of `{kernel}` printed over {limit} KiB, and the rest is lost"
            ));
        }
        if report.panicked == 0 {
            return Ok(());
        }
        let mut items = format::items(panic);
        let (file, text) = (format::text(items.next()), format::text(items));
        let (gpu, wire::Report { line, column, .. }) = (self.gpu, report);
        let who = self.culprit(&report);
        let message = format!(
            "kernel `{kernel}` panicked on GPU {gpu} at {file}:{line}:{column}{who}: {text}"
        );
        Err(Error::new(ErrorKind::Panicked, message))
    }

    fn culprit(&self, report: &wire::Report) -> String {
        let along = |axis, size| report.group[axis] as usize * size + report.local[axis] as usize;
        let Grid { group, offset, dimensions, .. } = self.grid;
        let id = [0, 1, 2].map(|axis| along(axis, group[axis]).wrapping_add(offset[axis]));
        match self.form {
            Form::Items => format!(", in work-item {:?}", &id[..dimensions.into()]),
            Form::Rows => format!(", in row {}", along(0, ROWS_IN_GROUP)),
            Form::Once | Form::Foreign => String::new(),
        }
    }
}
