//! Finding GPUs, saying why there are none, and choosing images.

use super::{Amd, OPENCL, image, load};
use crate::rig::refusal;
use atmi_device::{BackEnd, hsa};
use hsa_stand_in::{Fault, Language, Machine, Rocr, StandIn};
use rusty_fork::rusty_fork_test;
use std::path::Path;

#[track_caller]
fn assert_absent(library: Option<&Path>, reason: &str) {
    let given = hsa::devices(library).err().unwrap();
    assert!(given.contains(reason), "{given}");
}

fn set_variable(name: &str, value: &str) {
    // SAFETY: The test has a process to itself, and no other thread reads the environment.
    unsafe { std::env::set_var(name, value) };
}

rusty_fork_test! {
    #[test]
    fn the_real_runtime_with_no_gpu_says_so() {
        // This hides the GPUs of a machine that has some.
        set_variable("ROCR_VISIBLE_DEVICES", "-1");
        let has_driver = std::fs::File::open("/dev/kfd").is_ok();
        for _ in 0..2 {
            assert_absent(None, if has_driver { "lists no AMD GPU" } else { "found no AMD GPU" });
        }
    }

    #[test]
    fn the_stack_size_comes_from_the_environment() {
        set_variable("ATMI_HSA_STACK_BYTES", "lots");
        assert_absent(None, r#"ATMI_HSA_STACK_BYTES is "lots""#);
        set_variable("ATMI_HSA_STACK_BYTES", "40000");
        let amd = Amd::stand_in();
        amd.library().model("recurse", |launch| launch.buffer(0).set(0, launch.stack_bytes));
        let (out, mut lane) = (amd.pinned(&[0]), amd.lane());
        lane.kernel("recurse", &atmi_kernel::Grid::SINGLE, &[out.address(), 0], 0).unwrap();
        lane.finish().unwrap();
        assert_eq!(out.read(), [40_000]);
    }
}

#[test]
fn each_reason_for_having_no_gpu_is_told() {
    assert_absent(Some(Path::new("/no/such library.so")), "/no/such library.so");
    assert_absent(Some(Path::new("libm.so.6")), "hsa_init");
    let without_driver = StandIn::new(Machine { driver: false, ..Machine::default() });
    assert_absent(Some(without_driver.path()), "/dev/kfd");
    let without_gpus = StandIn::new(Machine { gpus: Vec::new(), ..Machine::default() });
    assert_absent(Some(without_gpus.path()), "ROCR_VISIBLE_DEVICES");

    let failing = StandIn::default();
    for function in ["hsa_amd_register_system_event_handler", "hsa_amd_memory_pool_get_info"] {
        failing.inject(Fault::Call(function));
        assert_absent(Some(failing.path()), "OUT_OF_RESOURCES");
    }
}

#[test]
fn a_runtime_that_is_too_old_says_which_is_needed() {
    let ancient = StandIn::new(Machine { rocr: Rocr::V4_5, ..Machine::default() });
    assert_absent(Some(ancient.path()), "older than ROCm 5; ROCm 5.2 or later is needed");

    let old = StandIn::new(Machine { rocr: Rocr::V5_0, ..Machine::default() });
    let device = hsa::devices(Some(old.path())).unwrap().remove(0);
    let flags = ["-DVERSION=5", "-mcode-object-version=5"];
    let why = refusal(load(&device, image(Language::OpenCl, OPENCL, "gfx942", &flags)));
    assert!(why.contains("version 5 needs ROCm 5.2"), "{why}");
}

#[test]
fn the_facts_do_not_depend_on_the_order_of_agents_and_pools() {
    for (seed, rocr) in (0..12).zip([Rocr::V5_2, Rocr::V6_3, Rocr::V7].into_iter().cycle()) {
        let gpus = vec!["gfx942:sramecc+:xnack-", "gfx1100"];
        let amd = Amd::on(Machine {
            gpus: gpus.clone(),
            memory: 1 << 20,
            seed,
            rocr,
            ..Machine::default()
        });
        let devices = hsa::devices(Some(amd.library().path())).unwrap();
        assert_eq!(devices.iter().map(|device| &device.info().target).collect::<Vec<_>>(), gpus);
        let info = amd.device.info();
        assert_eq!((info.back_end, &*info.name), (BackEnd::Hsa, "HSA stand-in"));
        assert_eq!((info.memory, info.compute_units, info.max_group), (1 << 20, 40, [1024; 3]));
        assert_eq!(info.max_grid[1], if rocr == Rocr::V7 { 65_535 } else { u32::MAX as usize });
        crate::contract::a_queue_keeps_its_order(&amd);
    }
}

#[test]
fn only_images_that_the_runtime_loads_are_ranked() {
    let builds = [
        ("gfx9-4-generic", 6),
        ("gfx942", 5),
        ("gfx942", 6),
        ("gfx942:xnack-", 5),
        ("gfx942:xnack+", 5),
        ("gfx90a", 5),
    ];
    let images = builds.map(|(target, version)| {
        let flags = ["-DVERSION=5", &format!("-mcode-object-version={version}")];
        image(Language::OpenCl, OPENCL, target, &flags)
    });
    let rankings = [(Rocr::V5_2, &[3, 1][..]), (Rocr::V6_3, &[3, 2, 1]), (Rocr::V7, &[3, 2, 1, 0])];
    for (rocr, ranking) in rankings {
        let amd = Amd::on(Machine { rocr, ..Machine::default() });
        assert_eq!(amd.device.rank(&images.each_ref()), ranking);
        for (index, image) in images.iter().enumerate() {
            match load(&amd.device, image.clone()) {
                Ok(_) => assert!(ranking.contains(&index)),
                outcome => {
                    assert!(refusal(outcome).contains("cannot run") && !ranking.contains(&index))
                }
            }
        }
    }
}
