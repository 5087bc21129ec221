//! What a host function is given, and when it is called.

use crate::driver::{GPU, Gate, Outcome, builder, until, values};
use crate::kernels::*;
use atmi::cuda::{DeviceMatrix, DeviceSlice, DeviceSliceMut, Queue};
use atmi::{ErrorKind, MatrixMut, Order, Runtime, Task};
use cudarc::driver::{result, sys};
use std::sync::{Mutex, atomic::Ordering::SeqCst};

on_both_drivers!(
    it_joins_the_order_of_tasks,
    it_gets_every_kind_of_argument,
    it_gets_matrices_and_structs,
    followers_are_queued_while_the_device_is_held_up,
    a_backlog_is_called_on_the_relay_threads,
    state_is_made_once_for_each_queue_and_dropped_in_its_context,
    workspace_is_disjoint_reused_and_kept_while_it_is_used,
    it_is_checked_against_the_body,
);

fn it_joins_the_order_of_tasks(rt: &Runtime) -> Outcome {
    let (x, y) = (rt.buffer(vec![1; 6]), rt.buffer(vec![2; 6]));
    fill::task(10, &x.slice(1..3)).on(GPU).launch(rt)?;
    add::task(100, &x).on(GPU).launch(rt)?;
    copy::task(&x.slice(0..4), &y.slice(2..6)).on(GPU).launch(rt)?;
    add::task(1000, &y).on(atmi::Place::Cpu).launch(rt)?;
    assert_eq!(values(&y)?, [1002, 1002, 1101, 1110, 1110, 1101]);
    assert_eq!(rt.counts().gpus, [3]);
    Ok(())
}

fn it_gets_every_kind_of_argument(rt: &Runtime) -> Outcome {
    fn on_gpu(
        queue: &mut Queue,
        text: &str,
        late: u32,
        x: DeviceSlice<u8>,
        n: u16,
        offset: u64,
        y: DeviceSliceMut<u32>,
    ) -> Outcome {
        assert_eq!((text, x.len(), n, offset), ("text", 3, 3, 40));
        assert_eq!((queue.gpu(), queue.grid().size, y.len()), (0, [3, 1, 1], 1));
        fill_on_gpu(queue, late, y)
    }
    #[atmi::kernel(cuda = on_gpu)]
    fn all(
        text: &'static str,
        #[future] late: u32,
        #[each] x: &u8,
        #[len(x)] n: u16,
        #[offset(x)] offset: u64,
        y: &mut u32,
    );
    #[atmi::kernel(cpu)]
    fn seven() -> u32 {
        7
    }
    let (x, y) = (rt.buffer(vec![0; 3]), rt.buffer(vec![0]));
    all::task("text", seven::launch(rt)?, &x, &y).offset(40).launch(rt)?;
    assert_eq!(values(&y)?, [7]);
    Ok(())
}

fn it_gets_matrices_and_structs(rt: &Runtime) -> Outcome {
    #[derive(atmi::Args)]
    struct Target<'a> {
        #[column_major]
        a: MatrixMut<'a, u32>,
        #[stride(a)]
        lda: usize,
        value: u32,
    }
    fn on_gpu(queue: &mut Queue, x: DeviceMatrix<u8>, rows: i32, it: TargetOnDevice) -> Outcome {
        assert_eq!((x.extents(), rows), ([3, 2], 3));
        assert_eq!(it.a.stride(Order::ColumnMajor), Some(it.lda));
        for column in 0..it.a.columns() {
            set(queue, it.a.as_mut_ptr().wrapping_add(column * it.lda), it.value, it.a.rows())?;
        }
        Ok(())
    }
    #[atmi::kernel(cuda = on_gpu)]
    fn paint(x: atmi::MatrixRef<u8>, #[rows(x)] rows: i32, #[args] target: Target);

    let (x, y) = (rt.buffer(vec![0; 6]).matrix(3, 2, Order::RowMajor)?, rt.buffer(vec![1; 9]));
    let a = y.matrix(3, 3, Order::ColumnMajor)?.view(1..3, 0..2);
    paint::launch(rt, &x, TargetBuffers { a: &a, value: 7 })?;
    assert_eq!(values(&y)?, [1, 7, 7, 1, 7, 7, 1, 1, 1]);
    Ok(())
}

fn followers_are_queued_while_the_device_is_held_up(rt: &Runtime) -> Outcome {
    let (y, calls) = (rt.buffer(vec![0; 4]), counter());
    add::task(1, &y).on(GPU).launch(rt)?.wait()?;
    let gate = Gate::new()?;
    let held = hold::launch(rt, gate.address, &y)?;
    for _ in 0..20 {
        add::task(1, &y).on(GPU).launch(rt)?;
        count::launch(rt, calls, &y)?;
    }
    doomed::launch(rt, Fate::Status(0), 5, &y.slice(0..1))?;
    count::launch(rt, calls, &y)?;
    until(|| calls.load(SeqCst) == 21);
    assert!(!held.is_done());
    drop(gate);
    assert_eq!(values(&y)?, [5, 21, 21, 21]);
    Ok(())
}

