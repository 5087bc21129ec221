//! What each GPU kernel computes, for the HSA stand-in. Most call the kernel's CPU body.

use crate::kernels::{self, Ids};
use atmi::Pod;
use hsa_stand_in::{Launch, StandIn};

/// The work-items below the length, which is the argument at `length`.
fn indices(launch: &Launch<'_>, length: usize) -> impl Iterator<Item = usize> {
    let length = launch.argument::<u32>(length) as usize;
    launch.items().map(|item| item.index[0]).filter(move |&index| index < length)
}

/// Updates each element of the buffer at `buffer`, whose length is the next argument.
fn update<T: Pod>(launch: &Launch<'_>, buffer: usize, body: impl Fn(usize, &mut T)) {
    let y = launch.buffer(buffer);
    for index in indices(launch, buffer + 1) {
        let mut element = y.get(index);
        body(index, &mut element);
        y.set(index, element);
    }
}

/// As [`update`], but never reads the buffer.
fn overwrite(launch: &Launch<'_>, buffer: usize, value: impl Fn(usize) -> u64) {
    let y = launch.buffer(buffer);
    indices(launch, buffer + 1).for_each(|index| y.set(index, value(index)));
}

pub fn register(amd: &StandIn) {
    elementwise(amd);
    shaped(amd);
    special(amd);
}

fn elementwise(amd: &StandIn) {
    amd.model("saxpy", |launch| {
        let (a, x) = (launch.argument(0), launch.buffer(1));
        update(launch, 2, |i, y| kernels::saxpy(a, &x.get(i), y, 0));
    });
    amd.model("number", |launch| overwrite(launch, 1, |i| launch.argument::<u64>(0) + i as u64));
    amd.model("step", |launch| update(launch, 1, |_, y| kernels::step(launch.argument(0), y, 0)));
    amd.model("step_five", |launch| {
        for y in (1..=5).map(|index| launch.buffer(index)) {
            y.set(0, kernels::mix(y.get(0), launch.argument(0)));
        }
    });
    amd.model("derive", |launch| {
        let (tag, x) = (launch.argument(0), launch.buffer(1));
        overwrite(launch, 2, |i| kernels::mix(x.get(i), tag));
    });
    amd.model("absorb", |launch| {
        let (a, b) = (launch.buffer(0), launch.buffer(1));
        update(launch, 2, |i, y| kernels::absorb(&a.get(i), &b.get(i), y, 0));
    });
    amd.model("add_bytes", |launch| {
        update(launch, 1, |_, y| kernels::add_bytes(launch.argument(0), y, 0));
    });
    amd.model("add_bias", |launch| {
        let bias = launch.variable::<u64>("bias").get(0);
        update(launch, 0, |_, y: &mut u64| *y += bias);
    });
}

fn shaped(amd: &StandIn) {
    amd.model("reverse_chunks", |launch| {
        let [chunk, length] = [0, 2].map(|index| launch.argument::<u32>(index) as usize);
        let y = launch.buffer::<u64>(1);
        for first in launch.items().map(|item| item.index[0] * chunk) {
            let range = first..length.min(first + chunk);
            let values: Vec<_> = range.clone().map(|index| y.get(index)).collect();
            range.rev().zip(values).for_each(|(index, value)| y.set(index, value));
        }
    });
    amd.model("transpose", |launch| {
        let [width, height] = [0, 1].map(|index| launch.argument::<u32>(index) as usize);
        let (x, y) = (launch.buffer::<u64>(2), launch.buffer(3));
        for [column, row, _] in launch.items().map(|item| item.index) {
            if column < width && row < height {
                y.set(row * width + column, x.get(column * height + row));
            }
        }
    });
    amd.model("total", |launch| {
        assert_eq!(launch.group_count, [1; 3]);
        assert!(launch.local_bytes >= launch.group_size[0] * 8);
        let (x, length) = (launch.buffer(0), launch.argument::<u32>(1) as usize);
        launch.buffer(2).set(0, (0..length).map(|i| x.get(i)).fold(0, u64::wrapping_add));
    });
    amd.model("identify", |launch| {
        let [width, height, depth] = launch.argument::<[u32; 3]>(0);
        let [dx, dy, dz] = [1, 2, 3].map(|index| launch.argument::<u32>(index));
        let out = launch.buffer(4);
        for item in launch.items() {
            let [[x, y, z], local, group, group_size, group_count] =
                [item.index, item.local_id, item.group_id, launch.group_size, launch.group_count]
                    .map(|ids| ids.map(|id| id as u32));
            if x < width && y < height && z < depth {
                let global = [x + dx, y + dy, z + dz];
                let index = ((z * height + y) * width + x) as usize;
                out.set(index, Ids { global, local, group, group_size, group_count });
            }
        }
    });
}

fn special(amd: &StandIn) {
    amd.model("echo", |launch| {
        let mut out = [0; 7];
        let (byte, wide, half) = (launch.argument(0), launch.argument(1), launch.argument(2));
        kernels::echo(byte, wide, half, launch.argument(3), launch.argument(4), &mut out);
        launch.buffer(5).set(0, out);
    });
    amd.model("take_ticket", |launch| {
        let tickets = launch.variable::<u64>("tickets");
        launch.buffer(0).set(0, tickets.get(0));
        tickets.set(0, tickets.get(0) + 1);
    });
    amd.model("pass_gate", |launch| {
        if launch.buffer::<u64>(0).get(0) == 0 {
            launch.retry();
        }
        launch.buffer(2).set(0, launch.buffer::<u64>(1).get(0));
    });
    amd.model("open_gate", |launch| launch.buffer(0).set(0, 1u64));
    amd.model("crash", |launch| launch.memory(8).set(0, 0u64));
}
