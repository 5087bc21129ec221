//! Lending a buffer's device memory to another library's stream.
//!
//! An export is two tasks with no other between them. The first brings the elements and marks its
//! queue, which the stream then follows. The second is held back as a guard is. Once the export is
//! dropped, it makes its queue follow the stream, and later tasks are queued behind it as usual. If
//! the export was refused, it is cancelled instead.

use super::bridge::{Bridge, Point, nvidia};
use crate::data::buffer::guard::{hold_here, release_here};
use crate::data::buffer::{Buffer, RawView};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::gpu::Gpu;
use crate::place::Place;
use crate::runtime::Runtime;
use crate::sched::Id;
use crate::sched::log::Locked;
use crate::sched::wait::holds::{Hold, this_thread};
use crate::task::kernel::builtin::when_done;
use crate::task::kernel::call::{Binding, Each, Mode};
use crate::task::kernel::{GpuCode, Kernel};
use crate::task::outcome::event::Event;
use crate::task::outcome::handle::{Output, Task};
use crate::task::record::Draft;
use crate::task::record::extras::Extras;
use crate::task::record::stored::Stored;
use crate::task::submit;
use atmi_device::Address;
use bytemuck::Pod;
use parking_lot::Mutex;
use std::ffi::c_void;
use std::marker::PhantomData;
use std::sync::Arc;

static CUDA: [GpuCode; 1] = [GpuCode::host("cuda", |_| Ok(()))];
pub(super) static EXPORT: Kernel = Kernel::new("export", &["self"], false, &CUDA);
pub(super) static RETURN: Kernel = Kernel::new("end of export", &["self"], false, &CUDA);

/// The end of the other library's work, and the memory that it used.
type Returned = Option<Result<(Point, Address)>>;

/// A buffer's elements on a GPU, for another library's stream to read.
///
/// Tasks that write them follow the work that the stream has when this is dropped.
pub struct Export<T> {
    view: RawView,
    gpu: usize,
    stream: *mut c_void,
    /// None until the stream has been given the elements.
    address: Option<Address>,
    /// The second task, which this owns.
    end: Id,
    returned: Arc<Mutex<Returned>>,
    elements: PhantomData<*mut T>,
}

/// The same, for reading and writing. All later tasks that use the elements follow that work.
pub struct ExportMut<T>(Export<T>);

impl<T: Pod + Send + Sync> Buffer<T> {
    /// Lends the elements to the work that another library queues on `stream`, with no copy if
    /// they are on that NVIDIA GPU.
    ///
    /// This waits until the tasks that write them are queued there, and the stream waits for the
    /// rest. The memory stays in place until the export is dropped and that work has ended.
    ///
    /// # Errors
    ///
    /// If that is no NVIDIA GPU, if it has no room, if one of those tasks has failed, or if the
    /// stream is being captured into a graph.
    ///
    /// # Safety
    ///
    /// `stream` is a `CUstream` of that GPU's primary context, or null for the default one. It is
    /// live until the export is dropped, and is not being captured then.
    pub unsafe fn export(&self, gpu: usize, stream: *mut c_void) -> Result<Export<T>> {
        // SAFETY: the caller's promise.
        unsafe { Export::new(self.raw(), Mode::Read, gpu, stream) }
    }

    /// Like [`export`](Self::export), but also follows readers, and lets the stream write.
    ///
    /// # Safety
    ///
    /// As for `export`.
    pub unsafe fn export_mut(&self, gpu: usize, stream: *mut c_void) -> Result<ExportMut<T>> {
        // SAFETY: the caller's promise.
        unsafe { Export::new(self.raw(), Mode::Update, gpu, stream) }.map(ExportMut)
    }
}

impl<T> Export<T> {
    /// # Safety
    ///
    /// As for [`Buffer::export`].
    unsafe fn new(view: &RawView, mode: Mode, index: usize, stream: *mut c_void) -> Result<Self> {
        let engine = &view.storage().engine;
        let (gpu, _) = nvidia(engine, "export", index)?;
        if view.storage().mark.is_some() {
            return Err(Error::invalid("a distributed buffer cannot be exported; use a kernel"));
        }
        crate::replay::tape::check_guard(view)?;
        engine.executor()?;

        let (promise, given) = Runtime::unowned(engine).promise()?;
        let start = Bridge::new(&EXPORT, move |queue, memory| {
            // SAFETY: a queue's stream is live during the call.
            let ready = unsafe { Point::on(queue.gpu, queue.stream()) }?;
            promise.complete((ready, memory.as_ptr().addr() as Address));
            Ok(())
        });
        let returned = Arc::<Mutex<Returned>>::default();
        let end = taking_back(returned.clone(), if mode.writes() { view.size() } else { 0 });
        let (start, end) =
            launch_pair(engine, gpu, Binding { view, mode, each: Each::No }, [start, end])?;
        let (view, address) = (view.clone(), None);
        let mut export =
            Export { view, gpu: index, stream, address, end, returned, elements: PhantomData };

        // The link shows the search for deadlocks what this wait needs.
        let (holds, link) = (&engine.pool.holds, (given.id, start.id));
        holds.link(link.0, link.1);
        let given = given.wait();
        holds.unlink(link.0, link.1);
        let (ready, address) = match given {
            // The first task has dropped the promise, and knows why.
            Err(error) if error.kind() == ErrorKind::Cancelled => {
                return start.wait().and(Err(error));
            }
            given => given?,
        };
        // SAFETY: the caller's promise.
        unsafe { ready.precede(gpu, stream) }?;
        hold_here(&engine.pool, end);
        export.address = Some(address);
        Ok(export)
    }

