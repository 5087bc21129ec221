use super::*;
use crate::sched::Id;

const GPU: Place = Place::Gpu(0);
const WEIGHT: u64 = 1 << 20;
const MILLI: u64 = 1_000_000;

/// A chain of launches on one set of buffers.
struct Chain {
    model: Model,
    launched: Id,
    last_entry: Option<u32>,
    /// The time to copy the buffers.
    copy: u64,
    host_reads_each_result: bool,
    ways: usize,
}

impl Chain {
    fn new(copy: u64) -> Chain {
        let model = Model::new(Hardware { cores: 16, gpus: 1, queues: 8 });
        Chain { model, launched: 0, last_entry: None, copy, host_reads_each_result: false, ways: 1 }
    }

    fn key(&mut self, kernel: u64, weight: u64) -> Key {
        let nature = Nature { spreads: true, fill: 1.0, ways: self.ways };
        self.model.key(class(kernel, weight), weight, || nature)
    }

    /// Places and runs a launch, which takes `time` of its place and its implementation.
    fn launch(&mut self, kernel: u64, time: impl Fn(Place, u32) -> u64) -> (Place, u32) {
        let mut key = self.key(kernel, WEIGHT);
        let (model, copy, id) = (&mut self.model, self.copy, self.launched + 1);
        self.last_entry.replace(key.entry).map(|last| model.link(key, last));
        self.launched = id;
        let advice = model.advise(key, copy, true);
        if advice.is_fair {
            let downloads = (self.host_reads_each_result.into(), copy);
            let edges = &[id - 1];
            let task =
                Arrival { id, edges, after_idle: false, from_gpus: 0, uploads: 0, downloads };
            model.weigh(key, &advice, &task);
        } else {
            model.excuse(key, &advice);
        }
        let place = if model.advise(key, copy, true).side == Side::Cpu { Place::Cpu } else { GPU };
        key = model.best_way(key, 0, |_| true).unwrap();
        if model.launch(key, place).1 {
            model.note_time(key, place, Some(time(place, key.way)));
        }
        (place, key.way)
    }

    fn places(&mut self, launches: usize, [cpu, gpu]: [u64; 2]) -> Vec<Place> {
        (0..launches).map(|_| self.launch(1, either(cpu, gpu)).0).collect()
    }
}

fn either(cpu: u64, gpu: u64) -> impl Fn(Place, u32) -> u64 {
    move |place, _| if place == Place::Cpu { cpu } else { gpu }
}

#[test]
fn a_quick_kernel_settles_without_starting_the_gpu() {
    let mut chain = Chain::new(10_000);
    assert_eq!(chain.places(100, [500, 1_000]), [Place::Cpu; 100]);
    let key = chain.key(1, WEIGHT);
    assert!(chain.model.with_loop(key, |it| it.credit.is_some()));
}

#[test]
fn data_moves_to_the_faster_side_even_if_one_launch_does_not_pay_for_it() {
    let places = Chain::new(5 * MILLI).places(60, [MILLI, 50_000]);
    assert_eq!((&places[..5], &places[10..]), (&[Place::Cpu; 5][..], &[GPU; 50][..]));
}

#[test]
fn a_loop_stays_on_the_cpu_if_the_host_reads_each_result() {
    let mut chain = Chain { host_reads_each_result: true, ..Chain::new(2 * MILLI) };
    assert_eq!(chain.places(60, [MILLI, 50_000]), [Place::Cpu; 60]);
}

#[test]
fn a_time_that_was_taken_while_settled_corrects_the_hope() {
    // Disturbed, it would lose to the GPU. It is given the chance to show that it does not.
    for (audited, better) in [(9_000, Place::Cpu), (30_000, GPU)] {
        let mut chain = Chain::new(10_000);
        let key = chain.key(1, WEIGHT);
        (0..3).for_each(|_| chain.model.note_time(key, GPU, Some(25_000)));
        assert_eq!(chain.places(100, [22_000, 25_000]), [Place::Cpu; 100]);
        chain.model.note_audit(class(1, WEIGHT), audited);
        assert_eq!(chain.places(100, [22_000, 25_000])[99], better);
    }
}

