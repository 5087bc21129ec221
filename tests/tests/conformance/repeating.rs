//! Loops give what a serial run would, once the runtime has begun to replay them.

use crate::{
    kernels::*,
    target::{Kind, Target, values},
};
use atmi::{Buffer, ErrorKind, Place, Result};
use fastrand::Rng;
use std::time::Instant;

on_every_gpu!(
    scalars_change_and_buffers_swap_roles,
    a_long_loop_with_many_branches,
    a_loop_that_the_cpu_interrupts,
    a_cancelled_task_in_a_loop_fails_only_its_followers,
    a_recording_follows_its_data_wherever_that_lies,
    poison_fails_only_the_recorded_tasks_that_meet_it,
    each_kernel_of_a_chain_sees_what_other_groups_wrote,
    many_scalars_that_the_host_keeps_reading_are_always_right,
);

/// Cells, and what a serial run would have left in them.
struct Cells {
    buffers: Vec<Buffer<u64>>,
    serial: Vec<u64>,
    tag: u64,
}

impl Cells {
    fn new(t: &Target, count: u64) -> Cells {
        let buffers = (0..count).map(|value| t.buffer(vec![value])).collect();
        Cells { buffers, serial: (0..count).collect(), tag: 0 }
    }

    /// Launches the tasks that `seed` stands for, each with a new scalar.
    fn round(&mut self, t: &Target, seed: u64, tasks: usize) -> Result<()> {
        let (mut random, cell, serial) = (Rng::with_seed(seed), &self.buffers, &mut self.serial);
        let mut order = Vec::from_iter(0..cell.len());
        for _ in 0..tasks {
            random.shuffle(&mut order);
            let ([a, b, y], tag) = ([order[0], order[1], order[2]], self.tag);
            self.tag += 1;
            let (task, value) = match random.u8(..3) {
                0 => (step::task(tag, &cell[y]).on(t.place).launch(t), mix(serial[y], tag)),
                1 => (
                    derived::task(tag, &cell[a], &cell[y]).on(t.place).launch(t),
                    mix(serial[a], tag),
                ),
                _ => (
                    absorb::task(&cell[a], &cell[b], &cell[y]).on(t.place).launch(t),
                    mix(mix(serial[y], serial[a]), serial[b]),
                ),
            };
            serial[y] = task.map(|_| value)?;
        }
        Ok(())
    }

    fn swap(&mut self, a: usize, b: usize) {
        self.buffers.swap(a, b);
        self.serial.swap(a, b);
    }

    fn compare(&self) -> Result<()> {
        let found = self.buffers.iter().map(|buffer| Ok(values(buffer)?[0]));
        assert_eq!(found.collect::<Result<Vec<_>>>()?, self.serial);
        Ok(())
    }
}

/// Calls `work` until a simulated device has replayed some of it. A real one does not tell, so it
/// gets far more calls than that takes. Only a chain is sure to be replayed: with branches, the
/// kernels must be short, which they are not in a slow build.
fn until_replayed(t: &Target, mut work: impl FnMut() -> Result<()>) -> Result<()> {
    let Some(gpu) = t.simulated_gpu(0) else {
        return (0..if t.kind == Kind::Cuda { 60 } else { 2 }).try_for_each(|_| work());
    };
    let (before, start) = (gpu.counters().replayed, Instant::now());
    work()?;
    while gpu.counters().replayed < before + 1000 && start.elapsed().as_secs() < 10 {
        work()?;
    }
    Ok(())
}

fn scalars_change_and_buffers_swap_roles(t: &Target) -> Result<()> {
    let mut cells = Cells::new(t, 6);
    until_replayed(t, || {
        for _ in 0..80 {
            cells.round(t, 1, 7)?;
            cells.swap(0, 1);
        }
        cells.compare()
    })
}

fn a_long_loop_with_many_branches(t: &Target) -> Result<()> {
    let mut cells = Cells::new(t, 40);
    until_replayed(t, || cells.round(t, 2, 900).and_then(|()| cells.compare()))
}

fn a_loop_that_the_cpu_interrupts(t: &Target) -> Result<()> {
    let mut cells = Cells::new(t, 12);
    until_replayed(t, || {
        for _ in 0..10 {
            cells.round(t, 3, 30)?;
            cells.buffers[0].write()?[0] ^= 1;
            cells.serial[0] ^= 1;
        }
        cells.compare()
    })
}

fn a_cancelled_task_in_a_loop_fails_only_its_followers(t: &Target) -> Result<()> {
    let [x, y] = [(); 2].map(|()| t.buffer(vec![0]));
    let launch = |tag: u64| step::task(tag, [&x, &y][tag as usize % 2]).on(t.place).launch(t);
    until_replayed(t, || (0..600).try_for_each(|tag| launch(tag).map(drop)).and(t.wait_all()))?;

    let before = values(&y)?[0];
    // The guard holds one chain back, so the task cannot have started.
    let held = x.write()?;
    let tasks = (0..600).map(launch).collect::<Result<Vec<_>>>()?;
    tasks[300].cancel();
    drop(held);
    let mut outcomes = tasks.into_iter().map(|task| task.wait().map_err(|error| error.kind()));
    let expected =
        |tag| if tag >= 300 && tag % 2 == 0 { Err(ErrorKind::Cancelled) } else { Ok(()) };
    assert!((0..600).all(|tag| outcomes.next() == Some(expected(tag))));
    assert_eq!(values(&y)?, [(1..600).step_by(2).fold(before, mix)]);
    Ok(())
}

