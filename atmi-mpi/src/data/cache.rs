//! Bounds the memory that copies of other ranks' elements take.
//!
//! Each rank has a clock that counts the bytes of others which its tasks have used. Every rank
//! sees every launch, so it can read all the clocks. A copy expires when its borrower's clock has
//! gone on by the limit since its last use: the owner then knows to send it again, and the borrower
//! frees its pages. Clocks are read in *epochs* of an eighth of the limit, so that most uses of a
//! copy change nothing.

use super::spread::{PAGE, Spread};
use atmi::Event;
use atmi::ranks::{Access, Host, Mode, WeakBuffer};
use std::collections::VecDeque;
use std::ops::Range;

pub type Epoch = u64;

const EPOCHS: Epoch = 8;

/// A borrower's epoch before and after a launch.
#[derive(Clone, Copy)]
pub struct Age {
    before: Epoch,
    pub now: Epoch,
}

impl Age {
    /// Whether a copy that was last used in that epoch is still there.
    #[inline]
    pub fn keeps(self, used: Epoch) -> bool {
        used + EPOCHS > self.before
    }
}

pub struct Clocks {
    each: Vec<u64>,
    /// What tasks that run on every rank have added.
    all: u64,
    epoch_bytes: u64,
    /// What the last launch added.
    tick: u64,
}

impl Clocks {
    pub fn new(ranks: usize, limit: u64) -> Self {
        Clocks { each: vec![0; ranks], all: 0, epoch_bytes: (limit / EPOCHS).max(1), tick: 0 }
    }

    /// Counts a launch on one rank or on all.
    #[inline]
    pub fn advance(&mut self, rank: Option<usize>, bytes: usize) {
        self.tick = bytes as u64;
        *rank.map_or(&mut self.all, |rank| &mut self.each[rank]) += self.tick;
    }

    /// For a rank that runs the last launch.
    #[inline]
    pub fn age(&self, rank: usize) -> Age {
        let clock = self.each[rank] + self.all;
        let epoch = |clock: u64| clock / self.epoch_bytes;
        Age { before: epoch(clock - self.tick), now: epoch(clock) }
    }
}

/// The buffers in which this rank has pages of others.
#[derive(Default)]
pub struct Cache {
    /// Each buffer once for each epoch in which it was used, the oldest first.
    used: VecDeque<(Epoch, WeakBuffer)>,
    /// The length of `used` at which buffers that are gone are looked for.
    crowded: usize,
    /// Each task that frees pages follows the one before. Whatever fills pages follows the last,
    /// or else the launcher, which is far ahead, would have them filled before others are free.
    freeing: Option<Event>,
}

impl Cache {
    /// The task that must end before more pages are filled.
    pub fn room(&mut self) -> Option<&Event> {
        self.freeing.take_if(|freeing| freeing.is_done());
        self.freeing.as_ref()
    }

    /// Notes that a task here uses elements of another rank.
    #[inline]
    pub fn touch(
        &mut self,
        access: Access<'_>,
        spread: &Spread,
        elements: &Range<usize>,
        age: Age,
    ) {
        if spread.touch(elements, age.now) {
            if self.used.len() >= self.crowded {
                self.used.retain(|(_, buffer)| buffer.is_alive());
                self.crowded = 2 * self.used.len() + 64;
            }
            self.used.push_back((age.now, access.downgrade()));
        }
    }

    /// Frees the pages of copies that have expired, once their tasks are done.
    #[inline]
    pub fn expire(&mut self, host: &Host, rank: usize, age: Age) {
        while let Some((_, weak)) = self.used.pop_front_if(|(used, _)| !age.keeps(*used)) {
            let Some(buffer) = weak.upgrade() else { continue };
            let access = buffer.access();
            let spread = Spread::of(access).expect("only those are listed");
            // Messages would wait until the program drops its guard, so guarded pages stay.
            if !buffer.is_guarded() {
                spread.forget_guards();
            } else if spread.enlist(age.now) {
                self.used.push_back((age.now, weak));
            }
            for elements in spread.take_expired(rank, age) {
                let part = Some((access, elements, Mode::Overwrite));
                let after = self.freeing.take();
                self.freeing = Some(host.errand(part, after.as_ref(), |_, turn| {
                    turn.vacate();
                    turn.tag::<Spread>().inspect(|spread| spread.free_pages(turn));
                }));
            }
        }
    }
}

/// What a use adds to a clock. A copy may straddle two pages more than its size needs.
#[inline]
pub fn charge(bytes: usize) -> usize {
    bytes + 2 * PAGE
}
