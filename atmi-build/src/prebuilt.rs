//! Checked-in images of a source, and the record that says what they were built from.
//!
//! A folder holds, for each source and vendor, a record such as `heat.cu.amd.txt`:
//!
//! ```text
//! options HASH
//! architecture gfx942
//! source HASH kernels/heat.cu
//! image HASH heat.cu.gfx942.hsaco
//! ```

use std::fs;
use std::path::{Path, PathBuf};

use crate::cargo::Cargo;
use crate::compile::{Compiled, Language, Source};
use crate::error::{Error, Result};
use crate::files;
use crate::rust::pins;

const UPDATE: &str = "ATMI_UPDATE_PREBUILT=1 cargo check";
/// Stands for the folder of a header that the build script generated.
const OUT_DIR: &str = "$OUT_DIR/";

pub(crate) fn update_wanted(cargo: &mut Cargo) -> bool {
    cargo.variable("ATMI_UPDATE_PREBUILT").is_some_and(|value| value != "0") && !cargo.is_download()
}

/// The prebuilt images of one source for one vendor.
pub(crate) struct Prebuilt<'a> {
    source: &'a Source<'a>,
    folder: PathBuf,
    pub record: PathBuf,
}

impl<'a> Prebuilt<'a> {
    pub fn new(cargo: &Cargo, folder: &Path, source: &'a Source) -> Result<Prebuilt<'a>> {
        let folder = cargo.root.join(folder);
        if folder.is_file() {
            let cause = format!("`.or_prebuilt` takes a folder, which `{UPDATE}` fills");
            return Err(Error::cannot("use the file", &folder, cause));
        }
        if local_name(cargo, source.path).is_none() {
            let cause = "with `.or_prebuilt`, give its path from the package's folder";
            return Err(Error::cannot("embed", source.path, cause));
        }
        let vendor = source.vendor.to_string().to_lowercase();
        let record = folder.join(format!("{}.{vendor}.txt", source.name()));
        Ok(Prebuilt { source, folder, record })
    }

    /// The images, or why they do not stand for the source as it is now.
    pub fn load(&self, cargo: &mut Cargo) -> Result<Vec<Vec<u8>>> {
        self.check(cargo).map_err(|cause| {
            Error::new(format!(
                "the prebuilt {} images of `{}` cannot be used: {cause}. \
                 Run `{UPDATE}` on a machine with a compiler.",
                self.source.vendor,
                self.source.path.display(),
            ))
        })
    }

    fn check(&self, cargo: &mut Cargo) -> Result<Vec<Vec<u8>>> {
        // Cargo would run the script every time for a file that is missing.
        if self.folder.exists() {
            cargo.watch(&self.folder);
        }
        let lines = self.read_record()?;
        let values = |key| lines.iter().filter(move |line| line.0 == key).map(|line| &line.1);
        if !values("options").eq([&self.options_hash(cargo)]) {
            return Err(Error::new("the path, defines, include folders or flags have changed"));
        }
        if self.source.language == Language::Rust {
            pins::check(cargo, self.source, &lines)?;
        }
        for wanted in self.source.named_architectures() {
            if !values("architecture").any(|name| *name == wanted.to_string()) {
                return Err(Error::new(format!("they were not built for {wanted}")));
            }
        }
        let mut verify = |value: &String, folder: &Path, hash_of: &dyn Fn(Vec<u8>) -> String| {
            let (hash, name) = value.split_once(' ').unwrap_or_default();
            let generated = name.strip_prefix(OUT_DIR).map(|name| cargo.out_dir.join(name));
            let path = generated.unwrap_or_else(|| folder.join(name));
            let bytes = files::plain(files::read(&cargo.root.join(&path))?);
            cargo.watch(&path);
            if hash_of(bytes.clone()) != hash {
                return Err(Error::new(format!("`{name}` has changed since they were built")));
            }
            Ok(bytes)
        };
        if values("source").next().is_none() || values("image").next().is_none() {
            return Err(Error::new(format!("`{}` is incomplete", self.record.display())));
        }
        values("source").try_for_each(|value| {
            verify(value, Path::new(""), &|bytes| self.source.hash(bytes)).map(drop)
        })?;
        values("image")
            .map(|value| verify(value, &self.folder, &|bytes| files::hash(&bytes)))
            .collect()
    }

    pub fn store(&self, cargo: &mut Cargo, compiled: &Compiled) -> Result<()> {
        let mut record =
            format!("# Written by `{UPDATE}`.\noptions {}\n", self.options_hash(cargo));
        let hash = |bytes| files::hash(&files::plain(bytes));
        for architecture in &compiled.architectures {
            record += &format!("architecture {architecture}\n");
        }
        for path in &compiled.sources {
            if let Some(name) = local_name(cargo, path) {
                let bytes = files::read(&cargo.root.join(path))?;
                record += &format!("source {} {name}\n", self.source.hash(bytes));
            }
        }
        if self.source.language == Language::Rust {
            record += &pins::write(cargo, self.source, compiled)?;
        }
        let mut names = Vec::new();
        for (architecture, bytes) in &compiled.images {
            let name = format!("{}.{}", self.source.name(), architecture.file_suffix());
            files::write(&self.folder.join(&name), bytes)?;
            record += &format!("image {} {name}\n", hash(bytes.clone()));
            names.push(name);
        }
        self.remove_images_except(&names)?;
        files::write(&self.record, record)
    }

    /// Removes the images that the old record lists and the new one does not.
    fn remove_images_except(&self, kept: &[String]) -> Result<()> {
        for (key, value) in self.read_record().unwrap_or_default() {
            let name = value.split_once(' ').unwrap_or_default().1;
            let path = self.folder.join(name);
            let is_ours = key == "image" && path.file_name().is_some_and(|last| last == name);
            if is_ours && path.is_file() && !kept.iter().any(|kept| kept == name) {
                fs::remove_file(&path).map_err(|cause| Error::cannot("remove", &path, cause))?;
            }
        }
        Ok(())
    }

    /// The first word and the rest of each line.
    fn read_record(&self) -> Result<Vec<(String, String)>> {
        let bytes = files::plain(files::read(&self.record)?);
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.lines().filter_map(|line| line.split_once(' '));
        Ok(lines.map(|(key, value)| (key.into(), value.into())).collect())
    }

    fn options_hash(&self, cargo: &Cargo) -> String {
        if self.source.language == Language::Rust {
            // The images hold a part of atmi, which the runtime must agree with.
            let (path, version) = (files::portable(self.source.path), env!("CARGO_PKG_VERSION"));
            let dependencies = self.source.dependencies.join(" ");
            return files::hash(format!("{path}\n{version}\n{dependencies}").as_bytes());
        }
        let options = self.source.options;
        let paths = [self.source.path].into_iter().chain(options.includes.iter().map(|p| &**p));
        let lists: [Vec<String>; 4] = [
            paths.filter_map(|path| local_name(cargo, path)).collect(),
            options.defines.iter().map(|(name, value)| format!("{name}={value}")).collect(),
            options.nvcc_flags.clone(),
            options.clang_flags.clone(),
        ];
        files::hash(lists.map(|list| list.join("\0")).join("\n").as_bytes())
    }
}

/// The name of a file that travels with the package. Those of the machine, such as a toolkit's
/// headers, have none.
fn local_name(cargo: &Cargo, path: &Path) -> Option<String> {
    match path.strip_prefix(&cargo.out_dir) {
        Ok(generated) => Some(format!("{OUT_DIR}{}", files::portable(generated))),
        Err(_) => path.is_relative().then(|| files::portable(path)),
    }
}
