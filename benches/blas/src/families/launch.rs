//! What choosing a tuned instance adds to a launch.

use crate::options::Options;
use crate::report::{Figures, timed};
use anyhow::{Result, ensure};
use atmi::family::{Device, Family, Instance, Launched, Sample, Sampled};
use atmi::{Buffer, Place, Runtime, Task};

const LAUNCHES: usize = 2_000;
/// The launches take turns among so many shapes.
const SHAPES: usize = 16;

#[atmi::kernel(cpu, cuda = nothing)]
fn count(_cut: u32, cells: &mut [u64]) {
    cells[0] += 1;
}

fn nothing(_: &mut atmi::cuda::Queue<'_>, _: u32, _: atmi::cuda::DeviceSliceMut<'_, u64>) {}

/// Has 32 cuts, which are all alike.
struct Count;

impl Family for Count {
    const NAME: &'static str = "Count";
    type Arguments<'a> = &'a Buffer<u64>;
    type Shape = usize;
    type Cut = u32;

    fn shape(cells: &&Buffer<u64>) -> usize {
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

    fn instance(cut: u32, cells: &&Buffer<u64>, instance: Instance<'_>) -> atmi::Result<Launched> {
        instance.launch(count::task(cut, cells))
    }

    fn sample(len: usize, mut sample: Sample<'_, Self>) -> atmi::Result<Sampled> {
        let cells = sample.output(len, |_| 0)?;
        sample.run(&cells)
    }
}

/// The launcher's nanoseconds for each launch, while a guard keeps the tasks from starting.
fn time(
    rt: &Runtime,
    cells: &[Buffer<u64>],
    launch: impl Fn(&Buffer<u64>) -> atmi::Result<Task<()>>,
) -> Result<f64> {
    let guard = cells[SHAPES - 1].write()?;
    let time =
        timed(|| cells.iter().cycle().take(LAUNCHES).try_for_each(|it| Ok(launch(it).map(drop)?)))?;
    drop(guard);
    rt.wait_all()?;
    Ok(time.as_nanos() as f64 / LAUNCHES as f64)
}

/// Launches a kernel by itself and as a family's instance, in turn, at each place.
pub fn choosing(options: &Options) -> Result<()> {
    let (rt, rounds) = (options.runtime()?, options.number("reps", 15, 1..=1000)?);
    let on_gpus = [Place::Gpu(0), Place::Any].into_iter().filter(|_| !rt.gpus().is_empty());
    println!("place\tkernel in ns\tfamily in ns\tadded");
    for place in [Place::Cpu].into_iter().chain(on_gpus) {
        let whole = rt.zeroed(SHAPES)?;
        let cells = Vec::from_iter((1..=SHAPES).map(|len| whole.slice(..len)));
        Count::call(&whole).on(place).tune(&rt)?;
        ensure!(
            Count::call(&cells[0]).on(place).choices(&rt)?.iter().all(|choice| choice.is_tuned)
        );
        let (mut plain, mut chosen) = (Vec::new(), Vec::new());
        for _ in 0..rounds {
            plain.push(time(&rt, &cells, |cells| count::task(0, cells).on(place).launch(&rt))?);
            chosen.push(time(&rt, &cells, |cells| Count::call(cells).on(place).launch(&rt))?);
        }
        ensure!(place != Place::Cpu || whole.read()?[0] == (2 * rounds * LAUNCHES) as u64);
        let [plain, chosen] = [plain, chosen].map(|times| Figures::new(times).median());
        println!("{place}\t{plain:.0}\t{chosen:.0}\t{:.0}", chosen - plain);
    }
    Ok(())
}
