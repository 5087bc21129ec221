//! The programs that share a runtime, and the search for leaks after them.

use crate::kernels::{Steps, lent_scratch};
use crate::model::Harm;
use crate::program::{Program, Unseen};
use crate::setup::{Devices, Focus, Setup, simulated};
use crate::supervisor::{begin, count};
use crate::{Options, driver};
use atmi::{Reason, Runtime, family::Family};
use fastrand::Rng;
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{alloc::System, fs, io, thread};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

/// What a process may keep, however many batches it runs. Simulated GPUs hold on to 4 MiB of freed
/// pinned memory, to catch late readers.
const KEPT_BYTES: usize = (4 << 20) + (256 << 10);

/// Runs those programs of a batch whose seeds are in the range.
pub fn run(number: u64, options: &Options) {
    // What a thread remembers, such as a family's choices, then goes with it.
    thread::scope(|scope| scope.spawn(|| run_programs(number, options)).join()).unwrap();
    eventually(|| Some(runtime_threads()).filter(|it| !it.is_empty()).map(|it| format!("{it:?}")));
    assert_eq!((driver::imports(), lent_scratch()), (0, 0), "leaked: imports, scratch buffers");
    // Each stand-in stays in memory.
    if options.devices != Devices::StandIn {
        let stats = ALLOCATOR.stats();
        let bytes = stats.bytes_allocated - stats.bytes_deallocated;
        assert!(bytes < KEPT_BYTES, "leaked: {bytes} bytes of the host");
    }
}

/// A stand-in looks for leaks of its own when this drops it.
fn run_programs(number: u64, options: &Options) {
    let Options { devices, ref seeds, focus, batch: size, .. } = *options;
    let skipped = if focus == Some(Focus::Endings) { size - 2 } else { 0 };
    let seeds = seeds.start.max(number * size + skipped)..seeds.end.min((number + 1) * size);
    begin(&seeds);
    let (setup, rt) = Setup::new(number, devices, focus);
    let (setup, unseen) = (Arc::new(setup), Mutex::new(Unseen::default()));
    let launch = |rt: &Runtime, seed: u64, loses, drops_runtime| {
        count("programs", 1);
        setup.rest_before(seed % size);
        Program::launch(rt, &setup, Harm { loses, starves: setup.starves }, drops_runtime, seed)
    };

    // Only the last program may ruin the runtime, and it has that to itself.
    let (last, next) = (number * size + size - 1, AtomicU64::new(seeds.start));
    let tenant = || {
        while let seed = next.fetch_add(1, Relaxed)
            && seed < seeds.end.min(last)
        {
            launch(&rt, seed, false, false).check(Some(&rt), &unseen);
            simulated(&rt).for_each(|gpu| gpu.fail_allocations(0));
        }
    };
    thread::scope(|scope| {
        let others = Vec::from_iter((1..setup.tenants).map(|_| scope.spawn(tenant)));
        tenant();
        // Unlike the scope's end, this waits until their thread-local values have been dropped.
        others.into_iter().for_each(|other| other.join().unwrap());
    });
    let (mut rt, mut random) = (Some(rt), Rng::with_seed(number));
    if seeds.contains(&last) {
        let (loses, drops) = (!devices.are_cuda() && random.u8(..4) > 0, random.u8(..3) == 0);
        let launched = launch(rt.as_ref().unwrap(), last, loses, drops);
        if drops {
            rt.take().inspect(|rt| count_work(rt, &setup));
        }
        launched.check(rt.as_ref(), &unseen);
    }
    unseen.into_inner().unwrap().check();
    if let Some(rt) = rt {
        count_work(&rt, &setup);
        check_device_memory(&rt);
    }
}

/// Shows that the programs reach the paths that they are meant to.
fn count_work(rt: &Runtime, setup: &Setup) {
    let counts = rt.counts();
    count("tasks on the CPU", counts.cpu);
    count("tasks on GPUs", counts.gpus.iter().sum());
    count("tasks in simulated graphs", simulated(rt).map(|gpu| gpu.counters().replayed).sum());
    if let Some(trace) = rt.trace() {
        let splits = trace.placements().into_iter().filter(|it| it.reason == Reason::Split);
        count("traced splits", splits.count() as u64);
        trace.write_timeline(io::sink()).and(trace.write_dot(io::sink())).unwrap();
    }
    if setup.tunes() {
        let choices = Steps::call((0, &rt.buffer(vec![0; setup.len()]))).choices(rt);
        count("tuned choices", choices.iter().flatten().filter(|it| it.is_tuned).count() as u64);
    }
}

fn check_device_memory(rt: &Runtime) {
    eventually(|| {
        rt.trim();
        let memory = rt.gpu_memory();
        assert!(memory.iter().all(|gpu| gpu.peak <= gpu.limit), "{memory:?}");
        let in_use = simulated(rt).map(|gpu| gpu.counters().in_use).sum::<u64>();
        let is_free = in_use == 0 && memory.iter().all(|gpu| gpu.reserved == 0);
        (!is_free).then(|| format!("{memory:?}, {in_use} bytes of simulated GPUs"))
    });
}

/// The runtime names all its threads. The others are those of a driver, a sanitizer or a debugger.
fn runtime_threads() -> Vec<String> {
    let threads = fs::read_dir("/proc/self/task").unwrap().flatten();
    let names = threads.filter_map(|thread| fs::read_to_string(thread.path().join("comm")).ok());
    names.filter(|name| name.starts_with("atmi")).collect()
}

/// Other threads may take a moment to let go.
fn eventually(leak: impl Fn() -> Option<String>) {
    let start = Instant::now();
    while let Some(leak) = leak() {
        assert!(start.elapsed() < Duration::from_secs(10), "leaked: {leak}");
        thread::sleep(Duration::from_micros(200));
    }
}
