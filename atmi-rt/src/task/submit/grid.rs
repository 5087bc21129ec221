//! The grid of a launch, from its buffers, its attribute and its caller.

use crate::error::Result;
use crate::task::kernel::Kernel;
use crate::task::kernel::call::{Binding, Each};
use crate::task::record::stored::Traits;
use atmi_kernel::{Dims, Grid, GroupNeeds, Order};
use std::borrow::Cow;

/// Work-items in a group that nobody has chosen.
const DEFAULT_GROUP: usize = 256;

/// What the attribute and the builder said, and only the launch itself needs.
#[derive(Default)]
pub struct Request {
    pub size: Option<Dims>,
    /// Whether `size` is the attribute's. Its author answers for the bounds of GPU code.
    pub declared: bool,
    pub offset: Option<Dims>,
    pub group: Option<Dims>,
    /// For a kernel that takes a `Group`.
    pub needs: Option<GroupNeeds>,
    /// The name of an implementation.
    pub using: Option<Cow<'static, str>>,
    pub rank: Option<usize>,
}

impl Request {
    pub const NONE: Request = Request {
        size: None,
        declared: false,
        offset: None,
        group: None,
        needs: None,
        using: None,
        rank: None,
    };

    /// False for most launches that have no grid.
    #[inline]
    pub fn may_give_grid(&self, bindings: &[Binding<'_>]) -> bool {
        let is_split = |binding: &Binding<'_>| !matches!(binding.each, Each::No | Each::Single);
        self.size.is_some()
            || self.offset.is_some()
            || self.group.is_some()
            || bindings.iter().any(is_split)
    }

    /// `exact` forbids a partial group, since GPU code would run past the end.
    pub fn resolve(
        &self,
        kernel: &Kernel,
        bindings: &[Binding<'_>],
        exact: bool,
    ) -> Result<Option<Grid>> {
        let implied = bindings.iter().enumerate().filter_map(|(index, binding)| {
            let len = binding.view.len();
            match binding.each {
                Each::Element | Each::Row | Each::GroupItems | Each::Strided { .. } => {
                    Some((index, len))
                }
                Each::Chunk(chunk) => Some((index, len.div_ceil(chunk.max(1)))),
                Each::No | Each::Single | Each::GroupChunk(_) => None,
            }
        });
        let is_empty = |it: &Binding<'_>| matches!(it.each, Each::Chunk(0) | Each::GroupChunk(0));
        if let Some(index) = bindings.iter().position(is_empty) {
            return Err(kernel.refusal(format_args!("the chunk of {} is 0", kernel.buffer(index))));
        }
        let first = implied.clone().next();
        let size = self.size_with_views(kernel, bindings)?;
        if size.is_none() && bindings.iter().any(|binding| binding.each == Each::Row) {
            return Err(
                kernel.refusal("`#[each(row)]` needs a grid, such as `grid = [width, rows]`")
            );
        }
        let Some(dims) = size.or(first.map(|(_, items)| items.into())) else {
            return match self.offset.or(self.group) {
                Some(_) => {
                    Err(kernel.refusal("it has a group or an offset but no grid; call `grid`"))
                }
                None => Ok(None),
            };
        };

        let (size, dimensions) = (dims.padded(1), dims.count());
        let shown = |values: [usize; 3]| format!("{:?}", &values[..dimensions.into()]);
        let offset = self.offset.map_or([0; 3], |offset| offset.padded(0));
        let fits = (0..3).all(|axis| size[axis].checked_add(offset[axis]).is_some());
        let items = size.iter().try_fold(1usize, |items, &extent| items.checked_mul(extent));
        let Some(items) = items.filter(|_| fits) else {
            return Err(
                kernel.refusal(format_args!("the grid {} is too large to count", shown(size)))
            );
        };
        if let Some((index, other)) = implied.clone().find(|&(_, other)| other != items) {
            let (name, len) = (kernel.buffer(index), bindings[index].view.len());
            let source = match (self.size, first) {
                (None, Some((first, _))) => format!("{} gives", kernel.buffer(first)),
                _ => format!("the grid {} has", shown(size)),
            };
            return Err(kernel.refusal(format_args!(
                "{name} has {len} elements, for {other} work-items, but {source} {items}; \
                 pass buffers whose lengths agree"
            )));
        }
        if self.group.into_iter().chain(self.offset).any(|dims| dims.count() > dimensions) {
            return Err(kernel.refusal(format_args!(
                "its group or offset has more dimensions than the grid {}",
                shown(size)
            )));
        }

        let exact = exact && !self.declared;
        let fixed = self.needs.and_then(|needs| needs.shape);
        let chosen = self.group.map(|group| group.padded(1)).or(fixed);
        let group = chosen.unwrap_or_else(|| default_group(size, exact));
        if group.contains(&0) {
            return Err(kernel.refusal(format_args!("the group {} is empty", shown(group))));
        }
        if exact && items > 0 && (0..3).any(|axis| size[axis] % group[axis] != 0) {
            return Err(kernel.refusal(format_args!(
                "a GPU would round the grid {} up to groups of {}, and its code is not told the \
                 length; add a `#[len(..)]` parameter, or choose a group that divides the grid",
                shown(size),
                shown(group)
            )));
        }
        Ok(Some(Grid { size, offset, group, dimensions }))
    }

    /// The size that was asked for, or else that of the matrices and volumes that are split.
    #[inline]
    fn size_with_views(&self, kernel: &Kernel, bindings: &[Binding<'_>]) -> Result<Option<Dims>> {
        let mut size = self.size;
        for (index, binding) in bindings.iter().enumerate() {
            let Each::Strided { axes, order } = binding.each else { continue };
            let [a, b, c] = binding.view.geometry().expect("it is strided").extents;
            let needed: Dims = match (axes, order) {
                (2, Order::RowMajor) => [b, a].into(),
                (2, Order::ColumnMajor) => [a, b].into(),
                (_, Order::RowMajor) => [c, b, a].into(),
                (_, Order::ColumnMajor) => [a, b, c].into(),
            };
            let grid = *size.get_or_insert(needed);
            if grid.padded(1) != needed.padded(1) {
                return Err(kernel.refusal(format_args!(
                    "{} has the extents {:?}, for a grid of {:?}, but the grid is {:?}; \
                     pass views whose extents agree",
                    kernel.buffer(index),
                    &[a, b, c][..axes.into()],
                    &needed.padded(1)[..axes.into()],
                    &grid.padded(1)[..grid.count().into()],
                )));
            }
        }
        Ok(size)
    }
}

/// Refuses an offset that its `#[offset]` parameter cannot hold.
pub fn check_offset(kernel: &Kernel, grid: &Grid, traits: Traits) -> Result<()> {
    for ((axis, offset), limit) in "xyz".chars().zip(grid.offset).zip(traits.offset_limits) {
        if limit.is_some_and(|limit| offset > limit) {
            return Err(kernel.refusal(format_args!(
                "the offset {offset} does not fit its `#[offset({axis})]` parameter; widen that type"
            )));
        }
    }
    Ok(())
}

/// As wide along x as fits, since neighbours there are neighbours in memory.
fn default_group(size: [usize; 3], exact: bool) -> [usize; 3] {
    let mut room = DEFAULT_GROUP;
    std::array::from_fn(|axis| {
        // No GPU takes more than 64 along z.
        let most = size[axis].clamp(1, if axis == 2 { room.min(64) } else { room });
        let fits = |extent: usize| extent == size[axis] || size[axis].is_multiple_of(extent);
        let extent = (2..=most).rfind(|&extent| !exact || fits(extent)).unwrap_or(1);
        if extent > 1 {
            room /= extent;
        }
        extent
    })
}
