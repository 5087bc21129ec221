//! Embeds the kernels of the GPU graphs and the grids, and the very image that the `heat` example runs.

fn main() {
    atmi_build::Build::new()
        .file("kernels/graphs.cu")
        .or_prebuilt("kernels/prebuilt")
        .file("../examples/kernels/prebuilt/heat.cu.sm_70.ptx")
        .rust("src/grid/kernels.rs")
        .optional()
        .rust("src/gpu/bodies.rs")
        .optional()
        .clang_alone()
        .embed();
}
