//! Spreading the items of one task over the cores. Times are in nanoseconds.

pub mod board;

use super::log::slots::Id;
use super::wait::frame::Frame;
use super::workers::lane::Seat;
use crate::sync::patience::{Patience, SPIN};
use board::{Board, MOST_SEGMENTS, Offer};
use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

/// A task that is shorter stays on one core.
pub const LEAST: u64 = 4_000;
/// The least work of a segment.
const SEGMENT: u64 = 800;
/// A longer segment is cut into pieces, so that a slow or late worker holds the others up little.
const PIECE: u64 = 10_000;
const PIECES: u64 = 32;
/// A worker without a segment of its own leaves the others this long to take theirs.
const GRACE: u64 = 600;
/// The work that is worth waking a worker for.
const WAKE: u64 = 30_000;

type Body<'a> = dyn Fn(Range<usize>) + Sync + 'a;

/// What a kernel's items took last time, in picoseconds each. Zero is unknown.
#[derive(Default)]
pub struct ItemCost(AtomicU64);

impl ItemCost {
    pub const fn new() -> Self {
        ItemCost(AtomicU64::new(0))
    }

    /// Runs `work`, which has that many items, and gives the cost of one.
    fn measure(&self, items: u64, work: impl FnOnce()) -> u64 {
        let start = Instant::now();
        work();
        let taken = (start.elapsed().as_nanos() as u64).saturating_mul(1000) / items.max(1);
        // Every run reads it, so write it only when it has really changed.
        if self.0.load(Relaxed).abs_diff(taken) > taken / 4 {
            self.0.store(taken.max(1), Relaxed);
        }
        taken
    }
}

/// What the pieces of an offer are cut from.
struct Work<'a> {
    body: &'a Body<'a>,
    units: Range<usize>,
    frame: &'a Frame<'a>,
    panic: parking_lot::Mutex<Option<Box<dyn Any + Send>>>,
}

impl Work<'_> {
    fn piece(&self, offer: Offer, segment: usize, index: usize) -> Range<usize> {
        let (count, len) = (offer.segments() * offer.pieces(), self.units.len());
        // Whole vectors and cache lines, where there are many.
        let step = if len / count > 256 { 64 } else { 1 };
        let start = |piece: usize| match piece == count {
            true => self.units.end,
            false => {
                self.units.start + (len / count * piece + len % count * piece / count) / step * step
            }
        };
        let piece = segment * offer.pieces() + index;
        start(piece)..start(piece + 1)
    }

    fn run(&self, range: Range<usize>) {
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| (self.body)(range))) {
            let earlier = self.panic.lock().replace(panic);
            crate::error::contain(|| drop(earlier));
        }
    }
}

/// Cutting work into more units than this makes it no easier to spread over that many threads.
pub fn most_pieces(threads: usize) -> usize {
    threads.min(MOST_SEGMENTS) * PIECES as usize
}

/// Calls `body` on disjoint ranges that cover `0..units`. Together they hold `items` work-items.
pub fn spread(units: usize, items: usize, cost: &ItemCost, body: &Body<'_>) {
    Seat::innermost(|seat| {
        Frame::innermost(|frame| match (seat, frame) {
            (Some(seat), Some(frame)) if units > 1 && !seat.worker.posting.get() => {
                seat.spread(frame, units, (items / units).max(1) as u64, cost, body);
            }
            _ if units > 0 => body(0..units),
            _ => {}
        })
    });
}

