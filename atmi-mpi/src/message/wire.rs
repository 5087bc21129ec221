//! The MPI calls that move messages. One thread makes them at a time.
//!
//! Packets go to one receive that is always posted, so matching costs the same however many
//! messages are awaited. Large data travels from buffer to buffer on a second communicator, under a
//! tag that its packet names. It is sent synchronously, so a tag is free again when its send ends.
//!
//! MPI errors are fatal on both communicators, so no call here returns one.

use super::packet::{Header, Kind, Packet};
use atmi::ranks::{Granted, Message};
use mpi::ffi::{self, MPI_Request, MPI_Status};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{AsRaw, Communicator};
use rustc_hash::FxHashMap;
use std::ffi::c_int;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Instant;

/// Open MPI sends up to 4 KiB, its own header included, without waiting for the receiver.
const FRAGMENT: usize = 4000;
/// The most data that travels inside a packet.
pub const SMALL: usize = FRAGMENT - size_of::<Header>();
/// MPI counts in 32 bits, so larger data goes in pieces. They match in order.
const PIECE: usize = 1 << 30;

/// The tags of a packet's last fragment, and of those before it.
const LAST: c_int = 0;
const MORE: c_int = 1;

/// A large send or receive. Its turn keeps the memory in place and other users away.
pub struct Cargo {
    pub turn: Granted,
    pub message: Message,
    pub start: Option<Instant>,
}

/// What a request needs until it is complete.
enum Keep {
    Bytes(#[expect(dead_code, reason = "MPI uses it")] Vec<u8>),
    /// Shared by its pieces, with the tag to free if it is a send.
    Cargo(Arc<Cargo>, Option<c_int>),
}

pub struct Wire {
    packets: SimpleCommunicator,
    data: SimpleCommunicator,
    /// Not a box, since MPI writes to it while this is borrowed.
    inbox: NonNull<[u8; FRAGMENT]>,
    listening: MPI_Request,
    /// By peer, the fragments of a packet so far.
    partial: FxHashMap<usize, Vec<u8>>,
    requests: Vec<MPI_Request>,
    kept: Vec<Keep>,
    completed: Vec<c_int>,
    spare: Vec<u8>,
    free_tags: Vec<c_int>,
    unused_tags: std::ops::RangeInclusive<c_int>,
    written_to: Vec<bool>,
}

// SAFETY: MPI's handles belong to no thread, and the post keeps to the thread level.
unsafe impl Send for Wire {}

/// A communicator of our own, whose messages cannot meet the program's.
pub fn duplicate(communicator: &impl Communicator) -> SimpleCommunicator {
    let own = communicator.duplicate();
    // SAFETY: both handles are live.
    unsafe { ffi::MPI_Comm_set_errhandler(own.as_raw(), ffi::RSMPI_ERRORS_ARE_FATAL) };
    own
}

pub fn is_main_thread() -> bool {
    let mut flag = 0;
    // SAFETY: any thread may ask, and it writes one integer.
    unsafe { ffi::MPI_Is_thread_main(&mut flag) };
    flag != 0
}

fn largest_tag() -> c_int {
    let (mut value, mut found) = (std::ptr::null::<c_int>(), 0);
    // SAFETY: the standard attaches a pointer to an integer to the world, under this key.
    unsafe {
        let key = ffi::MPI_TAG_UB as c_int;
        ffi::MPI_Comm_get_attr(ffi::RSMPI_COMM_WORLD, key, (&raw mut value).cast(), &mut found);
        *value
    }
}

/// Calls `start` with the place for a request.
fn request(start: impl FnOnce(*mut MPI_Request) -> c_int) -> MPI_Request {
    // SAFETY: it is a constant.
    let mut request = unsafe { ffi::RSMPI_REQUEST_NULL };
    start(&mut request);
    request
}

/// The status of a request that is complete.
fn test(request: &mut MPI_Request) -> Option<MPI_Status> {
    let mut done = 0;
    // SAFETY: a status is plain integers, and the request is live or null.
    unsafe {
        let mut status = std::mem::zeroed();
        ffi::MPI_Test(request, &mut done, &mut status);
        (done != 0).then_some(status)
    }
}

fn pieces(memory: *mut [u8]) -> impl Iterator<Item = (*mut std::ffi::c_void, c_int)> {
    let piece = move |at| {
        (memory.cast::<u8>().wrapping_add(at).cast(), PIECE.min(memory.len() - at) as c_int)
    };
    (0..memory.len()).step_by(PIECE).map(piece)
}

impl Wire {
    pub fn new(data: SimpleCommunicator) -> Wire {
        let mut wire = Wire {
            packets: duplicate(&data),
            written_to: vec![false; data.size() as usize],
            data,
            inbox: NonNull::from(Box::leak(Box::new([0; FRAGMENT]))),
            listening: request(|_| 0),
            partial: FxHashMap::default(),
            requests: Vec::new(),
            kept: Vec::new(),
            completed: Vec::new(),
            spare: Vec::new(),
            free_tags: Vec::new(),
            unused_tags: 1..=largest_tag(),
        };
        wire.listen();
        wire
    }

