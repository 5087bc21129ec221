//! Which places can run a task, and what each would cost.

use super::split::Window;
use crate::data::storage::{Origin, Storage};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::gpu::code::{Code, Found};
use crate::gpu::repeat::Recorded;
use crate::gpu::review::{Reporting, Steering};
use crate::gpu::{ALIGNMENT, Gpu};
use crate::task::kernel::call::Mode;
use crate::task::kernel::{Form, OnGpu};
use crate::task::record::extras::Extras;
use crate::task::record::stored::Traits;
use crate::task::run::Job;
use atmi_device::Function;
use atmi_kernel::Grid;
use atmi_kernel::wire::row_threads;
use std::rc::Rc;

/// The bytes of a task's buffers.
pub fn bytes_of(job: &Job<'_>) -> usize {
    job.record.operands().iter().map(super::bytes_of).sum()
}

/// Whether a GPU uses the host's memory itself.
pub fn is_in_place(engine: &Engine, storage: &Storage, gpu: &Gpu) -> bool {
    let back_end = |gpu: &Gpu| gpu.device.info().back_end;
    matches!(storage.origin, Origin::Pinned(owner) if back_end(&engine.gpus[owner]) == back_end(gpu))
}

/// The nanoseconds to bring a task's data to a GPU, or to the host.
pub fn transfer_time(engine: &Engine, job: &Job<'_>, gpu: Option<&Gpu>) -> u64 {
    let read = job.record.operands().iter().filter(|operand| operand.mode() != Mode::Overwrite);
    let lacking = read.filter_map(|operand| {
        let storage = operand.storage();
        let to = gpu.filter(|gpu| !is_in_place(engine, storage, gpu)).map(|gpu| gpu.index);
        let view = operand.footprint().scaled(storage.element.size());
        Some(storage.replicas()?.lacking(&view, to))
    });
    match (lacking.sum(), gpu.or(engine.gpus.first())) {
        (bytes @ 1.., Some(gpu)) => gpu.copy_time(bytes),
        _ => 0,
    }
}

/// The limits of any kernel on a simulated device, which are those of a real one.
const SIMULATED: Code = Code {
    function: Function {
        handle: 0,
        max_group_items: 1024,
        max_local_bytes: 227 << 10,
        sees_offset: false,
        cluster: [1; 3],
    },
    layout: Vec::new(),
    required_group: None,
    form: Form::Foreign,
    reporting: Reporting::NONE,
    steering: Steering::NONE,
    constants: Vec::new(),
};

/// How a GPU would run a task.
pub enum Way {
    Code(Rc<Code>, Grid),
    /// That GPU implementation, which is a host function.
    Host(usize),
    /// Its CPU body, on a simulated device.
    Body,
    /// A copy, a fill or a prefetch.
    Transfer,
    /// All the steps of a replay.
    Recorded(Rc<Recorded>),
}

impl Way {
    /// The bytes of device memory that the task's reductions need, or that its launch has asked for.
    #[inline]
    pub fn workspace(&self, job: &Job<'_>) -> Option<usize> {
        match self {
            Way::Code(code, grid) if code.form != Form::Foreign => {
                job.record.vtable().traits.reductions.workspace_bytes(grid.total_groups())
            }
            Way::Code(..) => job.workspace(),
            _ => None,
        }
    }

    pub fn steering(&self) -> Steering {
        if let Way::Code(code, _) = self { code.steering } else { Steering::NONE }
    }

    /// Whether it is written in Rust, and so is safe whatever its buffers hold.
    pub fn is_rust(&self) -> bool {
        matches!(self, Way::Host(_))
            || matches!(self, Way::Code(code, _) if code.form != Form::Foreign)
    }
}

