//! What one kernel takes at one size, on the CPU and with each implementation on each GPU.

use super::loops::Loop;
use super::samples::Samples;
use super::shares::Shares;
use crate::place::Place;

/// Samples that are trusted however short they are.
const ENOUGH_ON_CPU: u32 = 32;
const ENOUGH_ON_GPU: u32 = 3;
/// How many times as fast as the cores a GPU is hoped to be, and how many times as slow the cores.
const HOPED_GAIN: u64 = 16;
const HOPED_LOSS: f32 = 8.0;
const MOST_DISTURBANCE: u64 = 30_000;
/// No kernel takes less on a GPU.
pub const LEAST_ON_GPU: u64 = 1_000;

/// What can be told of a kernel at some size without running it.
#[derive(Clone, Copy)]
pub struct Nature {
    /// Whether the CPU spreads it over the cores.
    pub spreads: bool,
    /// The share of a GPU that it fills.
    pub fill: f32,
    /// Its GPU implementations.
    pub ways: usize,
}

pub struct Entry {
    /// The times are for launches of this weight.
    pub weight: u64,
    pub nature: Nature,
    /// The CPU, then the implementations of each GPU.
    places: Vec<Samples>,
    /// Its time on the CPU when its loop was last settled.
    pub audited: Option<u64>,
    /// Whether its last task was short, and went to the only GPU with nothing to learn.
    pub is_steady: bool,
    /// An entry of the same loop. The one that is its own parent speaks for the loop.
    pub parent: u32,
    pub as_loop: Loop,
    /// See [`Loop::aged_at`].
    pub aged_at: u64,
    pub shares: Shares,
}

impl Entry {
    /// `near` are the same kernel's entries of the next smaller and the next larger size.
    pub fn new(
        index: u32,
        weight: u64,
        nature: Nature,
        gpus: usize,
        near: [Option<&Entry>; 2],
    ) -> Self {
        let samples = |at: usize| {
            let known = |near: &Entry| Some((near.weight, near.places.get(at)?.measured()?));
            let enough = if at == 0 { ENOUGH_ON_CPU } else { ENOUGH_ON_GPU };
            Samples::new(enough, carry_over(weight, near.map(|near| near.and_then(known))))
        };
        let places = (0..=gpus * nature.ways).map(samples).collect();
        let (audited, is_steady, as_loop, aged_at, shares) = Default::default();
        Entry {
            weight,
            nature,
            places,
            audited,
            is_steady,
            parent: index,
            as_loop,
            aged_at,
            shares,
        }
    }

    fn index(&self, place: Place, way: usize) -> usize {
        if let Place::Gpu(gpu) = place { 1 + gpu * self.nature.ways + way } else { 0 }
    }

    pub fn at(&self, place: Place, way: usize) -> &Samples {
        &self.places[self.index(place, way)]
    }

    /// None for a place or an implementation that it has not.
    pub fn at_mut(&mut self, place: Place, way: usize) -> Option<&mut Samples> {
        let index = self.index(place, way);
        self.places.get_mut(index)
    }

    /// Counts a launch against each refusal.
    pub fn forgive(&mut self) {
        self.places.iter_mut().for_each(|it| it.refused = it.refused.saturating_sub(1));
    }

    /// See [`Samples::age`].
    pub fn age(&mut self) {
        if self.places[0].estimate().is_none() && self.places[0].pending == 0 {
            self.places[0] = Samples::new(ENOUGH_ON_CPU, Some(self.times()[0]));
        }
        self.places.iter_mut().for_each(Samples::age);
    }

    /// Those of the GPUs that are taken to be able to run it.
    pub fn on_gpus(&self) -> impl Iterator<Item = &Samples> {
        self.places[1..].iter().filter(|samples| samples.refused == 0)
    }

    /// The time on the CPU, and the best on any GPU. Where there is no estimate, it is a hope that
    /// is worth a try but cannot cost much: a kernel that fills a GPU for long could keep the CPU
    /// busy for hours.
    pub fn times(&self) -> [u64; 2] {
        let on_cpu = &self.places[0];
        let any = [on_cpu.estimate(), self.on_gpus().filter_map(Samples::estimate).min()];
        let fair = [on_cpu.fair(), self.on_gpus().filter_map(Samples::fair).min()];
        let hope = |side: usize| {
            let other = fair[1 - side].or(any[1 - side].filter(|_| any[side].is_none()))?;
            Some(match side {
                0 => ((other as f32 * self.nature.fill * HOPED_LOSS) as u64).max(self.weight / 200),
                _ => (other / HOPED_GAIN).max(self.weight / 2000).max(LEAST_ON_GPU),
            })
        };
        let blind = [10_000 + self.weight / 10, 20_000 + self.weight / 1000];
        // A first sample may be an outlier, and must not keep a place from its second.
        let guess = |side| hope(side).into_iter().chain(any[side]).min().unwrap_or(blind[side]);
        [0, 1].map(|side| fair[side].unwrap_or_else(|| guess(side)))
    }

    /// What a time on the CPU comes to once nothing is placed. Tasks that the executor hands over
    /// meet cold caches and sleeping workers, so until the loop has settled, a part is forgiven.
    pub fn undisturbed(&self, time: u64) -> u64 {
        let hoped = time - (time / 5 * 2).min(MOST_DISTURBANCE);
        // An audit misses the pauses between tasks. Below an eighth, the kernel has become slower.
        self.audited.map_or(hoped, |audited| audited + audited / 6).clamp(time / 8, time)
    }

    /// The implementation to run on a GPU, among those that are `allowed`: one that has yet to be
    /// timed, or else the quickest.
    pub fn best_way(&self, gpu: usize, allowed: impl Fn(usize) -> bool) -> Option<usize> {
        (0..self.nature.ways).filter(|&way| allowed(way)).min_by_key(|&way| {
            let samples = self.at(Place::Gpu(gpu), way);
            let is_due = samples.measured().is_none() && !samples.is_awaited();
            (samples.refused > 0, !is_due, samples.estimate().unwrap_or(u64::MAX))
        })
    }
}

/// A hope for one weight, from the weights and times of its neighbours. Between two, it follows the
/// power law through both. Beside one, it is the lower the further away that is.
fn carry_over(weight: u64, near: [Option<(u64, u64)>; 2]) -> Option<u64> {
    let ratio = |to: u64, from: u64| to as f64 / from as f64;
    let ((from, time), exponent) = match near {
        [Some(below), Some(above)] => {
            (below, ratio(above.1, below.1).ln() / ratio(above.0, below.0).ln())
        }
        [Some(below), None] => (below, 0.5),
        [None, above] => (above?, 1.5),
    };
    Some((time as f64 * ratio(weight, from).powf(exponent)) as u64)
}
