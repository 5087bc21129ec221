//! Odd elements and errors, and sizes and strides at the ends of their types.

use crate::kernels::add;
use crate::support::{PLACES, fails, on_cpu, on_gpus};
use atmi::ErrorKind::{Deadlock, Failed, Invalid};
use atmi::Order::{ColumnMajor, RowMajor};
use atmi::{Argument, Arguments, AssembledKernel, MatrixMut, MatrixRef, Parameter, Place};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

const MAX: usize = usize::MAX;

#[test]
fn indices_and_pitches_may_pass_32_bits() {
    const PITCH: usize = (1 << 32) + 7;
    on_gpus(|rt| {
        // Only the pages that are used take memory.
        let whole = rt.zeroed::<u8>(PITCH + 16)?;
        let matrix = whole.strided([2, 4], [PITCH, 1])?;
        for (place, value) in PLACES.into_iter().zip(1..) {
            matrix.view(.., 1..3).fill(value).on(place).launch(rt)?;
            let far = whole.slice(PITCH + 8..PITCH + 12);
            far.copy_from(&whole.slice(PITCH..PITCH + 4)).on(Place::Gpu(1)).launch(rt)?;
            assert_eq!(*far.read()?, [0, value, value, 0]);
            let near = [0, value, value, 0, 0, 0, 0, 0, 0, 0, 0, 0];
            assert_eq!(*whole.slice(..12).read()?, near);
        }
        Ok(())
    });
}

#[test]
fn a_length_past_32_bits_is_not_cut_short() {
    #[atmi::kernel(cpu)]
    fn length(_x: &[()], #[len(_x)] n: u32) -> u32 {
        n
    }
    on_gpus(|rt| {
        let units = rt.zeroed::<()>(1 << 32)?;
        fails(length::launch(rt, &units), Invalid, &["4294967296", "u32"]);
        assert_eq!(length::launch(rt, &units.slice(1..))?.wait()?, u32::MAX);
        Ok(())
    });
}

#[test]
fn elements_without_a_size_are_ordered_up_to_the_last_index() {
    #[atmi::kernel(cpu)]
    fn count(a: MatrixRef<()>, b: MatrixMut<()>) -> [usize; 2] {
        [a.len(), b.len()]
    }
    on_gpus(|rt| {
        let units = rt.zeroed::<()>(MAX)?;
        let matrix = units.matrix(3, MAX / 3, RowMajor)?;
        let (left, right) = (matrix.view(.., ..MAX / 3 - 1), matrix.view(.., MAX / 3 - 1..));
        assert_eq!(count::launch(rt, &left, &right)?.wait()?, [MAX - 3, 3]);
        fails(count::launch(rt, &matrix, &right), Invalid, &["overlap"]);

        let _last = units.slice(MAX - 1..).write()?;
        drop(left.write()?);
        fails(right.read(), Deadlock, &["guard"]);
        Ok(())
    });
}

#[test]
fn strides_that_overflow_or_alias_are_refused_unless_they_are_never_followed() {
    on_gpus(|rt| {
        let y = rt.buffer(vec![1u32, 2, 3, 4]);
        for (extents, strides) in [
            ([2, 2], [0, 1]),
            ([2, 2], [1, 1]),
            ([2, 2], [MAX, 1]),
            ([3, 1], [MAX / 2 + 1, 1]),
            ([MAX, 2], [2, 1]),
        ] {
            fails(y.strided(extents, strides), Invalid, &["overlap"]);
        }
        fails(y.matrix(MAX / 2 + 3, 2, ColumnMajor), Invalid, &["extents"]);

        let row = y.strided([1, 2], [MAX, 2])?;
        for (place, value) in PLACES.into_iter().zip(10..) {
            row.step_by([MAX, 1]).fill(value).on(place).launch(rt)?;
            y.strided([0, MAX], [MAX, MAX])?.fill(9).on(place).launch(rt)?;
            add::task(1, &y.slice(..1)).on(place).launch(rt)?;
            assert_eq!(*y.read()?, [value + 1, 2, value, 4]);
        }
        Ok(())
    });
}

#[test]
fn a_recorded_matrix_of_over_aligned_elements_keeps_their_alignment() {
    #[derive(Clone, Copy)]
    #[repr(align(4096))]
    struct Page(u32);
    #[atmi::kernel(cpu)]
    fn turn(
        by: Page,
        #[each]
        #[matrix]
        page: &mut Page,
    ) {
        assert!(std::hint::black_box(&raw const *page).is_aligned());
        page.0 += by.0;
    }
    on_gpus(|rt| {
        let pages = rt.buffer(vec![Page(1); 6]);
        let corners = pages.matrix(2, 3, RowMajor)?.step_by([1, 2]);
        let recording = rt.record(|rt| turn::launch(rt, Page(2), &corners).map(drop))?;
        (0..3).try_for_each(|_| recording.replay(rt).map(drop))?;
        assert_eq!(Vec::from_iter(pages.read()?.iter().map(|page| page.0)), [7, 1, 7, 7, 1, 7]);
        Ok(())
    });
}

#[test]
fn a_forgotten_matrix_guard_holds_only_its_own_elements() {
    on_gpus(|rt| {
        let mut elements = [1u32; 4];
        let scoped = rt.scope(|scope| {
            let matrix = scope.borrow_mut(&mut elements).matrix(2, 2, RowMajor)?;
            std::mem::forget(matrix.view(.., ..1).write()?);
            matrix.view(.., 1..).fill(2).on(Place::Gpu(0)).launch(scope)?.wait()?;
            matrix.fill(3).launch(rt).map(drop)
        });
        fails(scoped, Deadlock, &["guard"]);
        assert_eq!(elements, [1, 2, 1, 2]);
        Ok(())
    });
}

#[test]
fn an_assembled_kernel_takes_the_end_of_the_longest_buffer_but_not_endless_parameters() {
    on_cpu(|rt| {
        let body = |arguments: &Arguments<'_>| assert!(arguments.slice::<u8>(0).is_empty());
        let kernel =
            AssembledKernel::builder("end", &[Parameter::Read]).cpu("cpu", body).build()?;
        let end = rt.zeroed::<()>(MAX)?.slice(MAX..);
        kernel.task(&[Argument::buffer(&end)]).launch(rt)?.wait()?;

        let endless = AssembledKernel::builder("endless", &vec![Parameter::Read; (1 << 20) + 1]);
        fails(endless.cpu("cpu", body).build(), Invalid, &["1048576 parameters"]);
        Ok(())
    });
}

#[test]
fn an_error_that_can_be_shown_only_once_does_not_unwind_through_a_scope() {
    #[derive(Debug, Default)]
    struct Shy(AtomicBool);
    impl std::error::Error for Shy {}
    impl std::fmt::Display for Shy {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            assert!(!self.0.swap(true, Relaxed));
            f.write_str("shy")
        }
    }
    #[atmi::kernel(cpu, fallible)]
    fn refuse(_x: &[u32]) -> Result<(), Shy> {
        Err(Shy::default())
    }
    on_cpu(|rt| {
        let mut elements = [1u32; 4];
        let scoped = rt.scope(|scope| {
            let x = scope.borrow_mut(&mut elements);
            refuse::launch(scope, &x)?;
            add::launch(scope, 1, &x).map(drop)
        });
        fails(scoped, Failed, &["shy"]);
        assert_eq!(elements, [2; 4]);
        Ok(())
    });
}
