//! The GPU path: placing tasks, ordering them on queues, and the memory and copies they need.

pub mod code;
pub mod executor;
pub mod memory;
pub mod pipeline;
pub mod placement;
pub mod repeat;
pub mod review;
pub mod staging;
mod supply;

use crate::error::{Error, ErrorKind};
use atmi_device::{BackEnd, Device, DeviceError};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// What every back end aligns its allocations to.
pub const ALIGNMENT: usize = 256;

/// A device, and what any thread may use of it.
pub struct Gpu {
    pub index: usize,
    pub device: Arc<dyn Device>,
    pub ran: AtomicU64,
    compute_units: Option<Vec<u32>>,
    /// Those that its kernels are spread over.
    pub queues: usize,
    /// The most bytes of its memory that the runtime may have.
    pub limit: usize,
    pool: Mutex<memory::pool::Pool>,
    trimming: Mutex<()>,
    pub movers: staging::Movers,
    channels: Mutex<Vec<staging::Channel>>,
    fallout: Mutex<review::Fallout>,
    /// The one error for its loss. Whichever thread meets that first makes it.
    loss: OnceLock<Error>,
    /// The executor has found it lost.
    is_abandoned: AtomicBool,
    /// A transfer has found it lost, which the executor may not have yet.
    is_broken: AtomicBool,
}

impl Gpu {
    pub fn new(
        index: usize,
        device: Arc<dyn Device>,
        compute_units: Option<Vec<u32>>,
        limit: Option<usize>,
    ) -> Self {
        let (ran, pool, trimming, movers, channels, loss, is_broken) = Default::default();
        let limit = limit.unwrap_or(usize::MAX).min(device.info().memory as usize);
        let queues = device.info().queues.clamp(1, pipeline::plan::MOST_QUEUES);
        Gpu {
            index,
            queues,
            device,
            ran,
            compute_units,
            limit,
            pool,
            trimming,
            movers,
            channels,
            fallout: Mutex::default(),
            loss,
            is_abandoned: AtomicBool::new(false),
            is_broken,
        }
    }

    pub fn works(&self) -> bool {
        self.loss().is_none() && !self.is_broken.load(Relaxed)
    }

    fn note_failure(&self, error: &DeviceError) {
        self.is_broken.fetch_or(matches!(error, DeviceError::Lost(_)), Relaxed);
    }

    /// Gives back all the memory that nothing uses, on the GPU and on the host.
    pub fn shrink(&self) {
        let channels = std::mem::take(&mut *self.channels.lock());
        drop(channels);
        self.trim();
    }

    /// The same device with the same limits, for another runtime.
    pub fn beside(&self) -> Self {
        let (device, units) = (self.device.clone(), self.compute_units.clone());
        let mut gpu = Gpu::new(self.index, device, units, Some(self.limit));
        gpu.queues = self.queues;
        gpu
    }

    pub fn is_simulated(&self) -> bool {
        self.device.info().back_end == BackEnd::Simulated
    }

    /// Why it is lost, once the executor has found that out.
    pub fn loss(&self) -> Option<&Error> {
        self.loss.get().filter(|_| self.is_abandoned.load(Relaxed))
    }

    pub fn error(&self, error: DeviceError) -> Error {
        match error {
            DeviceError::OutOfMemory => {
                Error::new(ErrorKind::OutOfMemory, format!("{self} is out of memory"))
            }
            DeviceError::Refused(why) => Error::new(ErrorKind::Device, format!("{self}: {why}")),
            DeviceError::Lost(why) => self.lost(&why).clone(),
        }
    }

    fn lost(&self, why: &str) -> &Error {
        self.loss.get_or_init(|| Error::new(ErrorKind::DeviceLost, self.describe_loss(why, &[])))
    }

    /// Only the executor knows the kernels in flight, and tasks may have met the loss before it.
    fn abandon(&self, why: &str, in_flight: &[String]) -> &Error {
        let loss = self.lost(why);
        loss.amend(self.describe_loss(why, in_flight));
        self.is_abandoned.store(true, Relaxed);
        loss
    }

    fn describe_loss(&self, why: &str, in_flight: &[String]) -> String {
        let in_flight = match in_flight {
            [] => String::new(),
            names => format!(" Kernels in flight: {}.", names.join(", ")),
        };
        format!(
            "{self} is lost: {why}.{in_flight} Data that only it held is gone. CPU tasks go on, \
             and a new process can use the GPU again"
        )
    }
}

impl std::fmt::Display for Gpu {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "GPU {} ({})", self.index, self.device.info().name)
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        self.shrink();
    }
}
