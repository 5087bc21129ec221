//! Putting a kernel together from parameters and implementations.

use super::arguments::{Argument, Arguments, Given, Parameter, Slot};
use super::code::LoadedCode;
use super::module::Module;
use crate::error::{Error, Result, contain};
use crate::gpu::Gpu;
use crate::gpu::code::arguments::Encoder;
use crate::task::kernel::call::{Binding, Call, Each, Env, Repeat};
use crate::task::kernel::{Kernel, OnGpu};
use crate::task::launch::Launch;
use std::sync::Arc;

/// Well within what a task's record can count.
const MOST_PARAMETERS: usize = 1 << 20;

pub struct Body {
    pub id: String,
    run: Box<dyn Fn(&Arguments<'_>) + Send + Sync>,
}

impl Drop for Body {
    fn drop(&mut self) {
        // The last owner may be a worker, between a task's body and its end.
        contain(|| self.run = Box::new(|_| ()));
    }
}

impl Module {
    /// One of its kernels, as the code for the tasks of another kernel, which has the parameters.
    pub(crate) fn into_kernel(self, id: String, name: String) -> Arc<Kernel> {
        let gpu = vec![LoadedCode { id: id.clone(), module: self, name }];
        let code = OnGpu::Assembled(Box::new(Implementations { gpu, ..Default::default() }));
        Arc::new(Kernel::with(id.into(), &[], false, true, code))
    }
}

impl Kernel {
    /// Loads what [`Module::into_kernel`] gave.
    pub(crate) fn load_on(&self, gpu: &Gpu) -> Result<()> {
        implementations(self).gpu[0].load(gpu).map(drop)
    }
}

#[derive(Default)]
pub struct Implementations {
    parameters: Vec<Parameter>,
    pub cpu: Vec<Body>,
    pub gpu: Vec<LoadedCode>,
}

/// An [`AssembledKernel`] that is being given its implementations.
#[must_use = "it is no kernel until `build` is called"]
pub struct KernelBuilder {
    name: String,
    implementations: Implementations,
}

impl KernelBuilder {
    /// Adds a CPU implementation, which runs once for each launch.
    pub fn cpu(
        mut self,
        id: impl Into<String>,
        body: impl Fn(&Arguments<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.implementations.cpu.push(Body { id: id.into(), run: Box::new(body) });
        self
    }

    /// Adds the kernel of a module that has this name, as a GPU implementation.
    ///
    /// # Safety
    ///
    /// In every launch, with its arguments and its grid rounded up to whole groups, the code stays
    /// within its buffers and uses them as the parameters say.
    pub unsafe fn gpu(
        mut self,
        id: impl Into<String>,
        module: &Module,
        name: impl Into<String>,
    ) -> Self {
        self.implementations.gpu.push(LoadedCode {
            id: id.into(),
            module: module.clone(),
            name: name.into(),
        });
        self
    }

    /// Checks the parameters against each image, and loads the code.
    pub fn build(self) -> Result<AssembledKernel> {
        let KernelBuilder { name, implementations: all } = self;
        let refuse = |why: String| Error::invalid(format!("cannot assemble `{name}`: {why}"));
        let mut ids: Vec<_> = all
            .cpu
            .iter()
            .map(|body| &body.id)
            .chain(all.gpu.iter().map(|code| &code.id))
            .collect();
        ids.sort_unstable();
        if let Some(pair) = ids.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(refuse(format!("two implementations have the id `{}`", pair[0])));
        } else if all.parameters.len() > MOST_PARAMETERS {
            return Err(refuse(format!("it has more than {MOST_PARAMETERS} parameters")));
        } else if ids.is_empty() {
            return Err(refuse("it has no implementation; add one with `cpu` or `gpu`".into()));
        }
        for code in &all.gpu {
            code.check(&all.parameters).map_err(refuse)?;
            // Loading at the launch could wait for a kernel that waits for this one. A GPU that
            // cannot run it says so then.
            code.module
                .engine
                .gpus
                .iter()
                .filter(|gpu| !gpu.is_simulated())
                .for_each(|gpu| _ = code.load(gpu));
        }
        let (has_cpu, has_gpu) = (!all.cpu.is_empty(), !all.gpu.is_empty());
        Ok(AssembledKernel(Arc::new(Kernel::with(
            name.into(),
            &[],
            has_cpu,
            has_gpu,
            OnGpu::Assembled(Box::new(all)),
        ))))
    }
}

/// A kernel that is put together at run time, from any number of CPU and GPU implementations.
///
/// A launch takes the first one that suits its place, or the one that it is
/// [`using`](Launch::using).
#[derive(Clone)]
pub struct AssembledKernel(Arc<Kernel>);

impl AssembledKernel {
    /// Starts one that has this name in errors and traces.
    pub fn builder(name: impl Into<String>, parameters: &[Parameter]) -> KernelBuilder {
        let implementations =
            Implementations { parameters: parameters.to_vec(), ..Default::default() };
        KernelBuilder { name: name.into(), implementations }
    }

