//! Weighing a task for its loop, and the side that follows for the task itself.

use super::loops::{Loop, Side, Weighed};
use super::worlds::Cost;
use super::{Key, Model};
use crate::place::Place;
use crate::sched::Id;

/// What any task costs on the CPU, and the least that one costs the host of a GPU.
const DISPATCH: u64 = 150;
const ISSUE: u64 = 1_200;
/// The pause between two kernels of a chain.
const GAP: u64 = 300;
/// What a wait for an idle GPU costs on the device, and what it costs the waiter besides.
const LATENCY: u64 = 8_000;
const WAKING: u64 = 4_000;
/// An edge between the CPU and a GPU.
const HOP: u64 = 15_000;
/// A per-item task that is longer is spread over the cores.
const SPREAD: u64 = 4_000;
/// Only a task that is shorter on a GPU feels the time to weigh it.
const SHORT: u64 = 20_000;
/// A task with more bytes and items is tried on a GPU first.
const HEAVY: u64 = 16 << 20;

/// A task whose turn has come.
pub struct Arrival<'a> {
    pub id: Id,
    pub edges: &'a [Id],
    /// Whether the program had nothing left to run before it.
    pub after_idle: bool,
    /// The copies that it would need on the CPU, because of tasks that are tied to a GPU.
    pub from_gpus: u64,
    /// Those that it would need on a GPU, because its buffers are new or the host wrote them.
    pub uploads: u64,
    /// Those that the host would have needed to read what this kernel wrote earlier: how many, and
    /// the time of each.
    pub downloads: (u64, u64),
}

/// Which side a task should go to.
pub struct Advice {
    pub home: Side,
    /// The home, unless the task is so much quicker elsewhere that its data can go there and back.
    pub side: Side,
    costs: [Cost; 2],
    /// What that trip takes.
    pub trip: u64,
    copy: u64,
    /// Whether a task of each side would take the trip.
    strays: [bool; 2],
    /// Whether the estimate for that side is fit to judge by.
    pub is_fair: bool,
    /// Whether any GPU is taken to be able to run it.
    pub has_gpu: bool,
    longest: [u64; 2],
}

impl Advice {
    pub fn time(&self, side: Side) -> u64 {
        self.costs[side as usize].time
    }

    /// The time of the longest task of its loop of late.
    pub fn longest(&self, side: Side) -> u64 {
        self.longest[side as usize]
    }

    pub fn busy(&self, side: Side) -> u64 {
        self.costs[side as usize].busy
    }

    /// Whether the other side could take a real share off this one, and for more than the trip costs.
    pub fn may_spill(&self) -> bool {
        let busy = self.busy(self.side);
        self.is_fair && busy > 4 * self.trip && self.busy(self.side.other()) / 16 < busy
    }
}

