//! The one error type.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

type Source = Box<dyn std::error::Error + Send + Sync>;

/// What kind of thing went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, bytemuck::Contiguous)]
#[repr(u8)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A setting of the builder, or an `ATMI_*` variable, is wrong.
    Setting,
    /// A call was refused because of its arguments. Nothing was launched.
    Invalid,
    /// A body panicked.
    Panicked,
    /// A `fallible` body, or a promise, gave an error. See [`Error::downcast_ref`].
    Failed,
    /// A GPU and the CPU gave different results. See [`Builder::verify`](crate::Builder::verify).
    Mismatch,
    /// A task was cancelled before it started.
    Cancelled,
    /// A wait could never have ended.
    Deadlock,
    /// An allocation did not fit, or the runtime reached one of its limits.
    OutOfMemory,
    /// A GPU is absent, or cannot run the kernel.
    Device,
    /// A fault ended all work on a GPU.
    DeviceLost,
    /// The operating system refused something.
    System,
    /// The ranks of a cluster have taken different steps, or one of them cannot go on.
    Diverged,
}

/// Why a call or a task failed. A task that fails because of another has that one's error.
#[derive(Clone)]
pub struct Error(Arc<Cause>);

struct Cause {
    kind: ErrorKind,
    message: String,
    /// Takes its place, once more is known.
    amended: OnceLock<String>,
    source: Option<Source>,
    rank: Option<usize>,
    /// Whether a wait or a read has returned it.
    seen: AtomicBool,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self::caused(kind, message.into(), None)
    }

    fn caused(kind: ErrorKind, message: String, source: Option<Source>) -> Self {
        let seen = AtomicBool::new(kind == ErrorKind::Cancelled);
        Error(Arc::new(Cause { kind, message, amended: OnceLock::new(), source, rank: None, seen }))
    }

    /// An error of kind [`ErrorKind::Invalid`], with which a library refuses a call.
    #[cold]
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    #[cold]
    pub(crate) fn failed(what: &str, source: Source) -> Self {
        Self::caused(ErrorKind::Failed, format!("{what} failed: {source}"), Some(source))
    }

    #[cold]
    pub(crate) fn panicked(what: &str, payload: Box<dyn Any + Send>) -> Self {
        let text = payload.downcast_ref::<&str>().copied();
        let text = text.or_else(|| payload.downcast_ref::<String>().map(String::as_str));
        let message = format!("{what} panicked: {}", text.unwrap_or("(not a string)"));
        contain(|| drop(payload));
        Self::new(ErrorKind::Panicked, message)
    }

    /// Names the kernel in an error that its body has just returned.
    #[cold]
    pub(crate) fn inside(mut self, kernel: &str) -> Self {
        if let Some(cause) = Arc::get_mut(&mut self.0)
            && let Some(source) = &cause.source
        {
            contain(|| cause.message = format!("kernel `{kernel}` failed: {source}"));
        }
        self
    }

    /// Gives it a better message, wherever it has got to.
    pub(crate) fn amend(&self, message: String) {
        _ = self.0.amended.set(message);
    }

    fn message(&self) -> &str {
        self.0.amended.get().unwrap_or(&self.0.message)
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The rank of a cluster on which it went wrong, if that is not this one.
    pub fn rank(&self) -> Option<usize> {
        self.0.rank
    }

    pub(crate) fn met_on(mut self, rank: usize) -> Self {
        Arc::get_mut(&mut self.0).expect("it is new").rank = Some(rank);
        self
    }

    /// The error that a `fallible` body or a promise gave, if it is an `E`.
    pub fn downcast_ref<E: std::error::Error + 'static>(&self) -> Option<&E> {
        self.0.source.as_ref()?.downcast_ref()
    }

    /// Notes that the user is about to get it.
    pub(crate) fn seen(self) -> Self {
        self.0.seen.store(true, Relaxed);
        self
    }

    /// Notes that it has only been passed on, from a child to its parent.
    pub(crate) fn unseen(self) -> Self {
        self.0.seen.store(self.0.kind == ErrorKind::Cancelled, Relaxed);
        self
    }

    pub(crate) fn is_seen(&self) -> bool {
        self.0.seen.load(Relaxed)
    }

    pub(crate) fn same(&self, other: &Error) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.0.kind == other.0.kind && self.message() == other.message()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

/// The same as `Display`, because `main` and `unwrap` print this one.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

impl Drop for Cause {
    fn drop(&mut self) {
        // The last owner may be a worker.
        if let Some(source) = self.source.take() {
            contain(|| drop(source));
        }
    }
}

/// Runs user code whose panic has nobody to go to. The panic hook has already printed it.
pub(crate) fn contain(action: impl FnOnce()) {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(action)) {
        // Dropping it could panic again.
        catch_unwind(AssertUnwindSafe(|| drop(payload))).unwrap_or_else(std::mem::forget);
    }
}

/// Prints a line for the user. A standard error that is closed or full must not stop a thread of
/// the runtime's.
pub(crate) fn warn(message: impl fmt::Display) {
    contain(|| eprintln!("atmi: {message}"));
}

/// Runs a wait for threads that use this one's stack. Unwinding would free that under them.
pub(crate) fn without_unwinding<R>(wait: impl FnOnce() -> R) -> R {
    let fatal = scopeguard::guard((), |()| std::process::abort());
    let result = wait();
    scopeguard::ScopeGuard::into_inner(fatal);
    result
}

/// The first causes that nobody has seen yet.
#[derive(Default)]
pub(crate) struct Unseen(Vec<Error>);

impl Unseen {
    /// A program that never looks must not grow without bound.
    const MOST: usize = 64;

    /// Returns the errors that it let go of, to be dropped outside any lock.
    pub fn add(&mut self, error: &Error) -> Vec<Error> {
        let seen = self.0.extract_if(.., |old| old.is_seen()).collect();
        if !error.is_seen() && self.0.len() < Self::MOST && !self.0.iter().any(|e| e.same(error)) {
            self.0.push(error.clone());
        }
        seen
    }

    pub fn first(&self) -> Option<Error> {
        self.0.iter().find(|error| !error.is_seen()).cloned()
    }

    /// The oldest one. The rest are kept for later calls.
    pub fn take(&mut self) -> Option<Error> {
        let first = self.0.iter().position(|error| !error.is_seen())?;
        Some(self.0.remove(first).seen())
    }
}
