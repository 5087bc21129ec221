//! One call of a host function: made by whichever thread calls the driver, and judged by the
//! executor afterwards.

use super::queue::Queue;
use super::report::{Pool, Report};
use super::states::States;
use super::views::Views;
use super::workspace::{Allocation, Workspace};
use crate::error::{Error, Result};
use crate::gpu::Gpu;
use crate::gpu::review::Exposure;
use crate::task::kernel::Kernel;
use crate::task::run::Job;
use atmi_device::{HostCall, HostQueue};
use parking_lot::Mutex;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// A host function with its by-value arguments.
pub type HostFunction = Box<dyn FnOnce(&mut Queue<'_>, &Views) -> Result<()> + Send>;

thread_local!(static CALLING: Cell<bool> = const { Cell::new(false) });

/// Whether this thread is inside a host function or a hook, and so holds up other tasks.
pub fn is_calling() -> bool {
    CALLING.get()
}

/// Runs the user's code on a thread that must not wait for a task.
pub fn calling<R>(code: impl FnOnce() -> R) -> R {
    let _restore = scopeguard::guard(CALLING.replace(true), |before| CALLING.set(before));
    code()
}

/// Whether a task hands its buffer to code that cannot be told of a failure later.
pub fn is_export(kernel: &Kernel) -> bool {
    std::ptr::eq(kernel, &super::export::EXPORT)
}

/// Whether a task's failure leaves its buffer as it was: an export that lends nothing writes nothing.
pub fn spares_outputs(job: &Job<'_>) -> bool {
    let is_return = std::ptr::eq(job.kernel(), &super::export::RETURN);
    is_export(job.kernel()) || is_return && job.engine().pool.log.slots.is_cancelled(job.task.id)
}

/// What the back end keeps for us with each stream.
#[derive(Default)]
struct Kept {
    /// Dropped first, since a handle may have been given the workspace.
    states: States,
    workspace: Workspace,
    pool: Arc<Pool>,
}

struct Returned {
    outcome: Result<()>,
    reports: Vec<Report>,
    outgrown: Vec<Allocation>,
}

/// How much is known of a call's outcome.
#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    /// Nothing, until the function has returned.
    Calling,
    /// The rest shows when its work has ended.
    Running,
    Known,
}

/// The executor's side of a call.
pub struct Receipt(Arc<(Exposure, Mutex<Option<Returned>>)>);

impl Receipt {
    /// Binds implementation number `index` of a task.
    ///
    /// # Safety
    ///
    /// The call is made or dropped while `gpu` lives.
    pub unsafe fn new(
        gpu: &Gpu,
        job: &Job<'_>,
        (index, views): (usize, Views),
        exposure: Exposure,
    ) -> (Receipt, HostCall) {
        // SAFETY: the caller's promise.
        let gpu = unsafe { &*std::ptr::from_ref(gpu) };
        let (function, name, grid) = (job.bind(index), job.kernel().name.clone(), *job.grid());
        let shared = Arc::new((exposure, Mutex::new(None)));
        let receipt = Receipt(shared.clone());
        let call = move |HostQueue { stream, kept }: HostQueue<'_>| {
            let kept = kept.get_or_insert_with(|| Box::<Kept>::default()).downcast_mut();
            let Kept { states, workspace, pool } = kept.expect("only this keeps anything there");
            let (grid, reports) = (&grid, Vec::new());
            let mut queue = Queue { stream, gpu, grid, states, workspace, pool, reports };
            let (exposure, returned) = &*shared;
            let outcome = exposure.guard(|| as_kernel(&name, || function(&mut queue, &views)));
            let (reports, outgrown) = (queue.reports, queue.workspace.end_call());
            *returned.lock() = Some(Returned { outcome, reports, outgrown });
        };
        (receipt, Box::new(call))
    }

    /// Notes that the call will not be made.
    pub fn withdraw(&self, cause: &Error) {
        self.0.0.fail(cause);
    }

    pub fn progress(&self) -> Progress {
        match &*self.0.1.lock() {
            None => Progress::Calling,
            Some(it) if it.reports.is_empty() && it.outgrown.is_empty() => Progress::Known,
            Some(_) => Progress::Running,
        }
    }

    /// The first failure of the call, if it was made. Its reports are judged only if that `matters`.
    ///
    /// # Safety
    ///
    /// Its work has ended, or its progress is [`Progress::Known`].
    pub unsafe fn read(self, kernel: &str, matters: bool) -> Result<()> {
        let (exposure, returned) = &*self.0;
        exposure.settle();
        let Some(Returned { outcome, reports, .. }) = returned.lock().take() else { return Ok(()) };
        reports.into_iter().fold(outcome, |outcome, report| {
            let matters = matters && outcome.is_ok();
            // SAFETY: the caller's promise, since a call with a report is not known early.
            outcome.and(as_kernel(kernel, || unsafe { report.close(matters) }))
        })
    }
}

/// Runs the user's code, and names the kernel in its error or its panic.
fn as_kernel(name: &str, code: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(|| calling(code).map_err(|error| error.inside(name))))
        .unwrap_or_else(|panic| Err(Error::panicked(&format!("kernel `{name}`"), panic)))
}
