//! What a fault ends, and what it spares.

use super::{Amd, HIP, image, load, on_both};
use crate::contract::a_queue_keeps_its_order;
use atmi_device::Direction::{Download, From, Upload};
use atmi_device::{DeviceError, QueueOptions, Result, hsa};
use atmi_kernel::Grid;
use hsa_stand_in::{Fault, Language, Machine};
use std::time::{Duration, Instant};

#[track_caller]
fn assert_lost(outcome: Result<()>, cause: &str) {
    assert!(matches!(&outcome, Err(DeviceError::Lost(why)) if why.contains(cause)), "{outcome:?}");
}

on_both! {
    fn a_trap_loses_one_device_and_leaves_no_copy_behind(amd) {
        let (spared, gate, memory, out) = (amd.another(0), amd.pinned(&[0]), amd.memory(1), amd.pinned(&[0]));
        let (mut lane, mut copier) = (amd.lane(), amd.lane());
        lane.gate(&gate);
        lane.kernel("trap", &Grid::SINGLE, &[], 0).unwrap();
        let stranded = lane.signal();
        copier.wait(stranded);
        (0..3).for_each(|_| copier.copy(out.address(), memory.address, 1, Download).unwrap());
        gate.open();
        assert_lost(copier.finish(), "HSA_STATUS_ERROR_EXCEPTION");
        assert_lost(amd.reached(stranded).map(drop), "HSA_STATUS_ERROR_EXCEPTION");
        amd.release(stranded);

        // This uses the same copy engines, which the stranded copies would block.
        out.open();
        a_queue_keeps_its_order(&spared);
        assert_eq!(out.read(), [1]);
    }
}

#[test]
fn a_failed_copy_loses_the_device_before_its_reader_runs() {
    let amd = Amd::stand_in();
    let (value, memory, mut lane) = (amd.pinned(&[1]), amd.memory(1), amd.lane());
    let hold = amd.library().hold();
    amd.library().inject(Fault::Copy);
    lane.copy(memory.address, value.address(), 1, Upload).unwrap();
    lane.step(memory.address, 1, 0);
    lane.copy(value.address(), memory.address, 1, Download).unwrap();
    drop(hold);
    assert_lost(lane.finish(), "a copy did not complete");
    assert_eq!(amd.library().counts().kernels, 0);
}

#[test]
fn a_fault_frees_a_caller_that_waits_for_room() {
    for copies in [false, true] {
        let amd = Amd::stand_in();
        let (memory, mut lane) = (amd.memory(2), amd.lane());
        // The trap comes late enough for the caller to run out of room.
        let start = Instant::now();
        amd.library().model("trap", move |launch| {
            if start.elapsed() < Duration::from_millis(200) {
                launch.retry()
            } else {
                launch.trap()
            }
        });
        lane.kernel("trap", &Grid::SINGLE, &[], 0).unwrap();
        let mut outcomes = std::iter::repeat_with(|| match copies {
            true => lane.copy(memory.address, memory.address + 8, 1, From(&*amd.device)),
            false => lane.kernel("count", &Grid::SINGLE, &[], 0),
        });
        assert_lost(outcomes.find(Result::is_err).unwrap(), "a kernel trapped");
    }
}

#[test]
fn a_page_fault_loses_every_gpu_of_the_process() {
    let amd = Amd::on(Machine { gpus: vec!["gfx942"; 2], ..Machine::default() });
    let (other, value, memory) = (amd.another(1), amd.pinned(&[1]), amd.memory(1));
    let (mut lane, mut neighbour, far) = (amd.lane(), other.lane(), other.memory(1));
    let hold = amd.library().hold();
    amd.library().inject(Fault::Page);
    lane.step(memory.address, 1, 0);
    lane.copy(value.address(), memory.address, 1, Download).unwrap();
    neighbour.copy(far.address, memory.address, 1, From(&*amd.device)).unwrap();
    drop(hold);
    assert_lost(lane.finish(), "page fault at address 0xdead0000");
    assert_lost(neighbour.finish(), "page fault");
    assert_eq!(value.read(), [1]);
    assert!(hsa::devices(Some(amd.library().path())).err().unwrap().contains("page fault"));
}

#[test]
fn an_error_that_halts_no_gpu_is_reported_only_after_its_copies() {
    let amd = Amd::stand_in();
    let (value, memory, mut lane) = (amd.pinned(&[1]), amd.memory(1), amd.lane());
    let hold = amd.library().hold();
    lane.copy(memory.address, value.address(), 1, Upload).unwrap();
    amd.library().report_memory_error();
    std::thread::scope(|threads| {
        threads.spawn(|| {
            std::thread::sleep(Duration::from_millis(100));
            drop(hold);
        });
        assert_lost(lane.finish(), "an error of type 2");
        assert_eq!(amd.library().counts().copies, 1);
    });
}

#[test]
fn a_refused_call_leaks_nothing_and_leaves_the_device_usable() {
    let functions = [
        "hsa_code_object_reader_create_from_memory",
        "hsa_executable_create_alt",
        "hsa_executable_load_agent_code_object",
        "hsa_executable_freeze",
        "hsa_queue_create",
        "hsa_amd_profiling_set_profiler_enabled",
        "hsa_amd_memory_pool_allocate",
        "hsa_amd_agents_allow_access",
        "hsa_signal_create",
        "hsa_amd_memory_async_copy",
    ];
    for function in functions {
        let amd = Amd::stand_in();
        let (value, memory, mut lane) = (amd.pinned(&[1]), amd.memory(1), amd.lane());
        amd.library().inject(Fault::Call(function));
        let outcomes = [
            load(&amd.device, image(Language::Hip, HIP, &amd.device.info().target, &[])).map(drop),
            amd.device.queue(&QueueOptions::default()).map(drop),
            lane.kernel("count", &Grid::SINGLE, &[], 0),
            lane.copy(memory.address, value.address(), 1, Upload),
        ];
        assert_eq!(outcomes.iter().filter(|outcome| outcome.is_err()).count(), 1, "{function}");
        lane.finish().unwrap();
        a_queue_keeps_its_order(&amd);
    }
}
