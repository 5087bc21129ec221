//! A packed copy is kept while its source is unchanged.

use crate::support::{cpu, fails};
use atmi::family::{Device, Family, Instance, Launched, Sample, Sampled, Tuning};
use atmi::{Buffer, ErrorKind, Order, Result, Runtime};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// `y = factor * x`, which its packing does.
struct Scale;

/// Counts the packings. Each packed copy holds a clone.
type Counter = Arc<AtomicUsize>;

#[atmi::kernel(cpu)]
fn scale(factor: u32, counter: Counter, #[each] x: &u32, #[each] y: &mut u32, item: atmi::Item) {
    assert_ne!(*x, 13, "an unlucky element");
    counter.fetch_add(usize::from(item.index() == 0), Relaxed);
    *y = factor * x;
}

impl Family for Scale {
    const NAME: &'static str = "Scale";
    type Arguments<'a> = (u32, &'a Buffer<u32>, &'a Buffer<u32>, &'a Counter);
    type Shape = ();
    type Cut = ();

    fn shape(_: &Self::Arguments<'_>) {}

    fn cuts() -> Vec<()> {
        vec![()]
    }

    fn fits(_: (), device: &Device<'_>) -> bool {
        device.gpu.is_none()
    }

    fn instance(
        _: (),
        arguments: &Self::Arguments<'_>,
        instance: Instance<'_>,
    ) -> Result<Launched> {
        let &(factor, x, y, counter) = arguments;
        let (packed, _) = instance.packed(x, factor, |instance| {
            let packed = instance.runtime().zeroed(x.len())?;
            let launched = instance.launch(scale::task(factor, counter.clone(), x, &packed))?;
            Ok(((packed, counter.clone()), launched))
        })?;
        instance.launch(y.copy_from(&packed))
    }

    fn sample(_: (), mut sample: Sample<'_, Self>) -> Result<Sampled> {
        let (x, y) = (sample.input(1, |_| 1)?, sample.output(1, |_| 0)?);
        sample.run((2, &x, &y, &Counter::default()))
    }
}

fn runtime() -> Result<Runtime> {
    cpu(2).tuning(Tuning::Off).build()
}

/// Gives the first element of the result, and the packings so far.
fn run(rt: &Runtime, factor: u32, x: &Buffer<u32>, counter: &Counter) -> Result<(u32, usize)> {
    let y = rt.zeroed(x.len())?;
    Scale::call((factor, x, &y, counter)).launch(rt)?;
    Ok((y.read()?[0], counter.load(Relaxed)))
}

#[test]
fn any_write_to_the_source_and_no_other_ends_a_copy() -> Result<()> {
    let (rt, counter) = (runtime()?, &Counter::default());
    let whole = rt.buffer(vec![1; 16]);
    let (x, square) = (whole.slice(..8), whole.matrix(4, 4, Order::RowMajor)?);
    assert_eq!(run(&rt, 2, &x, counter)?, (2, 1));
    assert_eq!(run(&rt, 3, &x, counter)?, (3, 2));
    assert_eq!(run(&rt, 2, &whole.slice(..8), counter)?, (2, 2));
    assert_eq!(run(&rt, 2, &whole.slice(..4), counter)?, (2, 3));

    whole.slice(8..).fill(9).launch(&rt)?;
    square.view(2.., ..2).fill(9).launch(&rt)?;
    drop(whole.read()?);
    assert_eq!(run(&rt, 2, &x, counter)?, (2, 3));

    whole.fill(2).launch(&rt)?;
    assert_eq!(run(&rt, 2, &x, counter)?, (4, 4));
    whole.slice(..1).write()?[0] = 3;
    assert_eq!(run(&rt, 2, &x, counter)?, (6, 5));
    square.view(.., ..1).fill(4).launch(&rt)?;
    assert_eq!(run(&rt, 2, &x, counter)?, (8, 6));
    assert_eq!(run(&rt, 2, &x, counter)?, (8, 6));
    Ok(())
}

#[test]
fn a_replay_packs_afresh_and_its_writes_count() -> Result<()> {
    let (rt, counter) = (runtime()?, &Counter::default());
    let (x, y) = (rt.buffer(vec![1; 4]), rt.zeroed(4)?);
    let doubling = rt.record(|rt| {
        Scale::call((2, &x, &y, counter)).launch(rt)?;
        x.copy_from(&y).launch(rt).map(drop)
    })?;
    for expected in [2, 4, 8] {
        assert_eq!(run(&rt, 2, &x, counter)?.0, expected);
        doubling.replay(&rt)?;
        assert_eq!(y.read()?[0], expected);
    }
    Ok(())
}

#[test]
fn a_copy_that_failed_is_not_kept() -> Result<()> {
    let (rt, counter) = (runtime()?, &Counter::default());
    let x = rt.buffer(vec![1, 13]);
    for packings in [1, 2] {
        fails(run(&rt, 2, &x, counter), ErrorKind::Panicked, &["unlucky"]);
        assert_eq!(counter.load(Relaxed), packings);
    }
    Ok(())
}

