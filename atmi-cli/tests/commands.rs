//! Runs the `atmi` command as a user does.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Output, Stdio};

use serde_json::{Value, json};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../atmi-object/tests/fixtures/built");
const PASTED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/pasted");

fn atmi(folder: impl AsRef<Path>, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_atmi"));
    command.current_dir(folder).args(arguments);
    command
}

fn text_of(mut command: Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

fn json_of(command: Command) -> Value {
    serde_json::from_str(&text_of(command)).unwrap()
}

/// Runs `atmi inspect` on a file with these contents, and gives its status, output and errors.
fn inspect_bytes(bytes: &[u8]) -> (Option<i32>, String, String) {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("my kernels"), bytes).unwrap();
    let output = atmi(&folder, &["inspect", "my kernels"]).output().unwrap();
    let [stdout, stderr] = [output.stdout, output.stderr].map(|b| String::from_utf8(b).unwrap());
    (output.status.code(), stdout, stderr)
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(FIXTURES).join(name)).unwrap()
}

#[test]
fn awkward_kernels_get_the_expected_declarations() {
    let listing = text_of(atmi(PASTED, &["inspect", "awkward.ptx"]));
    assert_eq!(listing, include_str!("pasted/awkward.rs"));
}

#[test]
fn json_lists_each_kernel_once_with_all_that_its_images_tell() {
    let listing = json_of(atmi(FIXTURES, &["inspect", "mixed.a", "--json", "--kernel", "saxpy"]));
    let images = listing["images"].as_array().unwrap().iter();
    let images: Value = images.map(|i| json!([i["format"], i["target"], i["version"]])).collect();
    assert_eq!(
        images,
        json!([
            ["cubin", "sm_80", null],
            ["ptx", "sm_80", "9.0"],
            ["amd_code_object", "gfx942", "5"]
        ])
    );
    let [saxpy] = &listing["kernels"].as_array().unwrap()[..] else { panic!("{listing}") };
    assert_eq!(saxpy["images"], json!([0, 1, 2]));
    // Only the PTX says that this is a float, and only the AMD image that the next is a pointer.
    assert_eq!(saxpy["arguments"][0]["number"], "float");
    assert_eq!(
        saxpy["arguments"][1],
        json!({
            "name": null, "type": null, "offset": 8, "size": 8, "kind": "pointer",
            "number": null, "const": null, "pointee_size": null,
        })
    );
    assert!(saxpy["declaration"].as_str().unwrap().starts_with("#[atmi::kernel(gpu = \"saxpy\")]"));
}

#[test]
fn a_file_without_kernels_is_an_error_that_names_it_and_the_cause() {
    for (bytes, cause) in [
        (Vec::new(), "it is empty"),
        (fixture("x86.o"), "it is an x86-64 ELF file with no GPU code in it"),
        (
            fixture("sm_90a.cubin")[..40].into(),
            "it is cut short: the ELF header ends at byte 64, but there are 40",
        ),
    ] {
        assert_eq!(
            inspect_bytes(&bytes),
            (Some(1), String::new(), format!("error: my kernels: {cause}\n"))
        );
    }
    for (path, cause) in [("absent", "No such file"), (".", "Is a directory")] {
        let output = atmi(FIXTURES, &["inspect", path]).output().unwrap();
        assert!(output.stderr.starts_with(format!("error: {path}: {cause}").as_bytes()));
    }
}

#[test]
fn a_damaged_image_fails_the_command_but_hides_no_other() {
    let mut bytes = fixture("zstd.fatbin");
    bytes[80..84].copy_from_slice(b"junk");
    let (status, listing, errors) = inspect_bytes(&bytes);
    assert_eq!(status, Some(1));
    assert!(listing.starts_with("// my kernels: 1 image, 6 kernels\n"));
    assert!(errors.starts_with("error: my kernels: fatbin 1 entry 1: it is damaged"));
}

#[test]
fn a_name_stays_text() {
    let mut bytes = fixture("sm_90a.cubin");
    while let Some(at) = bytes.windows(5).position(|window| window == b"saxpy") {
        bytes[at..][..5].copy_from_slice(b"a\n\"\x1bb");
    }
    let (_, listing, _) = inspect_bytes(&bytes);
    assert!(listing.contains("\n// a\\n\"\\u{1b}b\n"), "{listing}");
    assert!(listing.contains("#[atmi::kernel(gpu = \"a\\n\\\"\\u{1b}b\")]\nfn a_b("), "{listing}");
}

#[test]
fn a_pipe_can_be_inspected() {
    let mut command = atmi(FIXTURES, &["inspect", "/dev/stdin"]);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(&fixture("plain.bundle")).unwrap();
    let listing = child.wait_with_output().unwrap().stdout;
    assert!(listing.starts_with(b"// /dev/stdin: 2 images, 6 kernels\n"));
}

#[test]
fn info_accounts_for_both_back_ends_in_text_and_json() {
    let (text, machine) = (text_of(atmi(".", &["info"])), json_of(atmi(".", &["info", "--json"])));
    assert!(!machine["cores"].as_array().unwrap().is_empty());
    assert!(text.contains(machine["processors"][0]["model"].as_str().unwrap()), "{text}");
    let entries = ["gpus", "absent"].into_iter().flat_map(|key| machine[key].as_array().unwrap());
    for back_end in ["cuda", "hsa"] {
        let entry = entries.clone().find(|entry| entry["back_end"] == back_end).unwrap();
        let words = entry["name"].as_str().or(entry["reason"].as_str()).unwrap();
        assert!(text.contains(words), "{text}");
    }
}

#[test]
fn a_program_shows_the_images_that_its_build_embedded() {
    const PTX: &[u8] = include_bytes!("pasted/awkward.ptx");
    #[unsafe(export_name = "atmi_image_0123")]
    static IMAGE: [u8; PTX.len()] = *PTX.first_chunk().unwrap();
    std::hint::black_box(&IMAGE);
    let program = std::env::current_exe().unwrap();
    let listing = text_of(atmi(PASTED, &["inspect", program.to_str().unwrap()]));
    assert!(listing.contains("fn saxpy(a: f32, x: &[f32], y: &mut [f32], n: u32);"), "{listing}");
}