impl Seat<'_> {
    fn spread(
        &self,
        frame: &Frame<'_>,
        units: usize,
        unit_items: u64,
        cost: &ItemCost,
        body: &Body<'_>,
    ) {
        let time =
            |units: usize, each: u64| (units as u64 * unit_items).saturating_mul(each) / 1000;
        let (mut first, mut total) = match cost.0.load(Relaxed) {
            0 => (0, u64::MAX),
            each => (0, time(units, each)),
        };
        if total < LEAST {
            // It looks short, but these arguments may be harder than the last: try a part.
            first = if units > 2048 { (units / 8).next_multiple_of(64) } else { units.div_ceil(8) };
            total = time(units - first, cost.measure(first as u64 * unit_items, || body(0..first)));
            if total < LEAST || units - first < 2 {
                return body(first..units);
            }
        }

        let Seat { pool, lane, worker, .. } = *self;
        let most = pool.width().min(MOST_SEGMENTS).min(units - first) as u64;
        let segments = (total / SEGMENT).clamp(2, most);
        let pieces =
            (total / segments / PIECE).clamp(1, PIECES).min((units - first) as u64 / segments);
        let work = Work { body, units: first..units, frame, panic: None.into() };
        worker.posting.set(true);
        let (board, address) = (&lane.board, std::ptr::from_ref(&work).cast());
        let offer = board.post(frame.id, address, segments as usize, pieces as usize);
        pool.widen();
        // Waking a worker takes longer than a short segment, so do it only if too few are awake.
        if pieces > 1 || segments as usize + pool.sleep.asleep() > pool.width() {
            pool.announce();
            if total >= 2 * WAKE {
                pool.sleep.wake_some((total / WAKE).min(segments - 1) - 1);
            }
        }
        let mut timed = false;
        for (turn, segment) in offer.segments_from(self.home(offer)).enumerate() {
            if turn == 1 {
                board.prefetch(offer);
            }
            board.drain(offer, segment, |index| {
                let range = work.piece(offer, segment, index);
                match std::mem::replace(&mut timed, true) {
                    false => _ = cost.measure(range.len() as u64 * unit_items, || work.run(range)),
                    true => work.run(range),
                }
            });
        }
        board.close(offer);

        let patience = Patience::new();
        while !board.is_done(offer) && patience.spin(SPIN) {}
        let nap = || {
            while !board.is_done(offer) {
                patience.pause();
            }
        };
        if !board.is_done(offer) {
            pool.await_part(address.addr(), nap);
        }
        worker.posting.set(false);
        if let Some(panic) = work.panic.into_inner() {
            resume_unwind(panic);
        }
    }

    /// The segment that this worker takes first: its lane's, or if the offer has too few, the
    /// last that it found free.
    fn home(&self, offer: Offer) -> usize {
        let own = self.worker.index % self.pool.width();
        if own < offer.segments() { own } else { self.worker.adopted.get() % offer.segments() }
    }

    /// Runs pieces of any spread task whose id is `wanted`. True if there were any.
    pub(super) fn help_spread(&self, wanted: impl Fn(Id) -> bool) -> bool {
        let Seat { pool, worker, .. } = *self;
        let mut open = pool.lanes.after(worker.index).filter_map(|lane| {
            let (offer, _) = lane.board.look().filter(|&(_, task)| wanted(task))?;
            Some((&lane.board, offer))
        });
        // Its own segment of every task comes before any other's.
        if let Some((_, offer)) =
            open.clone().find(|&(board, offer)| self.serve(board, offer, self.home(offer)))
        {
            // The poster takes what is left of a short one, unless it is not short after all.
            // Looking at the other segments would only take their cache lines away.
            worker.sated_until.set(if offer.pieces() == 1 { pool.now() + PIECE } else { 0 });
            return true;
        }
        open.any(|(board, offer)| {
            let (home, now) = (self.home(offer), pool.now());
            if offer.pieces() == 1 && now < worker.sated_until.get() {
                return false;
            }
            while pool.now() < now + GRACE {
                std::hint::spin_loop();
            }
            board.prefetch(offer);
            let found =
                offer.segments_from(home).find(|&segment| self.serve(board, offer, segment));
            match found {
                Some(segment) => worker.adopted.set(segment),
                None => board.close(offer),
            }
            found.is_some()
        })
    }

    /// Runs what is left of one segment of another lane's offer. True if anything was.
    fn serve(&self, board: &Board, offer: Offer, segment: usize) -> bool {
        let (sleep, me) = (&self.pool.sleep, self.worker.index);
        let mut engaged = false;
        board.drain(offer, segment, |index| {
            if !std::mem::replace(&mut engaged, true)
                && (offer.pieces() > 1 || sleep.watcher.holder() == me)
            {
                // Two each, so that the workers wake as a tree.
                sleep.engage(me);
                sleep.notify();
            }
            // SAFETY: this thread has a piece, so the poster is still in `spread`.
            let work = unsafe { &*board.work().cast::<Work<'_>>() };
            work.frame
                .enter_part(board.work().addr(), || work.run(work.piece(offer, segment, index)));
        });
        engaged
    }
}
