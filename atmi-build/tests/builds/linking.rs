//! Each image is in a program once.

use crate::package::{Package, assert_has};

/// PTX with two kernels and a mark that is easy to count.
fn ptx(mark: &str) -> String {
    let entry = |name| format!(".visible .entry {mark}_{name}(.param .u64 out) {{ ret; }}\n");
    let entries = ["first", "second"].map(entry).concat();
    format!(
        "// MARK OF {}\n.version 7.0\n.target sm_80\n.address_size 64\n{entries}",
        mark.to_uppercase()
    )
}

/// Declares both kernels of an image, in modules that are compiled apart.
fn kernels(mark: &str) -> String {
    let module = |name| {
        format!(
            "pub mod {mark}_{name} {{ #[atmi::kernel(gpu = \"{mark}_{name}\")] pub fn k(out: &mut [u8]); }} "
        )
    };
    ["first", "second"].map(module).concat()
}

/// Statements that check how often each image is in the running program.
fn expect(counts: &[(&str, usize)]) -> String {
    let check = |(mark, count): &(&str, usize)| {
        format!(
            "assert_eq!(program.matches(&\"mark of {mark}\".to_uppercase()).count(), {count}, {mark:?}); "
        )
    };
    let checks: String = counts.iter().map(check).collect();
    format!(
        "let program = std::fs::read(std::env::current_exe().unwrap()).unwrap(); \
         let program = String::from_utf8_lossy(&program); {checks} println!(\"counted\");"
    )
}

fn with_images(name: &str, marks: &[&str]) -> Package {
    let package = Package::new(name);
    for mark in marks {
        package.write(&format!("{mark}.ptx"), ptx(mark));
    }
    package.build(&marks.iter().map(|mark| format!(".file(\"{mark}.ptx\")")).collect::<String>());
    package
}

#[test]
fn in_every_kind_of_target() {
    let package = with_images("targets", &["used", "unused"]);
    let (kernels, check) = (kernels("used"), expect(&[("used", 1), ("unused", 0)]));
    let test = format!("{kernels} #[test] fn once() {{ {check} }}");
    let main = format!("{kernels} fn main() {{ {check} }}");
    package.write("src/lib.rs", format!("//! ```\n//! {main}\n//! ```\n{test}"));
    package.write("tests/alone.rs", &test).write("src/main.rs", &main);
    package.write("examples/with_library.rs", format!("use targets as _; {main}"));
    assert_eq!(package.succeeds("test").matches("test result: ok. 1 passed").count(), 3);
    assert_has(&package.succeeds("run"), &["counted"]);
    assert_has(&package.succeeds("run --example with_library"), &["counted"]);
}

#[test]
fn with_two_crates_that_share_an_image() {
    let program = Package::new("two_crates");
    for name in ["left", "right"] {
        let library = with_images(name, &[name, "common"]);
        program.depend_on(library.write("src/lib.rs", kernels(name) + &kernels("common")));
    }
    let check = expect(&[("left", 1), ("right", 1), ("common", 1)]);
    program.write("src/main.rs", format!("use {{left as _, right as _}}; fn main() {{ {check} }}"));
    assert_has(&program.succeeds("run"), &["counted"]);
}

#[test]
fn a_program_that_aborts_on_panic_runs_without_drivers() {
    let package = Package::new("aborts");
    let main = r#"
        #[atmi::kernel(cpu)]
        fn double(#[each] y: &mut u32) { *y *= 2; }
        fn main() -> atmi::Result<()> {
            assert!(cfg!(panic = "abort"));
            let rt = atmi::Runtime::new()?;
            let y = rt.buffer(vec![21]);
            double::launch(&rt, &y)?;
            println!("{:?}, {} absent", &*y.read()?, rt.machine().absent.len());
            Ok(())
        }"#;
    // Only the last crate needs the flag, so the others are not built again.
    package.write("src/main.rs", main).succeeds("rustc -- -Cpanic=abort");
    let mut program =
        std::process::Command::new(package.root.with_file_name("target/debug/aborts"));
    let hidden = [("CUDA_VISIBLE_DEVICES", ""), ("ATMI_HSA_LIBRARY", "/no/such/library")];
    let output = program.env_clear().envs(hidden).output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), "[42], 2 absent\n", "{output:?}");
}
