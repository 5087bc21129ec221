//! Which buffers have memory on a GPU, and making room for more.

use super::Gpu;
use super::place::is_in_place;
use crate::data::replicas::Replicas;
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::task::run::Job;
use crate::units::Bytes;
use atmi_device::DeviceError;
use std::sync::{Arc, Weak};

#[derive(Default)]
pub struct Residents(Vec<Weak<Replicas>>);

/// The buffers of a task that need memory on a GPU, and their sizes. They may repeat.
fn needs<'a>(
    engine: &'a Engine,
    gpu: &'a Gpu,
    job: &'a Job<'_>,
) -> impl Iterator<Item = (&'a Arc<Replicas>, usize)> {
    let used = job
        .record
        .operands()
        .iter()
        .filter(|operand| operand.len() > 0)
        .map(|operand| operand.storage());
    used.filter(|storage| !is_in_place(engine, storage, gpu))
        .filter_map(|storage| Some((storage.replicas()?, storage.bytes(0..storage.len).end)))
        .filter(|&(_, bytes)| bytes > 0)
}

impl Residents {
    /// Gives all of a task's buffers memory. False if that must wait until the GPU is `idle`,
    /// since only then are others evicted.
    pub fn reserve(
        &mut self,
        engine: &Engine,
        gpu: &Gpu,
        job: &Job<'_>,
        idle: bool,
    ) -> Result<bool> {
        self.reserve_the_rest(engine, gpu, job, idle).or_else(|error| {
            let fits = total(engine, gpu, job) <= gpu.device.info().memory;
            if !(idle && fits && error.kind() == ErrorKind::OutOfMemory) {
                return Err(error);
            }
            // Its own blocks may be larger than it needs, having come from the pool.
            needs(engine, gpu, job).try_for_each(|(own, _)| own.lock().evict(engine, gpu.index))?;
            gpu.trim();
            self.reserve_the_rest(engine, gpu, job, idle)
        })
    }

    fn reserve_the_rest(
        &mut self,
        engine: &Engine,
        gpu: &Gpu,
        job: &Job<'_>,
        idle: bool,
    ) -> Result<bool> {
        let mut victims = None;
        for (replicas, bytes) in needs(engine, gpu, job) {
            if replicas.lock().address_on(gpu.index).is_some() {
                continue;
            }
            if total(engine, gpu, job) > gpu.device.info().memory {
                return Err(too_large(engine, gpu, job));
            }
            let block = loop {
                match gpu.allocate(bytes) {
                    Ok(block) => break block,
                    Err(DeviceError::OutOfMemory) if !idle => return Ok(false),
                    Err(DeviceError::OutOfMemory) => {
                        let victim =
                            victims.get_or_insert_with(|| self.victims(engine, gpu, job)).pop();
                        victim
                            .ok_or_else(|| too_large(engine, gpu, job))?
                            .lock()
                            .evict(engine, gpu.index)?;
                    }
                    Err(error) => return Err(gpu.error(error)),
                }
            };
            if self.0.len() == self.0.capacity() {
                self.tidy(gpu);
                self.0.reserve(self.0.len());
            }
            replicas.settle_on(engine, gpu.index, block);
            self.0.push(Arc::downgrade(replicas));
        }
        Ok(true)
    }

    fn tidy(&mut self, gpu: &Gpu) {
        self.0.retain(|weak| {
            weak.upgrade().is_some_and(|r| r.lock().address_on(gpu.index).is_some())
        });
        self.0.sort_unstable_by_key(Weak::as_ptr);
        self.0.dedup_by_key(|weak| weak.as_ptr());
    }

    /// The buffers that the task does not use, the least recently used last.
    fn victims(&mut self, engine: &Engine, gpu: &Gpu, job: &Job<'_>) -> Vec<Arc<Replicas>> {
        // One that is being freed counts, since waiting for its lock waits for its memory.
        let unneeded = |victim: &Arc<Replicas>| {
            needs(engine, gpu, job).all(|(own, _)| !Arc::ptr_eq(own, victim))
        };
        let mut victims: Vec<_> =
            self.0.iter().filter_map(Weak::upgrade).filter(unneeded).collect();
        victims
            .sort_by_cached_key(|victim| std::cmp::Reverse(victim.lock().last_used_on(gpu.index)));
        self.tidy(gpu);
        // A last try, for memory that was freed meanwhile.
        victims.insert(0, Arc::new(Replicas::new(std::ptr::null_mut(), 0, false)));
        victims
    }
}

/// The bytes of the whole buffers that a task uses.
pub fn total(engine: &Engine, gpu: &Gpu, job: &Job<'_>) -> u64 {
    let mut buffers: Vec<_> =
        needs(engine, gpu, job).map(|(replicas, bytes)| (Arc::as_ptr(replicas), bytes)).collect();
    buffers.sort_unstable();
    buffers.dedup();
    buffers.iter().map(|&(_, bytes)| bytes as u64).sum()
}

pub fn too_large(engine: &Engine, gpu: &Gpu, job: &Job<'_>) -> Error {
    let (needed, memory) = (total(engine, gpu, job), gpu.device.info().memory);
    let message = format!(
        "`{}` needs {needed} bytes ({}) for its buffers on {gpu}, which has {memory} bytes ({}){}; \
         use smaller buffers, or run it on the CPU",
        job.kernel().name,
        Bytes(needed),
        Bytes(memory),
        if needed <= memory { " and could not free enough of them" } else { "" }
    );
    Error::new(ErrorKind::OutOfMemory, message)
}