    /// Starts a launch, which fails if the arguments do not match the parameters.
    pub fn task<'a>(
        &self,
        arguments: &[Argument<'a>],
    ) -> Launch<'a, impl Call<Output = ()> + use<>, Vec<Binding<'a>>> {
        let parameters = &implementations(&self.0).parameters;
        let mut call = Assembled { kernel: self.0.clone(), slots: Vec::new(), values: Vec::new() };
        let (mut bindings, mut mismatch) = (Vec::new(), None);
        for (position, (parameter, argument)) in parameters.iter().zip(arguments).enumerate() {
            match (argument.0, parameter.mode()) {
                (Given::Value(bytes), _) if *parameter == Parameter::Value(bytes.len()) => {
                    call.slots
                        .push(Slot::Value(call.values.len()..call.values.len() + bytes.len()));
                    call.values.extend_from_slice(bytes);
                }
                (Given::Buffer(view), Some(mode)) => {
                    call.slots.push(Slot::Buffer(bindings.len(), view.size()));
                    bindings.push(Binding { view, mode, each: Each::No });
                }
                (given, _) => {
                    let given = match given {
                        Given::Value(bytes) => format!("a value of {} bytes", bytes.len()),
                        Given::Buffer(_) => "a buffer".into(),
                    };
                    mismatch.get_or_insert(format!(
                        "argument {position} is {given}, for a {parameter:?}"
                    ));
                }
            }
        }
        if arguments.len() != parameters.len() {
            mismatch =
                Some(format!("it takes {} arguments, not {}", parameters.len(), arguments.len()));
        }
        Launch::new(call, bindings).with(|extras| {
            extras.kernel = Some(self.0.clone());
            extras.failure = mismatch.map(|why| self.0.refusal(why));
        })
    }
}

impl std::fmt::Debug for AssembledKernel {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (name, cpu, gpu) = (&self.0.name, self.0.cpu_names(), self.0.gpu_names());
        f.debug_struct("AssembledKernel")
            .field("name", name)
            .field("cpu", &cpu)
            .field("gpu", &gpu)
            .finish()
    }
}

fn implementations(kernel: &Kernel) -> &Implementations {
    match &kernel.on_gpu {
        OnGpu::Assembled(all) => all,
        _ => unreachable!("the kernel was assembled"),
    }
}

#[derive(Clone)]
struct Assembled {
    kernel: Arc<Kernel>,
    slots: Vec<Slot>,
    values: Vec<u8>,
}

// SAFETY: buffers are `Pod`, `Arguments` keeps a body to their modes, and whoever added GPU code
// answers for that. The launch's extras keep the kernel.
unsafe impl Call for Assembled {
    type Output = ();
    const PER_ITEM: bool = false;
    const KNOWS_LENGTH: bool = true;
    const REPEAT: Repeat = Repeat::Clone;

    unsafe fn duplicate(&self) -> Self {
        self.clone()
    }

    fn kernel(&self) -> &Kernel {
        &self.kernel
    }

    unsafe fn run(self, env: &Env<'_>) -> Result<()> {
        let body =
            &implementations(&self.kernel).cpu[env.surroundings.map_or(0, |s| s.implementation)];
        (body.run)(&Arguments {
            env,
            slots: &self.slots,
            values: &self.values,
            taken: Default::default(),
        });
        Ok(())
    }

    fn encode(&self, encoder: &mut Encoder<'_>) {
        for slot in &self.slots {
            match slot {
                Slot::Value(range) => encoder.bytes(&self.values[range.clone()]),
                Slot::Buffer(index, _) => encoder.buffer(*index),
            }
        }
    }
}
