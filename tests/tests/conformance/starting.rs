//! First launches, absent devices, and doing nothing.

use crate::{
    gate::Gate,
    kernels::*,
    target::{Kind, Target, stand_in, values},
};
use atmi::{BackEnd, ErrorKind, Place, Result, Runtime};
use hsa_stand_in::{Machine, StandIn};
use std::{collections::BTreeSet, sync::Barrier, thread, time::Duration};

tests!(run_alone, [cpu], a_machine_with_no_gpu_runs_on_the_cpu_and_says_why);
tests!(run, [stand_in, cuda, amd], a_kernel_with_no_image_for_the_gpu_lists_those_it_has);
on_every_back_end!(
    threads_race_to_the_first_launch,
    a_first_launch_is_not_held_up_by_a_running_kernel
);
tests!(run_alone, [cpu, simulated, stand_in, cuda, amd], waiting_costs_next_to_no_cpu_time);

fn a_machine_with_no_gpu_runs_on_the_cpu_and_says_why(_: &Target) -> Result<()> {
    // As under `panic = "abort"`, even a panic that would be caught ends the process.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::abort();
    }));
    // SAFETY: This process has no other test, and its idle threads read no variables.
    unsafe { std::env::set_var("CUDA_VISIBLE_DEVICES", "") };
    let no_driver = stand_in(Machine { driver: false, ..Machine::default() });

    for library in [no_driver.path(), &no_driver.path().with_extension("missing")] {
        let both = [BackEnd::Cuda, BackEnd::Hsa];
        let rt = Runtime::builder().back_ends(&both).hsa_library(library).build()?;
        let y = rt.buffer(vec![1]);
        step::launch(&rt, 2, &y)?;
        assert_eq!(values(&y)?, [mix(1, 2)]);

        let machine = rt.machine();
        assert_eq!(Vec::from_iter(machine.absent.iter().map(|(back_end, _)| *back_end)), both);
        assert!(machine.absent[0].1.contains("NVIDIA driver"), "{machine}");
        let error = step::task(3, &y).on(Place::Gpu(0)).launch(&rt).err().unwrap().to_string();
        assert!(machine.absent.iter().all(|(_, why)| error.contains(why)), "{error}");
    }
    Ok(())
}

fn a_kernel_with_no_image_for_the_gpu_lists_those_it_has(t: &Target) -> Result<()> {
    let gpu = &t.gpus()[0];
    for place in [t.place, Place::Any] {
        let outcome = from_the_future::task().on(place).launch(t).and_then(|task| task.wait());
        let error = outcome.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Device, "{error}");
        for part in ["from_the_future", "sm_75", "99.0", &gpu.name, &gpu.target, &gpu.driver] {
            assert!(error.to_string().contains(part), "{part} is not in: {error}");
        }
    }
    Ok(())
}

fn threads_race_to_the_first_launch(t: &Target) -> Result<()> {
    let start = Barrier::new(4);
    let draw = || {
        let ticket = t.buffer(vec![u64::MAX]);
        start.wait();
        take_ticket::task(&ticket).on(t.place).launch(t)?;
        Ok(values(&ticket)?[0])
    };
    let tickets = thread::scope(|scope| {
        let threads = [(); 4].map(|()| scope.spawn(draw));
        threads.into_iter().map(|thread| thread.join().unwrap()).collect::<Result<BTreeSet<_>>>()
    })?;
    assert_eq!(tickets.len(), 4);
    // Bodies share one counter with the other tests.
    assert!(matches!(t.kind, Kind::Cpu | Kind::Simulated) || tickets.into_iter().eq(0..4));
    Ok(())
}

fn a_first_launch_is_not_held_up_by_a_running_kernel(t: &Target) -> Result<()> {
    let (gate, x, y) = (Gate::new(t)?, t.buffer(vec![5]), t.buffer(vec![0]));
    gate.pass(&x, &y)?;
    // Time for it to start. Without that the test only checks less.
    thread::sleep(Duration::from_millis(50));
    // One kernel is of another image, and one of the running kernel's own.
    let other = t.buffer(vec![1, 2]);
    crate::existing::kernels::reverse_all::task(&other).on(t.place).launch(t)?.wait()?;
    gate.open_from_a_task()?;
    assert_eq!((values(&y)?, values(&other)?), (vec![5], vec![2, 1]));
    Ok(())
}

fn waiting_costs_next_to_no_cpu_time(t: &Target) -> Result<()> {
    const PERIOD: Duration = Duration::from_secs(2);
    let (x, y) = (t.buffer(vec![0]), t.buffer(vec![0]));
    number::task(5, &x).on(t.place).launch(t)?.wait()?;
    let cost_of_a_period = || {
        let before = cpu_time();
        thread::sleep(PERIOD);
        cpu_time() - before
    };
    let idle = cost_of_a_period();

    let gate = Gate::new(t)?;
    // The stand-in would spin on the host, where a GPU spins on its own.
    let hold = t.stand_in.as_ref().map(StandIn::hold);
    let task = gate.pass(&x, &y)?;
    let waiting = thread::scope(|scope| {
        let waiter = scope.spawn(|| task.wait());
        let cost = cost_of_a_period();
        drop((gate, hold));
        waiter.join().unwrap().map(|()| cost)
    })?;
    assert_eq!(values(&y)?, [5]);
    println!("idle: {idle:?}, waiting: {waiting:?}");
    assert!(idle.max(waiting) < PERIOD / 50);
    Ok(())
}

/// The CPU time that all threads of the process have used.
fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: It writes one `timespec`.
    assert_eq!(unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) }, 0);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
