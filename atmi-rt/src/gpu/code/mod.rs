//! Finding a kernel's code for a device, and loading it.

pub mod arguments;
mod catalogue;

pub use catalogue::{Catalogue, Found};

use super::Gpu;
use super::review::{Reporting, Steering};
use crate::error::{Error, ErrorKind, Result};
use crate::task::kernel::Form;
use atmi_device::object::Image;
use atmi_device::{Address, Device, DeviceError, Function, Module};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;
use std::sync::Arc;

/// A kernel on one device.
pub struct Code {
    pub function: Function,
    pub layout: Vec<Range<usize>>,
    pub required_group: Option<[usize; 3]>,
    pub form: Form,
    pub reporting: Reporting,
    pub steering: Steering,
    /// Where each `#[constant]` goes.
    pub constants: Vec<Address>,
}

/// The images of one file. No queued work uses them when it is dropped.
pub struct Library {
    pub name: String,
    pub images: Vec<Image<'static>>,
    /// By GPU and image.
    loaded: Mutex<FxHashMap<(usize, usize), Loaded>>,
}

struct Loaded(Arc<dyn Device>, Module);

impl Drop for Loaded {
    fn drop(&mut self) {
        // SAFETY: it is loaded there, and each task keeps its library.
        unsafe { self.0.unload(self.1) }
    }
}

impl Library {
    /// # Safety
    ///
    /// The code is trusted.
    pub unsafe fn new(name: String, images: Vec<Image<'static>>) -> Self {
        Library { name, images, loaded: Default::default() }
    }

    pub fn module(&self, gpu: &Gpu, image: usize) -> atmi_device::Result<Module> {
        Ok(match self.loaded.lock().entry((gpu.index, image)) {
            Entry::Occupied(loaded) => loaded.get().1,
            Entry::Vacant(vacant) => {
                // SAFETY: the promise of `new`.
                let module = unsafe { gpu.device.load(&self.images[image]) }?;
                vacant.insert(Loaded(gpu.device.clone(), module)).1
            }
        })
    }

    /// The images in which `find` finds a kernel.
    pub fn candidates<'a>(
        &'a self,
        find: impl Fn(&'a Image<'static>) -> Option<&'a atmi_device::object::Kernel>,
    ) -> impl Iterator<Item = Candidate<'a>> {
        let images = self.images.iter().enumerate();
        images.filter_map(move |(image, found)| {
            Some(Candidate { library: self, image, kernel: find(found)? })
        })
    }
}

pub struct Candidate<'a> {
    library: &'a Library,
    image: usize,
    pub kernel: &'a atmi_device::object::Kernel,
}

impl Candidate<'_> {
    fn image(&self) -> &Image<'static> {
        &self.library.images[self.image]
    }

    /// Its function, and the address of each of these variables, which must have that size.
    fn load(
        &self,
        gpu: &Gpu,
        constants: &[(&str, usize)],
    ) -> atmi_device::Result<(Function, Vec<Address>)> {
        let module = self.library.module(gpu, self.image)?;
        let variables = if constants.is_empty() { Vec::new() } else { self.image().variables() };
        let address = |&(name, size): &(&str, usize)| {
            let symbol = variables.iter().find(|it| it.name == name).map_or(name, |it| &it.symbol);
            // SAFETY: the library keeps the module loaded.
            match unsafe { gpu.device.symbol(module, symbol) }? {
                (address, found) if found == size && size > 0 => Ok(address),
                (_, found) => Err(DeviceError::Refused(format!(
                    "the constant `{name}` has {size} bytes in Rust and {found} there"
                ))),
            }
        };
        // SAFETY: as above.
        let function = unsafe { gpu.device.function(module, self.kernel) }?;
        Ok((function, constants.iter().map(address).collect::<atmi_device::Result<_>>()?))
    }
}

impl std::fmt::Display for Candidate<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} in {}", self.image(), self.library.name)
    }
}

/// Loads the best of the candidates that the driver accepts.
pub fn load_best(
    gpu: &Gpu,
    name: &str,
    (form, constants): (Form, &[(&str, usize)]),
    candidates: &[Candidate<'_>],
) -> Result<Code> {
    let images: Vec<_> = candidates.iter().map(Candidate::image).collect();
    let mut refusals = String::new();
    for candidate in gpu.device.rank(&images).into_iter().map(|index| &candidates[index]) {
        if candidate.kernel.arguments.iter().any(|argument| argument.offset_varies) {
            refusals += &format!(
                " {candidate} has an argument aligned to over 16 bytes, whose place only a cubin tells."
            );
            continue;
        }
        let kernel = candidate.kernel;
        match candidate.load(gpu, constants) {
            Ok((function, constants)) => {
                let layout =
                    kernel.arguments.iter().map(|arg| arg.offset..arg.offset + arg.size).collect();
                let image = &candidate.image().bytes;
                let (reporting, steering) = match form {
                    Form::Foreign => (Reporting::NONE, Steering::NONE),
                    _ => (Reporting::of(image), Steering::of(image, &kernel.symbol)),
                };
                let required_group = kernel.required_group;
                return Ok(Code {
                    function,
                    layout,
                    required_group,
                    form,
                    reporting,
                    steering,
                    constants,
                });
            }
            Err(DeviceError::Refused(why)) => {
                refusals += &format!(" {candidate} was refused: {why}.")
            }
            Err(error) => return Err(gpu.error(error)),
        }
    }
    let listed: Vec<_> = candidates.iter().map(Candidate::to_string).collect();
    let listed = if listed.is_empty() { "none".into() } else { listed.join(", ") };
    let info = gpu.device.info();
    let message = format!(
        "{gpu}, which is {} under {}, cannot run `{name}`. Its images: {listed}.{refusals} \
         Build an image for {}, or update the driver",
        info.target, info.driver, info.target
    );
    Err(Error::new(ErrorKind::Device, message))
}
