//! Finding NVIDIA's libraries at run time.

use libloading::Library;
use std::path::PathBuf;

/// Variables that may name a CUDA toolkit's folder.
const VARIABLES: [&str; 2] = ["CUDA_HOME", "CUDA_PATH"];
/// Where installers put a toolkit, without always telling the system's loader.
const TOOLKITS: [&str; 2] = ["/usr/local/cuda", "/opt/cuda"];

/// Loads `lib{name}.so` for good: the file that its variable names, or the first of `versions` that
/// the system's loader finds, or else that a toolkit has.
pub fn load(name: &str, versions: &[u32]) -> Result<&'static Library, String> {
    let variable = format!("ATMI_{}_LIBRARY", name.to_uppercase());
    match std::env::var_os(&variable).filter(|file| !file.is_empty()) {
        _ if !cfg!(feature = "cuda") => Err("atmi-blas was built without `cuda`".into()),
        Some(file) if file.eq_ignore_ascii_case("none") => Err(format!("{variable} is `none`")),
        Some(file) => open(&file.into()).map_err(|error| format!("{variable} is wrong: {error}")),
        None => search(name, versions).map_err(|error| {
            format!("{error}; install the CUDA toolkit, or name the library in {variable}")
        }),
    }
}

fn search(name: &str, versions: &[u32]) -> Result<&'static Library, String> {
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

fn open(path: &PathBuf) -> Result<&'static Library, String> {
    // SAFETY: it is NVIDIA's library, which is made to be loaded so, or one that the user chose.
    let library = unsafe { Library::new(path) }.map_err(|error| error.to_string())?;
    Ok(Box::leak(Box::new(library)))
}

/// Declares a table of C functions that return a status. A `?` in a symbol stands for the letter
/// that `bind` is given.
macro_rules! functions {
    ($table:ident { $($field:ident = $symbol:literal ($($argument:ty),*),)* }) => {
        struct $table {
            $($field: unsafe extern "C" fn($($argument),*) -> std::ffi::c_int,)*
        }

        impl $table {
            /// # Safety
            ///
            /// The library's symbols of these names have these types.
            unsafe fn bind(from: &'static libloading::Library, letter: &str) -> Result<Self, String> {
                Ok($table {
                    // SAFETY: the caller's promise. The library is never unloaded.
                    $($field: *unsafe { from.get($symbol.replace('?', letter).as_bytes()) }
                        .map_err(|error| error.to_string())?,)*
                })
            }
        }
    };
}

pub(super) use functions;
