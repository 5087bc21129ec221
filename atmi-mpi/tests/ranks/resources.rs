//! What a rank takes of its machine.

use crate::job::{Job, universe};
use atmi::{BackEnd, Order, Place, Result, Runtime};
use atmi_mpi::{Cluster, Layout};
use hsa_stand_in::{Machine, StandIn};
use mpi::traits::*;
use std::time::Duration;

const MIB: usize = 1 << 20;

/// A line of this process's status.
fn bytes(name: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    value.trim_end_matches("kB").trim().parse::<usize>().unwrap() << 10
}

#[atmi::kernel(cpu)]
fn count_pages(x: &[u8], count: &mut u64) {
    *count += x.iter().step_by(4096).map(|&x| u64::from(x)).sum::<u64>();
}

#[test]
fn a_rank_holds_what_it_uses_and_a_bounded_cache() {
    Job::of(2).run(|| {
        let rt = Cluster::builder().cache_limit(8 * MIB).build()?;
        let before = bytes("VmHWM:");
        // A tebibyte, of which nobody uses much.
        let tiles =
            rt.distributed_tiles::<u8, _>([MIB; 2], [1 << 13; 2], Order::RowMajor, |i, _| i % 2)?;
        tiles[(0, 5)].view(..1, ..).fill(1).launch(&rt)?;
        let x = rt.distributed::<u8>(128 * MIB, &Layout::on(0))?;
        let count = rt.distributed::<u64>(1, &Layout::on(1))?;
        x.fill(1).launch(&rt)?;
        let held = x.slice(..1).read()?;
        // Parts that share pages with their neighbours, twice over.
        for _ in 0..2 {
            for start in (0..128 * MIB).step_by(MIB / 4) {
                count_pages::launch(
                    &rt,
                    &x.slice(start + 100..(start + MIB / 4 + 100).min(x.len())),
                    &count,
                )?;
            }
            rt.wait_all()?;
        }
        drop(held);
        assert_eq!(*count.read()?, [2 * 128 * 256]);
        let grown = bytes("VmHWM:") - before;
        assert!(rt.rank() == 0 || grown < 40 * MIB, "rank 1 has grown by {grown} bytes");

        let before = bytes("VmRSS:");
        drop(x);
        rt.wait_all()?;
        assert!(before - bytes("VmRSS:") > [120 * MIB, 4 * MIB][rt.rank()], "dropping frees it");
        Ok(())
    });
}

#[atmi::kernel(cpu)]
fn usable_cores() -> usize {
    atmi::join_width()
}

#[test]
fn ranks_on_one_machine_share_out_its_cores() {
    Job::of(2).run(|| {
        let (universe, whole) = (universe(), Runtime::new()?);
        let (rt, mut threads) = (Cluster::new()?, [0; 2]);
        universe.world().all_gather_into(&(rt.workers() + 1), &mut threads[..]);
        let cores = whole.workers() + 1;
        assert!(threads.iter().all(|&it| it == (cores / 2).max(2) || it == cores.div_ceil(2)));
        assert!(usable_cores::launch(&rt)?.wait()? <= threads[rt.rank()]);
        Ok(())
    });
}

/// Clock ticks, which are hundredths of a second.
fn cpu_time() -> u64 {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    let fields = stat.rsplit(')').next().unwrap().split_whitespace();
    fields.skip(11).take(2).map(|field| field.parse::<u64>().unwrap()).sum()
}

#[atmi::kernel(cpu)]
fn sleep(time: Duration, y: &mut u64) {
    std::thread::sleep(time);
    *y = 1;
}

#[test]
fn a_rank_that_waits_does_not_spin() {
    Job::of(2).run(|| {
        let rt = Cluster::new()?;
        let y = rt.distributed::<u64>(1, &Layout::on(0))?;
        let before = cpu_time();
        sleep::launch(&rt, Duration::from_secs(1), &y)?;
        assert_eq!(*y.read()?, [1]);
        let spent = cpu_time() - before;
        assert!(spent < 25, "a wait of a second took {spent}% of a core");
        Ok(())
    });
}

fn pass_around_on_gpus(rt: &Cluster) -> Result<()> {
    let x = rt.distributed::<u32>(2 * MIB, &Layout::blocks())?;
    let halves = Vec::from_iter(x.chunks(MIB));
    for round in 0..20 {
        let (from, to) = (&halves[round % 2], &halves[1 - round % 2]);
        from.slice(round << 15..).fill(round as u32 + 1).on(Place::Gpu(0)).launch(rt)?;
        to.copy_from(from).on(Place::Gpu(0)).launch(rt)?;
    }
    let expected = (0..2 * MIB).map(|index| ((index % MIB) >> 15).min(19) as u32 + 1);
    assert!(x.read()?.iter().copied().eq(expected));
    rt.wait_all()?;
    assert_eq!(rt.counts().gpus, [20]);
    Ok(())
}

#[test]
fn ranks_split_the_gpus_or_else_the_memory_of_one() {
    Job::of(2).run(|| {
        let universe = universe();
        for count in [1, 2, 5] {
            let amd = StandIn::new(Machine { gpus: vec!["gfx942"; count], ..Machine::default() });
            let runtime = || Runtime::builder().back_ends(&[BackEnd::Hsa]).hsa_library(amd.path());
            let all = Vec::from_iter(runtime().build()?.gpus().iter().map(|gpu| gpu.pci_address));
            let rt = Cluster::builder().runtime(runtime()).build_on(&universe.world())?;
            let own = match (count, rt.rank()) {
                (1, _) => &all[..],
                (_, 0) => &all[..count / 2],
                _ => &all[count / 2..],
            };
            assert_eq!(Vec::from_iter(rt.gpus().iter().map(|gpu| gpu.pci_address)), own);
            assert_eq!(rt.gpu_memory()[0].limit, if count == 1 { 448 * MIB } else { 1024 * MIB });
            if count == 1 {
                pass_around_on_gpus(&rt)?;
            }
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn two_ranks_on_real_gpus() {
    Job::of(2).env("ATMI_DEVICES", "nvidia").run(|| pass_around_on_gpus(&Cluster::new()?));
}
