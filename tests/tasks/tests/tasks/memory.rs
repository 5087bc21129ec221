//! Making buffers, copying them, and where their data goes.

use crate::kernels::*;
use crate::support::*;
use atmi::ErrorKind::{Deadlock, Device, Invalid, OutOfMemory};
use atmi::{Place, Runtime};

const GPU: Place = Place::Gpu(0);

/// The bytes that have gone to GPU 0, and come back.
fn traffic(rt: &Runtime) -> (u64, u64) {
    let counters = rt.simulated_gpu(0).unwrap().counters();
    (counters.uploaded, counters.downloaded)
}

fn in_use(rt: &Runtime) -> u64 {
    rt.simulated_gpu(0).unwrap().counters().in_use
}

#[test]
fn only_what_is_needed_is_copied() {
    on_gpus(|rt| {
        let (x, y) = (rt.buffer(vec![1; 1000]), rt.buffer(vec![1; 1000]));
        derive::task(1, &x.slice(..100), &y).on(GPU).launch(rt)?;
        mix::task(1, &x.slice(..100), &y).on(GPU).launch(rt)?;
        rt.wait_all()?;
        assert_eq!(traffic(rt), (400, 0));
        drop((x.read()?, y.slice(..10).read()?, y.slice(..10).read()?, y.slice(10..).overwrite()?));
        assert_eq!(traffic(rt), (400, 40));
        Ok(())
    });
}

#[test]
fn a_gpu_makes_its_own_zeros() {
    on_gpus(|rt| {
        let y = rt.zeroed(1 << 18)?;
        add::task(1, &y).on(GPU).launch(rt)?;
        assert!(y.into_vec()?.iter().all(|&y| y == 1));
        // The GPU gets a piece of zeros, and repeats that.
        assert!(traffic(rt).0 <= 1 << 16, "{:?}", traffic(rt));
        let y = rt.zeroed(2)?;
        y.write()?[0] = 5;
        add::task(1, &y).on(GPU).launch(rt)?;
        assert_eq!(*y.read()?, [6, 1]);
        Ok(())
    });
}

#[test]
fn a_buffer_can_be_allocated_at_a_place() {
    on_gpus(|rt| {
        assert_eq!((rt.zeroed_on::<u32>(Place::Cpu, 9)?.len(), in_use(rt)), (9, 0));
        let y = rt.zeroed_on::<u32>(GPU, 1000)?;
        assert!(in_use(rt) >= 4000);
        assert_eq!(*y.read()?, [0; 1000]);
        fails(rt.zeroed_on::<u8>(GPU, 2 << 20), OutOfMemory, &["MiB"]);
        fails(rt.zeroed_on::<u8>(Place::Gpu(2), 1), Device, &["GPU 2"]);
        fails(rt.zeroed::<u64>(usize::MAX / 2), OutOfMemory, &["host"]);
        fails(rt.pinned::<u64>(usize::MAX / 2), OutOfMemory, &["pinned"]);
        rt.wait_all()
    });
}

#[test]
fn the_memory_of_dropped_buffers_is_used_again() {
    on_gpus(|rt| {
        for _ in 0..20 {
            add::task(1, &rt.zeroed(1 << 17)?).on(GPU).launch(rt)?;
            rt.wait_all()?;
        }
        // An eviction would have written them back.
        assert_eq!(traffic(rt).1, 0);
        Ok(())
    });
}

#[test]
fn data_larger_than_a_gpu_is_evicted_and_comes_back() {
    on_gpus(|rt| {
        let buffers = [(); 12].map(|()| rt.buffer(vec![0; 1 << 15]));
        for y in buffers.iter().cycle().take(36) {
            add::task(1, y).on(GPU).launch(rt)?;
        }
        rt.wait_all()?;
        assert!(traffic(rt).1 > 0);
        assert!(buffers.iter().all(|y| y.read().unwrap().iter().all(|&y| y == 3)));
        Ok(())
    });
}

#[test]
fn a_gpu_uses_pinned_memory_in_place() {
    on_gpus(|rt| {
        let y = rt.pinned(100)?;
        for round in 0..3 {
            y.write()?[0] += 10;
            add::task(1, &y).on(GPU).launch(rt)?;
            assert_eq!(y.read()?[0], 11 * (round + 1));
        }
        assert_eq!((y.into_vec()?[99], traffic(rt), in_use(rt)), (3, (0, 0), 0));
        assert_eq!(cpu(1).build()?.pinned::<u8>(2)?.into_vec()?, [0, 0]);
        Ok(())
    });
}

#[test]
fn a_prefetch_moves_data_ahead_of_its_use() {
    on_gpus(|rt| {
        let y = rt.buffer(vec![1; 100]);
        y.prefetch().on(GPU).launch(rt)?.wait()?;
        assert_eq!(traffic(rt), (400, 0));
        add::task(1, &y).on(GPU).launch(rt)?;
        y.prefetch().on(Place::Cpu).launch(rt)?.wait()?;
        assert_eq!(traffic(rt), (400, 400));
        assert_eq!((y.read()?[0], traffic(rt)), (2, (400, 400)));
        Ok(())
    });
}