fn a_recording_follows_its_data_wherever_that_lies(t: &Target) -> Result<()> {
    let (all, sum) = (t.buffer(Vec::from_iter(0..2000)), t.buffer(vec![7; 100]));
    let parts = Vec::from_iter(all.chunks(100));
    let recording = t.record(|rt| {
        for (pair, tag) in parts.chunks(2).zip(0..) {
            step::task(tag, &pair[0]).on(t.place).launch(rt)?;
            absorb::task(&pair[0], &pair[1], &sum).on(t.place).launch(rt)?;
        }
        Ok(())
    })?;
    let (mut serial, mut total) = (values(&all)?, values(&sum)?);
    let mut others = Vec::new();
    for round in 0..12 {
        recording.replay(t)?;
        for (index, total) in total.iter_mut().enumerate() {
            for (pair, tag) in serial.chunks_mut(200).zip(0..) {
                pair[index] = mix(pair[index], tag);
                *total = mix(mix(*total, pair[index]), pair[100 + index]);
            }
        }
        if round % 3 == 0 {
            step::task(9, &all).on(if round % 2 == 0 { Place::Cpu } else { t.place }).launch(t)?;
            serial.iter_mut().for_each(|value| *value = mix(*value, 9));
        } else if round == 7 {
            // Other data takes the addresses that these had.
            t.wait_all()?;
            t.trim();
            others.push(t.zeroed_on::<u64>(t.place, 2000)?);
        }
    }
    assert_eq!((values(&all)?, values(&sum)?), (serial, total));
    assert_eq!(t.tasks_here() - others.len() as u64, 12 * 20 + 2);
    Ok(())
}

fn poison_fails_only_the_recorded_tasks_that_meet_it(t: &Target) -> Result<()> {
    let [x, y] = [(); 2].map(|()| t.buffer(vec![1]));
    let recording = t.record(|rt| {
        [&x, &y].into_iter().try_for_each(|it| step::task(2, it).on(t.place).launch(rt).map(drop))
    })?;
    recording.replay(t)?.wait()?;

    let held = x.write()?;
    step::task(3, &x).on(t.place).launch(t)?.cancel();
    let replay = recording.replay(t)?;
    drop(held);
    assert_eq!(replay.wait().map_err(|error| error.kind()), Err(ErrorKind::Cancelled));
    assert_eq!(values(&x).map_err(|error| error.kind()), Err(ErrorKind::Cancelled));
    assert_eq!(values(&y)?, [mix(mix(1, 2), 2)]);
    Ok(())
}

fn each_kernel_of_a_chain_sees_what_other_groups_wrote(t: &Target) -> Result<()> {
    let (len, shift) = if t.kind == Kind::Cuda { (10_000, 3_001) } else { (10, 3) };
    let (count, starts) = (len - shift, |tag: usize| [(0, shift), (shift, 0)][tag % 3 % 2]);
    let mut serial = [Vec::from_iter(0..len as u64), vec![0; len]];
    let mut buffers = serial.clone().map(|values| t.buffer(values));
    for buffer in &buffers {
        buffer.prefetch().on(t.place).launch(t)?;
    }
    let mut round = || {
        for tag in 0..120 {
            let (from, to) = starts(tag);
            let (x, y) = (buffers[0].slice(from..from + count), buffers[1].slice(to..to + count));
            derived::task(tag as u64, &x, &y).on(t.place).launch(t)?;
            buffers.swap(0, 1);
        }
        for tag in 0..120 {
            let (from, to) = starts(tag);
            let [x, y] = &mut serial;
            x[from..].iter().zip(&mut y[to..]).for_each(|(&x, y)| *y = mix(x, tag as u64));
            serial.swap(0, 1);
        }
        t.wait_all()
    };
    until_replayed(t, &mut round)?;
    while t.simulated_gpu(0).is_some_and(|gpu| gpu.counters().replayed == 0) {
        round()?;
    }
    assert!([values(&buffers[0])?, values(&buffers[1])?] == serial);
    Ok(())
}

fn many_scalars_that_the_host_keeps_reading_are_always_right(t: &Target) -> Result<()> {
    let cells = [(); 5].map(|()| t.buffer(vec![0]));
    let [a, b, c, d, e] = &cells;
    let recording =
        t.record(|rt| step_five::task(5, a, b, c, d, e).on(t.place).launch(rt).map(drop))?;
    let mut expected = 0;
    for replays in [1, 1, 1, 1, 1, 3, 3, 3, 3, 5, 1, 1, 1, 1, 0, 2, 2, 2, 2, 1] {
        for _ in 0..replays {
            let replay = recording.replay(t)?;
            expected = mix(expected, 5);
            if expected % 2 == 0 {
                replay.wait()?;
            }
        }
        for cell in &cells {
            assert_eq!(values(cell)?, [expected]);
        }
    }
    Ok(())
}