impl Model {
    /// `copy` is the time to copy all of the task's buffers.
    pub fn advise(&mut self, key: Key, copy: u64, has_cpu: bool) -> Advice {
        let root = self.root(key.entry) as usize;
        let (entry, hardware) = (self.entry(key), self.hardware);
        let [cpu, gpu] = entry.times();
        let is_spread = entry.nature.spreads && cpu > SPREAD;
        let [cpu, gpu] = [entry.undisturbed(cpu), gpu].map(|time| key.scaled(time));
        let share = entry.nature.fill.max(1.0 / hardware.queues as f32) / hardware.gpus as f32;
        let costs = [
            Cost {
                time: cpu + DISPATCH,
                busy: DISPATCH + if is_spread { cpu } else { cpu / hardware.cores as u64 },
            },
            Cost { time: gpu + GAP, busy: ISSUE.max((gpu as f32 * share) as u64) },
        ];
        let (on_cpu, trip) = (entry.at(Place::Cpu, 0), 2 * HOP + copy);
        let has_gpu = entry.on_gpus().next().is_some();
        let fair = [on_cpu.fair().is_some(), entry.on_gpus().any(|it| it.fair().is_some())];
        // A time that was carried over from another size may be far too high.
        let measured =
            [on_cpu.measured().is_some(), entry.on_gpus().any(|it| it.measured().is_some())];
        let would_gain = |from: usize| {
            measured[from]
                && 2 * (costs[1 - from].time + trip) < costs[from].time
                && trip < 2 * costs[from].busy
        };
        let strays = [!has_cpu || has_gpu && would_gain(0), has_cpu && (!has_gpu || would_gain(1))];

        // It could take the CPU very long, whereas a light one should not start a GPU.
        let is_heavy = entry.weight > HEAVY && entry.nature.fill > 0.5;
        let is_risky = is_heavy && has_gpu && on_cpu.estimate().is_none() && !fair[1];
        if (is_risky || !has_cpu) && self.entries[root].as_loop.home == Side::Cpu {
            self.with_loop(
                key,
                |it| if is_risky { it.move_to(Side::Gpu) } else { it.note_mixed() },
            );
        }
        let Loop { home, longest, .. } = self.entries[root].as_loop;
        let longest = if longest == [0; 2] { costs.map(|cost| cost.time) } else { longest };
        let side = if strays[home as usize] { home.other() } else { home };
        Advice {
            home,
            side,
            costs,
            trip,
            copy,
            strays,
            is_fair: fair[side as usize],
            has_gpu,
            longest,
        }
    }

    /// Counts a task whose time at home is not known yet as if it took none there, so that the rest
    /// of its loop does not move without it.
    pub fn excuse(&mut self, key: Key, advice: &Advice) {
        if advice.side == advice.home {
            self.with_loop(key, |it| it.excuse(advice.time(advice.home.other())));
        }
    }

    /// Counts a task towards its loop's home, once. True if the loop has moved.
    pub fn weigh(&mut self, key: Key, advice: &Advice, task: &Arrival<'_>) -> bool {
        let cost = |side: usize| match advice.strays[side] {
            false => advice.costs[side],
            true => {
                let Cost { time, busy } = advice.costs[1 - side];
                Cost { time: time + advice.trip, busy: busy + advice.trip }
            }
        };
        if task.after_idle {
            self.worlds.drain();
        }
        let [cpu, mut gpu] = self.worlds.add(task.id, task.edges, [cost(0), cost(1)]);
        let wait = if task.after_idle { LATENCY } else { 0 };
        gpu += task.uploads + wait;
        let (downloads, each) = task.downloads;
        let unseen = downloads * (each + HOP) + if task.after_idle { WAKING } else { 0 };

        self.weighed += 1;
        let (now, times) = (self.weighed, advice.costs.map(|cost| cost.time));
        let (home, aged_at) = self.with_loop(key, |it| {
            // A task that strays runs on a GPU either way.
            let cpu = if advice.strays[0] { it.paced(cpu, cpu).max(cpu) } else { cpu };
            let costs = [cpu + task.from_gpus, it.paced(gpu, ISSUE + task.uploads + wait) + unseen];
            it.add(
                now,
                &Weighed {
                    costs,
                    toll: task.uploads + wait + unseen,
                    uploads: task.uploads,
                    times,
                    copy: advice.copy,
                },
            );
            (it.home, it.aged_at)
        });
        let entry = &mut self.entries[key.entry as usize];
        entry.forgive();
        if std::mem::replace(&mut entry.aged_at, now) < aged_at {
            entry.age();
        }
        let stays_on_gpu = (advice.home, advice.side) == (Side::Gpu, Side::Gpu);
        entry.is_steady = stays_on_gpu
            && self.hardware.gpus == 1
            && advice.time(Side::Gpu) < SHORT
            && entry.on_gpus().all(|it| it.measured().is_some());
        if stays_on_gpu {
            self.time_pace(key, task.id, [(cpu + task.from_gpus).saturating_sub(unseen), gpu])
        } else {
            self.spoil_pace()
        }
        home != advice.home
    }
}
