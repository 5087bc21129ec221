//! Ids, barriers, local memory, private state and the parts of buffers.

use atmi::{Grid, Item, Place};

use crate::kernels::phases::*;
use crate::{On, assert_fails, contents, everywhere, run, scrambled};

everywhere!(
    ids_agree_with_items_in_whole_and_partial_groups,
    a_phase_sees_the_local_memory_of_the_last,
    tiles_at_the_edges_are_partial,
    private_state_lasts_and_local_memories_are_apart,
    an_item_has_its_own_chunk,
    a_group_has_its_own_parts,
    an_empty_grid_runs_no_group,
    a_gpu_states_its_limits_and_any_place_finds_the_cpu,
    a_bad_index_fails_only_its_task,
);

fn ids_agree_with_items_in_whole_and_partial_groups(on: &On) {
    for (size, group) in [([7, 5, 3], [4, 2, 2]), ([8, 4, 2], [4, 4, 1]), ([3, 1, 1], [5, 2, 3])] {
        let grid = Grid { size, group, offset: [10, 20, 30], dimensions: 3 };
        let items = on.buffer(vec![[[0; 3]; 4]; grid.items()]);
        let sizes = on.buffer(vec![[0; 4]; grid.total_groups()]);
        run!(on, ids::task(&items, &sizes).grid(size).group(group).offset(grid.offset)).unwrap();

        let (mut counted, sizes) = (vec![0; grid.total_groups()], contents(&sizes));
        for (index, seen) in contents(&items).into_iter().enumerate() {
            let item = Item::new(&grid, index);
            let ([x, y, z], [width, height, _]) = (item.group_id(), grid.groups());
            let group = (z * height + y) * width + x;
            let indices = [counted[group], index, 3];
            let expected = [item.global_id(), item.local_id(), item.group_id(), indices];
            assert_eq!(seen, expected.map(|ids| ids.map(|id| id as u32)));
            counted[group] += 1;
        }
        for (group, [x, y, z, index]) in sizes.into_iter().enumerate() {
            assert_eq!(((x * y * z) as usize, index as usize), (counted[group], group));
        }
    }
}

fn a_phase_sees_the_local_memory_of_the_last(on: &On) {
    for group in [1, 7, 64, 100, 1024] {
        let mut expected = Vec::from_iter(0..2500);
        let values = on.buffer(expected.clone());
        run!(on, reverse::task(&values).group(group)).unwrap();
        expected.chunks_mut(group).for_each(<[_]>::reverse);
        assert_eq!(contents(&values), expected, "groups of {group}");
    }
}

fn tiles_at_the_edges_are_partial(on: &On) {
    const N: usize = 19;
    let value = |x: usize, y: usize| if x < N && y < N { (y * N + x + 1) as u16 } else { 0 };
    let places = || (0..N * N).map(|at| (at % N, at / N));
    let values = on.buffer(places().map(|(x, y)| value(x, y)));
    run!(on, transpose_tiles::task(N, &values)).unwrap();
    let expected = places().map(|(x, y)| value(x / 8 * 8 + y % 8, y / 8 * 8 + x % 8));
    assert_eq!(contents(&values), Vec::from_iter(expected));
}

fn private_state_lasts_and_local_memories_are_apart(on: &On) {
    let table = scrambled(150);
    let (total, table) = (table.iter().sum::<u32>(), on.buffer(table));
    for (step, group) in [(1, 3), (37, 16), (100, 200), (500, 33)] {
        let sums = on.buffer([0; 210]);
        run!(on, tiled_sum::task(step, &table, &sums).group(group)).unwrap();
        let expected = (0..210).map(|index| total * index + 3 + 1 + step as u32);
        assert_eq!(contents(&sums), Vec::from_iter(expected));
    }
}

fn an_item_has_its_own_chunk(on: &On) {
    let (from, to) = (on.buffer(1..=13), on.buffer([0; 9]));
    run!(on, item_chunks::task(2, &from, &to)).unwrap();
    assert_eq!(contents(&to), [60, 61, 150, 151, 240, 241, 330, 331, 130]);
}

fn a_group_has_its_own_parts(on: &On) {
    let (from, by) = (on.buffer(0..11), on.buffer([1, 2, 1]));
    let (to, ends) = (on.buffer([0; 11]), on.buffer([0; 5]));
    run!(on, group_parts::task(&from, &by, &to, &ends)).unwrap();
    assert_eq!(contents(&to), [1, 2, 3, 0, 6, 7, 4, 5, 9, 10, 8]);
    assert_eq!(contents(&ends), [1, 0, 6, 5, 9]);
}

fn an_empty_grid_runs_no_group(on: &On) {
    let [from, by, to, ends] = [(); 4].map(|()| on.buffer([]));
    run!(on, group_parts::task(&from, &by, &to, &ends)).unwrap();
    assert!(contents(&to).is_empty());
}

fn a_bad_index_fails_only_its_task(on: &On) {
    let values = on.buffer((0..100).map(|index| if index == 70 { 64 } else { 1 }));
    assert_fails(run!(on, look_up::task(&values)), &["look_up"]);
    let values = on.buffer([5, 7]);
    run!(on, look_up::task(&values)).unwrap();
    assert_eq!(contents(&values), [34, 38]);
}

fn a_gpu_states_its_limits_and_any_place_finds_the_cpu(on: &On) {
    let large_group = |place| {
        let values = on.buffer(0..2000);
        reverse::task(&values).group(2000).on(place).launch(&on.rt)?.wait()?;
        assert_eq!(contents(&values), Vec::from_iter((0..2000).rev()));
        Ok(())
    };
    let large_memory = |place| {
        let sums = on.buffer([0]);
        tiled_sum::task(1 << 18, &on.buffer([2]), &sums).on(place).launch(&on.rt)?.wait()?;
        assert_eq!(contents(&sums), [4 + (1 << 18)]);
        Ok(())
    };
    if on.place != Place::Cpu {
        assert_fails(large_group(on.place), &["reverse", "2000", "the limit is 1024 items"]);
        assert_fails(large_memory(on.place), &["1048624 bytes of local memory, and the limit is"]);
    }
    large_group(Place::Any).and(large_memory(Place::Any)).unwrap();
}
