//! Giving up a copy.

use super::validity::Arrival;
use super::{Memory, Site, State, is_done};
use crate::data::footprint::Footprint;
use crate::data::footprint::index::Keys;
use crate::engine::Engine;
use crate::error::Result;
use crate::gpu::staging::Cause;
use crate::sched::Id;

/// What decides whether a copy should go.
pub struct Standing {
    pub area: Footprint,
    pub superseded: bool,
    pub is_lent: bool,
    pub last_user: Id,
    /// The earliest of the queued tasks that use it, or the end of an export that may.
    pub queued_user: Option<Id>,
}

impl State {
    /// None if there is no such copy any more.
    pub fn standing(&self, site: Site, is_queued: impl Fn(Id) -> bool) -> Option<Standing> {
        let copy = self.copies.get(site.gpu)?.all.get(site.key)?;
        let area = self.window(site).area;
        let loan = self.loans.iter().find(|(lent, _)| lent.overlaps(&area)).map(|&(_, end)| end);
        Some(Standing {
            area,
            superseded: copy.superseded,
            is_lent: loan.is_some(),
            last_user: copy.users.last().copied().unwrap_or(0),
            queued_user: copy.users.iter().copied().find(|&user| is_queued(user)).or(loan),
        })
    }

    /// Keeps each copy of those bytes where it is, until [`take_back`](Self::take_back).
    pub fn lend(&mut self, area: Footprint, end: Id) {
        self.loans.push((area, end));
    }

    pub fn take_back(&mut self, end: Id) {
        self.loans.retain(|&(_, other)| other != end);
    }

    /// The cells that would be lost with a copy.
    fn sole_cells(&mut self, engine: &Engine, site: Site) -> Keys {
        let mut keys = self.validity.visit(&self.window(site).area, is_done(engine));
        let is_spare = |(other, arrival): &(Site, Arrival)| {
            *other != site && arrival.is_here() && engine.gpus[other.gpu].works()
        };
        keys.retain(|key| {
            let holding = &self.validity.cells[*key];
            holding.at(site).is_some()
                && holding.host.is_none()
                && !holding.copies.iter().any(is_spare)
        });
        keys
    }

    /// Drops a copy that no queued task uses, if it is still there and that needs no transfer.
    pub fn drop_if_spare(&mut self, engine: &Engine, site: Site) -> bool {
        let is_spare = self.host.is_some() && self.sole_cells(engine, site).is_empty();
        is_spare && self.evict(engine, site, 0).unwrap_or(false)
    }

    /// Starts to write back what only this copy has, to make room for `task`. No queued task uses
    /// it. True once it could be dropped.
    pub fn clean(&mut self, engine: &Engine, site: Site, task: Id) -> Result<bool> {
        let copy = self.replica(site);
        if copy.moving().next().is_some() {
            return Ok(false);
        }
        copy.write_back.take().map_or(Ok(()), |transfer| transfer.finish(engine))?;
        let cells =
            Vec::from_iter(self.sole_cells(engine, site).into_iter().map(|key| (site, key)));
        if !cells.is_empty() {
            let transfer = self.send_home(&cells, Cause { task, awaited: false });
            transfer.start(engine);
            self.replica(site).write_back = Some(transfer);
            return Ok(false);
        }
        // The host may be getting its bytes from another copy, which could yet fail.
        let keys = self.validity.cells.overlapping(&self.window(site).area);
        let mut held =
            keys.iter().map(|&key| &self.validity.cells[key]).filter(|it| it.at(site).is_some());
        Ok(held.all(|holding| holding.host.as_ref().is_none_or(Arrival::is_here)))
    }

    /// Like [`clean`](Self::clean), and drops the copy if it can.
    pub fn evict(&mut self, engine: &Engine, site: Site, task: Id) -> Result<bool> {
        if !self.clean(engine, site, task)? {
            return Ok(false);
        }
        let (area, copy) = self.copies[site.gpu].all.remove(site.key);
        self.copies[site.gpu].bytes -= area.len();
        self.validity
            .cells
            .overlapping(&area)
            .into_iter()
            .for_each(|key| self.validity.forget(key, site));
        let Memory::Pooled(block) = copy.memory else { unreachable!("it is no resident") };
        engine.gpus[site.gpu].give_back(block);
        Ok(true)
    }
}
