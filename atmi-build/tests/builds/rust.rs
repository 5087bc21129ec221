//! Rust modules and crates, compiled for GPUs. These need `rust-src`.

use std::{env, fs};

use crate::package::{Package, assert_has};

const KERNELS: &str = "mod helper;

#[atmi::kernel(cpu, gpu)]
pub fn answer(#[each] x: &mut u32) {
    *x = helper::value();
}

#[atmi::kernel(cpu)]
pub fn only_for_the_host(_: &atmi::Context) {}
";
const HELPER: &str = "pub fn value() -> u32 {\n    424242\n}\n";
const MAIN: &str = "#![forbid(unsafe_code)]\n#![deny(warnings)]\npub mod kernels;\nfn main() {}\n";
const MODULE: &str = r#".rust("src/kernels.rs").architectures(["sm_90"])"#;
const PREBUILT: &str = r#".rust("src/kernels.rs").or_prebuilt("images")"#;

fn package(name: &str, calls: &str) -> Package {
    let mut package = Package::new(name);
    package.write("src/main.rs", MAIN).write("src/kernels.rs", KERNELS);
    package.write("src/kernels/helper.rs", HELPER).build(calls);
    package.set("ATMI_CACHE", env::var_os("ATMI_CACHE").unwrap_or_default());
    package
}

fn with_images(name: &str, architectures: &str) -> Package {
    let mut package = package(name, PREBUILT);
    package.set("ATMI_ARCHITECTURES", architectures).set("ATMI_UPDATE_PREBUILT", "1");
    package
}

fn ptx(package: &Package) -> String {
    package.succeeds("check");
    String::from_utf8(package.read("images/kernels.rs.sm_70.ptx")).unwrap()
}

#[test]
fn only_a_change_rebuilds_and_features_reach_the_gpu() {
    let mut package = with_images("rust_changes", "sm_80");
    let manifest = [package.read("Cargo.toml"), b"[features]\nother = []\n".into()].concat();
    package.write("Cargo.toml", manifest);
    assert_has(&ptx(&package), &[".entry atmi_rust_answer_", "424242"]);
    let featured =
        "pub fn value() -> u32 { if cfg!(feature = \"other\") { 515151 } else { 737373 } }";
    package.write("src/kernels/helper.rs", featured);
    assert_has(&ptx(&package), &["737373"]);

    package.set("ATMI_UPDATE_PREBUILT", "");
    assert_has(&package.succeeds("check --features other"), &["helper.rs` has changed"]);
    package.set("ATMI_UPDATE_PREBUILT", "1").succeeds("check --features other");
    assert_has(&String::from_utf8_lossy(&package.read("images/kernels.rs.sm_70.ptx")), &["515151"]);

    package.build(MODULE).succeeds("check");
    let again = package.succeeds("check");
    assert!(!again.contains("Compiling") && !again.contains("Checking"), "{again}");
}

