//! What choosing a tuned instance adds to a launch.

use crate::options::Options;
use crate::report::{Figures, timed};
use anyhow::{Result, ensure};
use atmi::cuda::{DeviceSlice, DeviceSliceMut, Queue};
use atmi::family::{Device, Family, Instance, Launched, Sample, Sampled};
use atmi::{Buffer, Place, Runtime, Task};
use std::sync::mpsc::{Receiver, Sender, channel};

const LAUNCHES: usize = 2_000;
/// The launches take turns among so many shapes.
const SHAPES: usize = 16;

#[atmi::kernel(cpu, cuda = nothing)]
fn count(_cut: u32, _gate: &[u8], cells: &mut [u64]) {
    cells[0] += 1;
}

fn nothing(_: &mut Queue<'_>, _: u32, _: DeviceSlice<'_, u8>, _: DeviceSliceMut<'_, u64>) {}

/// Has 32 cuts, which are all alike.
struct Count;

impl Family for Count {
    const NAME: &'static str = "Count";
    type Arguments<'a> = (&'a Buffer<u8>, &'a Buffer<u64>);
    type Shape = usize;
    type Cut = u32;

    fn shape((_, cells): &Self::Arguments<'_>) -> usize {
        cells.len()
    }

    fn class(_: usize) -> usize {
        1
    }

    fn cuts() -> Vec<u32> {
        (0..32).collect()
    }

    fn fits(_: u32, _: &Device<'_>) -> bool {
        true
    }

    fn instance(
        cut: u32,
        &(gate, cells): &Self::Arguments<'_>,
        instance: Instance<'_>,
    ) -> atmi::Result<Launched> {
        instance.launch(count::task(cut, gate, cells))
    }

    fn sample(len: usize, mut sample: Sample<'_, Self>) -> atmi::Result<Sampled> {
        let (gate, cells) = (sample.input(1, |_| 0)?, sample.output(len, |_| 0)?);
        sample.run((&gate, &cells))
    }
}

/// Keeps the one worker from following the launcher, until the sender is dropped.
#[atmi::kernel(cpu)]
fn hold(started: Sender<()>, end: Receiver<()>, _gate: &mut [u8]) {
    drop(started);
    _ = end.recv();
}

/// The launcher's nanoseconds for each launch, while the tasks wait behind a gate.
fn time(
    rt: &Runtime,
    (gate, cells): (&Buffer<u8>, &[Buffer<u64>]),
    launch: impl Fn(&Buffer<u64>) -> atmi::Result<Task<()>>,
) -> Result<f64> {
    let ((started, start), (open, end)) = (channel(), channel());
    hold::launch(rt, started, end, gate)?;
    _ = start.recv();
    let time =
        timed(|| cells.iter().cycle().take(LAUNCHES).try_for_each(|it| Ok(launch(it).map(drop)?)))?;
    drop(open);
    rt.wait_all()?;
    Ok(time.as_nanos() as f64 / LAUNCHES as f64)
}

/// Launches a kernel by itself and as a family's instance, in turn, at each place.
pub fn choosing(options: &Options) -> Result<()> {
    let (rt, rounds) =
        (Runtime::builder().workers(1).build()?, options.number("reps", 15, 1..=1000)?);
    let on_gpus = [Place::Gpu(0), Place::Any].into_iter().filter(|_| !rt.gpus().is_empty());
    println!("place\tkernel in ns\tfamily in ns\tadded");
    for place in [Place::Cpu].into_iter().chain(on_gpus) {
        let cells = Vec::from_iter((1..=SHAPES).map(|len| rt.buffer(vec![0; len])));
        let gate = &rt.zeroed(1)?;
        Count::call((gate, &cells[0])).on(place).tune(&rt)?;
        ensure!(
            Count::call((gate, &cells[1])).on(place).choices(&rt)?.iter().all(|it| it.is_tuned)
        );
        let (mut plain, mut chosen, data) = (Vec::new(), Vec::new(), (gate, &cells[..]));
        for _ in 0..rounds {
            plain.push(time(&rt, data, |cells| count::task(0, gate, cells).on(place).launch(&rt))?);
            chosen.push(time(&rt, data, |cells| Count::call((gate, cells)).on(place).launch(&rt))?);
        }
        ensure!(
            place != Place::Cpu || cells[0].read()?[0] == (2 * rounds * LAUNCHES / SHAPES) as u64
        );
        let [plain, chosen] = [plain, chosen].map(|times| Figures::new(times).median());
        println!("{place}\t{plain:.0}\t{chosen:.0}\t{:.0}", chosen - plain);
    }
    Ok(())
}
