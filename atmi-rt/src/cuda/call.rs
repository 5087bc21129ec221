//! One call of a host function: made by whichever thread calls the driver, and judged by the
//! executor afterwards.

use super::queue::Queue;
use super::states::States;
use super::views::Views;
use super::workspace::{Allocation, Workspace};
use crate::error::{Error, Result};
use crate::gpu::Gpu;
use crate::gpu::memory::{Piece, Slabs};
use crate::task::run::Job;
use atmi_device::{HostCall, HostQueue};
use parking_lot::Mutex;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// The most status words of a call.
pub const STATUSES: usize = 64;

/// A host function with its by-value arguments.
pub type HostFunction = Box<dyn FnOnce(&mut Queue<'_>, &Views) -> Result<()> + Send>;

/// Turns a status that is not zero into an error.
pub type Explain = Box<dyn FnOnce(i32) -> Error + Send>;

thread_local!(static CALLING: Cell<bool> = const { Cell::new(false) });

/// Whether this thread is inside a host function, and so holds up a GPU's queues.
pub fn is_calling() -> bool {
    CALLING.get()
}

/// What the back end keeps for us with each stream.
#[derive(Default)]
struct Kept {
    /// Dropped first, since a handle may have been given the workspace.
    states: States,
    workspace: Workspace,
}

struct Returned {
    outcome: Result<()>,
    explanations: Vec<Explain>,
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
pub struct Receipt {
    returned: Arc<Mutex<Option<Returned>>>,
    statuses: Piece,
}

impl Receipt {
    /// Binds implementation number `index` of a task.
    ///
    /// # Safety
    ///
    /// The call is made or dropped while `gpu` lives, and before the receipt is read or given back.
    pub unsafe fn new(
        (gpu, slabs): (&Gpu, &mut Slabs),
        job: &Job<'_>,
        index: usize,
        views: Views,
    ) -> Result<(Receipt, HostCall)> {
        let bytes = STATUSES * size_of::<i32>();
        let mut statuses = slabs.take(gpu, bytes).map_err(|error| gpu.error(error))?;
        // SAFETY: the piece was free.
        unsafe { statuses.bytes() }.fill(0);
        // SAFETY: the caller's promise.
        let gpu = unsafe { &*std::ptr::from_ref(gpu) };
        let (function, name, grid) = (job.bind(index), job.kernel().name.clone(), *job.grid());
        let (returned, address) = (Arc::new(Mutex::new(None)), statuses.address());
        let receipt = Receipt { returned: returned.clone(), statuses };
        let call = move |HostQueue { stream, kept }: HostQueue<'_>| {
            let kept = kept.get_or_insert_with(|| Box::<Kept>::default()).downcast_mut();
            let Kept { states, workspace } = kept.expect("only this keeps anything there");
            let (grid, statuses, explanations) = (&grid, address, Vec::new());
            let mut queue = Queue { stream, gpu, grid, states, workspace, statuses, explanations };
            CALLING.set(true);
            let outcome = as_kernel(&name, || function(&mut queue, &views));
            CALLING.set(false);
            let (explanations, outgrown) = (queue.explanations, queue.workspace.end_call());
            *returned.lock() = Some(Returned { outcome, explanations, outgrown });
        };
        Ok((receipt, Box::new(call)))
    }

    pub fn progress(&self) -> Progress {
        match &*self.returned.lock() {
            None => Progress::Calling,
            Some(it) if it.explanations.is_empty() && it.outgrown.is_empty() => Progress::Known,
            Some(_) => Progress::Running,
        }
    }

    /// The first failure of the call, if it was made.
    ///
    /// # Safety
    ///
    /// Its work has ended, or its progress is [`Progress::Known`].
    pub unsafe fn read(mut self, kernel: &str, slabs: &mut Slabs) -> Result<()> {
        let returned = self.returned.lock().take();
        let outcome = returned.map_or(Ok(()), |Returned { outcome, explanations, .. }| {
            // SAFETY: the caller's promise. Work that is still queued was given no status.
            let statuses: &[i32] = bytemuck::cast_slice(unsafe { self.statuses.bytes() });
            explanations.into_iter().zip(statuses).fold(outcome, |outcome, (explain, &status)| {
                let is_cause = outcome.is_ok() && status != 0;
                // Even dropping it runs the user's code.
                let judge = move || if is_cause { Err(explain(status)) } else { Ok(()) };
                outcome.and(as_kernel(kernel, judge))
            })
        });
        slabs.give_back(self.statuses);
        outcome
    }
}

/// Runs the user's code, and names the kernel in its error or its panic.
fn as_kernel(name: &str, code: impl FnOnce() -> Result<()>) -> Result<()> {
    catch_unwind(AssertUnwindSafe(|| code().map_err(|error| error.inside(name))))
        .unwrap_or_else(|panic| Err(Error::panicked(&format!("kernel `{name}`"), panic)))
}
