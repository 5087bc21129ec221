//! Loaded code objects.

use super::context::Context;
use super::entry::Entry;
use super::stream::Stream;
use crate::{Address, DeviceError, Function, Result};
use atmi_kernel::Grid;
use atmi_object::{Image, Kernel, KernelRole};
use hsa_sys::*;
use parking_lot::Mutex;
use std::collections::HashMap;
use std::ffi::CString;
use std::ptr::{null, null_mut};
use std::sync::Arc;

const UNKNOWN_FORMAT: &str =
    "the HSA runtime does not know its format; version 5 needs ROCm 5.2 or later";

/// A code object on one GPU.
pub struct Loaded {
    /// The next two are null until they have been made.
    executable: Executable,
    reader: CodeObjectReader,
    /// ROCr reads these in place for as long as the reader lives.
    bytes: Vec<u8>,
    /// By symbol. They are boxed because a [`Function`] holds the address.
    entries: Mutex<HashMap<String, Box<Entry>>>,
    destructors: Vec<Entry>,
    context: Arc<Context>,
}

impl Loaded {
    /// Loads an image and runs its device constructors.
    ///
    /// # Safety
    ///
    /// The image is a well-formed code object, and its code is trusted.
    pub unsafe fn new(context: &Arc<Context>, image: &Image<'_>) -> Result<Loaded> {
        let (hsa, gpu) = (context.hsa(), context.gpu());
        let mut this = Loaded {
            executable: Executable::default(),
            reader: CodeObjectReader::default(),
            bytes: image.bytes.to_vec(),
            entries: Mutex::default(),
            destructors: Vec::new(),
            context: context.clone(),
        };
        let what = &format!("load the {image}");
        let (bytes, size) = (this.bytes.as_ptr().cast(), this.bytes.len());
        // SAFETY: `drop` lets the bytes outlive the reader, and the reader the executable.
        unsafe {
            this.reader = hsa.fetch(what, |reader| {
                (hsa.hsa_code_object_reader_create_from_memory)(bytes, size, reader)
            })?;
            this.executable = hsa.fetch(what, |executable| {
                let rounding = HSA_DEFAULT_FLOAT_ROUNDING_MODE_DEFAULT;
                (hsa.hsa_executable_create_alt)(gpu.profile, rounding, null(), executable)
            })?;
            let load = hsa.hsa_executable_load_agent_code_object;
            match load(this.executable, gpu.agent, this.reader, null(), null_mut()) {
                HSA_STATUS_ERROR_INVALID_CODE_OBJECT => {
                    return Err(DeviceError::Refused(format!("cannot {what}: {UNKNOWN_FORMAT}")));
                }
                status => hsa.check(what, status)?,
            }
            hsa.check(what, (hsa.hsa_executable_freeze)(this.executable, null()))?;
        }

        let with_role = |role| -> Result<Vec<Entry>> {
            let has_role = |k: &&Kernel| k.amd.as_ref().is_some_and(|amd| amd.role == role);
            image.kernels.iter().filter(has_role).map(|kernel| this.entry(kernel)).collect()
        };
        let destructors = with_role(KernelRole::Fini)?;
        this.run_once(&with_role(KernelRole::Init)?)?;
        this.destructors = destructors;
        Ok(this)
    }

    /// Runs constructors or destructors to their end.
    fn run_once(&self, entries: &[Entry]) -> Result<()> {
        for entry in entries {
            let mut stream = Stream::new(&self.context, None)?;
            // SAFETY: the code is trusted, takes no arguments, and ends while the module is loaded.
            unsafe { stream.start(entry, &[], &Grid::SINGLE, 0) }?;
            // Without a signal to wait for, only stopping the device makes it safe to go on.
            stream.finish().inspect_err(|error| self.context.fail(&error.to_string()))?;
        }
        Ok(())
    }

    fn symbol(&self, name: &str, kind: u32, noun: &str) -> Result<ExecutableSymbol> {
        let missing =
            || DeviceError::Refused(format!("the code object exports no {noun} `{name}`"));
        let (hsa, agent) = (self.context.hsa(), &self.context.gpu().agent);
        let name = CString::new(name).map_err(|_| missing())?;
        // SAFETY: the executable is frozen, and the name ends with a NUL.
        let symbol = hsa.fetch("find a symbol", |symbol| unsafe {
            (hsa.hsa_executable_get_symbol_by_name)(self.executable, name.as_ptr(), agent, symbol)
        });
        let symbol = symbol.map_err(|_| missing())?;
        let found = self.attribute(symbol, HSA_EXECUTABLE_SYMBOL_INFO_TYPE)?;
        if found == u64::from(kind) { Ok(symbol) } else { Err(missing()) }
    }

    /// Reads a number of 32 or 64 bits. The hosts that ROCr runs on are little-endian.
    fn attribute(&self, symbol: ExecutableSymbol, attribute: u32) -> Result<u64> {
        let hsa = self.context.hsa();
        // SAFETY: the symbol is this executable's, and no attribute read here is wider.
        hsa.fetch("query a symbol", |value: *mut u64| unsafe {
            (hsa.hsa_executable_symbol_get_info)(symbol, attribute, value.cast())
        })
    }

    fn entry(&self, kernel: &Kernel) -> Result<Entry> {
        Entry::new(&self.context, kernel, |descriptor| {
            let symbol = self.symbol(descriptor, HSA_SYMBOL_KIND_KERNEL, "kernel")?;
            self.attribute(symbol, HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT)
        })
    }

    pub fn function(&self, kernel: &Kernel) -> Result<Function> {
        let mut entries = self.entries.lock();
        if !entries.contains_key(&kernel.symbol) {
            entries.insert(kernel.symbol.clone(), Box::new(self.entry(kernel)?));
        }
        Ok(entries[&kernel.symbol].function())
    }

    pub fn variable(&self, name: &str) -> Result<(Address, usize)> {
        let symbol = self.symbol(name, HSA_SYMBOL_KIND_VARIABLE, "variable")?;
        let address = self.attribute(symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS)?;
        Ok((address, self.attribute(symbol, HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE)? as usize))
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        // A fault in a destructor is reported by the device's next call.
        let _ = self.run_once(&self.destructors);
        if !self.context.may_free() {
            return std::mem::forget(std::mem::take(&mut self.bytes));
        }
        let hsa = self.context.hsa();
        // SAFETY: no work uses the module, and this is the order that ROCr demands.
        unsafe {
            if self.executable.handle != 0 {
                (hsa.hsa_executable_destroy)(self.executable);
            }
            if self.reader.handle != 0 {
                (hsa.hsa_code_object_reader_destroy)(self.reader);
            }
        }
    }
}
