//! Bringing bytes to a task on a GPU.
//!
//! What is large, or lies on another GPU, is *fetched* by transfers before the task is queued. The
//! rest is left to *errands*: steps on the GPU's queues, which the task follows on the device.

use super::validity::{Arrival, Holding, SEVERAL};
use super::{Pending, Site, State, is_done};
use crate::data::footprint::Footprint;
use crate::data::footprint::index::{Key, Keys};
use crate::data::footprint::parcel::{Parcel, Window};
use crate::engine::Engine;
use crate::error::Result;
use crate::gpu::executor::commit::Marks;
use crate::gpu::pipeline::Mark;
use crate::gpu::staging::{Cause, Route, Transfer};
use crate::sched::Id;
use crate::task::kernel::call::Mode;
use std::sync::Arc;

/// Up to so many bytes go between the host and a GPU in queue order.
pub const SMALL_COPY: usize = 64 << 10;
/// More cells than this, under one view and all alike, are joined.
const FEW_CELLS: usize = 32;

/// A GPU task's use of a buffer.
pub struct Access {
    pub gpu: usize,
    pub task: Id,
    pub view: Footprint,
    pub mode: Mode,
}

/// Plans steps ahead of a task.
pub trait Errands {
    fn zero(&mut self, parcel: &Parcel) -> Result<Mark>;
    /// Takes the host's bytes at once.
    fn upload(&mut self, parcel: &Parcel) -> Result<Mark>;
    /// Within the GPU, behind `after`.
    fn copy(&mut self, parcel: &Parcel, after: &[Mark]) -> Mark;
}

/// Where a copy gets a cell.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Itself,
    Zeros,
    /// Another copy on the same GPU.
    Neighbour(Site),
    Host,
    Peer(Site),
    /// A GPU that it cannot reach, by way of the host.
    Detour,
    /// It depends on a transfer that is under way.
    Unsettled,
}

impl State {
    /// Grants an access that changes nothing, because the GPU has the bytes, and has them alone if
    /// they are written. `after` gets the steps that still bring them.
    pub(super) fn try_use(
        &mut self,
        engine: &Engine,
        access: &Access,
        after: &mut Marks,
    ) -> Option<Site> {
        let Access { gpu, task, ref view, mode } = *access;
        let keys = self.validity.visit(view, is_done(engine));
        let mut holders = self.validity.cells[*keys.first()?].copies.iter().map(|&(site, _)| site);
        let site = holders.find(|it| it.gpu == gpu && !self.copies[gpu].all[it.key].superseded)?;
        if !self.window(site).shows(view) || self.validity.uncharted(&keys, view) > 0 {
            return None;
        }
        for &key in &keys {
            let writer = if self.validity.cells.area(key) == view { task } else { SEVERAL };
            let holding = &mut self.validity.cells[key];
            match holding.at(site)? {
                Arrival::Here => {}
                &Arrival::Queued(mark, _) => after.push(mark),
                Arrival::Moving(_) => return None,
            }
            if mode.is_exclusive() {
                (holding.host.is_none() && holding.copies.len() == 1).then_some(())?;
                holding.writer = writer;
            }
        }
        if keys.len() > FEW_CELLS {
            self.join(keys, view);
        }
        self.replica(site).note_user(engine, task);
        Some(site)
    }

    #[cold]
    fn join(&mut self, keys: Keys, view: &Footprint) {
        let mut holdings = keys.iter().map(|&key| &self.validity.cells[key]);
        let first = &self.validity.cells[keys[0]];
        if holdings.all(|it| it.is_like(first)) {
            self.validity.set(keys, view, Holding { writer: SEVERAL, ..first.clone() });
            self.grants.revoke();
        }
    }

