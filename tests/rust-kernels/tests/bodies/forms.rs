//! Every form of parameter reaches the body.

use atmi::{Grid, Item, Result};
use atmi_rust_kernel_tests::forms::{maths::*, *};
use glam::Vec3;

use crate::Target;

checks!([cpu simulated]:
    elements_stop_at_the_end_of_a_partial_group ids_have_three_axes the_last_chunk_may_be_short
    rows_are_whole values_of_any_size_arrive each_instance_has_its_code float_methods_agree_with_std
    other_crates_can_be_called a_struct_of_arguments_arrives remainders_are_exact
);
checks!([]: an_instance_that_is_not_listed_is_an_error a_body_may_be_for_gpus_alone);

fn elements_stop_at_the_end_of_a_partial_group(Target { rt, place, .. }: &Target) -> Result<()> {
    let (x, y) = (rt.buffer((0..300).map(|i| i as f32).collect()), rt.buffer(vec![1.0; 310]));
    saxpy::task(2.0, &x, &y.slice(3..303)).on(*place).launch(rt)?;
    saxpy::task(2.0, &x.slice(0..0), &y.slice(0..0)).on(*place).launch(rt)?.wait()?;
    let wanted = (0..310).map(|i| if (3..303).contains(&i) { 2 * (i - 3) + 1 } else { 1 } as f32);
    assert_eq!(*y.read()?, Vec::from_iter(wanted));
    Ok(())
}

fn a_struct_of_arguments_arrives(Target { rt, place, .. }: &Target) -> Result<()> {
    let (x, y) = (rt.buffer(vec![1.0, 2.0]), rt.buffer(vec![0.5; 2]));
    evaluate::task(LineBuffers { a: 3.0, x: &x, y: &y }).on(*place).launch(rt)?;
    assert_eq!(*y.read()?, [3.5, 6.5]);
    Ok(())
}

fn ids_have_three_axes(Target { rt, place, .. }: &Target) -> Result<()> {
    let deep = Grid { size: [5, 3, 4], offset: [10, 20, 30], group: [2, 2, 3], dimensions: 3 };
    let thin = Grid { size: [5, 3, 1], offset: [0; 3], ..deep };
    let flat = Grid { group: [2, 2, 1], ..thin };
    for grid in [deep, thin, flat, Grid { offset: [0, 7, 0], ..flat }] {
        let places = rt.buffer(vec![[[0; 3]; 6]; grid.items()]);
        let task = locate::task(&places).grid(grid.size).group(grid.group).offset(grid.offset);
        task.on(*place).launch(rt)?;
        for (index, found) in places.read()?.iter().enumerate() {
            let mut wanted = [[0; 3]; 6];
            locate(Item::new(&grid, index), grid.offset[1] as u16, &mut wanted);
            assert_eq!(*found, wanted);
        }
    }
    Ok(())
}

fn the_last_chunk_may_be_short(Target { rt, place, .. }: &Target) -> Result<()> {
    let (fixed, chosen) = (rt.buffer((1..=10).collect()), rt.buffer((1..=7).collect()));
    let sums = rt.buffer(vec![[0; 2]; 3]);
    sum_chunks::task(3, &fixed, &chosen, &sums).on(*place).launch(rt)?;
    assert_eq!(*sums.read()?, [[10, 6], [26, 15], [19, 7]]);
    Ok(())
}

fn rows_are_whole(Target { rt, place, .. }: &Target) -> Result<()> {
    let rows = rt.buffer([1, 2, 3].repeat(70));
    mirror::task(3, &rows).on(*place).launch(rt)?;
    assert_eq!(*rows.read()?, Vec::from_iter((0..70).flat_map(|row| [3, 2, 1 + row])));
    Ok(())
}

#[atmi::kernel(cpu)]
fn thousand() -> i16 {
    1000
}

fn values_of_any_size_arrive(Target { rt, place, .. }: &Target) -> Result<()> {
    let (all, one, sum) = (rt.buffer(vec![9, 8, 7]), rt.buffer(vec![50_000]), rt.buffer(vec![1]));
    let (pair, later) = (Pair(700.0, 100.0), thousand::launch(rt)?);
    mix::task(4, [], 20 << 64, pair, [7, 8, 9], later, &all, &one, &sum).on(*place).launch(rt)?;
    assert_eq!(sum.read()?[0], 1_051_628);
    Ok(())
}

