//! Builds the stand-in for NVIDIA's driver, for the build script of a package in `tests`.

use std::{env, path::PathBuf, process::Command};

/// Writes `libcuda.so` and `libcuda.so.1` in `OUT_DIR`, with the kernels that `models` has.
pub fn build(models: &str) {
    // What the first files lack comes from the last.
    let fake = "../../atmi-device/tests/fake_cuda/libcuda.c";
    let sources = [models, "../libraries/stand_in.c", fake];
    sources.iter().for_each(|source| println!("cargo::rerun-if-changed={source}"));
    let library = PathBuf::from(env::var_os("OUT_DIR").unwrap()).join("libcuda.so");
    let flags = "-O1 -shared -fPIC -DDEVICES=1 -Wl,-soname,libcuda.so.1,-z,muldefs -o".split(' ');
    assert!(Command::new("cc").args(flags).arg(&library).args(sources).status().unwrap().success());
    _ = std::os::unix::fs::symlink("libcuda.so", library.with_extension("so.1"));
}
