//! The GPU path: placing tasks, ordering them on queues, and the memory and copies they need.

pub mod arguments;
pub mod code;
mod commit;
mod desk;
pub mod executor;
mod judge;
mod line;
pub mod memory;
mod model;
mod pipeline;
pub mod place;
mod plan;
mod repeat;
mod residents;
mod review;
mod staging;
mod step;
mod table;

use crate::error::{Error, ErrorKind};
use atmi_device::{BackEnd, Device, DeviceError};
use parking_lot::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

/// What every back end aligns its allocations to.
pub const ALIGNMENT: usize = 256;

/// A device, and what any thread may use of it.
pub struct Gpu {
    pub index: usize,
    pub device: Arc<dyn Device>,
    pub ran: AtomicU64,
    compute_units: Option<Vec<u32>>,
    spare: Mutex<memory::Spare>,
    channels: Mutex<Vec<staging::Channel>>,
    loss: OnceLock<Error>,
}

impl Gpu {
    pub fn new(index: usize, device: Arc<dyn Device>, compute_units: Option<Vec<u32>>) -> Self {
        let (ran, spare, channels, loss) = Default::default();
        Gpu { index, device, ran, compute_units, spare, channels, loss }
    }

    pub fn is_simulated(&self) -> bool {
        self.device.info().back_end == BackEnd::Simulated
    }

    /// Why it is lost, once the executor has found that out.
    pub fn loss(&self) -> Option<&Error> {
        self.loss.get()
    }

    pub fn error(&self, error: DeviceError) -> Error {
        match error {
            DeviceError::OutOfMemory => {
                Error::new(ErrorKind::OutOfMemory, format!("{self} is out of memory"))
            }
            DeviceError::Refused(why) => Error::new(ErrorKind::Device, format!("{self}: {why}")),
            DeviceError::Lost(why) => self.loss().cloned().unwrap_or_else(|| self.lost(&why, &[])),
        }
    }

    fn lost(&self, why: &str, in_flight: &[String]) -> Error {
        let in_flight = match in_flight {
            [] => String::new(),
            names => format!(" Kernels in flight: {}.", names.join(", ")),
        };
        let message = format!(
            "{self} is lost: {why}.{in_flight} Data that only it held is gone. CPU tasks go on, \
             and a new process can use the GPU again"
        );
        Error::new(ErrorKind::DeviceLost, message)
    }
}

impl std::fmt::Display for Gpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "GPU {} ({})", self.index, self.device.info().name)
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        self.channels.get_mut().clear();
        self.trim();
    }
}
