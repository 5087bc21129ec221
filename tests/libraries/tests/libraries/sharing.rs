//! Memory that crosses between atmi and cudarc.

use crate::driver::{GPU, Gate, Outcome, builder, until, values};
use crate::kernels::*;
use atmi::{Buffer, ErrorKind, Place, Runtime};
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, DevicePtrMut, result, sys};
use std::sync::{Arc, atomic::Ordering::SeqCst};

on_both_drivers!(
    an_import_follows_its_stream_and_stays_in_place,
    an_import_ends_with_what_the_cpu_wrote,
    an_import_touches_no_host_memory,
    an_import_is_checked,
    an_export_is_in_stream_order_both_ways,
    readers_go_on_beside_an_export_and_writers_wait,
    an_export_is_neither_evicted_nor_lost_in_a_larger_copy,
    an_export_of_a_failure_or_behind_a_guard_is_an_error,
    a_refused_export_spoils_nothing,
    an_export_may_outlive_its_runtime_or_be_forgotten,
);

type Stream = Arc<CudaStream>;

fn stream() -> Outcome<Stream> {
    Ok(CudaContext::new(0)?.new_stream()?)
}

/// Queues a fill of memory that the caller has, or has been lent.
fn set(stream: &Stream, to: *mut u32, value: u32, len: usize) -> Outcome {
    // SAFETY: As above.
    Ok(unsafe { sys::cuMemsetD32Async(to as u64, value, len, stream.cu_stream()) }.result()?)
}

/// The same, for a copy.
fn copy_on(stream: &Stream, to: *mut u32, from: *const u32, len: usize) -> Outcome {
    // SAFETY: As above.
    Ok(unsafe { result::memcpy_dtod_async(to as u64, from as u64, 4 * len, stream.cu_stream()) }?)
}

fn allocate(stream: &Stream, len: usize) -> Outcome<(CudaSlice<u32>, *mut u32)> {
    // SAFETY: The tests write it before they read it.
    let mut slice = unsafe { stream.alloc::<u32>(len) }?;
    let pointer = slice.device_ptr_mut(stream).0 as *mut u32;
    Ok((slice, pointer))
}

fn import(
    rt: &Runtime,
    stream: &Stream,
    memory: (*mut u32, usize),
    owner: impl Send + 'static,
) -> atmi::Result<Buffer<u32>> {
    // SAFETY: The callers pass the memory's owner, or memory that is refused.
    unsafe { rt.import(0, stream.cu_stream().cast(), memory, owner) }
}

fn export(buffer: &Buffer<u32>, stream: &Stream) -> atmi::Result<atmi::cuda::Export<u32>> {
    // SAFETY: The callers keep the stream for longer.
    unsafe { buffer.export(0, stream.cu_stream().cast()) }
}

fn export_mut(buffer: &Buffer<u32>, stream: &Stream) -> atmi::Result<atmi::cuda::ExportMut<u32>> {
    // SAFETY: As above.
    unsafe { buffer.export_mut(0, stream.cu_stream().cast()) }
}

fn hold_up(stream: &Stream) -> Outcome<Gate> {
    let gate = Gate::new()?;
    // SAFETY: Both are live.
    unsafe { Gate::hold(gate.address, stream.cu_stream().cast()) }?;
    Ok(gate)
}

/// Loads all that a check runs. Loading may wait for the GPU, and so for a gate.
fn warm_up(rt: &Runtime, stream: &Stream) -> Outcome {
    let (y, (_slice, pointer)) = (rt.buffer(vec![0; 4]), allocate(stream, 8)?);
    add::task(1, &y).on(GPU).launch(rt)?.wait()?;
    set(stream, pointer, 0, 4)?;
    copy_on(stream, pointer.wrapping_add(4), pointer, 4)?;
    Ok(stream.synchronize()?)
}

