//! The same for matrices: tiles of two sizes, halos, steps, planes and flat slices of one buffer.

use crate::kernels::mix;
use crate::support::*;
use atmi::{Buffer, Error, ErrorKind, Matrix, MatrixMut, MatrixRef, Order, Place, Result, Runtime};
use proptest::prelude::*;
use proptest::sample::select;
use std::ops::Range;

const BUFFERS: usize = 4;
const ROWS: usize = 12;
const COLUMNS: usize = 20;
const LEN: usize = ROWS * COLUMNS;

/// As `mix`, with the elements in row order.
#[atmi::kernel(cpu, gpu = "blend", grid = 1)]
#[expect(clippy::too_many_arguments, reason = "it takes any strides")]
fn blend(
    salt: u32,
    x: MatrixRef<u32>,
    #[rows(x)] _x_rows: u32,
    #[columns(x)] _x_columns: u32,
    #[stride(x, 0)] _x_down: u32,
    #[stride(x, 1)] _x_across: u32,
    mut y: MatrixMut<u32>,
    #[rows(y)] rows: u32,
    #[columns(y)] columns: u32,
    #[stride(y, 0)] down: u32,
    #[stride(y, 1)] across: u32,
) {
    let told = [[rows, columns], [down, across]].map(|pair| pair.map(|it| it as usize));
    assert_eq!(told, [y.extents(), y.strides()]);
    let mut values = listed(y.as_view());
    mix(salt, &listed(x), &mut values, 0, 0);
    y.copy_from(MatrixRef::new(&values, told[0], Order::RowMajor));
}

fn listed(view: MatrixRef<u32>) -> Vec<u32> {
    view.iter(Order::RowMajor).copied().collect()
}

#[derive(Clone, Debug)]
enum Cut {
    Flat(Range<usize>),
    /// A tile of that size, and the width of its halo.
    Tile([usize; 2], [usize; 2], usize),
    /// From a corner, with steps.
    Stepped([usize; 2], [usize; 2]),
    /// Of the same elements as a 10 by 24 matrix in column order.
    Reshaped(Range<usize>, Range<usize>),
    /// Of the same elements as a 4 by 6 by 10 volume.
    Plane(usize, usize),
}

#[derive(Clone, Debug)]
struct Part {
    buffer: usize,
    cut: Cut,
    transposed: bool,
}

/// A view, and for each of its rows the place of each element in the buffer.
type Located = (Matrix<u32>, Vec<Vec<usize>>);

impl Part {
    fn of(&self, buffers: &[Buffer<u32>]) -> Result<Located> {
        fn places(
            rows: impl Iterator<Item = usize>,
            columns: impl Iterator<Item = usize> + Clone,
            place: impl Fn(usize, usize) -> usize,
        ) -> Vec<Vec<usize>> {
            rows.map(|row| columns.clone().map(|column| place(row, column)).collect()).collect()
        }
        let (buffer, in_rows) = (&buffers[self.buffer], |row, column| row * COLUMNS + column);
        let whole = buffer.matrix(ROWS, COLUMNS, Order::RowMajor)?;
        let (view, at) = match self.cut.clone() {
            Cut::Flat(range) => {
                let row = buffer.slice(range.clone()).matrix(1, range.len(), Order::RowMajor)?;
                (row, vec![range.collect()])
            }
            Cut::Tile(size, [i, j], halo) => {
                let tiles = whole.tiles(size[0], size[1]);
                let (i, j) = (i % tiles.counts()[0], j % tiles.counts()[1]);
                let widened = |at: usize, size: usize, end: usize| {
                    (at * size).saturating_sub(halo)..((at + 1) * size + halo).min(end)
                };
                let (rows, columns) = (widened(i, size[0], ROWS), widened(j, size[1], COLUMNS));
                let view = whole.view(rows.clone(), columns.clone());
                (
                    if halo == 0 { tiles[(i, j)].clone() } else { view },
                    places(rows, columns, in_rows),
                )
            }
            Cut::Stepped([row, column], steps) => (
                whole.view(row.., column..).step_by(steps),
                places((row..ROWS).step_by(steps[0]), (column..COLUMNS).step_by(steps[1]), in_rows),
            ),
            Cut::Reshaped(rows, columns) => (
                buffer.matrix(10, 24, Order::ColumnMajor)?.view(rows.clone(), columns.clone()),
                places(rows, columns, |row, column| row + 10 * column),
            ),
            Cut::Plane(axis, k) => (
                buffer.volume(4, 6, 10, Order::RowMajor)?.plane(axis, k),
                match axis {
                    0 => places(0..6, 0..10, |i, j| k * 60 + i * 10 + j),
                    1 => places(0..4, 0..10, |i, j| i * 60 + k * 10 + j),
                    _ => places(0..4, 0..6, |i, j| i * 60 + j * 10 + k),
                },
            ),
        };
        Ok(match self.transposed {
            true => (view.transposed(), places(0..view.columns(), 0..at.len(), |i, j| at[j][i])),
            false => (view, at),
        })
    }

