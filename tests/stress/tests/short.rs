//! A short run on each kind of device.

use std::process::Command;

fn passes(devices: &str) {
    let mut stress = Command::new(env!("CARGO_BIN_EXE_stress"));
    let output = stress.args([devices, "0..512", "--jobs=2"]).output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(output.status.success() && out.contains(" 512 programs"), "{err}{out}");
}

#[test]
fn simulated() {
    passes("simulated");
}

#[test]
fn stand_in() {
    passes("stand-in");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn cuda() {
    passes("cuda");
}
