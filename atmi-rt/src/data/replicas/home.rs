//! Bringing bytes to the host.

use super::validity::{Arrival, Holding};
use super::{Pending, Replicas, Site, State, is_done};
use crate::data::footprint::Footprint;
use crate::data::footprint::index::Key;
use crate::engine::Engine;
use crate::error::Result;
use crate::gpu::staging::{Cause, MOST_FAILURES, Route, Transfer};
use crate::sched::Id;
use crate::task::kernel::call::Mode;
use std::sync::Arc;

/// Knowing where the zeros are is not worth more cells than this.
const MOST_CELLS: usize = 1 << 14;

impl Replicas {
    /// Readies `view` for a use on the host whose predecessors are done. `task` may be zero.
    pub fn bring_home(
        &self,
        engine: &Engine,
        view: &Footprint,
        mode: Mode,
        task: Id,
    ) -> Result<()> {
        let mut failures = 0;
        while self.is_tracked() {
            let cause = Cause { task, awaited: true };
            let pending = self.lock().request_home(engine, view, mode, cause);
            if pending.is_empty() {
                break;
            }
            // Another holder may do better than the one that failed.
            let outcome = pending.iter().map(|it| it.finish(engine)).fold(Ok(()), Result::and);
            failures += usize::from(outcome.is_err());
            if failures == MOST_FAILURES {
                return outcome;
            }
        }
        Ok(())
    }
}

impl State {
    /// Starts what a use on the host lacks. Once nothing is pending, that use may begin.
    pub fn request_home(
        &mut self,
        engine: &Engine,
        view: &Footprint,
        mode: Mode,
        cause: Cause,
    ) -> Pending {
        if view.is_empty() || self.host.is_none() {
            return Pending::new();
        }
        let mut keys = self.validity.visit(view, is_done(engine));
        let mut pending = Pending::new();
        if mode != Mode::Overwrite {
            let is_stale = |key: &Key| self.validity.cells[*key].host.is_none();
            let stale = Vec::from_iter(keys.iter().copied().filter(is_stale));
            self.note_read(view, !stale.is_empty());
            if !stale.is_empty() {
                let stale = self.validity.isolate(stale, view);
                self.download(engine, &stale, cause);
                keys = self.validity.cells.overlapping(view);
            }
        }
        for holding in keys.iter().map(|&key| &self.validity.cells[key]) {
            match mode.is_exclusive() {
                true => pending.extend(holding.transfers().cloned()),
                false => pending.extend(holding.host.iter().filter_map(Arrival::transfer).cloned()),
            }
        }
        pending.dedup_by(|a, b| Arc::ptr_eq(a, b));
        // Only `Pod` elements roam, and a shared reference cannot change those.
        if pending.is_empty() && mode.is_exclusive() {
            self.validity.set(keys, view, Holding::at_home(false));
            if self.validity.zeros && self.validity.cells.len() > MOST_CELLS {
                self.validity.forget_zeros();
            }
        }
        pending
    }

    /// A copy that has a cell, on a GPU that still works if there is one.
    pub(super) fn holder(&self, engine: &Engine, key: Key) -> Option<Site> {
        let arrived = self.validity.cells[key].copies.iter().filter(|(_, it)| it.is_here());
        arrived.map(|&(site, _)| site).min_by_key(|site| !engine.gpus[site.gpu].works())
    }

    /// Starts to bring cells home that the host lacks, and whose writers are done.
    pub(super) fn download(&mut self, engine: &Engine, keys: &[Key], cause: Cause) -> Pending {
        let holder = |&key: &Key| (self.holder(engine, key).expect("some memory holds it"), key);
        let mut cells = Vec::from_iter(keys.iter().map(holder));
        cells.sort_by_key(|(site, _)| site.gpu);
        let start = |cells: &[(Site, Key)]| {
            let transfer = self.send_home(cells, cause);
            transfer.start(engine);
            transfer
        };
        cells.chunk_by(|a, b| a.0.gpu == b.0.gpu).map(start).collect()
    }

    /// Makes the transfer for cells in copies on one GPU, and notes that it is under way.
    pub(super) fn send_home(&mut self, cells: &[(Site, Key)], cause: Cause) -> Arc<Transfer> {
        let sources = Vec::from_iter(cells.iter().map(|&(site, key)| (key, self.window(site))));
        let parcel = self.parcel(&sources, &self.host.expect("it has copies"));
        let writers = cells.iter().map(|&(_, key)| self.validity.cells[key].writer);
        // SAFETY: the host's bytes are stale, so nothing uses them, and rules 3 and 4 keep both
        // ends as they are. The callers keep rule 2.
        let transfer =
            unsafe { Transfer::new(cells[0].0.gpu, Route::Download, parcel, cause, writers) };
        for &(site, key) in cells {
            self.validity.cells[key].host = Some(Arrival::Moving(transfer.clone()));
            self.replica(site).note_transfer(&transfer);
        }
        transfer
    }
}
