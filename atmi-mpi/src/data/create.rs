//! Making distributed buffers and tiles.

use super::layout::{Layout, Owners, check_rank};
use super::spread::{Memory, PAGE, Spread};
use crate::Cluster;
use atmi::ranks::Access;
use atmi::{Buffer, Error, ErrorKind, Order, Pod, Result, Tiles};
use memmap2::{MmapOptions, MmapRaw};
use std::hash::Hash;
use std::panic::Location;
use std::sync::Arc;

/// Bounds what a mistyped size can take. Every rank keeps a few hundred bytes for each tile.
const MOST_TILES: usize = 1 << 26;

impl Cluster {
    /// Makes a distributed buffer of zeros. A rank has memory only for the parts that it uses.
    #[track_caller]
    pub fn distributed<T: Pod + Send + Sync>(
        &self,
        len: usize,
        layout: &Layout,
    ) -> Result<Buffer<T>> {
        self.make(len, layout, |_, _| ())
    }

    /// Makes a distributed buffer. Each rank calls `element` with the indices that it owns.
    #[track_caller]
    pub fn distributed_from_fn<T: Pod + Send + Sync>(
        &self,
        len: usize,
        layout: &Layout,
        mut element: impl FnMut(usize) -> T,
    ) -> Result<Buffer<T>> {
        self.make(len, layout, |owners, elements| {
            let own = owners.runs(0..len).filter(|&(_, owner)| owner == self.rank());
            own.flat_map(|(run, _)| run).for_each(|index| elements[index] = element(index));
        })
    }

    /// Makes a matrix of zeros, `rows` by `columns`, in tiles of `height` by `width` that are each
    /// contiguous. `owner` gives the rank of tile `(i, j)`, as
    /// [`block_cyclic`](crate::block_cyclic) does, or `None` to leave it out.
    #[track_caller]
    pub fn distributed_tiles<T: Pod + Send + Sync, Rank: Into<Option<usize>>>(
        &self,
        [rows, columns]: [usize; 2],
        [height, width]: [usize; 2],
        order: Order,
        owner: impl Fn(usize, usize) -> Rank,
    ) -> Result<Tiles<T>> {
        if height == 0 || width == 0 {
            return Err(Error::invalid(format!("a tile of {height} by {width} elements is empty")));
        }
        let (down, across) = (rows.div_ceil(height), columns.div_ceil(width));
        if down.saturating_mul(across) > MOST_TILES {
            return Err(Error::invalid(format!(
                "{down} by {across} tiles are more than {MOST_TILES}; make the tiles larger"
            )));
        }
        let check = |rank| check_rank(rank, self.ranks(), "a tile's owner");
        let owner = |at| owner(at / across, at % across).into().map(check).transpose();
        let owners = (0..down * across).map(owner).collect::<Result<Vec<_>>>()?;
        let largest = height.min(rows).saturating_mul(width.min(columns));
        let pitch = bytes::<T>(largest)?.next_multiple_of(PAGE);
        let id =
            self.declare::<T>("distributed_tiles", ([rows, columns, height, width], &owners))?;
        // Its own tiles come first, so that huge pages hold no others.
        let own = owners.iter().filter(|&&owner| owner == Some(self.rank())).count();
        let mapping =
            map(pitch.saturating_mul(owners.iter().flatten().count()), own.saturating_mul(pitch))?;
        let mut slots = [own.., 0..];
        Tiles::from_fn([rows, columns], [height, width], |(i, j), ranges| {
            let [rows, columns] = ranges.map(|range| range.len());
            let (at, len) = (i * across + j, rows * columns);
            let Some(owner) = owners[at] else { return Ok(None) };
            let offset = slots[usize::from(owner == self.rank())].next().unwrap_or(0) * pitch;
            let memory = Memory::Mapped(mapping.clone(), offset);
            let spread = Spread::new::<T>(id << 26 | at as u64, len, Owners::One(owner), memory);
            let start = mapping.as_mut_ptr().wrapping_add(offset).cast::<T>();
            // SAFETY: each tile has pages of its own, which the tag keeps.
            unsafe { self.host().adopt(std::ptr::slice_from_raw_parts_mut(start, len), spread) }
                .matrix(rows, columns, order)
                .map(Some)
        })
    }

    /// The rank that owns the first element of a `&Buffer` or a `&Matrix`, if it is distributed
    /// and not empty.
    pub fn owner<'a>(&self, view: impl Into<Access<'a>>) -> Option<usize> {
        crate::order::route::first_owner(view.into())
    }

    #[track_caller]
    fn make<T: Pod + Send + Sync>(
        &self,
        len: usize,
        layout: &Layout,
        fill: impl FnOnce(&Owners, &mut [T]),
    ) -> Result<Buffer<T>> {
        let (owners, bytes) = (layout.owners(len, self.ranks())?, bytes::<T>(len)?);
        let id = self.declare::<T>("distributed", (len, &owners))?;
        let (start, memory) = if bytes < PAGE {
            let mut elements = bytemuck::zeroed_vec::<T>(len);
            (elements.as_mut_ptr(), Memory::Heap(Box::new(elements)))
        } else {
            let mapping = map(bytes.next_multiple_of(PAGE), 0)?;
            (mapping.as_mut_ptr().cast(), Memory::Mapped(mapping, 0))
        };
        let elements = std::ptr::slice_from_raw_parts_mut(start, len);
        // SAFETY: the memory is new, aligned and zeroed, and the tag keeps it.
        unsafe {
            fill(&owners, &mut *elements);
            Ok(self.host().adopt(elements, Spread::new::<T>(id << 26, len, owners, memory)))
        }
    }

    /// Makes it a step that all ranks must take alike, and gives the step's number.
    #[track_caller]
    fn declare<T>(&self, name: &'static str, shape: impl Hash) -> Result<u64> {
        self.node().declare(self.host(), name, Location::caller(), (size_of::<T>(), shape))
    }
}

fn bytes<T>(len: usize) -> Result<usize> {
    if size_of::<T>() == 0 || align_of::<T>() > 4096 {
        let name = std::any::type_name::<T>();
        return Err(Error::invalid(format!(
            "`{name}` cannot be distributed: it must have a size, and be aligned to 4096 at most"
        )));
    }
    let bytes = len.checked_mul(size_of::<T>()).filter(|&bytes| bytes < isize::MAX as usize - PAGE);
    bytes.ok_or_else(|| too_large(format!("{len} elements are too many to address")))
}

/// The first `huge` bytes may get huge pages, which MPI copies from much faster.
fn map(bytes: usize, huge: usize) -> Result<Arc<MmapRaw>> {
    let mapping = MmapOptions::new().len(bytes).no_reserve_swap().map_anon().map_err(|error| {
        too_large(format!("cannot reserve {bytes} bytes of address space: {error}"))
    })?;
    // Elsewhere they would take in other ranks' parts. A system that has none refuses the advice.
    #[cfg(target_os = "linux")]
    for (advice, len) in [(memmap2::Advice::NoHugePage, bytes), (memmap2::Advice::HugePage, huge)] {
        drop(mapping.advise_range(advice, 0, len));
    }
    Ok(Arc::new(mapping.into()))
}

fn too_large(why: String) -> Error {
    atmi::ranks::error(ErrorKind::OutOfMemory, format!("cannot make a distributed buffer: {why}"))
}
