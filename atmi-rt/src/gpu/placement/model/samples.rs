//! Repeated measurements of one time.

const KEPT: usize = 8;
/// Short runs are the most disturbed by cold caches and sleeping threads, so it takes this much of
/// them before they are trusted.
const AMPLE: u64 = 1_000_000;
/// A GPU is timed again after this much work.
const SAMPLE_PERIOD: u64 = 5_000_000;
/// What a launch counts for at least, towards that.
const LEAST_COUNTED: u64 = 5_000;

#[derive(Clone, Default)]
pub struct Samples {
    latest: [u64; KEPT],
    count: u32,
    /// So many samples are trusted, however short.
    enough: u32,
    trusted: bool,
    /// Zero if there is none. Until the samples are trusted, it may be a hope.
    estimate: u64,
    has_hope: bool,
    /// Samples on their way.
    pub pending: u32,
    /// The work since the last one was asked for.
    untimed: u64,
    /// Whether anything has run here since the last [`age`](Self::age).
    used: bool,
    /// For how many more launches it is taken not to be able to run the kernel.
    pub refused: u32,
}

impl Samples {
    pub fn new(enough: u32, hope: Option<u64>) -> Self {
        let estimate = hope.map_or(0, |hope| hope.max(1));
        Samples { enough, estimate, has_hope: hope.is_some(), ..Default::default() }
    }

    pub fn estimate(&self) -> Option<u64> {
        (self.estimate > 0).then_some(self.estimate)
    }

    /// The estimate, if it rests on enough samples.
    pub fn measured(&self) -> Option<u64> {
        self.trusted.then_some(self.estimate)
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    /// The estimate, if it is too low if anything, so that a place which loses with it has lost.
    pub fn fair(&self) -> Option<u64> {
        (self.trusted || self.has_hope).then_some(self.estimate)
    }

    /// Nothing makes a kernel quick by accident, but much makes it slow. So the estimate is the
    /// second lowest of the latest times, or the lowest of a few.
    pub fn add(&mut self, time: u64) {
        let time = time.max(1);
        self.latest[self.count as usize % KEPT] = time;
        self.count = self.count.checked_add(1).unwrap_or(KEPT as u32);
        let low = self.ranked(|count| usize::from(count > 4));
        self.trusted |= self.count >= self.enough
            || self.count >= 2 && low.saturating_mul(self.count.into()) >= AMPLE;
        self.estimate = if self.trusted || !self.has_hope { low } else { low.min(self.estimate) };
        // If it has really become slower, the next few will say so.
        if time / 4 > self.estimate.max(LEAST_COUNTED) {
            self.untimed = SAMPLE_PERIOD;
        }
    }

    /// The median of the latest, of which there is one.
    pub fn median(&self) -> u64 {
        self.ranked(|count| (count - 1) / 2)
    }

    fn ranked(&self, rank: impl Fn(usize) -> usize) -> u64 {
        let (mut latest, count) = (self.latest, KEPT.min(self.count as usize));
        *latest[..count].select_nth_unstable(rank(count)).1
    }

    /// Notes a launch that should take `time`, and gives whether to measure it.
    pub fn launch(&mut self, time: u64, always: bool) -> bool {
        self.used = true;
        self.untimed = self.untimed.saturating_add(time.max(LEAST_COUNTED));
        let measure = always
            || !self.trusted && !self.is_awaited()
            || self.pending == 0 && self.untimed >= SAMPLE_PERIOD;
        if measure {
            (self.pending, self.untimed) = (self.pending + 1, 0);
        }
        measure
    }

    /// Whether the samples on their way will be enough to trust.
    pub fn is_awaited(&self) -> bool {
        !self.trusted && self.count + self.pending >= self.enough
    }

    /// Turns an estimate that has long been passed over into a hope. If that is enough to win, it
    /// is measured again.
    pub fn age(&mut self) {
        if !std::mem::take(&mut self.used) {
            let hope = self.estimate().map(|time| time / 4);
            *self = Samples { pending: self.pending, ..Samples::new(self.enough, hope) };
        }
    }
}
