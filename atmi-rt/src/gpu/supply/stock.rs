//! Giving one task its memory on a GPU, and starting its transfers.

use super::demands::{demands, fit_whole, room_for, skew, too_large};
use super::gather::{Whereabouts, request_in_place, whereabouts};
use super::residents::{Claim, Outlook, Residents, Room};
use crate::data::replicas::Pending;
use crate::engine::Engine;
use crate::error::Result;
use crate::gpu::Gpu;
use crate::gpu::memory::pool::Effort;
use crate::task::run::Job;
use atmi_device::DeviceError;

/// One try at a task's memory.
pub struct Attempt<'t, 'a> {
    pub engine: &'a Engine,
    pub gpu: &'a Gpu,
    pub job: &'t Job<'a>,
    /// Bytes that must be free besides.
    pub workspace: usize,
    pub residents: &'t mut Residents,
    /// The bytes of the new copies.
    pub allocated: usize,
}

impl Attempt<'_, '_> {
    /// Makes the copies that the task lacks, or gives the size of the first that has no room.
    pub fn allocate(&mut self, effort: Effort, may_be_whole: bool) -> Result<Option<usize>> {
        let (engine, gpu, task) = (self.engine, self.gpu, self.job.task.id);
        let allocate = |bytes| match gpu.allocate(bytes, effort) {
            Err(DeviceError::OutOfMemory) => Ok(None),
            block => block.map(Some).map_err(|error| gpu.error(error)),
        };
        let demands = demands(engine, gpu, self.job);
        let may_be_whole = may_be_whole && fit_whole(gpu, &demands);
        // All that it has must be asked for before anything is evicted.
        let lacking =
            Vec::from_iter(demands.iter().map(|it| it.lacking(engine, gpu, task, may_be_whole)));
        for (replicas, areas) in demands.iter().map(|demand| demand.replicas).zip(lacking) {
            for area in areas {
                if replicas.lock().site_for(engine, (gpu.index, task), &area).is_some() {
                    continue;
                }
                let Some(block) = allocate(room_for(&area))? else {
                    return Ok(Some(room_for(&area)));
                };
                let (site, superseded) =
                    replicas.settle_on(engine, (gpu.index, task), (area, skew(&area)), block)?;
                self.residents.add(replicas, site, superseded);
                self.allocated += area.len();
            }
        }
        let has_workspace =
            self.workspace == 0 || allocate(self.workspace)?.map(|it| gpu.give_back(it)).is_some();
        Ok((!has_workspace).then_some(self.workspace))
    }

    /// Like [`allocate`](Self::allocate), with eviction. Gives [`Room::Made`] if the task has all.
    pub fn reserve(
        &mut self,
        outlook: &mut Outlook<'_, '_>,
        claim: Claim,
        is_idle: bool,
    ) -> Result<Room> {
        while let Some(bytes) = self.allocate(Effort::Usual, true)? {
            let (gpu, task) = (self.gpu, self.job.task.id);
            let room = match gpu.shortfall(bytes) {
                // The chunks are too small, and the driver frees them only once the GPU is idle.
                None if is_idle && gpu.trim() => Room::Made,
                None => Room::Coming,
                // The driver has failed, but may not do so again.
                _ if claim == Claim::Pressing && self.allocate(Effort::Utmost, true)?.is_none() => {
                    break;
                }
                Some(short) => {
                    self.residents.make_room((outlook, gpu), (task, claim), (bytes, short))?
                }
            };
            if room != Room::Made {
                return Ok(room);
            }
        }
        Ok(Room::Made)
    }

    /// Empties the idle GPU, since the task's own copies may be too large or lie badly, and starts
    /// again. False if that takes time.
    pub fn start_afresh(&mut self, outlook: &mut Outlook<'_, '_>) -> Result<bool> {
        let (gpu, claim) = (self.gpu, (self.job.task.id, Claim::Total));
        for may_be_whole in [true, false, false] {
            self.residents.make_room((outlook, gpu), claim, (0, 0))?;
            if !self.residents.are_all_lent(outlook.tasks) {
                return Ok(false);
            }
            gpu.trim();
            if self.allocate(Effort::Utmost, may_be_whole)?.is_none() {
                return Ok(true);
            }
        }
        Err(too_large(self.engine, gpu, self.job))
    }

    /// Starts the transfers of a task that has its copies, and gives all that it must wait for. If
    /// it is not ready, that leaves out what earlier tasks have yet to write.
    pub fn fetch(&mut self, outlook: &mut Outlook<'_, '_>, is_ready: bool) -> Result<Pending> {
        let (engine, mut pending) = (self.engine, Pending::new());
        for operand in self.job.record.operands() {
            match whereabouts(engine, self.gpu, self.job, operand) {
                Whereabouts::InPlace(replicas, access) if is_ready => {
                    pending.extend(request_in_place(engine, replicas, &access));
                }
                Whereabouts::Copy(replicas, access) => {
                    let mut writer =
                        || outlook.agenda.next_write(outlook.tasks, replicas, &access.view);
                    if is_ready || writer().is_none_or(|writer| writer >= access.task) {
                        pending.extend(replicas.lock().fetch(engine, &access, is_ready)?);
                    }
                }
                _ => {}
            }
        }
        Ok(pending)
    }
}