#[test]
fn one_run_that_is_a_hundred_times_slower_is_forgotten_within_a_few_launches() {
    for (times, better) in [([MILLI, MILLI / 3], GPU), ([MILLI, 3 * MILLI], Place::Cpu)] {
        for outlier in 0..8 {
            let mut chain = Chain::new(10_000);
            let launch = |index| {
                let [cpu, gpu] = times.map(|time| if index == outlier { 100 * time } else { time });
                chain.launch(1, either(cpu, gpu)).0
            };
            let places: Vec<_> = (0..40).map(launch).collect();
            assert_eq!(places[6..], [better; 34], "with an outlier at launch {outlier}");
        }
    }
}

#[test]
fn kernels_that_share_data_go_to_one_side_together() {
    // Each side is better for one of the two, by less than the copies.
    for (second, better) in [([100_000, 300_000], GPU), ([100_000, 2 * MILLI], Place::Cpu)] {
        let mut chain = Chain::new(2 * MILLI);
        let step = |_| {
            [(1, [MILLI, 100_000]), (2, second)].map(|(k, [c, g])| chain.launch(k, either(c, g)).0)
        };
        let places: Vec<_> = (0..80).map(step).collect();
        assert_eq!(places[40..], [[better; 2]; 40]);
    }
}

#[test]
fn a_kernel_leaves_its_loop_if_that_pays_for_the_trip() {
    let mut chain = Chain::new(20_000);
    let kernels = [(1, [5 * MILLI, 100_000]), (2, [100_000, 5 * MILLI])];
    let step = |_| kernels.map(|(kernel, [cpu, gpu])| chain.launch(kernel, either(cpu, gpu)).0);
    let places: Vec<_> = (0..40).map(step).collect();
    assert_eq!(places[20..], [[GPU, Place::Cpu]; 20]);
}

#[test]
fn a_side_that_has_become_quicker_is_found_at_little_cost() {
    let mut chain = Chain::new(100_000);
    let tries = chain.places(10_000, [MILLI, 2 * MILLI]).iter().filter(|&&it| it == GPU).count();
    assert!((4..50).contains(&tries), "{tries} launches went to the slower side");
    assert_eq!(chain.places(4_000, [MILLI, MILLI / 2]).last(), Some(&GPU));
}

#[test]
fn the_measured_pace_decides_between_coasting_and_leaving() {
    for (each, coasts, home) in [(3_000, true, GPU), (30_000, false, Place::Cpu)] {
        let (mut chain, mut coasted) = (Chain::new(10_000), false);
        let key = chain.key(1, WEIGHT);
        let mut place = Place::Cpu;
        for launch in 0..5_000 {
            coasted = chain.model.may_coast(key);
            match coasted {
                true => chain.model.coast(1, launch),
                false => place = chain.places(1, [30_000, 2_000])[0],
            }
            chain.model.watch(launch * each, |_| true);
        }
        assert_eq!((coasted, place), (coasts, home));
    }
}

#[test]
fn the_quickest_implementation_wins_after_each_is_timed() {
    let mut chain = Chain { ways: 3, ..Chain::new(10_000) };
    let time =
        |place, way| either(10 * MILLI, [300_000, 100_000, 200_000][way as usize])(place, way);
    let runs: Vec<_> = (0..40).map(|_| chain.launch(1, time)).collect();
    assert_eq!(runs[12..], [(GPU, 1); 28]);
}

#[test]
fn times_carry_over_to_nearby_sizes() {
    let mut chain = Chain::new(0);
    for (weight, time) in [(1_000, MILLI), (16_000, 256 * MILLI)] {
        let key = chain.key(1, weight);
        (0..2).for_each(|_| chain.model.note_time(key, Place::Cpu, Some(time)));
    }
    let mut millis = |weight| {
        let key = chain.key(1, weight);
        chain.model.samples(key, Place::Cpu).estimate().map(|time| (time + MILLI / 2) / MILLI)
    };
    assert_eq!([4_000, 64_000, 1_000_000].map(&mut millis), [Some(16), Some(512), None]);
}

#[test]
fn shares_follow_speed_and_do_not_follow_noise() {
    let bidders = |cpu| {
        [(GPU, 10 * MILLI), (Place::Cpu, cpu)].map(|(place, time)| Bidder { place, delay: 0, time })
    };
    let (mut shares, percent) = (Shares::default(), |it: &Shares| (it.0[1].1 * 100.0).round());
    assert!(shares.update(&bidders(30 * MILLI)) && percent(&shares) == 25.0);
    assert!(shares.update(&bidders(32 * MILLI)) && percent(&shares) == 25.0);
    assert!(shares.update(&bidders(10 * MILLI)) && percent(&shares) == 50.0);
    assert!(!shares.update(&bidders(300 * MILLI)));
}
