//! Sends and receives, as entries in the order of a buffer's tasks.
//!
//! A send reads its elements and a receive overwrites them, so the runtime orders them as it does
//! tasks. A packet and its receive meet in a table, whichever comes first.

use super::packet::{Header, Kind, Packet};
use super::post::Order;
use super::wire::{Cargo, SMALL};
use crate::data::spread::Spread;
use crate::node::Node;
use crate::order::journal::Stamp;
use atmi::ranks::{Access, Granted, Host, Message, Mode, Turn};
use atmi::{Error, Event};
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::hash_map::Entry;
use std::ops::Range;

/// Names a message to or from a peer.
#[derive(Clone, Copy)]
pub struct Ticket {
    pub peer: usize,
    pub number: u64,
    pub stamp: Stamp,
}

impl Ticket {
    fn header(self, bytes: usize) -> Header {
        Header {
            number: self.number,
            stamp: self.stamp,
            bytes: bytes as u64,
            ..Header::of(Kind::Data)
        }
    }
}

#[derive(Default)]
pub struct Exchange(Mutex<Table>);

#[derive(Default)]
struct Table {
    /// By peer and number.
    expected: FxHashMap<(usize, u64), (Stamp, Turn)>,
    early: FxHashMap<(usize, u64), Packet>,
    /// Pairs whose stamps differ. They wait until the ranks have found out why.
    disputed: Vec<(usize, Turn, Packet)>,
    /// Large sends that no receive has taken yet.
    offered: FxHashSet<(usize, u64)>,
    arrivals: u64,
}

impl Exchange {
    pub fn arrivals(&self) -> u64 {
        self.0.lock().arrivals
    }

    pub fn is_waiting(&self) -> bool {
        let table = self.0.lock();
        !(table.expected.is_empty() && table.offered.is_empty() && table.disputed.is_empty())
    }

    pub fn awaited_peers(&self) -> FxHashSet<usize> {
        let table = self.0.lock();
        table.expected.keys().chain(&table.offered).map(|&(peer, _)| peer).collect()
    }

    pub fn disputed_peer(&self) -> Option<usize> {
        self.0.lock().disputed.first().map(|dispute| dispute.0)
    }
}

impl Node {
    /// Sends elements once their writers are done.
    pub fn send(&self, host: &Host, ticket: Ticket, access: Access<'_>, elements: Range<usize>) {
        let bytes = elements.len() * Spread::of(access).map_or(0, |spread| spread.element_bytes);
        let part = Some((access, elements, Mode::Read));
        if bytes <= SMALL {
            host.errand(part, None, move |host, turn| {
                Node::of(host).send_small(host, ticket, turn)
            });
            return;
        }
        // The turn keeps writers away until MPI has read it all. A worker starts it, since the
        // elements may have to be fetched from a GPU.
        let (turn, _) = host.turn(part.clone(), None);
        host.errand(part, None, move |host, _| {
            turn.when_ready(host, move |host, turn| Node::of(host).send_large(host, ticket, turn));
        });
    }

    fn send_small(&self, host: &Host, ticket: Ticket, turn: &Granted) {
        let start = host.trace_time();
        let packet = match turn.read() {
            Ok(data) => Packet::new(ticket.header(data.len()), data)
                .with_failures(self.rank, &turn.poison()),
            Err(error) => self.apology(ticket, turn.elements(), error),
        };
        self.post_packet(ticket.peer, packet);
        turn.trace(host, self.message_to(ticket), start);
    }

    fn send_large(&self, host: &Host, ticket: Ticket, turn: Granted) {
        let (peer, start) = (ticket.peer, host.trace_time());
        match turn.read().map(<[u8]>::len) {
            _ if self.watch.stopped().is_some() => turn.finish(host, Ok(())),
            Ok(bytes) => {
                let packet = Packet::new(ticket.header(bytes), &[]);
                let packet = packet.with_failures(self.rank, &turn.poison());
                self.exchange.0.lock().offered.insert((peer, ticket.number));
                let cargo = Cargo { turn, message: self.message_to(ticket), start };
                self.submit(Order::Send(peer, packet, Box::new(cargo)));
            }
            Err(error) => {
                self.post_packet(peer, self.apology(ticket, turn.elements(), error));
                turn.finish(host, Ok(()));
            }
        }
    }

    /// A message that has a failure in place of its data.
    fn apology(&self, ticket: Ticket, elements: Range<usize>, error: Error) -> Packet {
        Packet::new(ticket.header(0), &[]).with_failures(self.rank, &[(elements, error)])
    }

    fn message_to(&self, ticket: Ticket) -> Message {
        Message { from: self.rank, to: ticket.peer, number: ticket.number }
    }

    /// Tells a peer how a task has ended, once it has.
    pub fn send_outcome(&self, host: &Host, ticket: Ticket, task: &Event) {
        let done = task.clone();
        host.errand(None, Some(task), move |host, _| {
            Node::of(host).send_token(ticket, host.outcome(&done).err().as_ref());
        });
    }

