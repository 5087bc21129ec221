//! Allocations, and which GPUs reach them.

use crate::agents::Kind;
use crate::coherence::Write;
use crate::parameter::{Address, List, Out};
use crate::rule::{Failure, Outcome, broken, demand};
use crate::state::State;
use hsa_sys::*;
use std::alloc::Layout;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// What fresh memory is filled with.
pub const GARBAGE: u8 = 0xA5;
pub const PAGE: usize = 4096;
const HOST_MEMORY: usize = 4 << 30;

/// Device addresses lie above all that a process can map, so the host faults on them. None is used
/// twice, and unused addresses lie between any two allocations.
static NEXT_DEVICE_ADDRESS: AtomicU64 = AtomicU64::new(0x00D0_0000_0000_0000);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Data,
    Kernarg,
    /// A loaded code object, with its global variables.
    Code,
}

/// One allocation.
pub struct Region {
    pub base: u64,
    pub owner: Kind,
    pub purpose: Purpose,
    pub last_write: Cell<Write>,
    /// The agents that reach it besides its owner.
    guests: RefCell<Vec<Kind>>,
    storage: *mut u8,
    layout: Layout,
}

/// The bytes from some address to the end of its region.
#[derive(Clone)]
pub struct Place {
    pub region: Rc<Region>,
    offset: usize,
}

impl Place {
    pub fn room(&self) -> usize {
        self.region.layout.size() - self.offset
    }

    /// The host's pointer to `size` bytes that start `skip` bytes on, if the region holds them.
    fn pointer(&self, skip: usize, size: usize) -> Option<*mut u8> {
        let fits = skip.checked_add(size)? <= self.room();
        fits.then(|| self.region.storage.wrapping_add(self.offset + skip))
    }

    pub fn read(&self, skip: usize, into: &mut [u8]) -> Option<()> {
        let from = self.pointer(skip, into.len())?;
        // SAFETY: the range is inside the storage. Races with the host are the caller's own.
        unsafe {
            // A kernel may watch a word that the host sets.
            if into.len() == 8 && from.cast::<u64>().is_aligned() {
                into.copy_from_slice(&AtomicU64::from_ptr(from.cast()).load(Relaxed).to_ne_bytes());
            } else {
                from.copy_to(into.as_mut_ptr(), into.len());
            }
        }
        Some(())
    }

    pub fn write(&self, skip: usize, bytes: &[u8]) -> Option<()> {
        let to = self.pointer(skip, bytes.len())?;
        // SAFETY: as for `read`.
        unsafe { to.copy_from(bytes.as_ptr(), bytes.len()) };
        Some(())
    }

    /// The first `size` bytes, which [`Regions::reach`] has found room for.
    pub fn bytes(&self, size: usize) -> Vec<u8> {
        let mut bytes = vec![0; size];
        self.read(0, &mut bytes).expect("the size was checked");
        bytes
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: `Regions::add` allocated it with this layout.
        unsafe { std::alloc::dealloc(self.storage, self.layout) };
    }
}

/// The live allocations, by address.
#[derive(Default)]
pub struct Regions(pub BTreeMap<u64, Rc<Region>>);

impl Regions {
    pub fn add(&mut self, owner: Kind, purpose: Purpose, size: usize) -> Place {
        let layout = Layout::from_size_align(size.max(1), PAGE).expect("the size was checked");
        // SAFETY: the size is not zero, and only a successful allocation is filled.
        let storage = unsafe {
            let storage = std::alloc::alloc(layout);
            assert!(!storage.is_null(), "the stand-in's host is out of memory");
            storage.write_bytes(GARBAGE, layout.size());
            storage
        };
        let span = (size.next_multiple_of(PAGE) + (1 << 20)) as u64;
        let base = match owner {
            Kind::Gpu(_) => NEXT_DEVICE_ADDRESS.fetch_add(span, Relaxed),
            _ => storage as u64,
        };
        let (last_write, guests) = Default::default();
        let region = Rc::new(Region { base, owner, purpose, last_write, guests, storage, layout });
        self.0.insert(base, region.clone());
        Place { region, offset: 0 }
    }

