//! A short run on each kind of device.

use std::process::Command;

fn passes(arguments: &[&str], programs: u64) {
    let mut stress = Command::new(env!("CARGO_BIN_EXE_stress"));
    let output = stress.args(arguments).output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    let all_ran = out.contains(&format!(" {programs} programs"));
    assert!(output.status.success() && all_ran, "{err}{out}");
}

#[test]
fn simulated() {
    passes(&["simulated", "0..512", "--jobs=2"], 512);
}

#[test]
fn loops() {
    passes(&["simulated", "0..64", "--jobs=2", "--focus=loops"], 64);
}

#[test]
fn stand_in() {
    passes(&["stand-in", "0..512", "--jobs=2"], 512);
}

#[test]
fn cuda_stand_in() {
    passes(&["cuda-stand-in", "0..512", "--jobs=2"], 512);
}

#[test]
fn tuning() {
    passes(&["simulated", "0..128", "--jobs=2", "--focus=tuning"], 128);
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn cuda() {
    passes(&["cuda", "0..512", "--jobs=2"], 512);
}
