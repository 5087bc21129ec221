//! Phases on a CPU: plain loops, which the compiler vectorises.

use core::mem::MaybeUninit;
use core::ops::Range;

pub use super::private::{Private, Room as State};
use super::{Group, Member, Phase};
use crate::Grid;
use crate::op::{Operator, fold};

impl<'g, const X: usize, const Y: usize, const Z: usize> Group<'g, X, Y, Z> {
    /// Runs `body` for each group of `grid` on this thread, for calling a kernel as a function.
    ///
    /// # Safety
    /// The items of these groups are used only with views that were made for this call.
    ///
    /// # Panics
    /// If the type fixes a shape that is not the grid's group.
    pub unsafe fn for_each(grid: &Grid, mut body: impl FnMut(&mut Group<'_, X, Y, Z>)) {
        // SAFETY: the caller's.
        let Ok(()) = unsafe {
            Self::run_range(grid, 0..grid.total_groups(), |group, _| {
                body(group);
                Ok::<(), core::convert::Infallible>(())
            })
        };
    }

    /// Gives `body` each of `groups` and its number within that range, until the first error.
    ///
    /// # Safety
    /// As for [`for_each`](Self::for_each), and the grid has these groups.
    #[doc(hidden)]
    #[inline(always)]
    pub unsafe fn run_range<E>(
        grid: &Grid,
        groups: Range<usize>,
        mut body: impl FnMut(&mut Group<'_, X, Y, Z>, usize) -> Result<(), E>,
    ) -> Result<(), E> {
        assert!(Self::SHAPE.is_none_or(|it| it == grid.group), "the grid has another group shape");
        if groups.is_empty() {
            return Ok(());
        }
        let ([width, height, _], first) = (grid.groups(), groups.start);
        let [mut x, mut y, mut z] = [first % width, first / width % height, first / width / height];
        let mut stack = MaybeUninit::uninit();
        for at in 0..groups.len() {
            Self::enter(
                grid,
                [x, y, z],
                State::new(&mut stack),
                #[inline(always)]
                |group| body(group, at),
            )?;
            x += 1;
            if x == width {
                (x, y) = (0, y + 1);
                if y == height {
                    (y, z) = (0, z + 1);
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn new_private<T: Copy>(&mut self, initial: T) -> Private<'g, T> {
        let items = self.items();
        // SAFETY: the room is on the stack of `run_range`, which outlasts `'g`.
        unsafe { Private::new(&mut self.target, items, initial) }
    }

    #[inline(always)]
    pub(super) fn run_members(&mut self, mut phase: impl FnMut(&Member)) {
        let [width, height, depth] = self.size;
        for z in 0..depth {
            for y in 0..height {
                for x in 0..width {
                    phase(&self.member([x, y, z]));
                }
            }
        }
    }

    #[inline(always)]
    pub(super) fn run_indices(&mut self, count: usize, phase: impl Fn(&Phase, usize)) {
        for index in 0..count {
            phase(&Phase::new(), index);
        }
    }

    #[inline(always)]
    pub(super) fn run_reduction<T: Copy, Op: Operator<T>>(
        &mut self,
        value: impl Fn(&Member) -> T,
    ) -> T {
        if Op::EXACT {
            let mut total = Op::IDENTITY;
            self.run_members(
                #[inline(always)]
                |item| total = Op::combine(total, value(item)),
            );
            return total;
        }
        let (room, mut values) = (self.target, self.new_private(Op::IDENTITY));
        self.run_members(
            #[inline(always)]
            |item| values[item].set(value(item)),
        );
        // The values end here, so their room is free again.
        self.target = room;
        fold::<T, Op>(values.all())
    }

    #[inline(always)]
    pub(super) fn run_scan<T: Copy, Op: Operator<T>>(
        &mut self,
        inclusive: bool,
        value: impl Fn(&Member) -> T,
    ) -> Private<'g, T> {
        let mut values = self.new_private(Op::IDENTITY);
        self.run_members(
            #[inline(always)]
            |item| values[item].set(value(item)),
        );
        let mut before = Op::IDENTITY;
        for value in values.all() {
            let through = Op::combine(before, *value);
            *value = if inclusive { through } else { before };
            before = through;
        }
        values
    }
}
