//! A buffer's copies on GPUs, and what keeps them right. Footprints are in bytes.
//!
//! A copy has room for one footprint, with no gaps. A GPU may have many, and they may overlap.
//!
//! 1. The state changes when a CPU task starts, when a GPU task is queued, and when a transfer
//!    starts. No lock is held while data moves; a transfer's end is noticed by whoever looks next.
//! 2. Bytes that a queued task will write are asked for by another memory only once it is done.
//! 3. A writer starts only when no transfer of its bytes is under way, to or from any memory.
//! 4. A copy is dropped only when no queued task and no transfer uses it.

mod adopted;
mod evict;
mod grants;
mod habit;
mod home;
mod rest;
mod supply;
pub mod validity;

use super::footprint::Footprint;
use super::footprint::index::Index;
use super::footprint::parcel::{Parcel, Window};
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::gpu::memory::pool::Block;
use crate::gpu::staging::Transfer;
use crate::sched::Id;
pub use evict::Standing;
use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::*};
pub use supply::{Access, Errands, SMALL_COPY};
pub use validity::Site;
use validity::Validity;

/// The most GPUs of one runtime.
pub const MOST_GPUS: usize = 62;

/// Transfers that somebody has to wait for.
pub type Pending = SmallVec<[Arc<Transfer>; 2]>;

pub struct Replicas {
    /// False while the host has all of it and nothing else is known, so the CPU needs no lock.
    tracked: AtomicBool,
    state: Mutex<State>,
}

pub struct State {
    /// None once the memory is gone.
    host: Option<Window>,
    validity: Validity,
    /// By GPU.
    copies: SmallVec<[Copies; 1]>,
    habits: Vec<habit::Habit>,
    grants: grants::Grants,
    /// Bytes that another library is using in some copy, until that task is done.
    loans: Vec<(Footprint, Id)>,
}

#[derive(Default)]
struct Copies {
    all: Index<Replica>,
    bytes: usize,
}

enum Memory {
    Pooled(Block),
    /// Another library's, for as long as this owner lives.
    Foreign(#[expect(dead_code, reason = "it is only dropped")] Box<dyn Send>),
}

struct Replica {
    address: usize,
    memory: Memory,
    /// A larger copy shows all that this one does, so tasks go there.
    superseded: bool,
    /// The tasks that have asked for it, some of which may be done. The latest is last.
    users: SmallVec<[Id; 4]>,
    /// Those that read or write it, some of which may have ended.
    transfers: Vec<Arc<Transfer>>,
    write_back: Option<Arc<Transfer>>,
}

impl Replica {
    #[inline]
    fn note_user(&mut self, engine: &Engine, task: Id) {
        if self.users.len() == self.users.capacity() {
            self.users.retain(|user| *user != task && !is_done(engine)(*user));
            self.users.reserve(3 * self.users.len());
        }
        self.users.push(task);
    }

    fn note_transfer(&mut self, transfer: &Arc<Transfer>) {
        if self.transfers.len() == self.transfers.capacity() {
            self.transfers.retain(|transfer| transfer.outcome().is_none());
            self.transfers.reserve(self.transfers.len());
        }
        if self.transfers.last().is_none_or(|last| !Arc::ptr_eq(last, transfer)) {
            self.transfers.push(transfer.clone());
        }
    }

    fn moving(&self) -> impl Iterator<Item = &Arc<Transfer>> {
        self.transfers.iter().filter(|transfer| transfer.outcome().is_none())
    }
}

#[inline]
fn is_done(engine: &Engine) -> impl Fn(Id) -> bool + Copy {
    |id| id == 0 || engine.pool.log.slots.is_done(id)
}

impl Replicas {
    pub fn new(host: *mut u8, bytes: usize, zeros: bool) -> Self {
        let host = Window { area: (0..bytes).into(), address: host.expose_provenance() };
        Replicas { tracked: zeros.into(), state: Mutex::new(State::new(Some(host), zeros)) }
    }

    pub fn is_tracked(&self) -> bool {
        self.tracked.load(Acquire)
    }

    /// The caller may change anything, so the next GPU task looks its views up again.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state.grants.revoke();
        state
    }

