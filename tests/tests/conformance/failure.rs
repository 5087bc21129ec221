//! A failure reaches what depends on it, and nothing else.

use crate::{
    gate::Gate,
    kernels::*,
    programs::{self, Shape},
    target::{Kind, Target, counting, stand_in, values},
};
use atmi::{ErrorKind, Place, Result};
use hsa_stand_in::{Fault, Machine};
use std::time::Duration;

// A fault loses its back end for the whole process.
tests!(run_alone, [cpu, simulated, stand_in, cuda, amd], a_crash_fails_the_rest_of_its_chain);
tests!(run, [simulated], a_lost_device_takes_only_the_data_that_was_nowhere_else);
tests!(
    run,
    [simulated],
    a_task_whose_data_is_lost_tries_each_gpu_once,
    whoever_meets_a_loss_first_is_told_the_kernels_in_flight,
    random_programs_survive_a_loss,
    random_programs_survive_failed_allocations
);
tests!(run, [stand_in], random_programs_survive_each_amd_fault);
on_every_gpu!(a_group_beyond_the_device_is_an_error_and_no_more);

fn a_crash_fails_the_rest_of_its_chain(t: &Target) -> Result<()> {
    let (y, unrelated) = (t.buffer(vec![1]), t.buffer(vec![1]));
    // Pinned, so that a write to it would show even after the device is lost.
    let witness = t.pinned::<u64>(1)?;
    let watched = witness.read()?.as_ptr();

    // The whole chain is queued before its first task ends.
    let gate = Gate::new(t)?;
    gate.pass(&t.buffer(vec![1]), &y)?;
    let chain = [
        crash::task(&y).on(t.place).launch(t)?,
        step::task(3, &y).on(t.place).launch(t)?,
        derived::task(4, &y, &witness).on(t.place).launch(t)?,
        step::task(5, &y).on(Place::Cpu).launch(t)?,
    ];
    let other = step::task(6, &unrelated).on(Place::Cpu).launch(t)?;
    drop(gate);

    let mut errors = Vec::from(chain.map(|task| task.wait().unwrap_err()));
    errors.extend([values(&y).unwrap_err(), values(&witness).unwrap_err()]);
    let runs_bodies = matches!(t.kind, Kind::Cpu | Kind::Simulated);
    let kind = if runs_bodies { ErrorKind::Panicked } else { ErrorKind::DeviceLost };
    assert_eq!(errors[0].kind(), kind, "{}", errors[0]);
    assert!(errors[0].to_string().contains("crash"), "{}", errors[0]);
    assert!(errors.iter().all(|error| *error == errors[0]), "{errors:#?}");
    // SAFETY: The buffer is alive, and its tasks have ended.
    assert_eq!(unsafe { watched.read_volatile() }, 0);

    other.wait()?;
    number::task(7, &y).on(Place::Cpu).launch(t)?;
    step::task(8, &y).launch(t)?;
    assert_eq!((values(&unrelated)?, values(&y)?), (vec![mix(1, 6)], vec![mix(7, 8)]));
    Ok(())
}

fn a_lost_device_takes_only_the_data_that_was_nowhere_else(t: &Target) -> Result<()> {
    let (x, y) = (t.buffer(counting(4)), t.buffer(vec![0; 4]));
    derived::task(1, &x, &y).on(t.place).launch(t)?;
    let saved = values(&y.slice(..2))?;
    t.simulated_gpu(0).unwrap().lose();

    assert_eq!(values(&y.slice(2..)).unwrap_err().kind(), ErrorKind::DeviceLost);
    assert_eq!((values(&x)?, values(&y.slice(..2))?), (counting(4), saved));
    let late = number::task(0, &y).on(t.place).launch(t).and_then(|task| task.wait());
    assert_eq!(late.unwrap_err().kind(), ErrorKind::DeviceLost);
    Ok(())
}

