//! Merges the traces of all ranks into the one timeline that rank 0 writes.

use atmi::ranks::{Host, write_events};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, Destination, Root, Source};
use std::fs::File;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

/// Round trips to compare two clocks. The quickest counts.
const ROUND_TRIPS: usize = 8;
const EVENTS_PER_MESSAGE: usize = 1 << 12;

pub struct Timeline {
    /// On rank 0.
    file: Option<(PathBuf, File)>,
    /// When it begins, on rank 0's clock.
    zero: i64,
}

/// Nanoseconds on the clock that all processes of a machine share.
fn clock() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |time| time.as_nanos() as i64)
}

impl Timeline {
    /// There is one on every rank if rank 0 has a file.
    pub fn begin(all: &SimpleCommunicator, file: Option<(PathBuf, File)>) -> Option<Timeline> {
        let mut zero = if file.is_some() { clock() } else { -1 };
        all.process_at_rank(0).broadcast_into(&mut zero);
        (zero >= 0).then_some(Timeline { file, zero })
    }

    pub fn merge(self, all: &SimpleCommunicator, host: &Host) {
        let since_zero =
            |ahead: i64| Duration::from_nanos((clock() - ahead - self.zero).max(0) as u64);
        let events = |ahead| host.timeline_events(Instant::now() - since_zero(ahead));
        let Some((path, file)) = &self.file else {
            let root = all.process_at_rank(0);
            for batch in events(clock_ahead_of(&root)).chunks(EVENTS_PER_MESSAGE) {
                root.send(batch.join(",\n").as_bytes());
            }
            return root.send(b"".as_slice());
        };
        let mut theirs = (1..all.size()).flat_map(|rank| {
            let peer = all.process_at_rank(rank);
            for _ in 0..ROUND_TRIPS {
                peer.receive::<i64>();
                peer.send(&clock());
            }
            let batches = std::iter::repeat_with(move || peer.receive_vec::<u8>().0);
            batches
                .take_while(|batch| !batch.is_empty())
                .map(|it| String::from_utf8_lossy(&it).into_owned())
        });
        if let Err(error) = write_events(file, events(0).into_iter().chain(&mut theirs)) {
            eprintln!("atmi: cannot write {}: {error}", path.display());
            theirs.for_each(drop);
        }
    }
}

/// How far this machine's clock is ahead of the root's: zero, unless the round trips rule that out.
fn clock_ahead_of(root: &(impl Source + Destination)) -> i64 {
    let round_trip = |_| {
        let sent = clock();
        root.send(&sent);
        let (theirs, back) = (root.receive::<i64>().0, clock());
        (back - sent, sent.midpoint(back) - theirs)
    };
    let (time, ahead) = (0..ROUND_TRIPS).map(round_trip).min().unwrap_or_default();
    if ahead.abs() <= time / 2 { 0 } else { ahead }
}
