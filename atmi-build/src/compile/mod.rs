//! Compiles a source for each architecture of one vendor.

mod command;
pub(crate) mod depfile;
mod find;
mod headers;

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, thread};

use atmi_object::{FIRST_WITH_WAITS, Portability, with_waits};

use crate::architecture::{Architecture, Vendor};
use crate::cargo::Cargo;
use crate::error::{Error, Result};
use crate::files;
pub(crate) use command::undefined_function;
use headers::Headers;

pub(crate) const AMD_DEFAULTS: &[&str] = &["gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Language {
    Cuda,
    Hip,
    OpenCl,
    Rust,
}

impl Language {
    pub fn of(path: &Path) -> Option<Language> {
        match path.extension()?.to_ascii_lowercase().to_str()? {
            "cu" => Some(Language::Cuda),
            "hip" => Some(Language::Hip),
            "cl" => Some(Language::OpenCl),
            "rs" => Some(Language::Rust),
            _ => None,
        }
    }

    /// The vendor that it is compiled for, unless both are asked for.
    pub fn vendor(self) -> Vendor {
        if self == Language::Cuda { Vendor::Nvidia } else { Vendor::Amd }
    }
}

/// The options that all sources of a `Build` share.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub includes: Vec<PathBuf>,
    pub defines: Vec<(String, String)>,
    pub nvcc_flags: Vec<String>,
    pub clang_flags: Vec<String>,
    pub architectures: Vec<Architecture>,
    pub clang_alone: bool,
}

/// A source, to be built for one vendor.
pub(crate) struct Source<'a> {
    pub path: &'a Path,
    pub language: Language,
    pub vendor: Vendor,
    pub options: &'a Options,
    /// The crates that a Rust source uses.
    pub dependencies: &'a [String],
}

impl Source<'_> {
    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn named_architectures(&self) -> impl Iterator<Item = &Architecture> {
        // Rust gives one PTX for them all.
        let matter = (self.language, self.vendor) != (Language::Rust, Vendor::Nvidia);
        self.options.architectures.iter().filter(move |name| matter && name.vendor() == self.vendor)
    }

    /// The hash of one of its files, and of the features that this may test.
    pub fn hash(&self, bytes: Vec<u8>) -> String {
        let mut bytes = files::plain(bytes);
        if self.language == Language::Rust {
            let text = String::from_utf8_lossy(&bytes).into_owned();
            let quoted = crate::rust::features().into_iter().map(|name| format!("{name:?}"));
            bytes.extend(quoted.filter(|name| text.contains(name)).flat_map(String::into_bytes));
        }
        files::hash(&bytes)
    }
}

#[derive(Default)]
pub(crate) struct Compiled {
    /// Those that were named, or the defaults.
    pub architectures: Vec<Architecture>,
    pub images: Vec<(Architecture, Vec<u8>)>,
    /// The source and the headers that it read, as the compiler names them.
    pub sources: BTreeSet<PathBuf>,
    /// The name and version of each crate of a Rust source, if prebuilt images are being written.
    pub packages: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tool {
    Nvcc,
    Hipcc,
    Clang,
}

pub(crate) struct Compiler {
    tool: Tool,
    program: PathBuf,
}

impl Compiler {
    pub fn compile(&self, cargo: &mut Cargo, source: &Source) -> Result<Compiled> {
        let architectures = self.architectures(source)?;
        let headers = Headers::write(cargo, source.options)?;
        let mut compiled = Compiled { architectures, ..Default::default() };
        let outputs = self.outputs(&compiled.architectures);
        let runs = in_parallel(&outputs, |output| self.run(cargo, source, &headers, output));
        for (output, run) in outputs.into_iter().zip(runs) {
            let run = run?;
            cargo.warn(&run.warnings);
            compiled.images.push((output, run.image));
            let not_ours = |path: &PathBuf| !path.starts_with(&cargo.work);
            compiled.sources.extend(run.sources.into_iter().filter(not_ours));
        }
        compiled.sources.iter().for_each(|path| cargo.watch(path));
        Ok(compiled)
    }

