//! Which thread makes the MPI calls.
//!
//! Whoever has something to send does it, and workers look for arrivals between tasks and while
//! they are idle, so a message crosses no further thread. Nobody waits for the wire: an order that
//! finds it taken, or comes from a thread that may not call MPI, is left for the next poll.

use super::packet::{Kind, Packet};
use super::wire::{Cargo, Wire};
use crate::node::Node;
use atmi::ranks::Host;
use crossbeam_queue::SegQueue;
use crossbeam_utils::CachePadded;
use mpi::topology::SimpleCommunicator;
use parking_lot::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

pub enum Order {
    Packet(usize, Packet),
    Send(usize, Packet, Box<Cargo>),
    /// The peer and the tag.
    Receive(usize, i32, Box<Cargo>),
    /// The peer, the tag and the bytes of data that nobody wants.
    Drop(usize, i32, usize),
}

pub struct Post {
    /// None once it is closed.
    desk: CachePadded<Mutex<Option<Desk>>>,
    orders: SegQueue<Order>,
    /// Whether any thread may call MPI, or only the one that made the cluster.
    pub any_thread: bool,
    /// Whether this rank has sent its last packet.
    silent: AtomicBool,
}

struct Desk {
    wire: Wire,
    polls: u64,
}

impl Post {
    pub fn new(wire: Wire, any_thread: bool) -> Post {
        let desk = Mutex::new(Some(Desk { wire, polls: 0 })).into();
        Post { desk, orders: SegQueue::new(), any_thread, silent: false.into() }
    }

    /// How often it has been polled, and whether anything is unfinished.
    pub fn look(&self) -> (u64, bool) {
        let desk = self.desk.lock();
        let (polls, busy) = desk.as_ref().map_or((0, false), |it| (it.polls, it.wire.is_busy()));
        (polls, busy || !self.orders.is_empty())
    }

    /// For a cluster that has failed to start, so that no rank has sent anything.
    pub fn close_unused(&self) {
        self.desk.lock().take().map(|desk| desk.wire.close());
    }

    fn carry_out(&self, wire: &mut Wire, order: Order) {
        match order {
            Order::Packet(..) if self.silent.load(SeqCst) => {}
            Order::Packet(peer, packet) => wire.send_packet(peer, &packet),
            Order::Send(peer, packet, cargo) => wire.send(peer, packet, *cargo),
            Order::Receive(peer, tag, cargo) => wire.receive(peer, tag, *cargo),
            Order::Drop(peer, tag, bytes) => wire.receive_and_drop(peer, tag, bytes),
        }
    }

    /// True if there were any.
    fn carry_out_all(&self, wire: &mut Wire) -> bool {
        let any = !self.orders.is_empty();
        while any && let Some(order) = self.orders.pop() {
            self.carry_out(wire, order);
        }
        any
    }
}

impl Node {
    /// Runs `work` if this thread may call MPI and no other is doing so.
    #[inline]
    fn at_desk<R>(&self, work: impl FnOnce(&mut Desk) -> R) -> Option<R> {
        let desk = &self.post.desk;
        let free = (self.post.any_thread || self.is_home()) && !desk.is_locked();
        free.then(|| desk.try_lock())??.as_mut().map(work)
    }

    pub fn post_packet(&self, peer: usize, packet: Packet) {
        self.submit(Order::Packet(peer, packet));
    }

    pub fn submit(&self, order: Order) {
        let (post, mut order) = (&self.post, Some(order));
        self.at_desk(|desk| order.take().map(|order| post.carry_out(&mut desk.wire, order)));
        if let Some(order) = order {
            post.orders.push(order);
            // The holder may have left meanwhile.
            self.at_desk(|desk| post.carry_out_all(&mut desk.wire));
        }
        self.service.rouse();
    }

    /// Moves messages on. True if anything happened.
    pub fn poll_wire(&self, host: &Host) -> bool {
        let mut cargo = Vec::new();
        let Some((ordered, packet)) = self.at_desk(|Desk { wire, polls }| {
            *polls += 1;
            let (ordered, packet) = (self.post.carry_out_all(wire), wire.next_packet());
            wire.collect(&mut cargo);
            (ordered | self.post.carry_out_all(wire), packet)
        }) else {
            return false;
        };
        let moved = ordered || packet.is_some() || !cargo.is_empty();
        cargo.into_iter().for_each(|cargo| self.unload(host, cargo));
        match packet {
            Some((peer, packet)) if packet.header().kind() == Kind::Data => {
                self.arrive(host, peer, packet)
            }
            Some((peer, packet)) => self.hear(host, peer, &packet),
            None => {}
        }
        moved
    }

    /// Polls until nothing is unfinished.
    pub fn flush(&self, host: &Host) {
        let mut pace = super::service::Pace::new();
        while self.post.look().1 {
            pace.drive(self, host);
        }
    }

    /// Ends all traffic, together with the other ranks, so that no message is left over to meet a
    /// later communicator.
    pub fn close_post(&self, host: &Host) -> Option<SimpleCommunicator> {
        let with_wire =
            |work: fn(&mut Wire)| self.post.desk.lock().as_mut().map(|it| work(&mut it.wire));
        self.flush(host);
        self.post.silent.store(true, SeqCst);
        with_wire(Wire::say_farewell);
        self.flush(host);
        with_wire(Wire::start_barrier);
        loop {
            self.flush(host);
            if let Some(desk) = self.post.desk.lock().take_if(|desk| !desk.wire.is_busy()) {
                return Some(desk.wire.close());
            }
        }
    }
}
