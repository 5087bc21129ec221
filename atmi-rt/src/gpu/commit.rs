//! Turning a task whose memory is reserved into steps: its uploads, then itself.

use super::arguments::Encoder;
use super::model::Key;
use super::pipeline::{Mark, Pipeline};
use super::place::{Way, is_in_place};
use super::review::{Expected, Report};
use super::step::{Action, Owner, Work};
use crate::cuda::{call::Receipt, views::Views};
use crate::data::replicas::Supply;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::task::call::Mode;
use crate::task::kernel::{Form, OnGpu};
use crate::task::run::Job;
use atmi_device::Address;
use atmi_kernel::wire::Header;
use atmi_kernel::{Geometry, Grid, ReductionNeeds};
use parking_lot::Mutex;
use smallvec::SmallVec;
use std::sync::Arc;

/// Larger uploads block, and are staged in pieces.
const SMALL_UPLOAD: usize = 64 << 10;
/// Nanoseconds.
const UPLOAD_COST: u64 = 2_000;

pub type Marks = SmallVec<[Mark; 8]>;
type Addresses = SmallVec<[Address; 8]>;

/// What the model says of a task.
pub struct Estimate {
    pub cost: u64,
    pub sample: Option<Key>,
}

impl<'a> Pipeline<'a> {
    /// Plans a task behind `after`. If it cannot run, it still takes its place, and fails there.
    pub fn commit(
        &mut self,
        engine: &'a Engine,
        mut job: Job<'a>,
        way: Way,
        mut after: Marks,
        estimate: Estimate,
    ) -> Mark {
        let mut work = Work::new(Action::Nothing, Owner::Nobody, estimate.cost);
        work.timing.sample = estimate.sample;
        work.timing.anchor = job.wants_times().then(|| self.anchor()).flatten();
        let extras = job.extras();
        extras.ready = extras.timed.then(std::time::Instant::now);

        for &mark in after.iter().filter(|&&mark| self.is_doubtful(mark)) {
            let review = work.review.get_or_insert_default();
            review.unsettled = Some(Ok(()));
            review.behind.push(mark);
        }

        let prepared = self.gather(engine, &job, &mut after).and_then(|addresses| {
            work.action = match &way {
                Way::Code(code, grid) => {
                    self.launch(engine, &job, (code, grid), &addresses, (&mut work, &mut after))?
                }
                &Way::Host(index) => self.call(&job, index, &addresses, &mut work),
                Way::Transfer => self.transfer(&job, &addresses, &mut work)?,
                Way::Body => Action::Nothing,
            };
            if let (Some(tolerance), Way::Code(..) | Way::Host(_)) = (engine.tolerance, &way) {
                work.review.get_or_insert_default().expected = Expected::of(&mut job, tolerance)?;
            }
            self.claim_outputs(engine, &job);
            Ok(addresses)
        });
        job.extras().failure = prepared.as_ref().err().cloned();
        match way {
            Way::Body => (work.action, work.owner) = simulate(job, prepared.unwrap_or_default()),
            _ => work.owner = Owner::Executor(job),
        }
        let mark = self.plan(work, &after);
        if let Way::Code(code, _) = way {
            code.constants.iter().for_each(|&constant| self.note_reader(constant, mark));
        }
        mark
    }

    /// Brings the task's inputs, and gives the address of each buffer.
    fn gather(&mut self, engine: &Engine, job: &Job<'_>, after: &mut Marks) -> Result<Addresses> {
        let gpu = self.gpu;
        let mut addresses = Addresses::new();
        for operand in job.record.operands() {
            let (storage, range, mode) = (operand.storage(), operand.bytes(), operand.mode());
            // What neither side writes must then be the same on both.
            let verified = engine.tolerance.is_some() && mode == Mode::Overwrite;
            let mode =
                if verified && job.kernel().has_body_and_code() { Mode::Update } else { mode };
            let address = if range.is_empty() {
                // Never followed, but a slice needs one that is aligned and not null.
                super::ALIGNMENT as Address
            } else if is_in_place(engine, storage, gpu) {
                storage.bring_home(operand.elements(), mode)?;
                operand.address.expose_provenance() as Address
            } else {
                let (now, bytes) = (self.sequence(), range.len() as Address);
                let mut state = storage.replicas().expect("a placed task's buffers roam").lock();
                let address = state.bring_to(engine, gpu, (range, mode), now, |to, supply| {
                    self.queue_upload(engine, to, supply)
                        .map(|mark| mark.inspect(|&mark| after.push(mark)).is_some())
                })?;
                let arriving = self
                    .arrivals
                    .iter()
                    .filter(|(part, _)| part.start < address + bytes && address < part.end);
                after.extend(arriving.map(|&(_, mark)| mark));
                address
            };
            addresses.push(address);
        }
        Ok(addresses)
    }

