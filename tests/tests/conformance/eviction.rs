//! A GPU holds only the views that its tasks use, within its limit, and keeps working meanwhile.

use crate::{
    gate::Gate,
    kernels::*,
    target::{Target, counting, values},
};
use atmi::{ErrorKind, Matrix, Order, Place, Result, Runtime};
use std::{ops::Range, thread, time::Duration};

on_every_gpu!(
    a_matrix_larger_than_the_limit_goes_through_tile_by_tile,
    a_few_tiles_of_a_large_matrix_take_only_their_room,
    overlapping_slices_of_one_task_share_their_room,
    a_slice_keeps_its_alignment,
    random_views_in_little_memory,
    a_scalar_that_the_host_keeps_reading_is_always_right,
    trimming_gives_back_what_no_buffer_uses,
    a_view_beyond_the_limit_is_an_error_that_names_it,
    eviction_goes_on_beside_a_running_kernel,
);
tests!(
    run,
    [simulated],
    random_views_on_three_gpus_whose_allocations_fail,
    random_views_survive_the_loss_of_a_gpu,
    thousands_of_tiles_move_once_each_way,
    the_victim_is_the_buffer_that_is_needed_last,
    behind_a_backlog_the_victim_is_among_those_needed_later,
    data_is_fetched_while_its_task_waits_for_another_gpu,
);

const MIB: usize = 1 << 20;

fn limited(t: &Target, bytes: usize) -> Result<Runtime> {
    t.builder().gpu_memory_limit(bytes).build()
}

fn square(rt: &Runtime, side: usize) -> Result<Matrix<u64>> {
    rt.buffer(counting(side * side)).matrix(side, side, Order::RowMajor)
}

fn elements(matrix: &Matrix<u64>) -> Result<Vec<u64>> {
    values(&matrix.clone().into_buffer()?)
}

fn a_matrix_larger_than_the_limit_goes_through_tile_by_tile(t: &Target) -> Result<()> {
    // Each tile moves one place along its row, and the first is filled.
    let (rt, side, tile) = (limited(t, MIB)?, 600, 120);
    let matrix = square(&rt, side)?;
    let tiles = matrix.tiles(tile, tile);
    for (i, j) in (0..5).flat_map(|i| (0..5).rev().map(move |j| (i, j))) {
        match j {
            0 => tiles[(i, j)].fill(7).on(t.place).launch(&rt)?,
            _ => tiles[(i, j)].copy_from(&tiles[(i, j - 1)]).on(t.place).launch(&rt)?,
        };
    }
    let expected = (0..side * side).map(|at| if at % side < tile { 7 } else { at - tile } as u64);
    assert!(elements(&matrix)?.into_iter().eq(expected));
    assert!(rt.gpu_memory()[0].peak <= MIB);
    Ok(())
}

fn a_few_tiles_of_a_large_matrix_take_only_their_room(t: &Target) -> Result<()> {
    let tiles = t.zeroed::<u64>(1 << 22)?.matrix(2048, 2048, Order::ColumnMajor)?.tiles(128, 128);
    tiles[(3, 4)].fill(9).launch(t)?.wait()?;
    tiles[(9, 1)].copy_from(&tiles[(3, 4)]).on(t.place).launch(t)?.wait()?;
    assert_eq!(t.gpu_memory()[0].in_use, 2 * 128 * 128 * 8);
    assert_eq!(tiles[(9, 1)].read()?[(127, 127)], 9);
    Ok(())
}

fn overlapping_slices_of_one_task_share_their_room(t: &Target) -> Result<()> {
    let (rt, len) = (limited(t, MIB)?, 50_000);
    let (x, y) = (rt.buffer(counting(4 * len)), rt.zeroed(len)?);
    absorb::task(&x.slice(9..9 + len), &x.slice(10..10 + len), &y).on(t.place).launch(&rt)?;
    let expected = (9..9 + len as u64).map(|x| mix(mix(0, x), x + 1));
    assert!(values(&y)?.into_iter().eq(expected));
    Ok(())
}

fn a_slice_keeps_its_alignment(t: &Target) -> Result<()> {
    let y = t.zeroed::<u64>(MIB)?;
    y.slice(3..1024).prefetch().on(t.place).launch(t)?.wait()?;
    // Foreign code may count on the elements from 32 on starting at a multiple of 256 bytes.
    assert_eq!(t.gpu_memory()[0].in_use, 1024 * 8);
    number::task(5, &y.slice(32..64)).on(t.place).launch(t)?;
    assert_eq!((values(&y.slice(31..34))?, t.gpu_memory()[0].in_use), (vec![0, 5, 6], 1024 * 8));
    Ok(())
}

