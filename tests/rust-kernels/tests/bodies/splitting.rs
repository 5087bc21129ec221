//! A launch that is split gives what it gives whole.
//!
//! These launches are large enough to start on the GPU and slow there, so the CPU gets a part of one
//! as soon as the GPU has been timed.

use crate::Target;
use atmi::{Buffer, ErrorKind, Place, Placement, Reason, Result, Runtime, Task};
use atmi_rust_kernel_tests::splitting::*;
use std::time::Duration;

checks!([simulated]:
    each_form_of_kernel_is_split_with_its_buffers_and_ids
    what_cannot_be_split_stays_whole
    a_part_that_fails_fails_the_whole_launch_once
    each_implementation_is_timed
);

/// No multiple of a group.
const ITEMS: usize = 131 * 130;
const LAUNCHES: usize = 6;

fn traced(target: &Target) -> Result<Runtime> {
    if target.devices.0.is_some() {
        return target.devices.builder().trace().build();
    }
    let rt = Runtime::builder().workers(2).simulated_gpus(1, 1 << 30).trace().build()?;
    rt.simulated_gpu(0).unwrap().delay(Duration::from_millis(40));
    Ok(rt)
}

fn counting(rt: &Runtime, len: usize) -> Buffer<u32> {
    rt.buffer((0..len as u32).collect())
}

fn placements(rt: &Runtime) -> Vec<Placement> {
    rt.trace().unwrap().placements()
}

type Launcher<'a> = &'a dyn Fn(&Runtime, Place, &Buffer<Wide>, &Buffer<u32>) -> Result<Task<()>>;

/// Compares launches that are free with launches on the CPU, and gives whether any was split. The
/// last buffer has `others` elements.
fn compare(target: &Target, others: usize, launch: Launcher<'_>) -> Result<bool> {
    let rt = traced(target)?;
    let [free, whole] = [Place::Any, Place::Cpu].map(|place| {
        let (y, other) = (rt.zeroed(ITEMS)?, counting(&rt, others));
        (0..LAUNCHES).try_for_each(|_| launch(&rt, place, &y, &other)?.wait())?;
        Ok::<_, atmi::Error>((y.into_vec()?, other.into_vec()?))
    });
    let ((free, free_other), (whole, whole_other)) = (free?, whole?);
    assert_eq!(free.iter().zip(&whole).position(|(a, b)| a != b), None);
    assert_eq!(free_other, whole_other);
    Ok(placements(&rt).iter().any(|it| it.reason == Reason::Split))
}

fn each_form_of_kernel_is_split_with_its_buffers_and_ids(target: &Target) -> Result<()> {
    let forms: [(usize, Launcher<'_>); 5] = [
        (3 * ITEMS - 1, &|rt, place, y, x| blind::task(u32::MAX, x, y).on(place).launch(rt)),
        (ITEMS, &|rt, place, y, x| foreign::task(x, y).on(place).launch(rt)),
        (ITEMS, &|rt, place, y, x| {
            items::task(x, y)
                .grid([2, ITEMS / 2])
                .group([2, 32])
                .offset([5, 7])
                .on(place)
                .launch(rt)
        }),
        (0, &|rt, place, y, _| rows::task(2, y).group([2, 1]).on(place).launch(rt)),
        (ITEMS.div_ceil(128), &|rt, place, y, totals| {
            groups::task(&counting(rt, ITEMS), y, totals).on(place).launch(rt)
        }),
    ];
    for (form, (others, launch)) in forms.into_iter().enumerate() {
        assert!(compare(target, others, launch)?, "form {form} was not split");
    }
    Ok(())
}

fn what_cannot_be_split_stays_whole(target: &Target) -> Result<()> {
    let forms: [(usize, Launcher<'_>); 2] = [
        (ITEMS, &|rt, place, y, x| foreign_with_length::task(x, y).on(place).launch(rt)),
        (1, &|rt, place, y, count| {
            reduces::task(&counting(rt, ITEMS), y, count).on(place).launch(rt)
        }),
    ];
    for (form, (others, launch)) in forms.into_iter().enumerate() {
        assert!(!compare(target, others, launch)?, "form {form} was split");
    }
    Ok(())
}

fn a_part_that_fails_fails_the_whole_launch_once(target: &Target) -> Result<()> {
    // The GPU has the first item, and the CPU the last.
    for culprit in [0, 3 * ITEMS as u32 - 3] {
        let rt = traced(target)?;
        let (x, y) = (counting(&rt, 3 * ITEMS), rt.zeroed::<Wide>(ITEMS)?);
        (0..2).try_for_each(|_| blind::launch(&rt, u32::MAX, &x, &y)?.wait())?;
        let task = blind::launch(&rt, culprit, &x, &y)?;
        let error = task.event().wait().unwrap_err();
        assert!(placements(&rt).iter().any(|it| it.reason == Reason::Part { of: task.id() }));
        assert_eq!(error.kind(), ErrorKind::Panicked);
        assert!(error.to_string().contains(&format!("met {culprit}")), "{error}");
        for at in [0, ITEMS - 1] {
            assert_eq!(
                y.slice(at..=at).read().err().map(|it| it.to_string()),
                Some(error.to_string())
            );
        }
        rt.wait_all()?;
    }
    Ok(())
}

fn each_implementation_is_timed(target: &Target) -> Result<()> {
    let rt = traced(target)?;
    let (x, y) = (counting(&rt, ITEMS), rt.zeroed::<Wide>(ITEMS)?);
    // A timed launch is not split.
    (0..LAUNCHES).try_for_each(|_| foreign::task(&x, &y).timed().launch(&rt)?.wait())?;
    let chosen = Vec::from_iter(placements(&rt).into_iter().filter_map(|it| it.implementation));
    assert_eq!(chosen[..4], ["slower", "slower", "slow", "slow"]);
    if target.devices.0.is_some() {
        assert_eq!(chosen[4], "slow");
    }
    assert_eq!(y.read()?[ITEMS - 1][0] as usize, LAUNCHES * (ITEMS - 1));
    Ok(())
}
