//! Device and pinned memory, as blocks of the host's heap.

use crate::{Address, DeviceError, Result};
use parking_lot::Mutex;
use std::{
    alloc::{self, Layout},
    collections::{BTreeMap, VecDeque},
    ptr::NonNull,
    sync::Arc,
};

const ALIGNMENT: usize = 4096;

// As floats of any width these are huge, so they do not hide in a sum.
const FRESH_GARBAGE: u8 = 0xfb;
const FREED_GARBAGE: u8 = 0xfd;

/// Freed blocks are kept up to this many bytes, so that a late reader finds garbage in them.
const QUARANTINE_BYTES: usize = 4 << 20;

/// One heap for the process, because every simulated device reaches all pinned memory.
pub(super) static PINNED: Heap = Heap::new(usize::MAX);

pub(super) fn address_of(pointer: NonNull<u8>) -> Address {
    pointer.as_ptr().expose_provenance() as Address
}

struct Block {
    start: NonNull<u8>,
    layout: Layout,
}

// SAFETY: A block owns its bytes, and hands out only raw pointers to them.
unsafe impl Send for Block {}
// SAFETY: As above.
unsafe impl Sync for Block {}

impl Block {
    fn new(bytes: usize) -> Option<Block> {
        assert!(bytes > 0, "an allocation of no bytes");
        let layout = Layout::from_size_align(bytes, ALIGNMENT).ok()?;
        // SAFETY: The size is not zero.
        let mut block = Block { start: NonNull::new(unsafe { alloc::alloc(layout) })?, layout };
        block.fill(FRESH_GARBAGE);
        Some(block)
    }

    fn fill(&mut self, byte: u8) {
        // SAFETY: These are the block's own bytes, and it is not handed out.
        unsafe { self.start.write_bytes(byte, self.layout.size()) }
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: `new` allocated it with this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}

/// One end of a queued copy. It marks its block as in use.
pub(super) struct Extent {
    block: Arc<Block>,
    offset: usize,
}

impl Extent {
    pub fn start(&self) -> *mut u8 {
        self.block.start.as_ptr().wrapping_add(self.offset)
    }
}

pub(super) struct Heap {
    capacity: usize,
    state: Mutex<State>,
}

struct State {
    live: BTreeMap<Address, Arc<Block>>,
    in_use: usize,
    quarantine: VecDeque<Block>,
    quarantined: usize,
}

impl Heap {
    pub const fn new(capacity: usize) -> Heap {
        let state =
            State { live: BTreeMap::new(), in_use: 0, quarantine: VecDeque::new(), quarantined: 0 };
        Heap { capacity, state: Mutex::new(state) }
    }

    pub fn in_use(&self) -> usize {
        self.state.lock().in_use
    }

    pub fn allocate(&self, bytes: usize) -> Result<NonNull<u8>> {
        let mut state = self.state.lock();
        if bytes > self.capacity - state.in_use {
            return Err(DeviceError::OutOfMemory);
        }
        let block = Block::new(bytes).ok_or(DeviceError::OutOfMemory)?;
        let start = block.start;
        state.in_use += bytes;
        state.live.insert(address_of(start), Arc::new(block));
        Ok(start)
    }

    /// Frees a block. After a fault, another device's copy may still hold it, and frees it later.
    pub fn free(&self, address: Address, after_fault: bool) {
        let mut state = self.state.lock();
        let Some(block) = state.live.remove(&address) else {
            panic!("{address:#x} was freed, but no allocation starts there");
        };
        state.in_use -= block.layout.size();
        let Some(mut block) = Arc::into_inner(block) else {
            assert!(after_fault, "{address:#x} was freed while a queued copy uses it");
            return;
        };
        block.fill(FREED_GARBAGE);
        state.quarantined += block.layout.size();
        state.quarantine.push_back(block);
        while state.quarantined > QUARANTINE_BYTES
            && let Some(oldest) = state.quarantine.pop_front()
        {
            state.quarantined -= oldest.layout.size();
        }
    }

    /// The range, if it lies in one live block.
    pub fn extent(&self, address: Address, bytes: usize) -> Option<Extent> {
        let state = self.state.lock();
        let (start, block) = state.live.range(..=address).next_back()?;
        let offset = usize::try_from(address - start).ok()?;
        (offset.checked_add(bytes)? <= block.layout.size())
            .then(|| Extent { block: block.clone(), offset })
    }
}
