//! A record of what ran, where and when, and three views of it.

mod dot;
mod placement;
mod recorder;
pub mod reports;
mod summary;
#[cfg(test)]
mod tests;
mod timeline;

pub use placement::{PlaceEstimate, Placement, Reason};
pub(crate) use recorder::Recorder;
pub use summary::{CopySummary, KernelSummary, Summary, TimeSummary};
pub use timeline::write_events;

use std::{
    borrow::Cow,
    collections::HashMap,
    fmt,
    time::{Duration, Instant},
};

/// Something that ran.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    /// What other spans call it in `after`. A part may have the id of its task.
    pub id: u64,
    pub name: Cow<'static, str>,
    pub kind: Kind,
    pub track: Track,
    pub start: Instant,
    pub end: Instant,
    /// The ids of its predecessors. They may repeat, or be missing from the trace.
    pub after: Vec<u64>,
    pub failure: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Task,
    /// One range of a task that is spread over the cores.
    Part,
    Copy {
        bytes: usize,
        /// The task that it was made for, or zero.
        reader: u64,
    },
    /// One end of it.
    Message {
        bytes: usize,
        message: Message,
    },
}

/// Names a message between ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Message {
    /// The sender.
    pub from: usize,
    /// The receiver.
    pub to: usize,
    /// Its place among the messages between the two.
    pub number: u64,
}

/// Where a span ran. Tracks are shown in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Track {
    /// A lane of the CPU scheduler. Lane 0 is any caller that runs tasks while it waits.
    Thread(usize),
    Network {
        sends: bool,
    },
    Queue {
        gpu: usize,
        queue: usize,
    },
    Upload {
        gpu: usize,
    },
    Download {
        gpu: usize,
    },
}

impl Span {
    fn duration(&self) -> Duration {
        self.end.saturating_duration_since(self.start)
    }
}

impl Track {
    fn site(self) -> Site {
        match self {
            Track::Thread(_) | Track::Network { .. } => Site(None),
            Track::Queue { gpu, .. } | Track::Upload { gpu } | Track::Download { gpu } => {
                Site(Some(gpu))
            }
        }
    }
}

/// A GPU by its index, or the CPU.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Site(Option<usize>);

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            None => f.write_str("CPU"),
            Some(gpu) => write!(f, "GPU {gpu}"),
        }
    }
}

/// The tasks and copies that a runtime had finished at some moment.
#[derive(Clone, Debug)]
pub struct Trace {
    /// By start, and the longer first, so that a span comes before those inside it.
    spans: Vec<Span>,
    /// By id, for the tasks that the runtime had a say in.
    placements: HashMap<u64, Placement>,
}

impl Trace {
    fn new(mut spans: Vec<Span>) -> Trace {
        spans.sort_by_key(|span| {
            (span.start, std::cmp::Reverse(span.end), span.kind == Kind::Part, span.id)
        });
        Trace { spans, placements: HashMap::new() }
    }

    /// Each edge once, as the indices of its earlier and its later span.
    fn edges(&self) -> Vec<(usize, usize)> {
        let whole = || self.spans.iter().enumerate().filter(|(_, span)| span.kind != Kind::Part);
        let index_of: HashMap<u64, usize> = whole().map(|(index, span)| (span.id, index)).collect();
        // A task that was split has no span, and its parts stand for it.
        let mut parts_of = HashMap::<u64, Vec<usize>>::new();
        for (index, span) in whole() {
            self.whole(span.id).inspect(|&task| parts_of.entry(task).or_default().push(index));
        }
        let mut edges = Vec::new();
        for (to, span) in whole() {
            let parts = span.after.iter().filter_map(|id| parts_of.get(id)).flatten();
            let known = span.after.iter().filter_map(|id| index_of.get(id)).chain(parts);
            edges.extend(known.filter(|&&from| from != to).map(|&from| (from, to)));
            if let Kind::Copy { reader: reader @ 1.., .. } = span.kind {
                edges.extend(index_of.get(&reader).map(|&reader| (to, reader)));
            }
        }
        edges.sort_unstable();
        edges.dedup();
        edges
    }
}

/// The text on one line, with its control characters spelled out.
fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}
