//! Fork-join inside a task. Jobs live on the forker's stack and in its deque, and bypass the log.
//!
//! A thread whose job was stolen takes work only from the thief. That deque was empty when the
//! thief stole, so until the job is done it holds nothing but parts of that job.

pub mod join;
pub mod latch;

use super::log::slots::Id;
use super::wait::frame::Frame;
use super::workers::lane::{Lane, Seat};
use super::workers::queues::pop;
use super::workers::sleep::NOBODY;
use crate::sync::patience::{Patience, SPIN};
use latch::Latch;
use std::cell::UnsafeCell;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::*};

struct Header {
    run: unsafe fn(*const Header),
    frame: *const Frame<'static>,
    thief: AtomicUsize,
    done: Latch,
}

#[repr(C)]
struct Job<F, R> {
    header: Header,
    work: UnsafeCell<ManuallyDrop<F>>,
    result: UnsafeCell<MaybeUninit<std::thread::Result<R>>>,
}

/// A job that is not done. Whoever takes it from a queue runs it or queues it again.
pub struct JobRef(*const Header);

// SAFETY: `join` asks that the work and its result are `Send`.
unsafe impl Send for JobRef {}

impl JobRef {
    fn frame(&self) -> &Frame<'_> {
        // SAFETY: the forker stays in `join`, inside that frame, until the job is done.
        unsafe { &*(*self.0).frame }
    }
}

impl<F: FnOnce() -> R, R> Job<F, R> {
    /// # Safety
    ///
    /// `header` starts a `Job<F, R>`, whose work has not been taken.
    unsafe fn run(header: *const Header) {
        // SAFETY: the forker touches neither cell until the job is done.
        unsafe {
            let job = &*header.cast::<Self>();
            let work = ManuallyDrop::take(&mut *job.work.get());
            (*job.result.get()).write(catch_unwind(AssertUnwindSafe(work)));
        }
    }
}

/// Runs `first` here, and `second` here or on an idle worker. If either panics, the other ends
/// before the panic goes on.
#[inline]
pub fn join<A, B, FirstResult, SecondResult>(first: A, second: B) -> (FirstResult, SecondResult)
where
    A: FnOnce() -> FirstResult,
    B: FnOnce() -> SecondResult + Send,
    SecondResult: Send,
{
    Seat::innermost(|seat| {
        Frame::innermost(|frame| match (seat, frame) {
            (Some(seat), Some(frame)) => seat.join(frame, first, second),
            _ => (first(), second()),
        })
    })
}

impl Seat<'_> {
    #[inline]
    fn join<A: FnOnce() -> RA, B: FnOnce() -> RB + Send, RA, RB: Send>(
        &self,
        frame: &Frame<'_>,
        first: A,
        second: B,
    ) -> (RA, RB) {
        let job = Job {
            header: Header {
                run: Job::<B, RB>::run,
                frame: std::ptr::from_ref(frame).cast(),
                thief: NOBODY.into(),
                done: Latch::default(),
            },
            work: ManuallyDrop::new(second).into(),
            result: MaybeUninit::<std::thread::Result<RB>>::uninit().into(),
        };
        let jobs = &self.worker.jobs;
        // Later jobs need no announcement: whoever steals this one looks for more.
        let oldest = jobs.is_empty();
        jobs.push(JobRef(std::ptr::from_ref(&job).cast()));
        if oldest {
            self.announce_job(frame.id);
        }
        // Nothing may unwind past here while another thread can reach the job.
        let first = catch_unwind(AssertUnwindSafe(first));
        // Thieves take the oldest job, so if any is left, this one is on top.
        if jobs.pop().is_some() {
            // SAFETY: nobody else has the job, so its work has not been taken.
            let second = unsafe { ManuallyDrop::take(&mut *job.work.get()) };
            return (first.unwrap_or_else(|panic| resume_unwind(panic)), second());
        }
        self.await_thief(&job.header);
        // SAFETY: the job is done, so it has its result.
        match (first, unsafe { job.result.into_inner().assume_init() }) {
            (Ok(first), Ok(second)) => (first, second),
            (Err(panic), _) | (_, Err(panic)) => resume_unwind(panic),
        }
    }

    #[cold]
    fn announce_job(&self, family: Id) {
        if self.lane.family.load(Relaxed) != family {
            self.lane.family.store(family, Relaxed);
        }
        self.pool.announce();
    }

    #[cold]
    fn await_thief(&self, job: &Header) {
        let (pool, done) = (self.pool, || job.done.is_set());
        let mut patience = Patience::new();
        while !done() {
            let thief = job.thief.load(Acquire);
            let part = (thief != NOBODY && self.has_stack()).then(|| steal(pool.lanes.get(thief)));
            if let Some(part) = part.flatten() {
                // If the thief had moved on, this is somebody else's.
                self.run_job_if(!done(), part);
                patience = Patience::new();
            } else if !patience.spin(SPIN) {
                pool.await_part(std::ptr::from_ref(job).addr(), || job.done.sleep(&pool.bell));
            }
        }
    }

    /// Runs a stolen job if `allowed`, and otherwise leaves it to the workers.
    fn run_job_if(&self, allowed: bool, job: JobRef) -> bool {
        let pool = self.pool;
        if !allowed {
            pool.queues.jobs.push(job);
            pool.announce();
            return false;
        }
        // Each job may fork again.
        self.engage(4);
        let (header, frame) = (job.0, job.frame());
        // SAFETY: the job lives until it is marked as done, and only this thread has it.
        unsafe {
            // Older jobs in this thread's deque would pass for parts of this one.
            if self.worker.jobs.is_empty() {
                (*header).thief.store(self.worker.index, Release);
            }
            frame.enter_part(header.addr(), || ((*header).run)(header));
            Latch::set(&raw const (*header).done, &pool.bell);
        }
        true
    }

    /// Runs a job of any task, as an idle worker does.
    pub(super) fn run_any_job(&self) -> bool {
        let pool = self.pool;
        let job =
            pop(&pool.queues.jobs).or_else(|| pool.lanes.after(self.worker.index).find_map(steal));
        job.is_some_and(|job| self.run_job_if(job.frame().id < self.worker.limit.get(), job))
    }

    /// Runs a job that task `id` forked.
    pub(super) fn run_job_of(&self, id: Id) -> bool {
        let lanes = self.pool.lanes.after(self.worker.index);
        let job = lanes.filter(|lane| lane.family.load(Relaxed) == id).find_map(steal);
        job.is_some_and(|job| self.run_job_if(job.frame().id == id, job))
    }
}

fn steal(lane: &Lane) -> Option<JobRef> {
    if lane.jobs.is_empty() { None } else { lane.jobs.steal().success() }
}
