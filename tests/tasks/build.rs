//! Embeds the GPU code that lets the tests' kernels leave the CPU.

fn main() {
    let mut build = atmi_build::Build::new();
    build.file("kernels/tasks.cu").or_prebuilt("kernels/prebuilt");
    build.file("kernels/tiles.cu").or_prebuilt("kernels/prebuilt").clang_alone().embed();
}
