//! Embeds the kernels. Their images are checked in, so Rust alone builds this.
//! After changing a kernel, run `ATMI_UPDATE_PREBUILT=1 cargo check --examples`.

fn main() {
    atmi_build::Build::new().rust("iteration.rs").or_prebuilt("prebuilt").embed();
}
