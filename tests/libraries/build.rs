//! Embeds the tests' kernels, and builds the stand-in for NVIDIA's driver.

use std::{env, path::Path, process::Command};

fn main() {
    let mut build = atmi_build::Build::new();
    build.file("kernels/libraries.cu").or_prebuilt("kernels/prebuilt").clang_alone().embed();

    // What the first file lacks comes from the last.
    let sources = ["stand_in.c", "kernels/models.c", "../../atmi-device/tests/fake_cuda/libcuda.c"];
    let folder = Path::new(&env::var_os("OUT_DIR").unwrap()).to_owned();
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-DDEVICES=1", "-Wl,-soname,libcuda.so.1,-z,muldefs"]);
    assert!(cc.args(sources).arg("-o").arg(folder.join("libcuda.so")).status().unwrap().success());
    _ = std::os::unix::fs::symlink("libcuda.so", folder.join("libcuda.so.1"));
    sources.iter().for_each(|source| println!("cargo::rerun-if-changed={source}"));
}
