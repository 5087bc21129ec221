//! The loaded HSA runtime, and the faults that concern all of its users.

use crate::{DeviceError, Result};
use hsa_sys::*;
use parking_lot::Mutex;
use std::ffi::{CStr, c_void};
use std::ops::Deref;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

const ROCM_LIBRARY: &str = "/opt/rocm/lib/libhsa-runtime64.so.1";
const NO_DRIVER: &str = "the HSA runtime found no AMD GPU: it needs the amdgpu driver, and access \
                         to /dev/kfd and /dev/dri";

/// A page fault, a GPU reset or another event that ROCr takes for fatal. It reports only the first,
/// so no GPU can be trusted after that.
pub struct SystemFault {
    /// The GPU on which the driver has already stopped all work of this process, if any.
    pub halted: Option<Agent>,
    pub text: String,
}

/// One copy of ROCr. It lives as long as the process, as do its code and its event handlers. Once
/// started it is not shut down, since starting again is slow and is a path that few programs take.
pub struct Library {
    api: Api,
    started: Mutex<bool>,
    users: AtomicUsize,
    pub fault: OnceLock<SystemFault>,
    /// A copy outlived a fault and may still run, so nothing that it could name is given back.
    pub stuck: AtomicBool,
}

impl Deref for Library {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Library {
    fn load(path: Option<&Path>) -> std::result::Result<&'static Library, String> {
        static LOADED: Mutex<Vec<&Library>> = Mutex::new(Vec::new());

        // SAFETY: the library is the system's HSA runtime, or the one that the user named.
        let load = |path: &Path| unsafe { Api::load(path) };
        let api = match path {
            Some(path) => load(path),
            None => load(Path::new(LIBRARY_NAME))
                .or_else(|error| load(Path::new(ROCM_LIBRARY)).map_err(|_| error)),
        };
        let api = api.map_err(|error| format!("the HSA runtime could not be loaded: {error}"))?;

        let mut loaded = LOADED.lock();
        if let Some(known) = loaded.iter().find(|l| std::ptr::fn_addr_eq(l.hsa_init, api.hsa_init))
        {
            return Ok(known);
        }
        let (started, users, fault, stuck) = Default::default();
        let library = Box::leak(Box::new(Library { api, started, users, fault, stuck }));
        loaded.push(library);
        Ok(library)
    }

    fn start(&'static self) -> std::result::Result<(), String> {
        let mut started = self.started.lock();
        if *started {
            return Ok(());
        }
        let data = std::ptr::from_ref(self).cast_mut().cast();
        // SAFETY: `data` is never freed, and is what the handler expects.
        let status = unsafe {
            match (self.hsa_init)() {
                HSA_STATUS_SUCCESS => {}
                HSA_STATUS_ERROR_OUT_OF_RESOURCES => return Err(NO_DRIVER.into()),
                status => {
                    return Err(format!("cannot start the HSA runtime: {}", self.describe(status)));
                }
            }
            (self.hsa_amd_register_system_event_handler)(Some(on_event), data)
        };
        *started = status == HSA_STATUS_SUCCESS;
        if !*started {
            // SAFETY: this undoes the `hsa_init` above, and nothing has been made since.
            unsafe { (self.hsa_shut_down)() };
        }
        self.check("watch for page faults", status).map_err(|error| error.to_string())
    }

    /// The runtime's words for a status.
    pub fn describe(&self, status: Status) -> String {
        let mut text = std::ptr::null();
        // SAFETY: this works even before initialisation, and gives a static string on success.
        unsafe {
            match (self.hsa_status_string)(status, &mut text) {
                HSA_STATUS_SUCCESS => CStr::from_ptr(text).to_string_lossy().into_owned(),
                _ => format!("HSA status {status:#x}"),
            }
        }
    }

    /// Turns the status of an attempt to do `what` into a result.
    pub fn check(&self, what: &str, status: Status) -> Result<()> {
        match status {
            HSA_STATUS_SUCCESS => Ok(()),
            _ => Err(DeviceError::Refused(format!("cannot {what}: {}", self.describe(status)))),
        }
    }

    /// Gives the value that `call` writes through its pointer.
    pub fn fetch<T: Default>(&self, what: &str, call: impl FnOnce(*mut T) -> Status) -> Result<T> {
        let mut value = T::default();
        self.check(what, call(&mut value)).map(|()| value)
    }

    /// Gives all that `iterate` visits.
    pub fn list<T>(
        &self,
        what: &str,
        iterate: impl FnOnce(Option<Visitor<T>>, *mut c_void) -> Status,
    ) -> Result<Vec<T>> {
        unsafe extern "C" fn push<T>(item: T, items: *mut c_void) -> Status {
            // SAFETY: `items` is the vector below, which nothing else uses during the iteration.
            unsafe { (*items.cast::<Vec<T>>()).push(item) };
            HSA_STATUS_SUCCESS
        }
        self.fetch(what, |items: *mut Vec<T>| iterate(Some(push::<T>), items.cast()))
    }

    /// Whether memory and signals may be given back.
    pub fn may_free(&self) -> bool {
        !self.stuck.load(Ordering::Acquire)
    }
}

/// A use of a started [`Library`]. While there is one, a page fault does not abort the process.
pub struct Session(&'static Library);

impl Session {
    pub fn open(path: Option<&Path>) -> std::result::Result<Session, String> {
        let library = Library::load(path)?;
        if let Some(fault) = library.fault.get() {
            return Err(fault.text.clone());
        }
        library.start()?;
        library.users.fetch_add(1, Ordering::AcqRel);
        Ok(Session(library))
    }
}

impl Deref for Session {
    type Target = Library;

    fn deref(&self) -> &Library {
        self.0
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.users.fetch_sub(1, Ordering::AcqRel);
    }
}

unsafe extern "C" fn on_event(event: *const Event, library: *mut c_void) -> Status {
    // SAFETY: `library` was registered with this handler.
    let library = unsafe { &*library.cast::<Library>() };
    // SAFETY: ROCr passes a valid event. Each of the two known types begins with its agent.
    let (halted, cause) = unsafe {
        let agent = || Some((*event).memory_fault.agent);
        match (*event).event_type {
            HSA_AMD_GPU_MEMORY_FAULT_EVENT => {
                let address = (*event).memory_fault.virtual_address;
                (agent(), format!("a page fault at address {address:#x}"))
            }
            HSA_AMD_GPU_HW_EXCEPTION_EVENT => (agent(), "a hardware exception".into()),
            // Such as a free that has failed, after which the GPU's copies go on.
            other => (None, format!("an error of type {other}")),
        }
    };
    let text = format!("{cause} on an AMD GPU ended the use of AMD GPUs in this process");
    let _ = library.fault.set(SystemFault { halted, text });
    // With no user here, the fault is another library's to handle, or ROCr's to report.
    if library.users.load(Ordering::Acquire) > 0 { HSA_STATUS_SUCCESS } else { HSA_STATUS_ERROR }
}
