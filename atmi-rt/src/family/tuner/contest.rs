//! Checking and timing candidates, whatever their family.

use super::pace::Pace;
use super::sample::Output;
use crate::error::{Error, ErrorKind, Result};
use crate::place::Place;
use crate::runtime::Runtime;
use crate::task::outcome::handle::Task;
use std::time::Duration;

/// A timing is of as many launches as take a few milliseconds, up to this many.
const MOST_LAUNCHES: u32 = 512;
const FIRST_BATCH: Duration = Duration::from_millis(1);
/// After its first timing, a candidate gets another in each round where its best time is within
/// that factor of the leader's. The second number is the round's milliseconds.
const ROUNDS: [(f64, u64); 6] = [(2.0, 1), (1.5, 1), (1.3, 2), (1.2, 3), (1.1, 3), (1.1, 3)];

/// What became of a candidate.
#[derive(Clone, Debug)]
pub enum Outcome {
    /// It gave the reference's results, and one launch in a long series takes this long.
    Timed(Duration),
    /// It did not compile, it failed, or its results differ ([`ErrorKind::Mismatch`]).
    Rejected(Error),
    /// The budget ran out first.
    NotTried,
}

pub struct Contest<'a, 'p> {
    pub bench: &'a Runtime,
    pub place: Place,
    pub pace: &'a mut Pace<'p>,
    pub outputs: Vec<Box<dyn Output>>,
    pub tolerance: f64,
    /// Launches a candidate, and keeps its times if asked to.
    pub launch: &'a dyn Fn(usize, bool) -> Result<Task<()>>,
}

impl Contest<'_, '_> {
    /// The outputs have the reference's results. Only those that are `admitted` are tried, and the
    /// first of them even if the budget is spent.
    pub fn run(mut self, admitted: &[usize], outcomes: &mut [Outcome]) -> Result<()> {
        self.outputs.iter_mut().try_for_each(|output| output.expect())?;
        let mut times = Vec::<(usize, Vec<Duration>)>::new();
        self.pace.begin("checking", admitted.len());
        for &index in admitted {
            if !self.pace.has_left(0.1) && (!times.is_empty() || self.pace.is_interrupted()) {
                break;
            }
            match self.check(index).and_then(|rough| self.time(index, rough, FIRST_BATCH)) {
                Ok(time) => times.extend(time.map(|time| (index, vec![time]))),
                Err(error) => outcomes[index] = self.reject(error)?,
            }
            self.pace.step();
        }

        self.pace.begin("timing", ROUNDS.len());
        let best = |times: &[Duration]| times.iter().copied().min().unwrap_or(Duration::MAX);
        for (factor, batch) in ROUNDS {
            let leader = times.iter().map(|(_, times)| best(times)).min().unwrap_or_default();
            for (index, times) in times.iter_mut().filter(|(_, times)| !times.is_empty()) {
                if best(times) <= leader.mul_f64(factor) && self.pace.has_left(0.0) {
                    match self.time(*index, best(times), Duration::from_millis(batch)) {
                        Ok(time) => times.extend(time),
                        Err(error) => {
                            (outcomes[*index], *times) = (self.reject(error)?, Vec::new())
                        }
                    }
                }
            }
            self.pace.step();
        }
        for (index, mut times) in times.into_iter().filter(|(_, times)| !times.is_empty()) {
            times.sort_unstable();
            outcomes[index] = Outcome::Timed(times[(times.len() - 1) / 2]);
        }
        Ok(())
    }

    fn reject(&self, error: Error) -> Result<Outcome> {
        // The other launches of its batch have failed too, and need not be reported.
        while self.bench.wait_all().is_err() {}
        if error.kind() == ErrorKind::DeviceLost {
            return Err(error);
        }
        self.reset().map(|()| Outcome::Rejected(error))
    }

    /// This also heals what a failed candidate has poisoned.
    fn reset(&self) -> Result<()> {
        self.outputs.iter().try_for_each(|output| output.reset(self.bench, self.place))
    }

    /// Gives a rough time, from a second launch: the first may start a library or fetch data.
    fn check(&self, index: usize) -> Result<Duration> {
        self.reset()?;
        (self.launch)(index, false)?.wait()?;
        for (number, output) in self.outputs.iter().enumerate() {
            output.compare(number, self.tolerance)?;
        }
        batch(self.launch, index, 1)
    }

    fn time(&mut self, index: usize, rough: Duration, total: Duration) -> Result<Option<Duration>> {
        let launches = (total.div_duration_f64(rough) as u32).clamp(1, MOST_LAUNCHES);
        let Contest { pace, launch, .. } = self;
        pace.alone(rough * (launches + 1), || batch(*launch, index, launches))
    }
}

/// The time from the end of one launch to the end of the next, on the device's own clock. That
/// counts all that a program pays: the kernel, any packing, and a host that cannot keep up.
fn batch(
    launch: &dyn Fn(usize, bool) -> Result<Task<()>>,
    index: usize,
    launches: u32,
) -> Result<Duration> {
    let first = launch(index, true)?.event();
    (1..launches).try_for_each(|_| launch(index, false).map(drop))?;
    let last = launch(index, true)?.event();
    first.wait().and(last.wait())?;
    let times = first.times().zip(last.times());
    let (first, last) =
        times.ok_or_else(|| Error::new(ErrorKind::Device, "the device did not time it"))?;
    Ok(((last.end - first.end) / launches).max(Duration::from_nanos(1)))
}