fn a_backlog_is_called_on_the_relay_threads(rt: &Runtime) -> Outcome {
    fn on_gpu(_: &mut Queue, relayed: Counter) {
        relayed.fetch_add((std::thread::current().name() == Some("atmi-relay")).into(), SeqCst);
        std::thread::sleep(std::time::Duration::from_micros(100));
    }
    #[atmi::kernel(cuda = on_gpu)]
    fn slow(relayed: Counter);

    let (relayed, start) = (counter(), rt.promise::<()>()?);
    for _ in 0..200 {
        slow::task(relayed).after(&start.1).launch(rt)?;
    }
    start.0.complete(());
    rt.wait_all()?;
    assert!(relayed.load(SeqCst) > 100, "{relayed:?}");
    Ok(())
}

fn state_is_made_once_for_each_queue_and_dropped_in_its_context(_: &Runtime) -> Outcome {
    static MADE: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    static DROPPED: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    struct Handle {
        stream: usize,
        context: usize,
    }
    fn context() -> usize {
        result::ctx::get_current().unwrap().expect("a context is current") as usize
    }
    impl Drop for Handle {
        fn drop(&mut self) {
            // SAFETY: The stream outlives its state.
            unsafe { sys::cuStreamSynchronize(self.stream as _) }.result().unwrap();
            assert_eq!(context(), self.context);
            DROPPED.lock().unwrap().push(self.stream);
        }
    }
    fn on_gpu(queue: &mut Queue, _: DeviceSliceMut<u32>) -> Outcome {
        assert_eq!(queue.state(|_| Err::<Handle, _>("not yet")).is_ok(), made_here(queue));
        let handle = queue.state(|queue| {
            MADE.lock().unwrap().push(queue.stream() as usize);
            Outcome::Ok(Handle { stream: queue.stream() as usize, context: context() })
        })?;
        assert_eq!(handle.stream, queue.stream() as usize);
        Ok(())
    }
    fn made_here(queue: &Queue) -> bool {
        MADE.lock().unwrap().contains(&(queue.stream() as usize))
    }
    #[atmi::kernel(cuda = on_gpu)]
    fn stateful(y: &mut u32);

    let rt = builder().build()?;
    let cells: Vec<_> = (0..16).map(|_| rt.buffer(vec![0])).collect();
    cells.iter().cycle().take(400).try_for_each(|y| stateful::launch(&rt, y).map(drop))?;
    rt.wait_all()?;
    assert!(DROPPED.lock().unwrap().is_empty());
    drop(rt);
    let [mut made, mut dropped] = [&MADE, &DROPPED].map(|list| list.lock().unwrap().clone());
    made.sort_unstable();
    dropped.sort_unstable();
    assert!(!made.is_empty() && made.is_sorted_by(|a, b| a < b), "{made:?}");
    assert_eq!(made, dropped);
    Ok(())
}

fn workspace_is_disjoint_reused_and_kept_while_it_is_used(rt: &Runtime) -> Outcome {
    static FIRSTS: Mutex<Vec<(usize, usize)>> = Mutex::new(Vec::new());
    fn on_gpu(queue: &mut Queue, extra: usize, y: DeviceSliceMut<u32>) -> Outcome {
        let first = queue.workspace::<u32>(y.len())?;
        FIRSTS.lock().unwrap().push((queue.stream() as usize, first.as_ptr() as usize));
        set(queue, first.as_mut_ptr(), (extra as u32).wrapping_add(1), first.len())?;
        let second = queue.workspace::<u32>(extra)?;
        assert!(second.as_ptr().addr().is_multiple_of(256));
        set(queue, second.as_mut_ptr(), 0, second.len())?;
        copy_on_gpu(queue, *first, y)
    }
    #[atmi::kernel(cuda = on_gpu)]
    fn through_workspace(extra: usize, #[out] y: &mut [u32]);

    let y = rt.buffer(vec![0; 100]);
    for extra in [1, 1000, 100_000].into_iter().chain([5; 40]) {
        through_workspace::launch(rt, extra, &y)?;
        assert_eq!(values(&y)?, [1 + extra as u32; 100]);
    }
    let mut firsts = FIRSTS.lock().unwrap().split_off(20);
    firsts.sort_unstable();
    firsts.dedup();
    assert!(firsts.len() <= 16, "{firsts:?}");
    let absurd = through_workspace::launch(rt, usize::MAX / 2, &y).and_then(Task::wait);
    assert_eq!(absurd.unwrap_err().kind(), ErrorKind::OutOfMemory);
    Ok(())
}

fn it_is_checked_against_the_body(_: &Runtime) -> Outcome {
    #[atmi::kernel(cpu, cuda = fill_on_gpu)]
    fn wrong(value: u32, #[out] y: &mut [u32]) {
        y.fill(value + 1);
    }
    let rt = builder().verify(true).build()?;
    let y = rt.buffer(vec![0; 3]);
    fill::task(3, &y).on(GPU).launch(&rt)?.wait()?;
    let error = wrong::task(3, &y).on(GPU).launch(&rt)?.wait().unwrap_err();
    assert!(error.to_string().contains("is 3 on the GPU and 4 on the CPU"), "{error}");
    Ok(())
}
