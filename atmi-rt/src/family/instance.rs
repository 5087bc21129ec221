//! Turning a cut and the arguments into a task.

use super::Device;
use super::alternatives::Alternative;
use super::choose::{self, Question};
use super::definition::Family;
use crate::error::Result;
use crate::gpu::placement::launcher;
use crate::place::Place;
use crate::runtime::Runtime;
use crate::task::control::deferred::Deferred;
use crate::task::kernel::call::{Binding, Call};
use crate::task::kernel::{Kernel, OnGpu};
use crate::task::launch::Launch;
use crate::task::outcome::event::Event;
use crate::task::outcome::handle::Task;
use crate::task::submit::Manner;
use parking_lot::Mutex;
use std::any::TypeId;
use std::sync::Arc;

/// What the caller of a family has asked for, whichever instance runs.
#[derive(Default)]
pub struct Options {
    pub after: Vec<Event>,
    pub priority: i32,
    pub timed: bool,
    /// If it is deferred, the tasks that pack for it. They are too, or `wait_all` could wait for one
    /// behind a deferred writer.
    pub deferred: Option<Arc<Mutex<Vec<Deferred<()>>>>>,
    /// It may run anywhere, but has had to be given a device at the launch.
    pub may_fall_back: bool,
}

impl Options {
    #[inline(always)]
    pub fn launch<'a, C: Call<Output = ()>, B: AsRef<[Binding<'a>]>>(
        &self,
        runtime: &Runtime,
        mut task: Launch<'a, C, B>,
    ) -> Result<Launched> {
        if self.priority != 0 {
            task = task.priority(self.priority);
        }
        if self.timed || !self.after.is_empty() {
            task = task.after(&self.after).with(|extras| extras.timed |= self.timed);
        }
        if self.may_fall_back {
            task = task.with(|extras| extras.may_fall_back = true);
        }
        match self.deferred.is_some() {
            true => task.submit(runtime, Manner::Deferred, None).map(Launched),
            false => task.launch(runtime).map(Launched),
        }
    }
}

/// A launch that may run anywhere, and is collecting a task for each kind of device.
pub struct Gather<'a> {
    /// What placement knows it by.
    pub family: &'a Kernel,
    pub next: &'a mut Next<'a>,
}

/// Takes one device's task, with its buffers, and goes on to the next device.
type Next<'a> = dyn FnMut(Alternative, &[Binding<'_>]) -> Result<Launched> + 'a;

/// What [`Family::instance`] gives its task to.
pub struct Instance<'a> {
    pub(super) runtime: &'a Runtime,
    pub(super) family: TypeId,
    pub(super) place: Place,
    pub(super) code: Option<Arc<Kernel>>,
    pub(super) options: &'a Options,
    /// Set if the task is one of several that the launch may come to.
    pub(super) gather: Option<Gather<'a>>,
}

/// Shows that [`Instance::launch`] was called.
pub struct Launched(Task<()>);

impl Launched {
    #[inline]
    pub(super) fn task(self) -> Task<()> {
        self.0
    }
}

impl<'a> Instance<'a> {
    /// The device that it is for.
    #[inline]
    pub fn device(&self) -> Device<'a> {
        Device::at(&self.runtime.engine, self.place)
    }

    /// For making buffers.
    pub fn runtime(&self) -> &'a Runtime {
        self.runtime
    }

    /// Launches the task of any kernel on this device, as the family's caller has asked.
    #[inline(always)]
    pub fn launch<'t, C: Call<Output = ()>, B: AsRef<[Binding<'t>]>>(
        self,
        task: Launch<'t, C, B>,
    ) -> Result<Launched> {
        let mut task = task.on(self.place);
        if let Some(code) = self.code {
            task = with_code(task, code);
        }
        let Instance { runtime, place, options, gather, .. } = self;
        // Where placement has settled on the CPU, the other devices need no task. Ranks would
        // settle at different launches, and so take different steps.
        let is_settled = |gather: &Gather<'_>| {
            place == Place::Cpu
                && runtime.engine.link.is_none()
                && launcher::is_plain(&runtime.engine, gather.family, task.bindings())
        };
        match gather.filter(|gather| !is_settled(gather)) {
            None => options.launch(runtime, task),
            Some(gather) => gather.add(runtime, task),
        }
    }
}

/// Replaces the task's GPU code.
#[inline(never)]
fn with_code<'t, C: Call, B: AsRef<[Binding<'t>]>>(
    task: Launch<'t, C, B>,
    code: Arc<Kernel>,
) -> Launch<'t, C, B> {
    let kernel = task.kernel();
    if let OnGpu::Embedded(codes) = kernel.on_gpu
        && codes.iter().any(|code| !code.constants.is_empty())
    {
        let error = kernel.refusal("a family's source cannot take its `#[constant]`; pass a value");
        return task.refuse(error);
    }
    task.asking(|request| request.using = None).with(|extras| extras.kernel = Some(code))
}

impl Gather<'_> {
    #[inline(never)]
    fn add<'t, C: Call<Output = ()>, B: AsRef<[Binding<'t>]>>(
        self,
        runtime: &Runtime,
        task: Launch<'t, C, B>,
    ) -> Result<Launched> {
        let (call, bindings, settings) = task.into_parts();
        let bindings = bindings.as_ref();
        (self.next)(Alternative::new(runtime, call, bindings, settings)?, bindings)
    }
}

/// Launches the instance for one place.
#[inline(always)]
pub fn launch_at<F: Family>(
    runtime: &Runtime,
    question @ (shape, place, _): Question<F>,
    arguments: &F::Arguments<'_>,
    options: &Options,
) -> Result<Launched> {
    let (engine, pick) = (&*runtime.engine, choose::pick::<F>(&runtime.engine, question)?);
    pick.note::<F>(engine, shape);
    let (family, code, gather) = (TypeId::of::<F>(), pick.code::<F>(engine, shape)?, None);
    F::instance(pick.cut, arguments, Instance { runtime, family, place, code, options, gather })
}
