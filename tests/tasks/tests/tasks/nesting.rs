//! `Context`, fork-join and scopes.

use crate::kernels::*;
use crate::support::*;
use atmi::ErrorKind::{Cancelled, Deadlock, Invalid, Panicked};
use atmi::{Context, Place, Result};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Barrier;

#[test]
fn a_context_knows_its_task_and_group() {
    on_cpu(|rt| {
        let look = |ctx: &Context| Ok((ctx.task().id(), ctx.group()));
        let group = rt.task_group(Place::Any);
        let (member, loner) = (inside::launch(&group, look)?, inside::launch(rt, look)?);
        assert_eq!((member.id(), Some(group.clone())), member.wait()?);
        assert_eq!((loner.id(), None), loner.wait()?);
        let parent = inside::launch(&group, move |ctx| inside::launch(ctx, look)?.wait())?;
        assert_eq!(parent.wait()?.1, Some(group));
        Ok(())
    });
}

#[test]
fn a_task_is_done_when_its_children_are() {
    on_cpu(|rt| {
        let diary = Diary::default();
        let entry = diary.entry(1);
        let parent = inside::launch(&rt.ordered_group(Place::Any), |ctx| {
            let late = || (std::thread::sleep(MOMENT), entry()).1;
            inside::launch(ctx, |ctx| call::launch(ctx, late).map(drop)).map(drop)
        })?;
        call::task(diary.entry(2)).after(&parent).launch(rt)?.wait()?;
        assert_eq!(diary.entries(), [1, 2]);
        Ok(())
    });
}

#[test]
fn a_childs_failure_fails_its_parent_unless_that_saw_it() {
    on_cpu(|rt| {
        let careless = inside::launch(rt, |ctx| call::launch(ctx, explode).map(drop))?;
        fails(careless.wait(), Panicked, &["`call`", "boom"]);
        let careful = inside::launch(rt, |ctx| Ok(call::launch(ctx, explode)?.wait().is_err()))?;
        assert!(careful.wait()?);
        rt.wait_all()?;
        inside::launch(rt, |ctx| call::launch(ctx, explode)?.wait())?;
        fails(rt.wait_all(), Panicked, &["`call`"]);
        rt.wait_all()
    });
}

#[test]
fn cancelling_a_group_reaches_children() {
    on_cpu(|rt| {
        let group = rt.task_group(Place::Any);
        let parent = inside::launch(&group, |ctx| {
            ctx.group().unwrap().cancel();
            Ok(call::launch(ctx, || ())?.wait())
        })?;
        fails(parent.wait()?, Cancelled, &[]);
        Ok(())
    });
}

#[test]
fn a_task_lends_its_arguments_to_children() {
    #[atmi::kernel(cpu, fallible)]
    fn halve(ctx: &Context, y: &mut [u32]) -> Result<()> {
        ctx.scope(|scope| {
            let y = scope.borrow_mut(y);
            if y.len() > 1 {
                y.chunks(y.len().div_ceil(2))
                    .try_for_each(|half| halve::launch(scope, &half).map(drop))?;
            }
            add::task(1, &y).on(PLACES[y.len() % 4]).launch(scope).map(drop)
        })
    }
    on_gpus(|rt| {
        let y = rt.buffer(vec![0; 64]);
        halve::launch(rt, &y)?;
        assert_eq!(sum::launch(rt, &y)?.wait()?, 7 * 64);
        Ok(())
    });
}

#[test]
fn fork_join_recurses() {
    fn fibonacci(ctx: &Context, n: u64) -> u64 {
        if n < 2 {
            return n;
        }
        let (a, b) = ctx.join(|| fibonacci(ctx, n - 1), || fibonacci(ctx, n - 2));
        a + b
    }
    on_cpu(|rt| {
        let tasks = [(); 4].map(|()| inside::launch(rt, |ctx| Ok(fibonacci(ctx, 22))).unwrap());
        assert_eq!(tasks.map(|task| task.wait()), [(); 4].map(|()| Ok(17711)));
        Ok(())
    });
}

#[test]
fn a_body_forks_without_a_context() {
    assert_eq!((atmi::join(|| 1, || 2), atmi::join_width()), ((1, 2), 1));
    on_cpu(|rt| {
        let task = inside::launch(rt, |_| {
            let meeting = Barrier::new(2);
            Ok(atmi::join(|| meeting.wait(), || (meeting.wait(), atmi::join_width()).1).1)
        })?;
        let cores = rt.machine().cores;
        assert_eq!(task.wait()?, cores.len().min(rt.workers() + 1));
        let confined = inside::task(|_| Ok(atmi::join_width())).on_cores([cores[0]]);
        assert_eq!(confined.launch(rt)?.wait()?, 1);
        Ok(())
    });
}

#[test]
fn a_stolen_side_that_waits_behind_its_forkers_guard_is_an_error() {
    on_cpu(|rt| {
        let buffer = rt.buffer(vec![0u8]);
        let task = inside::launch(rt, move |ctx| {
            let (_guard, meeting) = (buffer.read()?, Barrier::new(2));
            let write = || (meeting.wait(), buffer.write().map(drop)).1;
            Ok(ctx.join(|| meeting.wait(), write).1)
        })?;
        assert_eq!(task.wait()?.unwrap_err().kind(), atmi::ErrorKind::Deadlock);
        Ok(())
    });
}

#[test]
fn both_sides_of_a_fork_can_run_at_once_and_launch_children() {
    on_cpu(|rt| {
        let task = inside::launch(rt, |ctx| {
            let meeting = Barrier::new(2);
            let side = |n: u32| (meeting.wait(), call::launch(ctx, move || n)?.wait()).1;
            let (a, b) = ctx.join(|| side(1), || side(2));
            Ok((a?, b?))
        })?;
        assert_eq!(task.wait()?, (1, 2));
        Ok(())
    });
}

