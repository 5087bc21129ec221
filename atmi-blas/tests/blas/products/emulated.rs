//! The values of our GPU kernels, with no GPU.

use super::case::{Case, Layout, cases};
use super::emulator::{Emulator, Memory};
use super::{check_all, untuned};
use atmi::family::Family;
use atmi::{BackEnd, Place, Result};
use atmi_blas::{Cut, Product, Real, Tile, Tiled};
use hsa_stand_in::{Launch, StandIn};
use std::sync::LazyLock;

/// The layout of `a` or `b` that a flag tells.
const EITHER: u8 = 2;

static BUILT_IN: LazyLock<Vec<atmi_object::Kernel>> = LazyLock::new(|| {
    let image = include_bytes!("../../../kernels/prebuilt/products.cu.gfx942.hsaco");
    atmi_object::read(image).unwrap().remove(0).kernels
});

static EMULATOR: LazyLock<Emulator> = LazyLock::new(|| {
    let generated = generated::<f32>().into_iter().chain(generated::<f64>()).map(|it| it.0);
    Emulator::new(BUILT_IN.iter().map(|kernel| kernel.name.clone()).chain(generated).collect())
});

/// Each tile that NVRTC would compile, in turn with each pair of layouts.
fn generated<T: Real>() -> Vec<(String, Tile, [u8; 2])> {
    let tiles = Product::<T>::cuts().into_iter().filter_map(|cut| match cut {
        Cut::Tiled(Tiled { tile, fill: 0, packs: false, is_built_in: false }) => Some(tile),
        _ => None,
    });
    let element = if size_of::<T>() == 4 { "float" } else { "double" };
    let instance = |(tile, [a, b]): (Tile, [u8; 2])| {
        let Tile { block: [m, n, k], thread: [rows, columns], resident } = tile;
        (
            format!("gemm<{element}, {m}, {n}, {k}, {rows}, {columns}, {resident}, {a}, {b}>"),
            tile,
            [a, b],
        )
    };
    let layouts = [[EITHER, EITHER], [0, EITHER], [1, EITHER], [EITHER, 0], [EITHER, 1]];
    tiles.zip(layouts.into_iter().cycle()).map(instance).collect()
}

/// Runs a launch on the stand-in by the kernel's own source.
fn emulate<T: Real>(kernel: &atmi_object::Kernel, launch: &Launch<'_>) {
    let word = |(index, argument): (usize, &atmi_object::Argument)| match argument.size {
        4 => launch.argument::<u32>(index).into(),
        _ => launch.argument::<u64>(index),
    };
    let mut words = Vec::from_iter(kernel.arguments.iter().enumerate().map(word));
    let at = |index: usize| words[index] as usize;
    let span = |[rows, columns, down, across]: [usize; 4]| match at(rows) * at(columns) {
        0 => 0,
        _ => (at(rows) - 1) * at(down) + (at(columns) - 1) * at(across) + 1,
    };
    // The pointer arguments and their lengths. The last one is written.
    let spans = match kernel.name.starts_with("pack") {
        true => vec![(0, span([2, 3, 4, 5])), (1, at(6) * at(3))],
        false => {
            vec![(1, span([5, 7, 8, 9])), (2, span([7, 6, 10, 11])), (4, span([5, 6, 12, 13]))]
        }
    };
    let read = |&(index, len): &(usize, usize)| {
        let memory = launch.buffer::<T>(index);
        (index, Vec::from_iter((0..len).map(|at| memory.get(at))))
    };
    let mut copies = Vec::from_iter(spans.iter().map(read));
    let (written, before) = copies[spans.len() - 1].clone();
    let mut memories =
        Vec::from_iter(copies.iter_mut().map(|(at, copy)| Memory::new(*at, copy, words[*at])));

    // The stand-in checks that the workspace has as many bytes as the kernel then finds.
    let ([down, across, splits], [lanes, lines, _]) = (launch.group_count, launch.group_size);
    let outputs =
        match Vec::from_iter(kernel.name.split(", ").filter_map(|it| it.parse::<usize>().ok()))[..]
        {
            [rows, columns, ..] => rows * columns,
            _ if splits > 1 && words[14] & 1 == 1 => lanes * 16 / size_of::<T>(),
            _ => lines,
        };
    let bytes =
        (down * across).div_ceil(2) * 16 + down * across * splits * outputs * size_of::<T>();
    let mut scratch = vec![0xff_u8; bytes];
    if splits > 1 {
        launch.buffer::<u8>(16).set(bytes - 1, 0);
        memories.push(Memory::new(16, &mut scratch, 0));
    }
    EMULATOR.launch(&kernel.name, &mut words, &memories, [launch.group_count, launch.group_size]);

    let (memory, bits) = (launch.buffer::<T>(written), |number: T| number.into().to_bits());
    for (at, (&new, old)) in copies[spans.len() - 1].1.iter().zip(before).enumerate() {
        (bits(new) != bits(old)).then(|| memory.set(at, new));
    }
}