#[test]
fn copies_are_few_and_go_with_their_source() -> Result<()> {
    let (rt, counter) = (runtime()?, &Counter::default());
    let x = rt.buffer(vec![1]);
    (0..300).try_for_each(|factor| run(&rt, factor, &x, counter).map(drop))?;
    rt.wait_all()?;
    assert_eq!(Arc::strong_count(counter), 1 + 256);
    drop(x);
    rt.wait_all()?;
    assert_eq!(Arc::strong_count(counter), 1);
    Ok(())
}

/// `y = x + amount`, with a key and a copy of the same types as those of `Scale`.
struct Shift;

impl Family for Shift {
    const NAME: &'static str = "Shift";
    type Arguments<'a> = <Scale as Family>::Arguments<'a>;
    type Shape = ();
    type Cut = ();

    fn shape(_: &Self::Arguments<'_>) {}

    fn cuts() -> Vec<()> {
        vec![()]
    }

    fn fits(_: (), _: &Device<'_>) -> bool {
        true
    }

    fn instance(
        _: (),
        &(amount, x, y, counter): &Self::Arguments<'_>,
        instance: Instance<'_>,
    ) -> Result<Launched> {
        #[atmi::kernel(cpu)]
        fn shift(amount: u32, #[each] x: &u32, #[each] y: &mut u32) {
            *y = x + amount;
        }
        let (packed, _) = instance.packed(x, amount, |instance| {
            let packed = instance.runtime().zeroed(x.len())?;
            let launched = instance.launch(shift::task(amount, x, &packed))?;
            Ok(((packed, counter.clone()), launched))
        })?;
        instance.launch(y.copy_from(&packed))
    }

    fn sample(_: (), _: Sample<'_, Self>) -> Result<Sampled> {
        unreachable!("tuning is off")
    }
}

#[test]
fn two_families_with_equal_keys_keep_their_own_copies() -> Result<()> {
    let (rt, counter) = (runtime()?, &Counter::default());
    let (x, y) = (rt.buffer(vec![10]), rt.zeroed(1)?);
    for _ in 0..2 {
        assert_eq!(run(&rt, 3, &x, counter)?, (30, 1));
        Shift::call((3, &x, &y, counter)).launch(&rt)?;
        assert_eq!(*y.read()?, [13]);
    }
    Ok(())
}

/// `y = x`, by way of a packed copy, on any device.
struct Relay;

impl Family for Relay {
    const NAME: &'static str = "Relay";
    type Arguments<'a> = (&'a Buffer<u32>, &'a Buffer<u32>);
    type Shape = ();
    type Cut = ();

    fn shape(_: &Self::Arguments<'_>) {}

    fn cuts() -> Vec<()> {
        vec![()]
    }

    fn fits(_: (), _: &Device<'_>) -> bool {
        true
    }

    fn instance(_: (), &(x, y): &Self::Arguments<'_>, instance: Instance<'_>) -> Result<Launched> {
        let packed = instance.packed(x, (), |instance| {
            let packed = instance.runtime().zeroed(x.len())?;
            let launched = instance.launch(packed.copy_from(x))?;
            Ok((packed, launched))
        })?;
        instance.launch(y.copy_from(&packed))
    }

    fn sample(_: (), _: Sample<'_, Self>) -> Result<Sampled> {
        unreachable!("tuning is off")
    }
}

#[test]
fn a_gpu_that_is_too_small_fails_only_a_launch_that_names_it() -> Result<()> {
    let rt = cpu(2).simulated_gpus(1, 1 << 10).tuning(Tuning::Off).build()?;
    let (x, y, z) = (rt.buffer(vec![7; 1000]), rt.zeroed(1000)?, rt.zeroed(1000)?);
    Relay::call((&x, &y)).launch(&rt)?;
    rt.record(|rt| Relay::call((&x, &z)).launch(rt).map(drop))?.replay(&rt)?;
    rt.wait_all()?;
    assert_eq!((y.read()?[999], z.read()?[999]), (7, 7));
    let named = Relay::call((&x, &y)).on(atmi::Place::Gpu(0)).launch(&rt)?;
    fails(named.wait(), ErrorKind::OutOfMemory, &["GPU 0"]);
    Ok(())
}

#[test]
fn the_packing_of_a_deferred_launch_is_deferred_too() {
    crate::support::promptly(|| {
        let rt = cpu(2).simulated_gpus(1, 1 << 20).tuning(Tuning::Off).build()?;
        let (x, y) = (rt.zeroed(4)?, rt.zeroed(4)?);
        for is_cancelled in [false, true] {
            let (writer, relay) = (x.fill(7).defer(&rt)?, Relay::call((&x, &y)).defer(&rt)?);
            rt.wait_all()?;
            writer.activate();
            match is_cancelled {
                true => drop(relay),
                false => relay.activate().wait()?,
            }
            let expected = (!is_cancelled).then_some(7);
            assert_eq!(y.read().ok().map(|y| y[3]), expected);
        }
        rt.wait_all()
    });
}
