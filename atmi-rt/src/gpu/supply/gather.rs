//! Finding where a task's buffers lie on its GPU, and bringing the last bytes.

use crate::data::footprint::Footprint;
use crate::data::replicas::{Access, Pending, Replicas, SMALL_COPY, Site};
use crate::engine::Engine;
use crate::error::Result;
use crate::gpu::executor::commit::Marks;
use crate::gpu::memory::pool::Block;
use crate::gpu::pipeline::Pipeline;
use crate::gpu::pipeline::copies::{Runner, Sequel};
use crate::gpu::placement::ways::is_in_place;
use crate::gpu::staging::Cause;
use crate::gpu::{ALIGNMENT, Gpu};
use crate::task::kernel::call::Mode;
use crate::task::record::Operand;
use crate::task::run::Job;
use atmi_device::Address;
use atmi_kernel::Geometry;
use std::sync::Arc;

/// Each echo holds the end of its task up by some microseconds.
const MOST_ECHOES: usize = 4;

/// What the task that is being queued has on its GPU. It is used again for the next one.
#[derive(Default)]
pub struct Provisions {
    /// Of each buffer. The geometries end with the last matrix or volume.
    pub addresses: Vec<Address>,
    pub geometries: Vec<Geometry>,
    pub workspace: Option<Block>,
    /// The bytes that the host should want next, each with its buffer and its copy.
    foreseen: Vec<(usize, Site, Footprint)>,
    /// The buffers that need errands or change hands, each with its copy once that is known.
    unsupplied: Vec<(usize, Option<Site>)>,
}

/// Where a task finds a buffer.
pub enum Whereabouts<'a> {
    /// It has no bytes.
    Nowhere,
    /// In the host's pinned memory.
    InPlace(&'a Replicas, Access),
    Copy(&'a Arc<Replicas>, Access),
}

/// Whether the task's CPU body runs too, on what its buffers hold before it.
#[inline]
fn is_compared(engine: &Engine, job: &Job<'_>) -> bool {
    engine.tolerance.is_some() && job.kernel().has_body_and_code()
}

#[inline]
pub fn whereabouts<'a>(
    engine: &Engine,
    gpu: &Gpu,
    job: &Job<'_>,
    operand: &'a Operand,
) -> Whereabouts<'a> {
    let storage = operand.storage();
    let view = operand.footprint().scaled(storage.element.size());
    // What neither side of a comparison writes must then be the same on both.
    let mode = match operand.mode() {
        Mode::Overwrite if is_compared(engine, job) => Mode::Update,
        mode => mode,
    };
    let access = Access { gpu: gpu.index, task: job.task.id, view, mode };
    match storage.replicas().expect("a placed task's buffers roam") {
        _ if view.is_empty() => Whereabouts::Nowhere,
        replicas if is_in_place(engine, storage, gpu) => Whereabouts::InPlace(replicas, access),
        replicas => Whereabouts::Copy(replicas, access),
    }
}

/// What a use in place has to wait for, since another kind of GPU may have had the buffer.
pub fn request_in_place(engine: &Engine, replicas: &Replicas, access: &Access) -> Pending {
    let cause = Cause { task: access.task, awaited: false };
    match replicas.is_tracked() {
        true => replicas.lock().request_home(engine, &access.view, access.mode, cause),
        false => Pending::new(),
    }
}

impl Provisions {
    #[inline]
    fn lay_out(&mut self, index: usize, geometry: &Geometry) {
        self.geometries.resize(self.geometries.len().max(index + 1), *geometry);
        self.geometries[index] = *geometry;
    }

    fn locate(&mut self, index: usize, (address, geometry): (Address, Option<Geometry>)) {
        self.addresses[index] = address;
        geometry.inspect(|geometry| self.lay_out(index, geometry));
    }

    /// The addresses of a buffer's bytes.
    pub fn footprint(&self, index: usize, operand: &Operand) -> Footprint {
        let elements = match operand.geometry() {
            Some(_) => Footprint::new(0, &self.geometries[index]),
            None => (0..operand.len()).into(),
        };
        elements.scaled(operand.storage().element.size()).moved_to(self.addresses[index] as usize)
    }

    /// Starts on a task, with the buffers that are ready as they are. False if one that is used in
    /// place has to come home first.
    #[inline]
    pub fn begin(&mut self, engine: &Engine, gpu: &Gpu, job: &Job<'_>, after: &mut Marks) -> bool {
        self.begin_with(engine, gpu.index, job, |this, index| {
            this.look_up(engine, gpu, (job, index), after)
        })
    }

    /// The same, for a task that needs nothing else. False if a view has not been granted.
    #[inline]
    pub fn begin_again(&mut self, engine: &Engine, gpu: usize, job: &Job<'_>) -> bool {
        self.begin_with(engine, gpu, job, |_, _| false)
    }

    #[inline]
    fn begin_with(
        &mut self,
        engine: &Engine,
        gpu: usize,
        job: &Job<'_>,
        mut look_up: impl FnMut(&mut Self, usize) -> bool,
    ) -> bool {
        self.addresses.clear();
        self.geometries.clear();
        self.unsupplied.clear();
        self.foreseen.clear();
        job.record.operands().iter().enumerate().all(|(index, operand)| {
            let (user, lay_out) = ((gpu, job.task.id), |it: &_| self.lay_out(index, it));
            let replicas = operand.storage().replicas();
            let again = replicas.and_then(|it| it.use_again(engine, user, operand, lay_out));
            self.addresses.push(again.unwrap_or(0));
            again.is_some() || look_up(self, index)
        })
    }

