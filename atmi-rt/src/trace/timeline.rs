//! The trace in Chrome's JSON trace event format.
//!
//! Each place is a process there, and each track a thread. A viewer drops spans of one thread
//! that overlap without nesting, so a track gets as many rows as it needs.

use super::{Kind, Message, Placement, Reason, Site, Span, Trace, Track};
use serde_json::{Value, json};
use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
    hash::BuildHasher,
    io::{self, BufWriter, Write},
    ops::Range,
    time::Instant,
};

/// Keeps the ranks' processes and threads apart.
const NUMBERS_OF_A_RANK: usize = 1 << 16;

/// Where a span is drawn.
struct Slot {
    /// Nanoseconds from the start. Never empty, so that an arrow can attach to it.
    time: Range<u64>,
    row: Row,
}

/// A track, and which of its rows.
type Row = (Track, usize);

impl Trace {
    /// Writes a timeline that Perfetto and `chrome://tracing` open, in Chrome's JSON format.
    ///
    /// It has a track for each worker, GPU queue and copy engine, and an arrow for each edge.
    ///
    /// # Errors
    ///
    /// Those of `out`, which need not be buffered.
    pub fn write_timeline(&self, out: impl Write) -> io::Result<()> {
        let zero = self.spans.first().map_or_else(Instant::now, |span| span.start);
        self.with_events(None, zero, |events| write_events(out, events))
    }

    /// A rank's part of a timeline that begins at `zero`.
    pub(crate) fn events_of_rank(&self, rank: usize, zero: Instant) -> Vec<String> {
        self.with_events(Some(rank), zero, |events| events.map(|it| it.to_string()).collect())
    }

    fn with_events<R>(
        &self,
        rank: Option<usize>,
        zero: Instant,
        take: impl FnOnce(&mut dyn Iterator<Item = Value>) -> R,
    ) -> R {
        let slots = self.lay_out(zero);
        let rows: BTreeSet<Row> = slots.iter().map(|slot| slot.row).collect();
        let sites: BTreeSet<Site> = rows.iter().map(|(track, _)| track.site()).collect();
        // Viewers sort by these numbers. They take a thread for a main thread if it has its
        // process's number, so the threads' start above those.
        let base = rank.unwrap_or(0) * NUMBERS_OF_A_RANK;
        let pids: BTreeMap<Site, usize> = sites.iter().copied().zip(base + 1..).collect();
        let tids: BTreeMap<Row, usize> =
            rows.iter().copied().zip(base + pids.len() + 1..).collect();
        let on_row = |row: Row, mut event: Value| {
            event["pid"] = pids[&row.0.site()].into();
            event["tid"] = tids[&row].into();
            event
        };
        let at = |slot: &Slot, mut event: Value| {
            event["ts"] = micros(slot.time.start).into();
            on_row(slot.row, event)
        };

        let processes = pids.iter().flat_map(|(site, &pid)| {
            let name = rank.map_or(site.to_string(), |rank| format!("rank {rank}: {site}"));
            metadata("process", name, pid).map(|mut event| {
                event["pid"] = pid.into();
                event
            })
        });
        let threads = tids.iter().flat_map(|(&row, &tid)| {
            metadata("thread", row_name(row), tid).map(|event| on_row(row, event))
        });
        let spans = self
            .spans
            .iter()
            .zip(&slots)
            .map(|(span, slot)| at(slot, slice(span, slot, self.placements.get(&span.id))));
        // An arrow attaches to the innermost span at its time, which at a span's start is that
        // span. Viewers refuse one that points backwards, as two clocks can make it seem to.
        let forward = self.edges().into_iter().filter(|(from, to)| from < to);
        let arrows = forward.zip((base as u64) << 20..).flat_map(|((from, to), id)| {
            [at(&slots[from], arrow("edge", id, true)), at(&slots[to], arrow("edge", id, false))]
        });
        let messages = self.spans.iter().zip(&slots).filter_map(|(span, slot)| {
            let Kind::Message { message, .. } = span.kind else { return None };
            // A number in JSON is exact up to 53 bits.
            let id = rustc_hash::FxBuildHasher.hash_one(message) >> 11;
            Some(at(slot, arrow("message", id, Some(message.from) == rank)))
        });
        take(&mut processes.chain(threads).chain(spans).chain(arrows).chain(messages))
    }

