//! A family whose GPU code comes from NVRTC alone. It is here for the stand-in of the driver.

use atmi::family::{
    Device, Family, Instance, Launched, Outcome, Sample, Sampled, Source, Tiling, Tuning,
};
use atmi::{Buffer, ErrorKind, Place, Result, Runtime};
use std::path::PathBuf;
use std::sync::OnceLock;

/// Where scripts/test installs it.
pub const NVRTC: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../target/tools/nvrtc/lib/libnvrtc.so.13");

const TEMPLATE: &str = r#"
    static_assert(STEP < 9, "too long a step");
    __global__ void count(unsigned *y, unsigned n) {
        unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n) y[i] += STEP;
    }"#;

/// The steps whose sources read the header.
const INCLUDING: u32 = 3;
const PRE_INCLUDING: u32 = 4;
static HEADER: OnceLock<PathBuf> = OnceLock::new();

#[atmi::kernel(cpu, template)]
fn count(#[each] y: &mut u32, #[len(y)] _n: u32) {
    *y += 1;
}

/// A cut is the step, and only 1 is right. Zero is for the CPU.
struct Count;

impl Family for Count {
    const NAME: &'static str = "Count";
    type Arguments<'a> = &'a Buffer<u32>;
    type Shape = usize;
    type Cut = u32;

    fn shape(y: &&Buffer<u32>) -> usize {
        y.len()
    }

    fn cuts() -> Vec<u32> {
        vec![0, 9, 2, 1]
    }

    fn fits(step: u32, device: &Device<'_>) -> bool {
        (step == 0) == device.gpu.is_none()
    }

    fn source(step: u32, _: usize) -> Option<Source> {
        let header = || HEADER.get().unwrap().display();
        let prelude = (step == INCLUDING).then(|| format!("# include \"{}\"", header()));
        // SAFETY: it has the parameters of `count`, and stays within `y`.
        let mut source = unsafe { Source::new(prelude.unwrap_or_default() + TEMPLATE, "count") };
        if step == PRE_INCLUDING {
            source = source.option(format!("--pre-include={}", header()));
        }
        (step > 0).then(|| source.define("STEP", step).option("--use_fast_math"))
    }

    fn reference(_: usize) -> Option<u32> {
        Some(0)
    }

    fn instance(_: u32, y: &&Buffer<u32>, instance: Instance<'_>) -> Result<Launched> {
        instance.launch(count::task(y).tiled(Tiling::new(y.len(), 64, 64)))
    }

    fn sample(len: usize, mut sample: Sample<'_, Self>) -> Result<Sampled> {
        let y = sample.output(len, |i| i as u32)?;
        sample.run(&y)
    }
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn errors_on_nvidia() -> Result<()> {
    let rt = Runtime::builder().tuning(Tuning::Off).build()?;
    let y = rt.zeroed(64)?;
    let error = Count::call(&y).on(Place::Gpu(0)).pin(9).launch(&rt).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Device);
    assert!(
        error.to_string().contains("source.cu(2)") && error.to_string().contains("too long a step"),
        "{error}"
    );
    assert_eq!(Count::call(&y).on(Place::Gpu(0)).choices(&rt)?[0].cut, 2);
    Ok(())
}

#[test]
fn a_source_that_does_not_compile_is_reported_and_passed_over() {
    let reported =
        crate::stand_in::run("templates::errors_on_nvidia", &[("ATMI_NVRTC_LIBRARY", NVRTC)]);
    assert!(reported.contains("`Count` uses another instance, because NVRTC"), "{reported}");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn headers_on_nvidia() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let header = HEADER.get_or_init(|| folder.path().join("step.h"));
    let compile = |text: &str, step| {
        std::fs::write(header, text).unwrap();
        let rt = Runtime::builder().tuning(Tuning::Cached).cache_folder(folder.path()).build()?;
        Count::call(&rt.zeroed(64)?).on(Place::Gpu(0)).pin(step).choices(&rt)
    };
    for step in [INCLUDING, PRE_INCLUDING] {
        compile("", step)?;
        let error = compile("#error the header has changed\n", step).unwrap_err();
        assert!(error.to_string().contains("the header has changed"), "{error}");
    }
    Ok(())
}

#[test]
fn a_changed_header_is_not_hidden_by_the_cache() {
    crate::stand_in::run("templates::headers_on_nvidia", &[("ATMI_NVRTC_LIBRARY", NVRTC)]);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn tuning_on_nvidia() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let rt = Runtime::builder().tuning(Tuning::Cached).cache_folder(folder.path()).build()?;
    let y = rt.zeroed(640)?;
    let outcome = |outcome| match outcome {
        Outcome::Rejected(error) => Some(error.kind()),
        _ => None,
    };
    let candidates = Count::call(&y).on(Place::Gpu(0)).tune(&rt)?.into_iter();
    let outcomes = Vec::from_iter(candidates.map(|it| (it.cut, outcome(it.outcome))));
    assert_eq!(outcomes, [(1, None), (9, Some(ErrorKind::Device)), (2, Some(ErrorKind::Mismatch))]);
    Count::call(&y).on(Place::Gpu(0)).launch(&rt)?;
    assert_eq!(*y.read()?, [1; 640]);
    Ok(())
}
