//! Kernels that a graph may start before the writes of their predecessor have landed.
//!
//! They begin with a wait for those, which [`with_waits`] puts in: here for PTX, and in the build for
//! a cubin. Such a *programmatic* edge is about 0.3 µs shorter than a plain one.

use super::{Cuda, context::Entered, module};
use crate::{DeviceError, Module, Result};
use atmi_object::{DeviceTarget, FIRST_WITH_WAITS, Format, Image, with_waits};
use parking_lot::Mutex;
use std::collections::BTreeMap;

/// The loaded ones, by their handles.
#[derive(Default)]
pub struct WaitingKernels(Mutex<BTreeMap<u64, Module>>);

impl WaitingKernels {
    pub fn has(&self, function: u64) -> bool {
        self.0.lock().contains_key(&function)
    }

    /// Must come before the module is unloaded, after which its handles are used again.
    pub fn forget(&self, module: Module) {
        self.0.lock().retain(|_, owner| *owner != module);
    }
}

impl Cuda {
    fn can_overlap(&self) -> bool {
        matches!(self.properties.target, DeviceTarget::Nvidia { sm: FIRST_WITH_WAITS.., .. })
            && self.driver.graphs.as_ref().is_some_and(|it| it.cuGraphAddDependencies_v2.is_some())
    }

    /// # Safety
    ///
    /// As for [`module::load`].
    pub(super) unsafe fn load_with_waits(
        &self,
        cuda: &Entered<'_>,
        image: &Image<'_>,
    ) -> Result<Module> {
        let is_editable = image.format == Format::Ptx && self.can_overlap();
        let edited = is_editable.then(|| with_waits(&image.bytes)).flatten();
        let edited = edited.map(|bytes| Image { bytes: bytes.into(), ..image.clone() });
        // SAFETY: The caller's promise, which a wait does not change.
        let load = |image| unsafe { self.load_and_list(cuda, image) };
        match edited.as_ref().map(load) {
            // A later PTX version has dropped some instructions.
            None | Some(Err(DeviceError::Refused(_))) => load(image),
            Some(outcome) => outcome,
        }
    }

    /// # Safety
    ///
    /// As for [`module::load`].
    unsafe fn load_and_list(&self, cuda: &Entered<'_>, image: &Image<'_>) -> Result<Module> {
        // SAFETY: The caller's promise.
        let (module, functions) = unsafe { module::load(cuda, image) }?;
        let symbols = std::collections::BTreeSet::from_iter(image.waiting_kernels());
        let kernels = image.kernels.iter().zip(functions);
        let waiting = kernels.filter(|(kernel, _)| symbols.contains(&*kernel.symbol));
        self.waiting.0.lock().extend(waiting.map(|(_, function)| (function.0 as u64, module)));
        Ok(module)
    }
}
