//! Compiles the kernels. Without the compilers the workspace still builds, and the tests fail.

use std::{env, path::Path, process::Command};

fn main() {
    build_cuda_stand_in();
    atmi_build::Build::new()
        .file("../kernels/conformance.cu")
        .for_both_vendors()
        .optional()
        .file("../kernels/future.ptx")
        .file("src/kernels/foreign.cu")
        .for_both_vendors()
        .optional()
        .rust("src/kernels/bodies.rs")
        .optional()
        .clang_alone()
        .architectures(["sm_70", "gfx942"])
        .embed();
}

fn build_cuda_stand_in() {
    let fake = "../../atmi-device/tests/fake_cuda/libcuda.c";
    let sources = ["src/kernels/models.c", "../libraries/stand_in.c", fake];
    sources.iter().for_each(|source| println!("cargo::rerun-if-changed={source}"));
    let library = Path::new(&env::var_os("OUT_DIR").unwrap()).join("libcuda.so");
    let flags = "-O1 -shared -fPIC -DDEVICES=1 -Wl,-soname,libcuda.so.1,-z,muldefs -o".split(' ');
    assert!(Command::new("cc").args(flags).arg(library).args(sources).status().unwrap().success());
}
