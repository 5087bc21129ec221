//! The Rust workloads are compiled for every GPU. The build has checked their signatures.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;

#[test]
fn each_workload_is_in_an_image_for_each_architecture() {
    let mut targets = BTreeMap::<String, BTreeSet<String>>::new();
    for file in fs::read_dir(concat!(env!("OUT_DIR"), "/atmi/embedded")).unwrap().flatten() {
        if !file.file_name().to_string_lossy().starts_with("atmi_image_") {
            continue;
        }
        let bytes = fs::read(file.path()).unwrap();
        let image = atmi_object::read(&bytes).unwrap().remove(0);
        let names = image.kernels.iter().filter_map(|it| it.name.strip_prefix("atmi_rust_"));
        let names = names.map(|name| name.rsplit_once('_').unwrap().0.to_owned());
        targets.entry(image.target.to_string()).or_default().extend(names);
    }
    let workloads = "combine empty histogram histogram_local matmul overwrite reduce saxpy \
                     stencil2d update";
    let all = ["gfx1030", "gfx1100", "gfx1201", "gfx90a", "gfx942", "sm_70"];
    assert_eq!(Vec::from_iter(targets.keys()), all, "the build needs rust-src");
    for (target, names) in targets {
        assert_eq!(Vec::from_iter(names).join(" "), workloads, "{target}");
    }
}
