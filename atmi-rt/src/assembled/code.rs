//! One kernel of a module, as an implementation.

use super::arguments::Parameter;
use super::module::Module;
use crate::error::{Error, Result};
use crate::gpu::Gpu;
use crate::gpu::code::{Candidate, Code, load_best};
use crate::task::kernel::Form;
use atmi_device::object::ArgumentKind;

pub struct LoadedCode {
    pub id: String,
    pub module: Module,
    pub name: String,
}

impl LoadedCode {
    fn candidates(&self) -> Vec<Candidate<'_>> {
        self.module.library.candidates(|image| image.kernel(&self.name).ok()).collect()
    }

    pub fn load(&self, gpu: &Gpu) -> Result<Code> {
        if !self.module.engine.gpus.iter().any(|own| std::ptr::eq(own, gpu)) {
            return Err(Error::invalid(format!(
                "`{}` is from a module of another runtime",
                self.name
            )));
        }
        load_best(gpu, &self.name, (Form::Foreign, &[]), &self.candidates())
    }

    pub fn check(&self, parameters: &[Parameter]) -> Result<(), String> {
        let (library, candidates) = (&self.module.library, self.candidates());
        if candidates.is_empty() {
            let why = library.images.iter().find_map(|image| image.kernel(&self.name).err());
            return Err(format!(
                "{}: {}",
                library.name,
                why.map_or("it has no image".into(), |e| e.to_string())
            ));
        }
        let agree = |(parameter, argument): (&Parameter, &atmi_device::object::Argument)| match (
            *parameter,
            argument.kind,
        ) {
            (Parameter::Value(size), kind) => {
                size == argument.size && kind != ArgumentKind::Pointer
            }
            (_, ArgumentKind::Pointer | ArgumentKind::Unknown) => argument.size == size_of::<u64>(),
            _ => false,
        };
        let differs = |candidate: &&Candidate<'_>| {
            let arguments = &candidate.kernel.arguments;
            arguments.len() != parameters.len() || !parameters.iter().zip(arguments).all(agree)
        };
        candidates.iter().find(differs).map_or(Ok(()), |candidate| {
            Err(format!(
                "its parameters are {parameters:?}, but {candidate} has `{}`",
                candidate.kernel
            ))
        })
    }
}