    /// Puts each span on the first row of its track where it fits.
    fn lay_out(&self, zero: Instant) -> Vec<Slot> {
        // For each row, the ends of the spans that are open, the outermost first.
        let mut tracks = BTreeMap::<Track, Vec<Vec<u64>>>::new();
        let place = |span: &Span| {
            let start = (span.start - zero).as_nanos() as u64;
            let end = start + (span.duration().as_nanos() as u64).max(1);
            let nests = matches!(span.track, Track::Thread(_));
            let rows = tracks.entry(span.track).or_default();
            let fits = |open: &mut Vec<u64>| {
                while open.pop_if(|end| *end <= start).is_some() {}
                open.last().is_none_or(|&outer| nests && end <= outer)
            };
            let row = rows.iter_mut().position(fits).unwrap_or_else(|| {
                rows.push(Vec::new());
                rows.len() - 1
            });
            rows[row].push(end);
            Slot { time: start..end, row: (span.track, row) }
        };
        self.spans.iter().map(place).collect()
    }
}

/// Writes a timeline of events that are JSON objects, or lists of them with commas.
pub fn write_events(out: impl Write, events: impl Iterator<Item: Display>) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    write!(out, r#"{{"displayTimeUnit":"ns","traceEvents":["#)?;
    for (index, event) in events.enumerate() {
        write!(out, "{}\n{event}", if index == 0 { "" } else { "," })?;
    }
    writeln!(out, "\n]}}")?;
    out.flush()
}

/// One end of an arrow.
fn arrow(name: &str, id: u64, starts: bool) -> Value {
    json!({"ph": if starts { "s" } else { "f" }, "bp": "e", "cat": name, "name": name, "id": id})
}

fn slice(span: &Span, slot: &Slot, placement: Option<&Placement>) -> Value {
    let mut args = json!({"id": span.id});
    let category = match span.kind {
        Kind::Task => {
            args["why"] = placement.map_or(Reason::Fixed, |it| it.reason).to_string().into();
            if let Some(Placement { implementation, estimates, .. }) = placement {
                args["estimates"] = estimates.iter().map(ToString::to_string).collect();
                implementation.iter().for_each(|it| args["implementation"] = it.as_str().into());
            }
            "task"
        }
        Kind::Part => "part",
        Kind::Copy { bytes, .. } => {
            args["bytes"] = bytes.into();
            "copy"
        }
        Kind::Message { bytes, message: Message { from, to, .. } } => {
            args = json!({"id": span.id, "bytes": bytes, "from": from, "to": to});
            "message"
        }
    };
    if let Some(failure) = &span.failure {
        args["failure"] = failure.as_str().into();
    }
    let duration = micros(slot.time.end - slot.time.start);
    json!({"ph": "X", "cat": category, "name": span.name, "dur": duration, "args": args})
}

fn metadata(of: &str, name: String, position: usize) -> [Value; 2] {
    [
        json!({"ph": "M", "name": format!("{of}_name"), "args": {"name": name}}),
        json!({"ph": "M", "name": format!("{of}_sort_index"), "args": {"sort_index": position}}),
    ]
}

fn row_name((track, row): Row) -> String {
    let name = match track {
        Track::Thread(0) => "waiting caller".into(),
        Track::Thread(lane) => format!("worker {lane}"),
        Track::Network { sends } => if sends { "send" } else { "receive" }.into(),
        Track::Queue { queue, .. } => format!("queue {queue}"),
        Track::Upload { .. } => "upload".into(),
        Track::Download { .. } => "download".into(),
    };
    if row == 0 { name } else { format!("{name} ({})", row + 1) }
}

fn micros(nanos: u64) -> f64 {
    nanos as f64 / 1e3
}