#[test]
fn ranges_are_read_and_written_by_tasks() {
    on_gpus(|rt| {
        let ((promise, signal), y) = (rt.promise()?, rt.buffer(vec![0; 5]));
        add::task(1, &y).on(GPU).launch(rt)?;
        let before = y.slice(1..3).to_vec().after(&signal).launch(rt)?;
        y.slice(2..4).assign(vec![7, 8]).launch(rt)?;
        let after = y.to_vec().launch(rt)?;
        promise.complete(());
        assert_eq!((before.wait()?, after.wait()?), (vec![1, 1], vec![1, 1, 7, 8, 1]));
        fails(y.assign(vec![1]).launch(rt), Invalid, &["assign", "1", "5"]);
        Ok(())
    });
}

#[test]
fn ranges_are_copied_and_filled_by_tasks() {
    on_gpus(|rt| {
        for place in PLACES {
            let (x, y) = (rt.buffer(vec![[1u8; 3], [2; 3], [3; 3]]), rt.zeroed(6)?);
            y.slice(..2).copy_from(&x.slice(1..)).on(place).launch(rt)?;
            y.slice(2..4).fill([4, 5, 6]).on(place).launch(rt)?;
            y.slice(5..).copy_from(&y.slice(..1)).on(place).launch(rt)?.wait()?;
            assert_eq!(*y.read()?, [[2; 3], [3; 3], [4, 5, 6], [4, 5, 6], [0; 3], [2; 3]]);
            fails(y.copy_from(&x).launch(rt), Invalid, &["3", "6"]);
            fails(y.slice(1..).copy_from(&y.slice(..5)).launch(rt), Invalid, &["overlap"]);
        }
        Ok(())
    });
}

#[test]
fn a_guard_maps_a_range_until_it_is_dropped() {
    on_gpus(|rt| {
        let y = rt.buffer(vec![0; 4]);
        add::task(1, &y).on(GPU).launch(rt)?;
        let mut mapped = y.slice(1..3).write()?;
        let later = add::task(1, &y).on(GPU).launch(rt)?;
        std::thread::sleep(MOMENT);
        assert!(!later.is_done() && *mapped == [1, 1]);
        mapped.fill(7);
        drop(mapped);
        assert_eq!(*y.read()?, [2, 8, 8, 2]);
        Ok(())
    });
}

#[test]
fn into_vec_gives_the_same_memory_to_the_only_handle() {
    on_gpus(|rt| {
        let y = rt.buffer(vec![0; 4]);
        let (address, clone) = (y.read()?.as_ptr(), y.clone());
        fails(y.clone().into_vec(), Invalid, &["only handle"]);
        let guard = y.read()?;
        fails(y.clone().into_vec(), Deadlock, &["guard"]);
        drop(guard);
        reading::launch(rt, &y, move |_| (std::thread::sleep(MOMENT), drop(clone)).1)?;
        add::task(1, &y).on(GPU).launch(rt)?;
        let elements = y.into_vec()?;
        assert_eq!((elements.as_ptr(), &elements[..]), (address, &[1; 4][..]));
        let middle = rt.buffer(["a", "b", "c"].map(String::from).to_vec()).slice(1..2);
        assert_eq!(middle.into_vec()?, ["b"]);
        Ok(())
    });
}

#[test]
fn a_value_that_the_host_keeps_reading_goes_to_another_gpu_only_once_it_is_written() {
    on_gpus(|rt| {
        let (y, slow) = (rt.buffer(vec![0]), rt.simulated_gpu(0).unwrap());
        for round in 1..=5 {
            add::task(1, &y).on(Place::Gpu(0)).launch(rt)?;
            assert_eq!(*y.read()?, [round]);
        }
        slow.delay(10 * MOMENT);
        add::task(1, &y).on(Place::Gpu(0)).launch(rt)?;
        // Large enough to have the task's data fetched while it waits.
        let x = rt.buffer(vec![0; 20_000]);
        mix::task(1, &x, &y).on(Place::Gpu(1)).launch(rt)?;
        let mut expected = [6];
        mix(1, &x.read()?, &mut expected, 0, 0);
        assert_eq!(*y.read()?, expected);
        Ok(())
    });
}

/// Sixteen of these would fill the machine, but zeros take no memory until they are touched.
fn huge(rt: &atmi::Runtime) -> atmi::Result<atmi::Buffer<u32>> {
    let machine = rt.machine();
    let bytes = machine.memory.into_iter().chain(machine.memory_limit).min().unwrap();
    rt.zeroed(bytes as usize / 16 / size_of::<u32>())
}

#[test]
fn a_loop_that_makes_a_buffer_for_each_task_does_not_fill_the_memory() {
    on_cpu(|rt| {
        let mut tasks = Vec::new();
        for _ in 0..30 {
            let (x, work) = (huge(rt)?, |_: &[u32]| std::thread::sleep(MOMENT / 4));
            tasks.push(reading::task(&x, work).after(&tasks.last()).launch(rt)?);
            // Four may wait, and more after each time that the machine holds the workers up.
            assert!(tasks.iter().filter(|task| !task.is_done()).count() < 16);
        }
        rt.wait_all()
    });
}

#[test]
fn huge_dropped_buffers_may_wait_for_their_launcher() {
    on_cpu(|rt| {
        let latch = Latch::default();
        for _ in 0..8 {
            let wait = latch.waiter();
            reading::launch(rt, &huge(rt)?, |_| wait())?;
        }
        latch.open();
        rt.wait_all()
    });
}
