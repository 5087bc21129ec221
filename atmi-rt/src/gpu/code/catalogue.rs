//! Which implementation of a kernel each GPU runs, worked out once.

use super::{Code, Library, load_best};
use crate::error::{Error, ErrorKind, Result};
use crate::gpu::Gpu;
use crate::task::kernel::{Form, GpuCode, HostTest, Kernel, Listed, OnGpu};
use atmi_device::BackEnd;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

/// An implementation that a GPU can run.
#[derive(Clone)]
pub enum Found {
    Code(Rc<Code>),
    /// A host function, by its index.
    Host(usize),
}

/// Asks whether a host function applies to a GPU.
fn test_host(gpu: &Gpu, kernel: &Kernel, name: &str, test: HostTest) -> Result<()> {
    let info = gpu.device.info();
    let mut verdict = Err("it needs an NVIDIA GPU".into());
    if info.back_end == BackEnd::Cuda {
        verdict = Err("its test panicked".into());
        crate::error::contain(|| verdict = crate::cuda::call::calling(|| test(info)));
    }
    verdict.map_err(|why| {
        let message = format!("{gpu} cannot use `{name}` for `{}`: {why}", kernel.name);
        // Nothing falls back silently. With no other GPU implementation, placement reports it.
        if info.back_end == BackEnd::Cuda && kernel.gpu_names().len() > 1 {
            crate::error::warn(&message);
        }
        Error::new(ErrorKind::Device, message)
    })
}

/// The executor's index of code.
#[derive(Default)]
pub struct Catalogue {
    /// By kernel, GPU and implementation.
    found: FxHashMap<(u64, usize, Option<usize>), Result<Found>>,
    /// By the address of the image.
    embedded: FxHashMap<*const u8, Library>,
    prepared: Vec<usize>,
}

impl Catalogue {
    /// Assembled kernels come and go, so the index is bounded.
    const MOST_ENTRIES: usize = 1 << 16;

    /// The named implementation, or the first that the device can run.
    pub fn find(
        &mut self,
        gpu: &Gpu,
        kernel: &Kernel,
        implementation: Option<usize>,
    ) -> Result<Found> {
        let key = (kernel.serial(), gpu.index, implementation);
        if let Some(found) = self.found.get(&key) {
            return found.clone();
        }
        self.prepare(gpu);
        let loaded = |code| Found::Code(Rc::new(code));
        let outcome = match (implementation, &kernel.on_gpu) {
            (None, _) => {
                let first = self.find(gpu, kernel, Some(0));
                (1..kernel.gpu_names().len()).fold(first, |found, next| {
                    found.or_else(|_| self.find(gpu, kernel, Some(next)))
                })
            }
            (Some(index), OnGpu::Assembled(all)) => all.gpu[index].load(gpu).map(loaded),
            (Some(index), OnGpu::Embedded(codes)) => match codes[index].host {
                Some(test) => {
                    test_host(gpu, kernel, codes[index].name, test).map(|()| Found::Host(index))
                }
                None => self.load(gpu, kernel, &codes[index]).map(loaded),
            },
            _ => unreachable!("only code has names"),
        };
        if self.found.len() == Self::MOST_ENTRIES {
            self.found.clear();
        }
        if outcome.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::Device) {
            self.found.insert(key, outcome.clone());
        }
        outcome
    }

    /// Loading may wait for running kernels, which may wait for the one being loaded. So all of
    /// the program's code is loaded before any of it runs.
    fn prepare(&mut self, gpu: &Gpu) {
        if !self.prepared.contains(&gpu.index) {
            self.prepared.push(gpu.index);
            for Listed(kernel) in inventory::iter::<Listed> {
                if let OnGpu::Embedded(codes) = kernel.on_gpu {
                    codes
                        .iter()
                        .filter(|it| it.host.is_none())
                        .for_each(|code| _ = self.load(gpu, kernel, code));
                }
            }
        }
    }

    fn load(&mut self, gpu: &Gpu, kernel: &Kernel, code: &GpuCode) -> Result<Code> {
        for embedded in code.images {
            let bytes = (embedded.bytes)();
            if let Entry::Vacant(vacant) = self.embedded.entry(bytes.as_ptr()) {
                let images = atmi_device::object::read(bytes).map_err(|error| {
                    Error::new(
                        ErrorKind::Device,
                        format!("cannot read the image from {}: {error}", embedded.file),
                    )
                })?;
                // SAFETY: embedded code is trusted, as linked code is.
                vacant.insert(unsafe { Library::new(embedded.file.into(), images) });
            }
        }
        let candidates = code.images.iter().flat_map(|embedded| {
            let library = &self.embedded[&(embedded.bytes)().as_ptr()];
            library.candidates(|image| {
                image.kernels.iter().find(|kernel| kernel.symbol == embedded.symbol)
            })
        });
        let name = if code.form == Form::Foreign { code.name } else { &kernel.name };
        if code.images.is_empty() {
            let message = format!(
                "`{name}` was not compiled for {gpu}: its generic arguments are not among its \
                 `instances`, or build.rs left its optional file out"
            );
            return Err(Error::new(ErrorKind::Device, message));
        }
        load_best(gpu, name, (code.form, code.constants), &candidates.collect::<Vec<_>>())
    }
}
