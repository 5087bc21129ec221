//! Foreseeing that the host will read a few bytes, such as a solver's residual.
//!
//! Where it has done so after the same few GPU writes twice, the next such write is followed by
//! its *echo*: a download in queue order, which saves the host a round trip. Many echoes would hold
//! their task up, so those bytes are sent home once it is done.

use super::{Access, SMALL_COPY, Site, State, is_done};
use crate::data::footprint::Footprint;
use crate::engine::Engine;
use crate::gpu::staging::{Cause, Transfer};
use crate::sched::Id;
use std::sync::Arc;

const MOST_HABITS: usize = 8;
/// After so many writes with no read, it is no habit.
const LONGEST_PERIOD: u32 = 16;

const FORESEEN: Cause = Cause { task: 0, awaited: false };

pub struct Habit {
    area: Footprint,
    /// The writes since the last read, and those before that read and before the one before.
    writes: u32,
    periods: [u32; 2],
    writer: Id,
}

/// Counts a task's write once, and gives the bytes of it that the host should want next.
#[inline]
pub fn note_write(habits: &mut Vec<Habit>, view: &Footprint, task: Id) -> Option<Footprint> {
    let mut due = None;
    habits.retain_mut(|habit| {
        if view.contains(&habit.area) {
            habit.writes += u32::from(std::mem::replace(&mut habit.writer, task) != task);
            due = due.or((habit.periods == [habit.writes; 2]).then_some(habit.area));
        }
        habit.writes <= LONGEST_PERIOD
    });
    due
}

impl State {
    /// Notes a read on the host, which `lacked` bytes or did not.
    pub(super) fn note_read(&mut self, view: &Footprint, lacked: bool) {
        if let Some(habit) = self.habits.iter_mut().find(|habit| habit.area == *view) {
            if habit.writes > 0 {
                habit.periods = [std::mem::take(&mut habit.writes), habit.periods[0]];
            }
        } else if lacked && view.len() <= SMALL_COPY && self.habits.len() < MOST_HABITS {
            self.habits.push(Habit { area: *view, writes: 0, periods: [0; 2], writer: 0 });
        }
    }

    /// As [`note_write`], for any access.
    #[inline]
    pub fn note_use(&mut self, &Access { task, ref view, mode, .. }: &Access) -> Option<Footprint> {
        mode.is_exclusive().then(|| note_write(&mut self.habits, view, task))?
    }

    /// The echo of bytes that a task has just been granted for writing, in that copy.
    ///
    /// # Safety
    ///
    /// The caller moves its bytes only behind the task, and ends it.
    pub unsafe fn echo(&mut self, area: &Footprint, site: Site) -> Arc<Transfer> {
        let keys = self.validity.cells.overlapping(area);
        let cells =
            Vec::from_iter(self.validity.isolate(keys, area).into_iter().map(|key| (site, key)));
        let transfer = self.send_home(&cells, FORESEEN);
        transfer.take_over();
        transfer
    }

    /// Starts to bring those of the bytes home that nothing is about to write.
    pub fn download_ahead(&mut self, engine: &Engine, area: &Footprint) {
        if self.host.is_none() || self.loans.iter().any(|(lent, _)| lent.overlaps(area)) {
            return;
        }
        let mut keys = self.validity.visit(area, is_done(engine));
        keys.retain(|&mut key| {
            let holding = &self.validity.cells[key];
            holding.host.is_none()
                && holding.is_written(is_done(engine))
                && self.holder(engine, key).is_some()
        });
        let keys = self.validity.isolate(keys, area);
        self.download(engine, &keys, FORESEEN);
    }
}
