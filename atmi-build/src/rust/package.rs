//! The Cargo package that holds a source while it is compiled for GPUs.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::cache::Cache;
use super::host::{Host, local_name};
use crate::cargo::Cargo;
use crate::compile::Source;
use crate::error::{Error, Result};
use crate::files;

const PROFILE: &str = r#"
[workspace]

[profile.gpu]
inherits = "release"
opt-level = 3
debug = false
lto = "fat"
codegen-units = 1
panic = "abort"
trim-paths = "macro"
"#;

pub(super) struct Package {
    pub folder: PathBuf,
    /// The user's files that it was made from.
    pub manifests: Vec<PathBuf>,
}

/// The features that the user's package is being built with.
pub(crate) fn features() -> Vec<String> {
    let list = env::var("CARGO_CFG_FEATURE").unwrap_or_default();
    list.split(',').filter(|name| !name.is_empty()).map(String::from).collect()
}

impl Package {
    pub fn write(cargo: &Cargo, cache: &Cache, source: &Source) -> Result<Package> {
        let (path, manifest) = (cargo.root.join(source.path), cargo.root.join("Cargo.toml"));
        let host = Host::describe(cargo)?;
        let key = files::hash(format!("{path:?}{manifest:?}{:?}", features()).as_bytes());
        let folder = cache.folder.join(format!("kernels-{key}"));

        let root = match path.ends_with("lib.rs") {
            true => path,
            false => {
                files::write(&folder.join("lib.rs"), wrapper(&path))?;
                folder.join("lib.rs")
            }
        };
        let (edition, root) = (&host.package["edition"], json!(root.to_string_lossy()));
        let dependencies = dependencies(&host, source)? + &patches(&host.workspace)?;
        let text = format!(
            "cargo-features = [\"trim-paths\"]\n\
             [package]\nname = \"kernels-{key}\"\nedition = {edition}\n\
             [lib]\nname = \"kernels\"\npath = {root}\n{dependencies}{PROFILE}"
        );
        files::write(&folder.join("Cargo.toml"), text)?;

        // The GPU gets the versions that the host has. Cargo prunes its copy.
        let copied = folder.join("host.lock");
        if let Ok(versions) = files::read(&host.lock())
            && !files::read(&copied).is_ok_and(|old| old == versions)
        {
            files::write(&folder.join("Cargo.lock"), &versions)?;
            files::write(&copied, &versions)?;
        }
        Ok(Package { folder, manifests: host.manifests() })
    }
}

/// A crate root in which the module has its own name, and finds its submodules where it does on
/// the host.
fn wrapper(module: &Path) -> String {
    let file = if module.ends_with("mod.rs") { module.parent().unwrap_or(module) } else { module };
    let name = file.file_stem().unwrap_or_default().to_string_lossy();
    let is_identifier = name.starts_with(char::is_alphabetic)
        && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
    let declaration = match file.parent().filter(|_| is_identifier) {
        Some(folder) => {
            format!("#[path = {folder:?}] mod host {{ pub mod r#{name}; }} use host::*;")
        }
        None => format!("#[path = {module:?}] mod kernels;"),
    };
    format!("#![no_std]\nextern crate atmi as _;\n{declaration}\n")
}

/// The manifest's tables for `atmi`, for `bytemuck` with its derives, and for those named.
fn dependencies(host: &Host, source: &Source) -> Result<String> {
    let find = |name: &str| host.dependency(name);
    let mut names: Vec<_> = source.dependencies.iter().map(String::as_str).collect();
    names.extend(["atmi"].into_iter().chain(find("bytemuck").map(|_| "bytemuck")));
    names.sort_unstable();
    names.dedup();
    let tables = names.into_iter().map(|name| {
        let cause = format!("it needs `{name}`, which is not among the package's dependencies");
        find(name).map(table).ok_or_else(|| Error::cannot("compile", source.path, cause))
    });
    tables.collect()
}

/// The workspace's `[patch]` tables, so that the GPU gets the very crates that the host has.
fn patches(workspace: &Path) -> Result<String> {
    let manifest = workspace.join("Cargo.toml");
    let mut all: toml::Table = toml::from_slice(&files::read(&manifest)?)
        .map_err(|cause| Error::cannot("read", &manifest, cause))?;
    all.retain(|key, _| key == "patch");
    let registries = all.iter_mut().filter_map(|(_, it)| it.as_table_mut()).flatten();
    for (_, patch) in registries.filter_map(|(_, it)| it.as_table_mut()).flatten() {
        if let Some(toml::Value::String(path)) = patch.get_mut("path") {
            *path = workspace.join(&path).to_string_lossy().into();
        }
    }
    Ok(all.to_string())
}

/// JSON's strings, booleans and lists are TOML's too.
pub(super) fn table(dependency: &Value) -> String {
    let mut dependency = dependency.clone();
    if dependency["name"] == "bytemuck" {
        // Some of its other features need an allocator.
        dependency["features"] = json!(["derive", "min_const_generics"]);
    } else if dependency["name"] == "atmi" {
        dependency["req"] = json!(concat!("=", env!("CARGO_PKG_VERSION")));
        (dependency["features"], dependency["uses_default_features"]) = (json!([]), json!(false));
    }
    let mut table = format!("[dependencies.{}]\n", json!(local_name(&dependency)));
    let mut line = |key: &str, value: &Value| {
        table.extend((!value.is_null()).then(|| format!("{key} = {value}\n")));
    };
    line("package", &dependency["name"]);
    line("features", &dependency["features"]);
    line("default-features", &dependency["uses_default_features"]);
    line("path", &dependency["path"]);
    match dependency["source"].as_str().map(|source| source.strip_prefix("git+")) {
        Some(Some(address)) => {
            let (address, query) = address.split_once('?').unwrap_or((address, ""));
            line("git", &json!(address));
            query.split_once('=').inspect(|(key, value)| line(key, &json!(value)));
        }
        Some(None) => {
            line("version", &dependency["req"]);
            line("registry-index", &dependency["registry"]);
        }
        None => {}
    }
    table
}