    fn queue_upload(
        &mut self,
        engine: &Engine,
        to: Address,
        supply: Supply<'_>,
    ) -> Result<Option<Mark>> {
        let (pattern, bytes) = match supply {
            Supply::Bytes(bytes) if bytes.len() > SMALL_UPLOAD => {
                // The GPU can work on what is planned while this thread copies.
                self.flush();
                return Ok(None);
            }
            Supply::Bytes(bytes) => (bytes, bytes.len()),
            Supply::Zeros(bytes) => (&[0][..], bytes),
        };
        let mut work = Work::new(Action::Nothing, Owner::Nobody, UPLOAD_COST);
        work.action = self.repeat(pattern, to, bytes, &mut work)?;
        work.timing.anchor = engine.recorder.as_ref().and_then(|_| self.anchor());
        let mark = self.plan(work, &[]);
        self.arrivals.push((to..to + bytes as Address, mark));
        Ok(Some(mark))
    }

    /// Fills `bytes` at `to` with `pattern`, whose length divides that.
    fn repeat(
        &mut self,
        pattern: &[u8],
        to: Address,
        bytes: usize,
        work: &mut Work<'_>,
    ) -> Result<Action> {
        let size = (SMALL_UPLOAD / pattern.len()).max(1).saturating_mul(pattern.len()).min(bytes);
        let piece =
            work.piece.insert(self.slabs.take(self.gpu, size).map_err(|e| self.gpu.error(e))?);
        // SAFETY: the piece was free.
        match (unsafe { piece.bytes() }, pattern) {
            (piece, &[byte]) => piece.fill(byte),
            (piece, _) => {
                piece.chunks_exact_mut(pattern.len()).for_each(|part| part.copy_from_slice(pattern))
            }
        }
        Ok(Action::Upload { to, pattern: size, bytes })
    }

