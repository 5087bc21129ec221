//! Steps sorted into waves: none follows another of its own wave, or of a later one.

use super::sequence::Step;
use std::ops::Range;

pub struct Waves {
    /// Wave by wave, each in launch order.
    pub order: Vec<u32>,
    ends: Vec<usize>,
    /// The width of a step's wave, averaged over the steps.
    pub usual_width: usize,
}

impl Waves {
    pub fn of(steps: &[Step]) -> Waves {
        let mut depths: Vec<u32> = Vec::with_capacity(steps.len());
        for step in steps {
            let deepest = step.edges.iter().map(|&edge| depths[edge as usize]).max();
            depths.push(deepest.map_or(0, |depth| depth + 1));
        }
        let mut order: Vec<u32> = (0..steps.len() as u32).collect();
        order.sort_by_key(|&step| depths[step as usize]);
        let (mut ends, mut end, mut squares) = (Vec::new(), 0, 0);
        for wave in order.chunk_by(|&a, &b| depths[a as usize] == depths[b as usize]) {
            (end, squares) = (end + wave.len(), squares + wave.len().pow(2));
            ends.push(end);
        }
        Waves { order, ends, usual_width: squares / end.max(1) }
    }

    /// The places of each wave in `order`.
    pub fn iter(&self) -> impl Iterator<Item = Range<usize>> {
        let starts = std::iter::once(&0).chain(&self.ends);
        starts.zip(&self.ends).map(|(&start, &end)| start..end)
    }
}
