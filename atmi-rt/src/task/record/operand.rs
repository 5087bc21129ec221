//! A buffer argument, as it lies in the log.

use crate::data::footprint::Footprint;
use crate::data::storage::Storage;
use crate::task::kernel::call::Mode;
use atmi_kernel::Geometry;

/// A buffer argument. Its storage is freed only after the task is done.
#[derive(Clone, Copy)]
pub struct Operand {
    /// With the mode and [`STRIDED`] in its low bits.
    storage: *const Storage,
    /// Of its first element.
    pub address: *mut u8,
    /// If it is strided, the address of its geometry.
    pub len: usize,
}

/// The operand is a matrix or a volume.
const STRIDED: usize = 4;

impl Operand {
    #[inline(always)]
    pub fn new(storage: *const Storage, mode: Mode, address: *mut u8, len: usize) -> Self {
        Operand { storage: storage.map_addr(|bits| bits | mode as usize), address, len }
    }

    /// The same argument as a matrix or a volume.
    ///
    /// # Safety
    ///
    /// `geometry` outlives the result.
    pub unsafe fn with_geometry(self, geometry: *const Geometry) -> Self {
        let storage = self.storage.map_addr(|bits| bits | STRIDED);
        Operand { storage, len: geometry.expose_provenance(), ..self }
    }

    /// Of a matrix or a volume, in elements.
    #[inline(always)]
    pub fn geometry(&self) -> Option<&Geometry> {
        let geometry = std::ptr::with_exposed_provenance(self.len);
        // SAFETY: the promise that `with_geometry` was given.
        (self.storage.addr() & STRIDED != 0).then(|| unsafe { &*geometry })
    }

    /// Its elements, without any gaps.
    #[inline]
    pub fn len(&self) -> usize {
        self.geometry().map_or(self.len, Geometry::len)
    }

    #[inline(always)]
    pub fn mode(&self) -> Mode {
        [Mode::Read, Mode::Shared, Mode::Update, Mode::Overwrite][self.storage.addr() & 3]
    }

    pub fn storage(&self) -> &Storage {
        // SAFETY: operands exist only for unfinished tasks.
        unsafe { &*self.storage.map_addr(|bits| bits & !7) }
    }

    /// Addresses of elements without a size are not aligned.
    #[inline(always)]
    pub fn first<T>(&self) -> *mut T {
        if size_of::<T>() == 0 { std::ptr::dangling_mut() } else { self.address.cast() }
    }

    /// The memory of one that is not strided, as elements of type `T`.
    #[inline(always)]
    pub fn slice<T>(&self) -> *mut [T] {
        debug_assert!(self.geometry().is_none());
        std::ptr::slice_from_raw_parts_mut(self.first(), self.len)
    }

    /// In elements of its storage.
    #[inline]
    pub fn footprint(&self) -> Footprint {
        let start = self.storage().index_of(self.address);
        match self.geometry() {
            None => (start..start + self.len).into(),
            Some(geometry) => Footprint::new(start, geometry),
        }
    }

    /// Readies it for a use on the host whose predecessors are done.
    pub fn bring_home(&self) -> crate::Result<()> {
        if !self.storage().is_roaming() {
            return Ok(());
        }
        self.storage().note_host_use(self.len(), self.mode());
        self.fetch()
    }

    /// The same, for a task that placement could have sent to a GPU.
    pub fn fetch(&self) -> crate::Result<()> {
        self.storage().bring_home(self.footprint(), self.mode())
    }
}
