//! The thread behind a queue.

use super::{Shared, memory::Extent, signals::Mark};
use std::{
    sync::{Arc, mpsc::Receiver},
    time::{Duration, Instant},
};

/// One command in this many is held back, so that other queues overtake it.
const PAUSE_ONE_IN: u64 = 8;
const LONGEST_PAUSE_MICROS: u64 = 200;

pub(super) enum Command {
    Work(Work),
    Signal(Arc<Mark>),
    Wait(Arc<Mark>),
}

/// A command that touches memory.
pub(super) enum Work {
    Body(Box<dyn FnOnce() + Send>),
    Copy { to: Extent, from: Extent, rows: crate::Rows, route: Route },
}

pub(super) enum Route {
    Upload,
    Download,
    Peer,
    Local,
}

/// Runs commands until the queue is dropped. After a fault it goes on, dropping work and passing
/// signals without reaching them, which frees the queues that wait for those.
pub(super) fn run(device: &Shared, seed: u64, commands: Receiver<Command>) {
    let mut pauses = Pauses { random: seed, previous: Step::Other };
    for command in commands {
        if let Some(pause) = pauses.before(&command) {
            device.health.sleep(pause);
        }
        match command {
            Command::Work(work) => {
                perform(device, work);
                device.health.retire();
            }
            Command::Signal(mark) => {
                mark.passed.get_or_init(|| (!device.health.faulted()).then(Instant::now));
            }
            Command::Wait(mark) => {
                mark.passed.wait();
            }
        }
    }
}

fn perform(device: &Shared, work: Work) {
    if device.health.faulted() {
        return;
    }
    match work {
        Work::Body(body) => launch(device, body),
        Work::Copy { to, from, rows, route } => {
            for row in 0..rows.count {
                let (to, from) = (
                    to.start().wrapping_add(row * rows.to_pitch),
                    from.start().wrapping_add(row * rows.from_pitch),
                );
                // SAFETY: The queue checked that the ranges are disjoint and inside their blocks,
                // which the extents keep alive. The caller of `copy` keeps them free of races.
                unsafe { from.copy_to_nonoverlapping(to, rows.bytes) };
            }
            let bytes = rows.bytes * rows.count;
            let mut counters = device.counters.lock();
            match route {
                Route::Upload => counters.uploaded += bytes as u64,
                Route::Download => counters.downloaded += bytes as u64,
                Route::Peer => counters.from_peers += bytes as u64,
                Route::Local => {}
            }
        }
    }
}

fn launch(device: &Shared, body: Box<dyn FnOnce() + Send>) {
    let mut controls = device.controls.lock();
    match &mut controls.launches_until_loss {
        Some(0) => device.health.fault(),
        Some(left) => *left -= 1,
        None => {}
    }
    let delay = controls.delay;
    drop(controls);
    if !delay.is_zero() {
        device.health.sleep(delay);
    }
    if !device.health.faulted() {
        device.counters.lock().launches += 1;
        body();
    }
}

#[derive(Clone, Copy)]
enum Step {
    Work,
    TimedSignal,
    Other,
}

struct Pauses {
    random: u64,
    previous: Step,
}

impl Pauses {
    fn before(&mut self, command: &Command) -> Option<Duration> {
        let step = match command {
            Command::Work(_) => Step::Work,
            Command::Signal(mark) if mark.timed => Step::TimedSignal,
            Command::Signal(_) | Command::Wait(_) => Step::Other,
        };
        // A pause between work and its timed signals would count as the work's own time.
        if let (Step::Work, Step::TimedSignal) | (Step::TimedSignal, Step::Work) =
            (std::mem::replace(&mut self.previous, step), step)
        {
            return None;
        }
        let draw = self.draw();
        draw.is_multiple_of(PAUSE_ONE_IN)
            .then(|| Duration::from_micros((draw >> 32) % LONGEST_PAUSE_MICROS))
    }

    /// SplitMix64.
    fn draw(&mut self) -> u64 {
        self.random = self.random.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.random ^ self.random >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }
}
