//! Reads LLVM's text with rustc's own library, and writes it as bitcode or as PTX.
//!
//! What LLVM allocates is left to the end of the build script.
#![expect(unsafe_code, reason = "it calls LLVM's C functions")]

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::{ptr, slice};

use libloading::Library;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
type Handle = *mut c_void;
type Text = *const c_char;
type Parse = unsafe extern "C" fn(Handle, Handle, *mut Handle, *mut Text) -> c_int;
type Buffer = unsafe extern "C" fn(*const u8, usize, Text) -> Handle;
type OfHandle<R> = unsafe extern "C" fn(Handle) -> R;
type FindTarget = unsafe extern "C" fn(Text, *mut Handle, *mut Text) -> c_int;
type Machine = unsafe extern "C" fn(Handle, Text, Text, Text, c_int, c_int, c_int) -> Handle;
type Emit = unsafe extern "C" fn(Handle, Handle, c_int, *mut Text, *mut Handle) -> c_int;

const AGGRESSIVE: c_int = 3;
const ASSEMBLY: c_int = 0;

pub(super) struct Module {
    /// It is rustc's, and is never unloaded. The types above are those of its stable C interface.
    llvm: &'static Library,
    module: Handle,
}

impl Module {
    pub fn parse(library: &Path, text: &str) -> Result<Module> {
        // SAFETY: see `llvm`. The parser takes the buffer, and gives either a module or a message.
        unsafe {
            let llvm = &*Box::leak(Box::new(Library::new(library)?));
            let context = llvm.get::<unsafe extern "C" fn() -> Handle>(b"LLVMContextCreate")?();
            let copy = llvm.get::<Buffer>(b"LLVMCreateMemoryBufferWithMemoryRangeCopy")?;
            let text = copy(text.as_ptr(), text.len(), c"kernels".as_ptr());
            let parse = llvm.get::<Parse>(b"LLVMParseIRInContext")?;
            let module = attempt(|module, message| parse(context, text, module, message))?;
            Ok(Module { llvm, module })
        }
    }

    /// All that rust-lld reads.
    pub fn bitcode(self) -> Result<Vec<u8>> {
        // SAFETY: see `llvm`. It gives a buffer.
        unsafe {
            let write = self.llvm.get::<OfHandle<Handle>>(b"LLVMWriteBitcodeToMemoryBuffer")?;
            self.contents(write(self.module))
        }
    }

    pub fn ptx(self, processor: &str) -> Result<Vec<u8>> {
        let (llvm, processor) = (self.llvm, CString::new(processor)?);
        // SAFETY: see `llvm`. The strings outlive the calls, and each handle comes from the last.
        unsafe {
            for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter"] {
                let name = format!("LLVMInitializeNVPTX{part}");
                llvm.get::<unsafe extern "C" fn()>(name.as_bytes())?();
            }
            let triple = llvm.get::<OfHandle<Text>>(b"LLVMGetTarget")?(self.module);
            let find = llvm.get::<FindTarget>(b"LLVMGetTargetFromTriple")?;
            let target = attempt(|target, message| find(triple, target, message))?;
            let create = llvm.get::<Machine>(b"LLVMCreateTargetMachine")?;
            let machine =
                create(target, triple, processor.as_ptr(), c"".as_ptr(), AGGRESSIVE, 0, 0);
            let emit = llvm.get::<Emit>(b"LLVMTargetMachineEmitToMemoryBuffer")?;
            let ptx = attempt(|ptx, message| emit(machine, self.module, ASSEMBLY, message, ptx))?;
            self.contents(ptx)
        }
    }

    /// # Safety
    ///
    /// It is a memory buffer of this library's.
    unsafe fn contents(&self, buffer: Handle) -> Result<Vec<u8>> {
        // SAFETY: the caller's promise.
        unsafe {
            let start = self.llvm.get::<OfHandle<*const u8>>(b"LLVMGetBufferStart")?(buffer);
            let length = self.llvm.get::<OfHandle<usize>>(b"LLVMGetBufferSize")?(buffer);
            Ok(slice::from_raw_parts(start, length).to_vec())
        }
    }
}

/// # Safety
///
/// Unless `call` returns zero, it has set the message to a C string.
unsafe fn attempt(call: impl FnOnce(*mut Handle, *mut Text) -> c_int) -> Result<Handle> {
    let (mut handle, mut message) = (ptr::null_mut(), ptr::null());
    match call(&raw mut handle, &raw mut message) {
        0 => Ok(handle),
        // SAFETY: the caller's promise.
        _ => Err(unsafe { CStr::from_ptr(message) }.to_string_lossy().into()),
    }
}