/// Copies, fills and steps views of two matrices, many of them too large to go in queue order.
fn random_views(rt: &Runtime, seed: u64, excused: Option<ErrorKind>) -> Result<()> {
    const SIDE: usize = 320;
    let mut state = seed;
    let mut draw = |end: usize| {
        state = mix(state, 1);
        (state >> 33) as usize % end
    };
    let matrices =
        [square(rt, SIDE)?, rt.zeroed(SIDE * SIDE)?.matrix(SIDE, SIDE, Order::RowMajor)?];
    let mut model = [counting(SIDE * SIDE), vec![0; SIDE * SIDE]];
    for tag in 0..40 {
        let [height, width] =
            [[80, 160], [80, 160], [160, 80], [40, SIDE], [1 + draw(150), 1 + draw(150)]][draw(5)];
        let mut corner = |size: usize| draw((SIDE - size) / 40 + 1) * 40;
        let [from, to] = [(); 2].map(|()| (corner(height), corner(width)));
        let lines = |(top, left): (usize, usize)| -> Vec<Range<usize>> {
            (top..top + height).map(|row| row * SIDE + left..row * SIDE + left + width).collect()
        };
        let view = |of: usize, (top, left): (usize, usize)| {
            matrices[of].view(top..top + height, left..left + width)
        };
        let (target, gpu) = (draw(2), draw(rt.gpus().len()));
        let place = if draw(5) == 0 { Place::Cpu } else { Place::Gpu(gpu) };
        match draw(5) {
            0 => {
                view(target, to).fill(tag).on(place).launch(rt)?;
                lines(to).into_iter().for_each(|line| model[target][line].fill(tag));
            }
            1 => {
                let flat = to.0 * SIDE + to.1..to.0 * SIDE + to.1 + height * width;
                let slice = matrices[target].clone().into_buffer()?.slice(flat.clone());
                step::task(tag, &slice).on(place).launch(rt)?;
                model[target][flat].iter_mut().for_each(|y| *y = mix(*y, tag));
            }
            _ => {
                view(target, to).copy_from(&view(1 - target, from)).on(place).launch(rt)?;
                for (to, from) in lines(to).into_iter().zip(lines(from)) {
                    let line = model[1 - target][from].to_vec();
                    model[target][to].copy_from_slice(&line);
                }
            }
        }
    }
    for (matrix, expected) in matrices.iter().zip(model) {
        match elements(matrix) {
            Err(error) if Some(error.kind()) == excused => while rt.wait_all().is_err() {},
            found => assert!(found? == expected, "seed {seed}"),
        }
    }
    Ok(())
}

fn random_views_in_little_memory(t: &Target) -> Result<()> {
    // Room for two of the largest views, for one matrix and a view, and for everything.
    for (seed, limit) in (0..).zip([360 << 10, MIB, 16 * MIB]) {
        let rt = limited(t, limit)?;
        random_views(&rt, seed, None)?;
        assert!(rt.gpu_memory().iter().all(|memory| memory.peak <= limit));
    }
    Ok(())
}

fn random_views_on_three_gpus_whose_allocations_fail(t: &Target) -> Result<()> {
    for seed in 0..8 {
        let rt = t.builder().simulated_gpus(3, [360 << 10, 2 * MIB][seed % 2]).build()?;
        for failures in [seed, 0] {
            (0..3).for_each(|gpu| rt.simulated_gpu(gpu).unwrap().fail_allocations(failures));
            random_views(&rt, seed as u64, (failures > 0).then_some(ErrorKind::OutOfMemory))?;
            while rt.wait_all().is_err() {}
        }
    }
    Ok(())
}

fn random_views_survive_the_loss_of_a_gpu(t: &Target) -> Result<()> {
    for seed in 0..8 {
        let rt = t.builder().simulated_gpus(2, 400 << 10).build()?;
        rt.simulated_gpu(0).unwrap().lose_after(seed);
        random_views(&rt, seed, Some(ErrorKind::DeviceLost))?;
        while rt.wait_all().is_err() {}
    }
    Ok(())
}

fn thousands_of_tiles_move_once_each_way(t: &Target) -> Result<()> {
    let (rt, side) = (limited(t, MIB)?, 768);
    let (from, to) =
        (square(&rt, side)?, rt.buffer(vec![1; side * side]).matrix(side, side, Order::RowMajor)?);
    for ((_, to), (_, from)) in to.tiles(16, 16).iter().zip(from.tiles(16, 16).iter()) {
        to.copy_from(from).on(t.place).launch(&rt)?;
    }
    assert!(elements(&to)? == counting(side * side));
    let (counters, bytes) = (rt.simulated_gpu(0).unwrap().counters(), (8 * side * side) as u64);
    assert_eq!((counters.uploaded, counters.downloaded), (bytes, bytes));
    Ok(())
}

fn a_scalar_that_the_host_keeps_reading_is_always_right(t: &Target) -> Result<()> {
    let (y, mut expected) = (t.buffer(vec![0; 3]), 0);
    for writes in [1, 1, 1, 1, 1, 3, 3, 3, 3, 5, 1, 1, 1, 1, 0, 2] {
        for tag in 0..writes {
            step::task(tag, &y).on(t.place).launch(t)?;
            expected = mix(expected, tag);
        }
        assert_eq!(values(&y.slice(1..2))?, [expected]);
    }
    assert_eq!(values(&y)?, [expected; 3]);
    Ok(())
}

