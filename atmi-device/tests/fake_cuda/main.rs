//! The CUDA back end on drivers that are broken, old or empty, and on one with two devices.
//!
//! A process loads its driver once, so each test runs in a child that finds a fake one first.
#![cfg(all(feature = "cuda", target_os = "linux"))]

use atmi_device::{DeviceError, QueueOptions, cuda::devices};
use libloading::Library;
use std::{env, fs, path::Path, process::Command};

/// Runs `body` in a child process, whose driver `make` has written.
fn with_library(test: &str, make: impl FnOnce(&Path), body: impl FnOnce()) {
    if env::var_os("FAKE_CUDA").is_some() {
        return body();
    }
    let folder = tempfile::tempdir().unwrap();
    make(&folder.path().join("libcuda.so.1"));
    let child = Command::new(env::current_exe().unwrap())
        .args(["--exact", test])
        .envs([("FAKE_CUDA", folder.path()), ("LD_LIBRARY_PATH", folder.path())])
        .env("CUDA_VISIBLE_DEVICES", "9")
        .output()
        .unwrap();
    let output = String::from_utf8_lossy(&child.stdout);
    assert!(child.status.success() && output.contains("1 passed"), "{output}");
}

fn fake(define: &str) -> impl FnOnce(&Path) {
    move |library| {
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fake_cuda/libcuda.c");
        let mut cc = Command::new("cc");
        cc.args(["-shared", "-fPIC", "-D", define, source, "-o"]).arg(library);
        assert!(cc.status().unwrap().success());
    }
}

macro_rules! tests {
    ($($name:ident($make:expr) $body:block)*) => {$(
        #[test]
        fn $name() {
            with_library(stringify!($name), $make, || $body);
        }
    )*};
}

#[track_caller]
fn assert_absent(reason: &str) {
    let given = devices().err().unwrap();
    assert!(given.contains(reason), "{given}");
}

/// A variable or function of the fake driver.
fn symbol<T: Copy>(name: &str) -> T {
    // SAFETY: It is the fake, which the back end keeps loaded. The callers give the right types.
    unsafe { *Library::new("libcuda.so.1").unwrap().get(name.as_bytes()).unwrap() }
}

fn variable<T: Copy>(name: &str) -> T {
    // SAFETY: Only this thread uses the fake.
    unsafe { symbol::<*const T>(name).read() }
}

fn set_context(context: usize) {
    symbol::<extern "C" fn(usize) -> i32>("cuCtxSetCurrent")(context);
}

fn context() -> usize {
    let mut context = 0;
    symbol::<extern "C" fn(&mut usize) -> i32>("cuCtxGetCurrent")(&mut context);
    context
}

