//! The part of the CUDA driver API that the back end calls.
//!
//! The `cudarc` crate would bind it too, but it panics when the library or a symbol is missing,
//! and it makes every crate of a program agree on one toolkit version and one way of linking.

use libloading::Library;
use std::ffi::{c_char, c_int, c_uint, c_void};

#[cfg(windows)]
pub const LIBRARY: &str = "nvcuda.dll";
#[cfg(not(windows))]
pub const LIBRARY: &str = "libcuda.so.1";

/// A `CUresult`.
pub type Status = c_int;

/// A context, module, function, stream or event. The driver lets any thread use any of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Handle(pub usize);

impl Handle {
    pub const NULL: Handle = Handle(0);
}

pub const SUCCESS: Status = 0;
pub const OUT_OF_MEMORY: Status = 2;
pub const STUB_LIBRARY: Status = 34;
pub const NO_DEVICE: Status = 100;
pub const NOT_READY: Status = 600;
pub const PEER_ACCESS_ALREADY_ENABLED: Status = 704;

/// Whether a context that has returned this fails every later call.
pub fn is_sticky(status: Status) -> bool {
    matches!(
        status,
        4 // The driver is shutting down.
        | 214 | 220 | 226 // Uncorrectable memory and link errors.
        | 700 | 702 | 710 | 714
            ..=719 | 721 // A kernel faulted, timed out or failed an assertion.
        | 709 | 810 | 911 // The context was ended from outside.
    )
}

pub const DEVICE_MAX_BLOCK_DIM: [c_int; 3] = [2, 3, 4];
pub const DEVICE_MAX_GRID_DIM: [c_int; 3] = [5, 6, 7];
pub const DEVICE_MULTIPROCESSOR_COUNT: c_int = 16;
pub const DEVICE_PCI_ADDRESS: [c_int; 3] = [50, 33, 34];
pub const DEVICE_COMPUTE_CAPABILITY: [c_int; 2] = [75, 76];
pub const DEVICE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: c_int = 97;

pub const FUNCTION_MAX_THREADS_PER_BLOCK: c_int = 0;
pub const FUNCTION_SHARED_SIZE_BYTES: c_int = 1;
pub const FUNCTION_MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
/// Since CUDA 11.8.
pub const FUNCTION_REQUIRED_CLUSTER: [c_int; 3] = [11, 12, 13];

pub const POINTER_TYPE_ORDINAL_START_AND_SIZE: [c_int; 4] = [2, 9, 11, 12];
pub const MEMORY_TYPE_DEVICE: c_uint = 2;
pub const CAPTURE_MODE_RELAXED: c_int = 2;
pub const CAPTURE_STATUS_NONE: c_int = 0;

pub const JIT_ERROR_LOG_BUFFER: c_int = 5;
pub const JIT_ERROR_LOG_BUFFER_SIZE_BYTES: c_int = 6;

pub const HOST_ALLOC_PORTABLE: c_uint = 1;
pub const HOST_ALLOC_DEVICE_MAP: c_uint = 2;
pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const EVENT_DEFAULT: c_uint = 0;
pub const EVENT_DISABLE_TIMING: c_uint = 2;

pub const LAUNCH_PARAM_END: usize = 0;
pub const LAUNCH_PARAM_BUFFER_POINTER: usize = 1;
pub const LAUNCH_PARAM_BUFFER_SIZE: usize = 2;

/// A `CUDA_KERNEL_NODE_PARAMS_v1`.
#[repr(C)]
pub struct KernelNode {
    pub function: Handle,
    pub groups: [c_uint; 3],
    pub group: [c_uint; 3],
    pub shared_bytes: c_uint,
    pub parameters: *mut *mut c_void,
    pub packed: *mut *const c_void,
}

/// One end of a [`Copy2d`].
#[repr(C)]
pub struct CopyEnd {
    pub origin: [usize; 2],
    pub memory_type: c_uint,
    pub host: usize,
    pub device: u64,
    pub array: Handle,
    pub pitch: usize,
}

/// A `CUDA_MEMCPY2D`.
#[repr(C)]
pub struct Copy2d {
    pub from: CopyEnd,
    pub to: CopyEnd,
    pub width: usize,
    pub height: usize,
}

/// The driver tells the memory from the address.
pub const MEMORY_TYPE_UNIFIED: c_uint = 4;
/// What every device states as its largest pitch.
pub const MAX_PITCH: usize = i32::MAX as usize;

/// A `CUgraphEdgeData`.
#[repr(C)]
pub struct Edge {
    from_port: u8,
    to_port: u8,
    kind: u8,
    reserved: [u8; 5],
}

/// The second kernel may start once all groups of the first have ended.
pub const PROGRAMMATIC_EDGE: Edge = Edge { from_port: 1, to_port: 0, kind: 1, reserved: [0; 5] };

/// A `CUDA_MEMSET_NODE_PARAMS`.
#[repr(C)]
pub struct MemsetNode {
    pub to: u64,
    pub pitch: usize,
    pub value: c_uint,
    pub element_bytes: c_uint,
    pub width: usize,
    pub height: usize,
}

