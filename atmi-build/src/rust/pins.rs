//! The lines of a prebuilt record that say which dependencies a Rust source was compiled with.
//!
//! ```text
//! dependency HASH glam
//! package HASH glam 0.30.8
//! file HASH ../helper/src/lib.rs
//! ```
//!
//! They stand for a table of the manifest, an entry of the lock file, and a path dependency's file.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::host::Host;
use super::package::table;
use crate::cargo::Cargo;
use crate::compile::{Compiled, Source};
use crate::error::{Error, Result};
use crate::files;

const KINDS: [&str; 3] = ["dependency", "package", "file"];

/// The dependencies as they are now.
struct Present {
    root: PathBuf,
    host: Host,
    lock: toml::Table,
}

impl Present {
    fn read(cargo: &mut Cargo) -> Result<Present> {
        let host = Host::describe(cargo)?;
        host.manifests().iter().for_each(|path| cargo.watch(path));
        let lock = files::read(&host.lock()).ok().and_then(|bytes| toml::from_slice(&bytes).ok());
        Ok(Present { root: cargo.root.clone(), host, lock: lock.unwrap_or_default() })
    }

    fn relative(&self, path: &Path) -> String {
        files::portable(&pathdiff::diff_paths(path, &self.root).unwrap_or_else(|| path.into()))
    }

    /// None if there is no such thing.
    fn hash(&self, kind: &str, name: &str) -> Option<String> {
        let bytes = match kind {
            "dependency" => {
                let mut dependency = self.host.dependency(name)?.clone();
                let path = dependency["path"].as_str().map(|path| self.relative(Path::new(path)));
                dependency["path"] = path.into();
                table(&dependency).into_bytes()
            }
            "package" => {
                let (name, version) = name.split_once(' ')?;
                let all = self.lock.get("package")?.as_array()?.iter();
                let found = all.filter_map(|package| {
                    let field = |key| package.get(key)?.as_str();
                    (field("name")? == name && field("version")? == version)
                        .then(|| field("source").unwrap_or("a path"))
                });
                Some(found.collect::<String>()).filter(|it| !it.is_empty())?.into_bytes()
            }
            _ => files::plain(files::read(&self.root.join(name)).ok()?),
        };
        Some(files::hash(&bytes))
    }
}

pub(crate) fn write(cargo: &mut Cargo, source: &Source, compiled: &Compiled) -> Result<String> {
    let present = Present::read(cargo)?;
    let mut outside = BTreeSet::new();
    for path in &compiled.sources {
        let mut manifests = path.ancestors().map(|folder| folder.join("Cargo.toml"));
        let manifest = manifests.find(|manifest| cargo.root.join(manifest).exists());
        // Where atmi is developed, each edit of it would outdate every image.
        let is_ours = |manifest: &PathBuf| present.host.is_member_of_atmi(manifest);
        if !path.starts_with(&cargo.out_dir) && !manifest.as_ref().is_some_and(is_ours) {
            outside.extend(path.is_absolute().then(|| present.relative(path)));
            let theirs = manifest.filter(|manifest| manifest != Path::new("Cargo.toml"));
            outside.extend(theirs.map(|manifest| present.relative(&cargo.root.join(manifest))));
        }
    }
    let names = [source.dependencies.to_vec(), compiled.packages.clone(), Vec::from_iter(outside)];
    let pins = KINDS.into_iter().zip(&names).flat_map(|(kind, names)| {
        let present = &present;
        names.iter().filter_map(move |name| Some((kind, present.hash(kind, name)?, name)))
    });
    Ok(pins.map(|(kind, hash, name)| format!("{kind} {hash} {name}\n")).collect())
}

/// `lines` has the first word and the rest of each line of a record.
pub(crate) fn check(cargo: &mut Cargo, source: &Source, lines: &[(String, String)]) -> Result<()> {
    // Its manifest has been rewritten, and nothing else changes after that.
    if cargo.is_download() || cargo.root.join("Cargo.toml.orig").exists() {
        return Ok(());
    }
    let pins = lines.iter().filter(|(kind, _)| KINDS.contains(&kind.as_str()));
    let pins = Vec::from_iter(pins.filter_map(|(kind, rest)| Some((kind, rest.split_once(' ')?))));
    let is_pinned = |name: &&String| pins.iter().any(|(_, (_, pinned))| pinned == name);
    if let Some(name) = source.dependencies.iter().find(|name| !is_pinned(name)) {
        return Err(Error::new(format!("they do not say which `{name}` they were built with")));
    }
    if pins.is_empty() {
        return Ok(());
    }
    let present = Present::read(cargo)?;
    for (kind, (hash, name)) in pins {
        if present.hash(kind, name).as_deref() != Some(hash) {
            return Err(Error::new(format!(
                "the {kind} `{name}` has changed since they were built"
            )));
        }
        if kind == "file" {
            cargo.watch(Path::new(name));
        }
    }
    Ok(())
}
