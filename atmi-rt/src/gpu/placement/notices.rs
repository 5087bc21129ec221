//! What the executor and the other threads tell each other about placement, without a message.
//!
//! When a loop has settled on the CPU, the executor posts a *notice* for each of its kernels and
//! sizes, and launchers then keep those tasks to the CPU themselves. Workers time a few of them, and
//! end the notice once its credit is spent.
//!
//! Any other launch that may run on a GPU *marks* its buffers. A notice does not cover a buffer that
//! was marked after it was posted, since that may join its kernel to a loop on a GPU.
//!
//! Every place is a right one, so a race here can cost only time.

use super::usage::set;
use crate::data::storage::Storage;
use std::cell::Cell;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

const SLOTS: usize = 1024;
/// In a slot's class: the credit is spent.
const SPENT: u64 = 1 << 63;
/// A thread has one of its launches timed after this many nanoseconds of them.
const AUDIT_PERIOD: u64 = 400_000;
/// No GPU takes a task in less, so shorter ones spend no credit. They count as this much.
const QUICK: u64 = 800;
/// One slow run does not end a notice.
const MOST_CHARGED: u64 = 16 * AUDIT_PERIOD;

thread_local!(static UNAUDITED: Cell<u64> = const { Cell::new(0) });

#[derive(Default)]
struct Slot {
    class: AtomicU64,
    /// It covers buffers whose marks are lower.
    since: AtomicU32,
    /// The estimates for the CPU and for a GPU.
    times: [AtomicU64; 2],
    credit: AtomicI64,
    /// What its tasks have taken, or zero.
    audited: AtomicU64,
    /// A class whose launches are too short to split.
    short: AtomicU64,
    /// For the entries with this index, the downloads that they would have caused, and the bytes.
    downloads: [AtomicUsize; 2],
}

pub struct Notices {
    /// Empty without a GPU.
    slots: Box<[Slot]>,
    epoch: AtomicU32,
    /// The timed tasks that are running on the CPU.
    pub(super) running: crossbeam_utils::CachePadded<AtomicU32>,
}

/// What the notices say of a launch.
#[derive(PartialEq)]
pub enum Standing {
    None,
    Spent,
    /// There is a notice, but it does not cover these buffers.
    Outdated,
    Settled,
}

impl Notices {
    pub fn new(has_gpus: bool) -> Self {
        let slots = (0..if has_gpus { SLOTS } else { 0 }).map(|_| Slot::default()).collect();
        Notices { slots, epoch: 1.into(), running: Default::default() }
    }

    #[inline(always)]
    fn slot(&self, class: u64) -> &Slot {
        &self.slots[((class >> 8) * 37 + (class & 0xff)) as usize % SLOTS]
    }

    #[inline(always)]
    pub fn standing<'a>(
        &self,
        class: u64,
        mut buffers: impl Iterator<Item = &'a Storage>,
    ) -> Standing {
        let slot = self.slot(class);
        let since = slot.since.load(Relaxed);
        match slot.class.load(Relaxed) ^ class {
            0 if buffers.all(|buffer| buffer.usage.mark.load(Relaxed) < since) => Standing::Settled,
            0 => Standing::Outdated,
            SPENT => Standing::Spent,
            _ => Standing::None,
        }
    }

    /// Counts a settled launch, unless it is the one to be timed.
    #[inline(always)]
    pub fn may_skip_audit(&self, class: u64) -> bool {
        let unaudited = UNAUDITED.get() + self.slot(class).times[0].load(Relaxed).max(QUICK);
        let may = unaudited < AUDIT_PERIOD;
        UNAUDITED.set(if may { unaudited } else { AUDIT_PERIOD });
        may
    }

    /// Counts a settled launch, and gives whether it is the one to be timed.
    #[inline]
    pub fn take_audit(&self, class: u64) -> bool {
        let is_due = !self.may_skip_audit(class);
        if is_due {
            UNAUDITED.set(0);
        }
        is_due
    }

    /// Spends the credit for all the launches that a timed one stands for.
    pub fn end_audit(&self, class: u64, time: u64) {
        let slot = self.slot(class);
        // It falls quickly and rises slowly, as disturbances only add time.
        let audited = match slot.audited.load(Relaxed) {
            0 => time,
            old if time < old => old.midpoint(time),
            old => old + (time - old).min(old) / 8,
        };
        slot.audited.store(audited, Relaxed);
        let expected = slot.times[0].load(Relaxed).max(QUICK);
        let spent =
            (time.saturating_mul(AUDIT_PERIOD) / expected).min(MOST_CHARGED).max(time) as i64;
        if time > QUICK && slot.credit.fetch_sub(spent, Relaxed) <= spent {
            _ = slot.class.compare_exchange(class, class | SPENT, Relaxed, Relaxed);
        }
    }

    pub fn times(&self, class: u64) -> [u64; 2] {
        self.slot(class).times.each_ref().map(|time| time.load(Relaxed))
    }

    #[inline]
    pub fn is_short(&self, class: u64) -> bool {
        self.slot(class).short.load(Relaxed) == class
    }

    /// Spares launchers the work of allowing a split, or stops doing so.
    #[inline]
    pub fn set_short(&self, class: u64, is_short: bool) {
        if is_short != self.is_short(class) {
            self.slot(class).short.store(if is_short { class } else { 0 }, Relaxed);
        }
    }

    pub fn mark(&self, buffer: &Storage) {
        set!(buffer.usage.mark, self.epoch.load(Relaxed));
    }

    pub fn post(&self, class: u64, times: [u64; 2], credit: u64) {
        let slot = self.slot(class);
        slot.times.iter().zip(times).for_each(|(slot, time)| slot.store(time, Relaxed));
        slot.credit.store(credit as i64, Relaxed);
        slot.audited.store(0, Relaxed);
        self.renew(class);
        slot.class.store(class, Relaxed);
    }

    /// Makes a notice cover all the marks so far.
    pub fn renew(&self, class: u64) {
        self.slot(class).since.store(self.epoch.fetch_add(1, Relaxed).wrapping_add(1), Relaxed);
    }

    /// Gives what its tasks have taken, if any was timed.
    pub fn withdraw(&self, class: u64) -> Option<u64> {
        let slot = self.slot(class);
        (slot.class.load(Relaxed) & !SPENT == class).then(|| slot.class.store(0, Relaxed))?;
        Some(slot.audited.load(Relaxed)).filter(|&time| time > 0)
    }

    /// Notes a download that the model's `entry` would have caused by running on a GPU.
    pub(super) fn charge(&self, entry: u32, bytes: usize) {
        let [count, total] = &self.slots[entry as usize % SLOTS].downloads;
        total.fetch_add(bytes, Relaxed);
        count.fetch_add(1, Relaxed);
    }

    #[inline]
    pub(super) fn is_owed_by(&self, entry: u32) -> bool {
        self.slots[entry as usize % SLOTS].downloads[0].load(Relaxed) > 0
    }

    /// The number and the bytes of those, since the last call.
    pub(super) fn collect(&self, entry: u32) -> Option<[usize; 2]> {
        let downloads = &self.slots[entry as usize % SLOTS].downloads;
        self.is_owed_by(entry).then(|| downloads.each_ref().map(|it| it.swap(0, Relaxed)))
    }
}
