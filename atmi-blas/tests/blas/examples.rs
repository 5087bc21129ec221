//! Runs the examples as their readers would.

use std::process::{Command, Output};

/// What the example prints. It must succeed.
pub fn run(example: &str, arguments: &str) -> String {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    cargo.args(["run", "--quiet", "--example", example, "--"]).args(arguments.split_whitespace());
    let Output { status, stdout, stderr } = cargo.output().unwrap();
    assert!(status.success(), "{status}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

#[test]
fn cholesky() {
    let text = run("cholesky", "");
    assert!(text.contains("L times its transpose gives the matrix"), "{text}");
    assert!(text.ends_with("at row and column 500\n"), "{text}");
    let text = run("cholesky", "--size 50 --tile 16 --place simulated");
    assert!(text.contains("tasks on the CPU: 0, on GPUs: 20\n"), "{text}");
}

#[test]
fn gemm() {
    let text = run("gemm", "67 31 19 --f64");
    assert!(text.contains("GFLOP/s") && text.contains("The product is right, with: CPU"), "{text}");
    let text = run("gemm", "67 31 19 --f64");
    assert!(text.starts_with("67 x 31 x 19 on the CPU starts tuned"), "{text}");
}
