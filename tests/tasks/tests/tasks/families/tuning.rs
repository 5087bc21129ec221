//! What the tuner does, and when.

use super::{Cut, DEFAULT, Data, cached, temporary};
use crate::support::{fails, promptly, until};
use atmi::family::{Outcome, Tuning};
use atmi::{ErrorKind, Place, Result, Runtime};
use std::time::{Duration, Instant};

#[test]
fn it_picks_the_fastest_of_those_that_are_right_and_the_program_sees_nothing() -> Result<()> {
    let folder = temporary();
    let rt = cached(folder.path()).trace().build()?;
    let data = Data::new(&rt, 64);
    let candidates = data.call().tune(&rt)?;

    let cuts = Vec::from_iter(candidates.iter().map(|candidate| candidate.cut));
    assert_eq!(
        (cuts[0], &cuts[3..]),
        (Cut::Lanes(4), &[Cut::Slow(40), Cut::Wrong, Cut::Panicky][..])
    );
    assert!(
        matches!(candidates[3].outcome, Outcome::Timed(time) if time >= Duration::from_millis(40))
    );
    let rejection = |index: usize| match &candidates[index].outcome {
        Outcome::Rejected(error) => Err::<(), _>(error.clone()),
        other => panic!("{other:?}"),
    };
    fails(
        rejection(4),
        ErrorKind::Mismatch,
        &["element 1 of output 0 is 2.01", "reference has 2.0"],
    );
    fails(rejection(5), ErrorKind::Panicked, &["panicky"]);

    rt.wait_all()?;
    assert_eq!((rt.counts().cpu, data.mark.read()?[0]), (0, 0));
    assert_eq!(*data.y.read()?, [1.0; 64]);
    data.call().launch(&rt)?;
    assert!(data.ran(Cut::Lanes(4))? && data.is_tuned(&rt)?);
    Ok(())
}

#[test]
fn a_tuning_serves_its_class_by_what_applies_and_by_the_cost() -> Result<()> {
    let folder = temporary();
    let rt = cached(folder.path()).build()?;
    Data::new(&rt, 64).call().tune(&rt)?;
    let choice =
        |len| Data::new(&rt, len).call().choices(&rt).map(|it| (it[0].cut, it[0].is_tuned));
    assert_eq!(choice(36)?, (Cut::Lanes(4), true));
    assert!(matches!(
        [choice(63)?, choice(40)?],
        [(Cut::Slow(2 | 4), true), (Cut::Slow(2 | 4), true)]
    ));
    assert_eq!(choice(68)?, (DEFAULT, false));
    Ok(())
}

#[test]
fn it_stops_when_its_budget_is_spent() -> Result<()> {
    let folder = temporary();
    let rt = cached(folder.path()).tuning_budget(Duration::from_millis(1)).build()?;
    let candidates = Data::new(&rt, 64).call().tune(&rt)?;
    assert!(candidates[0].cut == DEFAULT && matches!(candidates[0].outcome, Outcome::Timed(_)));
    assert!(candidates[1..].iter().all(|it| matches!(it.outcome, Outcome::NotTried)));
    fails(
        cached(folder.path()).tuning_budget(Duration::ZERO).build(),
        ErrorKind::Setting,
        &["zero"],
    );
    Ok(())
}

#[test]
fn each_kind_of_device_is_tuned_once() -> Result<()> {
    let folder = temporary();
    let rt = cached(folder.path()).simulated_gpus(2, 1 << 20).build()?;
    let candidates = Data::new(&rt, 64).call().tune(&rt)?;
    let on_gpus = Vec::from_iter(candidates.iter().filter(|it| it.place != Place::Cpu));
    assert!(
        matches!(on_gpus[..], [only] if only.cut == Cut::OnGpu && matches!(only.outcome, Outcome::Timed(_)))
    );
    assert_eq!(rt.counts().gpus, [0, 0]);
    Ok(())
}

#[test]
fn it_needs_none_of_the_programs_tasks_to_end() {
    #[atmi::kernel(cpu, fallible)]
    fn tune(rt: Runtime) -> Result<bool> {
        let data = Data::new(&rt, 128);
        data.call().tune(&rt)?;
        data.is_tuned(&rt)
    }

    promptly(|| {
        let folder = temporary();
        let rt = cached(folder.path()).tuning_budget(Duration::from_millis(300)).build()?;
        let data = Data::new(&rt, 64);
        let _guard = data.y.write()?;
        data.call().tune(&rt)?;
        assert!(data.is_tuned(&rt)? && tune::launch(&rt, rt.clone())?.wait()?);
        Ok(())
    });
}

#[test]
fn off_means_defaults_and_no_files() -> Result<()> {
    let folder = temporary();
    let off = cached(folder.path()).tuning(Tuning::Off).build()?;
    assert!(Data::new(&off, 64).call().tune(&off)?.is_empty());
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);

    let rt = cached(folder.path()).tuning(Tuning::FirstLaunch).build()?;
    let data = Data::new(&rt, 64);
    data.call().launch(&rt)?;
    assert!(data.ran(Cut::Lanes(4))?);
    assert_eq!(*data.y.read()?, [3.0; 64]);

    let repeatable = crate::support::cpu(1).cache_folder(folder.path()).repeatable_placement(true);
    for rt in [cached(folder.path()).tuning(Tuning::Off).build()?, repeatable.build()?] {
        assert!(!Data::new(&rt, 64).is_tuned(&rt)?);
    }
    Ok(())
}

#[test]
fn a_class_that_is_in_use_is_tuned_in_the_background() {
    promptly(|| {
        let folder = temporary();
        let rt = cached(folder.path()).tuning(Tuning::Background).build()?;
        let (data, rare, start) = (Data::new(&rt, 64), Data::new(&rt, 128), Instant::now());
        rare.call().launch(&rt)?;
        let mut launches = 0;
        while launches < 20 || start.elapsed() < Duration::from_millis(1500) {
            data.call().launch(&rt)?.wait()?;
            assert!(start.elapsed() > Duration::from_secs(1) || data.ran(DEFAULT)?);
            launches += 1;
        }
        until(|| data.is_tuned(&rt).unwrap());
        data.call().launch(&rt)?;
        assert!(data.ran(Cut::Lanes(4))? && !rare.is_tuned(&rt)?);
        assert_eq!(data.y.read()?[0], 3.0 + 2.0 * launches as f32);
        rt.wait_all()
    });
}

#[test]
fn a_tuner_that_never_gets_its_turn_holds_up_neither_a_request_nor_the_end() {
    promptly(|| {
        let folder = temporary();
        let rt = cached(folder.path()).tuning(Tuning::Background);
        let rt = rt.tuning_budget(Duration::from_millis(300)).build()?;
        let (data, other) = (Data::new(&rt, 8), Data::new(&rt, 16));
        let _busy = other.y.write()?;
        for (round, pause) in [0, 1100, 50].into_iter().enumerate() {
            std::thread::sleep(Duration::from_millis(pause));
            (0..10).try_for_each(|_| data.call().launch(&rt)?.wait())?;
            assert!(round < 2 || !other.call().tune(&rt)?.is_empty());
        }
        assert!(!data.is_tuned(&rt)?);
        drop(rt);
        Ok(())
    });
}
