//! A buffer that lies in another library's memory on a GPU.

use super::validity::Holding;
use super::{Access, Memory, Pending, Replicas, Site, State};
use crate::data::footprint::parcel::Window;
use crate::engine::Engine;
use crate::gpu::staging::{Cause, MOST_FAILURES, Route, Transfer};
use crate::task::kernel::call::Mode;
use std::sync::atomic::Ordering::Release;

impl Replicas {
    /// Makes another library's memory the only holder of a new buffer that is not empty. It is
    /// never evicted, and `owner` is dropped with the buffer.
    pub fn adopt(&self, gpu: usize, address: atmi_device::Address, owner: Box<dyn Send>) {
        let mut state = self.lock();
        let area = state.host.expect("the buffer is new").area;
        let site =
            state.add(gpu, Window { area, address: address as usize }, Memory::Foreign(owner));
        state.validity.cells.insert(area, Holding::written_at(site, 0));
        self.tracked.store(true, Release);
    }

    /// Brings the library what tasks have written elsewhere, since it may go on using its memory.
    /// No task is using the buffer.
    pub(super) fn restore_adopted(&self, engine: &Engine) {
        let mut failures = 0;
        while failures < MOST_FAILURES {
            let pending = self.lock().request_adopted(engine);
            if pending.is_empty() {
                return;
            }
            failures += pending.iter().filter(|it| it.finish(engine).is_err()).count();
        }
    }
}

impl State {
    /// Whether it lies in another library's memory on that GPU.
    pub fn is_adopted_on(&self, gpu: usize) -> bool {
        let first = self.copies.get(gpu).and_then(|copies| copies.all.get(0));
        first.is_some_and(|copy| matches!(copy.memory, Memory::Foreign(_)))
    }

    /// Starts the next transfers that the library's memory lacks. None once it has all.
    fn request_adopted(&mut self, engine: &Engine) -> Pending {
        let adopter = (0..self.copies.len()).find(|&gpu| self.is_adopted_on(gpu));
        let Some((gpu, host)) = adopter.zip(self.host) else { return Pending::new() };
        let moving = self.moving();
        if !moving.is_empty() {
            return moving;
        }
        let (site, cause) = (Site { gpu, key: 0 }, Cause { task: 0, awaited: true });
        let access = Access { gpu, task: 0, view: host.area, mode: Mode::Read };
        let mut keys =
            Vec::from_iter(self.wanted(engine, &access, site).into_iter().map(|it| it.0));
        let away =
            Vec::from_iter(keys.extract_if(.., |key| self.validity.cells[*key].host.is_none()));
        if !away.is_empty() || keys.is_empty() {
            return self.download(engine, &away, cause);
        }
        let cells = Vec::from_iter(keys.iter().map(|&key| (key, host)));
        let parcel = self.parcel(&cells, &self.window(site));
        // SAFETY: the host has these bytes, and no task or other transfer is using either end.
        let transfer = unsafe { Transfer::new(gpu, Route::Upload, parcel, cause, [].into_iter()) };
        self.start_into(engine, site, &cells, &transfer);
        Pending::from_elem(transfer, 1)
    }
}
