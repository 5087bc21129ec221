//! A GPU's memory, within its limit.
//!
//! A driver's allocation is slow, and its free waits for the GPU. So the pool takes *chunks* that
//! grow with what it has, cuts blocks from them by best fit, and keeps them until it is trimmed.

use crate::gpu::{ALIGNMENT, Gpu};
use atmi_device::{Address, DeviceError, Result};
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

const SMALLEST_CHUNK: usize = 2 << 20;
const LARGEST_CHUNK: usize = 1 << 30;
/// For so long after the driver had no memory, room is made without asking it.
const REFUSAL_LASTS: Duration = Duration::from_millis(100);

/// Device memory, which its holder gives back.
pub struct Block {
    pub address: Address,
    bytes: usize,
}

/// How much of a GPU's memory a runtime has, in bytes. Imported memory is not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct GpuMemory {
    /// What holds copies of buffers.
    pub in_use: usize,
    /// That, and what is kept for the next ones until [`Runtime::trim`](crate::Runtime::trim).
    pub reserved: usize,
    /// The most that it has had reserved.
    pub peak: usize,
    /// The most that it may reserve.
    pub limit: usize,
}

/// How hard an allocation tries.
#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// It leaves some memory to other libraries, and takes a whole chunk if it needs one.
    Usual,
    /// It goes to the limit, and takes no more than it needs.
    Utmost,
}

#[derive(Default)]
pub struct Pool {
    chunks: BTreeMap<Address, usize>,
    holes: BTreeMap<Address, usize>,
    holes_by_size: BTreeSet<(usize, Address)>,
    /// The bytes of the chunks that are one hole.
    unused: usize,
    usage: GpuMemory,
    refused: Option<Instant>,
}

impl Pool {
    fn is_chunk(&self, address: Address, bytes: usize) -> bool {
        self.chunks.get(&address) == Some(&bytes)
    }

    fn add_hole(&mut self, address: Address, bytes: usize) {
        self.holes.insert(address, bytes);
        self.holes_by_size.insert((bytes, address));
        self.unused += if self.is_chunk(address, bytes) { bytes } else { 0 };
    }

    fn remove_hole(&mut self, address: Address) -> Option<usize> {
        let bytes = self.holes.remove(&address)?;
        self.holes_by_size.remove(&(bytes, address));
        self.unused -= if self.is_chunk(address, bytes) { bytes } else { 0 };
        Some(bytes)
    }

    fn take(&mut self, bytes: usize) -> Option<Block> {
        let &(size, address) = self.holes_by_size.range((bytes, 0)..).next()?;
        let bytes = bytes.next_multiple_of(ALIGNMENT).min(size);
        self.remove_hole(address);
        if bytes < size {
            self.add_hole(address + bytes as Address, size - bytes);
        }
        self.usage.in_use += bytes;
        Some(Block { address, bytes })
    }

    fn put(&mut self, Block { mut address, mut bytes }: Block) {
        self.usage.in_use -= bytes;
        let end = address + bytes as Address;
        if !self.chunks.contains_key(&end) {
            bytes += self.remove_hole(end).unwrap_or(0);
        }
        if let Some((&before, &size)) = self.holes.range(..address).next_back()
            && before + size as Address == address
            && !self.chunks.contains_key(&address)
        {
            self.remove_hole(before);
            (address, bytes) = (before, bytes + size);
        }
        self.add_hole(address, bytes);
    }
}

impl Gpu {
    /// The bytes that the pool may still ask the driver for.
    fn headroom(&self, pool: &Pool, effort: Effort) -> usize {
        // Vendor libraries allocate too, and fail if the GPU is full.
        let memory = self.device.info().memory as usize;
        let polite = if self.is_simulated() { memory } else { memory - memory / 32 };
        let most = match effort {
            Effort::Utmost => self.limit,
            _ if pool.refused.is_some_and(|time| time.elapsed() < REFUSAL_LASTS) => 0,
            Effort::Usual => self.limit.min(polite),
        };
        most.saturating_sub(pool.usage.reserved)
    }

