//! Steps that copy: a task's errands and echoes, and the tasks that copy and fill.

use super::step::{Action, Owner, Work};
use super::{Mark, Pipeline};
use crate::data::footprint::Footprint;
use crate::data::footprint::parcel::{Parcel, copy_on_host, rows};
use crate::data::replicas::{Errands, Replicas, SMALL_COPY};
use crate::engine::Engine;
use crate::error::Result;
use crate::gpu::Gpu;
use crate::gpu::memory::pinned::{Piece, Slabs};
use crate::gpu::staging::{Transfer, record_copy};
use crate::sched::Id;
use crate::trace::Track;
use atmi_device::{Address, Device, DeviceError, Direction, Queue, Rows};
use std::sync::Arc;
use std::time::Instant;

/// Nanoseconds for a small copy, and the bytes that a GPU copies in each further one.
const COST: u64 = 2_000;
const SPEED: u64 = 500;

/// A [`Direction`] on one GPU.
#[derive(Clone, Copy)]
pub enum Leg {
    Up,
    Down,
    Within,
}

impl Leg {
    pub fn on(self, device: &dyn Device) -> Direction<'_> {
        match self {
            Leg::Up => Direction::Upload,
            Leg::Down => Direction::Download,
            Leg::Within => Direction::From(device),
        }
    }
}

/// In the order in which they are made.
pub type Copies = Vec<(Rows, Leg)>;

/// A download behind a task, and the piece that it goes through.
pub type Echo = (Arc<Transfer>, Piece);

/// What follows a step.
pub enum Sequel {
    /// Tracing its upload of so many bytes, for that task.
    Trace(usize, Id),
    Echoes(Vec<Echo>),
    /// Bytes that are sent home once its task is done.
    Downloads(Vec<(Arc<Replicas>, Footprint)>),
}

impl Sequel {
    /// # Safety
    ///
    /// The step's own work has just been given to `queue`.
    pub unsafe fn enqueue(&self, queue: &mut dyn Queue) -> atmi_device::Result<()> {
        let Sequel::Echoes(echoes) = self else { return Ok(()) };
        let mut all = echoes
            .iter()
            .flat_map(|(it, piece)| it.parcel.pack(0..it.parcel.len(), piece.address()));
        // SAFETY: the pieces are the echoes' own, and the copies that they read are the task's.
        all.try_for_each(|rows| unsafe { queue.copy(rows, Direction::Download) })
    }

    /// # Safety
    ///
    /// The step has ended, and `has_run` only if all its work was done.
    pub unsafe fn conclude(
        &mut self,
        (engine, gpu, slabs): (&Engine, &Gpu, &mut Slabs),
        times: Option<(Instant, Instant)>,
        has_run: bool,
    ) {
        match (self, times) {
            (&mut Sequel::Trace(bytes, task), Some((start, end))) => record_copy(
                engine,
                Track::Upload { gpu: gpu.index },
                bytes,
                start..end,
                (&[], task),
            ),
            (Sequel::Trace(..) | Sequel::Downloads(_), _) => {}
            (Sequel::Echoes(echoes), _) => {
                let end = times.map_or_else(Instant::now, |(_, end)| end);
                for (transfer, piece) in echoes.drain(..) {
                    let (bytes, skipped) = (transfer.parcel.len(), "a task did not run");
                    let all = transfer.parcel.unpack(0..bytes, piece.address()).filter(|_| has_run);
                    // SAFETY: the GPU has filled the piece, and the host's bytes are the transfer's.
                    all.for_each(|rows| unsafe { copy_on_host(rows) });
                    let outcome =
                        has_run.then_some(()).ok_or_else(|| DeviceError::Refused(skipped.into()));
                    transfer.end(engine, bytes, end..end, outcome);
                    slabs.give_back(piece);
                }
            }
        }
    }

    /// Follows the success of the step's task.
    pub fn follow_up(&self, engine: &Engine) {
        if let Sequel::Downloads(all) = self {
            all.iter().for_each(|(replicas, area)| replicas.lock().download_ahead(engine, area));
        }
    }
}

