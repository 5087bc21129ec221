//! Turns a launch into an argument block and a dispatch packet.

use super::context::Context;
use crate::{DeviceError, Function, Result};
use atmi_kernel::Grid;
use atmi_object::{AmdLaunch, ArgumentKind, HiddenKind, Kernel};
use hsa_sys::KernelDispatchPacket;

/// What is known of a loaded kernel.
pub struct Entry {
    name: String,
    /// The address of its descriptor.
    object: u64,
    pub launch: AmdLaunch,
    /// Where its last explicit argument ends.
    explicit_bytes: usize,
    /// The offset and the wanted alignment of each OpenCL `local` pointer.
    local_pointers: Vec<(usize, usize)>,
    max_group_items: usize,
    max_local_bytes: usize,
    private_bytes: u32,
}

impl Entry {
    /// `find` gives the address of a descriptor.
    pub fn new(
        context: &Context,
        kernel: &Kernel,
        find: impl FnOnce(&str) -> Result<u64>,
    ) -> Result<Entry> {
        let refuse = |why| Err(DeviceError::Refused(format!("kernel `{}` {why}", kernel.name)));
        let Some(launch) = &kernel.amd else { return refuse("is not AMD code") };
        if launch.uses_printf {
            return refuse("calls printf, which the HSA back end does not serve");
        }
        if launch.hidden.iter().any(|hidden| hidden.kind == HiddenKind::PrivateBase) {
            return refuse("is for a GPU older than gfx9, which is not supported");
        }
        let mut local_pointers = Vec::new();
        for argument in &kernel.arguments {
            match argument.kind {
                ArgumentKind::LocalPointer { align } if argument.size == size_of::<u32>() => {
                    local_pointers.push((argument.offset, align));
                }
                ArgumentKind::LocalPointer { .. } | ArgumentKind::Opaque => {
                    return refuse("takes an image, a sampler, a pipe or another opaque handle");
                }
                _ => {}
            }
        }
        let gpu = context.gpu();
        let stack = if launch.uses_dynamic_stack { context.stack_bytes } else { 0 };
        Ok(Entry {
            name: kernel.name.clone(),
            object: find(&launch.descriptor_symbol)?,
            launch: launch.clone(),
            explicit_bytes: kernel.arguments.iter().map(|a| a.offset + a.size).max().unwrap_or(0),
            local_pointers,
            max_group_items: gpu.max_group_items.min(kernel.max_group_items.unwrap_or(usize::MAX)),
            max_local_bytes: gpu.info.max_local_bytes,
            private_bytes: launch.private_segment_size.saturating_add(stack),
        })
    }

    /// The handle is the entry's address.
    pub fn function(&self) -> Function {
        let AmdLaunch { hidden, group_segment_size, is_hip, .. } = &self.launch;
        let has_offset = hidden.iter().any(|hidden| hidden.kind == HiddenKind::GlobalOffset(0));
        Function {
            handle: std::ptr::from_ref(self) as u64,
            max_group_items: self.max_group_items,
            max_local_bytes: self.max_local_bytes.saturating_sub(*group_segment_size as usize),
            sees_offset: has_offset && !is_hip,
            cluster: [1; 3],
        }
    }

    fn refusal(&self, why: String) -> DeviceError {
        DeviceError::Refused(format!("kernel `{}` {why}", self.name))
    }

    /// Lays out group memory: the kernel's own, then the launch's, then that of each `local`
    /// pointer, whose slot holds its size and receives its offset. Gives the total.
    fn place_local_memory(&self, block: &mut [u8], local_bytes: usize) -> Result<u32> {
        let mut end = u128::from(self.launch.group_segment_size) + local_bytes as u128;
        for &(offset, align) in &self.local_pointers {
            let slot = block[offset..].first_chunk_mut().expect("the slot is in the block");
            let start = end.next_multiple_of(align as u128);
            end = start + u128::from(u32::from_le_bytes(*slot));
            *slot = (start as u32).to_le_bytes();
        }
        match self.max_local_bytes {
            limit if end <= limit as u128 => Ok(end as u32),
            limit => Err(self.refusal(format!(
                "needs {end} bytes of local memory, but the GPU has {limit} for a work-group"
            ))),
        }
    }

    /// The work-items and the work-group along each axis, at the widths of a packet.
    fn shape(&self, grid: &Grid) -> Result<([u32; 3], [u16; 3])> {
        let mut shape = ([0; 3], [0; 3]);
        for axis in 0..3 {
            let (size, group) = (grid.size[axis], grid.group[axis]);
            let size = match self.launch.uniform_groups {
                true => size.checked_next_multiple_of(group),
                false => Some(size),
            };
            let size = size.and_then(|size| u32::try_from(size).ok());
            let fitting = size.zip(u16::try_from(group).ok()).filter(|&(s, g)| s > 0 && g > 0);
            (shape.0[axis], shape.1[axis]) = fitting.ok_or_else(|| {
                let Grid { size, group, .. } = grid;
                self.refusal(format!("cannot run a grid of {size:?} in groups of {group:?}"))
            })?;
        }
        Ok(shape)
    }

    /// Fills `block`, which is zeroed and of the kernel's size, and gives the packet that uses it.
    pub fn encode(
        &self,
        block: &mut [u8],
        arguments: &[u8],
        grid: &Grid,
        local_bytes: usize,
        queue_address: u64,
    ) -> Result<KernelDispatchPacket> {
        let (wanted, given) = (self.explicit_bytes, arguments.len());
        let arguments = arguments.get(..wanted).ok_or_else(|| {
            self.refusal(format!("takes {wanted} bytes of arguments, but was given {given}"))
        })?;
        block[..wanted].copy_from_slice(arguments);
        let group_segment_size = self.place_local_memory(block, local_bytes)?;
        let (size, group) = self.shape(grid)?;

        for hidden in &self.launch.hidden {
            let value: u64 = match hidden.kind {
                HiddenKind::BlockCount(axis) => (size[axis] / u32::from(group[axis])).into(),
                HiddenKind::GroupSize(axis) => group[axis].into(),
                HiddenKind::Remainder(axis) => (size[axis] % u32::from(group[axis])).into(),
                HiddenKind::GlobalOffset(axis) => grid.offset[axis] as u64,
                HiddenKind::GridDims => grid.dimensions.into(),
                HiddenKind::DynamicLdsSize => local_bytes as u64,
                HiddenKind::QueuePointer => queue_address,
                // Unoptimised code lists the buffers of services that it never calls.
                _ => continue,
            };
            let slot = &mut block[hidden.offset..][..hidden.size];
            slot.copy_from_slice(&value.to_le_bytes()[..hidden.size]);
        }

        // A packet's group may not exceed its grid. The hidden arguments keep the full size, so
        // the kernel sees such a group as any other partial one.
        let [x, y, z] = std::array::from_fn(|axis| size[axis].min(group[axis].into()) as u16);
        Ok(KernelDispatchPacket {
            setup: grid.dimensions.into(),
            workgroup_size_x: x,
            workgroup_size_y: y,
            workgroup_size_z: z,
            grid_size_x: size[0],
            grid_size_y: size[1],
            grid_size_z: size[2],
            private_segment_size: self.private_bytes,
            group_segment_size,
            kernel_object: self.object,
            kernarg_address: block.as_ptr() as u64,
            ..Default::default()
        })
    }
}
