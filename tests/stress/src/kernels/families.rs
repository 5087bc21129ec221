//! Families: one to tune, and one that packs its input.

use super::{derived, step};
use atmi::family::{Device, Family, Instance, Launched, Sample, Sampled, Source};
use atmi::{Buffer, Result};

const STEP: &str = r#"extern "C" __global__ void step(U64 tag, U64 *y, unsigned n) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = (y[i] ^ y[i] >> 29) * 0xbf58476d1ce4e5b9ull + tag + 1;
}"#;

/// [`step()`] in several ways.
pub struct Steps;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cut {
    Cpu,
    Gpu {
        group: usize,
    },
    Compiled,
    /// The tuner must reject it.
    Wrong,
}

impl Cut {
    pub fn is_right(self) -> bool {
        self != Cut::Wrong
    }
}

impl Family for Steps {
    const NAME: &'static str = "Steps";
    type Arguments<'a> = (u64, &'a Buffer<u64>);
    type Shape = usize;
    type Cut = Cut;

    fn shape((_, y): &Self::Arguments<'_>) -> usize {
        y.len()
    }

    fn class(len: usize) -> usize {
        len.next_power_of_two()
    }

    fn cuts() -> Vec<Cut> {
        vec![Cut::Cpu, Cut::Gpu { group: 128 }, Cut::Wrong, Cut::Gpu { group: 32 }, Cut::Compiled]
    }

    fn fits(cut: Cut, device: &Device<'_>) -> bool {
        cut == Cut::Wrong || (cut == Cut::Cpu) == device.gpu.is_none()
    }

    fn source(cut: Cut, _: usize) -> Option<Source> {
        // SAFETY: it has the parameters of `step`, and stays within `y`.
        let source = || unsafe { Source::new(STEP, "step") }.define("U64", "unsigned long long");
        (cut == Cut::Compiled).then(source)
    }

    fn instance(cut: Cut, &(tag, y): &Self::Arguments<'_>, it: Instance<'_>) -> Result<Launched> {
        match cut {
            Cut::Gpu { group } => it.launch(step::task(tag, y).group(group)),
            Cut::Wrong => it.launch(step::task(!tag, y)),
            Cut::Cpu | Cut::Compiled => it.launch(step::task(tag, y)),
        }
    }

    fn sample(len: usize, mut sample: Sample<'_, Self>) -> Result<Sampled> {
        let y = sample.output(len, |index| index as u64)?;
        sample.run((1, &y))
    }
}

/// [`derived()`], from a copy of its input that is kept until that is written.
pub struct Packed;

impl Family for Packed {
    const NAME: &'static str = "Packed";
    type Arguments<'a> = (u64, &'a Buffer<u64>, &'a Buffer<u64>);
    type Shape = ();
    type Cut = ();

    fn shape(_: &Self::Arguments<'_>) {}

    fn cuts() -> Vec<()> {
        vec![()]
    }

    fn fits((): (), _: &Device<'_>) -> bool {
        true
    }

    fn instance((): (), &(tag, x, y): &Self::Arguments<'_>, it: Instance<'_>) -> Result<Launched> {
        let packed = it.packed(x, (), |it| {
            let copy = it.runtime().zeroed(x.len())?;
            let made = it.launch(copy.copy_from(x))?;
            Ok((copy, made))
        })?;
        it.launch(derived::task(tag, &packed, y))
    }

    fn sample((): (), mut sample: Sample<'_, Self>) -> Result<Sampled> {
        let (x, y) = (sample.input(16, |index| index as u64)?, sample.output(16, |_| 0)?);
        sample.run((1, &x, &y))
    }
}
