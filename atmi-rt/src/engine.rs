//! The state that a runtime's handles, buffers and threads share.

use crate::error::{Error, ErrorKind, Result, Unseen};
use crate::gpu::Gpu;
use crate::gpu::executor::Executor;
use crate::gpu::placement::notices::Notices;
use crate::sched::Pool;
use crate::task::outcome::future::Lobby;
use crate::task::run::scratch::Scratch;
use crate::trace::{Recorder, Span};
use atmi_device::{BackEnd, DeviceInfo};
use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::*};
use std::sync::{Arc, OnceLock, Weak};

pub struct Engine {
    pub pool: Pool,
    pub gpus: Vec<Gpu>,
    pub gpu_info: Vec<DeviceInfo>,
    pub absent: Vec<(BackEnd, String)>,
    /// Reasons for every task to look before it runs: poisoned buffers, and tracing.
    pub careful: AtomicUsize,
    /// The runtime has begun to cancel what can never start.
    pub closing: AtomicBool,
    /// Set under the launch lock.
    pub closed: AtomicBool,
    pub repeatable: bool,
    pub notices: Notices,
    /// Set if GPU tasks are compared with their CPU bodies.
    pub tolerance: Option<f64>,
    pub recorder: Option<Recorder>,
    pub scratch: Option<Scratch>,
    /// Set if it is one of several ranks.
    pub link: Option<crate::ranks::Link>,
    pub tuner: crate::family::tuner::Tuner,
    pub me: Weak<Engine>,
    /// Tasks that workers have started but that were chores or did not run.
    pub uncounted: CachePadded<AtomicU64>,
    pub unseen: CachePadded<Mutex<Unseen>>,
    pub lobby: Lobby,
    pub ballast: CachePadded<crate::data::storage::ballast::Ballast>,
    pub sentry: crate::replay::sentry::Sentry,
    /// Started by the first task that may run on a GPU.
    pub executor: OnceLock<Result<Executor>>,
}

impl Engine {
    #[inline(always)]
    pub fn is_careful(&self) -> bool {
        self.careful.load(Relaxed) != 0
    }

    pub fn has_poison(&self) -> bool {
        self.careful.load(Relaxed) > usize::from(self.recorder.is_some())
    }

    #[inline(always)]
    pub fn is_closed(&self) -> bool {
        self.closed.load(Acquire)
    }

    pub fn arc(&self) -> Arc<Engine> {
        self.me.upgrade().expect("the caller has borrowed it from an `Arc`")
    }

    pub fn executor(&self) -> Result<&Executor> {
        let start = || match self.is_closed() {
            true => Err(crate::task::submit::shut_down()),
            false => Executor::start(self.arc()),
        };
        self.executor.get_or_init(start).as_ref().map_err(Error::clone)
    }

    /// The executor, if a task has started it.
    pub fn running_executor(&self) -> Option<&Executor> {
        self.executor.get()?.as_ref().ok()
    }

    pub fn note_failure(&self, error: &Error) {
        let seen = self.unseen.lock().add(error);
        drop(seen);
    }

    pub fn record(&self, span: Span) {
        if let Some(recorder) = &self.recorder {
            recorder.record(span);
        }
    }

    #[cold]
    pub fn no_gpu(&self, kernel: &str, index: usize) -> Error {
        let reasons = self.absent.iter().map(|(back_end, why)| format!("; {back_end:?}: {why}"));
        let message = format!(
            "cannot launch `{kernel}` on GPU {index}: this runtime has {} GPUs{}",
            self.gpus.len(),
            reasons.collect::<String>()
        );
        Error::new(ErrorKind::Device, message)
    }
}