    /// Gives `area`, which no copy on that GPU shows, a copy in `block`, for a task. It starts
    /// `skew` bytes into the block. Also names the copies that this supersedes.
    pub fn settle_on(
        &self,
        engine: &Engine,
        (gpu, task): (usize, Id),
        (area, skew): (Footprint, usize),
        block: Block,
    ) -> Result<(Site, Vec<Site>)> {
        let mut state = self.lock();
        if let Err(error) = state.host() {
            engine.gpus[gpu].give_back(block);
            return Err(error);
        }
        let window = Window { area, address: block.address as usize + skew };
        let site = state.add(gpu, window, Memory::Pooled(block));
        state.replica(site).users.push(task);
        let all = &mut state.copies[gpu].all;
        let mut smaller = all.overlapping(&area);
        smaller.retain(|key| *key != site.key && window.shows(all.area(*key)));
        smaller.iter().for_each(|&key| all[key].superseded = true);
        self.tracked.store(true, Release);
        Ok((site, smaller.into_iter().map(|key| Site { gpu, key }).collect()))
    }

    /// Frees the copies and forgets the host memory. No task is using either.
    pub fn release(&self, engine: &Engine) {
        self.restore_adopted(engine);
        let state = loop {
            let mut state = self.lock();
            let pending = state.moving();
            if pending.is_empty() {
                self.tracked.store(false, Release);
                // Whoever finds the copies gone must also find their memory free.
                let mut gone = std::mem::replace(&mut *state, State::new(None, false));
                let mut owners = Vec::new();
                for (gpu, copies) in engine.gpus.iter().zip(gone.copies.drain(..)) {
                    copies.all.into_values().for_each(|copy| match copy.memory {
                        Memory::Pooled(block) => gpu.give_back(block),
                        owner => owners.push(owner),
                    });
                }
                break owners;
            }
            drop(state);
            pending.iter().for_each(|transfer| _ = transfer.finish(engine));
        };
        drop(state);
        engine.gpus.iter().for_each(|gpu| gpu.stop_hoarding());
    }
}

impl State {
    fn new(host: Option<Window>, zeros: bool) -> Self {
        State {
            host,
            validity: Validity::new(zeros),
            copies: SmallVec::new(),
            habits: Vec::new(),
            grants: Default::default(),
            loans: Vec::new(),
        }
    }

    fn host(&self) -> Result<Window> {
        let gone = || Error::invalid("a task's buffer was borrowed by a scope that has ended");
        self.host.ok_or_else(gone)
    }

    fn add(&mut self, gpu: usize, Window { area, address }: Window, memory: Memory) -> Site {
        self.copies.resize_with(self.copies.len().max(gpu + 1), Copies::default);
        let (superseded, users, transfers, write_back) = Default::default();
        let replica = Replica { address, memory, superseded, users, transfers, write_back };
        self.copies[gpu].bytes += area.len();
        Site { gpu, key: self.copies[gpu].all.insert(area, replica) }
    }

    #[inline]
    fn replica(&mut self, site: Site) -> &mut Replica {
        &mut self.copies[site.gpu].all[site.key]
    }

    #[inline]
    pub fn window(&self, Site { gpu, key }: Site) -> Window {
        let all = &self.copies[gpu].all;
        Window { area: *all.area(key), address: all[key].address }
    }

    fn sites_near(&self, gpu: usize, view: &Footprint) -> impl Iterator<Item = Site> + use<> {
        let keys = self.copies.get(gpu).map(|copies| copies.all.overlapping(view));
        keys.unwrap_or_default().into_iter().map(move |key| Site { gpu, key })
    }

    /// The copy in which a task on that GPU uses `view`, if there is one yet.
    pub fn site_for(
        &mut self,
        engine: &Engine,
        (gpu, task): (usize, Id),
        view: &Footprint,
    ) -> Option<Site> {
        let showing = self.sites_near(gpu, view).filter(|&site| self.window(site).shows(view));
        let site = showing.max_by_key(|&site| (self.window(site).area.len(), site.key))?;
        self.replica(site).superseded = false;
        self.replica(site).note_user(engine, task);
        Some(site)
    }

    /// If `view` overlaps a copy on that GPU, the bytes of all the copies there.
    pub fn crowding(&self, gpu: usize, view: &Footprint) -> Option<usize> {
        self.sites_near(gpu, view).next().map(|_| self.copies[gpu].bytes)
    }

    /// The transfers of its copies that have not ended.
    fn moving(&self) -> Pending {
        let all = self.copies.iter().flat_map(|copies| copies.all.iter());
        all.flat_map(|(.., copy)| copy.moving()).cloned().collect()
    }

    /// The bytes of cells, from wherever `source` says that each is, for one target.
    fn parcel(&self, cells: &[(super::footprint::index::Key, Window)], to: &Window) -> Parcel {
        let mut parcel = Parcel::default();
        cells.iter().for_each(|(key, from)| parcel.add(self.validity.cells.area(*key), to, from));
        parcel
    }
}
