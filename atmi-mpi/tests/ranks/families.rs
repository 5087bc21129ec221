//! Families on a cluster, whose ranks each learn something else about placement.

use crate::job::Job;
use atmi::family::{Device, Family, Instance, Launched, Sample, Sampled};
use atmi::{Buffer, Result, Runtime};
use atmi_mpi::{Cluster, Layout};
use std::time::Duration;

#[atmi::kernel(cpu, template)]
fn raise(y: &mut [u64]) {
    y[0] += 1;
}

struct Count;

impl Family for Count {
    const NAME: &'static str = "Count";
    type Arguments<'a> = &'a Buffer<u64>;
    type Shape = ();
    type Cut = ();

    fn shape(_: &Self::Arguments<'_>) {}

    fn cuts() -> Vec<()> {
        vec![()]
    }

    fn fits(_: (), _: &Device<'_>) -> bool {
        true
    }

    fn instance(_: (), y: &Self::Arguments<'_>, instance: Instance<'_>) -> Result<Launched> {
        instance.launch(raise::task(y))
    }

    fn sample(_: (), _: Sample<'_, Self>) -> Result<Sampled> {
        unreachable!("a cluster does not tune")
    }
}

#[test]
fn a_loop_may_settle_on_the_cpu_of_one_rank_alone() {
    Job::of(2).run(|| {
        let runtime = Runtime::builder().workers(1).simulated_gpus(1, 1 << 20);
        let rt = Cluster::builder().runtime(runtime).build()?;
        rt.simulated_gpu(0).unwrap().delay(Duration::from_millis(5));
        let y = rt.distributed::<u64>(1, &Layout::on(0))?;
        for _ in 0..10 {
            (0..50).try_for_each(|_| Count::call(&y).launch(&rt).map(drop))?;
            rt.wait_all()?;
        }
        assert_eq!(*y.read()?, [500]);
        Ok(())
    });
}
