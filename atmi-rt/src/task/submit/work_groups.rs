//! What a launch must meet when its kernel takes a `Group`.

use super::grid::Request;
use crate::error::Result;
use crate::task::kernel::Kernel;
use crate::task::kernel::call::{Binding, Each};
use crate::task::record::extras::Extras;
use atmi_kernel::{Grid, GroupNeeds};

/// A CPU's limits for one group.
pub const MOST_ITEMS: usize = 10_240;
pub const MOST_LOCAL_BYTES: usize = 16 << 20;

/// Checks the settled grid, and asks for the local memory that the body needs on a GPU. Each GPU's
/// own limits, which are lower, are checked when the task is placed.
pub fn prepare(
    kernel: &Kernel,
    bindings: &[Binding<'_>],
    request: &Request,
    extras: &mut Extras,
) -> Result<()> {
    let (Some(needs), Some(grid)) = (&request.needs, &extras.grid) else { return Ok(()) };
    check_shape(kernel, needs, grid)?;
    for (index, binding) in bindings.iter().enumerate() {
        check_buffer(kernel, grid, index, binding)?;
    }
    // The buffers fit this group, so placement must not choose another.
    extras.fixed_group = true;
    if needs.on_gpu {
        extras.local_bytes = extras.local_bytes.max(needs.gpu_bytes(grid.group_items()));
    }
    Ok(())
}

fn check_shape(kernel: &Kernel, needs: &GroupNeeds, grid: &Grid) -> Result<()> {
    let (group, items) = (grid.group, grid.group_items());
    let bytes = needs.bytes(items);
    let reason = if let Some(shape) = needs.shape.filter(|shape| *shape != group) {
        format!("its `Group` has the shape {shape:?}, so the launch cannot choose {group:?}")
    } else if group[grid.dimensions.into()..].iter().any(|&extent| extent > 1) {
        format!("its `Group` of {group:?} has more dimensions than the grid; call `grid`")
    } else if items > MOST_ITEMS {
        format!("a group of {group:?} has {items} work-items, and the CPU takes {MOST_ITEMS}")
    } else if bytes > MOST_LOCAL_BYTES {
        format!("a group needs {bytes} bytes of local memory, and the CPU has {MOST_LOCAL_BYTES}")
    } else {
        return Ok(());
    };
    Err(kernel.refusal(reason))
}

fn check_buffer(kernel: &Kernel, grid: &Grid, index: usize, binding: &Binding<'_>) -> Result<()> {
    let len = binding.view.len();
    match binding.each {
        Each::GroupChunk(chunk) if len.div_ceil(chunk) != grid.total_groups() => {
            Err(kernel.refusal(format_args!(
                "{} has {len} elements, for {} work-groups, but the grid has {}; \
                 pass {chunk} for each group, partial ones included",
                kernel.buffer(index),
                len.div_ceil(chunk),
                grid.total_groups()
            )))
        }
        Each::GroupItems if grid.group_items() != grid.group[0] => {
            Err(kernel.refusal(format_args!(
                "the items of a group of {:?} are not one slice of {}; take it as `#[each] Each<…>`",
                grid.group,
                kernel.buffer(index)
            )))
        }
        _ => Ok(()),
    }
}
