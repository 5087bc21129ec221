//! Keeps messages moving while all workers are in long tasks, or asleep.
//!
//! MPI does next to nothing unless it is called, and its own waits spin. So one thread polls, and
//! naps for longer the longer nothing has happened. It stays out of the way while workers poll.

use crate::node::Node;
use atmi::ranks::Host;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// A poll that takes this long has moved data, even if no message has ended.
const WORKING: Duration = Duration::from_micros(15);
/// Between looks while others poll. It is also the longest nap in a wait of under a second.
const STANDBY: Duration = Duration::from_millis(1);
/// Between looks while nothing is awaited, which only serve to answer questions.
const DOZE: Duration = Duration::from_millis(25);

/// How long a poller naps.
pub struct Pace(Instant);

impl Pace {
    pub fn new() -> Pace {
        Pace(Instant::now())
    }

    pub fn since(last_progress: Instant) -> Pace {
        Pace(last_progress)
    }

    pub fn last_progress(&self) -> Instant {
        self.0
    }

    /// Polls once. True if it should do so again at once.
    fn poll(&mut self, node: &Node, host: &Host) -> bool {
        let start = Instant::now();
        if node.poll_wire(host) {
            self.0 = Instant::now();
            return true;
        }
        if start.elapsed() > WORKING && node.post.look().1 {
            self.0 = Instant::now();
        }
        node.look_for_stall();
        false
    }

    fn nap(&self) -> Duration {
        let quiet = self.0.elapsed();
        (quiet / 16).min(STANDBY.max(quiet / 1000)).min(DOZE)
    }

    /// Polls once, and naps if that did nothing. An unpark ends the nap.
    pub fn drive(&mut self, node: &Node, host: &Host) {
        if !self.poll(node, host) {
            thread::park_timeout(self.nap());
        }
    }
}

#[derive(Default)]
pub struct Service {
    thread: OnceLock<Thread>,
    dozing: AtomicBool,
    /// Somebody who was polling has gone to sleep.
    relieving: AtomicBool,
    ending: AtomicBool,
}

impl Service {
    /// Follows anything that makes this rank wait for a peer.
    #[inline]
    pub fn rouse(&self) {
        if self.dozing.load(SeqCst) && self.dozing.swap(false, SeqCst) {
            self.wake();
        }
    }

    /// Takes over from a poller that goes to sleep.
    pub fn relieve(&self) {
        if !self.dozing.load(SeqCst) && !self.relieving.swap(true, SeqCst) {
            self.wake();
        }
    }

    pub fn end(&self) {
        self.ending.store(true, SeqCst);
        self.wake();
    }

    fn wake(&self) {
        self.thread.get().inspect(|thread| thread.unpark());
    }
}

impl Node {
    /// The life of the thread.
    pub fn serve(&self, host: &Host) {
        let (service, mut pace, mut polls_seen) = (&self.service, Pace::new(), 0);
        service.thread.get_or_init(thread::current);
        while !service.ending.load(SeqCst) {
            let relieving = service.relieving.swap(false, SeqCst);
            let others_poll = self.post.look().0 != polls_seen;
            if others_poll {
                pace = Pace::new();
            }
            while pace.poll(self, host) {}
            service.dozing.store(pace.0.elapsed() > DOZE, SeqCst);
            let (polls, busy) = self.post.look();
            polls_seen = polls;
            let waiting = busy || self.exchange.is_waiting();
            if waiting {
                service.dozing.store(false, SeqCst);
            }
            thread::park_timeout(match waiting {
                true if relieving || !others_poll => pace.nap(),
                false if service.dozing.load(SeqCst) => DOZE,
                _ => STANDBY,
            });
        }
    }
}
