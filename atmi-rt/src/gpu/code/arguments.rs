//! Laying out a launch's arguments as its image asks.

use crate::task::record::Operand;
use atmi_device::Address;
use atmi_kernel::wire::Header;
use atmi_kernel::{Geometry, Grid};
use bytemuck::Pod;
use smallvec::SmallVec;
use std::ops::Range;

pub(crate) type Block = SmallVec<[u8; 96]>;

/// Takes a launch's GPU arguments, in order.
pub struct Encoder<'a> {
    /// Where each argument goes. Without a layout, they follow each other.
    layout: Option<std::slice::Iter<'a, Range<usize>>>,
    buffers: &'a [Address],
    /// Of each buffer where the task runs. Only those of matrices and volumes are looked at.
    geometries: &'a [Geometry],
    scratch: Address,
    grid: &'a Grid,
    block: Block,
    agrees: bool,
    /// For a Rust body: the unfilled part of its first argument, and its buffers.
    rust: Option<(Range<usize>, &'a [Operand])>,
    /// Inside a struct that foreign code takes by value: its bytes so far, and its alignment.
    members: Option<(Block, usize)>,
    /// The values of the `#[constant]` parameters, for foreign code.
    pub(crate) constants: Vec<Vec<u8>>,
    /// Collects the names of the buffers' element types.
    types: Option<&'a mut Vec<&'static str>>,
}

impl<'a> Encoder<'a> {
    pub(crate) fn new(
        layout: Option<&'a [Range<usize>]>,
        buffers: &'a [Address],
        scratch: Address,
        grid: &'a Grid,
    ) -> Self {
        let size = layout.into_iter().flatten().map(|place| place.end).max().unwrap_or(0);
        Encoder {
            layout: layout.map(<[_]>::iter),
            buffers,
            geometries: &[],
            scratch,
            grid,
            block: Block::from_elem(0, size),
            agrees: true,
            rust: None,
            members: None,
            constants: Vec::new(),
            types: None,
        }
    }

    /// Lays the arguments out as [`Header`] describes.
    pub(crate) fn start_rust(&mut self, header: &Header, operands: &'a [Operand]) {
        let first = self.layout.as_mut().and_then(Iterator::next);
        self.rust = Some((first.cloned().unwrap_or_default(), operands));
        self.value(header);
    }

    pub(crate) fn with_geometries(self, geometries: &'a [Geometry]) -> Self {
        Encoder { geometries, ..self }
    }

    pub(crate) fn listing(self, types: &'a mut Vec<&'static str>) -> Self {
        Encoder { types: Some(types), ..self }
    }

    /// The block, if the arguments had the layout's count and sizes.
    pub(crate) fn finish(self) -> Option<Block> {
        let filled = self.rust.is_none_or(|(rest, _)| rest.is_empty());
        (self.agrees && filled && self.layout.is_none_or(|rest| rest.len() == 0))
            .then_some(self.block)
    }

    #[inline]
    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        match self.layout.as_mut().map(Iterator::next) {
            None => self.block.extend_from_slice(bytes),
            Some(Some(place)) if place.len() == bytes.len() => {
                self.block[place.clone()].copy_from_slice(bytes)
            }
            Some(_) => self.agrees = false,
        }
    }

    /// An argument, or a member of the struct that is being laid out.
    #[inline]
    fn aligned(&mut self, bytes: &[u8], align: usize) {
        let Some((members, most)) = &mut self.members else { return self.bytes(bytes) };
        *most = align.max(*most);
        members.resize(members.len().next_multiple_of(align), 0);
        members.extend_from_slice(bytes);
    }

    /// Gives foreign code the arguments that `members` encodes as one C struct.
    pub fn as_struct(&mut self, members: impl FnOnce(&mut Self)) {
        self.members = self.rust.is_none().then(|| (Block::new(), 1));
        members(self);
        if let Some((mut members, align)) = self.members.take() {
            members.resize(members.len().next_multiple_of(align), 0);
            self.bytes(&members);
        }
    }

    /// A value that foreign code finds in a variable.
    pub fn constant<T: Pod>(&mut self, value: &T) {
        match self.rust {
            None => self.constants.push(bytemuck::bytes_of(value).to_vec()),
            Some(_) => self.value(value),
        }
    }

    /// An argument that is passed by value.
    #[inline]
    pub fn value<T: Pod>(&mut self, value: &T) {
        let bytes = bytemuck::bytes_of(value);
        match &mut self.rust {
            None => self.aligned(bytes, align_of::<T>()),
            Some((rest, _)) if rest.len() >= bytes.len() => {
                self.block[rest.start..][..bytes.len()].copy_from_slice(bytes);
                rest.start += bytes.len().next_multiple_of(8);
            }
            Some(_) => self.agrees = false,
        }
    }

    /// A size that only a Rust body is given.
    #[inline]
    pub fn for_rust(&mut self, size: usize) {
        if self.rust.is_some() {
            self.value(&(size as u64));
        }
    }

    /// The address of buffer argument number `buffer`.
    #[inline]
    pub fn buffer(&mut self, buffer: usize) {
        self.aligned(&self.buffers[buffer].to_ne_bytes(), size_of::<Address>());
        if let Some((_, operands)) = self.rust {
            self.for_rust(operands[buffer].len());
        }
    }

    /// The same, for a buffer of `T`.
    #[inline]
    pub fn buffer_of<T>(&mut self, buffer: usize) {
        self.types.iter_mut().for_each(|types| types.push(std::any::type_name::<T>()));
        self.buffer(buffer);
    }

    /// The geometry of buffer argument number `buffer`, a matrix or a volume, on this GPU.
    #[inline]
    pub fn geometry<const N: usize>(&self, buffer: usize) -> Geometry<N> {
        self.geometries[buffer].resized()
    }

    /// Gives a Rust body that geometry.
    #[inline]
    pub fn geometry_for_rust<const N: usize>(&mut self, buffer: usize) {
        if self.rust.is_some() {
            let Geometry { extents, strides } = self.geometry::<N>(buffer);
            self.value(&[extents, strides]);
        }
    }

    /// The address of the scratch buffer.
    pub fn scratch(&mut self) {
        self.value(&{ self.scratch });
    }

    /// The grid of the launch.
    pub fn grid(&self) -> &Grid {
        self.grid
    }
}