    fn source(&self, engine: &Engine, key: Key, target: Site) -> Source {
        let holding = &self.validity.cells[key];
        if let Some(arrival) = holding.at(target) {
            return if arrival.transfer().is_some() { Source::Unsettled } else { Source::Itself };
        }
        let queued = |it: &&(Site, Arrival)| it.0.gpu == target.gpu && it.1.transfer().is_none();
        let device = |gpu: usize| &*engine.gpus[gpu].device;
        let reached = |(site, arrival): &&(Site, Arrival)| {
            arrival.is_here()
                && engine.gpus[site.gpu].works()
                && device(target.gpu).reaches(device(site.gpu))
        };
        let at_home = holding.host.as_ref().is_some_and(Arrival::is_here);
        if holding.zeros {
            Source::Zeros
        } else if let Some(&(site, _)) = holding.copies.iter().find(queued) {
            Source::Neighbour(site)
        } else if at_home && self.validity.cells.area(key).len() <= SMALL_COPY {
            Source::Host
        } else if holding.copies.iter().any(|(site, _)| site.gpu == target.gpu) {
            Source::Unsettled
        } else if let Some(&(site, _)) = holding.copies.iter().find(reached) {
            Source::Peer(site)
        } else if at_home {
            Source::Host
        } else if holding.host.is_some() {
            Source::Unsettled
        } else {
            Source::Detour
        }
    }

    /// Whether errands are all that an access still needs.
    pub fn is_fetched(&mut self, engine: &Engine, access: &Access, site: Site) -> bool {
        let (view, keys) = (&access.view, self.validity.visit(&access.view, is_done(engine)));
        let is_moving = |&key: &Key| self.validity.cells[key].transfers().next().is_some();
        if access.mode.is_exclusive() && keys.iter().any(is_moving) {
            return false;
        }
        let mut uploads =
            if self.validity.zeros { 0 } else { self.validity.uncharted(&keys, view) };
        access.mode == Mode::Overwrite
            || keys.iter().all(|&key| match self.source(engine, key, site) {
                Source::Itself | Source::Zeros | Source::Neighbour(_) => true,
                Source::Host => {
                    uploads += self.validity.share(key, view);
                    true
                }
                Source::Peer(_) | Source::Detour | Source::Unsettled => false,
            }) && uploads <= SMALL_COPY
    }

    /// The cells of what an access reads and its copy lacks, each with its source.
    pub(super) fn wanted(
        &mut self,
        engine: &Engine,
        access: &Access,
        site: Site,
    ) -> Vec<(Key, Source)> {
        if access.mode == Mode::Overwrite {
            return Vec::new();
        }
        let mut keys = self.validity.visit(&access.view, is_done(engine));
        let new = self.validity.chart(&keys, &access.view);
        keys.retain(|key| self.validity.cells[*key].at(site).is_none());
        let lacking = self.validity.isolate(keys, &access.view).into_iter().chain(new);
        lacking.map(|key| (key, self.source(engine, key, site))).collect()
    }

    /// Starts the transfers that an access needs, and gives all that it has to wait for. No CPU
    /// task is writing its bytes. Unless `is_ready`, a GPU task may be.
    pub fn fetch(&mut self, engine: &Engine, access: &Access, is_ready: bool) -> Result<Pending> {
        let (host, cause) = (self.host()?, Cause { task: access.task, awaited: false });
        let site = self.site_for(engine, (access.gpu, access.task), &access.view);
        let site = site.expect("memory is reserved first");
        let mut wanted = self.wanted(engine, access, site);
        // An echo is on its way to the host before its writer has run.
        let is_written = |holding: &Holding| {
            holding.host.as_ref().is_some_and(Arrival::is_here)
                || holding.is_written(is_done(engine))
        };
        wanted.retain(|&(key, _)| is_ready || is_written(&self.validity.cells[key]));

        let (mut routes, mut detours) = (Vec::<(Route, Vec<(Key, Window)>)>::new(), Keys::new());
        for &(key, source) in &wanted {
            let (route, from) = match source {
                Source::Host => (Route::Upload, host),
                Source::Peer(peer) => (Route::From(peer.gpu), self.window(peer)),
                _ => {
                    detours.extend((source == Source::Detour).then_some(key));
                    continue;
                }
            };
            match routes.iter_mut().find(|(other, _)| *other == route) {
                Some((_, cells)) => cells.push((key, from)),
                None => routes.push((route, vec![(key, from)])),
            }
        }
        for (route, cells) in routes {
            let parcel = self.parcel(&cells, &self.window(site));
            if route == Route::Upload && parcel.len() <= SMALL_COPY {
                continue;
            }
            let writers = cells.iter().map(|&(key, _)| self.validity.cells[key].writer);
            // SAFETY: the sources are current and written, and the copy's bytes are stale, so no
            // queued task uses them. Rules 3 and 4 keep both ends as they are.
            let transfer = unsafe { Transfer::new(site.gpu, route, parcel, cause, writers) };
            for &(_, source) in &wanted {
                if let Source::Peer(peer) = source
                    && route == Route::From(peer.gpu)
                {
                    self.replica(peer).note_transfer(&transfer);
                }
            }
            self.start_into(engine, site, &cells, &transfer);
        }
        self.download(engine, &detours, cause);

        let mut pending = Pending::new();
        for key in self.validity.cells.overlapping(&access.view) {
            if access.mode.is_exclusive() || self.source(engine, key, site) == Source::Unsettled {
                pending.extend(self.validity.cells[key].transfers().cloned());
            }
        }
        pending.dedup_by(|a, b| Arc::ptr_eq(a, b));
        Ok(pending)
    }

