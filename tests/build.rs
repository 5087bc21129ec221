//! Embeds the GPU kernels of the tests, and lists the pages of the manual.

use std::path::Path;

fn main() {
    list_pages();
    atmi_build::Build::new()
        .file("kernels/conformance.cu")
        .for_both_vendors()
        .or_prebuilt("kernels/prebuilt")
        .file("kernels/existing.cu")
        .for_both_vendors()
        .or_prebuilt("kernels/prebuilt")
        .file("kernels/matrices.cu")
        .for_both_vendors()
        .or_prebuilt("kernels/prebuilt")
        .file("kernels/future.ptx")
        .clang_alone()
        .embed();
}

/// Writes an item for each page, with the page as its documentation.
fn list_pages() {
    let (readme, docs) = (Path::new("../README.md"), Path::new("../docs"));
    let mut pages: Vec<_> = docs.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    // `atmi-blas` and `atmi-mpi` test their own pages.
    pages.retain(|page| !page.ends_with("blas.md") && !page.ends_with("clusters.md"));
    pages.push(readme.to_owned());
    let item = |page: &std::path::PathBuf| {
        let name = page.file_stem().unwrap().to_string_lossy().to_lowercase().replace('-', "_");
        format!("#[doc = include_str!({:?})]\nmod r#{name} {{}}\n", page.canonicalize().unwrap())
    };
    let list = Path::new(&std::env::var_os("OUT_DIR").unwrap()).join("pages.rs");
    std::fs::write(list, pages.iter().map(item).collect::<String>()).unwrap();
    println!("cargo::rerun-if-changed={}", docs.display());
}
