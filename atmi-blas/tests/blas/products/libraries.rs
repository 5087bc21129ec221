//! The instances that need cuBLAS or NVRTC, on a stand-in for the driver. NVRTC is the real one.

use super::case::cases;
use crate::stand_in;
use crate::templates::NVRTC;
use atmi::family::Tuning;
use atmi::{BackEnd, ErrorKind, Order, Place, Result, Runtime};
use atmi_blas::{Cut, Tile, Tiled, gemm};

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn cublas_on_nvidia() -> Result<()> {
    let rt = super::untuned().back_ends(&[BackEnd::Cuda]).build()?;
    let mut ran = 0;
    for case in cases(9, 60) {
        let only_cublas = |cut| cut == Some(Cut::Cublas);
        ran +=
            usize::from(case.check::<f64>(&rt, Place::Gpu(0), only_cublas)?.contains(&Cut::Cublas));
    }
    assert!(ran > 20);
    Ok(())
}

#[test]
fn cublas_is_an_instance() {
    stand_in::run("products::libraries::cublas_on_nvidia", &[]);
}

/// Reports whether an instance with a source can be loaded, and what an untuned launch would take.
#[test]
#[ignore = "needs an NVIDIA GPU"]
fn loading_on_nvidia() -> Result<()> {
    let folder = std::env::var_os("CODE_FOLDER").unwrap_or(env!("CARGO_TARGET_TMPDIR").into());
    let rt = Runtime::builder().tuning(Tuning::Cached).cache_folder(folder).build()?;
    let matrix = || rt.zeroed::<f64>(1 << 20)?.matrix(1024, 1024, Order::ColumnMajor);
    let (a, c) = (matrix()?, matrix()?);
    let product = || gemm::task(1.0, &a, &a, 0.0, &c).on(Place::Gpu(0));
    let tile = Tile { block: [16, 8, 2], thread: [2, 2], resident: 1 };
    let cut = Cut::Tiled(Tiled { tile, fill: 0, packs: false, is_built_in: false });
    match product().pin(cut).choices(&rt) {
        Ok(choices) => eprintln!("loaded {:?}", choices[0].cut),
        Err(error) if error.kind() == ErrorKind::Device => eprintln!("{error}"),
        Err(error) => return Err(error),
    }
    eprintln!("the default is {:?}", product().choices(&rt)?[0].cut);
    Ok(())
}

#[test]
fn what_nvrtc_compiles_is_kept_for_later_processes() {
    let folder = tempfile::tempdir().unwrap();
    let run = |nvrtc, cublas: &[_]| {
        let variables =
            [("CODE_FOLDER", folder.path().to_str().unwrap()), ("ATMI_NVRTC_LIBRARY", nvrtc)];
        stand_in::run("products::libraries::loading_on_nvidia", &[&variables, cublas].concat())
    };
    let text = run("none", &[("ATMI_CUBLAS_LIBRARY", "none")]);
    assert!(
        text.contains("NVRTC is missing") && text.contains("the default is built-in"),
        "{text}"
    );
    for nvrtc in [NVRTC, "none"] {
        let text = run(nvrtc, &[]);
        assert!(text.contains("loaded 16x8x2") && text.contains("the default is cuBLAS"), "{text}");
    }

    let file = folder.path().join("v1/code").read_dir().unwrap().next().unwrap().unwrap().path();
    let mut bytes = std::fs::read(&file).unwrap();
    bytes[1000] ^= 1;
    std::fs::write(file, bytes).unwrap();
    assert!(run("none", &[]).contains("NVRTC is missing"));
}