    /// Starts a transfer that brings cells to a copy.
    pub(super) fn start_into(
        &mut self,
        engine: &Engine,
        site: Site,
        cells: &[(Key, Window)],
        transfer: &Arc<Transfer>,
    ) {
        for &(key, _) in cells {
            self.validity.cells[key].copies.push((site, Arrival::Moving(transfer.clone())));
        }
        self.replica(site).note_transfer(transfer);
        transfer.start(engine);
    }

    /// Grants an access that [is fetched](Self::is_fetched), for a task that will now be queued
    /// behind `after`, whatever happens. That gets the errands, and earlier ones for these bytes.
    pub fn supply(
        &mut self,
        engine: &Engine,
        (access, site): (&Access, Site),
        after: &mut Marks,
        errands: &mut impl Errands,
    ) -> Result<Window> {
        let (host, window) = (self.host()?, self.window(site));
        let (mut zeros, mut uploads, mut copies) = (Vec::new(), Vec::new(), Vec::new());
        for (key, source) in self.wanted(engine, access, site) {
            match source {
                Source::Zeros => zeros.push((key, host)),
                Source::Host => uploads.push((key, host)),
                Source::Neighbour(other) => {
                    if let Some(&Arrival::Queued(mark, _)) = self.validity.cells[key].at(other) {
                        after.push(mark);
                    }
                    self.replica(other).note_user(engine, access.task);
                    copies.push((key, self.window(other)));
                }
                _ => unreachable!("the rest has been fetched"),
            }
        }
        for (kind, cells) in [zeros, uploads, copies].into_iter().enumerate() {
            let parcel = self.parcel(&cells, &window);
            let mark = match kind {
                _ if parcel.is_empty() => continue,
                0 => errands.zero(&parcel)?,
                1 => errands.upload(&parcel)?,
                _ => errands.copy(&parcel, after),
            };
            after.push(mark);
            for (key, _) in cells {
                self.validity.cells[key].copies.push((site, Arrival::Queued(mark, access.task)));
            }
        }

        let keys = self.validity.visit(&access.view, is_done(engine));
        for &key in &keys {
            if let Some(&Arrival::Queued(mark, _)) = self.validity.cells[key].at(site) {
                after.push(mark);
            }
        }
        if access.mode.is_exclusive() {
            self.validity.set(keys, &access.view, Holding::written_at(site, access.task));
        }
        Ok(window)
    }

    pub(super) fn lacking(&self, view: &Footprint, gpu: Option<usize>) -> usize {
        let keys = self.validity.cells.overlapping(view);
        let lacks = |holding: &Holding| match gpu {
            Some(gpu) => !holding.zeros && holding.copies.iter().all(|(site, _)| site.gpu != gpu),
            None => holding.host.is_none(),
        };
        let lacked = keys.iter().filter(|&&key| lacks(&self.validity.cells[key]));
        let untouched = usize::from(lacks(&Holding::at_home(self.validity.zeros)));
        lacked.map(|&key| self.validity.share(key, view)).sum::<usize>()
            + untouched * self.validity.uncharted(&keys, view)
    }
}