    fn launch(
        &mut self,
        engine: &Engine,
        job: &Job<'_>,
        (code, grid): (&std::rc::Rc<super::code::Code>, &Grid),
        addresses: &[Address],
        (work, after): (&mut Work<'_>, &mut Marks),
    ) -> Result<Action> {
        if let Some(hooks) = engine.scratch.as_ref().filter(|_| job.record.vtable().traits.scratch)
        {
            let mut piece =
                self.slabs.take(self.gpu, hooks.bytes).map_err(|e| self.gpu.error(e))?;
            // SAFETY: the piece was free.
            let scratch = unsafe { piece.bytes() };
            scratch.fill(0);
            let prepared = hooks.prepare(scratch);
            work.scratch = Some(piece);
            prepared?;
        }
        let scratch = work.scratch.as_ref().map_or(0, |piece| piece.address());
        let geometries = geometries(job);
        let mut encoder = Encoder::new(Some(&code.layout), addresses, scratch, job.grid())
            .with_geometries(&geometries);
        let mut grid = *grid;
        let mut local_bytes = job.extras.as_ref().map_or(0, |extras| extras.local_bytes);
        if code.form != Form::Foreign {
            let seen = if code.form == Form::Items { grid } else { *job.grid() };
            let workspace = self.workspace(job, &grid, work).map_err(|e| self.gpu.error(e))?;
            let report = Report::new(self.gpu, &mut self.slabs, code, seen)?;
            let header = Header::new(
                &seen,
                report.as_ref().map_or(0, Report::address),
                workspace.unwrap_or(0),
            );
            encoder.start_rust(&header, job.record.operands());
            if report.is_some() {
                work.review.get_or_insert_default().report = report;
            }
            // The surplus threads of a partial group have barriers to reach.
            let mut groups = grid.groups();
            if workspace.is_some() {
                local_bytes = local_bytes.max(ReductionNeeds::local_bytes(grid.group_items()));
                // Even with no items, a reduction has a result to write.
                groups = if groups.contains(&0) { [1; 3] } else { groups };
            }
            grid.size = std::array::from_fn(|axis| groups[axis] * grid.group[axis]);
            grid.offset = [0; 3];
        }
        job.encode(&mut encoder);
        for (&to, value) in code.constants.iter().zip(std::mem::take(&mut encoder.constants)) {
            after.push(self.set_constant(to, value)?);
        }
        let arguments = encoder.finish().ok_or_else(|| {
            Error::invalid(format!(
                "the arguments of `{}` do not match those of its image",
                job.kernel().name
            ))
        })?;
        let units = u64::from(self.gpu.device.info().compute_units).max(1);
        let groups =
            grid.groups().iter().fold(1u64, |all, &count| all.saturating_mul(count as u64));
        work.load = work.cost * groups.clamp(units / 16, units) / units;
        Ok(if groups == 0 {
            Action::Nothing
        } else {
            Action::Launch { code: code.clone(), arguments, grid, local_bytes }
        })
    }

    fn call(
        &mut self,
        job: &Job<'_>,
        index: usize,
        addresses: &[Address],
        work: &mut Work<'_>,
    ) -> Action {
        let views = Views::new(job.record.operands(), addresses, &geometries(job));
        // SAFETY: the relay's threads end with the pipeline.
        let (receipt, call) = unsafe { Receipt::new(self.gpu, job, index, views) };
        work.review.get_or_insert_default().receipt = Some(receipt);
        Action::Host(Some(call))
    }

    /// Gives `work` the device memory that the task's reductions need, if it has any.
    fn workspace(
        &mut self,
        job: &Job<'_>,
        grid: &Grid,
        work: &mut Work<'_>,
    ) -> atmi_device::Result<Option<Address>> {
        let reductions = job.record.vtable().traits.reductions;
        let Some(bytes) = reductions.workspace_bytes(grid.group_count()) else { return Ok(None) };
        let zeros = work.piece.insert(self.slabs.take(self.gpu, ReductionNeeds::ZEROS.len())?);
        // SAFETY: the piece was free.
        unsafe { zeros.bytes() }.copy_from_slice(&ReductionNeeds::ZEROS);
        Ok(Some(work.workspace.insert(self.gpu.allocate(bytes)?).address))
    }

    fn transfer(
        &mut self,
        job: &Job<'_>,
        addresses: &[Address],
        work: &mut Work<'_>,
    ) -> Result<Action> {
        let bytes = job.record.operands()[0].bytes().len();
        match job.kernel().on_gpu {
            OnGpu::Copy if bytes > 0 => {
                Ok(Action::Copy { to: addresses[1], from: addresses[0], bytes })
            }
            OnGpu::Fill if bytes > 0 => {
                let mut encoder = Encoder::new(None, addresses, 0, job.grid());
                job.encode(&mut encoder);
                self.repeat(
                    &encoder.finish().expect("it has no layout to miss"),
                    addresses[0],
                    bytes,
                    work,
                )
            }
            _ => Ok(Action::Nothing),
        }
    }

    fn claim_outputs(&self, engine: &Engine, job: &Job<'_>) {
        for operand in job.record.operands().iter().filter(|operand| operand.mode().is_exclusive())
        {
            let storage = operand.storage();
            if let Some(replicas) =
                storage.replicas().filter(|_| !is_in_place(engine, storage, self.gpu))
            {
                replicas.lock().written_on(self.gpu.index, operand.bytes());
            }
        }
    }
}

/// That of each matrix or volume, by buffer. A GPU's copy lies as the host's does.
fn geometries(job: &Job<'_>) -> SmallVec<[Geometry; 4]> {
    let flat = Geometry { extents: [0; 3], strides: [0; 3] };
    job.record.operands().iter().map(|it| it.geometry().copied().unwrap_or(flat)).collect()
}

/// Binds a task's CPU body to a simulated device's memory.
fn simulate(mut job: Job<'_>, addresses: Addresses) -> (Action, Owner<'_>) {
    job.extras().implementation = None;
    let shared = Arc::new(Mutex::new((job, false)));
    let theirs = shared.clone();
    let body: Box<dyn FnOnce() + Send + '_> = Box::new(move || {
        let (job, settled) = &mut *theirs.lock();
        let mut operands = job.record.operands().to_vec();
        for (operand, address) in operands.iter_mut().zip(addresses) {
            operand.address = std::ptr::with_exposed_provenance_mut(address as usize);
        }
        let outcome = job.check().and_then(|()| job.run_body(&operands, false));
        job.settle(outcome);
        *settled = true;
    });
    // SAFETY: the executor, which holds the engine, retires the step only when the body has run
    // or never will, and a job does nothing with the engine when it is dropped.
    let body = unsafe {
        std::mem::transmute::<Box<dyn FnOnce() + Send + '_>, Box<dyn FnOnce() + Send>>(body)
    };
    (Action::Body(Some(body)), Owner::Shared(shared))
}
