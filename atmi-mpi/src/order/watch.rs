//! Finding out that ranks have taken different steps, and stopping them all.
//!
//! Every message carries its sender's stamp, which the receiver compares before it uses the data.
//! A rank that waits in vain sends its stamp to the ranks that it waits for. One that has come as
//! far compares it, and one that has not answers with its own. If all stamps agree, the earliest
//! step that anybody waits for will be done, so no wait lasts for ever unless a rank stays away.

use crate::message::packet::{Header, Kind, Packet};
use crate::node::Node;
use atmi::ranks::{self, Host};
use atmi::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How long a rank waits for any message before it asks.
const PATIENCE: Duration = Duration::from_millis(250);

pub struct Watch {
    /// Why no further step can be taken.
    stopped: OnceLock<Error>,
    has_complained: AtomicBool,
    /// When it last looked, and how many messages had arrived by then.
    looked: Mutex<(Instant, u64)>,
}

impl Watch {
    pub fn new() -> Self {
        let (stopped, has_complained) = Default::default();
        Watch { stopped, has_complained, looked: Mutex::new((Instant::now(), 0)) }
    }

    #[inline]
    pub fn stopped(&self) -> Option<&Error> {
        self.stopped.get()
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.stopped().map_or(Ok(()), |error| Err(ranks::seen(error.clone())))
    }
}

impl Node {
    /// Asks the ranks that this one is waiting for, if nothing has come for a while.
    pub fn look_for_stall(&self) {
        let mut looked = self.watch.looked.lock();
        if looked.0.elapsed() < PATIENCE {
            return;
        }
        let arrivals = self.exchange.arrivals();
        let (_, before) = std::mem::replace(&mut *looked, (Instant::now(), arrivals));
        drop(looked);
        self.exchange.disputed_peer().inspect(|&peer| self.complain(peer));
        if before == arrivals && self.watch.stopped().is_none() {
            self.exchange
                .awaited_peers()
                .into_iter()
                .for_each(|p| self.tell_stamp(p, Kind::Question));
        }
    }

    fn tell_stamp(&self, peer: usize, kind: Kind) {
        let header = Header { stamp: self.planner.lock().journal.last(), ..Header::of(kind) };
        self.post_packet(peer, Packet::new(header, &[]));
    }

    /// Lets `peer` find the first step that differs.
    fn complain(&self, peer: usize) {
        if !self.watch.has_complained.swap(true, Relaxed) {
            let lines = self.planner.lock().journal.lines();
            let lines = serde_json::to_vec(&lines).expect("numbers and strings are JSON");
            self.post_packet(peer, Packet::new(Header::of(Kind::Journal), &lines));
        }
    }

    /// Handles a packet that is not a message of the program's.
    pub fn hear(&self, host: &Host, peer: usize, packet: &Packet) {
        let header = packet.header();
        match header.kind() {
            Kind::Question | Kind::Answer => {
                let planner = self.planner.lock();
                let (differs, last) =
                    (planner.journal.contradicts(header.stamp), planner.journal.last());
                drop(planner);
                if differs {
                    self.complain(peer);
                } else if header.kind() == Kind::Question && last.step < header.stamp.step {
                    self.tell_stamp(peer, Kind::Answer);
                }
            }
            Kind::Journal => {
                let lines: Vec<_> = serde_json::from_slice(packet.tail()).unwrap_or_default();
                let why = self.planner.lock().journal.explain(self.rank, peer, &lines);
                self.stop_all(host, &ranks::error(ErrorKind::Diverged, why));
            }
            Kind::Stop => {
                let why = String::from_utf8_lossy(packet.tail()).into_owned();
                self.stop(host, ranks::error(ErrorKind::Diverged, why));
            }
            Kind::Data | Kind::Farewell => {}
        }
    }

    /// Stops every rank.
    pub fn stop_all(&self, host: &Host, error: &Error) {
        if self.watch.stopped().is_some() {
            return;
        }
        let why = match error.kind() {
            ErrorKind::Diverged => error.to_string(),
            _ => format!("rank {} cannot go on: {error}", self.rank),
        };
        // The others are told first: once this rank has stopped, it may leave.
        for peer in (0..self.ranks).filter(|&peer| peer != self.rank) {
            self.post_packet(peer, Packet::new(Header::of(Kind::Stop), why.as_bytes()));
        }
        self.stop(host, error.clone());
    }

    /// Refuses further steps, and fails the tasks that wait for messages.
    pub fn stop(&self, host: &Host, error: Error) {
        if self.watch.stopped.set(error).is_ok() {
            self.fail_expected(host);
        }
    }
}
