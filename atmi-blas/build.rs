//! Embeds the kernels of `gemm` and `gemv`. Their images are checked in, so no GPU compiler is
//! needed. After changing one, run `ATMI_UPDATE_PREBUILT=1 cargo check`, with clang and nvcc.

#[cfg(not(feature = "images"))]
fn main() {}

#[cfg(feature = "images")]
fn main() {
    let source = "kernels/products.cu";
    let mut portable = atmi_build::Build::new();
    portable.file(source).for_both_vendors().or_prebuilt("kernels/prebuilt").clang_alone().embed();
    // Other NVIDIA GPUs get PTX, which takes their driver a few seconds to compile, once.
    if std::env::var_os("ATMI_ARCHITECTURES").is_none() {
        let mut hopper = atmi_build::Build::new();
        hopper.file(source).or_prebuilt("kernels/prebuilt/nvcc").architectures(["sm_90a"]).embed();
    }
}