fn trimming_gives_back_what_no_buffer_uses(t: &Target) -> Result<()> {
    let (kept, dropped) = (t.zeroed::<u8>(3 * MIB)?, t.zeroed::<u8>(4 * MIB)?);
    kept.fill(1).on(t.place).launch(t)?;
    dropped.fill(2).on(t.place).launch(t)?;
    drop(dropped);
    t.wait_all()?;
    t.trim();
    let memory = t.gpu_memory()[0];
    assert_eq!((memory.in_use, memory.reserved, memory.peak), (3 * MIB, 3 * MIB, 7 * MIB));
    assert!(kept.read()?.iter().all(|&byte| byte == 1));
    Ok(())
}

fn a_view_beyond_the_limit_is_an_error_that_names_it(t: &Target) -> Result<()> {
    let rt = t.builder().gpu_memory_limit(8 * MIB).gpu_memory_limit_on(0, MIB).build()?;
    let y = rt.zeroed::<u8>(2 * MIB)?;
    let error = y.slice(..MIB + 1).fill(1).on(t.place).launch(&rt)?.wait().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfMemory);
    assert!(error.to_string().contains("limited to 1048576 bytes"), "{error}");
    for half in y.chunks(MIB) {
        half.fill(3).on(t.place).launch(&rt)?;
    }
    assert!(y.read()?.iter().all(|&byte| byte == 3));
    let error = t.builder().gpu_memory_limit_on(70, MIB).build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Setting, "{error}");
    Ok(())
}

fn eviction_goes_on_beside_a_running_kernel(t: &Target) -> Result<()> {
    let (rt, len) = (limited(t, MIB)?, 1 << 14);
    let (gate, x, seen) = (Gate::new(t)?, rt.buffer(vec![5]), rt.buffer(vec![0]));
    let running = gate.pass_on(&rt, &x, &seen)?;
    // Time for the runtime to find that its queue is slow.
    thread::sleep(Duration::from_millis(100));
    let y = rt.buffer(counting(16 * len));
    for tag in 0..2 {
        for part in y.chunks(len) {
            step::task(tag, &part).on(t.place).launch(&rt)?;
        }
    }
    assert!(values(&y)?.into_iter().eq((0..16 * len as u64).map(|y| mix(mix(y, 0), 1))));
    assert!(!running.is_done());
    drop(gate);
    running.wait()
}

/// Sixteen buffers take six turns each, and fifteen fit. So one is always absent, and the victim is
/// the next to be uploaded. Evicting the least recently used would make 96 uploads.
fn uploads_in_turns(t: &Target, has_backlog: bool) -> Result<u64> {
    let (rt, len) = (limited(t, 2 * MIB)?, 1 << 14);
    let buffers = [(); 16].map(|()| rt.buffer(vec![0; len]));
    let ((promise, start), sum) = (rt.promise::<()>()?, rt.zeroed(1)?);
    let mut last = number::task(0, &sum).after(&start).on(Place::Cpu).launch(&rt)?;
    for y in buffers.iter().cycle().take(96) {
        last = total::task(y, &sum).after(&last).on(t.place).launch(&rt)?;
        if !has_backlog {
            last = number::task(0, &sum).on(Place::Cpu).launch(&rt)?;
        }
    }
    promise.complete(());
    rt.wait_all()?;
    Ok(rt.simulated_gpu(0).unwrap().counters().uploaded / (8 * len as u64))
}

fn the_victim_is_the_buffer_that_is_needed_last(t: &Target) -> Result<()> {
    // That is the one just used, which comes again 15 tasks later.
    assert_eq!(uploads_in_turns(t, false)?, 16 + 80 / 15);
    Ok(())
}

fn behind_a_backlog_the_victim_is_among_those_needed_later(t: &Target) -> Result<()> {
    // With k kernels queued, the best free copy comes again in 15 - k tasks, which must exceed k.
    let uploads = uploads_in_turns(t, true)?;
    assert!(uploads <= 16 + 80 / 8, "{uploads}");
    Ok(())
}

fn data_is_fetched_while_its_task_waits_for_another_gpu(t: &Target) -> Result<()> {
    let rt = t.builder().simulated_gpus(2, 16 * MIB).build()?;
    let (gate, x, y) = (Gate::new(t)?, rt.buffer(counting(1 << 15)), rt.zeroed(1)?);
    gate.pass_on(&rt, &rt.buffer(vec![5]), &y)?;
    let sum = total::task(&x, &y).on(Place::Gpu(1)).launch(&rt)?;
    while rt.simulated_gpu(1).unwrap().counters().uploaded < 8 << 15 {
        thread::sleep(Duration::from_millis(1));
    }
    assert!(!sum.is_done());
    drop(gate);
    assert_eq!(values(&y)?, [(0..1 << 15).sum::<u64>()]);
    Ok(())
}
