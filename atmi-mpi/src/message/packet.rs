//! The bytes that begin a message, and that are all of a small one.

use crate::order::journal::Stamp;
use atmi::{Error, ErrorKind};
use bytemuck::{Contiguous, Pod, Zeroable};
use smallvec::SmallVec;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq, Contiguous)]
#[repr(u32)]
pub enum Kind {
    /// Elements of a buffer, or with no elements, the outcome of a task or of a meeting.
    Data,
    Question,
    Answer,
    Journal,
    Stop,
    /// The last packet to a peer.
    Farewell,
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Header {
    pub kind: u32,
    /// The tag under which the data travels by itself, or zero if it follows the header.
    pub tag: i32,
    pub number: u64,
    pub stamp: Stamp,
    /// Of the data.
    pub bytes: u64,
}

impl Header {
    pub fn of(kind: Kind) -> Header {
        Header { kind: kind as u32, ..Default::default() }
    }

    pub fn kind(&self) -> Kind {
        Kind::from_integer(self.kind).expect("`of` wrote it")
    }
}

/// A header, any data that is small, and then JSON or text.
pub struct Packet(pub SmallVec<[u8; 120]>);

/// A failure and the elements that it has poisoned: their range, its kind, its rank and its text.
type Poison = (usize, usize, u8, usize, String);

impl Packet {
    #[inline]
    pub fn new(header: Header, rest: &[u8]) -> Packet {
        let mut bytes = SmallVec::with_capacity(size_of::<Header>() + rest.len());
        bytes.extend_from_slice(bytemuck::bytes_of(&header));
        bytes.extend_from_slice(rest);
        Packet(bytes)
    }

    #[inline]
    pub fn header(&self) -> Header {
        bytemuck::pod_read_unaligned(&self.0[..size_of::<Header>()])
    }

    pub fn set_tag(&mut self, tag: i32) {
        let header = Header { tag, ..self.header() };
        self.0[..size_of::<Header>()].copy_from_slice(bytemuck::bytes_of(&header));
    }

    /// The data, if it is in here.
    #[inline]
    pub fn data(&self) -> &[u8] {
        let Header { tag, bytes, .. } = self.header();
        &self.0[size_of::<Header>()..][..if tag == 0 { bytes as usize } else { 0 }]
    }

    #[inline]
    pub fn tail(&self) -> &[u8] {
        &self.0[size_of::<Header>() + self.data().len()..]
    }

    /// Adds failures that have been met on `rank`.
    #[inline]
    pub fn with_failures(mut self, rank: usize, failures: &[(Range<usize>, Error)]) -> Packet {
        if !failures.is_empty() {
            let poison = |(Range { start, end }, error): &(Range<usize>, Error)| -> Poison {
                let (kind, text) = (error.kind().into_integer(), error.to_string());
                match error.rank() {
                    Some(origin) => (*start, *end, kind, origin, text),
                    None => (*start, *end, kind, rank, format!("on rank {rank}, {text}")),
                }
            };
            self.append_json(Vec::from_iter(failures.iter().map(poison)).as_slice());
        }
        self
    }

    fn append_json(&mut self, poison: &[Poison]) {
        self.0.extend(serde_json::to_vec(poison).expect("numbers and strings are JSON"));
    }

    #[inline]
    pub fn failures(&self) -> Vec<(Range<usize>, Error)> {
        if self.tail().is_empty() {
            return Vec::new();
        }
        let all: Vec<Poison> =
            serde_json::from_slice(self.tail()).expect("`with_failures` wrote it");
        let error = |(start, end, kind, rank, text): Poison| {
            let kind = ErrorKind::from_integer(kind).expect("`with_failures` wrote it");
            (start..end, atmi::ranks::error_from(rank, kind, text))
        };
        all.into_iter().map(error).collect()
    }
}
