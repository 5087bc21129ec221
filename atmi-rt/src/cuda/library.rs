//! Finding NVIDIA's libraries at run time.

#[cfg(feature = "cuda")]
use atmi_device::cuda::release as driver_release;
use std::path::{Path, PathBuf};
#[cfg(not(feature = "cuda"))]
use without_cuda::{self as libloading, driver_release};

/// Variables that may name a CUDA toolkit's folder.
const VARIABLES: [&str; 2] = ["CUDA_HOME", "CUDA_PATH"];
/// Where installers put a toolkit, without always telling the system's loader.
const TOOLKITS: [&str; 2] = ["/usr/local/cuda", "/opt/cuda"];

/// A library of the CUDA toolkit, such as cuBLAS. It is never unloaded.
#[derive(Clone, Copy, Debug)]
pub struct Library(&'static libloading::Library);

impl Library {
    /// Loads `lib{name}.so`: the file that `ATMI_{NAME}_LIBRARY` names, or else the first of
    /// `versions` that the system's loader finds, or that a toolkit has. The variable may be `none`.
    ///
    /// The error says why not, and what to do. The library is trusted, as a linked one is.
    pub fn load(name: &str, versions: &[u32]) -> Result<Library, String> {
        Self::find(name, || search(name, versions))
    }

    /// Like [`load`](Self::load), but passes over the versions that the driver is too old for.
    /// Each comes with the CUDA release that it needs, as in `&[(12, 13), (11, 11)]` for cuSOLVER.
    pub fn load_supported(name: &str, versions: &[(u32, u32)]) -> Result<Library, String> {
        Self::find(name, || {
            let Some(release) = driver_release() else {
                return search(name, &Vec::from_iter(versions.iter().map(|it| it.0)));
            };
            let supported = versions.iter().filter(|&&(_, needed)| needed <= release);
            search(name, &Vec::from_iter(supported.map(|it| it.0)))
                .map_err(|error| format!("{error}, with a driver for CUDA {release}"))
        })
    }

    fn find(name: &str, search: impl FnOnce() -> Result<Library, String>) -> Result<Self, String> {
        let variable = format!("ATMI_{}_LIBRARY", name.to_uppercase());
        match crate::runtime::variables::path(&variable) {
            _ if !cfg!(feature = "cuda") => Err("atmi was built without its feature `cuda`".into()),
            Some(file) if file.as_os_str().eq_ignore_ascii_case("none") => {
                Err(format!("{variable} is `none`"))
            }
            Some(file) => open(&file).map_err(|error| format!("{variable} is wrong: {error}")),
            None => search().map_err(|error| {
                format!("{error}; install the CUDA toolkit, or name the library in {variable}")
            }),
        }
    }

    /// Looks a function up.
    ///
    /// # Safety
    ///
    /// `F` is a pointer to a function of that one's type.
    pub unsafe fn function<F: Copy>(&self, symbol: &str) -> Result<F, String> {
        // SAFETY: the caller's promise. The library is never unloaded.
        unsafe { self.0.get(symbol.as_bytes()) }.map(|found| *found).map_err(|it| it.to_string())
    }
}

fn search(name: &str, versions: &[u32]) -> Result<Library, String> {
    if versions.is_empty() {
        return Err(format!("no version of lib{name}.so will do"));
    }
    let named = VARIABLES.iter().filter_map(std::env::var_os).map(PathBuf::from);
    let toolkits = named.filter(|path| path.is_absolute()).chain(TOOLKITS.map(PathBuf::from));
    let folders = toolkits.flat_map(|toolkit| ["lib64", "lib"].map(|lib| toolkit.join(lib)));
    let files = Vec::from_iter(versions.iter().map(|version| format!("lib{name}.so.{version}")));
    let mut broken = None;
    for folder in [PathBuf::new()].into_iter().chain(folders) {
        for path in files.iter().map(|file| folder.join(file)) {
            match open(&path) {
                Ok(library) => return Ok(library),
                Err(error) if path.is_absolute() && path.exists() => {
                    _ = broken.get_or_insert(error)
                }
                Err(_) => {}
            }
        }
    }
    Err(broken.unwrap_or_else(|| format!("{} cannot be loaded", files.join(" or "))))
}

fn open(path: &Path) -> Result<Library, String> {
    // SAFETY: it is NVIDIA's library, which is made to be loaded so, or one that the user chose.
    let library = unsafe { libloading::Library::new(path) }.map_err(|error| error.to_string())?;
    Ok(Library(Box::leak(Box::new(library))))
}

/// Stands in for `libloading`, which a program for the CPU alone need not compile.
#[cfg(not(feature = "cuda"))]
mod without_cuda {
    pub fn driver_release() -> Option<u32> {
        None
    }

    #[derive(Debug)]
    pub enum Library {}

    impl Library {
        pub unsafe fn new(_: &std::path::Path) -> Result<Library, String> {
            unreachable!("nothing is loaded without the feature")
        }

        pub unsafe fn get<F>(&self, _: &[u8]) -> Result<Box<F>, String> {
            match *self {}
        }
    }
}
