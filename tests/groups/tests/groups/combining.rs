//! Reductions and scans in a group, and `#[reduce]` over a grid.

use atmi::op::Operator;

use crate::kernels::combining::*;
use crate::{On, assert_fails, contents, everywhere, run, scrambled};

everywhere!(
    a_group_reduces_its_items,
    a_group_scans_in_the_order_of_its_items,
    partial_groups_in_two_dimensions_scan_only_their_items,
    a_reduction_can_steer_a_loop_of_phases,
    a_panic_ends_such_a_loop,
    contributions_are_combined_with_the_old_value_unless_out,
    a_float_sum_has_the_same_bits_each_time,
    rows_and_groups_contribute,
    a_long_loop_of_reductions_starts_each_afresh,
    a_generic_kernel_has_each_of_its_instances,
);

/// Below, at and above the size of a warp, and the most that a GPU takes.
const GROUPS: [usize; 8] = [1, 5, 32, 33, 64, 100, 256, 1024];

fn a_group_reduces_its_items(on: &On) {
    let values = scrambled(1500);
    for group in GROUPS {
        let totals = on.buffer(vec![[0.0; 3]; values.len().div_ceil(group)]);
        run!(on, group_totals::task(&on.buffer(values.clone()), &totals).group(group)).unwrap();
        let expected = values.chunks(group).map(|part| {
            let least = part.iter().map(|value| value % 256).min().unwrap();
            [part.iter().sum(), least, *part.iter().max().unwrap()].map(f64::from)
        });
        assert_eq!(contents(&totals), Vec::from_iter(expected), "groups of {group}");
    }
}

fn a_group_scans_in_the_order_of_its_items(on: &On) {
    let values = scrambled(1500);
    let map = |value: &u32| [value | 1, value / 3];
    for group in GROUPS {
        let (maps, sums) = (on.buffer(values.iter().map(map)), on.buffer(values.clone()));
        run!(on, group_scans::task(&maps, &sums).group(group)).unwrap();
        let (maps, sums) = (contents(&maps), contents(&sums));
        for index in 0..values.len() {
            let through = &values[index / group * group..=index];
            let composed = through.iter().map(map).fold(Compose::IDENTITY, Compose::combine);
            let before = through.iter().sum::<u32>() - values[index];
            assert_eq!((maps[index], sums[index]), (composed, before), "{index} in {group}");
        }
    }
}

fn partial_groups_in_two_dimensions_scan_only_their_items(on: &On) {
    let (maps, sums) = (on.buffer([[1, 1]; 15]), on.buffer([1; 15]));
    run!(on, group_scans::task(&maps, &sums).grid([5, 3]).group([3, 2])).unwrap();
    assert_eq!(contents(&sums), [0, 1, 2, 0, 1, 3, 4, 5, 2, 3, 0, 1, 2, 0, 1]);
}

fn a_reduction_can_steer_a_loop_of_phases(on: &On) {
    let values = on.buffer((0..70).map(|index| [9, 1000, 40][index / 32]));
    run!(on, shrink::task(&values)).unwrap();
    assert_eq!(contents(&values), Vec::from_iter((0..70).map(|index| [9, 7, 5][index / 32])));
}

fn a_panic_ends_such_a_loop(on: &On) {
    // One item, the one that ends a warp, and whole warps.
    for unlucky in [5..6, 127..128, 64..128] {
        let left = on.buffer((0..200).map(|index| if unlucky.contains(&index) { 52 } else { 3 }));
        let outcome = run!(on, count_down::task(&left, &on.buffer([0])));
        assert_fails(outcome, &["count_down", "an unlucky number"]);
        let steps = on.buffer((0..128).map(|index| if unlucky.contains(&index) { 26 } else { 3 }));
        assert_fails(run!(on, await_all::task(&steps)), &["await_all", "panicked"]);
    }
    let rounds = on.buffer([0]);
    run!(on, count_down::task(&on.buffer([4; 200]), &rounds)).unwrap();
    assert_eq!(contents(&rounds), [6]);
}

