//! Source that is compiled at run time, and what it gave.

use super::nvrtc;
use super::tuner::{Folder, fingerprint};
use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::Runtime;
use crate::task::kernel::Kernel;
use atmi_device::DeviceInfo;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::sync::Arc;

/// A source may depend on the shape, so there is no end of them.
const MOST_KEPT: usize = 1024;

/// CUDA C++ for NVRTC, with its options. The result is kept in the cache folder, unless it
/// includes a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    pub(super) text: Cow<'static, str>,
    pub(super) kernel: String,
    pub(super) options: Vec<String>,
}

impl Source {
    /// `kernel` names a `__global__` function of `text`, or an instance of a template, such as
    /// `scale<float, 4>`.
    ///
    /// # Safety
    ///
    /// The code is trusted, as embedded code is: it takes the arguments of the instance's task,
    /// and keeps to them. Only their count and their sizes are checked.
    pub unsafe fn new(text: impl Into<Cow<'static, str>>, kernel: impl Into<String>) -> Self {
        Source { text: text.into(), kernel: kernel.into(), options: Vec::new() }
    }

    /// Defines a preprocessor macro.
    #[must_use]
    pub fn define(self, name: &str, value: impl std::fmt::Display) -> Self {
        self.option(format!("--define-macro={name}={value}"))
    }

    /// Adds one option of NVRTC, such as `--use_fast_math`.
    #[must_use]
    pub fn option(mut self, option: impl Into<String>) -> Self {
        self.options.push(option.into());
        self
    }

    /// Whether it may depend on files, whose changes its fingerprint would miss.
    fn includes_files(&self) -> bool {
        self.text.split('#').skip(1).any(|directive| directive.trim_start().starts_with("include"))
            || self.options.iter().any(|option| option.contains("-include"))
    }

    fn fingerprint(&self, gpu: &DeviceInfo) -> u64 {
        let parts = [&*self.text, &self.kernel, &gpu.target, &gpu.driver].into_iter();
        fingerprint(parts.chain(self.options.iter().map(String::as_str)).map(str::as_bytes))
    }
}

/// A kernel's symbol, a zero, and the cubin that has it.
type Binary = Arc<[u8]>;

/// Compiles each source once.
pub struct Compiler {
    folder: Arc<Folder>,
    binaries: Mutex<FxHashMap<u64, Result<Binary>>>,
}

impl Compiler {
    pub fn new(folder: Arc<Folder>) -> Self {
        Compiler { folder, binaries: Default::default() }
    }

    pub fn binary(&self, source: &Source, gpu: &DeviceInfo) -> Result<Binary> {
        let key = source.fingerprint(gpu);
        once(&self.binaries, key, || {
            let file = (!source.includes_files()).then(|| format!("{key:016x}"));
            if let Some(binary) = file.as_ref().and_then(|file| self.folder.read_code(file)) {
                return Ok(binary.into());
            }
            let (symbol, cubin) = nvrtc::compile(source, &gpu.target)
                .map_err(|why| Error::new(ErrorKind::Device, why))?;
            let binary = [symbol.as_bytes(), &[0], &cubin].concat();
            file.inspect(|file| self.folder.write_code(file, &binary));
            Ok(binary.into())
        })
    }
}

/// The compiled code that one runtime has loaded. It holds the engine, until it is cleared.
#[derive(Default)]
pub struct Loaded(Mutex<FxHashMap<u64, Result<Arc<Kernel>>>>);

impl Loaded {
    pub fn get(&self, engine: &Engine, source: &Source, gpu: usize) -> Result<Arc<Kernel>> {
        if engine.is_closed() {
            return Err(crate::task::submit::shut_down());
        }
        let info = &engine.gpu_info[gpu];
        let kernel = once(&self.0, source.fingerprint(info), || {
            let binary = engine.tuner.compiler.binary(source, info)?;
            let (symbol, cubin) = binary.split_at(memchr::memchr(0, &binary).unwrap_or(0));
            let (runtime, cubin) = (Runtime::unowned(engine), cubin.get(1..).unwrap_or_default());
            // SAFETY: the maker of the source answers for it.
            let module = unsafe { runtime.load_module_bytes(cubin) }?;
            Ok(module.into_kernel(source.kernel.clone(), String::from_utf8_lossy(symbol).into()))
        })?;
        kernel.load_on(&engine.gpus[gpu])?;
        Ok(kernel)
    }

    pub fn clear(&self) {
        let _kernels = std::mem::take(&mut *self.0.lock());
    }
}

/// `make` runs outside the lock, so several threads can make different things.
fn once<T: Clone>(kept: &Mutex<FxHashMap<u64, T>>, key: u64, make: impl FnOnce() -> T) -> T {
    if let Some(known) = kept.lock().get(&key) {
        return known.clone();
    }
    let (made, mut kept) = (make(), kept.lock());
    if kept.len() >= MOST_KEPT {
        kept.clear();
    }
    kept.entry(key).or_insert(made).clone()
}