fn whoever_meets_a_loss_first_is_told_the_kernels_in_flight(t: &Target) -> Result<()> {
    let (gpu, x, y) = (t.simulated_gpu(0).unwrap(), t.buffer(counting(4)), t.buffer(counting(4)));
    number::task(1, &x).on(t.place).launch(t)?.wait()?;
    gpu.delay(Duration::from_secs(100));
    let running = step::task(1, &y).on(t.place).launch(t)?;
    // By then the executor naps, so the read comes first.
    std::thread::sleep(Duration::from_secs(1));
    gpu.lose();
    let errors = [values(&x).unwrap_err(), running.wait().unwrap_err()];
    assert!(errors[0] == errors[1] && errors[0].to_string().contains("`step`"), "{errors:#?}");
    Ok(())
}

fn a_task_whose_data_is_lost_tries_each_gpu_once(t: &Target) -> Result<()> {
    let rt = t.builder().simulated_gpus(3, 1 << 20).repeatable_placement(true).build()?;
    let y = rt.buffer(counting(4));
    step::task(1, &y).on(Place::Gpu(0)).launch(&rt)?.wait()?;
    rt.simulated_gpu(0).unwrap().lose();
    let finds_out = step::task(1, &rt.buffer(counting(4))).on(Place::Gpu(0)).launch(&rt);
    assert!(finds_out.and_then(|task| task.wait()).is_err());
    assert_eq!(step::launch(&rt, 2, &y)?.wait().unwrap_err().kind(), ErrorKind::DeviceLost);
    Ok(())
}

fn a_group_beyond_the_device_is_an_error_and_no_more(t: &Target) -> Result<()> {
    let y = t.buffer(vec![0; 4096]);
    let outcome =
        number::task(0, &y).group(4096).on(t.place).launch(t).and_then(|task| task.wait());
    let error = outcome.unwrap_err().to_string();
    assert!(["number", "4096", "1024"].iter().all(|part| error.contains(part)), "{error}");
    number::task(0, &y).on(t.place).launch(t)?;
    assert!(values(&y)? == counting(4096));
    Ok(())
}

/// A program's values are checked as it goes, so it is either right or has this error.
fn assert_right_or(kind: ErrorKind, outcome: &Result<()>) {
    assert!(outcome.as_ref().err().is_none_or(|error| error.kind() == kind), "{outcome:?}");
}

/// Takes the failures that a program left unseen when it stopped.
fn drain(rt: &atmi::Runtime) {
    while rt.wait_all().is_err() {}
}

const TWO_GPUS: [Place; 4] = [Place::Gpu(0), Place::Gpu(1), Place::Cpu, Place::Any];

fn random_programs_survive_a_loss(t: &Target) -> Result<()> {
    for seed in 0..16 {
        let rt = t.builder().simulated_gpus(2, 1 << 20).build()?;
        rt.simulated_gpu(0).unwrap().lose_after(seed);
        let outcome = programs::check(&rt, &TWO_GPUS, Shape::SMALL, seed..seed + 1);
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::DeviceLost);
        drain(&rt);
        programs::check(&rt, &TWO_GPUS[1..], Shape::SMALL, 0..1)?;
    }
    Ok(())
}

fn random_programs_survive_failed_allocations(t: &Target) -> Result<()> {
    for seed in 0..16 {
        let rt = t.builder().simulated_gpus(2, 1 << 20).build()?;
        let gpu = rt.simulated_gpu(0).unwrap();
        gpu.fail_allocations(seed as usize);
        let outcome = programs::check(&rt, &TWO_GPUS, Shape::SMALL, seed..seed + 1);
        assert_right_or(ErrorKind::OutOfMemory, &outcome);
        drain(&rt);
        gpu.fail_allocations(0);
        programs::check(&rt, &TWO_GPUS, Shape::SMALL, 0..1)?;
    }
    Ok(())
}

fn random_programs_survive_each_amd_fault(t: &Target) -> Result<()> {
    for (seed, fault) in (0..9).zip([Fault::Copy, Fault::Trap, Fault::Page].into_iter().cycle()) {
        let amd = stand_in(Machine { seed, ..Machine::default() });
        let rt = t.builder().hsa_library(amd.path()).build()?;
        amd.inject(fault);
        let outcome = programs::check(&rt, &[t.place, Place::Cpu], Shape::SMALL, seed..seed + 1);
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::DeviceLost, "{fault:?}");
        drain(&rt);
        programs::check(&rt, &[Place::Any], Shape::SMALL, 0..1)?;
    }
    Ok(())
}
