//! Object files, shared libraries and programs for a CPU.

use super::{Content, Part};
use crate::elf::Elf;

/// The sections in which compilers keep GPU code.
const SECTIONS: [&str; 4] = [".nv_fatbin", "__nv_relfatbin", ".hip_fatbin", ".llvm.offloading"];

/// With relocatable device code, HIP adds a section for each target, named by this and its ID.
const BUNDLE_SECTION: &str = "__CLANG_OFFLOAD_BUNDLE__";

/// `atmi-build` gives each image a symbol that starts so.
const IMAGE_SYMBOL: &str = "atmi_image_";

pub(crate) fn parts(elf: &Elf) -> Vec<Part> {
    let holds_code = |name: &str| {
        SECTIONS.contains(&name)
            || name.strip_prefix(BUNDLE_SECTION).is_some_and(|id| !id.starts_with("host-"))
    };
    let sections = elf.sections.iter().filter(|s| holds_code(s.name) && !s.range.is_empty());
    let sections = sections.map(|section| (section.name, section.range.clone()));
    let part =
        |(label, range): (&str, _)| Part { label: label.into(), range, content: Content::Plain };
    sections.chain(elf.variables_named(IMAGE_SYMBOL)).map(part).collect()
}
