fn main() {
    atmi_build::Build::new().file("kernels/saxpy.cu").rust("src/bodies.rs").embed();
}
