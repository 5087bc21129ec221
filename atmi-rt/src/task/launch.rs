//! The builder of one launch.

use super::control::deferred::Deferred;
use super::kernel::call::{Binding, Call};
use super::outcome::event::{Dependency, Event};
use super::outcome::handle::{Output, Task};
use super::record::Draft;
use super::record::extras::Extras;
use super::record::stored::{Erased, Stored};
use super::submit::grid::Request;
use super::submit::{self, Manner, Settings};
use crate::error::{Error, Result};
use crate::gpu::placement::launcher;
use crate::place::Place;
use crate::ranks::{self, Caller, Site};
use crate::runtime::Runtime;
use crate::sched::wait::frame::Frame;
use atmi_kernel::Dims;
use std::any::TypeId;
use std::borrow::Cow;
use std::marker::PhantomData;
use std::panic::Location;

/// A task that has its arguments and has not been launched. A kernel's `task` function makes one.
#[must_use = "nothing runs until `launch` is called"]
pub struct Launch<'a, C, B> {
    call: C,
    bindings: B,
    settings: Settings,
    buffers: PhantomData<Binding<'a>>,
}

impl<'a, C: Call, B: AsRef<[Binding<'a>]>> Launch<'a, C, B> {
    #[inline(always)]
    pub(crate) fn new(call: C, bindings: B) -> Self {
        Launch { call, bindings, settings: Settings::default(), buffers: PhantomData }
    }

    #[inline]
    pub(crate) fn with(mut self, change: impl FnOnce(&mut Extras)) -> Self {
        change(&mut self.settings.rest().1);
        self
    }

    #[inline]
    pub(crate) fn asking(mut self, change: impl FnOnce(&mut Request)) -> Self {
        change(&mut self.settings.rest().0);
        self
    }

    #[inline(always)]
    pub(crate) fn bindings(&self) -> &[Binding<'a>] {
        self.bindings.as_ref()
    }

    pub(crate) fn kernel(&self) -> &super::kernel::Kernel {
        self.call.kernel()
    }

    pub(crate) fn into_parts(self) -> (C, B, Settings) {
        (self.call, self.bindings, self.settings)
    }

    /// Says where it runs. [`Place::Any`] leaves that to its group, and then to the runtime.
    #[inline(always)]
    pub fn on(mut self, place: Place) -> Self {
        self.settings.place = place;
        self
    }

    /// Runs it on this rank of a cluster, and on no other. Without a cluster there is only rank 0.
    pub fn on_rank(self, rank: usize) -> Self {
        self.asking(|request| request.rank = Some(rank))
    }

    /// Starts it only after a task, an event or all that a group holds so far. If that fails, so
    /// does this.
    pub fn after(mut self, earlier: &(impl Dependency + ?Sized)) -> Self {
        if let Some(only) = earlier.only_event() {
            self.settings.follow(only.clone());
            return self;
        }
        let mut events = Vec::new();
        earlier.add_events(&mut events);
        self.with(|extras| extras.after.extend(events))
    }

    /// Sets the work-items along one to three axes, in place of the attribute's.
    pub fn grid(self, size: impl Into<Dims>) -> Self {
        self.asking(|request| (request.size, request.declared) = (Some(size.into()), false))
    }

    /// Sets the global id of the first work-item.
    pub fn offset(self, offset: impl Into<Dims>) -> Self {
        self.asking(|request| request.offset = Some(offset.into()))
    }

    /// Sets the work-items of a work-group. The default has up to 256.
    pub fn group(self, size: impl Into<Dims>) -> Self {
        self.asking(|request| request.group = Some(size.into()))
    }

    /// Gives each work-group on a GPU local memory besides what its code declares.
    pub fn local_bytes(self, bytes: usize) -> Self {
        self.with(|extras| extras.local_bytes = bytes)
    }

    /// Gives its `#[scratch]` parameter so many bytes, up to 4 GiB, in place of the buffer of the
    /// runtime's hooks. On a GPU they are device memory, with any contents.
    pub fn workspace(self, bytes: usize) -> Self {
        let Ok(bytes) = bytes.try_into() else {
            let error = self
                .call
                .kernel()
                .refusal(format_args!("a workspace of {bytes} bytes is over 4 GiB; pass a buffer"));
            return self.refuse(error);
        };
        self.with(|extras| extras.workspace = Some(bytes))
    }

    /// Only the first call counts, which is the stub's.
    #[doc(hidden)]
    pub fn group_needs(self, needs: atmi_kernel::GroupNeeds) -> Self {
        self.asking(|request| _ = request.needs.get_or_insert(needs))
    }

    /// Among ready tasks, higher priorities start first. The default is 0.
    #[inline(always)]
    pub fn priority(mut self, priority: i32) -> Self {
        self.settings.priority = priority;
        self
    }

    /// Runs it on the CPU, on these cores only. They are numbered as in [`Machine::cores`].
    ///
    /// [`Machine::cores`]: crate::Machine::cores
    pub fn on_cores(self, cores: impl IntoIterator<Item = usize>) -> Self {
        self.on(Place::Cpu).with(|extras| extras.cores = Some(cores.into_iter().collect()))
    }

    /// Picks one implementation: `"cpu"` for the body, the name in a `gpu = "name"`, that of a host
    /// function, or an id of an [`AssembledKernel`](crate::AssembledKernel).
    pub fn using(self, implementation: impl Into<Cow<'static, str>>) -> Self {
        self.asking(|request| request.using = Some(implementation.into()))
    }

    /// Keeps its [`TaskTimes`](crate::TaskTimes).
    pub fn timed(self) -> Self {
        self.with(|extras| extras.timed = true)
    }

    #[doc(hidden)]
    pub fn declared_grid(self, size: impl Into<Dims>) -> Self {
        self.asking(|request| (request.size, request.declared) = (Some(size.into()), true))
    }

    /// Makes the launch fail.
    #[doc(hidden)]
    #[cold]
    pub fn refuse(mut self, error: Error) -> Self {
        self.settings.refuse(error);
        self
    }

    /// Launches it. It runs once the earlier tasks that it conflicts with are done.
    ///
    /// This never runs a body. It blocks only if the caller is tens of thousands of tasks ahead.
    #[inline(always)]
    #[track_caller]
    pub fn launch(self, runtime: &Runtime) -> Result<Task<C::Output>> {
        // The constants keep what a kernel cannot reach from being compiled for it.
        if const { !Stored::<C>::VTABLE.traits.are_plain() } {
            return self.submit(runtime, Manner::Blocking, Some(Location::caller()));
        }
        let (kernel, engine) = (self.call.kernel(), &*runtime.engine);
        let is_plain = self.settings.are_plain()
            && runtime.is_plain
            && !Frame::is_inside_any()
            && if C::MAY_HAVE_GPU {
                self.settings.keep_on_cpu(kernel, engine)
                    || self.settings.place == Place::Any
                        && kernel.has_cpu
                        && launcher::is_plain(engine, kernel, self.bindings.as_ref())
            } else {
                !matches!(self.settings.place, Place::Gpu(_))
            };
        if !is_plain {
            return self.submit(runtime, Manner::Blocking, Some(Location::caller()));
        }
        // They are empty, which the compiler does not see.
        std::mem::forget(self.settings);
        let bindings = self.bindings.as_ref();
        submit::check_bindings(engine, kernel, bindings)?;
        let output = Output::new();
        let mut stored = Stored::new(self.call, output.clone());
        let draft = Draft { payload: stored.erase(), extras: None, chore: false };
        Ok(Task::new(submit::plain(engine, draft, bindings)?, output))
    }

    /// Like [`launch`](Self::launch), but waits for room without blocking the thread.
    pub async fn launch_async(self, runtime: &Runtime) -> Result<Task<C::Output>> {
        runtime.room().await;
        self.submit(runtime, Manner::NeverBlocking, None)
    }

    /// Gives it its place in the order of tasks now, but starts it only when it is activated.
    #[track_caller]
    pub fn defer(self, runtime: &Runtime) -> Result<Deferred<C::Output>> {
        self.submit(runtime, Manner::Deferred, Some(Location::caller())).map(Deferred::new)
    }

    #[inline(never)]
    pub(crate) fn submit(
        self,
        runtime: &Runtime,
        manner: Manner,
        site: Site,
    ) -> Result<Task<C::Output>> {
        let Launch { call, bindings, settings, .. } = self;
        let output = Output::new();
        let mut stored = Stored::new(call, output.clone());
        let has_result = TypeId::of::<C::Output>() != TypeId::of::<()>();
        let how = (manner, Caller { site, has_result });
        Ok(Task::new(dispatch(runtime, stored.erase(), bindings.as_ref(), settings, how)?, output))
    }
}

fn dispatch(
    runtime: &Runtime,
    payload: Erased<'_>,
    bindings: &[Binding<'_>],
    settings: Settings,
    (manner, caller): (Manner, Caller),
) -> Result<Event> {
    match runtime.engine.link {
        None => submit::launch(runtime, payload, bindings, settings, manner),
        Some(_) => ranks::launch(runtime, payload, bindings, settings, (manner, caller)),
    }
}
