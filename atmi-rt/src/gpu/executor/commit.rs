//! Turning a task whose memory is reserved into steps: its errands, then itself.

use crate::cuda::{call::Receipt, views::Views};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::gpu::code::arguments::Encoder;
use crate::gpu::pipeline::step::{Action, Owner, Work};
use crate::gpu::pipeline::{Mark, Pipeline};
use crate::gpu::placement::model::Key;
use crate::gpu::placement::ways::{Way, with_whole_groups};
use crate::gpu::review::{Expected, Report};
use crate::gpu::supply::Provisions;
use crate::task::kernel::{Form, OnGpu};
use crate::task::run::Job;
use atmi_device::Address;
use atmi_kernel::wire::Header;
use atmi_kernel::{Grid, ReductionNeeds};
use parking_lot::Mutex;
use smallvec::SmallVec;
use std::sync::Arc;

pub type Marks = SmallVec<[Mark; 8]>;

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
        (way, provisions): (Way, &mut Provisions),
        mut after: Marks,
        estimate: Estimate,
    ) -> Mark {
        let mut work = Work::new(Action::Nothing, Owner::Nobody, estimate.cost);
        work.timing.sample = estimate.sample;
        work.timing.anchor = job.wants_times().then(|| self.anchor()).flatten();
        let extras = job.extras();
        extras.ready = extras.timed.then(std::time::Instant::now);

        work.review = self.review_behind(&after, matches!(way, Way::Host(_)));

        work.workspace = provisions.workspace.take();
        let prepared = provisions.complete(engine, self, &job, &mut after).and_then(|()| {
            work.action = match &way {
                Way::Code(code, grid) => {
                    self.launch(&job, (code, grid), provisions, (&mut work, &mut after))?
                }
                &Way::Host(index) => self.call(&job, index, provisions, &mut work),
                Way::Transfer => self.transfer(&job, provisions, &mut work)?,
                Way::Recorded(recorded) => recorded.action(provisions),
                Way::Body => Action::Nothing,
            };
            if let (Some(tolerance), Way::Code(..) | Way::Host(_)) = (engine.tolerance, &way) {
                work.review.get_or_insert_default().expected = Expected::of(&mut job, tolerance)?;
            }
            provisions.claim_compared(engine, self, &job, &mut after)
        });
        job.extras().failure = prepared.err();
        work.sequel = provisions.sequel(self, &job);
        match way {
            Way::Body => (work.action, work.owner) = simulate(job, provisions),
            _ => work.owner = Owner::Executor(job),
        }
        let mark = self.plan(work, &after);
        if let Way::Code(code, _) = way {
            code.constants.iter().for_each(|&constant| self.note_reader(constant, mark));
        }
        mark
    }

    fn launch(
        &mut self,
        job: &Job<'_>,
        (code, grid): (&std::rc::Rc<crate::gpu::code::Code>, &Grid),
        Provisions { addresses, geometries, .. }: &Provisions,
        (work, after): (&mut Work<'_>, &mut Marks),
    ) -> Result<Action> {
        if let Some(hooks) = job.scratch_hooks() {
            let mut piece =
                self.slabs.take(self.gpu, hooks.bytes).map_err(|e| self.gpu.error(e))?;
            // SAFETY: the piece was free.
            let scratch = unsafe { piece.bytes() };
            scratch.fill(0);
            let prepared = hooks.prepare(scratch);
            work.scratch = Some(piece);
            prepared?;
        }
        let workspace = work.workspace.as_ref().map_or(0, |block| block.address);
        let scratch = work.scratch.as_ref().map_or(workspace, |piece| piece.address());
        let mut encoder = Encoder::new(Some(&code.layout), addresses, scratch, job.grid())
            .with_geometries(geometries);
        let mut grid = *grid;
        let mut local_bytes = job.extras.as_ref().map_or(0, |extras| extras.local_bytes);
        if code.form != Form::Foreign {
            let seen = code.form.seen(job.grid(), &grid);
            let workspace = self.workspace(work)?;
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
            if workspace.is_some() {
                local_bytes = local_bytes.max(ReductionNeeds::local_bytes(grid.group_items()));
                // Even with no items, a reduction has a result to write.
                grid.size = if grid.size.contains(&0) { [1; 3] } else { grid.size };
            }
            grid = with_whole_groups(&grid);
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
        Provisions { addresses, geometries, .. }: &Provisions,
        work: &mut Work<'_>,
    ) -> Action {
        let views = Views::new(job.record.operands(), addresses, geometries);
        let exposure = self.gpu.fallout.lock().exposure(job);
        // SAFETY: the relay's threads end with the pipeline.
        let (receipt, call) = unsafe { Receipt::new(self.gpu, job, (index, views), exposure) };
        work.review.get_or_insert_default().receipt = Some(receipt);
        Action::Host(Some(call))
    }

    /// The address of the memory that a task's reductions have, if any, which `work` clears first.
    fn workspace(&mut self, work: &mut Work<'_>) -> Result<Option<Address>> {
        let Some(workspace) = &work.workspace else { return Ok(None) };
        let zeros = work.piece.insert(self.piece(ReductionNeeds::ZEROS.len())?);
        // SAFETY: the piece was free.
        unsafe { zeros.bytes() }.copy_from_slice(&ReductionNeeds::ZEROS);
        Ok(Some(workspace.address))
    }

    fn transfer(
        &mut self,
        job: &Job<'_>,
        provisions: &Provisions,
        work: &mut Work<'_>,
    ) -> Result<Action> {
        let footprint = |index| provisions.footprint(index, &job.record.operands()[index]);
        match job.kernel().on_gpu {
            _ if footprint(0).is_empty() => Ok(Action::Nothing),
            OnGpu::Copy => Ok(crate::gpu::pipeline::copies::copy(footprint(1), footprint(0))),
            OnGpu::Fill => {
                let mut encoder = Encoder::new(None, &provisions.addresses, 0, job.grid());
                job.encode(&mut encoder);
                let pattern = encoder.finish().expect("it has no layout to miss");
                Ok(self.fill(&pattern, [&footprint(0)].into_iter(), work)?.0)
            }
            _ => Ok(Action::Nothing),
        }
    }
}

/// Binds a task's CPU body to a simulated device's memory.
fn simulate<'a>(mut job: Job<'a>, provisions: &Provisions) -> (Action, Owner<'a>) {
    let (addresses, geometries) = (provisions.addresses.clone(), provisions.geometries.clone());
    job.extras().implementation = None;
    let shared = Arc::new(Mutex::new((job, false)));
    let theirs = shared.clone();
    let body: Box<dyn FnOnce() + Send + '_> = Box::new(move || {
        let (job, settled) = &mut *theirs.lock();
        let mut operands = job.record.operands().to_vec();
        for (operand, address) in operands.iter_mut().zip(addresses) {
            operand.address = std::ptr::with_exposed_provenance_mut(address as usize);
        }
        for (operand, geometry) in operands.iter_mut().zip(&geometries) {
            if operand.geometry().is_some() {
                // SAFETY: the geometries outlive the body.
                *operand = unsafe { operand.with_geometry(geometry) };
            }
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
