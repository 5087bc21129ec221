//! `ATMI_VERIFY`: runs a GPU task's CPU body on copies of its buffers, and compares the results.

use super::compare::Word;
use crate::error::{Error, ErrorKind, Result};
use crate::gpu::ALIGNMENT;
use crate::gpu::code::arguments::Encoder;
use crate::task::kernel::call::Mode;
use crate::task::record::Operand;
use crate::task::run::Job;
use atmi_kernel::Geometry;

/// What the CPU body left in each buffer.
pub struct Expected {
    copies: Vec<Snapshot>,
    /// The name of each buffer's element type, as far as the kernel tells them.
    types: Vec<&'static str>,
    tolerance: f64,
}

/// Bytes that are aligned as a GPU's are.
struct Snapshot {
    memory: Vec<u8>,
    start: usize,
}

impl Snapshot {
    /// The current elements, with no gaps, of a buffer of a task whose predecessors are done, and
    /// that is not running.
    fn of(operand: &Operand) -> Result<Snapshot> {
        let storage = operand.storage();
        storage.bring_home(operand.footprint(), Mode::Read)?;
        let bytes = operand.footprint().scaled(storage.element.size());
        let mut memory = Vec::<u8>::new();
        memory.try_reserve_exact(bytes.len() + ALIGNMENT).map_err(|_| {
            Error::new(ErrorKind::OutOfMemory, "the host has no room to verify a task")
        })?;
        let start = memory.as_ptr().align_offset(ALIGNMENT);
        memory.resize(start, 0);
        for run in bytes.runs() {
            // SAFETY: the task's edges keep writers away, and a GPU's buffers hold `Pod` elements.
            let run = unsafe { std::slice::from_raw_parts(storage.base.add(run.start), run.len()) };
            memory.extend_from_slice(run);
        }
        Ok(Snapshot { memory, start })
    }

    fn bytes(&self) -> &[u8] {
        &self.memory[self.start..]
    }
}

/// The element `at` of a snapshot, as a body would index it.
fn index_of(operand: &Operand, at: usize) -> String {
    let Some(Geometry { extents, strides }) = operand.geometry().map(Geometry::compact) else {
        return at.to_string();
    };
    let index = [0, 1, 2].map(|axis| at / strides[axis] % extents[axis]);
    format!("{:?}", &index[..if extents[2] > 1 { 3 } else { 2 }])
}

impl Expected {
    /// Runs the CPU body, before the GPU is given the task. That consumes the task's arguments.
    pub fn of(job: &mut Job<'_>, tolerance: f64) -> Result<Option<Expected>> {
        // The hooks of a scratch buffer would see the task twice.
        if !job.kernel().has_body_and_code() || job.scratch_hooks().is_some() {
            return Ok(None);
        }
        job.check()?;
        let mut operands = job.record.operands().to_vec();
        let (addresses, mut types) = (vec![0; operands.len()], Vec::new());
        let compact = |operand: &Operand| operand.geometry().map(Geometry::compact);
        let geometries = Vec::from_iter(operands.iter().map(|it| compact(it).unwrap_or_default()));
        let encoder = Encoder::new(None, &addresses, 0, job.grid()).with_geometries(&geometries);
        job.encode(&mut encoder.listing(&mut types));
        let mut copies = operands.iter().map(Snapshot::of).collect::<Result<Vec<_>>>()?;
        for ((operand, copy), geometry) in operands.iter_mut().zip(&mut copies).zip(&geometries) {
            operand.address = copy.memory[copy.start..].as_mut_ptr();
            if operand.geometry().is_some() {
                // SAFETY: the geometries outlive the run of the body.
                *operand = unsafe { operand.with_geometry(geometry) };
            }
        }
        job.extras().implementation = None;
        job.run_body(&operands, false)?;
        Ok(Some(Expected { copies, types, tolerance }))
    }

    /// Fails at the first element that the GPU has left otherwise.
    pub fn compare(&self, job: &Job<'_>) -> Result<()> {
        let operands = job.record.operands().iter().zip(&self.copies).enumerate();
        for (index, (operand, copy)) in operands.filter(|(_, (it, _))| it.mode().writes()) {
            let gpu = Snapshot::of(operand)?;
            let (gpu, cpu) = (gpu.bytes(), copy.bytes());
            let layout = operand.storage().element;
            let word = Word::of(self.types.get(index).copied().unwrap_or_default(), layout.align());
            if let Some(at) = word.first_difference(gpu, cpu, layout.size(), self.tolerance) {
                let (kernel, element) = (job.kernel(), index_of(operand, at / layout.size()));
                let byte = match word.size == layout.size() {
                    true => String::new(),
                    false => format!(", at its byte {},", at % layout.size()),
                };
                let message = format!(
                    "kernel `{}` differs from its `cpu` body: element {element} of {}{byte} is {} \
                     on the GPU and {} on the CPU",
                    kernel.name,
                    kernel.buffer(index),
                    word.show(&gpu[at..]),
                    word.show(&cpu[at..]),
                );
                return Err(Error::new(ErrorKind::Mismatch, message));
            }
        }
        Ok(())
    }
}