#[test]
fn each_instance_on_an_amd_gpu() -> Result<()> {
    let amd = StandIn::default();
    for kernel in BUILT_IN.iter() {
        let emulate = if kernel.name.contains("float") { emulate::<f32> } else { emulate::<f64> };
        amd.model(&kernel.symbol, move |launch| emulate(kernel, launch));
    }
    LazyLock::force(&EMULATOR);
    let rt = untuned().back_ends(&[BackEnd::Hsa]).hsa_library(amd.path()).build()?;
    let mut ran = check_all::<f32>(&rt, Place::Gpu(0), &cases(5, 40))?;
    ran.extend(check_all::<f64>(&rt, Place::Gpu(0), &cases(6, 25))?);
    for part in
        ["128x128x8", "64x64x16", "32x32x16", "packed", "resident, fill", "vector", "lanes, fill"]
    {
        assert!(ran.iter().any(|cut| format!("{cut:?}").contains(part)), "no {part} in {ran:?}");
    }
    Ok(())
}

fn check_generated<T: Real>() {
    for (seed, (kernel, tile, layouts)) in generated::<T>().into_iter().enumerate() {
        let [rows, columns, steps] = tile.block.map(usize::from);
        let threads = rows * columns / usize::from(tile.thread[0]) / usize::from(tile.thread[1]);
        // The first has whole blocks of aligned vectors, beside partial ones.
        let mut cases = cases(seed as u64, 4);
        let aligned = cases[0].layouts.map(|it| Layout { step: 1, multiple: 4, offset: 0, ..it });
        cases[0] = Case {
            sizes: [rows + 4, columns + 8, 2 * steps + 3],
            layouts: aligned,
            alpha: 2.0,
            ..cases[0]
        };
        for (index, mut case) in cases.into_iter().enumerate() {
            let mut flags = 0;
            for (operand, layout) in layouts.into_iter().enumerate() {
                let is_along_outer =
                    if layout == EITHER { (index >> operand) % 2 == 0 } else { layout == 1 };
                (case.layouts[operand].by_rows, case.layouts[operand].step) =
                    (is_along_outer == (operand == 1), 1);
                flags |= u64::from(is_along_outer) << operand;
            }
            case.sizes[2] %= 100;
            let ([m, n, k], [mut a, mut b, mut c, expected]) = (case.sizes, case.operands::<T>());
            let scalar = |factor: f32| {
                if size_of::<T>() == 4 {
                    factor.to_bits().into()
                } else {
                    f64::from(factor).to_bits()
                }
            };
            let mut words = vec![scalar(case.alpha), 0, 0, scalar(case.beta), 0];
            words.extend(
                [&[m, n, k][..], &a.strides, &b.strides, &c.strides]
                    .concat()
                    .iter()
                    .map(|&it| it as u64),
            );
            words.extend([flags, 1 << 16, 0]);

            let grid = [m.div_ceil(rows), n.div_ceil(columns), 1 + index % 3];
            let mut scratch =
                vec![T::from(f32::NAN); grid.iter().product::<usize>() * (rows * columns + 4)];
            let memories = [(1, &mut a), (2, &mut b), (4, &mut c)].map(|(at, it)| {
                Memory::new(at, &mut it.elements[it.offset..], (it.offset * size_of::<T>()) as u64)
            });
            let memories =
                Vec::from_iter(memories.into_iter().chain([Memory::new(16, &mut scratch, 0)]));
            EMULATOR.launch(&kernel, &mut words, &memories, [grid, [threads, 1, 1]]);
            expected.assert_equals(&c.elements, &(&kernel, case));
        }
    }
}

#[test]
fn each_tile_that_is_compiled_at_run_time() {
    check_generated::<f32>();
    check_generated::<f64>();
}