    #[inline(never)]
    fn look_up(
        &mut self,
        engine: &Engine,
        gpu: &Gpu,
        (job, index): (&Job<'_>, usize),
        after: &mut Marks,
    ) -> bool {
        let operand = &job.record.operands()[index];
        let as_on_host = |address: usize| Some((address as Address, operand.geometry().copied()));
        let place = match whereabouts(engine, gpu, job, operand) {
            // A comparison brings the bytes home in between.
            Whereabouts::Copy(..) if engine.tolerance.is_some() => None,
            Whereabouts::Copy(replicas, access) => {
                let foresee = |site, area| self.foreseen.push((index, site, area));
                replicas.use_as_it_is(engine, &access, operand, after, foresee)
            }
            Whereabouts::InPlace(replicas, access) => {
                if !request_in_place(engine, replicas, &access).is_empty() {
                    return false;
                }
                as_on_host(operand.address.expose_provenance())
            }
            // Never followed, but a slice needs an address that is aligned and not null.
            Whereabouts::Nowhere => as_on_host(ALIGNMENT),
        };
        match place {
            Some(place) => self.locate(index, place),
            None => self.unsupplied.push((index, None)),
        }
        true
    }

    /// Whether errands are all that the other buffers need. None if one has no copy yet.
    #[inline]
    pub fn are_fetched(&mut self, engine: &Engine, gpu: &Gpu, job: &Job<'_>) -> Option<bool> {
        for (index, site) in &mut self.unsupplied {
            let (replicas, access) = copied(engine, gpu, job, *index);
            let mut state = replicas.lock();
            let found = state.site_for(engine, (access.gpu, access.task), &access.view)?;
            if !state.is_fetched(engine, &access, *site.insert(found)) {
                return Some(false);
            }
        }
        Some(true)
    }

    /// Plans the errands of a task that will now be queued behind `after`, whatever happens.
    #[inline]
    pub fn complete<'a>(
        &mut self,
        engine: &'a Engine,
        pipeline: &mut Pipeline<'a>,
        job: &Job<'_>,
        after: &mut Marks,
    ) -> Result<()> {
        for at in 0..self.unsupplied.len() {
            let (index, site) = self.unsupplied[at];
            let (replicas, mut access) = copied(engine, pipeline.gpu, job, index);
            access.mode = if is_compared(engine, job) { Mode::Read } else { access.mode };
            let (mut state, site) = (replicas.lock(), site.expect("it is fetched"));
            let mut runner = Runner { engine, pipeline, task: access.task };
            let window = state.supply(engine, (&access, site), after, &mut runner)?;
            self.locate(index, window.place_of(&access.view, &job.record.operands()[index]));
            self.foreseen.extend(state.note_use(&access).map(|area| (index, site, area)));
        }
        Ok(())
    }

    /// What brings the foreseen bytes home. It must become the sequel of the task's step.
    #[inline]
    pub fn sequel(&mut self, pipeline: &mut Pipeline<'_>, job: &Job<'_>) -> Option<Box<Sequel>> {
        let count = Some(self.foreseen.len()).filter(|&count| count > 0)?;
        let foreseen = self.foreseen.drain(..).map(|(index, site, area)| {
            let replicas = job.record.operands()[index].storage().replicas();
            (replicas.expect("it has a copy"), site, area)
        });
        if count > MOST_ECHOES {
            let all = foreseen.map(|(replicas, _, area)| (replicas.clone(), area));
            return Some(Box::new(Sequel::Downloads(all.collect())));
        }
        let echoes = foreseen.filter_map(|(replicas, site, area)| {
            let piece = pipeline.piece(area.len()).ok()?;
            // SAFETY: a sequel moves its echoes behind the task, and ends them.
            Some((unsafe { replicas.lock().echo(&area, site) }, piece))
        });
        Some(Box::new(Sequel::Echoes(echoes.collect())))
    }

    /// Gives a task that is compared the buffers that it writes, now that the host has read them.
    #[inline]
    pub fn claim_compared<'a>(
        &mut self,
        engine: &'a Engine,
        pipeline: &mut Pipeline<'a>,
        job: &Job<'_>,
        after: &mut Marks,
    ) -> Result<()> {
        if !is_compared(engine, job) {
            return Ok(());
        }
        for operand in job.record.operands() {
            if let Whereabouts::Copy(replicas, access) =
                whereabouts(engine, pipeline.gpu, job, operand)
            {
                let (mut state, task) = (replicas.lock(), access.task);
                let site = state.site_for(engine, (access.gpu, task), &access.view);
                let access = (&access, site.expect("it has been supplied"));
                state.supply(engine, access, after, &mut Runner { engine, pipeline, task })?;
            }
        }
        Ok(())
    }
}

fn copied<'a>(
    engine: &Engine,
    gpu: &Gpu,
    job: &'a Job<'_>,
    index: usize,
) -> (&'a Replicas, Access) {
    match whereabouts(engine, gpu, job, &job.record.operands()[index]) {
        Whereabouts::Copy(replicas, access) => (replicas, access),
        _ => unreachable!("only copies are supplied"),
    }
}

/// Whether a task has to wait for data from the host or another GPU, as far as is quick to tell.
pub fn needs_transfers(engine: &Engine, gpu: &Gpu, job: &Job<'_>) -> bool {
    job.record.operands().iter().any(|operand| match whereabouts(engine, gpu, job, operand) {
        Whereabouts::Copy(replicas, Access { view, mode, .. }) if view.len() > SMALL_COPY => {
            mode != Mode::Overwrite && replicas.lacking(&view, Some(gpu.index)) > SMALL_COPY
        }
        _ => false,
    })
}