#[test]
fn a_panic_in_a_fork_waits_for_the_other_side() {
    on_cpu(|rt| {
        let diary = Diary::default();
        let entry = diary.entry(1);
        let task = inside::launch(rt, |ctx| {
            let meeting = Barrier::new(2);
            let slow = || (meeting.wait(), std::thread::sleep(MOMENT), entry());
            ctx.join(|| (meeting.wait(), explode()), slow);
            Ok(())
        })?;
        fails(task.wait(), Panicked, &["boom"]);
        assert_eq!(diary.entries(), [1]);
        fails(inside::launch(rt, |ctx| Ok(ctx.join(|| (), explode)))?.wait(), Panicked, &["boom"]);
        Ok(())
    });
}

#[test]
fn a_scope_runs_tasks_on_borrowed_slices() {
    on_gpus(|rt| {
        let (x, mut y) = ([1.0; 5], [2.0; 5]);
        let address = y.as_ptr();
        rt.scope(|scope| {
            let (x, y) = (scope.borrow(&x), scope.borrow_mut(&mut y));
            assert_eq!(y.read()?.as_ptr(), address);
            fails(saxpy::launch(scope, 1.0, &y, &x), Invalid, &["`y`", "borrow_mut"]);
            fails(x.write(), Invalid, &["borrow_mut"]);
            PLACES
                .into_iter()
                .try_for_each(|place| saxpy::task(2.0, &x, &y).on(place).launch(scope).map(drop))?;
            saxpy::task(1.0, &x, &y).on(Place::Gpu(0)).launch(rt)?;
            std::mem::forget(y);
            Ok(())
        })?;
        assert_eq!(y, [11.0; 5]);
        Ok(())
    });
}

#[test]
fn a_scope_passes_on_failures_and_panics_after_its_tasks() {
    on_cpu(|rt| {
        let mut y = [0];
        let failed =
            rt.scope(|scope| writing::launch(scope, &scope.borrow_mut(&mut y), |_| explode()));
        fails(failed, Panicked, &["`writing`"]);
        let panicked = catch_unwind(AssertUnwindSafe(|| {
            rt.scope(|scope| {
                let late = |y: &mut [u32]| (std::thread::sleep(MOMENT), y[0] = 7).1;
                writing::launch(scope, &scope.borrow_mut(&mut y), late).map(|_| explode())
            })
        }));
        assert!(panicked.is_err() && y == [7]);
        rt.wait_all()
    });
}

#[test]
fn no_task_touches_a_slice_after_its_scope() {
    on_cpu(|rt| {
        let (mut y, other) = ([1], rt.buffer(vec![1]));
        let guard = other.write()?;
        let mut late = None;
        let outcome = rt.scope(|scope| {
            late = Some(mix::launch(scope, 1, &other, &scope.borrow_mut(&mut y))?);
            Ok(())
        });
        fails(outcome, Deadlock, &["guard"]);
        drop(guard);
        fails(late.unwrap().wait(), Deadlock, &["scope"]);
        let forgetful = rt.scope(|scope| scope.borrow_mut(&mut y).write().map(std::mem::forget));
        fails(forgetful, Deadlock, &["guard"]);
        assert_eq!(y, [1]);
        Ok(())
    });
}

#[test]
fn a_scope_cancels_its_deferred_tasks_that_were_not_activated() {
    on_cpu(|rt| {
        let mut y = [1];
        let mut escaped = None;
        let outcome = rt.scope(|scope| {
            escaped = Some(add::task(1, &scope.borrow_mut(&mut y)).defer(scope)?);
            Ok(())
        });
        fails(outcome, Cancelled, &["`add`"]);
        fails(escaped.unwrap().activate().wait(), Cancelled, &[]);
        assert_eq!(y, [1]);
        Ok(())
    });
}

#[test]
fn a_scope_of_an_ordered_group_keeps_its_order() {
    on_cpu(|rt| {
        let (queue, diary) = (rt.ordered_group(Place::Any), Diary::default());
        let late =
            |entry: Box<dyn FnOnce() + Send>| move || (std::thread::sleep(MOMENT), entry()).1;
        call::launch(&queue, late(Box::new(diary.entry(1))))?;
        queue.scope(|scope| {
            call::launch(scope, diary.entry(2))?;
            call::launch(scope, late(Box::new(diary.entry(3))))?;
            call::launch(scope, diary.entry(4))
        })?;
        assert_eq!(diary.entries(), [1, 2, 3, 4]);
        Ok(())
    });
}

#[test]
fn a_tree_of_children_that_wait_for_theirs() {
    #[atmi::kernel(cpu, fallible)]
    fn fibonacci(ctx: &Context, n: u32) -> Result<u32> {
        if n < 2 {
            return Ok(n);
        }
        let (a, b) = (fibonacci::launch(ctx, n - 1)?, fibonacci::launch(ctx, n - 2)?);
        Ok(a.wait()? + b.wait()?)
    }
    on_cpu(|rt| {
        assert_eq!(fibonacci::launch(rt, 20)?.wait()?, 6765);
        Ok(())
    });
}

#[test]
fn children_nest_deeper_than_one_stack() {
    #[atmi::kernel(cpu, fallible)]
    fn descend(ctx: &Context, depth: u32, bottom: Latch) -> Result<()> {
        if depth == 0 {
            bottom.open();
            return Ok(());
        }
        descend::launch(ctx, depth - 1, bottom).map(drop)
    }
    on_cpu(|rt| {
        let bottom = Latch::default();
        descend::launch(rt, 3000, bottom.clone())?.wait()?;
        assert!(bottom.is_open());
        Ok(())
    });
}
