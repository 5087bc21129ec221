//! Makes a device's primary context current around calls, and turns statuses into errors.

use super::{
    driver::Driver,
    sys::{self, Api, Handle, Status},
};
use crate::{DeviceError, Result};
use std::{ffi::c_int, marker::PhantomData, sync::OnceLock};

/// The first fault on any device. CUDA does not recover from one until the process ends.
static FAULT: OnceLock<String> = OnceLock::new();

/// A device's primary context. It is never released: pinned memory would go with it, and the next
/// runtime of the process would have to start the device again.
pub struct Context {
    driver: &'static Driver,
    device: c_int,
    handle: OnceLock<Handle>,
}

/// Proof that a context is current on this thread.
pub struct Entered<'a> {
    context: &'a Context,
    pub api: &'a Api,
    pushed: bool,
    /// The thread's capture mode, if that has been changed.
    capture_mode: Option<c_int>,
    this_thread: PhantomData<*const ()>,
}

impl Context {
    pub fn new(driver: &'static Driver, device: c_int) -> Context {
        Context { driver, device, handle: OnceLock::new() }
    }

    /// The context, which is started if need be.
    #[inline]
    pub fn handle(&self) -> Result<Handle> {
        self.handle.get().map_or_else(|| self.start(), |handle| Ok(*handle))
    }

    #[cold]
    fn start(&self) -> Result<Handle> {
        let mut handle = Handle::NULL;
        // SAFETY: It writes one handle. Threads that race here all get the same one.
        match unsafe { (self.driver.api.cuDevicePrimaryCtxRetain)(&mut handle, self.device) } {
            sys::SUCCESS => Ok(*self.handle.get_or_init(|| handle)),
            status => Err(match FAULT.get() {
                Some(fault) => DeviceError::Lost(fault.clone()),
                None => self.refusal("start the device", status),
            }),
        }
    }

    /// Makes the context current until the result is dropped. Fails after a fault.
    #[inline]
    pub fn enter(&self) -> Result<Entered<'_>> {
        let entered = self.make_current()?;
        match FAULT.get() {
            None => Ok(entered),
            Some(fault) => Err(entered.lost(fault)),
        }
    }

    /// As [`enter`](Self::enter), but also after a fault, which may have been another device's.
    pub fn enter_to_clean_up(&self) -> Result<Entered<'_>> {
        self.make_current().map(Entered::beside_captures)
    }

    #[inline]
    fn make_current(&self) -> Result<Entered<'_>> {
        let (api, own) = (&self.driver.api, self.handle()?);
        let mut entered = Entered {
            context: self,
            api,
            pushed: false,
            capture_mode: None,
            this_thread: PhantomData,
        };
        let mut current = Handle::NULL;
        // SAFETY: It writes one handle.
        let status = unsafe { (api.cuCtxGetCurrent)(&mut current) };
        entered.check("read the current context", status)?;
        if current != own {
            // On a thread with no context, other libraries choose the first device's anyway. So
            // that one can stay, and the next call finds it there.
            let stays = current == Handle::NULL && self.device == 0;
            let switch = if stays { api.cuCtxSetCurrent } else { api.cuCtxPushCurrent_v2 };
            // SAFETY: The context is retained for good.
            entered.check("switch contexts", unsafe { switch(own) })?;
            entered.pushed = !stays;
        }
        Ok(entered)
    }

    fn refusal(&self, action: &str, status: Status) -> DeviceError {
        DeviceError::Refused(format!("CUDA cannot {action}: {}", self.driver.explain(status)))
    }
}

impl Entered<'_> {
    /// For calls that allocate, free, load or query. While any thread of the process captures a
    /// stream into a graph, the driver otherwise refuses those, and spoils that capture.
    #[inline]
    pub fn beside_captures(mut self) -> Self {
        let mut mode = sys::CAPTURE_MODE_RELAXED;
        // SAFETY: It swaps one integer with the thread's mode.
        let status = unsafe { (self.api.cuThreadExchangeStreamCaptureMode)(&mut mode) };
        self.capture_mode = (status == sys::SUCCESS).then_some(mode);
        self
    }

    /// The result of a call that was to do `action`.
    #[inline]
    pub fn check(&self, action: &str, status: Status) -> Result<()> {
        if status == sys::SUCCESS { Ok(()) } else { Err(self.error(action, status)) }
    }

    #[cold]
    fn error(&self, action: &str, status: Status) -> DeviceError {
        match status {
            sys::OUT_OF_MEMORY => DeviceError::OutOfMemory,
            _ if sys::is_sticky(status) => self.fault(status),
            _ => self.context.refusal(action, status),
        }
    }

    /// Loses every device.
    #[cold]
    pub fn fault(&self, status: Status) -> DeviceError {
        self.lost(FAULT.get_or_init(|| self.context.driver.explain(status)))
    }

    #[cold]
    fn lost(&self, fault: &str) -> DeviceError {
        // If the fault was another device's, this one still runs, and must not touch host memory
        // once it is reported lost. On the device that faulted, this fails at once.
        // SAFETY: It has no arguments.
        unsafe { (self.api.cuCtxSynchronize)() };
        DeviceError::Lost(fault.into())
    }
}

impl Drop for Entered<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(mode) = &mut self.capture_mode {
            // SAFETY: It puts this thread's mode back.
            unsafe { (self.api.cuThreadExchangeStreamCaptureMode)(mode) };
        }
        if self.pushed {
            let mut popped = Handle::NULL;
            // SAFETY: It writes one handle, and undoes this thread's push.
            unsafe { (self.api.cuCtxPopCurrent_v2)(&mut popped) };
        }
    }
}