/// Fills `target` with repeats of the `bytes` at `piece`, by doubling what it has so far.
fn spread(piece: Address, bytes: usize, target: &Footprint, copies: &mut Copies) {
    let (mut filled, mut unit) = (bytes.min(target.run()), 1);
    copies.push((Rows::one(target.start() as Address, piece, filled), Leg::Up));
    for count in [target.run()].into_iter().chain(target.repeats().iter().map(|axis| axis.count)) {
        unit *= count;
        while filled < unit {
            let more = filled.min(unit - filled);
            copies.extend(rows((*target, filled), (*target, 0), more).map(|it| (it, Leg::Within)));
            filled += more;
        }
    }
}

/// Copies the bytes of one footprint to those of another, in sequence.
pub fn copy(to: Footprint, from: Footprint) -> Action {
    Action::Copies(rows((to, 0), (from, 0), to.len()).map(|rows| (rows, Leg::Within)).collect())
}

impl Pipeline<'_> {
    pub fn piece(&mut self, bytes: usize) -> Result<Piece> {
        self.slabs.take(self.gpu, bytes).map_err(|error| self.gpu.error(error))
    }

    /// Fills the targets with `pattern`, whose length divides their runs. Gives the bytes uploaded.
    pub fn fill<'t>(
        &mut self,
        pattern: &[u8],
        targets: impl Iterator<Item = &'t Footprint> + Clone,
        work: &mut Work<'_>,
    ) -> Result<(Action, usize)> {
        let longest = targets.clone().map(Footprint::run).max().unwrap_or(0);
        let size = ((SMALL_COPY / pattern.len()).max(1) * pattern.len()).min(longest);
        let piece = work.piece.insert(self.piece(size)?);
        // SAFETY: the piece was free.
        match (unsafe { piece.bytes() }, pattern) {
            (piece, &[byte]) => piece.fill(byte),
            (piece, _) => {
                piece.chunks_exact_mut(pattern.len()).for_each(|part| part.copy_from_slice(pattern))
            }
        }
        let mut copies = Copies::new();
        targets.for_each(|target| spread(piece.address(), size, target, &mut copies));
        Ok((Action::Copies(copies), size))
    }
}

/// Plans the errands of one task.
pub struct Runner<'p, 'a> {
    pub engine: &'a Engine,
    pub pipeline: &'p mut Pipeline<'a>,
    pub task: Id,
}

impl<'a> Runner<'_, 'a> {
    fn plan_upload(&mut self, mut work: Work<'a>, bytes: usize) -> Mark {
        if self.engine.recorder.is_some() {
            work.timing.anchor = self.pipeline.anchor();
            work.sequel = Some(Box::new(Sequel::Trace(bytes, self.task)));
        }
        self.pipeline.plan(work, &[])
    }
}

fn errand<'a>(action: Action, parcel: &Parcel) -> Work<'a> {
    Work::new(action, Owner::Nobody, COST + parcel.len() as u64 / SPEED)
}

impl Errands for Runner<'_, '_> {
    fn zero(&mut self, parcel: &Parcel) -> Result<Mark> {
        let (mut work, bytes);
        work = errand(Action::Nothing, parcel);
        (work.action, bytes) = self.pipeline.fill(&[0], parcel.targets(), &mut work)?;
        Ok(self.plan_upload(work, bytes))
    }

    fn upload(&mut self, parcel: &Parcel) -> Result<Mark> {
        let (piece, all) = (self.pipeline.piece(parcel.len())?, 0..parcel.len());
        // SAFETY: the piece was free. The host's bytes are current, and the task's edges keep
        // writers away.
        parcel.pack(all.clone(), piece.address()).for_each(|rows| unsafe { copy_on_host(rows) });
        let copies = parcel.unpack(all, piece.address()).map(|rows| (rows, Leg::Up)).collect();
        let work = Work { piece: Some(piece), ..errand(Action::Copies(copies), parcel) };
        Ok(self.plan_upload(work, parcel.len()))
    }

    fn copy(&mut self, parcel: &Parcel, after: &[Mark]) -> Mark {
        let copies = parcel.direct(0..parcel.len()).map(|rows| (rows, Leg::Within)).collect();
        self.pipeline.plan(errand(Action::Copies(copies), parcel), after)
    }
}
