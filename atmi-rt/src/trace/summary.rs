//! Totals for each kernel and each kind of copy.

use super::{Kind, Site, Trace, printable};
use crate::machine::units::Bytes;
use std::{cmp::Reverse, collections::BTreeMap, fmt, time::Duration};

/// Where the time of a [`Trace`] went. It prints as two tables.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// A row for each kernel and place, the largest total first.
    pub kernels: Vec<KernelSummary>,
    /// A row for each kind of copy and place, the largest total first.
    pub copies: Vec<CopySummary>,
}

/// The tasks of one kernel at one place.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelSummary {
    /// The kernel.
    pub name: String,
    /// The index of the GPU, or `None` for the CPU.
    pub gpu: Option<usize>,
    /// How many of them failed.
    pub failed: u64,
    /// From the start of each to its end, on however many cores.
    pub times: TimeSummary,
}

/// The copies of one kind at one place.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CopySummary {
    /// The kind of copy.
    pub name: String,
    /// The index of the GPU, or `None` for the CPU.
    pub gpu: Option<usize>,
    /// The bytes of all of them.
    pub bytes: u64,
    /// How long they took.
    pub times: TimeSummary,
}

/// Statistics of one or more durations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TimeSummary {
    /// How many there are.
    pub count: u64,
    /// Their sum.
    pub total: Duration,
    /// The shortest.
    pub min: Duration,
    /// The longest.
    pub max: Duration,
}

impl TimeSummary {
    const NONE: TimeSummary =
        TimeSummary { count: 0, total: Duration::ZERO, min: Duration::MAX, max: Duration::ZERO };

    /// Their mean.
    pub fn mean(&self) -> Duration {
        self.total.div_f64(self.count.max(1) as f64)
    }

    fn add(&mut self, time: Duration) {
        self.count += 1;
        self.total += time;
        self.min = self.min.min(time);
        self.max = self.max.max(time);
    }
}

impl Trace {
    /// Adds up the tasks for each kernel and place, and the copies.
    pub fn summary(&self) -> Summary {
        let (mut kernels, mut copies) = (BTreeMap::new(), BTreeMap::new());
        for span in &self.spans {
            let (rows, amount) = match span.kind {
                Kind::Part => continue,
                Kind::Task => (&mut kernels, u64::from(span.failure.is_some())),
                Kind::Copy { bytes, .. } | Kind::Message { bytes, .. } => {
                    (&mut copies, bytes as u64)
                }
            };
            let key = (&*span.name, span.track.site().0);
            let (times, sum) = rows.entry(key).or_insert((TimeSummary::NONE, 0));
            times.add(span.duration());
            *sum += amount;
        }
        let [kernels, copies] = [kernels, copies].map(|rows| {
            let mut rows = Vec::from_iter(rows);
            rows.sort_by_key(|(_, (times, _))| Reverse(times.total));
            rows.into_iter().map(|((name, gpu), (times, sum))| (name.to_owned(), gpu, sum, times))
        });
        Summary {
            kernels: kernels
                .map(|(name, gpu, failed, times)| KernelSummary { name, gpu, failed, times })
                .collect(),
            copies: copies
                .map(|(name, gpu, bytes, times)| CopySummary { name, gpu, bytes, times })
                .collect(),
        }
    }
}

type Cells = [String; 8];

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernel = |row: &KernelSummary| cells(&row.name, row.gpu, row.times, &row.failed);
        write_table(f, "kernel", "failed", self.kernels.iter().map(kernel))?;
        if !self.copies.is_empty() {
            let copy = |row: &CopySummary| cells(&row.name, row.gpu, row.times, &Bytes(row.bytes));
            f.write_str("\n\n")?;
            write_table(f, "copy", "size", self.copies.iter().map(copy))?;
        }
        Ok(())
    }
}

fn cells(name: &str, gpu: Option<usize>, times: TimeSummary, last: &dyn fmt::Display) -> Cells {
    let [total, mean, min, max] =
        [times.total, times.mean(), times.min, times.max].map(|time| format!("{time:.1?}"));
    let (place, count) = (Site(gpu).to_string(), times.count.to_string());
    [printable(name), place, count, total, mean, min, max, last.to_string()]
}

fn write_table(
    f: &mut fmt::Formatter<'_>,
    first: &str,
    last: &str,
    body: impl Iterator<Item = Cells>,
) -> fmt::Result {
    let heading = [first, "place", "count", "total", "mean", "min", "max", last].map(String::from);
    let rows: Vec<Cells> = [heading].into_iter().chain(body).collect();
    let widths: [usize; 8] = std::array::from_fn(|column| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0)
    });
    for (index, row) in rows.iter().enumerate() {
        for (column, (cell, width)) in row.iter().zip(widths).enumerate() {
            let padding = " ".repeat(width - cell.chars().count());
            match column {
                0 if index == 0 => write!(f, "{cell}{padding}")?,
                0 => write!(f, "\n{cell}{padding}")?,
                1 => write!(f, "  {cell}{padding}")?,
                _ => write!(f, "  {padding}{cell}")?,
            }
        }
    }
    Ok(())
}