fn an_import_follows_its_stream_and_stays_in_place(rt: &Runtime) -> Outcome {
    let (stream, calls, alive) = (stream()?, counter(), Arc::new(()));
    warm_up(rt, &stream)?;
    let (slice, pointer) = allocate(&stream, 4)?;
    let gate = hold_up(&stream)?;
    set(&stream, pointer, 5, 4)?;
    let y = import(rt, &stream, (pointer, 4), (slice, alive.clone()))?;
    let added = add::task(1, &y.slice(1..3)).on(GPU).launch(rt)?;
    count::launch(rt, calls, &y)?;
    until(|| calls.load(SeqCst) == 1);
    assert!(!added.is_done());
    drop(gate);
    add::task(10, &y.slice(2..4)).on(Place::Cpu).launch(rt)?;
    assert_eq!(values(&y)?, [5, 6, 16, 15]);

    let lent = export(&y, &stream)?;
    assert_eq!(lent.as_ptr(), pointer.cast_const());
    let mut seen = [0u32; 4];
    // SAFETY: The stream has been lent these four, and is waited for.
    unsafe { result::memcpy_dtoh_async(&mut seen, pointer as u64, stream.cu_stream()) }?;
    stream.synchronize()?;
    assert_eq!(seen, [5, 6, 16, 15]);
    drop(y);
    assert_eq!(Arc::strong_count(&alive), 2);
    drop(lent);
    until(|| Arc::strong_count(&alive) == 1);
    Ok(())
}

fn an_import_ends_with_what_the_cpu_wrote(_: &Runtime) -> Outcome {
    for (len, outlives_runtime) in [(4, false), (1 << 16, false), (4, true)] {
        let (rt, stream, alive) = (builder().build()?, stream()?, Arc::new(()));
        let (slice, pointer) = allocate(&stream, len)?;
        set(&stream, pointer, 5, len)?;
        let y = import(&rt, &stream, (pointer, len), alive.clone())?;
        add::task(10, &y.slice(1..)).on(Place::Cpu).launch(&rt)?;
        add::task(100, &y.slice(..2)).on(GPU).launch(&rt)?;
        let _rt = (!outlives_runtime).then_some(rt);
        drop(y);
        until(|| Arc::strong_count(&alive) == 1);
        let seen = stream.clone_dtoh(&slice)?;
        stream.synchronize()?;
        assert_eq!(seen, [vec![105, 115], vec![15; len - 2]].concat());
    }
    Ok(())
}

fn an_import_touches_no_host_memory(rt: &Runtime) -> Outcome {
    const LEN: usize = 16 << 20;
    let resident = || {
        let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
        4096 * pages.split(' ').nth(1).unwrap().parse::<usize>().unwrap()
    };
    let stream = stream()?;
    warm_up(rt, &stream)?;
    let (slice, pointer) = allocate(&stream, LEN)?;
    let (before, in_use) = (resident(), rt.gpu_memory()[0].peak);
    let y = import(rt, &stream, (pointer, LEN), slice)?;
    fill::task(9, &y).on(GPU).launch(rt)?;
    assert_eq!(values(&y.slice(LEN - 2..LEN))?, [9, 9]);
    assert!(resident() < before + 2 * LEN, "{before}, then {}", resident());
    assert_eq!(rt.gpu_memory()[0].peak, in_use);
    Ok(())
}

fn an_import_is_checked(rt: &Runtime) -> Outcome {
    let stream = stream()?;
    let ((_slice, pointer), mut host) = (allocate(&stream, 4)?, [0; 4]);
    let refusal = |memory| import(rt, &stream, memory, ()).unwrap_err().to_string();
    assert!(refusal((host.as_mut_ptr(), 4)).contains("is not in the memory of a GPU"));
    assert!(refusal((std::ptr::null_mut(), 4)).contains("0x0 is not in the memory of a GPU"));
    assert!(refusal((pointer, 1 << 40)).contains("the allocation has"));
    assert!(refusal((pointer, usize::MAX)).contains("the allocation has"));
    assert!(refusal((pointer.wrapping_byte_add(1), 1)).contains("not aligned to 4 bytes"));
    assert!(import(rt, &stream, (std::ptr::null_mut(), 0), ())?.is_empty());

    let simulated = Runtime::builder().simulated_gpus(1, 1 << 20).build()?;
    let imported = import(&simulated, &stream, (pointer, 4), ()).map(drop);
    for outcome in [imported, export(&simulated.buffer(vec![0]), &stream).map(drop)] {
        assert!(outcome.unwrap_err().to_string().contains("needs CUDA"));
    }
    Ok(())
}

