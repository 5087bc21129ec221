//! NVIDIA's run-time compiler, loaded when it is first needed.

use super::Source;
use crate::cuda::Library;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};
use std::sync::LazyLock;

/// An `nvrtcProgram`.
type Program = *mut c_void;
type Text = *const c_char;
/// The two functions that give a program's log, or its cubin: the size, then the bytes.
type Getters = (
    unsafe extern "C" fn(Program, *mut usize) -> c_int,
    unsafe extern "C" fn(Program, *mut u8) -> c_int,
);

struct Api {
    create:
        unsafe extern "C" fn(*mut Program, Text, Text, c_int, *const Text, *const Text) -> c_int,
    destroy: unsafe extern "C" fn(*mut Program) -> c_int,
    add_name: unsafe extern "C" fn(Program, Text) -> c_int,
    compile: unsafe extern "C" fn(Program, c_int, *const Text) -> c_int,
    lowered_name: unsafe extern "C" fn(Program, Text, *mut Text) -> c_int,
    error_text: unsafe extern "C" fn(c_int) -> Text,
    log: Getters,
    cubin: Getters,
}

static API: LazyLock<Result<Api, String>> = LazyLock::new(|| {
    let library = Library::load_supported("nvrtc", &[(13, 13), (12, 12)])?;
    // SAFETY: the types are those of `nvrtc.h`.
    unsafe {
        Ok(Api {
            create: library.function("nvrtcCreateProgram")?,
            destroy: library.function("nvrtcDestroyProgram")?,
            add_name: library.function("nvrtcAddNameExpression")?,
            compile: library.function("nvrtcCompileProgram")?,
            lowered_name: library.function("nvrtcGetLoweredName")?,
            error_text: library.function("nvrtcGetErrorString")?,
            log: (
                library.function("nvrtcGetProgramLogSize")?,
                library.function("nvrtcGetProgramLog")?,
            ),
            cubin: (library.function("nvrtcGetCUBINSize")?, library.function("nvrtcGetCUBIN")?),
        })
    }
});

/// Gives the kernel's symbol, and a cubin for `target`, such as `sm_90`.
pub fn compile(source: &Source, target: &str) -> Result<(String, Vec<u8>), String> {
    let api = API.as_ref().map_err(|why| format!("NVRTC is missing: {why}"))?;
    api.build(source, target)
        .map_err(|why| format!("NVRTC cannot compile `{}` for {target}: {why}", source.kernel))
}

impl Api {
    fn build(&self, source: &Source, target: &str) -> Result<(String, Vec<u8>), String> {
        let c_text = |text: &str| CString::new(text).map_err(|_| "it has a zero byte".to_owned());
        let (text, kernel) = (c_text(&source.text)?, c_text(&source.kernel)?);
        let architecture = format!("--gpu-architecture={target}");
        let options = source.options.iter().chain([&architecture]).map(|option| c_text(option));
        let options = options.collect::<Result<Vec<_>, _>>()?;
        let options = Vec::from_iter(options.iter().map(|option| option.as_ptr()));
        let (mut program, mut symbol) = (null_mut(), null());
        // SAFETY: each text ends in a zero and outlives its call, and each count is its array's.
        // The program is destroyed once, after the symbol that it owns has been copied.
        unsafe {
            let file = c"source.cu".as_ptr();
            self.check((self.create)(&mut program, text.as_ptr(), file, 0, null(), null()))?;
            let program = scopeguard::guard(program, |mut it| _ = (self.destroy)(&mut it));
            self.check((self.add_name)(*program, kernel.as_ptr()))?;
            let status = (self.compile)(*program, options.len() as c_int, options.as_ptr());
            if let Err(why) = self.check(status) {
                let log = self.get(*program, self.log)?;
                let log = String::from_utf8_lossy(&log);
                return Err(format!("{why}\n{}", log.trim_end_matches(['\0', '\n'])));
            }
            self.check((self.lowered_name)(*program, kernel.as_ptr(), &mut symbol))?;
            Ok((CStr::from_ptr(symbol).to_string_lossy().into(), self.get(*program, self.cubin)?))
        }
    }

    /// # Safety
    ///
    /// `program` is live.
    unsafe fn get(&self, program: Program, (size_of, fill): Getters) -> Result<Vec<u8>, String> {
        let mut size = 0;
        // SAFETY: the caller's promise. One size is written, and then that many bytes.
        unsafe {
            self.check(size_of(program, &mut size))?;
            let mut bytes = vec![0; size];
            self.check(fill(program, bytes.as_mut_ptr())).map(|()| bytes)
        }
    }

    fn check(&self, status: c_int) -> Result<(), String> {
        // SAFETY: it gives a static text for any status.
        let text = || unsafe { CStr::from_ptr((self.error_text)(status)) }.to_string_lossy().into();
        if status == 0 { Ok(()) } else { Err(text()) }
    }
}