    /// A slice where it is one.
    fn flat(&self, buffers: &[Buffer<u32>]) -> Option<Buffer<u32>> {
        let Cut::Flat(range) = &self.cut else { return None };
        Some(buffers[self.buffer].slice(range.clone()))
    }
}

fn part() -> impl Strategy<Value = Part> {
    let range = |end: usize| (0..=end, 0..=end).prop_map(|(a, b)| a.min(b)..a.max(b));
    let tile = (select(&[[4, 5], [4, 5], [5, 8]]), [0..3usize, 0..4], select(&[0, 0, 0, 1]));
    let cut = prop_oneof![
        6 => tile.prop_map(|(size, place, halo)| Cut::Tile(size, place, halo)),
        1 => Just(Cut::Tile([ROWS, COLUMNS], [0, 0], 0)),
        1 => range(LEN).prop_map(Cut::Flat),
        1 => (0..ROWS).prop_map(|row| Cut::Flat(row * COLUMNS..(row + 1) * COLUMNS)),
        1 => ([0..3usize, 0..3], [1..4usize, 1..4]).prop_map(|(from, by)| Cut::Stepped(from, by)),
        1 => (range(10), range(24)).prop_map(|(rows, columns)| Cut::Reshaped(rows, columns)),
        1 => (0..3usize, 0..4usize).prop_map(|(axis, index)| Cut::Plane(axis, index)),
    ];
    (prop_oneof![Just(0), 0..BUFFERS], cut, prop::bool::weighted(0.2))
        .prop_map(|(buffer, cut, transposed)| Part { buffer, cut, transposed })
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Blend,
    Copy,
    Fill,
    Prefetch,
    ToVec,
    Read,
    Overwrite,
}

#[derive(Clone, Debug)]
struct Step {
    action: Action,
    source: Part,
    target: Part,
    place: Place,
    /// Zero makes `Blend` panic.
    salt: u32,
}

fn step(may_fail: bool) -> impl Strategy<Value = Step> {
    use Action::*;
    let tasks = select(&[Blend, Blend, Blend, Blend, Copy, Copy, Fill, Prefetch, ToVec]);
    let action = prop_oneof![10 => tasks, 1 => select(&[Read, Overwrite])];
    let place = select(&[Place::Cpu, Place::Gpu(0), Place::Gpu(1), Place::Gpu(2), Place::Any]);
    (action, part(), part(), place, u32::from(!may_fail)..20).prop_map(
        |(action, source, target, place, salt)| Step { action, source, target, place, salt },
    )
}

