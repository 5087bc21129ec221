//! Runs the example on its reader's command lines.

use super::Options;
use clap::Parser;

/// What it printed, or its error.
fn run(arguments: &[&str]) -> Result<String, String> {
    let (options, mut printed) = (Options::parse_from([""].iter().chain(arguments)), Vec::new());
    super::run(options, &mut printed).map_err(|error| format!("{error:#}"))?;
    Ok(String::from_utf8(printed).unwrap())
}

fn solve(file: impl AsRef<[u8]>) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a matrix.mtx");
    std::fs::write(&path, file).unwrap();
    run(&[path.to_str().unwrap()])
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

fn solves_poisson_at(place: &str, counts: &str) {
    let text = run(&["--side", "19", "--place", place]).unwrap();
    assert_says(&text, "361 rows and 1729 entries\nconverged within 75 iterations");
    assert_says(&text, counts);
}

#[test]
fn poisson_on_the_cpu_and_the_simulated_device() {
    solves_poisson_at("cpu", "tasks on the CPU: 226, on GPUs: 0");
    solves_poisson_at("simulated", "tasks on the CPU: 0, on GPUs: 226");
    assert_says(&run(&["--iterations", "3"]).unwrap_err(), "after 3 iterations; allow more");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn poisson_on_a_gpu() {
    solves_poisson_at("gpu", "tasks on the CPU: 0, on GPUs: 226");
}

#[test]
fn each_way_to_write_a_matrix_gives_its_solution() {
    let [b1, b2] = [1.0f64, 2.0].map(|row| (1e4 * row.sin()).fract());
    let expected = format!("x begins with {:.6e}\n", (3.0 * b1 - b2) / 11.0);
    let files: [&[u8]; 4] = [
        b"%%MatrixMarket matrix coordinate real symmetric\n2 2 3\n1 1 4.0\n2 1 1e0\n2 2 3\n",
        b"%%MatrixMarket matrix coordinate integer general\n2 2 4\n2 2 3\n1 2 1\n2 1 1\n1 1 4",
        b"%%MatrixMarket matrix array real general\n2 2\n4\n1\n1\n3\n",
        b"\xef\xbb\xbf%%MATRIXMARKET MATRIX COORDINATE REAL SYMMETRIC\r\n% caf\xe9\r\n\r\n\
          2 2 3\r\n 1\t1 4\r\n2 1 1 \r\n2 2 3\r\n\r\n",
    ];
    for file in files {
        assert_says(&solve(file).unwrap(), &expected);
    }
}

#[test]
fn a_matrix_that_the_method_cannot_solve_is_refused_with_the_reason() {
    let cases = [
        ("2 3 2\n1 1 1\n2 2 1", "not square: it has 2 rows and 3 columns"),
        ("2 2 3\n1 1 1\n2 2 1\n2 1 0.5", "entry (2, 1) is 0.5, but entry (1, 2) is 0"),
        ("2 2 2\n1 1 1\n2 2 -1", "not positive definite: entry (2, 2) is -1"),
        ("2 2 4\n1 1 1\n2 2 1\n1 2 3\n2 1 3", "not positive definite: the method met"),
        ("2 2 4\n1 1 1\n2 2 1\n1 2 1\n2 1 1", "not positive definite"),
        ("9999999999 9999999999 1\n1 1 1", "cannot fill a diagonal of 9999999999"),
        ("1 1 1\n1 1 NaN", "entry (1, 1) is NaN"),
        ("2 2 3\n1 1 1", "3 entries required"),
        ("", "Can't parse"),
    ];
    for (entries, reason) in cases {
        let file = format!("%%MatrixMarket matrix coordinate real general\n{entries}");
        assert_says(&solve(file).unwrap_err(), reason);
    }
}
