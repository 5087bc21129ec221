//! GPU code that is loaded at run time.

use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use crate::gpu::Gpu;
use crate::gpu::code::Library;
use crate::gpu::staging::Route;
use crate::runtime::Runtime;
use atmi_device::{Address, DeviceError};
use bytemuck::Pod;
use std::path::Path;
use std::sync::Arc;

/// GPU code that was loaded at run time. It is unloaded when its clones, the kernels that use it
/// and their tasks are all gone.
#[derive(Clone)]
pub struct Module {
    pub(super) library: Arc<Library>,
    pub(super) engine: Arc<Engine>,
}

impl Runtime {
    /// Loads a file of any kind that `atmi inspect` reads.
    ///
    /// # Safety
    ///
    /// Its code is trusted, as that of a shared library is.
    pub unsafe fn load_module(&self, path: impl AsRef<Path>) -> Result<Module> {
        let name = path.as_ref().display().to_string();
        let bytes = std::fs::read(path)
            .map_err(|e| Error::new(ErrorKind::System, format!("cannot read {name}: {e}")))?;
        // SAFETY: the caller's promise.
        unsafe { self.load_named(name, &bytes) }
    }

    /// Like [`load_module`](Self::load_module), from memory.
    ///
    /// # Safety
    ///
    /// Its code is trusted, as that of a shared library is.
    pub unsafe fn load_module_bytes(&self, bytes: &[u8]) -> Result<Module> {
        // SAFETY: the caller's promise.
        unsafe { self.load_named("a module in memory".into(), bytes) }
    }

    unsafe fn load_named(&self, name: String, bytes: &[u8]) -> Result<Module> {
        let images = atmi_device::object::read(bytes)
            .map_err(|e| Error::invalid(format!("cannot load {name}: {e}")))?;
        let images = images.into_iter().map(atmi_device::object::Image::into_owned).collect();
        // SAFETY: the caller's promise.
        let library = Arc::new(unsafe { Library::new(name, images) });
        Ok(Module { library, engine: self.engine.clone() })
    }
}

impl Module {
    /// The names of its kernels.
    pub fn kernels(&self) -> Vec<&str> {
        let kernels = self.library.images.iter().flat_map(|image| &image.kernels);
        kernels
            .map(|kernel| kernel.name.as_str())
            .collect::<std::collections::BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    fn symbol(&self, index: usize, name: &str) -> Result<(&Gpu, Address, usize)> {
        let gpu = self.engine.gpus.get(index).ok_or_else(|| self.engine.no_gpu(name, index))?;
        let images: Vec<_> = self.library.images.iter().collect();
        for image in gpu.device.rank(&images) {
            // SAFETY: the library keeps the module loaded.
            let find = |module| unsafe { gpu.device.symbol(module, name) };
            match self.library.module(gpu, image).and_then(find) {
                Ok((address, bytes)) => return Ok((gpu, address, bytes)),
                Err(DeviceError::Refused(_)) => {}
                Err(error) => return Err(gpu.error(error)),
            }
        }
        Err(Error::invalid(format!(
            "{} has no global variable `{name}` for {gpu}",
            self.library.name
        )))
    }

    /// Reads a global variable on one GPU, at once.
    ///
    /// # Safety
    ///
    /// No unfinished task writes it.
    pub unsafe fn read_symbol<T: Pod>(&self, gpu: usize, name: &str) -> Result<Vec<T>> {
        let (gpu, address, bytes) = self.symbol(gpu, name)?;
        let size = size_of::<T>();
        if size == 0 || bytes % size != 0 {
            return Err(Error::invalid(format!(
                "`{name}` has {bytes} bytes, and an element {size}"
            )));
        }
        let mut elements = vec![T::zeroed(); bytes / size];
        let ends = [elements.as_mut_ptr().expose_provenance(), address as usize];
        // SAFETY: the variable has that size, and the caller keeps writers away.
        unsafe { gpu.copy_now(&self.engine, Route::Download, ends, bytes) }?;
        Ok(elements)
    }

    /// Replaces a global variable on one GPU, at once.
    ///
    /// # Safety
    ///
    /// No unfinished task uses it, and the module's code is sound with the new value.
    pub unsafe fn write_symbol<T: Pod>(
        &self,
        gpu: usize,
        name: &str,
        elements: &[T],
    ) -> Result<()> {
        let (gpu, address, bytes) = self.symbol(gpu, name)?;
        if size_of_val(elements) != bytes {
            return Err(Error::invalid(format!(
                "`{name}` has {bytes} bytes, not {}",
                size_of_val(elements)
            )));
        }
        let ends = [address as usize, elements.as_ptr().expose_provenance()];
        // SAFETY: the variable has that size, and the caller keeps its users away.
        unsafe { gpu.copy_now(&self.engine, Route::Upload, ends, bytes) }
    }
}

impl std::fmt::Debug for Module {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Module")
            .field("name", &self.library.name)
            .field("kernels", &self.kernels())
            .finish()
    }
}
