//! The tests that need an NVIDIA GPU, on stand-ins for its driver and libraries.

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

/// One file that is all three. What a source lacks comes from the next.
static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let sources = [
        "tests/blas/stand_in.c",
        "../tests/libraries/stand_in.c",
        "../atmi-device/tests/fake_cuda/libcuda.c",
    ];
    let library = Path::new(env!("CARGO_TARGET_TMPDIR")).join("blas-stand-in/libcuda.so.1");
    std::fs::create_dir_all(library.parent().unwrap()).unwrap();
    let mut cc = Command::new("cc");
    cc.current_dir(env!("CARGO_MANIFEST_DIR")).args(sources);
    cc.args(["-I.", "-shared", "-fPIC", "-DDEVICES=1", "-Wl,-z,muldefs", "-lm", "-o"])
        .arg(&library);
    assert!(cc.status().expect("the tests need cc").success());
    library
});

/// Runs an ignored test in a process of its own, and gives what it reported.
pub fn run(test: &str, variables: &[(&str, &str)]) -> String {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--ignored", "--exact", "--nocapture", test]).env("ATMI_DEVICES", "nvidia");
    child.env("LD_LIBRARY_PATH", LIBRARY.parent().unwrap());
    child.env("ATMI_CUBLAS_LIBRARY", &*LIBRARY).env("ATMI_CUSOLVER_LIBRARY", &*LIBRARY);
    let Output { stdout, stderr, .. } = child.envs(variables.iter().copied()).output().unwrap();
    let [printed, reported] = [stdout, stderr].map(|text| String::from_utf8(text).unwrap());
    assert!(printed.contains("ok. 1 passed"), "{printed}{reported}");
    reported
}