tests! {
    a_library_that_does_not_load(|library| fs::write(library, "").unwrap()) {
        assert_absent("the NVIDIA driver cannot be loaded");
        assert_absent("libcuda.so.1");
    }

    a_library_that_lacks_a_function(fake("cuLaunchKernel=other")) {
        assert_absent("has no cuLaunchKernel; one for CUDA 11.0 or later is needed");
    }

    an_old_driver(fake("VERSION=10020")) {
        assert_absent("is for CUDA 10.2; CUDA 11.0 or later is needed");
    }

    a_driver_that_cannot_start(fake("INIT_STATUS=803")) {
        assert_absent("cannot start: fake words (MISMATCH)");
    }

    the_toolkits_stub(fake("INIT_STATUS=34")) {
        assert_absent("libcuda.so.1 is the CUDA toolkit's stub");
    }

    the_oldest_driver_needs_no_later_function(fake("VERSION=11000")) {
        let device = devices().unwrap().remove(0);
        assert_eq!((&*device.info().driver, device.has_graphs()), ("CUDA 11.0", false));
        let signal = device.queue(&QueueOptions::default()).unwrap().signal(false).unwrap();
        // SAFETY: The signal is live.
        assert!(unsafe { device.reached(signal) }.unwrap());
    }

    a_stream_that_is_being_captured_is_refused(fake("DEVICES=1")) {
        let device = devices().unwrap().remove(0);
        let interop = device.interop().unwrap();
        // SAFETY: Only this thread uses the fake, which takes any stream.
        let outcomes = unsafe {
            let earlier = interop.signal_on(0).unwrap();
            symbol::<*mut i32>("fake_capture").write(1);
            [interop.signal_on(0).map(drop), interop.wait_on(0, earlier)]
        };
        for error in outcomes.map(Result::unwrap_err) {
            assert!(matches!(&error, DeviceError::Refused(why) if why.contains("being captured")));
        }
    }

    a_driver_that_starts_with_no_device(fake("DEVICES=0")) {
        assert_absent("(CUDA 12.4) finds no device");
    }

    a_driver_whose_devices_are_hidden(fake("INIT_STATUS=100")) {
        assert_absent(r#"finds no device, with CUDA_VISIBLE_DEVICES="9""#);
    }

    a_device_starts_at_its_first_use(fake("DEVICES=2")) {
        let devices = devices().unwrap();
        let info = devices[1].info();
        assert_eq!([&info.name, &info.target, &info.driver], ["Fake 1", "sm_86", "CUDA 12.4"]);
        assert_eq!(variable::<i32>("fake_started"), 0);
        devices[1].allocate(1).unwrap();
        devices[1].allocate(1).unwrap();
        assert_eq!(variable::<i32>("fake_started"), 1);
    }

    a_call_runs_in_its_own_context_and_leaves_the_callers(fake("DEVICES=2")) {
        let devices = devices().unwrap();
        assert_eq!((devices[1].allocate(1).unwrap(), context()), (512, 0));
        assert_eq!((devices[0].allocate(1).unwrap(), context()), (256, 1));
        assert_eq!((devices[1].allocate(1).unwrap(), context()), (512, 1));
        set_context(77);
        assert_eq!((devices[0].allocate(1).unwrap(), context()), (256, 77));
    }

    peers_are_reached_where_the_driver_allows(fake("DEVICES=2")) {
        let devices = devices().unwrap();
        assert!(devices[0].reaches(&*devices[1]) && devices[1].reaches(&*devices[1]));
        assert!(!devices[1].reaches(&*devices[0]));
    }

    ptx_ends_where_its_image_does_and_the_log_is_kept(fake("DEVICES=1")) {
        let ptx = ".version 8.0 .target sm_80 .address_size 64 .entry k() { ret; } ";
        let image = atmi_object::read(ptx.as_bytes()).unwrap().remove(0);
        // SAFETY: The fake runs nothing.
        let error = unsafe { devices().unwrap()[0].load(&image) }.unwrap_err();
        let expected = format!("CUDA cannot load the image: CUDA error 218\ncannot compile <{ptx}>");
        assert_eq!(error.to_string(), expected);
    }

    events_are_used_again_but_timed_ones_are_kept_apart(fake("DEVICES=1")) {
        let device = devices().unwrap().remove(0);
        let mut queue = device.queue(&QueueOptions::default()).unwrap();
        for timed in [false, true, false, true] {
            // SAFETY: The fake reaches each signal at once.
            unsafe { device.release(queue.signal(timed).unwrap()) };
        }
        assert_eq!(variable::<i32>("fake_events"), 2);
    }

    a_fault_on_one_device_stops_and_loses_the_other(fake("DEVICES=2")) {
        let devices = devices().unwrap();
        let signal = devices[0].queue(&QueueOptions::default()).unwrap().signal(false).unwrap();
        // SAFETY: Only this thread uses the fake, and the signal is live.
        let first = unsafe {
            symbol::<*mut i32>("fake_query_status").write(700);
            devices[0].reached(signal)
        };
        for error in [first.unwrap_err(), devices[1].allocate(1).unwrap_err()] {
            assert!(matches!(&error, DeviceError::Lost(why) if why.contains("ILLEGAL_ADDRESS")));
        }
        assert_eq!(variable::<usize>("fake_synchronized"), 2);
    }
}
