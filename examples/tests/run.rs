//! Runs each example as its reader would.

use std::process::{Command, Output};
use std::{fs::File, io::BufReader};

fn cargo_run(example: &str) -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."));
    cargo.args(["run", "--quiet", "--example", example, "--"]);
    cargo
}

#[track_caller]
fn printed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{status}: {}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

#[track_caller]
fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

/// What an example prints, and the bytes of its square picture.
fn draw(example: &str, arguments: &[&str], side: u32) -> (String, Vec<u8>) {
    let folder = tempfile::tempdir().unwrap();
    let picture = folder.path().join("a picture.png");
    let text = printed(cargo_run(example).args(arguments).arg("--output").arg(&picture));
    let mut png =
        png::Decoder::new(BufReader::new(File::open(picture).unwrap())).read_info().unwrap();
    assert_eq!(png.info().size(), (side, side));
    let mut bytes = vec![0; png.output_buffer_size().unwrap()];
    png.next_frame(&mut bytes).unwrap();
    (text, bytes)
}

/// Checks the picture, and returns what was printed. The size is no multiple of a GPU's group.
fn heat(place: &str) -> String {
    let (text, shades) = draw("heat", &["--size", "203", "--steps", "30", "--place", place], 203);
    assert_says(&text, "the result equals a serial run");
    assert!(shades[..203].iter().all(|&shade| shade == 0), "the edge stays cold");
    assert!(shades.iter().any(|&shade| shade > 250), "the largest disc is still hot");
    assert!(shades.iter().any(|shade| (100..150).contains(shade)), "heat has spread");
    text
}

#[test]
fn hello() {
    assert_eq!(printed(&mut cargo_run("hello")), "the sum is 5000\n");
}

#[test]
fn heat_anywhere() {
    assert_says(&heat("any"), "billion cell updates per second");
}

#[test]
fn heat_on_the_cpu() {
    assert_says(&heat("cpu"), "tasks ran on the CPU");
}

#[test]
fn heat_on_the_simulated_device() {
    assert_says(&heat("simulated"), "\n0 tasks ran on the CPU\n30 tasks ran on ");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn heat_on_a_gpu() {
    assert_says(&heat("gpu"), "\n0 tasks ran on the CPU\n30 tasks ran on ");
    assert_says(&heat("shared"), "\n30 tasks ran on the CPU\n90 tasks ran on ");
}

#[test]
fn heat_refuses_a_plate_that_is_too_large() {
    let output = cargo_run("heat").args(["--size", "1000000"]).output().unwrap();
    assert!(!output.status.success());
    assert_says(&String::from_utf8_lossy(&output.stderr), "1000000 is not in 16..=32768");
}

/// Checks the picture, and returns what was printed. The last group and tile are partial.
fn nbody(place: &str) -> String {
    let (text, bytes) = draw("nbody", &["--bodies", "301", "--steps", "5", "--place", place], 800);
    assert_says(&text, "momentum is conserved, and gravity agrees with a plain loop");
    let (upper, lower) = bytes.as_chunks::<3>().0.split_at(800 * 400);
    let blue = |pixels: &[[u8; 3]]| pixels.iter().filter(|[red, _, blue]| blue > red).count();
    let orange = |pixels: &[[u8; 3]]| pixels.iter().filter(|[red, _, blue]| red > blue).count();
    assert!(blue(upper) > 400 && orange(lower) > 400, "each galaxy has four pixels for each star");
    assert_eq!((orange(upper), blue(lower)), (0, 0), "they have not met yet");
    text
}

#[test]
fn nbody_on_the_cpu_and_the_simulated_device() {
    assert_says(&nbody("cpu"), "tasks on the CPU: 12, on GPUs: 0");
    assert_says(&nbody("simulated"), "tasks on the CPU: 0, on GPUs: 12");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn nbody_on_a_gpu() {
    assert_says(&nbody("gpu"), "tasks on the CPU: 0, on GPUs: 12");
}

#[test]
fn fibonacci() {
    assert_eq!(printed(&mut cargo_run("fibonacci")), "fibonacci(30) = 832040\n");
}

#[test]
fn align() {
    assert_says(&printed(&mut cargo_run("align")), "4000 and 3960 letters align with score 3880");
}

#[test]
fn pipeline() {
    assert_says(&printed(&mut cargo_run("pipeline")), "837799 takes the most steps: 524");
}

#[test]
#[ignore = "needs an NVIDIA GPU"]
fn align_and_pipeline_share_their_work_with_a_gpu() {
    assert_says(&printed(&mut cargo_run("align")), "tiles on the CPU: 128, on GPUs: 128");
    assert_says(&printed(&mut cargo_run("pipeline")), "tasks on the CPU: 200, on GPUs: 100");
}
