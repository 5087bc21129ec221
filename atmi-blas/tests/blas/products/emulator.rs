//! The kernels' own source, compiled for the host by g++. See emulator.cpp.

use std::process::Command;
use std::sync::{Mutex, PoisonError};

/// The bytes behind one pointer argument.
#[repr(C)]
pub struct Memory<'a> {
    argument: u64,
    bytes: *mut u8,
    size: u64,
    misalignment: u64,
    borrow: std::marker::PhantomData<&'a mut [u8]>,
}

impl<'a> Memory<'a> {
    /// A GPU would have them at `address`.
    pub fn new<T: atmi::Pod>(argument: usize, elements: &'a mut [T], address: u64) -> Self {
        let (bytes, size) = (elements.as_mut_ptr().cast(), size_of_val(elements) as u64);
        Memory {
            argument: argument as u64,
            bytes,
            size,
            misalignment: address % 16,
            borrow: <_>::default(),
        }
    }
}

type Entry = unsafe extern "C" fn(i32, *mut u64, *const Memory<'_>, i32, *const [[u32; 3]; 2]);

pub struct Emulator {
    kernels: Vec<String>,
    /// It runs one launch at a time.
    library: Mutex<libloading::Library>,
}

impl Emulator {
    /// `kernels` are named as in C++.
    pub fn new(kernels: Vec<String>) -> Emulator {
        let (package, folder) = (env!("CARGO_MANIFEST_DIR"), tempfile::tempdir().unwrap());
        let instances = Vec::from_iter(kernels.iter().map(|name| format!("thread<{name}>")));
        let header = format!("#define INSTANCES {}\n", instances.join(", "));
        std::fs::write(folder.path().join("instances.h"), header).unwrap();
        let library = folder.path().join("emulator.so");
        let mut compile = Command::new("g++");
        // A vector that is not aligned would be a fault on a GPU.
        compile.args(
            "-std=c++17 -Og -shared -fPIC -fno-strict-aliasing -fsanitize=alignment".split(' '),
        );
        compile.arg("-fsanitize-undefined-trap-on-error").arg("-I").arg(folder.path());
        compile.args([
            format!("-I{package}/kernels"),
            format!("{package}/tests/blas/products/emulator.cpp"),
        ]);
        assert!(compile.arg("-o").arg(&library).status().expect("the tests need g++").success());
        // SAFETY: it has just been built from the source beside this file.
        Emulator { kernels, library: unsafe { libloading::Library::new(library) }.unwrap().into() }
    }

    /// Each argument is a word. `sizes` are the grid's blocks and a block's threads.
    pub fn launch(
        &self,
        kernel: &str,
        words: &mut [u64],
        memories: &[Memory<'_>],
        sizes: [[usize; 3]; 2],
    ) {
        let index = self.kernels.iter().position(|name| name == kernel).expect("it was compiled");
        let sizes = sizes.map(|size| size.map(|extent| extent as u32));
        let library = self.library.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: that is the type of `launch`, which lets the kernel touch only copies.
        unsafe {
            let entry = library.get::<Entry>(b"launch").unwrap();
            entry(
                index as i32,
                words.as_mut_ptr(),
                memories.as_ptr(),
                memories.len() as i32,
                &sizes,
            );
        }
    }
}
