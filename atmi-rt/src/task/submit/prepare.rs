//! The checks of a launch that is not plain.

use super::check_bindings;
use super::grid::{Request, check_offset};
use super::work_groups;
use crate::engine::Engine;
use crate::error::Result;
use crate::place::Place;
use crate::runtime::Runtime;
use crate::task::kernel::Kernel;
use crate::task::kernel::call::Binding;
use crate::task::record::extras::Extras;
use crate::task::record::stored::Traits;

/// Checks all that a launch has asked for, and settles its grid, its implementation and whether
/// it may leave the CPU.
pub fn prepare(
    runtime: &Runtime,
    kernel: &Kernel,
    traits: Traits,
    bindings: &[Binding<'_>],
    request: &Request,
    extras: &mut Extras,
) -> Result<()> {
    let engine = &*runtime.engine;
    check_arguments(engine, kernel, bindings, extras)?;
    if let Some(rank @ 1..) = request.rank.filter(|_| engine.link.is_none()) {
        return Err(kernel.refusal(format_args!("it names rank {rank}, but this is no cluster")));
    }
    if traits.scratch && engine.scratch.is_none() && extras.workspace.is_none() {
        return Err(kernel.refusal("it takes `#[scratch]`; set that up with `Builder::scratch`"));
    }
    extras.cores.as_ref().map_or(Ok(()), |cores| check_cores(kernel, cores))?;

    let (has_cpu, has_gpu) = choose_implementation(kernel, request, extras)?;
    let default = runtime.group.as_ref().map_or(Place::Any, |group| group.place());
    // A group's place is a default, so it gives way where the kernel cannot follow it.
    let can_follow = if default == Place::Cpu { has_cpu } else { has_gpu };
    let asked = if extras.place == Place::Any && can_follow { default } else { extras.place };
    let may_leave = has_gpu && asked != Place::Cpu;
    if request.may_give_grid(bindings) {
        extras.grid = request.resolve(kernel, bindings, may_leave && !traits.knows_length)?;
        (extras.declared_grid, extras.fixed_group) = (request.declared, request.group.is_some());
        extras.grid.iter().try_for_each(|grid| check_offset(kernel, grid, traits))?;
        work_groups::prepare(kernel, bindings, request, extras)?;
    }
    if traits.per_item && extras.grid.is_none() {
        return Err(kernel.refusal("it runs for each work-item, but has no grid; call `grid`"));
    }
    extras.place = match asked {
        Place::Cpu if !has_cpu => {
            return Err(kernel.refusal("it has no CPU implementation to run there"));
        }
        Place::Gpu(_) if !has_gpu => {
            return Err(kernel.refusal("it has no GPU implementation to run there"));
        }
        Place::Gpu(index) if index >= engine.gpus.len() => {
            return Err(engine.no_gpu(&kernel.name, index));
        }
        Place::Any if !has_cpu && engine.gpus.is_empty() => {
            return Err(engine.no_gpu(&kernel.name, 0));
        }
        Place::Any if !has_gpu || engine.gpus.is_empty() => Place::Cpu,
        place => place,
    };
    // Pinned memory is the host's, and a GPU uses it where it is.
    if kernel.is_transfer() && bindings.iter().any(|binding| binding.view.storage().is_pinned()) {
        extras.place = Place::Cpu;
    }
    if extras.place != Place::Cpu {
        engine.executor()?;
    }
    Ok(())
}

/// The checks that do not depend on the machine or the place.
pub fn check_arguments(
    engine: &Engine,
    kernel: &Kernel,
    bindings: &[Binding<'_>],
    extras: &mut Extras,
) -> Result<()> {
    extras.failure.take().map_or(Ok(()), Err)?;
    // A family's buffers have been checked for each instance, and may overlap between them.
    if extras.alternatives.is_none() {
        check_bindings(engine, kernel, bindings)?;
    }
    if extras.after.iter().any(|event| !event.belongs_to(engine)) {
        return Err(kernel.refusal(
            "it follows a task of another runtime, or a recorded one; link them with a promise",
        ));
    }
    Ok(())
}

fn check_cores(kernel: &Kernel, cores: &[usize]) -> Result<()> {
    let usable = crate::machine::affinity::process_cores();
    if cores.is_empty() || cores.iter().any(|core| !usable.contains(core)) {
        return Err(
            kernel.refusal(format_args!("it asks for the cores {cores:?}, and may use {usable:?}"))
        );
    }
    Ok(())
}

/// Whether the launch has a CPU implementation and a GPU one to choose from.
fn choose_implementation(
    kernel: &Kernel,
    request: &Request,
    extras: &mut Extras,
) -> Result<(bool, bool)> {
    let Some(name) = request.using.as_deref() else {
        return Ok((kernel.has_cpu, kernel.has_gpu));
    };
    let (cpu, gpu) = (kernel.cpu_names(), kernel.gpu_names());
    let find = |names: &[&str]| names.iter().position(|&known| known == name);
    extras.implementation = find(&cpu).or(find(&gpu));
    match extras.implementation {
        Some(_) => Ok((find(&cpu).is_some(), find(&cpu).is_none())),
        None => Err(kernel.refusal(format_args!(
            "it has no implementation `{name}`, only {:?}",
            [cpu, gpu].concat()
        ))),
    }
}