/// Checks a task against what a GPU can do. Unless the task or `chosen` names an implementation, it
/// is the first that applies.
pub fn way_on(
    gpu: &Gpu,
    job: &Job<'_>,
    chosen: Option<usize>,
    catalogue: &mut crate::gpu::code::Catalogue,
) -> Result<Way> {
    gpu.loss().cloned().map_or(Ok(()), Err)?;
    let (kernel, extras) = (job.kernel(), job.extras.as_deref().expect("a placed task has extras"));
    let unfit = |why: String| {
        Error::new(ErrorKind::Device, format!("{gpu} cannot run `{}`: {why}", kernel.name))
    };
    if job.record.operands().iter().any(|operand| operand.storage().element.align() > ALIGNMENT) {
        return Err(unfit(format!(
            "its buffers' elements are aligned to more than {ALIGNMENT} bytes"
        )));
    }
    match kernel.on_gpu {
        _ if gpu.is_simulated() && kernel.has_cpu => {
            let code = Code { form: kernel.rust_form().unwrap_or(Form::Foreign), ..SIMULATED };
            fit(gpu, &code, extras, job.record.vtable().traits).map(|_| Way::Body).map_err(unfit)
        }
        _ if gpu.is_simulated() => {
            Err(unfit("a simulated GPU runs the `cpu` body, and it has none".into()))
        }
        OnGpu::Copy | OnGpu::Fill | OnGpu::Prefetch => Ok(Way::Transfer),
        OnGpu::Embedded(_) | OnGpu::Assembled(_) => {
            let code =
                match catalogue.find(gpu, job.gpu_kernel(), extras.implementation.or(chosen))? {
                    Found::Code(code) => code,
                    Found::Host(index) => return Ok(Way::Host(index)),
                };
            let grid = fit(gpu, &code, extras, job.record.vtable().traits).map_err(unfit)?;
            Ok(Way::Code(code, grid))
        }
    }
}

/// The grid that has an item for each thread of the code.
fn threads(form: Form, grid: &Grid) -> Grid {
    match form {
        Form::Foreign | Form::Items => *grid,
        Form::Once => Grid::SINGLE,
        Form::Rows => row_threads(grid),
    }
}

/// What a Rust body is launched on. The surplus threads of a partial group have barriers to reach.
#[inline]
pub fn with_whole_groups(grid: &Grid) -> Grid {
    let groups = grid.groups();
    let size = std::array::from_fn(|axis| groups[axis] * grid.group[axis]);
    Grid { size, offset: [0; 3], ..*grid }
}

/// The grid with a group that the code takes, within the device's limits.
pub fn fit(gpu: &Gpu, code: &Code, extras: &Extras, traits: Traits) -> Result<Grid, String> {
    let mut own = *extras.grid();
    if let Some(&Window { end: (axis, end), .. }) = extras.window() {
        own.size[axis] = end;
    }
    let (mut grid, info, function) = (threads(code.form, &own), gpu.device.info(), &code.function);
    let items = |group: [usize; 3]| {
        group.iter().fold(1usize, |items, &extent| items.saturating_mul(extent))
    };
    if let Some(required) = code.required_group.filter(|&required| required != grid.group) {
        let partial = (0..3).any(|axis| grid.size[axis] % required[axis].max(1) != 0);
        if extras.fixed_group || partial && !traits.knows_length && !extras.declared_grid {
            return Err(format!("its code takes only whole groups of {required:?}"));
        }
        grid.group = required;
        grid.dimensions =
            grid.dimensions.max(required.iter().rposition(|&e| e > 1).map_or(1, |a| a as u8 + 1));
    }
    // A divisor of the default group divides whatever that one did.
    while !extras.fixed_group
        && code.required_group.is_none()
        && items(grid.group) > function.max_group_items
        && let Some(extent) = grid.group.iter_mut().rfind(|extent| **extent > 1)
    {
        *extent = (1..*extent).rfind(|divisor| *extent % divisor == 0).unwrap_or(1);
    }

    let within =
        |values: [usize; 3], most: [usize; 3]| (0..3).all(|axis| values[axis] <= most[axis]);
    let (group, groups) = (grid.group, grid.groups());
    if items(group) > function.max_group_items || !within(group, info.max_group) {
        let most = function.max_group_items;
        return Err(format!(
            "its group is {group:?}, and the limit is {most} items, within {:?}",
            info.max_group
        ));
    }
    if !within(groups, info.max_groups)
        || !within(std::array::from_fn(|a| groups[a].saturating_mul(group[a])), info.max_grid)
    {
        return Err(format!(
            "its grid is {:?}, in {groups:?} groups, and the limits are {:?} items and {:?} groups",
            grid.size, info.max_grid, info.max_groups
        ));
    }
    let cluster = function.cluster;
    if cluster != [1; 3] && (0..3).any(|axis| groups[axis] % usize::from(cluster[axis]) != 0) {
        return Err(format!("its {groups:?} groups are not whole clusters of {cluster:?}"));
    }
    if extras.local_bytes > function.max_local_bytes {
        let (asked, most) = (extras.local_bytes, function.max_local_bytes);
        return Err(format!("it asks for {asked} bytes of local memory, and the limit is {most}"));
    }
    let untold = |axis: usize| grid.offset[axis] != 0 && traits.offset_limits[axis].is_none();
    if code.form == Form::Foreign && !function.sees_offset && (0..3).any(untold) {
        return Err(
            "its code cannot see the grid's offset; add an `#[offset(..)]` parameter".into()
        );
    }
    Ok(grid)
}