/// `excused` lists the kinds of error that may take the place of any result.
fn compare(rt: &Runtime, steps: &[Step], excused: &[ErrorKind]) -> Result<()> {
    let agree = |found: Result<Vec<u32>>, expected: &Option<Vec<u32>>, what: String| match found {
        Err(error) if excused.contains(&error.kind()) => {}
        Err(error) => {
            assert!(expected.is_none() && error.kind() == ErrorKind::Panicked, "{what}: {error}")
        }
        Ok(found) => assert_eq!(&Some(found), expected, "{what}"),
    };
    let mut buffers = vec![rt.buffer(vec![0; LEN]), rt.pinned(LEN).or_else(|_| rt.zeroed(LEN))?];
    buffers.resize_with(BUFFERS, || rt.zeroed(LEN).unwrap());
    // A poisoned element is `None`. The guard stays until the next, so that tasks pile up.
    let (mut model, mut copies, mut guard) = ([[Some(0); LEN]; BUFFERS], Vec::new(), None);

    for (number, Step { action, source, target, place, salt }) in steps.iter().enumerate() {
        let ((mut x, mut from), (mut y, mut to)) = (source.of(&buffers)?, target.of(&buffers)?);
        if *action == Action::Copy {
            let (rows, columns) = (x.rows().min(y.rows()), x.columns().min(y.columns()));
            for (view, at) in [(&mut x, &mut from), (&mut y, &mut to)] {
                *view = view.view(..rows, ..columns);
                *at = at[..rows].iter().map(|row| row[..columns].to_vec()).collect();
            }
        }
        let (from, to) = (from.concat(), to.concat());
        let get = |buffer: usize, at: &[usize]| -> Option<Vec<u32>> {
            at.iter().map(|&at| model[buffer][at]).collect()
        };
        let (read, old) = (get(source.buffer, &from), get(target.buffer, &to));
        let (filled, flat) = (Some(vec![*salt; to.len()]), target.flat(&buffers));
        let (launched, new) = match action {
            Action::Blend => {
                let new = read.zip(old).filter(|_| *salt != 0).map(|(x, mut y)| {
                    mix(*salt, &x, &mut y, 0, 0);
                    y
                });
                match source.flat(&buffers).zip(flat) {
                    Some((x, y)) => (mix::task(*salt, &x, &y).on(*place).launch(rt), new),
                    None => (blend::task(*salt, &x, &y).on(*place).launch(rt), new),
                }
            }
            Action::Copy => {
                let reorders = |error: &Error| error.to_string().contains("to another order");
                match y.copy_from(&x).on(*place).launch(rt) {
                    Err(error) if reorders(&error) => (y.copy_from(&x).launch(rt), read),
                    launched => (launched, read),
                }
            }
            Action::Fill => match flat {
                Some(y) => (y.fill(*salt).on(*place).launch(rt), filled),
                None => (y.fill(*salt).on(*place).launch(rt), filled),
            },
            Action::Prefetch => {
                y.prefetch().on(*place).launch(rt)?;
                continue;
            }
            Action::ToVec => {
                copies.push((y.to_vec(Order::RowMajor).launch(rt)?, old));
                continue;
            }
            Action::Read => {
                drop(guard.take());
                let found = y.read().map(|found| listed(guard.insert(found).as_view()));
                agree(found, &old, format!("step {number}"));
                continue;
            }
            Action::Overwrite => {
                drop(guard.take());
                y.overwrite()?.as_view_mut().fill(*salt);
                to.iter().for_each(|&at| model[target.buffer][at] = Some(*salt));
                continue;
            }
        };
        let overlap = source.buffer == target.buffer && from.iter().any(|at| to.contains(at));
        if overlap && *action != Action::Fill {
            fails(launched, ErrorKind::Invalid, &["overlap"]);
            continue;
        }
        launched?;
        for (index, &at) in to.iter().enumerate() {
            model[target.buffer][at] = new.as_ref().map(|new| new[index]);
        }
    }

    drop(guard);
    for (number, (copy, expected)) in copies.into_iter().enumerate() {
        agree(copy.wait(), &expected, format!("copy {number}"));
    }
    for (number, (buffer, model)) in buffers.iter().zip(model).enumerate() {
        let mut start = 0;
        for run in model.chunk_by(|a, b| a.is_some() == b.is_some()) {
            let found = buffer.slice(start..start + run.len()).read().map(|it| it.to_vec());
            agree(found, &run.iter().copied().collect(), format!("buffer {number} from {start}"));
            start += run.len();
        }
    }
    Ok(())
}

/// On three GPUs, each with `room` for so many buffers. `run` gets a random number too.
fn check(room: usize, may_fail: bool, run: fn(&Runtime, &[Step], u64) -> Result<()>) {
    super::try_programs(step(may_fail), 16, (3, room << 10), run);
}

#[test]
fn on_the_cpu_alone() {
    check(100, true, |rt, steps, _| {
        let on_cpu = |step: &Step| Step { place: Place::Cpu, ..step.clone() };
        compare(rt, &Vec::from_iter(steps.iter().map(on_cpu)), &[])
    });
}

#[test]
fn with_room_for_all() {
    check(100, false, |rt, steps, _| compare(rt, steps, &[]));
}

#[test]
fn with_eviction() {
    check(2, false, |rt, steps, _| compare(rt, steps, &[]));
}

#[test]
fn with_failures_and_eviction() {
    check(3, true, |rt, steps, _| compare(rt, steps, &[]));
}

#[test]
fn failed_allocations_give_errors_but_no_wrong_value() {
    check(2, false, |rt, steps, random| {
        for gpu in 0..3 {
            rt.simulated_gpu(gpu).unwrap().fail_allocations((random >> (8 * gpu)) as usize % 8);
        }
        compare(rt, steps, &[ErrorKind::OutOfMemory])
    });
}
