//! From the LLVM text that rustc wrote to a code object for each AMD architecture.
//!
//! rustc compiles for one placeholder, so one `core` and one run of Cargo serve them all.

use std::path::Path;
use std::process::Command;

use super::prune::{self, llvm_function};
use super::{Toolchain, llvm, steering};
use crate::architecture::Architecture;
use crate::compile::{AMD_DEFAULTS, Source, in_parallel, run};
use crate::files;

/// The oldest architecture that ROCm runs, so the optimiser assumes nothing of a later one.
pub(super) const PLACEHOLDER: &str = "gfx900";
const PRIMITIVES: &str = include_str!("amd.ll");

pub(super) fn link(
    toolchain: &Toolchain,
    text: &str,
    source: &Source,
    folder: &Path,
) -> Result<Vec<(Architecture, Vec<u8>)>, String> {
    let bitcode = folder.join("amd.bc");
    let library = toolchain.llvm().unwrap_or_default();
    let assembled = llvm::Module::parse(&library, &finish(&prune::LLVM.prune(text))?)
        .and_then(llvm::Module::bitcode)
        .map_err(|cause| cause.to_string())?;
    files::write(&bitcode, assembled).map_err(|cause| cause.to_string())?;

    let mut architectures = Vec::new();
    for named in source.named_architectures() {
        architectures.extend((!architectures.contains(named)).then(|| named.clone()));
    }
    if architectures.is_empty() {
        architectures.extend(AMD_DEFAULTS.iter().map(|&name| Architecture::Amd(name.into())));
    }
    let link = |architecture: &Architecture| {
        let output = folder.join(architecture.file_suffix());
        // Without a setting for `xnack` or `sramecc`, the code runs with either.
        let name = architecture.to_string();
        let processor = name.split(':').next().unwrap_or_default();
        let mut lld = Command::new(toolchain.lld());
        lld.args(["-flavor", "gnu", "-shared", "--no-undefined", "--gc-sections", "--lto-O3"]);
        lld.arg(format!("-plugin-opt=mcpu={processor}")).arg(&bitcode).arg("-o").arg(&output);
        run(&mut lld)?;
        Ok((architecture.clone(), files::read(&output).map_err(|cause| cause.to_string())?))
    };
    in_parallel(&architectures, link).into_iter().collect()
}

/// Leaves the architecture to the linker, defines the primitives, and wraps and notes each entry point.
fn finish(text: &str) -> Result<String, String> {
    let mut finished = String::new();
    for line in text.lines() {
        let declared = line.strip_prefix("declare ").and_then(llvm_function);
        if declared.is_some_and(|name| PRIMITIVES.contains(&format!(" @{name}("))) {
            continue;
        } else if line.starts_with("define ") && line.contains(" amdgpu_kernel ") {
            finished += &wrap(line).ok_or_else(|| format!("this is no entry point: {line}"))?;
        } else if line.starts_with("attributes ") {
            finished += &line.replace(&format!("\"target-cpu\"=\"{PLACEHOLDER}\""), "nounwind");
        } else {
            finished += line;
        }
        finished.push('\n');
    }
    for note in steering::notes(text) {
        finished += &format!("module asm \".ident \\22{note}\\22\"\n");
    }
    Ok(finished + PRIMITIVES)
}

/// Given the first line of an entry point, whose first parameter is a reference and whose others
/// are pointers: a kernel that takes that struct itself, and the first line of a plain function.
fn wrap(line: &str) -> Option<String> {
    let (name, (_, rest)) = (llvm_function(line)?, line.split_once('(')?);
    let size = rest.split_once("dereferenceable(")?.1.split_once(')')?.0;
    // Attributes such as `captures(address, provenance)` have commas too.
    let buffers: Vec<_> = rest.split(", ptr ").skip(1).collect();
    let (mut declared, mut casts, mut passed) = (String::new(), String::new(), String::new());
    for (index, buffer) in buffers.iter().enumerate() {
        let exclusive = if buffer.starts_with("noalias") { "noalias " } else { "" };
        declared += &format!(", ptr addrspace(1) {exclusive}%buffer{index}");
        casts +=
            &format!("  %flat{index} = addrspacecast ptr addrspace(1) %buffer{index} to ptr\n");
        passed += &format!(", ptr %flat{index}");
    }
    Some(format!(
        "define protected amdgpu_kernel void @{name}(\
         ptr addrspace(4) byref([{size} x i8]) align 8 %block{declared}) \
         \"uniform-work-group-size\"=\"true\" {{\n  \
         %values = addrspacecast ptr addrspace(4) %block to ptr\n{casts}  \
         call void @{name}.body(ptr %values{passed}) alwaysinline\n  \
         ret void\n}}\n\
         define internal void @{name}.body({rest}"
    ))
}
