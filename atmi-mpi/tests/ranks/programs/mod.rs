//! Random programs give what a plain loop gives, failures included.

mod strided;

use crate::assert_says;
use crate::job::Job;
use atmi::{Buffer, Place, Result, Task, op::Xor};
use atmi_mpi::{Cluster, Layout};
use fastrand::Rng;
use mpi::Threading;
use std::ops::Range;

/// Five pages, so that copies are freed.
const LEN: usize = 2560;
/// The last buffer is local.
const BUFFERS: usize = 5;
const PLANNED: &str = "this failure was planned";

fn mixed(salt: u64, old: u64, x: &[u64], index: usize) -> u64 {
    let input = x.get(index % x.len().max(1)).zip(x.last()).map_or(0, |(a, b)| a ^ b >> 1);
    (old ^ input).wrapping_add(salt).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(17)
}

/// A salt of zero makes it fail.
#[atmi::kernel(cpu, fallible)]
fn stir(salt: u64, x: &[u64], y: &mut [u64], #[out] z: &mut [u64]) -> Result<(), &'static str> {
    y.iter_mut().enumerate().for_each(|(index, y)| *y = mixed(salt, *y, x, index));
    z.iter_mut().enumerate().for_each(|(index, z)| *z = mixed(salt, 1, x, index));
    if salt == 0 { Err(PLANNED) } else { Ok(()) }
}

#[atmi::kernel(cpu)]
fn flip(#[each] x: &u64, #[reduce(Xor)] bits: &mut u64) {
    *bits ^= x;
}

#[atmi::kernel(cpu)]
fn checksum(x: &[u64]) -> u64 {
    x.iter().fold(0, |sum, &x| mixed(1, sum, &[x], 0))
}

#[derive(Clone)]
struct Part(usize, Range<usize>);

/// A program on the cluster, and beside it on vectors in which poison is `None`.
struct Twin<'a> {
    rt: &'a Cluster,
    random: Rng,
    buffers: Vec<Buffer<u64>>,
    model: Vec<Vec<Option<u64>>>,
    /// With whether each succeeds.
    tasks: Vec<(Task<()>, bool)>,
}

impl<'a> Twin<'a> {
    fn new(rt: &'a Cluster, seed: u64) -> Result<Self> {
        let mut random = Rng::with_seed(seed);
        let mut owner = || random.usize(..rt.ranks());
        let parts = Layout::parts([1, 700, 0, 1300, 559].map(|len| (len, owner())));
        let layouts =
            [Layout::on(owner()), parts, Layout::blocks(), Layout::cyclic(random.usize(90..700))];
        let make = |layout| rt.distributed_from_fn(LEN, layout, |index| index as u64);
        let mut buffers = layouts.iter().map(make).collect::<Result<Vec<_>>>()?;
        buffers.push(rt.buffer((0..LEN as u64).collect()));
        let model = vec![(0..LEN as u64).map(Some).collect(); BUFFERS];
        Ok(Twin { rt, random, buffers, model, tasks: Vec::new() })
    }

    fn part_of(&mut self, buffer: usize) -> Part {
        let longest = [0, 3, 40, 600, LEN][self.random.usize(..5)];
        let len = if self.random.bool() { longest } else { self.random.usize(..=longest) };
        let start = self.random.usize(..=LEN - len);
        Part(buffer, start..start + len)
    }

    /// Of different buffers.
    fn parts(&mut self) -> [Part; 3] {
        let mut buffers = Vec::from_iter(0..BUFFERS - usize::from(self.random.u8(..3) > 0));
        self.random.shuffle(&mut buffers);
        [0, 1, 2].map(|at| self.part_of(buffers[at]))
    }

    fn view(&self, Part(buffer, range): &Part) -> Buffer<u64> {
        self.buffers[*buffer].slice(range.clone())
    }

    fn get(&self, Part(buffer, range): &Part) -> Option<Vec<u64>> {
        self.model[*buffer][range.clone()].iter().copied().collect()
    }

