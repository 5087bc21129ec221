//! Finding the GPUs that the settings ask for.

use super::{Builder, setting};
use crate::data::replicas::MOST_GPUS;
use crate::error::Result;
use crate::runtime::variables;
use atmi_device::{BackEnd, Device, Simulated};
use std::path::Path;
use std::sync::Arc;

type Devices = Vec<Arc<dyn Device>>;

impl Builder {
    pub(crate) fn find_devices(&self) -> Result<(Devices, Vec<(BackEnd, String)>)> {
        let (listed, from_variable) =
            (variables::back_ends()?, variables::simulated_gpus(MOST_GPUS)?);
        let simulated = self.simulated.or(from_variable.filter(|_| self.back_ends.is_none()));
        let wanted = match simulated {
            Some(_) => Some(self.back_ends.clone().unwrap_or_default()),
            None => self.back_ends.clone().or(listed),
        };
        let library = self.hsa_library.clone().or_else(|| variables::path("ATMI_HSA_LIBRARY"));
        let (mut devices, mut absent) = (Devices::new(), Vec::new());
        for back_end in [BackEnd::Cuda, BackEnd::Hsa] {
            let found = match wanted.as_ref().is_none_or(|wanted| wanted.contains(&back_end)) {
                true => discover(back_end, library.as_deref()),
                false => Err("the runtime's settings leave it out".into()),
            };
            found.map_or_else(|why| absent.push((back_end, why)), |found| devices.extend(found));
        }
        if let Some(joining) = &self.joining {
            devices = devices.get(joining.share.gpus.clone()).unwrap_or_default().to_vec();
        }
        let (count, bytes) = simulated.unwrap_or_default();
        if devices.len().saturating_add(count) > MOST_GPUS {
            return Err(setting(format!(
                "a runtime has at most {MOST_GPUS} GPUs, `simulated_gpus` included"
            )));
        }
        devices.extend((0..count).map(|_| Simulated::new(bytes) as Arc<dyn Device>));
        Ok((devices, absent))
    }

    pub(super) fn check_compute_units(&self, devices: &Devices) -> Result<()> {
        for (&gpu, units) in &self.compute_units {
            let info = devices.get(gpu).map(|device| device.info());
            let Some(info) = info.filter(|info| info.back_end == BackEnd::Hsa) else {
                return Err(setting(format!(
                    "`compute_units` names GPU {gpu}, which is no AMD GPU"
                )));
            };
            if units.is_empty() || units.iter().any(|&unit| unit >= info.compute_units) {
                let count = info.compute_units;
                return Err(setting(format!(
                    "`compute_units` is {units:?}, but GPU {gpu} has {count}"
                )));
            }
        }
        Ok(())
    }
}

fn discover(back_end: BackEnd, _library: Option<&Path>) -> Result<Devices, String> {
    match back_end {
        #[cfg(feature = "cuda")]
        BackEnd::Cuda => atmi_device::cuda::devices(),
        #[cfg(feature = "hsa")]
        BackEnd::Hsa => atmi_device::hsa::devices(_library),
        _ => Err("atmi was built without its feature".into()),
    }
}