fn an_export_is_in_stream_order_both_ways(rt: &Runtime) -> Outcome {
    let (stream, calls) = (stream()?, counter());
    warm_up(rt, &stream)?;
    let (x, y) = (rt.buffer(vec![1; 4]), rt.buffer(vec![2; 6]));
    [&x, &y].into_iter().try_for_each(|it| add::task(0, it).on(GPU).launch(rt)?.wait())?;
    let ours = Gate::new()?;
    let held = hold::launch(rt, ours.address, &x)?;
    add::task(10, &x).on(GPU).launch(rt)?;

    let (from, to) = (export(&x, &stream)?, export_mut(&y.slice(1..5), &stream)?);
    assert!(!held.is_done());
    let theirs = hold_up(&stream)?;
    copy_on(&stream, to.as_mut_ptr(), from.as_ptr(), to.len())?;
    drop((from, to));

    fill::task(0, &x).on(GPU).launch(rt)?;
    let added = add::task(100, &y).on(GPU).launch(rt)?;
    count::launch(rt, calls, &y)?;
    until(|| calls.load(SeqCst) == 1);
    drop(ours);
    held.wait()?;
    assert!(!added.is_done());
    drop(theirs);
    assert_eq!(values(&y)?, [102, 111, 111, 111, 111, 102]);
    Ok(())
}

fn readers_go_on_beside_an_export_and_writers_wait(rt: &Runtime) -> Outcome {
    let (stream, x, y) = (stream()?, rt.buffer(vec![3; 4]), rt.buffer(vec![0; 4]));
    let lent = export(&x, &stream)?;
    copy::task(&x, &y).on(GPU).launch(rt)?.wait()?;
    assert_eq!([values(&x)?, values(&y)?], [[3; 4]; 2]);
    let writer = add::task(1, &x).on(GPU).launch(rt)?;
    assert_eq!(writer.wait().unwrap_err().kind(), ErrorKind::Deadlock);
    drop(lent);
    assert_eq!(values(&x)?, [4; 4]);
    Ok(())
}

fn an_export_is_neither_evicted_nor_lost_in_a_larger_copy(_: &Runtime) -> Outcome {
    const LEN: usize = 1 << 20;
    let (rt, stream) = (builder().gpu_memory_limit(32 << 20).build()?, stream()?);
    let y = rt.buffer(vec![1; 2 * LEN]);
    let lent = export_mut(&y.slice(0..LEN / 8), &stream)?;
    add::task(1, &y).on(GPU).launch(&rt)?;
    let others: Vec<_> = (0..12).map(|_| rt.buffer(vec![7; LEN])).collect();
    for other in &others {
        add::task(1, other).on(GPU).launch(&rt)?.wait()?;
    }
    let crowded_out = add::task(1, &rt.zeroed(8 * LEN - 100)?).on(GPU).launch(&rt)?.wait();
    assert_eq!(crowded_out.unwrap_err().kind(), ErrorKind::OutOfMemory);
    add::task(0, &y.slice(LEN / 8..2 * LEN)).on(Place::Cpu).launch(&rt)?;
    set(&stream, lent.as_mut_ptr(), 50, lent.len())?;
    drop(lent);
    assert_eq!(values(&y)?, [vec![51; LEN / 8], vec![2; 2 * LEN - LEN / 8]].concat());
    for other in &others {
        assert!(other.read()?.iter().all(|&it| it == 8));
    }
    Ok(())
}