    fn set(&mut self, Part(buffer, range): &Part, values: Option<Vec<u64>>) {
        let value = |index: usize| values.as_ref().map(|values| values[index]);
        self.model[*buffer][range.clone()]
            .iter_mut()
            .enumerate()
            .for_each(|(at, it)| *it = value(at));
    }

    fn stir(&mut self) -> Result<()> {
        let ([x, y, mut z], salt) = (self.parts(), self.random.u64(..40));
        if self.random.bool() {
            z.1 = 0..0;
        }
        let views = [&x, &y, &z].map(|part| self.view(part));
        let mut launch = stir::task(salt, &views[0], &views[1], &views[2]);
        launch = launch.priority(self.random.i32(-1..=2) / 2);
        if y.0.max(z.0) < BUFFERS - 1 && self.random.u8(..4) == 0 {
            launch = launch.on_rank(self.random.usize(..self.rt.ranks()));
        }
        let mut may_run = true;
        if !self.tasks.is_empty() && self.random.u8(..6) == 0 {
            let (earlier, succeeds) = &self.tasks[self.random.usize(..self.tasks.len())];
            (launch, may_run) = (launch.after(earlier), *succeeds);
        }
        let task = launch.launch(self.rt)?;

        let inputs = self.get(&x).zip(self.get(&y)).filter(|_| may_run);
        let outputs = inputs.and_then(|(x, mut y)| {
            let mut z = vec![0; z.1.len()];
            stir(salt, &x, &mut y, &mut z).ok().map(|()| (y, z))
        });
        self.tasks.push((task, outputs.is_some()));
        let (new_y, new_z) = outputs.unzip();
        self.set(&y, new_y);
        self.set(&z, new_z);
        Ok(())
    }

    fn reduce(&mut self) -> Result<()> {
        let ([x, y, Part(buffer, _)], at) = (self.parts(), self.random.usize(..LEN));
        let (partial, total) = (self.rt.reduction::<u64, Xor>(1)?, Part(buffer, at..at + 1));
        for view in [&x, &y].map(|part| self.view(part)) {
            flip::launch(self.rt, &view, partial.beside(&view))?;
        }
        partial.combine_into(&self.view(&total))?;
        let bits = |(x, y): (Vec<_>, Vec<_>)| vec![x.iter().chain(&y).fold(0, |a, b| a ^ b)];
        self.set(&total, self.get(&x).zip(self.get(&y)).map(bits));
        Ok(())
    }

    /// Holds one element's writer back, while its readers on any rank are launched.
    fn defer(&mut self) -> Result<()> {
        let (at, value) = (self.random.usize(..LEN), self.random.u64(..));
        let part = Part(self.random.usize(..BUFFERS), at..at + 1);
        let deferred = self.view(&part).fill(value).defer(self.rt)?;
        self.set(&part, Some(vec![value]));
        (0..self.random.u8(..6)).try_for_each(|_| self.stir())?;
        self.tasks.push((deferred.activate(), true));
        Ok(())
    }

    fn transfer(&mut self) -> Result<()> {
        let [mut from, mut to, _] = self.parts();
        let place = if self.random.bool() { Place::Gpu(0) } else { Place::Cpu };
        if self.random.u8(..8) == 0 {
            return self.view(&from).prefetch().on(place).launch(self.rt).map(drop);
        } else if self.random.bool() {
            let value = self.random.u64(..);
            self.view(&to).fill(value).on(place).launch(self.rt)?;
            self.set(&to, Some(vec![value; to.1.len()]));
            return Ok(());
        }
        let len = from.1.len().min(to.1.len());
        (from.1.end, to.1.end) = (from.1.start + len, to.1.start + len);
        self.view(&to).copy_from(&self.view(&from)).on(place).launch(self.rt)?;
        self.set(&to, self.get(&from));
        Ok(())
    }