    pub fn allocate(&self, bytes: usize, effort: Effort) -> Result<Block> {
        let mut pool = self.pool.lock();
        if let Some(block) = pool.take(bytes) {
            return Ok(block);
        }
        let headroom = self.headroom(&pool, effort);
        if bytes > headroom {
            return Err(DeviceError::OutOfMemory);
        }
        // A whole number of such blocks, so that equal tiles waste nothing.
        let each = bytes.next_multiple_of(ALIGNMENT);
        let smallest = SMALLEST_CHUNK.min(self.limit / 16);
        let roomy = (pool.usage.reserved / 4).clamp(smallest, LARGEST_CHUNK).min(headroom);
        let mut size = if effort == Effort::Usual { bytes.max(roomy / each * each) } else { bytes };
        let address = match self.device.allocate(size) {
            Err(DeviceError::OutOfMemory) if size > bytes => {
                size = bytes;
                self.device.allocate(size)
            }
            address => address,
        };
        pool.refused = address.is_err().then(Instant::now);
        let address = address?;
        pool.chunks.insert(address, size);
        pool.add_hole(address, size);
        pool.usage.reserved += size;
        pool.usage.peak = pool.usage.peak.max(pool.usage.reserved);
        Ok(pool.take(bytes).expect("the new chunk is large enough"))
    }

    /// No queued work uses the block.
    pub fn give_back(&self, block: Block) {
        self.pool.lock().put(block);
    }

    /// The least that must be given back before `bytes` can be had, or None if a trim would do.
    pub fn shortfall(&self, bytes: usize) -> Option<usize> {
        let pool = self.pool.lock();
        let (headroom, usage) = (self.headroom(&pool, Effort::Usual), pool.usage);
        let free = usage.reserved - usage.in_use + headroom;
        (pool.unused == 0 || pool.unused + headroom < bytes).then(|| bytes.saturating_sub(free))
    }

    /// Trims if much lies unused, since other libraries in the process need memory too.
    pub fn stop_hoarding(&self) {
        if self.pool.lock().unused as u64 > self.device.info().memory / 4 {
            self.trim();
        }
    }

    /// Frees the chunks that nothing uses. True if there were any. It may wait for the GPU.
    pub fn trim(&self) -> bool {
        // Nobody is told of a lack that another thread's trim is about to end.
        let _alone = self.trimming.lock();
        let mut pool = self.pool.lock();
        let unused =
            pool.chunks.iter().filter(|&(address, bytes)| pool.holes.get(address) == Some(bytes));
        let unused = Vec::from_iter(unused.map(|(&address, &bytes)| (address, bytes)));
        for &(address, _) in &unused {
            pool.remove_hole(address);
            pool.chunks.remove(&address);
        }
        drop(pool);
        for &(address, bytes) in &unused {
            // SAFETY: it came from this device, and nothing uses a hole.
            unsafe { self.device.free(address) };
            let mut pool = self.pool.lock();
            pool.usage.reserved -= bytes;
            pool.refused = None;
        }
        !unused.is_empty()
    }

    pub fn memory(&self) -> GpuMemory {
        GpuMemory { limit: self.limit, ..self.pool.lock().usage }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use atmi_device::Simulated;

    #[test]
    fn blocks_never_overlap_or_pass_the_limit_and_all_memory_comes_back() {
        let (device, mut blocks) = (Simulated::new(1 << 20), Vec::<Block>::new());
        let gpu = Gpu::new(0, device.clone(), None, Some(300_000));
        for draw in (1..3000usize).map(|n| n.wrapping_mul(2_654_435_761) >> 7) {
            match gpu.allocate(1 + draw % 9000, Effort::Usual) {
                Ok(new) => {
                    let end = |block: &Block| block.address + block.bytes as Address;
                    assert!(
                        blocks
                            .iter()
                            .all(|old| end(old) <= new.address || end(&new) <= old.address)
                    );
                    assert_eq!(new.address % ALIGNMENT as Address, 0);
                    blocks.push(new);
                }
                Err(_) => gpu.give_back(blocks.swap_remove(draw % blocks.len())),
            }
        }
        assert!((250_000..=300_000).contains(&gpu.memory().peak));
        blocks.into_iter().for_each(|block| gpu.give_back(block));
        assert!(gpu.trim());
        assert_eq!(
            (gpu.memory().in_use, gpu.memory().reserved, device.counters().in_use),
            (0, 0, 0)
        );
    }
}