fn contributions_are_combined_with_the_old_value_unless_out(on: &On) {
    for len in [0, 1, 63, 1000, 70_001] {
        let values = Vec::from_iter(scrambled(len).into_iter().map(|value| value + 5));
        let (sum, least, best) = (on.buffer([7]), on.buffer([0]), on.buffer([[9999, 0]]));
        run!(on, statistics::task(&on.buffer(values.clone()), &sum, &least, &best)).unwrap();
        let pairs = values.iter().zip(0..).map(|(&value, index)| [value, index]);
        assert_eq!(contents(&sum), [7 + values.iter().map(|&it| u64::from(it)).sum::<u64>()]);
        assert_eq!(contents(&least), [values.iter().copied().min().unwrap_or(u32::MAX)]);
        assert_eq!(contents(&best), [pairs.fold(Best::IDENTITY, Best::combine)]);
    }
}

/// A sum whose last bits depend on the order.
pub fn rough_sum(on: &On) -> f32 {
    let values = scrambled(100_003);
    let x = on.buffer(values.iter().map(|&value| 1.0 / (value as f32 + 0.3)));
    let sum = on.buffer([0.0]);
    run!(on, dot::task(&x, &x, &sum)).unwrap();
    let exact: f64 = contents(&x).into_iter().map(|x| f64::from(x * x)).sum();
    let sum = contents(&sum)[0];
    assert!((f64::from(sum) / exact - 1.0).abs() < 1e-5, "{sum} is not {exact}");
    sum
}

fn a_float_sum_has_the_same_bits_each_time(on: &On) {
    let first = rough_sum(on);
    (0..4).for_each(|_| assert_eq!(rough_sum(on).to_bits(), first.to_bits()));
}

fn rows_and_groups_contribute(on: &On) {
    let values = scrambled(3000);
    let (buffer, count, sum) = (on.buffer(values.clone()), on.buffer([1]), on.buffer([2]));
    run!(on, sorted_rows::task(2, &buffer, &count)).unwrap();
    run!(on, sum_of_peaks::task(&buffer, &sum).group(7)).unwrap();
    let sorted = values.chunks(2).filter(|row| row.is_sorted()).count() as u32;
    let peaks: u32 = values.chunks(7).filter_map(|group| group.iter().max()).sum();
    assert_eq!((contents(&count)[0], contents(&sum)[0]), (1 + sorted, 2 + peaks));
}

fn a_generic_kernel_has_each_of_its_instances(on: &On) {
    let (sums, total) = (on.buffer([0; 3]), on.buffer([0]));
    run!(on, sum_chunks::task::<i64, 4>(&on.buffer(1..=10), &sums, &total)).unwrap();
    assert_eq!((contents(&sums), contents(&total)), (vec![10, 26, 19], vec![55]));
    let (sums, total) = (on.buffer([0.0; 2]), on.buffer([0.0]));
    run!(on, sum_chunks::task::<f32, 64>(&on.buffer([0.5; 100]), &sums, &total)).unwrap();
    assert_eq!((contents(&sums), contents(&total)), (vec![32.0, 18.0], vec![50.0]));
}

/// Long enough for a GPU to replay it.
fn a_long_loop_of_reductions_starts_each_afresh(on: &On) {
    let rounds = if on.rt.gpus().iter().any(|gpu| gpu.back_end == atmi::BackEnd::Cuda) {
        20_000
    } else {
        50
    };
    let (x, sums) = (on.buffer([1.0; 600]), [on.buffer([0.0]), on.buffer([0.0])]);
    for sum in sums.iter().cycle().take(rounds) {
        dot::task(&x, &x, sum).on(on.place).launch(&on.rt).unwrap();
    }
    assert_eq!(sums.each_ref().map(contents), [[300.0 * rounds as f32]; 2]);
}