fn an_export_of_a_failure_or_behind_a_guard_is_an_error(rt: &Runtime) -> Outcome {
    let (stream, y) = (stream()?, rt.buffer(vec![1; 4]));
    let guard = y.write()?;
    assert_eq!(export_mut(&y, &stream).err().map(|it| it.kind()), Some(ErrorKind::Deadlock));
    drop(guard);
    assert_eq!(values(&y)?, [1; 4]);
    for (fate, cause) in [(Fate::Error, -1), (Fate::Status(4), 4)] {
        let y = rt.buffer(vec![1; 4]);
        doomed::launch(rt, fate, 0, &y)?;
        let error = export(&y, &stream).err().expect("its writer failed");
        assert_eq!(error.downcast_ref(), Some(&Refusal(cause)));
    }
    Ok(())
}

fn a_refused_export_spoils_nothing(_: &Runtime) -> Outcome {
    let (rt, stream) = (builder().gpu_memory_limit(1 << 20).build()?, stream()?);
    let large = rt.buffer(vec![1; 1 << 20]);
    assert_eq!(export_mut(&large, &stream).err().map(|it| it.kind()), Some(ErrorKind::OutOfMemory));
    assert!(values(&large)? == [1; 1 << 20]);
    for fate in [Fate::Error, Fate::Status(4)] {
        let (y, rest) = (rt.buffer(vec![1; 4]), rt.buffer(vec![0; 3]));
        doomed::launch(&rt, fate, 0, &y.slice(..1))?;
        assert_eq!(export_mut(&y, &stream).err().map(|it| it.kind()), Some(ErrorKind::Failed));
        copy::task(&y.slice(1..), &rest).on(GPU).launch(&rt)?;
        assert_eq!([values(&rest)?, values(&y.slice(1..))?], [[1; 3]; 2]);
    }
    Ok(rt.wait_all()?)
}

fn an_export_may_outlive_its_runtime_or_be_forgotten(_: &Runtime) -> Outcome {
    let (rt, stream) = (builder().build()?, stream()?);
    let (y, forgotten) = (rt.buffer(vec![1; 4]), rt.buffer(vec![1; 4]));
    std::mem::forget(export_mut(&forgotten, &stream)?);
    let lent = export_mut(&y, &stream)?;
    drop(rt);
    set(&stream, lent.as_mut_ptr(), 6, 4)?;
    drop(lent);
    assert_eq!(values(&y)?, [6; 4]);
    Ok(())
}

/// In its default mode, a capture makes the driver refuse some calls of every thread.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn tasks_run_while_another_library_captures_a_graph() {
    crate::driver::run(|rt| {
        let (stream, y) = (stream()?, rt.buffer(vec![1; 1 << 20]));
        let (_slice, pointer) = allocate(&stream, 4)?;
        stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
        set(&stream, pointer, 1, 4)?;
        (0..200).try_for_each(|_| add::task(1, &y).on(GPU).launch(rt).map(drop))?;
        assert_eq!(y.read()?[7], 201);
        let mut graph = std::ptr::null_mut();
        // SAFETY: The stream is capturing, and one handle is written.
        Ok(unsafe { sys::cuStreamEndCapture(stream.cu_stream(), &mut graph) }.result()?)
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn a_stream_that_is_being_captured_is_refused_and_nothing_is_spoilt() {
    crate::driver::run(|rt| {
        let (stream, y) = (stream()?, rt.buffer(vec![1; 4]));
        let (_slice, pointer) = allocate(&stream, 4)?;
        stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL)?;
        set(&stream, pointer, 1, 4)?;
        let imported = import(rt, &stream, (pointer, 4), ()).map(drop);
        for outcome in [imported, export_mut(&y, &stream).map(drop)] {
            assert!(outcome.unwrap_err().to_string().contains("is being captured"));
        }
        add::task(1, &y).on(GPU).launch(rt)?;
        assert_eq!(values(&y)?, [2; 4]);
        let mut graph = std::ptr::null_mut();
        // SAFETY: The stream is capturing, and one handle is written.
        Ok(unsafe { sys::cuStreamEndCapture(stream.cu_stream(), &mut graph) }.result()?)
    });
}