    fn architectures(&self, source: &Source) -> Result<Vec<Architecture>> {
        let defaults: &[&str] = match (source.vendor, self.tool) {
            _ if source.named_architectures().next().is_some() => {
                return Ok(source.named_architectures().cloned().collect());
            }
            (Vendor::Nvidia, Tool::Nvcc) => &["sm_75", "sm_80", "sm_90"],
            (Vendor::Nvidia, _) => &["compute_70"],
            (Vendor::Amd, _) => AMD_DEFAULTS,
        };
        defaults.iter().map(|name| Architecture::parse(name)).collect()
    }

    /// The images to make. Clang alone cannot make a cubin, and later GPUs need some PTX.
    fn outputs(&self, architectures: &[Architecture]) -> Vec<Architecture> {
        let targets = architectures.iter().filter_map(Architecture::nvidia);
        let forward = targets.filter(|target| target.portability == Portability::Forward);
        let newest = forward.max_by_key(|target| target.sm).map(Architecture::Ptx);
        let mut outputs = Vec::new();
        for architecture in architectures.iter().chain(&newest) {
            let output = match *architecture {
                Architecture::Cubin(target) if self.tool != Tool::Nvcc => Architecture::Ptx(target),
                _ => architecture.clone(),
            };
            if !outputs.contains(&output) {
                outputs.push(output);
            }
        }
        outputs
    }

    fn run(
        &self,
        cargo: &Cargo,
        source: &Source,
        headers: &Headers,
        architecture: &Architecture,
    ) -> Result<Run> {
        let output = cargo.work.join(format!("output.{}", architecture.file_suffix()));
        let depfile = output.with_added_extension("d");
        // A flag such as `--version` makes a compiler succeed without writing these.
        files::write(&output, "")?;
        files::write(&depfile, "")?;
        let failed = |cause: String| {
            let (path, program) = (source.path.display(), self.program.display());
            Error::new(format!("{program} cannot compile `{path}` for {architecture}: {cause}"))
        };
        let invoke = |arguments: Result<Vec<OsString>, String>| {
            let mut command = Command::new(&self.program);
            command.args(arguments?).current_dir(&cargo.root);
            if self.tool == Tool::Hipcc {
                command.env("HIP_PLATFORM", "amd");
            }
            run(&mut command)
        };
        let compile_for = |architecture| {
            invoke(command::arguments(self.tool, source, headers, architecture, &output, &depfile))
        };
        let warnings = match *architecture {
            // Its kernels get their waits between the two halves of nvcc's work.
            Architecture::Cubin(target) if target.sm >= FIRST_WITH_WAITS => {
                let first = compile_for(&Architecture::Ptx(target)).map_err(failed)?;
                let (ptx, path) = (files::read(&output)?, output.with_added_extension("ptx"));
                files::write(&path, with_waits(&ptx).unwrap_or(ptx))?;
                let second = invoke(command::assembly(source, architecture, &path, &output));
                [first, second.map_err(failed)?].join("\n").trim().into()
            }
            _ => compile_for(architecture).map_err(failed)?,
        };
        let image = files::read(&output)?;
        if self.tool == Tool::Clang
            && let Some(name) = command::undefined_function(&image)
        {
            return Err(failed(format!("it calls `{name}`, which nothing defines")));
        }
        let sources = depfile::parse(&String::from_utf8_lossy(&files::read(&depfile)?));
        if sources.is_empty() {
            return Err(failed(format!("it did not list the files that it read\n{warnings}")));
        }
        Ok(Run { image, warnings, sources })
    }
}

struct Run {
    image: Vec<u8>,
    warnings: String,
    sources: Vec<PathBuf>,
}

/// Runs a compiler. The result, good or bad, is what it printed.
pub(crate) fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output().map_err(|cause| cause.to_string())?;
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).trim_end().into();
    if output.status.success() { Ok(text) } else { Err(format!("{}\n{text}", output.status)) }
}

/// Does `work` for each of `items`, as many at a time as Cargo has jobs.
pub(crate) fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let jobs = env::var("NUM_JOBS").ok().and_then(|jobs| jobs.parse().ok()).unwrap_or(1);
    let batches = items.chunks(usize::max(jobs, 1)).flat_map(|batch| {
        thread::scope(|scope| {
            let threads: Vec<_> = batch.iter().map(|item| scope.spawn(|| work(item))).collect();
            threads.into_iter().map(|thread| thread.join()).collect::<Vec<_>>()
        })
    });
    batches.map(|result| result.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
}
