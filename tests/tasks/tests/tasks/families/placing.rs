//! A family that may run anywhere is placed as any task, and then takes that device's instance.

use super::{Cut, DEFAULT, Data};
use crate::support::{cpu, fails, promptly};
use atmi::family::{Device, Family, Instance, Launched, Sample, Sampled, Tuning};
use atmi::{Buffer, ErrorKind, Place, Result, Runtime};
use std::sync::Arc;

fn runtime(gpus: usize) -> Result<Runtime> {
    cpu(2).simulated_gpus(gpus, 1 << 20).tuning(Tuning::Off).build()
}

#[test]
fn the_model_finds_the_faster_device_and_each_runs_its_own_instance() {
    promptly(|| {
        let rt = runtime(2)?;
        let (data, mut on_gpus) = (Data::new(&rt, 16), 0);
        for _ in 0..40 {
            data.call().launch(&rt)?.wait()?;
            let before = std::mem::replace(&mut on_gpus, rt.counts().gpus.iter().sum());
            assert!(data.ran(if on_gpus > before { Cut::OnGpu } else { DEFAULT })?);
        }
        assert!((20..40).contains(&on_gpus), "{on_gpus} of 40 ran on a GPU");
        (0..200).try_for_each(|_| data.call().launch(&rt).map(drop))?;
        assert_eq!(*data.y.read()?, [481.0; 16]);
        Ok(())
    });
}

#[test]
fn it_follows_its_group_where_it_can() -> Result<()> {
    let rt = runtime(2)?;
    for (len, place, cut) in
        [(16, Place::Gpu(1), Cut::OnGpu), (16, Place::Cpu, DEFAULT), (13, Place::Gpu(0), DEFAULT)]
    {
        let data = Data::new(&rt, len);
        data.call().launch(&rt.task_group(place))?;
        assert!(data.ran(cut)?);
    }
    rt.wait_all()?;
    assert_eq!(rt.counts().gpus, [0, 1]);
    Ok(())
}

#[test]
fn it_stays_on_the_cpu_if_the_gpu_is_too_small() -> Result<()> {
    let rt = cpu(1).simulated_gpus(1, 1 << 20).repeatable_placement(true).build()?;
    for (len, cut) in [(16, Cut::OnGpu), (1 << 18, DEFAULT)] {
        let data = Data::new(&rt, len);
        data.call().launch(&rt)?;
        assert!(data.ran(cut)?);
    }
    Ok(())
}

#[test]
fn a_recording_keeps_one_instance() -> Result<()> {
    let rt = runtime(1)?;
    let data = Data::new(&rt, 8);
    let recording = rt.record(|rt| data.call().launch(rt).map(drop))?;
    (0..3).try_for_each(|_| recording.replay(&rt).map(drop))?;
    assert!(data.ran(Cut::Lanes(4))?);
    assert_eq!(*data.y.read()?, [7.0; 8]);
    Ok(())
}

/// Its CPU instance holds a token, and its GPU instance writes only half as much, through a slice.
struct Uneven;

#[atmi::kernel(cpu)]
fn count(_token: Arc<()>, #[each] y: &mut u32) {
    *y += 1;
}

#[atmi::kernel(cpu, template)]
fn count_on_gpu(#[each] y: &mut u32, #[len(y)] _len: u32) {
    *y += 1;
}

impl Family for Uneven {
    const NAME: &'static str = "Uneven";
    type Arguments<'a> = (&'a Arc<()>, &'a Buffer<u32>);
    type Shape = ();
    type Cut = bool;

    fn shape(_: &Self::Arguments<'_>) {}

    fn cuts() -> Vec<bool> {
        vec![false, true]
    }

    fn fits(on_gpu: bool, device: &Device<'_>) -> bool {
        on_gpu == device.gpu.is_some()
    }

    fn instance(
        on_gpu: bool,
        &(token, y): &Self::Arguments<'_>,
        instance: Instance<'_>,
    ) -> Result<Launched> {
        match on_gpu {
            true => instance.launch(count_on_gpu::task(&y.slice(..y.len() / 2))),
            false => instance.launch(count::task(token.clone(), y)),
        }
    }

    fn sample(_: (), mut sample: Sample<'_, Self>) -> Result<Sampled> {
        let y = sample.input(2, |_| 0)?;
        sample.run((&Arc::new(()), &y))
    }
}

#[test]
fn the_arguments_of_every_instance_are_dropped_however_it_ends() -> Result<()> {
    for repeatable in [false, true] {
        let rt = cpu(1).simulated_gpus(1, 1 << 20).repeatable_placement(repeatable).build()?;
        let (token, y) = (Arc::new(()), rt.buffer(vec![0; 4]));
        Uneven::call((&token, &y)).launch(&rt)?.wait()?;
        assert_eq!(Arc::strong_count(&token), 1);
        assert_eq!(*y.read()?, if repeatable { [1, 1, 0, 0] } else { [1; 4] });

        let cancelled = Uneven::call((&token, &y)).defer(&rt)?;
        let follower = Uneven::call((&token, &y)).launch(&rt)?;
        assert_eq!(Arc::strong_count(&token), 3);
        drop(cancelled);
        fails(follower.wait(), ErrorKind::Cancelled, &[]);
        fails(y.read(), ErrorKind::Cancelled, &[]);
        assert_eq!(Arc::strong_count(&token), 1);
    }
    Ok(())
}

#[test]
fn a_sample_without_an_output_is_refused() -> Result<()> {
    let folder = super::temporary();
    let rt = super::cached(folder.path()).build()?;
    let tuned = Uneven::call((&Arc::new(()), &rt.buffer(vec![0]))).tune(&rt);
    fails(tuned, ErrorKind::Invalid, &["`Uneven`", "`output`"]);
    Ok(())
}
