//! Compiles a Rust module or crate for one vendor's GPUs, with the rustc that runs the build.
//!
//! [`cache`] holds `core` for each target, and a Cargo [`package`] around each source. rustc writes
//! PTX for [`nvidia`]. For AMD it writes LLVM's text, which [`amd`] finishes for each architecture.

mod amd;
mod cache;
mod host;
mod llvm;
mod nvidia;
mod package;
pub(crate) mod pins;
mod prune;
mod remainder;
mod steering;
mod toolchain;

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::architecture::{Architecture, Vendor};
use crate::cargo::{Cargo, given};
use crate::compile::{Compiled, Source, depfile, run};
use crate::error::{Error, Result};
use crate::files;
use cache::Cache;
use package::Package;
pub(crate) use package::features;
pub(crate) use toolchain::Toolchain;

fn triple(vendor: Vendor) -> &'static str {
    match vendor {
        Vendor::Nvidia => "nvptx64-nvidia-cuda",
        Vendor::Amd => "amdgcn-amd-amdhsa",
    }
}

/// What every crate for a GPU is compiled with, `core` included.
fn flags(vendor: Vendor) -> Vec<String> {
    let processor = if vendor == Vendor::Nvidia { nvidia::OLDEST } else { amd::PLACEHOLDER };
    vec![
        format!("-Ctarget-cpu={processor}"),
        // Without these two, the optimisers copy a barrier into both arms of a divergent branch.
        "-Zmir-enable-passes=-JumpThreading".into(),
        "-Cllvm-args=-force-attribute=convergent".into(),
        // A panic knows a `&str` by the address of its formatter, so there must be one.
        "-Zshare-generics=yes".into(),
    ]
}

impl Toolchain {
    pub fn compile(&self, cargo: &mut Cargo, source: &Source) -> Result<Compiled> {
        let cache = Cache::open(cargo, self)?;
        let sysroot = cache.sysroot(self, source.vendor)?;
        let package = Package::write(cargo, &cache, source)?;
        // rustc runs in the package's folder. It would take a comma in a whole path for a list.
        let output = triple(source.vendor);
        let failed = |cause: String| {
            let (path, vendor) = (source.path.display(), source.vendor);
            Error::new(format!("rustc cannot compile `{path}` for {vendor} GPUs: {cause}"))
        };
        let mut command = self.cargo(cargo, &cache, &sysroot, source.vendor)?;
        command.arg("--manifest-path").arg(package.folder.join("Cargo.toml")).arg("--");
        run(command.args(last_flags(cargo, source.vendor, output))).map_err(failed)?;

        let sources = sources(cargo, &cache, source.vendor)?;
        sources.iter().chain(&package.manifests).for_each(|path| cargo.watch(path));
        let read = |suffix| {
            let bytes = files::read(&package.folder.join(format!("{output}.{suffix}")))?;
            Ok::<_, Error>(String::from_utf8_lossy(&bytes).into_owned())
        };
        let text = read("ll")?;
        let images = match source.vendor {
            Vendor::Nvidia => {
                let image = nvidia::link(self, &text, &read("ptx")?).map_err(failed)?;
                vec![(Architecture::parse("compute_70")?, image)]
            }
            Vendor::Amd => amd::link(self, &text, source, &package.folder).map_err(failed)?,
        };
        let architectures = images.iter().map(|image| image.0.clone()).collect();
        let is_recorded = crate::prebuilt::update_wanted(cargo);
        let packages = is_recorded.then(|| packages(cargo, &package, source.vendor)).transpose()?;
        let (sources, packages) = (sources.into_iter().collect(), packages.unwrap_or_default());
        Ok(Compiled { architectures, images, sources, packages })
    }

    fn cargo(
        &self,
        cargo: &Cargo,
        cache: &Cache,
        sysroot: &Path,
        vendor: Vendor,
    ) -> Result<Command> {
        let mut flags = flags(vendor);
        flags.extend([format!("--sysroot={}", sysroot.display()), "--cfg=atmi_gpu".into()]);
        flags.extend(self.has_known_format().then(|| "--cfg=atmi_known_format".into()));
        let mut command = Command::new(given("CARGO")?);
        // These describe the host's package, and would mislead the build scripts of dependencies.
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if text.starts_with("CARGO_CFG_") || text.starts_with("CARGO_FEATURE_") {
                command.env_remove(name);
            }
        }
        command
            // Cargo reads its settings, such as a vendor folder, from where it is started.
            .current_dir(&cargo.root)
            .env("RUSTC_BOOTSTRAP", "1")
            .env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"))
            .env("CARGO_TARGET_DIR", cache.target())
            .env("CARGO_BUILD_BUILD_DIR", cache.target())
            .env_remove("RUSTC_WORKSPACE_WRAPPER")
            .args(["rustc", "--quiet", "--lib", "--profile=gpu", "--crate-type=staticlib"])
            .args(["--target", triple(vendor)]);
        Ok(command)
    }
}

/// For the crate of the kernels alone. The host's compiler reports its warnings.
fn last_flags(cargo: &Cargo, vendor: Vendor, output: &str) -> Vec<String> {
    let mut flags = vec![
        format!("--emit=llvm-ir={output}.ll"),
        format!("--remap-path-prefix={}=", cargo.root.display()),
        "-Zcrate-attr=feature(abi_gpu_kernel)".into(),
        "--cap-lints=allow".into(),
    ];
    flags.extend((vendor == Vendor::Nvidia).then(|| format!("--emit=asm={output}.ptx")));
    flags.extend(features().iter().map(|name| format!("--cfg=feature={name:?}")));
    flags
}

/// The files of the kernels, and of their dependencies that are not in a registry.
fn sources(cargo: &Cargo, cache: &Cache, vendor: Vendor) -> Result<Vec<PathBuf>> {
    let rule = files::read(&cache.target().join(triple(vendor)).join("gpu/libkernels.d"))?;
    let all = depfile::parse(&String::from_utf8_lossy(&rule));
    let given = all.iter().filter(|path| !path.starts_with(&cache.folder));
    Ok(given.map(|path| cargo.relative(path)).collect())
}

/// The name and version of each crate that the kernels are compiled with.
fn packages(cargo: &Cargo, package: &Package, vendor: Vendor) -> Result<Vec<String>> {
    let manifest = package.folder.join("Cargo.toml");
    let mut command = Command::new(given("CARGO")?);
    command.current_dir(&cargo.root).env("RUSTC_BOOTSTRAP", "1");
    command.args(["tree", "--quiet", "--color=never", "--edges=normal", "--prefix=none"]);
    command.args(["--target", triple(vendor), "--manifest-path"]).arg(&manifest);
    let tree = run(&mut command).map_err(|cause| Error::cannot("read", &manifest, cause))?;
    let names = tree.lines().skip(1).filter_map(|line| {
        let (name, rest) = line.split_once(" v")?;
        Some(format!("{name} {}", rest.split(' ').next()?))
    });
    Ok(BTreeSet::from_iter(names).into_iter().collect())
}