    pub fn send_token(&self, ticket: Ticket, failure: Option<&Error>) {
        let packet = match failure {
            Some(error) => self.apology(ticket, 0..0, error.clone()),
            None => Packet::new(ticket.header(0), &[]),
        };
        self.post_packet(ticket.peer, packet);
    }

    /// Receives elements, after `room`. With no elements, the event has the sender's outcome.
    pub fn expect(
        &self,
        host: &Host,
        ticket: Ticket,
        elements: Option<(Access<'_>, Range<usize>)>,
        room: Option<&Event>,
    ) -> Event {
        let part = elements.map(|(access, elements)| (access, elements, Mode::Overwrite));
        let (turn, event) = host.turn(part, room);
        let (key, mut table) = ((ticket.peer, ticket.number), self.exchange.0.lock());
        if let Some(error) = self.watch.stopped() {
            drop(table);
            fail(host, turn, error.clone());
        } else if let Some(packet) = table.early.remove(&key) {
            drop(table);
            self.pair(host, ticket.peer, (ticket.stamp, turn), packet);
        } else {
            table.expected.insert(key, (ticket.stamp, turn));
            drop(table);
            self.service.rouse();
        }
        event
    }

    /// Handles the packet of a message.
    pub fn arrive(&self, host: &Host, peer: usize, packet: Packet) {
        let mut table = self.exchange.0.lock();
        table.arrivals += 1;
        if self.watch.stopped().is_some() {
            drop(table);
            return self.refuse(peer, &packet);
        }
        match table.expected.entry((peer, packet.header().number)) {
            Entry::Occupied(entry) => {
                let expected = entry.remove();
                drop(table);
                self.pair(host, peer, expected, packet);
            }
            Entry::Vacant(entry) => {
                let key = entry.into_key();
                table.early.insert(key, packet);
            }
        }
    }

    fn pair(&self, host: &Host, peer: usize, (stamp, turn): (Stamp, Turn), packet: Packet) {
        let header = packet.header();
        if header.stamp == stamp && [0, turn.bytes() as u64].contains(&header.bytes) {
            return turn.when_ready(host, move |host, turn| {
                Node::of(host).receive(host, peer, turn, &packet)
            });
        }
        self.exchange.0.lock().disputed.push((peer, turn, packet));
        self.service.rouse();
        self.fail_expected(host);
    }

    fn receive(&self, host: &Host, peer: usize, mut turn: Granted, packet: &Packet) {
        let (header, start, failures) = (packet.header(), host.trace_time(), packet.failures());
        if !turn.may_write() {
            return turn.finish(host, failures.into_iter().next().map_or(Ok(()), |(_, e)| Err(e)));
        }
        turn.vacate();
        failures.into_iter().for_each(|(elements, error)| turn.add_poison(elements, &error));
        let message = Message { from: peer, to: self.rank, number: header.number };
        if header.tag != 0 {
            let cargo = Box::new(Cargo { turn, message, start });
            return self.submit(Order::Receive(peer, header.tag, cargo));
        }
        turn.write()[..packet.data().len()].copy_from_slice(packet.data());
        turn.trace(host, message, start);
        turn.finish(host, Ok(()));
    }

    /// Ends a large send or receive that MPI has completed.
    pub fn unload(&self, host: &Host, Cargo { turn, message, start }: Cargo) {
        if message.from == self.rank {
            self.exchange.0.lock().offered.remove(&(message.to, message.number));
        }
        turn.trace(host, message, start);
        turn.finish(host, Ok(()));
    }

    /// Once the cluster has stopped, fails every receive, and lets every sender finish.
    pub fn fail_expected(&self, host: &Host) {
        let Some(error) = self.watch.stopped() else { return };
        let mut table = self.exchange.0.lock();
        let mut turns = Vec::from_iter(table.expected.drain().map(|(_, (_, turn))| turn));
        let mut packets = Vec::from_iter(table.early.drain().map(|((peer, _), it)| (peer, it)));
        for (peer, turn, packet) in table.disputed.drain(..) {
            turns.push(turn);
            packets.push((peer, packet));
        }
        drop(table);
        packets.iter().for_each(|(peer, packet)| self.refuse(*peer, packet));
        turns.into_iter().for_each(|turn| fail(host, turn, error.clone()));
    }

    /// MPI cannot take a send back, so data that nobody wants is received and dropped.
    fn refuse(&self, peer: usize, packet: &Packet) {
        let Header { tag, bytes, .. } = packet.header();
        if tag != 0 {
            self.submit(Order::Drop(peer, tag, bytes as usize));
        }
    }
}

fn fail(host: &Host, turn: Turn, error: Error) {
    turn.when_ready(host, move |host, turn| {
        turn.add_poison(turn.elements(), &error);
        turn.finish(host, Err(error));
    });
}
