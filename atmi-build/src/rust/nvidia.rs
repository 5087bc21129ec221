//! What rustc is given for NVIDIA GPUs besides Rust, and what is done to the PTX that it writes.

use super::prune::PTX;
use super::{Toolchain, llvm, remainder, steering};
use crate::compile::undefined_function;

/// The PTX of this one serves every later GPU.
pub(super) const OLDEST: &str = "sm_70";
/// As bitcode, since not every toolchain has a libLLVM to assemble `nvidia.ll` with.
pub(super) const PRIMITIVES: &[u8] = include_bytes!("nvidia.bc");

/// Adds the primitives to an rlib. rustc takes each member with such a name into its optimisation.
pub(super) fn add_primitives(rlib: &mut Vec<u8>) {
    let (name, size) = ("atmi.rcgu.o/", PRIMITIVES.len());
    rlib.extend(format!("{name:16}{0:<12}{0:<6}{0:<6}{1:<8}{size:<10}`\n", 0, 644).bytes());
    rlib.extend(PRIMITIVES);
}

/// The image, from the LLVM text and the PTX that rustc wrote.
pub(super) fn link(toolchain: &Toolchain, text: &str, ptx: &str) -> Result<Vec<u8>, String> {
    let notes: String = steering::notes(text).iter().map(|note| format!("// {note}\n")).collect();
    let Some(text) = remainder::make_exact(text)? else { return finish(ptx, &notes) };
    let library = toolchain.llvm().ok_or(
        "an exact `%` of floats needs libLLVM, which this toolchain lacks; \
         use `rem_euclid`, or rustup's toolchain for Linux",
    )?;
    let ptx = llvm::Module::parse(&library, &text).and_then(|module| module.ptx(OLDEST));
    finish(&String::from_utf8_lossy(&ptx.map_err(|cause| cause.to_string())?), &notes)
}

fn finish(text: &str, notes: &str) -> Result<Vec<u8>, String> {
    // No relaxed access is shared with another device.
    let text = PTX.prune(text).replace(".relaxed.sys.", ".relaxed.gpu.");
    // Only a kernel with coherent loads may overlap its predecessor, and they are as quick.
    let text = text.replace("ld.global.nc.", "ld.global.");
    let text = PTX.edit_kernels(&text, |kernel, body| lend_report(kernel, &unalign(body)))?;
    match undefined_function(text.as_bytes()) {
        Some(name) => Err(format!("it calls `{name}`, which a GPU does not have")),
        None => Ok((text + notes).into_bytes()),
    }
}

/// `bar.sync` is undefined unless a warp's threads come together, and one may still be panicking.
fn unalign(body: &str) -> String {
    match body.contains("exit;") {
        true => body.replace("bar.sync", "barrier.sync"),
        false => body.into(),
    }
}

/// A panic finds its report's address in `atmi_report`, since only a kernel can read its own
/// arguments. Storing that just before each call leaves nothing to pay where nothing goes wrong.
fn lend_report(kernel: &str, body: &str) -> Result<String, String> {
    const CALL: &str = "{ // callseq";
    let calls = body.lines().filter(|line| line.trim_start().starts_with("call")).count();
    if body.matches(CALL).count() != calls {
        return Err(format!("this version of LLVM does not mark the calls of `{kernel}`"));
    }
    let address = format!("[{kernel}_param_0];");
    let store = format!(
        "{{ .reg .b64 report; ld.param.u64 report, {address} st.shared.u64 [atmi_report], report; }}"
    );
    let lines = body.lines().map(|line| match line.trim().strip_suffix("[atmi_report];") {
        Some(load) => format!("\t{}{address}\n", load.replace("ld.shared", "ld.param")),
        None if line.contains(CALL) => format!("\t{store}\n{line}\n"),
        None => format!("{line}\n"),
    });
    Ok(lines.collect())
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    #[test]
    fn barriers_are_aligned_unless_a_thread_can_leave() {
        let body = "bar.sync 0;\nbar.red.popc.u32 %r1, 0, p;\nshfl.sync.idx.b32;\n";
        assert_eq!(super::unalign(body), body);
        let unaligned = "barrier.sync 0;\nbar.red.popc.u32 %r1, 0, p;\nshfl.sync.idx.b32;\nexit;";
        assert_eq!(super::unalign(&format!("{body}exit;")), unaligned);
    }

    #[test]
    fn the_bitcode_is_that_of_the_text() {
        let run = |script| {
            let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/rust");
            Command::new("sh").args(["-c", script]).current_dir(folder).output().unwrap().stdout
        };
        let stored = String::from_utf8(run("llvm-dis-22 <nvidia.bc")).unwrap();
        assert!(stored.contains("@atmi_local_base"), "llvm-dis-22 gave {stored:?}");
        assert_eq!(stored.as_bytes(), run("llvm-as-22 <nvidia.ll | llvm-dis-22"));
    }
}
