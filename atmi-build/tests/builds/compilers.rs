//! Sources, compilers and their options.

use std::{path::PathBuf, process::Command};

use crate::package::{PROBE, Package, assert_has, nvcc};

const DIALECT: &str = include_str!("../kernels/dialect.cu");
const ORDINARY: &str = include_str!("../kernels/ordinary.cl");

/// Puts drivers and their tools in a build's way. Using any of them makes the file that this gives.
fn plant_drivers(package: &mut Package) -> PathBuf {
    let (folder, asked) = (package.root.join("drivers"), package.root.join("asked"));
    let source = format!(
        "#include <stdio.h>\nint main(void) {{ return 1; }}\n\
         __attribute__((constructor)) static void tell(void) {{ fopen({asked:?}, \"w\"); }}"
    );
    package.write("drivers/tell.c", source);
    let libraries = ["libcuda.so.1", "libcuda.so", "libhsa-runtime64.so.1", "libamdhip64.so"];
    for name in libraries.into_iter().chain(["nvidia-smi", "rocminfo", "rocm_agent_enumerator"]) {
        let kind = if name.starts_with("lib") { "-shared" } else { "-pie" };
        let mut cc = Command::new("cc");
        cc.args([kind, "-fPIC", "tell.c", "-o", name]).current_dir(&folder);
        assert!(cc.status().unwrap().success());
    }
    let path = format!("{}:{}", folder.display(), std::env::var("PATH").unwrap());
    package.set("PATH", path).set("LD_LIBRARY_PATH", folder);
    asked
}

#[test]
fn one_source_builds_for_both_vendors_with_no_gpu() {
    let mut package = Package::probe("both_vendors");
    package.write("my kernels/Probe.CU", [DIALECT, PROBE].concat()).build(
        r#".file("my kernels/Probe.CU").for_both_vendors().define("ANSWER", None)
           .architectures(["sm_80", "sm_90", "gfx942"])"#,
    );
    let asked = plant_drivers(&mut package);
    assert_eq!(package.targets(), ["PTX sm_80", "PTX sm_90", "AMD code object gfx942"]);
    package.set("ATMI_NVCC", nvcc());
    assert_eq!(
        package.targets(),
        ["cubin sm_80", "cubin sm_90", "PTX sm_90", "AMD code object gfx942"]
    );
    package.set("ATMI_ARCHITECTURES", "compute_89, gfx90a:xnack+");
    assert_eq!(package.targets(), ["PTX sm_89", "AMD code object gfx90a:xnack+"]);
    assert!(!asked.exists(), "the build has looked for a GPU");
}