    fn listen(&mut self) {
        let (inbox, packets) = (self.inbox.as_ptr().cast(), self.packets.as_raw());
        // SAFETY: the inbox is that large, and is freed only after `close` has ended the receive.
        self.listening = request(|request| unsafe {
            let (any_source, any_tag) = (ffi::RSMPI_ANY_SOURCE, ffi::RSMPI_ANY_TAG);
            ffi::MPI_Irecv(
                inbox,
                FRAGMENT as c_int,
                ffi::RSMPI_UINT8_T,
                any_source,
                any_tag,
                packets,
                request,
            )
        });
    }

    pub fn is_busy(&self) -> bool {
        !self.requests.is_empty()
    }

    fn keep(&mut self, request: MPI_Request, keep: Keep) {
        self.requests.push(request);
        self.kept.push(keep);
    }

    pub fn send_packet(&mut self, peer: usize, packet: &Packet) {
        // The sender of a farewell must know when the peer has taken all its packets.
        let send =
            if packet.header().kind() == Kind::Farewell { ffi::MPI_Issend } else { ffi::MPI_Isend };
        self.written_to[peer] = true;
        let mut fragments = packet.0.chunks(FRAGMENT).peekable();
        while let Some(fragment) = fragments.next() {
            let mut bytes = std::mem::take(&mut self.spare);
            fragment.clone_into(&mut bytes);
            let (tag, packets) =
                (if fragments.peek().is_some() { MORE } else { LAST }, self.packets.as_raw());
            let (start, count) = (bytes.as_ptr().cast(), bytes.len() as c_int);
            // SAFETY: the bytes are kept until the request is complete.
            let mut request = request(|request| unsafe {
                send(start, count, ffi::RSMPI_UINT8_T, peer as c_int, tag, packets, request)
            });
            match test(&mut request) {
                Some(_) => self.spare = bytes,
                None => self.keep(request, Keep::Bytes(bytes)),
            }
        }
    }

    /// Sends the packet, and the data under a new tag.
    pub fn send(&mut self, peer: usize, mut packet: Packet, cargo: Cargo) {
        let Some(tag) = self.free_tags.pop().or_else(|| self.unused_tags.next()) else {
            eprintln!("atmi: more large messages are on their way than this MPI has tags");
            self.data.abort(1);
        };
        packet.set_tag(tag);
        self.send_packet(peer, &packet);
        let (memory, cargo, data) = (cargo.turn.memory(), Arc::new(cargo), self.data.as_raw());
        for (start, count) in pieces(memory) {
            // SAFETY: the turn may read the memory, and is kept until the request is complete.
            let request = request(|request| unsafe {
                ffi::MPI_Issend(start, count, ffi::RSMPI_UINT8_T, peer as c_int, tag, data, request)
            });
            self.keep(request, Keep::Cargo(cargo.clone(), Some(tag)));
        }
    }

    pub fn receive(&mut self, peer: usize, tag: c_int, cargo: Cargo) {
        assert!(cargo.turn.may_write());
        let (memory, cargo) = (cargo.turn.memory(), Arc::new(cargo));
        for piece in pieces(memory) {
            // SAFETY: the turn may write the memory.
            unsafe { self.receive_piece(peer, tag, piece, Keep::Cargo(cargo.clone(), None)) };
        }
    }