    /// Finds `size` bytes that `gpu` is about to use, or says why it cannot.
    pub fn reach(&self, gpu: usize, address: u64, size: usize) -> Result<Place, String> {
        let below = self.0.range(..=address).next_back();
        let place = below
            .map(|(base, region)| Place {
                region: region.clone(),
                offset: (address - base) as usize,
            })
            .filter(|place| place.offset <= place.region.layout.size())
            .ok_or_else(|| format!("{address:#x} is in no live allocation"))?;
        let (agent, region, room) = (Kind::Gpu(gpu), &place.region, place.room());
        if region.owner != agent && !region.guests.borrow().contains(&agent) {
            return Err(format!("{address:#x} is not open to GPU {gpu}"));
        }
        match size <= room {
            true => Ok(place),
            false => Err(format!("{address:#x} is too short: it has {room} of {size} bytes")),
        }
    }

    /// The allocation of a pool that starts at `base`.
    fn at(&self, Address(base): Address) -> Outcome<&Rc<Region>> {
        let region = self.0.get(&base).filter(|region| region.purpose != Purpose::Code);
        region.ok_or_else(|| broken!(Memory, "{base:#x} is not the base of a live allocation"))
    }
}

impl State {
    pub fn capacity(&self, owner: Kind) -> usize {
        if owner == Kind::Cpu { HOST_MEMORY } else { self.machine.memory }
    }

    pub fn hsa_amd_memory_pool_allocate(
        &mut self,
        pool: MemoryPool,
        size: usize,
        _flags: u32,
        base: Out,
    ) -> Outcome {
        let pool = *self.agents.pools.get(pool.handle)?;
        demand!(pool.allocates, Memory, "the pool does not allocate");
        demand!(size > 0, Memory, "the size is zero");
        let regions = self.live.regions.0.values();
        let held = regions.filter(|r| r.owner == pool.owner && r.purpose != Purpose::Code);
        let used: usize = held.map(|region| region.layout.size()).sum();
        match self.capacity(pool.owner).checked_sub(size) {
            None => return Err(Failure::Answer(HSA_STATUS_ERROR_INVALID_ALLOCATION)),
            Some(left) if used > left => {
                return Err(Failure::Answer(HSA_STATUS_ERROR_OUT_OF_RESOURCES));
            }
            Some(_) => self.counts.allocations += 1,
        }
        let is_kernarg = pool.flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT != 0;
        let purpose = if is_kernarg { Purpose::Kernarg } else { Purpose::Data };
        base.put(self.live.regions.add(pool.owner, purpose, size).region.base)
    }

    pub fn hsa_amd_memory_pool_free(&mut self, base: Address) -> Outcome {
        let in_use = Rc::strong_count(self.live.regions.at(base)?) > 1;
        demand!(!in_use, Resource, "the memory is used by work in flight");
        self.live.regions.0.remove(&base.0);
        Ok(())
    }

    pub fn hsa_amd_agents_allow_access(
        &mut self,
        count: u32,
        agents: List<Agent>,
        flags: Address,
        base: Address,
    ) -> Outcome {
        let agents = agents.first(count as usize).unwrap_or_default();
        demand!(!agents.is_empty() && flags.0 == 0, Memory, "it needs agents, and null flags");
        let guests = agents.iter().map(|&a| self.agents.kind(a)).collect::<Outcome<Vec<_>>>()?;
        let region = self.live.regions.at(base)?;
        let possible = guests.iter().all(|&guest| self.may_reach(guest, region.owner));
        demand!(possible, Memory, "one of the agents is never allowed this memory");
        region.guests.replace(guests);
        Ok(())
    }
}