fn each_instance_has_its_code(Target { rt, place, .. }: &Target) -> Result<()> {
    let (floats, integers) = (rt.buffer(vec![1.5, 3.0]), rt.buffer(vec![2, 1 << 20]));
    power::task::<f32, 2>(2.0, &floats).on(*place).launch(rt)?;
    power::task::<u64, 3>(3, &integers).on(*place).launch(rt)?;
    assert_eq!((&*floats.read()?, &*integers.read()?), (&[4.5, 18.0][..], &[24, 3 << 60][..]));
    Ok(())
}

fn an_instance_that_is_not_listed_is_an_error(Target { rt, place, .. }: &Target) -> Result<()> {
    let floats = rt.buffer(vec![2.0]);
    let error = power::task::<f32, 3>(1.0, &floats).on(*place).launch(rt)?.wait().unwrap_err();
    assert!(error.to_string().contains("not among its `instances`"), "{error}");
    Ok(())
}

fn a_body_may_be_for_gpus_alone(Target { rt, .. }: &Target) -> Result<()> {
    let flags = rt.buffer(vec![0; 3]);
    on_a_gpu::launch(rt, &flags)?;
    assert_eq!(*flags.read()?, [1; 3]);
    Ok(())
}

fn float_methods_agree_with_std(Target { rt, place, .. }: &Target) -> Result<()> {
    macro_rules! check {
        ($kernel:ident, $float:ty) => {
            let inputs: Vec<$float> = vec![0.1, 1.0, 2.5, 3.5, 7.3, 15.0];
            let (x, results) = (rt.buffer(inputs.clone()), rt.buffer(vec![[[0.0; 7]; 6]; 6]));
            $kernel::task(&x, &results).on(*place).launch(rt)?;
            for (x, found) in inputs.iter().zip(results.read()?.iter()) {
                let mut wanted = [[0.0; 7]; 6];
                $kernel(x, &mut wanted);
                for (at, pair) in found.as_flattened().iter().zip(wanted.as_flattened()).enumerate()
                {
                    let allowed = 8.0 * <$float>::EPSILON * pair.1.abs();
                    assert!((pair.0 - pair.1).abs() <= allowed, "method {at} of {x}: {pair:?}");
                }
            }
        };
    }
    check!(single, f32);
    check!(double, f64);
    Ok(())
}

fn remainders_are_exact(Target { rt, place, .. }: &Target) -> Result<()> {
    let tiny = [5e-324, 3e-310, 1e-200, 1.4e-45, 7e-41, 1e-20];
    let usual = [0.0, 0.1, 0.75, 1.0, 6.3, 1e9, 123456789.123, 1e20];
    let huge = [f32::MAX.into(), 1e200, f64::MAX, f64::INFINITY, f64::NAN];
    let numbers = Vec::from_iter([&tiny[..], &usual, &huge].concat().iter().flat_map(|&x| [x, -x]));
    let pairs = Vec::from_iter(numbers.iter().flat_map(|&x| numbers.iter().map(move |&y| [x, y])));
    let rests = rt.zeroed(pairs.len())?;
    remainders::task(&rt.buffer(pairs.clone()), &rests).on(*place).launch(rt)?;
    let bits = |rests: [f64; 2]| rests.map(|rest| (!rest.is_nan()).then(|| rest.to_bits()));
    for (pair, &found) in pairs.iter().zip(rests.read()?.iter()) {
        let mut expected = [0.0; 2];
        remainders(pair, &mut expected);
        assert_eq!(bits(found), bits(expected), "{pair:?} gives {found:?}, not {expected:?}");
    }
    Ok(())
}

fn other_crates_can_be_called(Target { rt, place, .. }: &Target) -> Result<()> {
    let points = rt.buffer(vec![Vec3::X, Vec3::Y]);
    rotate::task(Vec3::ONE, 120f32.to_radians(), &points).on(*place).launch(rt)?;
    let points = points.read()?;
    assert!(points[0].abs_diff_eq(Vec3::Y, 1e-6) && points[1].abs_diff_eq(Vec3::Z, 1e-6));
    Ok(())
}

mod a_grid_may_pass_32_bits {
    use atmi::BackEnd;
    use atmi_rust_kernel_tests::debugging::complain;

    #[test]
    #[ignore = "needs an NVIDIA GPU"]
    fn nvidia() {
        let crate::Target { rt, place, .. } = &crate::Target::new(Some(BackEnd::Cuda), None);
        let task = complain::task([(1 << 32) + 5, 0, 0], 0, 0).grid((1usize << 32) + 6);
        let error = task.on(*place).launch(rt).unwrap().wait().unwrap_err();
        assert!(error.to_string().contains("in work-item [4294967301]"), "{error}");
    }
}
