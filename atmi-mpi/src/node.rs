//! This rank's part of a cluster, and what the runtime asks of it.

use crate::message::exchange::Exchange;
use crate::message::post::Post;
use crate::message::service::{Pace, Service};
use crate::order::planner::Planner;
use crate::order::watch::Watch;
use atmi::ranks::{Host, Poller, Ranks, Route, Site, Step};
use atmi::{Error, Event, Result};
use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use std::cell::Cell;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// A thread that has work looks for messages no more often than this.
const BETWEEN_POLLS: Duration = Duration::from_micros(1);
/// The most packets that it then takes.
const BATCH: usize = 64;

/// The planner's lock is taken first. No task is run, and no packet heard, under any of the locks.
pub struct Node {
    pub rank: usize,
    pub ranks: usize,
    home: ThreadId,
    pub planner: CachePadded<Mutex<Planner>>,
    pub exchange: CachePadded<Exchange>,
    pub post: Post,
    pub service: Service,
    pub watch: Watch,
}

thread_local! {
    static THIS_THREAD: ThreadId = thread::current().id();
    static POLLED: Cell<Option<Instant>> = const { Cell::new(None) };
}

impl Node {
    pub fn new(rank: usize, ranks: usize, cache_limit: u64, post: Post) -> Node {
        Node {
            rank,
            ranks,
            home: thread::current().id(),
            planner: Mutex::new(Planner::new(ranks, cache_limit)).into(),
            exchange: Default::default(),
            post,
            service: Service::default(),
            watch: Watch::new(),
        }
    }

    #[inline]
    pub fn of(host: &Host) -> &Node {
        host.ranks()
    }

    /// Whether this is the thread that made the cluster.
    #[inline]
    pub fn is_home(&self) -> bool {
        THIS_THREAD.with(|id| *id == self.home)
    }

    #[inline]
    pub fn poll_if_funneled(&self, host: &Host) {
        if !self.post.any_thread {
            self.poll(host, Poller::Busy);
        }
    }
}

impl Ranks for Node {
    fn route(&self, host: &Host, step: &Step<'_>, after: &mut Vec<Event>) -> Result<Route> {
        self.plan(host, step, after)
    }

    fn return_results(&self, host: &Host, step: &Step<'_>) {
        self.return_to_owners(host, step.accesses());
    }

    fn give_up(&self, host: &Host, error: &Error) {
        self.stop_all(host, error);
    }

    fn before_wait(&self, host: &Host) {
        // The program may go on to MPI calls of its own, and nobody would send what others await.
        if !self.post.any_thread {
            _ = host.wait_for_errands();
            self.flush(host);
        }
    }

    fn wait_all(&self, host: &Host, site: Site) -> Result<()> {
        let outcome = self.settle(host, "wait_all", site, true);
        if !self.post.any_thread && self.is_home() {
            self.flush(host);
        }
        outcome
    }

    fn poll(&self, host: &Host, poller: Poller) -> bool {
        match poller {
            Poller::Idle => self.poll_wire(host),
            Poller::Busy => {
                let now = Instant::now();
                let due = POLLED.get().is_none_or(|polled| now - polled > BETWEEN_POLLS);
                due && {
                    POLLED.set(Some(now));
                    (0..BATCH).take_while(|_| self.poll_wire(host)).count() > 0
                }
            }
            Poller::Leaving => {
                self.service.relieve();
                false
            }
        }
    }

    fn park(&self, host: &Host, last_progress: &mut Instant, longest: Duration) {
        if self.post.any_thread || !self.is_home() {
            self.service.relieve();
            return thread::park_timeout(longest);
        }
        let mut pace = Pace::since(*last_progress);
        pace.drive(self, host);
        *last_progress = pace.last_progress();
    }
}
