//! Which instance a launch takes before any tuning.

use super::{Cut, DEFAULT, Data};
use crate::support::{cpu, fails};
use atmi::family::{Tiling, Tuning};
use atmi::{ErrorKind, Item, Place, Result, Runtime, State};

fn runtime() -> Result<Runtime> {
    cpu(1).simulated_gpus(1, 1 << 20).tuning(Tuning::Off).build()
}

#[test]
fn the_default_comes_first_and_then_the_estimate_and_the_cost() -> Result<()> {
    let rt = runtime()?;
    for (len, expected) in [(16, DEFAULT), (8, Cut::Lanes(4)), (7, Cut::Slow(2))] {
        let data = Data::new(&rt, len);
        data.call().on(Place::Cpu).launch(&rt)?;
        assert!(data.ran(expected)?, "{len}");
        assert_eq!(*data.y.read()?, vec![3.0; len]);
    }
    Ok(())
}

#[test]
fn the_instances_are_valid_and_fit_and_apply() -> Result<()> {
    let rt = runtime()?;
    let instances = |len, place| Data::new(&rt, len).call().on(place).cuts(&rt);
    let slow = [DEFAULT, Cut::Slow(2), Cut::Slow(40), Cut::Wrong, Cut::Panicky];
    assert_eq!(instances(9, Place::Cpu)?, slow);
    assert_eq!(instances(9, Place::Gpu(0))?, [Cut::OnGpu]);
    assert_eq!(instances(13, Place::Any)?, slow);
    assert_eq!(instances(12, Place::Any)?.len(), 7);
    Ok(())
}

#[test]
fn a_launch_can_pin_any_valid_cut() -> Result<()> {
    let rt = runtime()?;
    let data = Data::new(&rt, 16);
    for cut in [Cut::Lanes(8), Cut::Slow(1), Cut::OnGpu] {
        data.call().pin(cut).launch(&rt)?;
        assert!(data.ran(cut)?);
    }
    assert_eq!((data.y.read()?[15], rt.counts().gpus[0]), (7.0, 1));
    Ok(())
}

#[test]
fn a_refusal_says_what_is_wrong() -> Result<()> {
    let rt = runtime()?;
    let mut data = Data::new(&rt, 13);
    for (cut, place, why) in [
        (Cut::Lanes(3), Place::Cpu, "Lanes(3) is not valid"),
        (Cut::Lanes(4), Place::Cpu, "does not apply"),
        (Cut::Greedy, Place::Gpu(0), "does not fit"),
        (Cut::OnGpu, Place::Gpu(0), "unsupported"),
    ] {
        fails(
            data.call().on(place).pin(cut).launch(&rt),
            ErrorKind::Invalid,
            &["`Add`", "13", why],
        );
    }
    let on = |data: &Data, place| data.call().on(place).launch(&rt);
    fails(on(&data, Place::Gpu(0)), ErrorKind::Invalid, &["GPU 0", "none of its cuts"]);
    fails(on(&data, Place::Gpu(1)), ErrorKind::Device, &["`Add`", "GPU 1"]);
    fails(data.call().on(Place::Gpu(1)).tune(&rt), ErrorKind::Device, &["GPU 1"]);
    data.y = data.y.slice(..12);
    fails(on(&data, Place::Any), ErrorKind::Invalid, &["x.len() == y.len()"]);
    data.x = data.y.clone();
    fails(on(&data, Place::Any), ErrorKind::Invalid, &["`x` and `y` overlap"]);
    rt.wait_all()
}

#[test]
fn edges_times_and_deferral_reach_the_instance() -> Result<()> {
    let rt = runtime()?;
    for place in [Place::Cpu, Place::Gpu(0), Place::Any] {
        let (first, second) = (Data::new(&rt, 8), Data::new(&rt, 8));
        let gate = first.call().on(place).defer(&rt)?;
        let task = second.call().on(place).after(&gate).priority(3).timed().launch(&rt)?.event();
        assert_eq!(gate.state(), State::Held);
        assert!(!task.is_done());
        gate.activate();
        task.wait()?;
        assert!(task.times().is_some());
        assert_eq!((first.y.read()?[0], second.y.read()?[0]), (3.0, 3.0));
    }
    Ok(())
}

#[test]
fn a_tiling_gives_a_group_for_each_block_with_the_chosen_axis_fastest() -> Result<()> {
    #[atmi::kernel(cpu)]
    fn groups(item: Item, #[each] seen: &mut [[usize; 3]; 2]) {
        *seen = [item.group_count(), item.group_size()];
    }

    let rt = runtime()?;
    let (tiling, seen) = (Tiling::new([10, 33, 5], [4, 16, 1], 2), rt.zeroed(3 * 3 * 5 * 2)?);
    for (axis, expected) in [[3, 3, 5], [3, 3, 5], [5, 3, 3]].into_iter().enumerate() {
        groups::task(&seen).tiled(tiling.fastest(axis)).launch(&rt)?;
        assert_eq!(seen.read()?[0], [expected, [2, 1, 1]]);
    }
    assert_eq!(Tiling::new([10, 70], [4, 16], [8, 8]).fastest(1).groups(), [5, 3, 1]);
    Ok(())
}

#[test]
fn a_workspace_takes_the_place_of_the_scratch_hooks() -> Result<()> {
    #[atmi::kernel(cpu)]
    fn measure(#[scratch] scratch: &mut [u8]) -> usize {
        scratch.len()
    }

    let rt = cpu(1).scratch(8, |_| panic!("not for this task"), |_| ()).build()?;
    assert_eq!(measure::task().workspace(100).launch(&rt)?.wait()?, 100);
    assert_eq!(measure::task().workspace(0).launch(&runtime()?)?.wait()?, 0);
    fails(measure::task().workspace(1 << 32).launch(&rt), ErrorKind::Invalid, &["4 GiB"]);
    Ok(())
}
