//! Compiles the kernels. Without `rust-src` the workspace still builds, and the tests fail.

fn main() {
    atmi_build::Build::new()
        .rust("src/forms.rs")
        .rust_dependency("glam")
        .optional()
        .rust("src/debugging.rs")
        .optional()
        .rust("src/splitting.rs")
        .optional()
        .file("src/splitting.cu")
        .for_both_vendors()
        .optional()
        .clang_alone()
        .architectures(["sm_70", "gfx942", "gfx1100"])
        .embed();
}
