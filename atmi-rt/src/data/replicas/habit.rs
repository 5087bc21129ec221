//! Foreseeing that the host will read a few bytes, such as a solver's residual.
//!
//! Where it has done so after the same few GPU writes twice, the next such write is followed by
//! its *echo*: a download in queue order, which saves the host a round trip.

use super::{Access, SMALL_COPY, Site, State};
use crate::data::footprint::Footprint;
use crate::gpu::staging::{Cause, Transfer};
use crate::sched::Id;
use std::sync::Arc;

const MOST_HABITS: usize = 8;
/// After so many writes with no read, it is no habit.
const LONGEST_PERIOD: u32 = 16;

pub struct Habit {
    area: Footprint,
    /// The writes since the last read, and those before that read and before the one before.
    writes: u32,
    periods: [u32; 2],
    writer: Id,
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

    /// Counts a task's write once, and gives the bytes of it that the host should want next.
    pub(super) fn note_write(&mut self, view: &Footprint, task: Id) -> Option<Footprint> {
        let mut due = None;
        self.habits.retain_mut(|habit| {
            if view.contains(&habit.area) {
                habit.writes += u32::from(std::mem::replace(&mut habit.writer, task) != task);
                due = due.or((habit.periods == [habit.writes; 2]).then_some(habit.area));
            }
            habit.writes <= LONGEST_PERIOD
        });
        due
    }

    /// How many bytes the echo of an access has, if it should have one.
    pub fn echo_bytes(&mut self, access: &Access) -> Option<usize> {
        Some(access.mode.is_exclusive().then(|| self.note_write(&access.view, access.task))??.len())
    }

    /// The echo of an access that has just been supplied.
    ///
    /// # Safety
    ///
    /// The caller moves its bytes only behind the task, and ends it.
    pub unsafe fn echo(&mut self, access: &Access, site: Site) -> Option<Arc<Transfer>> {
        let area = self.note_write(&access.view, access.task)?;
        let keys = self.validity.cells.overlapping(&area);
        let cells =
            Vec::from_iter(self.validity.isolate(keys, &area).into_iter().map(|key| (site, key)));
        let transfer = self.send_home(&cells, Cause { task: 0, awaited: false });
        transfer.take_over();
        Some(transfer)
    }
}
