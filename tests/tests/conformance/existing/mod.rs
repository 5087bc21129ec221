//! What existing kernels use: structs of pointers, constants, templates and much local memory.

pub mod kernels;

use crate::target::{Kind, Target, values};
use atmi::{ErrorKind, Result, Runtime};
use kernels::*;

on_every_back_end!(
    a_struct_arrives_flat_or_whole,
    each_launch_sees_its_own_constants,
    a_cancelled_launch_leaves_no_stale_constant,
    each_instance_has_its_template,
    local_memory_may_exceed_48_kb,
);
tests!(run, [stand_in, cuda, amd], an_instance_that_is_not_listed_is_an_error);

fn a_struct_arrives_flat_or_whole(t: &Target) -> Result<()> {
    let (x, v) = (t.buffer(vec![1.0; 300]), t.buffer((0..300).map(|i| i as f32).collect()));
    let particles = ParticlesBuffers { turns: 3, x: &x, v: &v, dt: 0.5 };
    drift_flat::task(particles).on(t.place).launch(t)?;
    drift_struct::task(-1, particles, 4.0).on(t.place).launch(t)?;
    assert_eq!(values(&x)?, Vec::from_iter((0..300).map(|i| 1.0 - 4.5 * f64::from(i))));
    let refusal = drift_flat::launch(t, ParticlesBuffers { v: &v.slice(0..5), ..particles });
    assert!(refusal.unwrap_err().to_string().contains("`p.v` has 5 elements"));
    Ok(())
}

/// Independent launches of two kernels that share a symbol, in two runtimes at once.
fn each_launch_sees_its_own_constants(t: &Target) -> Result<()> {
    let program = |rt: &Runtime, seed: u64| {
        let (mut random, mut c) = (fastrand::Rng::with_seed(seed), [0; 3]);
        let mut models: Vec<Vec<u32>> = (0..8).map(|start| (start..start + 5).collect()).collect();
        let cells: Vec<_> = models.iter().map(|model| rt.buffer(model.clone())).collect();
        for step in 0..300 {
            if random.u8(..3) == 0 {
                c = [(); 3].map(|()| random.u32(..));
            }
            let (y, model) = (&cells[step % 8], &mut models[step % 8]);
            if random.u8(..8) == 0 {
                let entries = std::array::from_fn(|index| (index * (step / 100 + 1)) as u32);
                look_up::task(y, entries, c).on(t.place).launch(rt)?;
                look_up(model, entries, 0, c);
            } else {
                polynomial::task(c, y).on(t.place).launch(rt)?;
                model.iter_mut().for_each(|y| polynomial(c, y, 0));
            }
        }
        assert_eq!(cells.iter().map(values).collect::<Result<Vec<_>>>()?, models);
        Ok(())
    };
    let other = t.builder().build()?;
    std::thread::scope(|scope| {
        let second = scope.spawn(|| program(&other, 2));
        program(t, 1).and(second.join().unwrap())
    })
}

fn a_cancelled_launch_leaves_no_stale_constant(t: &Target) -> Result<()> {
    let (y, (promise, failing)) = (t.buffer(vec![2]), t.promise::<()>()?);
    polynomial::task([1, 1, 0], &y).on(t.place).launch(t)?;
    let spare = t.buffer(vec![0]);
    let doomed = polynomial::task([10, 1, 0], &spare).after(&failing).on(t.place).launch(t)?;
    promise.fail("it must not run");
    assert_eq!(doomed.wait().unwrap_err().kind(), ErrorKind::Failed);
    polynomial::task([10, 1, 0], &y).on(t.place).launch(t)?;
    assert_eq!(values(&y)?, [13]);
    Ok(())
}

fn each_instance_has_its_template(t: &Target) -> Result<()> {
    let (single, double, long) = (t.buffer(vec![1.0]), t.buffer(vec![1.0]), t.buffer(vec![1]));
    repeat_add::task::<f32, 2>(0.5, &single).on(t.place).launch(t)?;
    repeat_add::task::<f64, 3>(0.5, &double).on(t.place).launch(t)?;
    repeat_add::task::<i64, 4>(1 << 40, &long).on(t.place).launch(t)?;
    assert_eq!((single.read()?[0], double.read()?[0], long.read()?[0]), (2.0, 2.5, 1 + (1 << 42)));
    Ok(())
}

fn an_instance_that_is_not_listed_is_an_error(t: &Target) -> Result<()> {
    let task = repeat_add::task::<f32, 3>(0.5, &t.buffer(vec![1.0])).on(t.place).launch(t)?;
    assert!(task.wait().unwrap_err().to_string().contains("not among its `instances`"));
    Ok(())
}

fn local_memory_may_exceed_48_kb(t: &Target) -> Result<()> {
    let is_hopper = t.kind == Kind::Cuda && t.gpus()[0].target == "sm_90";
    let length = if is_hopper { 227 << 8 } else { 64 << 8 };
    let y = t.buffer((0..length).collect());
    reverse_all::task(&y).on(t.place).launch(t)?;
    assert_eq!(values(&y)?, Vec::from_iter((0..length).rev()));
    if t.kind != Kind::Cpu {
        let too_much = reverse_all::task(&t.zeroed(1 << 20)?).on(t.place).launch(t)?.wait();
        assert!(too_much.unwrap_err().to_string().contains("4194304 bytes of local memory"));
    }
    Ok(())
}