    /// The device pointer to the first element. Cast it to `u64` for a `CUdeviceptr`.
    pub fn as_ptr(&self) -> *const T {
        std::ptr::with_exposed_provenance(self.address.unwrap_or_default() as usize)
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.view.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// The second task, for an export that may have written so many bytes.
fn taking_back(returned: Arc<Mutex<Returned>>, written: usize) -> Bridge {
    Bridge::new(&RETURN, move |queue, memory| {
        let Some((done, lent)) = returned.lock().take().transpose()? else { return Ok(()) };
        let (gpu, stream, current) = (queue.gpu, queue.stream(), memory.as_ptr().addr() as Address);
        // SAFETY: a queue's stream is live during the call.
        unsafe { done.precede(gpu, stream) }?;
        if written == 0 || current == lent {
            return Ok(());
        }
        // Meanwhile, the GPU has made room for a larger part of the buffer, and tasks go there.
        let interop = gpu.device.interop().expect("it is NVIDIA's");
        // SAFETY: the lent copy stays until this task is done, and the task writes the other.
        unsafe { interop.copy_on(stream.addr(), current, lent, written) }
            .map_err(|it| gpu.error(it))
    })
}

/// Starts the first task, and gives it with the id of the second, which the caller then owns.
fn launch_pair(
    engine: &Arc<Engine>,
    gpu: &Gpu,
    binding: Binding<'_>,
    [start, end]: [Bridge; 2],
) -> Result<(Task<()>, Id)> {
    let append = |locked: &mut Locked<'_>, task: Bridge, output: Output<()>| -> Event {
        let (place, root) = (Place::Gpu(gpu.index), submit::descend(engine, locked));
        let (mut stored, mut extras) =
            (Stored::new(task, output), Extras { place, root, ..Default::default() });
        let roaming = submit::order(engine, locked, [binding]);
        let draft = Draft { payload: stored.erase(), extras: Some(&mut extras), chore: false };
        submit::append(locked, draft, &[binding], roaming, true)
    };
    let (pool, storage, output) = (&engine.pool, binding.view.storage(), Output::new());
    let mut locked = submit::open(engine)?;
    // SAFETY: the launch lock is held.
    unsafe { storage.roam() };
    let start = append(&mut locked, start, output.clone());
    let hold = Hold::Guard { write: binding.mode.writes(), thread: Some(this_thread()) };
    pool.holds.insert(locked.next, hold);
    locked.edges.push(start.id);
    let end = append(&mut locked, end, Output::new()).id;
    pool.publish(locked, end, true);

    let replicas = storage.replicas().expect("it roams").clone();
    replicas.lock().lend(storage.bytes(binding.view.range()).into(), end);
    when_done(engine, end, move |_| replicas.lock().take_back(end));
    // SAFETY: a held task belongs to its launcher.
    submit::start(engine, unsafe { pool.log.slots.owned(start.id) });
    Ok((Task::new(start, output), end))
}

impl<T> Drop for Export<T> {
    fn drop(&mut self) {
        let engine = &self.view.storage().engine;
        let (pool, gpu) = (&engine.pool, &engine.gpus[self.gpu]);
        // SAFETY: the promise that `new` was given.
        let done = self.address.map(|lent| Ok((unsafe { Point::on(gpu, self.stream) }?, lent)));
        if done.is_none() {
            pool.log.slots.cancel(self.end);
        }
        release_here(pool, self.end);
        pool.holds.remove(self.end);
        // A shutdown, which looks under this lock, now either waits for the task or is over.
        drop(pool.log.lock());
        *self.returned.lock() = done.filter(|_| !engine.is_closed());
        // SAFETY: this owns the task.
        submit::start(engine, unsafe { pool.log.slots.owned(self.end) });
    }
}

impl<T> ExportMut<T> {
    /// The device pointer to the first element, for writing.
    pub fn as_mut_ptr(&self) -> *mut T {
        self.0.as_ptr().cast_mut()
    }
}

impl<T> std::ops::Deref for ExportMut<T> {
    type Target = Export<T>;

    fn deref(&self) -> &Export<T> {
        &self.0
    }
}
