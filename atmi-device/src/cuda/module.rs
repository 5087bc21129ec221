//! Loads images, and finds their kernels and variables.

use super::{
    context::Entered,
    sys::{self, Handle},
};
use crate::text::until_nul;
use crate::{Address, DeviceError, Function, Module, Result};
use atmi_object::Image;
use std::{
    ffi::{CString, c_int},
    ptr,
};

const LOG_BYTES: usize = 16 << 10;

/// Loads an image and all its kernels. Loading one later can wait for the running kernels, which
/// is a deadlock if they wait for it. Also gives the function of each kernel.
///
/// # Safety
///
/// The image's code is trusted.
pub unsafe fn load(cuda: &Entered<'_>, image: &Image<'_>) -> Result<(Module, Vec<Handle>)> {
    // PTX must end in a zero byte, and an ELF file must be aligned.
    let mut padded = vec![0u64; image.bytes.len() / 8 + 1];
    let mut log = vec![0u8; LOG_BYTES];
    let mut options = [sys::JIT_ERROR_LOG_BUFFER, sys::JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().cast(), ptr::without_provenance_mut(LOG_BYTES)];
    let mut handle = Handle::NULL;
    // SAFETY: `padded` is longer than the image. Each option has its value, and the log its size.
    let status = unsafe {
        image.bytes.as_ptr().copy_to_nonoverlapping(padded.as_mut_ptr().cast(), image.bytes.len());
        (cuda.api.cuModuleLoadDataEx)(
            &mut handle,
            padded.as_ptr().cast(),
            options.len() as _,
            options.as_mut_ptr(),
            values.as_mut_ptr(),
        )
    };
    cuda.check("load the image", status).map_err(|error| match (error, until_nul(&log)) {
        (DeviceError::Refused(why), log) if !log.is_empty() => {
            DeviceError::Refused(format!("{why}\n{log}"))
        }
        (error, _) => error,
    })?;
    let module = Module(handle.0 as u64);
    // SAFETY: The module has just been loaded, and nothing else knows of it.
    unsafe {
        let functions = image.kernels.iter().map(|it| load_kernel(cuda, module, &it.symbol));
        let functions = functions.collect::<Result<_>>().inspect_err(|_| unload(cuda, module))?;
        Ok((module, functions))
    }
}

/// # Safety
///
/// `module` is loaded in the current context, and no queued work uses it.
pub unsafe fn unload(cuda: &Entered<'_>, module: Module) {
    // SAFETY: The caller's promise.
    unsafe { (cuda.api.cuModuleUnload)(Handle(module.0 as usize)) };
}

/// Finds a kernel, and lets it use all the shared memory that the device has for a block.
///
/// # Safety
///
/// `module` is loaded in the current context.
pub unsafe fn function(
    cuda: &Entered<'_>,
    module: Module,
    symbol: &str,
    max_shared_bytes: usize,
) -> Result<Function> {
    // SAFETY: The caller's promise.
    let function = unsafe { load_kernel(cuda, module, symbol) }?;
    let attribute = |attribute| {
        let mut value = 0;
        // SAFETY: It writes one integer, of a loaded function.
        let status = unsafe { (cuda.api.cuFuncGetAttribute)(&mut value, attribute, function) };
        cuda.check("read a kernel's limits", status).map(|()| value.max(0) as usize)
    };
    let dynamic = sys::FUNCTION_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    let wanted = max_shared_bytes.saturating_sub(attribute(sys::FUNCTION_SHARED_SIZE_BYTES)?);
    if wanted > attribute(dynamic)? {
        // SAFETY: The function is loaded.
        let status = unsafe { (cuda.api.cuFuncSetAttribute)(function, dynamic, wanted as c_int) };
        cuda.check("raise a kernel's shared memory limit", status)?;
    }
    Ok(Function {
        handle: function.0 as u64,
        max_group_items: attribute(sys::FUNCTION_MAX_THREADS_PER_BLOCK)?,
        max_local_bytes: attribute(dynamic)?,
        sees_offset: false,
        cluster: sys::FUNCTION_REQUIRED_CLUSTER
            .map(|axis| attribute(axis).unwrap_or(0).max(1) as u8),
    })
}

/// # Safety
///
/// `module` is loaded in the current context.
unsafe fn load_kernel(cuda: &Entered<'_>, module: Module, symbol: &str) -> Result<Handle> {
    let (action, name) = (format!("load the kernel `{symbol}`"), c_name(symbol)?);
    let (module, mut function) = (Handle(module.0 as usize), Handle::NULL);
    // SAFETY: The module is loaded, the name is a C string, and one handle is written.
    unsafe {
        cuda.check(&action, (cuda.api.cuModuleGetFunction)(&mut function, module, name.as_ptr()))?;
        // In drivers without this call, looking a function up loads it.
        if let Some(finish_loading) = cuda.api.cuFuncLoad {
            cuda.check(&action, finish_loading(function))?;
        }
    }
    Ok(function)
}

/// # Safety
///
/// `module` is loaded in the current context.
pub unsafe fn symbol(cuda: &Entered<'_>, module: Module, name: &str) -> Result<(Address, usize)> {
    let (module, c_name) = (Handle(module.0 as usize), c_name(name)?);
    let (mut address, mut bytes) = (0, 0);
    // SAFETY: The module is loaded, the name is a C string, and two values are written.
    let status = unsafe {
        (cuda.api.cuModuleGetGlobal_v2)(&mut address, &mut bytes, module, c_name.as_ptr())
    };
    cuda.check(&format!("find the variable `{name}`"), status)?;
    Ok((address, bytes))
}

fn c_name(name: &str) -> Result<CString> {
    CString::new(name).map_err(|_| DeviceError::Refused(format!("{name:?} has a zero byte")))
}
