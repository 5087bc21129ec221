//! A copy between two memories, which any number of threads move in chunks.

use crate::data::footprint::parcel::{Parcel, Window};
use crate::engine::Engine;
use crate::error::Result;
use crate::gpu::Gpu;
use crate::sched::Id;
use crate::sync::patience::Patience;
use crate::trace::{Kind, Span, Track};
use atmi_device::DeviceError;
use parking_lot::Mutex;
use smallvec::SmallVec;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Instant;

/// How often data may fail to arrive before the task that wants it fails.
pub const MOST_FAILURES: usize = 3;

#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Upload,
    Download,
    /// Straight from that GPU.
    From(usize),
}

/// Who wants a transfer.
#[derive(Clone, Copy)]
pub struct Cause {
    /// Zero for the program itself. Transfers for earlier tasks go first.
    pub task: Id,
    /// Its thread is about to [`finish`](Transfer::finish) it.
    pub awaited: bool,
}

pub struct Transfer {
    /// The GPU whose queues move it.
    pub(super) gpu: usize,
    pub(super) route: Route,
    pub parcel: Parcel,
    pub(super) cause: Cause,
    writers: SmallVec<[Id; 2]>,
    /// The bytes that threads have taken on.
    claimed: AtomicUsize,
    progress: Mutex<Progress>,
    outcome: OnceLock<Result<(), DeviceError>>,
}

#[derive(Default)]
struct Progress {
    ended: usize,
    start: Option<Instant>,
    failure: Option<DeviceError>,
    wakers: Vec<Waker>,
}

impl Transfer {
    /// A transfer of bytes that those tasks wrote.
    ///
    /// # Safety
    ///
    /// The parcel is not empty, and its ends are in the memories that `route` says. From its start
    /// to its outcome they are valid, nothing writes either, and nothing reads its target.
    pub unsafe fn new(
        gpu: usize,
        route: Route,
        parcel: Parcel,
        cause: Cause,
        writers: impl Iterator<Item = Id>,
    ) -> Arc<Transfer> {
        let (claimed, progress, outcome) = Default::default();
        let writers = writers.filter(|&writer| writer != 0).collect();
        Arc::new(Transfer { gpu, route, parcel, cause, writers, claimed, progress, outcome })
    }

    /// Set once nothing touches either end any more.
    #[inline]
    pub fn outcome(&self) -> Option<&Result<(), DeviceError>> {
        self.outcome.get()
    }

    pub fn start(self: &Arc<Self>, engine: &Engine) {
        super::movers::submit(engine, self);
    }

    /// Leaves all of it to the caller, who reports its [`end`](Self::end).
    pub fn take_over(&self) {
        self.claimed.store(self.parcel.len(), Relaxed);
    }

    /// The next chunk, of at most `bytes`.
    pub(super) fn claim(&self, bytes: usize) -> Option<Range<usize>> {
        let end = |start: usize| self.parcel.len().min(start + bytes);
        let next = |start| (start < self.parcel.len()).then(|| end(start));
        self.claimed.fetch_update(Relaxed, Relaxed, next).ok().map(|start| start..end(start))
    }

    /// Reports a chunk of `bytes`, which was under way during `times`.
    pub fn end(
        &self,
        engine: &Engine,
        bytes: usize,
        times: Range<Instant>,
        outcome: Result<(), DeviceError>,
    ) {
        let (gpu, mut progress) = (&engine.gpus[self.gpu], self.progress.lock());
        let start = progress.start.map_or(times.start, |start| start.min(times.start));
        (progress.start, progress.ended) = (Some(start), progress.ended + bytes);
        if let Err(error) = outcome {
            gpu.note_failure(&error);
            progress.failure.get_or_insert(error);
        }
        if progress.ended < self.parcel.len() {
            return;
        }
        if progress.failure.is_none() {
            let track = match self.route {
                Route::Download => Track::Download { gpu: self.gpu },
                _ => Track::Upload { gpu: self.gpu },
            };
            // A write-back only makes room for its task.
            let feeds = self.route != Route::Download || self.cause.awaited;
            let reader = if feeds { self.cause.task } else { 0 };
            record_copy(
                engine,
                track,
                self.parcel.len(),
                start..times.end,
                (&self.writers, reader),
            );
            if !matches!(self.route, Route::From(_)) {
                gpu.movers.note_speed(self.parcel.len(), times.end - start);
            }
        }
        _ = self.outcome.set(progress.failure.take().map_or(Ok(()), Err));
        let wakers = std::mem::take(&mut progress.wakers);
        drop(progress);
        wakers.into_iter().for_each(Waker::wake);
    }

    /// Wakes `waker` when it has an outcome. False if it has one already.
    pub fn wake_when_over(&self, waker: Waker) -> bool {
        let mut progress = self.progress.lock();
        self.outcome().is_none().then(|| progress.wakers.push(waker)).is_some()
    }

    /// Helps to move it, and waits for its outcome.
    pub fn finish(self: &Arc<Self>, engine: &Engine) -> Result<()> {
        let gpu = &engine.gpus[self.gpu];
        let size = gpu.movers.chunk_size(self, self.parcel.len());
        super::channel::work(engine, gpu, || Some((self.clone(), self.claim(size)?)));
        let patience = Patience::new();
        loop {
            match self.outcome() {
                Some(outcome) => return outcome.clone().map_err(|error| gpu.error(error)),
                None => patience.pause(),
            }
        }
    }
}

impl Gpu {
    /// Copies `bytes` to the first address from the second, and waits for that.
    ///
    /// # Safety
    ///
    /// As for [`Transfer::new`].
    pub unsafe fn copy_now(
        &self,
        engine: &Engine,
        route: Route,
        ends: [usize; 2],
        bytes: usize,
    ) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        let (mut parcel, area) = (Parcel::default(), (0..bytes).into());
        let [to, from] = ends.map(|address| Window { area, address });
        parcel.add(&area, &to, &from);
        let cause = Cause { task: 0, awaited: true };
        // SAFETY: the caller's promise.
        let transfer = unsafe { Transfer::new(self.index, route, parcel, cause, [].into_iter()) };
        transfer.start(engine);
        transfer.finish(engine)
    }
}

/// Traces a copy of what some tasks wrote, for a task that reads it or for zero.
pub fn record_copy(
    engine: &Engine,
    track: Track,
    bytes: usize,
    Range { start, end }: Range<Instant>,
    (writers, reader): (&[Id], Id),
) {
    if engine.recorder.is_some() {
        let name = if matches!(track, Track::Upload { .. }) { "upload" } else { "download" }.into();
        let (kind, after) = (Kind::Copy { bytes, reader }, writers.to_vec());
        engine.record(Span { id: 0, name, kind, track, start, end, after, failure: None });
    }
}