#[test]
fn mistakes_are_shown_at_the_users_lines() {
    let mut package = package("rust_mistakes", MODULE);
    package.write("src/kernels/helper.rs", HELPER.replace("424242", "Vec::<u8>::new().len() as _"));
    package.fails_with(&["for NVIDIA GPUs", "src/kernels/helper.rs:2:5", "`Vec`"]);
    package.write(
        "src/kernels/helper.rs",
        HELPER.replace("424242", "atmi::kernel_println!(\"{:?}\", Some(1)); 1"),
    );
    package.fails_with(&["a kernel cannot print `Option<", "src/kernels/helper.rs:2:5"]);

    package.write("src/kernels/helper.rs", HELPER);
    package
        .write("src/main.rs", [MAIN, "#[atmi::kernel(cpu, gpu)]\npub fn outside() {}\n"].concat());
    package.fails_with(&["put it in a module that build.rs names", "src/main.rs:5"]);

    package.build(&[MODULE, r#".rust_dependency("glam")"#].concat());
    package.fails_with(&["`glam`, which is not among the package's dependencies"]);
    package.set("RUST_SRC_PATH", "nowhere").fails_with(&["`rustup component add rust-src`"]);
}

#[test]
fn prebuilt_images_need_no_rust_src_and_name_no_folder() {
    let original = with_images("rust_original", "sm_70 gfx90a gfx1201");
    original.write(
        "src/kernels/helper.rs",
        "pub fn value() -> u32 { [7][core::hint::black_box(1)] }\n",
    );
    original.succeeds("check");

    let mut copy = package("rust_copy", PREBUILT);
    let images = fs::read_dir(original.root.join("images")).unwrap();
    let images = images.map(|file| format!("images/{}", file.unwrap().file_name().display()));
    for path in images.chain(["src/kernels.rs".into(), "src/kernels/helper.rs".into()]) {
        let bytes = original.read(&path);
        assert!(!String::from_utf8_lossy(&bytes).contains("my packages"), "{path}");
        match String::from_utf8(bytes) {
            Ok(text) => copy.write(&path, text.replace('\n', "\r\n")),
            Err(binary) => copy.write(&path, binary.as_bytes()),
        };
    }
    let printed = copy.set("RUST_SRC_PATH", "nowhere").succeeds("check");
    assert!(!printed.contains("warning"), "{printed}");

    let amd = copy.read("images/kernels.rs.gfx1201.hsaco");
    let amd = atmi_object::read(&amd).unwrap().remove(0);
    assert_eq!(amd.target.to_string(), "gfx1201");
    assert!(amd.kernels[0].name.starts_with("atmi_rust_answer_"));
    copy.write("src/kernels/helper.rs", HELPER);
    copy.fails_with(&["helper.rs` has changed", "`rustup component add rust-src`"]);
}

#[test]
fn a_whole_crate_is_compiled_with_its_dependency() {
    let (helper, package) = (Package::new("rust_helper"), package("rust_crate", ""));
    helper.write(
        "Cargo.toml",
        "[package]\nname = \"rust_helper\"\nedition = \"2021\"\n[workspace]\n",
    );
    helper.write("src/lib.rs", ["#![no_std]\n", HELPER].concat());
    package.depend_on(&helper).write("src/main.rs", "fn main() {}");
    let root = KERNELS.replace("mod helper;", "use rust_helper as helper;");
    let host_only = "#[cfg(not(atmi_gpu))]\npub use atmi::Runtime;\n";
    package.write("src/lib.rs", ["#![no_std]\n#![deny(warnings)]\n", host_only, &root].concat());
    package.build(r#".rust("src/lib.rs").rust_dependency("rust-helper").architectures(["sm_70"])"#);
    package.succeeds("check");
    helper.write("src/lib.rs", ["#![no_std]\nextern crate std;\n", HELPER].concat());
    package.fails_with(&["can't find crate for `std`"]);
}

#[test]
fn prebuilt_images_follow_their_dependencies() {
    let (helper, mut package) = (Package::new("rust_pinned"), with_images("rust_pins", "sm_70"));
    let manifest = "[package]\nname = \"rust_pinned\"\n[features]\nfast = []\n[workspace]\n";
    let library = ["#![no_std]\n", HELPER].concat();
    helper.write("Cargo.toml", manifest).write("src/lib.rs", &library);
    package.depend_on(&helper).write("src/kernels/helper.rs", "pub use rust_pinned::value;");
    package.build(&[PREBUILT, r#".rust_dependency("rust_pinned")"#].concat());
    assert_has(&ptx(&package), &["424242"]);
    package.set("ATMI_UPDATE_PREBUILT", "").set("RUST_SRC_PATH", "nowhere").succeeds("check");

    helper.write("src/lib.rs", library.replace("424242", "515151"));
    package.fails_with(&["the file `../rust_pinned/src/lib.rs` has changed"]);
    helper.write("src/lib.rs", &library);

    let own = String::from_utf8(package.read("Cargo.toml")).unwrap();
    package.write("Cargo.toml", [&own, "rust_pinned.features = [\"fast\"]\n"].concat());
    package.fails_with(&["the dependency `rust_pinned` has changed"]);
    package.write("Cargo.toml", own).succeeds("check");

    // As if the images were older than an update of a crate that only atmi names.
    let record = String::from_utf8(package.read("images/kernels.rs.nvidia.txt")).unwrap();
    package.write("images/kernels.rs.nvidia.txt", record.replace(" libm 0.", " libm 0.0"));
    package.fails_with(&["the package `libm 0.0"]);
}

#[test]
fn a_barrier_is_not_copied_into_divergent_branches() {
    let package = with_images("rust_barrier", "sm_70");
    let kernel = "use atmi::{Each, Group, Local};
        #[atmi::kernel(cpu, gpu, group = 64)]
        pub fn pass(group: &mut Group, one: Local<u32>, #[each] x: Each<&mut u32>) {
            group.each(|item| if item.local_index() == 3 { one[item].set(x[item].get()) });
            group.each(|item| if item.local_index() == 3 { x[item].set(1) } else { x[item].set(one[item].get()) });
        }";
    package.write("src/kernels.rs", kernel);
    assert_eq!(ptx(&package).matches("bar.sync").count(), 1);
}
