//! Embeds the very images that the examples run on NVIDIA GPUs, and the kernels of `many_gpus`.

fn main() {
    let mut build = atmi_build::Build::new();
    for source in ["hello.cu", "heat.cu", "align.cu", "pipeline.cu", "physics.rs"] {
        build.file(format!("../../examples/kernels/prebuilt/{source}.sm_70.ptx"));
    }
    build.file("../../examples/conjugate_gradient/prebuilt/iteration.rs.sm_70.ptx");
    build.file("kernels/scalar_tiles.cu").or_prebuilt("kernels/prebuilt").clang_alone().embed();
}