#[test]
fn cubins_from_sm_90_on_wait_for_their_predecessors_where_that_is_safe() {
    let mut package = Package::probe("waits");
    let cached = r#"extern "C" __global__ void cached(const int *x, int *y) { *y = __ldg(x); }"#;
    package
        .set("ATMI_NVCC", nvcc())
        .write("k.cu", [&PROBE.replace("ANSWER", "1"), cached].concat());
    package.build(r#".file("k.cu").architectures(["sm_80", "sm_90a"]).nvcc_flag("-lineinfo")"#);
    let images = package.images().0;
    let waiting: Vec<_> = images.iter().map(|image| image.waiting_kernels()).collect();
    assert_eq!(waiting, [vec![], vec!["probe"], vec![]]);
}

#[test]
fn an_architecture_that_no_source_is_compiled_for_gets_a_warning() {
    let package = Package::probe("idle_architecture");
    package.write("k.cu", PROBE.replace("ANSWER", "1"));
    package.build(r#".file("k.cu").architectures(["gfx942"])"#);
    assert_has(&package.succeeds("check"), &["nothing is compiled for gfx942"]);
}

#[test]
fn hip_builds_for_the_default_architectures_as_version_5() {
    let package = Package::probe("hip");
    package.write("k.hip", ["#include <hip/hip_runtime.h>\n#define ANSWER 1\n", PROBE].concat());
    let images = package.build(r#".file("k.hip")"#).images().0;
    assert_eq!(
        images.iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"]
            .map(|name| format!("AMD code object for {name} (version 5)"))
    );
}

#[test]
fn ordinary_opencl_builds_without_warnings_in_each_version() {
    let package = Package::probe("opencl");
    package.write("k.cl", [ORDINARY, "kernel void probe(global int *out) { *out = 1; }"].concat());
    for flag in ["", r#".flag("-cl-std=CL1.2")"#, r#".flag("-cl-std=CL3.0")"#] {
        let calls = r#".file("k.cl").for_both_vendors().architectures(["gfx11-generic"])"#;
        let (images, printed) = package.build(&[calls, flag].concat()).images();
        assert_eq!(images[0].to_string(), "PTX for sm_70 (ISA 6.3)");
        assert_eq!(images[1].to_string(), "AMD code object for gfx11-generic (version 6)");
        assert!(images.iter().all(|image| image.kernel("histogram").is_ok()));
        assert!(!printed.contains("warning"), "{printed}");
    }
}

#[test]
fn a_changed_header_rebuilds_and_nothing_else_does() {
    let mut package = Package::probe("headers");
    package.write("k.cu", ["#include \"outer.h\"\n", PROBE].concat());
    package.write("my headers/outer.h", "#include \"inner #1.h\"\n");
    let calls = r#".file("k.cu").include("my headers").architectures(["compute_80"])"#;
    package.build(calls);
    for compiler in ["none".into(), nvcc()] {
        package.set("ATMI_NVCC", compiler);
        for answer in ["424242", "737373"] {
            package.write("my headers/inner #1.h", format!("#define ANSWER {answer}\n"));
            assert_has(&package.ptx().0, &[answer]);
        }
        let printed = package.write("notes.txt", "unrelated").ptx().1;
        assert!(!printed.contains("Compiling"), "{printed}");
    }
}

#[test]
fn a_changed_header_rebuilds_amd_images_too() {
    let package = Package::probe("amd_headers");
    package.write("k.hip", ["#include \"answer.h\"\n", PROBE].concat());
    package.build(r#".file("k.hip").architectures(["gfx942"])"#);
    for answer in [0x1234_5678u32, 0x7654_3210] {
        let images = package.write("answer.h", format!("#define ANSWER {answer}")).images().0;
        assert!(images[0].bytes.windows(4).any(|word| word == answer.to_le_bytes()));
    }
}

#[test]
fn a_define_reaches_the_source_as_it_was_written() {
    let mut package = Package::probe("defines");
    package.set("ATMI_NVCC", nvcc()).write("k.cu", PROBE);
    package.build(
        r#".file("k.cu").architectures(["compute_80"]).nvcc_flag("-DBASE=770000").clang_flag("-DBASE=880000")
           .define("ANSWER", r"BASE + sizeof(TEXT)").define("TEXT", "\"$(echo) `echo`, 'x'\"")"#,
    );
    assert_has(&package.ptx().0, &["770020"]);
    assert_has(&package.set("ATMI_NVCC", "none").ptx().0, &["880020"]);
}

#[test]
fn a_missing_compiler_is_an_error_unless_the_file_is_optional_or_for_docs() {
    let mut package = Package::probe("no_compiler");
    package.set("ATMI_CLANG", "none").write("k.cu", PROBE).build(r#".file("k.cu")"#);
    package.fails_with(&[
        "`k.cu`",
        "no compiler for NVIDIA",
        "Install nvcc or clang",
        "or_prebuilt",
    ]);
    assert!(package.set("DOCS_RS", "1").targets().is_empty());

    package.set("DOCS_RS", "").build(r#".file("k.cu").optional().file("k.ptx").optional()"#);
    let (images, printed) = package.images();
    assert!(images.is_empty());
    assert_has(
        &printed,
        &["optional file `k.cu` is left out", "optional file `k.ptx` is left out"],
    );

    package.set("ATMI_CLANG", "no/such/clang").fails_with(&["ATMI_CLANG is `no/such/clang`"]);
    package.set("ATMI_CLANG", "").fails_with(&["k.cu:1", "undeclared identifier 'ANSWER'"]);
}

#[test]
fn mistakes_in_the_build_script_are_named() {
    let package = Package::probe("mistakes");
    package.write("k.cu", PROBE).write("a,b.cu", PROBE);
    package.write(
        "calls.cu",
        "extern \"C\" __device__ int f(); __global__ void k(int *x) { *x = f(); }",
    );
    let cases = [
        (r#".optional().file("k.cu")"#, "`.optional` applies to the file before it"),
        (r#".file("absent.cu").optional()"#, "absent.cu`: No such file"),
        (r#".file("k.cu").architectures(["native"])"#, "`native` is not a GPU architecture"),
        (r#".file("k.cu").architectures(["sm_1"])"#, "cannot compile `k.cu` for compute_1"),
        (r#".file("k.cu").define("A", "1\n#error")"#, "it must be a name and one line"),
        (r#".file("k.cu").or_prebuilt("k.cu")"#, "`.or_prebuilt` takes a folder"),
        (r#".file("k.ptx").for_both_vendors()"#, "need a .cu, .hip, .cl or .rs source"),
        (r#".file("calls.cu")"#, "it calls `f`, which nothing defines"),
    ];
    let try_case = |(calls, _): &(&str, &str)| {
        format!("eprintln!(\"{{}}\", atmi_build::Build::new(){calls}.try_embed().unwrap_err());\n")
    };
    let tries: String = cases.iter().map(try_case).collect();
    package.write("build.rs", format!("fn main() {{ {tries} std::process::exit(1) }}"));
    package.fails_with(&cases.map(|case| case.1));
}