    pub fn receive_and_drop(&mut self, peer: usize, tag: c_int, bytes: usize) {
        for (_, count) in pieces(std::ptr::slice_from_raw_parts_mut(std::ptr::null_mut(), bytes)) {
            let mut scratch = vec![0u8; count as usize];
            let piece = (scratch.as_mut_ptr().cast(), count);
            // SAFETY: the vector is that large.
            unsafe { self.receive_piece(peer, tag, piece, Keep::Bytes(scratch)) };
        }
    }

    /// # Safety
    ///
    /// MPI may write the piece for as long as `keep` lives.
    unsafe fn receive_piece(
        &mut self,
        peer: usize,
        tag: c_int,
        piece: (*mut std::ffi::c_void, c_int),
        keep: Keep,
    ) {
        let data = self.data.as_raw();
        // SAFETY: the caller's promise.
        let request = request(|request| unsafe {
            ffi::MPI_Irecv(piece.0, piece.1, ffi::RSMPI_UINT8_T, peer as c_int, tag, data, request)
        });
        self.keep(request, keep);
    }

    /// The next packet that has arrived, and its sender.
    pub fn next_packet(&mut self) -> Option<(usize, Packet)> {
        loop {
            let (status, mut count) = (test(&mut self.listening)?, 0);
            // SAFETY: the receive is complete, so MPI has left the inbox.
            let fragment = unsafe {
                ffi::MPI_Get_count(&status, ffi::RSMPI_UINT8_T, &mut count);
                &self.inbox.as_ref()[..count as usize]
            };
            let (peer, is_last) = (status.MPI_SOURCE as usize, status.MPI_TAG == LAST);
            let packet = if is_last && !self.partial.contains_key(&peer) {
                Some(smallvec::SmallVec::from_slice(fragment))
            } else {
                self.partial.entry(peer).or_default().extend_from_slice(fragment);
                is_last.then(|| self.partial.remove(&peer).unwrap_or_default().into())
            };
            self.listen();
            if let Some(packet) = packet {
                return Some((peer, Packet(packet)));
            }
        }
    }

    /// Adds the large sends and receives that are complete.
    pub fn collect(&mut self, done: &mut Vec<Cargo>) {
        if self.requests.is_empty() {
            return;
        }
        let (all, mut count) = (self.requests.len(), 0);
        self.completed.resize(all, 0);
        // SAFETY: there is room for an index for each request, and all of them are active.
        unsafe {
            let (requests, indices) = (self.requests.as_mut_ptr(), self.completed.as_mut_ptr());
            ffi::MPI_Testsome(
                all as c_int,
                requests,
                &mut count,
                indices,
                ffi::RSMPI_STATUSES_IGNORE,
            );
        }
        self.completed.truncate(count as usize);
        self.completed.sort_unstable();
        for &index in self.completed.iter().rev() {
            self.requests.swap_remove(index as usize);
            if let Keep::Cargo(cargo, tag) = self.kept.swap_remove(index as usize)
                && let Some(cargo) = Arc::into_inner(cargo)
            {
                self.free_tags.extend(tag);
                done.push(cargo);
            }
        }
    }

    /// Comes after this rank's last packet. Once these are complete, its peers have had them all.
    pub fn say_farewell(&mut self) {
        let farewell = Packet::new(Header::of(Kind::Farewell), &[]);
        for peer in 0..self.written_to.len() {
            if self.written_to[peer] {
                self.send_packet(peer, &farewell);
            }
        }
    }

    /// Starts a barrier, which counts as a request.
    pub fn start_barrier(&mut self) {
        let packets = self.packets.as_raw();
        // SAFETY: the communicator is live.
        let request = request(|request| unsafe { ffi::MPI_Ibarrier(packets, request) });
        self.keep(request, Keep::Bytes(Vec::new()));
    }

    /// Gives back the communicator that it was made with. Nothing is on its way any more.
    pub fn close(mut self) -> SimpleCommunicator {
        assert!(!self.is_busy());
        // SAFETY: the receive is active, and once it has ended nothing points to the inbox.
        unsafe {
            ffi::MPI_Cancel(&mut self.listening);
            ffi::MPI_Wait(&mut self.listening, ffi::RSMPI_STATUS_IGNORE);
            drop(Box::from_raw(self.inbox.as_ptr()));
        }
        self.data
    }
}
