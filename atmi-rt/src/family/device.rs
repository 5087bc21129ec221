//! What a family is told of a device.

use crate::engine::Engine;
use crate::place::Place;
use crate::task::submit::work_groups::{MOST_ITEMS, MOST_LOCAL_BYTES};
use atmi_device::{BackEnd, DeviceInfo};

/// The CPU's cores, or one GPU.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Device<'a> {
    /// [`Place::Cpu`] or a [`Place::Gpu`].
    pub place: Place,
    /// All that is known of it, if it is a GPU.
    pub gpu: Option<&'a DeviceInfo>,
    /// Its multiprocessors or compute units, or the threads that run tasks.
    pub compute_units: usize,
    /// The most work-items of a work-group.
    pub max_group_items: usize,
    /// The most local memory of a work-group.
    pub max_local_bytes: usize,
}

impl<'a> Device<'a> {
    /// `place` exists.
    #[inline]
    pub(super) fn at(engine: &'a Engine, place: Place) -> Self {
        let gpu = if let Place::Gpu(index) = place { Some(&engine.gpu_info[index]) } else { None };
        Device {
            place,
            gpu,
            compute_units: gpu.map_or(engine.pool.width(), |gpu| gpu.compute_units as usize),
            max_group_items: gpu.map_or(MOST_ITEMS, |gpu| gpu.max_group[0]),
            max_local_bytes: gpu.map_or(MOST_LOCAL_BYTES, |gpu| gpu.max_local_bytes),
        }
    }

    /// The family of its driver, or none for the CPU.
    pub fn back_end(&self) -> Option<BackEnd> {
        self.gpu.map(|gpu| gpu.back_end)
    }

    /// Its name in the cache: what it is, and what drives it.
    pub(super) fn identity(&self) -> (String, String) {
        let units = self.compute_units;
        match self.gpu {
            Some(gpu) => {
                (format!("{}, {}, {units} units", gpu.name, gpu.target), gpu.driver.clone())
            }
            None => {
                let processors = crate::machine::describe(Vec::new(), Vec::new()).processors;
                let models = Vec::from_iter(processors.into_iter().map(|it| it.model));
                (format!("{}, {units} threads", models.join(", ")), String::new())
            }
        }
    }
}

impl std::fmt::Display for Device<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.place, self.gpu) {
            (Place::Gpu(index), Some(gpu)) => write!(f, "GPU {index} ({})", gpu.name),
            _ => f.write_str("the CPU"),
        }
    }
}

/// Whether one instance serves both GPUs.
pub fn are_alike(a: &DeviceInfo, b: &DeviceInfo) -> bool {
    std::ptr::eq(a, b)
        || (a.back_end, a.compute_units, &a.name, &a.target)
            == (b.back_end, b.compute_units, &b.name, &b.target)
}

/// The CPU, and then the first GPU of each kind that is not lost.
pub fn kinds(engine: &Engine) -> impl Iterator<Item = Place> {
    let working = || engine.gpus.iter().filter(|gpu| gpu.loss().is_none()).map(|gpu| gpu.index);
    let info = &engine.gpu_info;
    let is_first =
        move |&gpu: &usize| working().find(|&it| are_alike(&info[it], &info[gpu])) == Some(gpu);
    std::iter::once(Place::Cpu).chain(working().filter(is_first).map(Place::Gpu))
}
