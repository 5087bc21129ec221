//! A kernel and its implementations.

pub mod builtin;
pub mod call;

use crate::assembled::Implementations;
use crate::sched::spread::ItemCost;
use atmi_device::DeviceInfo;
use atmi_kernel::{Embedded, Grid};
use std::borrow::Cow;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The name of a marked function's body, as an implementation.
pub(crate) const BODY: &str = "cpu";

/// Says why a host function cannot be used on a GPU.
pub type HostTest = fn(&DeviceInfo) -> Result<(), String>;

/// One `gpu`, `gpu = "name"` or `cuda = host_fn` of a kernel.
pub struct GpuCode {
    /// The name, as the attribute spells it.
    pub(crate) name: &'static str,
    /// That kernel in each embedded image that has it.
    pub(crate) images: &'static [Embedded],
    /// What it is.
    pub(crate) form: Form,
    /// The name and the size of each `#[constant]`.
    pub(crate) constants: &'static [(&'static str, usize)],
    /// For a host function, its test.
    pub(crate) host: Option<HostTest>,
}

impl GpuCode {
    /// A `gpu = "name"`.
    pub const fn foreign(
        name: &'static str,
        images: &'static [Embedded],
        constants: &'static [(&'static str, usize)],
    ) -> GpuCode {
        GpuCode { name, images, form: Form::Foreign, constants, host: None }
    }

    /// A `gpu`.
    pub const fn rust(images: &'static [Embedded], form: Form) -> GpuCode {
        GpuCode { form, ..GpuCode::foreign("gpu", images, &[]) }
    }

    /// A host function, which [`Call::bind`](super::kernel::call::Call::bind) gives.
    pub const fn host(name: &'static str, test: HostTest) -> GpuCode {
        GpuCode { host: Some(test), ..GpuCode::foreign(name, &[], &[]) }
    }
}

/// Whether GPU code is a Rust body, and if so, what each of its threads stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// It is not.
    Foreign,
    /// There is one thread.
    Once,
    /// A work-item.
    Items,
    /// A row of the grid.
    Rows,
}

impl Form {
    /// The grid that a Rust body is told, when `fitted` has an item for each of its threads.
    #[inline]
    pub(crate) fn seen(self, whole: &Grid, fitted: &Grid) -> Grid {
        // A part of a split launch may have fewer threads than its grid has items.
        if self == Form::Items { Grid { size: whole.size, ..*fitted } } else { *whole }
    }
}

/// Lists a kernel, so that its images are loaded before any kernel runs.
pub struct Listed(pub(crate) &'static Kernel);

impl Listed {
    /// # Safety
    ///
    /// The kernel's images are trusted.
    pub const unsafe fn new(kernel: &'static Kernel) -> Listed {
        Listed(kernel)
    }
}

inventory::collect!(Listed);

/// What runs on a GPU.
pub(crate) enum OnGpu {
    Embedded(&'static [GpuCode]),
    Assembled(Box<Implementations>),
    /// From the first buffer to the second.
    Copy,
    /// The buffer, with the one value.
    Fill,
    /// Nothing but the copies that its buffer needs.
    Prefetch,
}

/// What all launches of a kernel share.
pub struct Kernel {
    pub(crate) name: Cow<'static, str>,
    buffers: &'static [&'static str],
    pub(crate) has_cpu: bool,
    pub(crate) has_gpu: bool,
    pub(crate) on_gpu: OnGpu,
    pub(crate) item_cost: ItemCost,
    serial: AtomicU64,
}

impl Kernel {
    /// Describes a marked function. `buffers` names its buffer parameters.
    pub const fn new(
        name: &'static str,
        buffers: &'static [&'static str],
        cpu: bool,
        gpu: &'static [GpuCode],
    ) -> Kernel {
        Self::with(Cow::Borrowed(name), buffers, cpu, !gpu.is_empty(), OnGpu::Embedded(gpu))
    }

    pub(crate) const fn with(
        name: Cow<'static, str>,
        buffers: &'static [&'static str],
        has_cpu: bool,
        has_gpu: bool,
        on_gpu: OnGpu,
    ) -> Kernel {
        let serial = AtomicU64::new(0);
        let item_cost = ItemCost::new();
        Kernel { name, buffers, has_cpu, has_gpu, on_gpu, item_cost, serial }
    }

    /// Tells it from every other kernel that the process has had. An address could be reused.
    #[inline]
    pub(crate) fn serial(&self) -> u64 {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        if self.serial.load(Relaxed) == 0 {
            _ = self.serial.compare_exchange(0, NEXT.fetch_add(1, Relaxed), Relaxed, Relaxed);
        }
        self.serial.load(Relaxed)
    }

    /// Whether there are two things to compare.
    pub(crate) fn has_body_and_code(&self) -> bool {
        self.has_cpu && !self.is_transfer()
    }

    /// The form of its body on a GPU, if that is compiled for one.
    pub(crate) fn rust_form(&self) -> Option<Form> {
        let OnGpu::Embedded(codes) = self.on_gpu else { return None };
        codes.iter().map(|code| code.form).find(|&form| form != Form::Foreign)
    }

    pub(crate) fn is_transfer(&self) -> bool {
        matches!(self.on_gpu, OnGpu::Copy | OnGpu::Fill | OnGpu::Prefetch)
    }

    /// How an error names its buffer parameter number `index`.
    pub(crate) fn buffer(&self, index: usize) -> String {
        self.buffers
            .get(index)
            .map_or_else(|| format!("buffer {index}"), |name| format!("`{name}`"))
    }

    pub(crate) fn cpu_names(&self) -> Vec<&str> {
        match &self.on_gpu {
            OnGpu::Assembled(all) => all.cpu.iter().map(|body| body.id.as_str()).collect(),
            _ => self.has_cpu.then_some(BODY).into_iter().collect(),
        }
    }

    pub(crate) fn gpu_names(&self) -> Vec<&str> {
        match &self.on_gpu {
            OnGpu::Embedded(codes) => codes.iter().map(|code| code.name).collect(),
            OnGpu::Assembled(all) => all.gpu.iter().map(|code| code.id.as_str()).collect(),
            _ => Vec::new(),
        }
    }

    /// The same error text for every refused launch.
    #[cold]
    pub(crate) fn refusal(&self, reason: impl std::fmt::Display) -> crate::Error {
        crate::Error::invalid(format!("cannot launch `{}`: {reason}", self.name))
    }
}
