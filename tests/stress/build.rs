//! Compiles the kernels. Without the compilers the workspace still builds, and the tests fail.

#[path = "../libraries/stand_in.rs"]
mod stand_in;

fn main() {
    stand_in::build("src/kernels/models.c");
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
