//! Loads the driver, and asks it what needs no context.

use super::sys::{self, Api, GraphApi, Status};
use crate::{BackEnd, DeviceInfo};
use atmi_object::DeviceTarget;
use libloading::Library;
use std::{
    ffi::{CStr, c_int},
    fmt, ptr,
};

const OLDEST: Version = Version(11_000);

/// The newest CUDA release that a driver supports, as 1000 * major + 10 * minor.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Version(u32);

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CUDA {}.{}", self.0 / 1000, self.0 % 1000 / 10)
    }
}

/// The initialised driver. It stays loaded, since its threads run until the process ends.
pub struct Driver {
    pub api: Api,
    pub graphs: Option<GraphApi>,
    version: Version,
}

/// What is known of a device before it starts.
pub struct Properties {
    /// Its `CUdevice`.
    pub id: c_int,
    pub info: DeviceInfo,
    pub target: DeviceTarget,
}

impl Driver {
    /// Loads and initialises the driver, or says why it cannot be used.
    pub fn load() -> Result<Driver, String> {
        // SAFETY: The library of this name is NVIDIA's driver, which is made to be loaded so.
        let library = unsafe { Library::new(sys::LIBRARY) }
            .map_err(|error| format!("the NVIDIA driver cannot be loaded: {error}"))?;
        let library = &*Box::leak(Box::new(library));
        // SAFETY: As above.
        let (api, graphs) = unsafe { (Api::bind(library), GraphApi::bind(library).ok()) };
        let api = api.map_err(|missing| {
            format!("the NVIDIA driver has no {missing}; one for {OLDEST} or later is needed")
        })?;
        let mut number = 0;
        // SAFETY: It writes one integer, and needs no `cuInit`.
        let status = unsafe { (api.cuDriverGetVersion)(&mut number) };
        let version = Version(number.unsigned_abs());
        let driver = Driver { api, graphs, version };
        driver.check(status)?;
        if version < OLDEST {
            return Err(format!("the NVIDIA driver is for {version}; {OLDEST} or later is needed"));
        }
        // SAFETY: Zero is the only valid argument.
        match unsafe { (driver.api.cuInit)(0) } {
            sys::NO_DEVICE => Err(driver.no_device()),
            status => driver.check(status).map(|()| driver),
        }
    }

    /// The major number of the newest CUDA release that it supports.
    pub fn release(&self) -> u32 {
        self.version.0 / 1000
    }

    /// All devices, by ordinal. There is at least one.
    pub fn devices(&self) -> Result<Vec<Properties>, String> {
        let mut count = 0;
        // SAFETY: It writes one integer.
        self.check(unsafe { (self.api.cuDeviceGetCount)(&mut count) })?;
        if count <= 0 {
            return Err(self.no_device());
        }
        (0..count).map(|ordinal| self.properties(ordinal)).collect()
    }

    fn properties(&self, ordinal: c_int) -> Result<Properties, String> {
        let (mut id, mut name, mut memory) = (0, [0; 256], 0);
        // SAFETY: Each call writes one value, or at most the stated length.
        unsafe {
            self.check((self.api.cuDeviceGet)(&mut id, ordinal))?;
            self.check((self.api.cuDeviceGetName)(name.as_mut_ptr(), name.len() as c_int, id))?;
            self.check((self.api.cuDeviceTotalMem_v2)(&mut memory, id))?;
        }
        let [major, minor] = self.attributes(id, sys::DEVICE_COMPUTE_CAPABILITY)?;
        let [compute_units, max_shared_bytes] = self.attributes(
            id,
            [sys::DEVICE_MULTIPROCESSOR_COUNT, sys::DEVICE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN],
        )?;
        let max_group = self.attributes(id, sys::DEVICE_MAX_BLOCK_DIM)?;
        let max_groups = self.attributes(id, sys::DEVICE_MAX_GRID_DIM)?;
        let info = DeviceInfo {
            back_end: BackEnd::Cuda,
            name: crate::text::until_nul(&name),
            target: format!("sm_{major}{minor}"),
            driver: self.version.to_string(),
            pci_address: self.attributes(id, sys::DEVICE_PCI_ADDRESS)?.map(|part| part as u32),
            memory: memory as u64,
            compute_units: compute_units as u32,
            max_group,
            max_local_bytes: max_shared_bytes,
            max_groups,
            max_grid: std::array::from_fn(|axis| max_group[axis].saturating_mul(max_groups[axis])),
            // The driver has 8 hardware queues. Streams that share one hold each other up.
            queues: 8,
        };
        let target = DeviceTarget::Nvidia {
            sm: (major * 10 + minor) as u32,
            driver_version: self.version.0,
        };
        Ok(Properties { id, info, target })
    }

    fn attributes<const N: usize>(
        &self,
        device: c_int,
        attributes: [c_int; N],
    ) -> Result<[usize; N], String> {
        let mut values = [0; N];
        for (value, attribute) in values.iter_mut().zip(attributes) {
            // SAFETY: It writes one integer.
            self.check(unsafe { (self.api.cuDeviceGetAttribute)(value, attribute, device) })?;
        }
        Ok(values.map(|value| value.max(0) as usize))
    }

    fn check(&self, status: Status) -> Result<(), String> {
        match status {
            sys::SUCCESS => Ok(()),
            // The stub cannot explain its own status.
            sys::STUB_LIBRARY => Err(format!(
                "{} is the CUDA toolkit's stub; take its `stubs` folder off the library path",
                sys::LIBRARY
            )),
            _ => Err(format!("the NVIDIA driver cannot start: {}", self.explain(status))),
        }
    }

    fn no_device(&self) -> String {
        let mut reason = format!("the NVIDIA driver ({}) finds no device", self.version);
        if let Some(visible) = std::env::var_os("CUDA_VISIBLE_DEVICES") {
            reason += &format!(", with CUDA_VISIBLE_DEVICES={visible:?}");
        }
        reason
    }

    /// The driver's own words and name for a status.
    pub fn explain(&self, status: Status) -> String {
        let texts = [self.api.cuGetErrorString, self.api.cuGetErrorName].map(|look_up| {
            let mut text = ptr::null();
            // SAFETY: The driver gives a static C string, or null for a status that it lacks.
            unsafe {
                look_up(status, &mut text);
                (!text.is_null()).then(|| CStr::from_ptr(text).to_string_lossy())
            }
        });
        match texts {
            [Some(words), Some(name)] => format!("{words} ({name})"),
            _ => format!("CUDA error {status}"),
        }
    }
}