macro_rules! functions {
    (
        #[$doc:meta] $api:ident:
        $($name:ident($($argument:ty),*);)*
        $(? $optional:ident($($optional_argument:ty),*);)*
    ) => {
        #[$doc]
        #[allow(non_snake_case)]
        pub struct $api {
            $(pub $name: unsafe extern "system" fn($($argument),*) -> Status,)*
            $(pub $optional: Option<unsafe extern "system" fn($($optional_argument),*) -> Status>,)*
        }

        impl $api {
            /// Looks the functions up, or names the first that is missing.
            ///
            /// # Safety
            ///
            /// `library` is the CUDA driver.
            pub unsafe fn bind(library: &'static Library) -> Result<$api, &'static str> {
                // SAFETY: The types are those of `cuda.h`, and the library is never unloaded.
                unsafe {
                    Ok($api {
                        $($name: *library
                            .get(stringify!($name).as_bytes())
                            .map_err(|_| stringify!($name))?,)*
                        $($optional: library
                            .get(stringify!($optional).as_bytes())
                            .ok()
                            .map(|symbol| *symbol),)*
                    })
                }
            }
        }
    };
}

functions! {
    /// What graphs need, which a driver has since CUDA 11.4.
    GraphApi:
    cuGraphCreate(*mut Handle, c_uint);
    cuGraphDestroy(Handle);
    cuGraphAddKernelNode(*mut Handle, Handle, *const Handle, usize, *const KernelNode);
    cuGraphInstantiateWithFlags(*mut Handle, Handle, u64);
    cuGraphExecKernelNodeSetParams(Handle, Handle, *const KernelNode);
    cuGraphAddMemsetNode(*mut Handle, Handle, *const Handle, usize, *const MemsetNode, Handle);
    cuGraphExecMemsetNodeSetParams(Handle, Handle, *const MemsetNode, Handle);
    cuMemsetD8Async(u64, u8, usize, Handle);
    cuGraphUpload(Handle, Handle);
    cuGraphLaunch(Handle, Handle);
    cuGraphExecDestroy(Handle);
    // Since CUDA 12.3.
    ? cuGraphAddDependencies_v2(Handle, *const Handle, *const Handle, *const Edge, usize);
}

functions! {
    /// The driver's entry points, under their exported names.
    Api:
    cuDriverGetVersion(*mut c_int);
    cuInit(c_uint);
    cuGetErrorName(Status, *mut *const c_char);
    cuGetErrorString(Status, *mut *const c_char);

    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut u8, c_int, c_int);
    cuDeviceGetAttribute(*mut c_int, c_int, c_int);
    cuDeviceTotalMem_v2(*mut usize, c_int);
    cuDeviceCanAccessPeer(*mut c_int, c_int, c_int);
    cuDevicePrimaryCtxRetain(*mut Handle, c_int);

    cuCtxGetCurrent(*mut Handle);
    cuCtxSetCurrent(Handle);
    cuCtxPushCurrent_v2(Handle);
    cuCtxPopCurrent_v2(*mut Handle);
    cuCtxSynchronize();
    cuCtxEnablePeerAccess(Handle, c_uint);
    cuThreadExchangeStreamCaptureMode(*mut c_int);

    cuMemAlloc_v2(*mut u64, usize);
    cuMemFree_v2(u64);
    cuPointerGetAttributes(c_uint, *mut c_int, *mut *mut c_void, u64);
    cuMemHostAlloc(*mut *mut u8, usize, c_uint);
    cuMemFreeHost(*mut u8);
    cuMemcpyHtoDAsync_v2(u64, *const u8, usize, Handle);
    cuMemcpyDtoHAsync_v2(*mut u8, u64, usize, Handle);
    cuMemcpyDtoDAsync_v2(u64, u64, usize, Handle);
    cuMemcpyPeerAsync(u64, Handle, u64, Handle, usize, Handle);

    cuModuleLoadDataEx(*mut Handle, *const c_void, c_uint, *mut c_int, *mut *mut c_void);
    cuModuleUnload(Handle);
    cuModuleGetFunction(*mut Handle, Handle, *const c_char);
    cuModuleGetGlobal_v2(*mut u64, *mut usize, Handle, *const c_char);
    cuFuncGetAttribute(*mut c_int, c_int, Handle);
    cuFuncSetAttribute(Handle, c_int, c_int);

    cuStreamCreate(*mut Handle, c_uint);
    cuStreamDestroy_v2(Handle);
    cuStreamIsCapturing(Handle, *mut c_int);
    cuStreamWaitEvent(Handle, Handle, c_uint);
    cuLaunchKernel(
        Handle, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, c_uint, Handle,
        *mut *mut c_void, *mut *const c_void
    );

    cuEventCreate(*mut Handle, c_uint);
    cuEventRecord(Handle, Handle);
    cuEventQuery(Handle);
    cuEventElapsedTime(*mut f32, Handle, Handle);

    ? cuMemcpy2DAsync_v2(*const Copy2d, Handle);
    // Since CUDA 11.7.
    ? cuStreamWriteValue32_v2(Handle, u64, u32, c_uint);
    // Since CUDA 12.4.
    ? cuFuncLoad(Handle);
}