    fn look(&mut self) -> Result<()> {
        let ([part, ..], rt) = (self.parts(), self.rt);
        let (view, expected) = (self.view(&part), self.get(&part));
        match self.random.u8(..6) {
            0 => same(view.read().map(|it| it.to_vec()), expected),
            1 => same(checksum::launch(rt, &view)?.wait(), expected.map(|it| checksum(&it))),
            2 => {
                let root = self.random.usize(..rt.ranks());
                let gathered = rt.gather(&view, root).map(|it| it.map(|it| it.to_vec()));
                same(gathered, if rt.rank() == root { expected.map(Some) } else { Some(None) });
            }
            3 => {
                same(view.write().map(|mut it| it.reverse()), expected.as_ref().map(drop));
                expected.inspect(|it| self.set(&part, Some(it.iter().rev().copied().collect())));
            }
            4 => rt.wait_all().unwrap_or_else(|error| assert_says(error, PLANNED)),
            _ => self
                .tasks
                .pop()
                .into_iter()
                .for_each(|(task, ok)| same(task.wait(), ok.then_some(()))),
        }
        Ok(())
    }

    fn run(mut self) -> Result<()> {
        for _ in 0..150 {
            match self.random.u8(..28) {
                0..11 => self.stir()?,
                11 => self.stir_matrix()?,
                12 => self.stir_volume()?,
                13 => self.copy_through_tiles()?,
                14 => self.reduce()?,
                15 => self.defer()?,
                16..25 => self.transfer()?,
                _ => self.look()?,
            }
        }
        // Every healthy run of elements, and a few of the poisoned ones.
        for (buffer, model) in self.model.iter().enumerate() {
            let mut start = 0;
            for run in model.chunk_by(|a, b| a.is_some() == b.is_some()) {
                let part =
                    Part(buffer, start..start + if run[0].is_some() { run.len() } else { 1 });
                same(self.view(&part).read().map(|it| it.to_vec()), self.get(&part));
                start += run.len();
            }
        }
        while self.rt.wait_all().is_err() {}
        Ok(())
    }
}

#[track_caller]
fn same<T: PartialEq>(found: Result<T>, expected: Option<T>) {
    match (found, expected) {
        (Ok(found), Some(expected)) => assert!(found == expected, "the values differ"),
        (Ok(_), None) => panic!("a failure was lost"),
        (Err(error), None) => assert_says(error, PLANNED),
        (Err(error), Some(_)) => panic!("{error}"),
    }
}

fn random_programs(job: Job, level: Threading) {
    job.run(|| {
        let universe = mpi::initialize_with_threading(level).unwrap().0;
        let count = std::env::var("ATMI_TEST_PROGRAMS").map_or(3, |it| it.parse().unwrap());
        for (round, limit) in (0..).zip([0, 100 << 10, 1 << 30]) {
            let runtime = atmi::Runtime::builder().workers(2).simulated_gpus(1, 1 << 20);
            let rt = Cluster::builder()
                .runtime(runtime)
                .cache_limit(limit)
                .build_on(&universe.world())?;
            for seed in (0..count).map(|program| 100 * program + 10 * round + rt.ranks() as u64) {
                println!("seed {seed}");
                Twin::new(&rt, seed)?.run()?;
            }
        }
        Ok(())
    });
}

#[test]
fn on_one_rank() {
    random_programs(Job::of(1), Threading::Multiple);
}

#[test]
fn on_two_ranks() {
    random_programs(Job::of(2), Threading::Multiple);
}

#[test]
fn on_three_ranks() {
    random_programs(Job::of(3), Threading::Multiple);
}

#[test]
fn on_four_ranks() {
    random_programs(Job::of(4), Threading::Multiple);
}

#[test]
fn on_three_ranks_whose_main_threads_alone_may_call_mpi() {
    random_programs(Job::of(3), Threading::Funneled);
}

#[test]
fn on_two_ranks_over_tcp() {
    random_programs(Job::of(2).env("OMPI_MCA_btl", "self,tcp"), Threading::Serialized);
}
