//! Back-pressure: a launcher that is far ahead is slowed, for as long as that helps.

use super::pages::CROWD;
use super::slots::CHUNK;
use crate::sched::Pool;
use crate::sched::wait::frame::Frame;
use crate::sched::workers::lane::Seat;
use std::time::{Duration, Instant};

/// If no task ends for this long, they may all be waiting for the launcher, which then goes on
/// until it is twice as far ahead. It grows with the crowd.
const STALL: Duration = Duration::from_millis(20);
const POLL: Duration = Duration::from_micros(250);

impl Pool {
    /// Follows a launch that found the log crowded.
    #[cold]
    pub fn relieve(&self, may_block: bool) {
        let inside = Frame::is_inside_any() || Seat::innermost(|seat| seat.is_some());
        if self.is_crowded() && may_block && !inside {
            self.seated(|_| _ = Pool::stand_aside(|| self.await_room()));
        }
    }

    /// Whether a launcher should wait for room.
    pub fn is_crowded(&self) -> bool {
        let mut locked = self.log.lock();
        let pages = &mut locked.pages;
        pages.crowded = pages.count() >= pages.crowd_at;
        let (crowded, trash) = (pages.crowded, std::mem::take(&mut pages.trash));
        drop(locked);
        drop(trash);
        crowded || self.engine().ballast.is_heavy()
    }

    /// Blocks until half the usual crowd is left, or the workers stall.
    pub fn await_room(&self) {
        self.engine().ballast.await_frees(self.engine());
        let end = self.log.lock().next;
        let (mut fewest, mut since) = (usize::MAX, Instant::now());
        loop {
            let mut locked = self.log.lock();
            locked.pages.sweep(&self.log);
            if !locked.pages.crowded {
                return;
            }
            let (pages, unfinished) = (locked.pages.count(), locked.unfinished(end).count());
            if unfinished < fewest {
                (fewest, since) = (unfinished, Instant::now());
            }
            let stalled = since.elapsed() > STALL * unfinished.div_ceil(CROWD) as u32;
            if unfinished <= CROWD / 2 || stalled {
                let more = if unfinished > CROWD / 2 { pages } else { CROWD / 2 / CHUNK as usize };
                let most = super::pages::MOST_PAGES;
                (locked.pages.crowd_at, locked.pages.crowded) = ((pages + more).min(most), false);
                return;
            }
            drop(locked);
            while self.engine().poll(crate::ranks::Poller::Idle) {}
            std::thread::sleep(POLL * unfinished.div_ceil(CROWD) as u32 + since.elapsed() / 4);
        }
    }
}
