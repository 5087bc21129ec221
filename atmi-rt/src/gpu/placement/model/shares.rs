//! How much of a split launch each place gets.

use crate::place::Place;
use smallvec::SmallVec;

/// What each part beyond the first costs: its launch, and the wait for it.
const PART: f64 = 50_000.0;
/// A split must take less than this share of the time that the best place takes alone.
const WORTHWHILE: f64 = 0.85;
/// Other shares move data, so they must take less than this share of the present ones' time.
const BETTER: f64 = 0.9;
/// A smaller part is left out.
const LEAST_SHARE: f64 = 0.02;

/// A place that could take a part.
pub struct Bidder {
    pub place: Place,
    /// The time until it can start.
    pub delay: u64,
    /// Its time for the whole launch, with the copies that grow with its share.
    pub time: u64,
}

/// Places and their shares, which add up to one.
#[derive(Clone, Default)]
pub struct Shares(pub SmallVec<[(Place, f64); 2]>);

impl Shares {
    /// Changes them if that is clearly better. False if no split is worthwhile.
    pub fn update(&mut self, bidders: &[Bidder]) -> bool {
        let alone = bidders.iter().map(|bidder| bidder.delay + bidder.time).min().unwrap_or(0);
        let even = Shares::ending_together(bidders.iter().collect());
        let Some(mut time) = even.time(bidders) else { return false };
        match self.time(bidders).filter(|present| time > BETTER * present) {
            // Going back to one place moves data too.
            Some(present) => time = present * BETTER.sqrt(),
            None => *self = even,
        }
        let pays = self.0.len() > 1 && time < WORTHWHILE * alone as f64;
        if !pays {
            self.0.clear();
        }
        pays
    }

    fn ending_together(mut bidders: Vec<&Bidder>) -> Shares {
        loop {
            let rate = |bidder: &Bidder| 1.0 / bidder.time.max(1) as f64;
            let lost: f64 = bidders.iter().map(|it| it.delay as f64 * rate(it)).sum();
            let end = (1.0 + lost) / bidders.iter().map(|it| rate(it)).sum::<f64>();
            let share = |bidder: &Bidder| (end - bidder.delay as f64) * rate(bidder);
            let least = bidders.iter().enumerate().min_by(|a, b| share(a.1).total_cmp(&share(b.1)));
            match least {
                Some((index, it)) if share(it) < LEAST_SHARE || share(it) * end < PART => {
                    bidders.remove(index);
                }
                _ => return Shares(bidders.iter().map(|it| (it.place, share(it))).collect()),
            }
        }
    }

    /// None if there are none, or if a place is not among the bidders.
    fn time(&self, bidders: &[Bidder]) -> Option<f64> {
        let end = self.0.iter().try_fold(0.0f64, |end, &(place, share)| {
            let bidder = bidders.iter().find(|bidder| bidder.place == place)?;
            Some(end.max(bidder.delay as f64 + share * bidder.time as f64))
        })?;
        Some(end + PART * self.0.len().checked_sub(1)? as f64)
    }
}
