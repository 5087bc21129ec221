//! Embeds the tests' kernels, and builds the stand-in for NVIDIA's driver.

mod stand_in;

fn main() {
    let mut build = atmi_build::Build::new();
    build.file("kernels/libraries.cu").or_prebuilt("kernels/prebuilt").clang_alone().embed();
    stand_in::build("kernels/models.c");
}
