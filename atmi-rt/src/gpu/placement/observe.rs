//! What a task tells the model: its size, its loop, and the copies that it would need.

use super::choose::may_use_cpu;
use super::launcher::weight;
use super::model::{Advice, Arrival, Key, Model, Nature, Side, class};
use super::split::SHORTEST;
use super::ways;
use crate::gpu::executor::desk::Desk;
use crate::task::kernel::OnGpu;
use crate::task::record::Operand;
use crate::task::run::Job;

/// Only for a larger view does it matter which kernel of a loop used it last.
const LARGE: usize = 64 << 10;
/// The bytes that keep one compute unit busy.
const UNIT_BYTES: f32 = 32_768.0;

/// A launch's kernel and size.
#[derive(Clone, Copy)]
pub struct Sketch {
    pub class: u64,
    pub weight: u64,
    pub bytes: usize,
    pub key: Key,
}

pub fn bytes_of(operand: &Operand) -> usize {
    operand.len() * operand.storage().element.size()
}

/// Whether a free task will all but surely go to the only GPU, so that its data can be sent ahead.
pub fn is_expected_on_gpu(model: &mut Model, job: &Job<'_>) -> bool {
    let ([gpu], Some(extras)) = (&job.engine().gpus[..], job.extras.as_deref()) else {
        return false;
    };
    let bytes = ways::bytes_of(job);
    let weight = weight(bytes, extras.grid.as_ref());
    let Some(key) = model.known_key(class(job.kernel().serial(), weight), weight) else {
        return false;
    };
    let advice = model.advise(key, gpu.idle_copy_time(bytes), may_use_cpu(job));
    let may_be_shared =
        advice.may_spill() || extras.cut.is_some() && advice.time(Side::Gpu) >= SHORTEST;
    (advice.home, advice.side) == (Side::Gpu, Side::Gpu) && advice.is_fair && !may_be_shared
}

impl Desk<'_> {
    /// A part counts as a share of the launch that it was cut from.
    #[inline]
    pub fn sketch(&mut self, job: &Job<'_>) -> Sketch {
        let (engine, extras) = (self.engine, job.extras.as_deref().expect("it is being placed"));
        let bytes = ways::bytes_of(job);
        let (weight, share) = match extras.part() {
            Some(part) => (part.whole_weight, part.share),
            None => (weight(bytes, extras.grid.as_ref()), 1.0),
        };
        let class = class(job.kernel().serial(), weight);
        let nature = || {
            let units = engine.gpus.iter().map(|gpu| gpu.device.info().compute_units).max();
            let has_one_thread = match job.kernel().on_gpu {
                OnGpu::Embedded(codes) => {
                    !codes.is_empty() && codes.iter().all(|code| code.host.is_none())
                }
                OnGpu::Assembled(_) => true,
                _ => false,
            };
            let groups = match extras.grid {
                Some(grid) => grid.total_groups() as f32,
                None if has_one_thread => 1.0,
                None => weight as f32 / UNIT_BYTES,
            };
            Nature {
                spreads: job.record.vtable().traits.per_item,
                fill: (groups.max(1.0) / units.unwrap_or(1) as f32).min(1.0),
                ways: job.kernel().gpu_names().len().max(1),
            }
        };
        let mut key = self.model.key(class, weight, nature);
        key.scale *= share;
        // A named implementation is a GPU's, since the task has come here.
        key.way = extras.implementation.unwrap_or(0) as u32;
        Sketch { class, weight, bytes, key }
    }

    /// Notes whether the program had waited for its last free task.
    #[inline]
    pub fn note_arrival(&mut self, job: &mut Job<'_>) {
        let (id, last) = (job.task.id, self.placer.last_seen);
        let look = &mut job.extras().look;
        if !std::mem::replace(&mut look.seen, true) && id > last {
            self.placer.last_seen = id;
            look.after_idle = last == 0
                || self.tasks.get(&last).is_none() && self.engine.pool.log.slots.is_done(last);
        }
    }

    /// Notes a task that has no choice but a GPU.
    #[inline]
    pub fn note_tied(&mut self, job: &Job<'_>) {
        self.model.spoil_pace();
        if job.extras.as_ref().is_some_and(|extras| extras.part().is_none()) {
            job.record.operands().iter().for_each(|it| it.storage().usage.note_tied(it.mode()));
        }
    }

    /// Joins a task's kernel to the loops that have used its buffers.
    pub(super) fn link(&mut self, job: &mut Job<'_>, key: Key) {
        if job.extras().look.linked {
            return;
        }
        let (mut repeats, mut is_pulled) = (true, false);
        for operand in job.record.operands() {
            let (usage, is_large) = (&operand.storage().usage, bytes_of(operand) >= LARGE);
            repeats &= !is_large || usage.is_kept_by(key.entry);
            is_pulled |= usage.is_pulled();
            let differs = |user| user != key.entry && (self.model.link(key, user) || is_large);
            if usage.user().is_none_or(differs) {
                usage.set_user(key.entry);
            }
        }
        if is_pulled {
            self.model.with_loop(key, |it| it.note_mixed());
        }
        let look = &mut job.extras().look;
        (look.linked, look.repeats) = (true, repeats);
    }

    /// Counts a task towards its loop. True if the loop has moved.
    pub(super) fn weigh(&mut self, job: &mut Job<'_>, key: Key, advice: &Advice) -> bool {
        let (engine, gpu) = (self.engine, &self.engine.gpus[0]);
        let (mut uploads, mut from_gpus) = (0, 0);
        for operand in job.record.operands().iter().filter(|it| !it.storage().is_pinned()) {
            let (storage, mode) = (operand.storage(), operand.mode());
            let view = (operand.address.addr(), bytes_of(operand));
            let [up, down] = storage.usage.note_free(view, storage.bytes(0..storage.len).end, mode);
            (uploads, from_gpus) =
                (uploads + up, from_gpus + down * (1 + usize::from(mode.writes())));
        }
        let copy = |bytes| if bytes == 0 { 0 } else { gpu.idle_copy_time(bytes) };
        // A GPU may have the bytes after all, or make them itself.
        let lacking = |gpu| ways::transfer_time(engine, job, Some(gpu));
        let uploads = match uploads {
            0 => 0,
            bytes => engine.gpus.iter().map(lacking).fold(copy(bytes), u64::min),
        };
        let downloads = engine.notices.collect(key.entry);
        let downloads =
            downloads.map_or((0, 0), |[count, bytes]| (count as u64, copy(bytes / count.max(1))));
        let look = &mut job.extras().look;
        look.weighed = true;
        let (after_idle, id, from_gpus) = (look.after_idle, job.task.id, copy(from_gpus));
        let task = Arrival { id, edges: job.edges(), after_idle, from_gpus, uploads, downloads };
        self.model.weigh(key, advice, &task)
    }
}
