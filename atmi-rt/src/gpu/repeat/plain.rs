//! Launches that need nothing but their arguments, and a report if they may panic or print.

use crate::error::Result;
use crate::gpu::Gpu;
use crate::gpu::code::arguments::Encoder;
use crate::gpu::code::{Catalogue, Code, Found};
use crate::gpu::memory::pinned::Slabs;
use crate::gpu::pipeline::step::Action;
use crate::gpu::placement::ways::{fit, with_whole_groups};
use crate::gpu::review::{Report, Steering};
use crate::task::kernel::{Form, Kernel, OnGpu};
use crate::task::record::Operand;
use crate::task::record::extras::Extras;
use crate::task::record::stored::Traits;
use atmi_device::{Address, Node};
use atmi_kernel::wire::Header;
use atmi_kernel::{Geometry, Grid};
use std::rc::Rc;

pub struct Plain {
    code: Rc<Code>,
    /// The launch's grid, and the one that the code is started on.
    whole: Grid,
    threads: Grid,
    /// What a Rust body is given first.
    header: Option<Header>,
    pub node: Node,
}

impl Plain {
    /// Whether a launch asks for nothing that a plain one lacks.
    #[inline]
    pub fn allows(extras: &Extras) -> bool {
        !extras.timed
            && extras.kernel.is_none()
            && extras.alternatives.is_none()
            && extras.workspace.is_none()
            && extras.cut.is_none()
            && extras.replay.is_none()
    }

    pub fn new(
        gpu: &Gpu,
        (kernel, extras, traits): (&Kernel, &Extras, Traits),
        catalogue: &mut Catalogue,
    ) -> Option<Plain> {
        let is_plain = matches!(kernel.on_gpu, OnGpu::Embedded(_))
            && Plain::allows(extras)
            && !gpu.is_simulated()
            && !traits.scratch
            && traits.reductions.workspace_bytes(1).is_none();
        let found = is_plain.then(|| catalogue.find(gpu, kernel, extras.implementation))?;
        let Ok(Found::Code(code)) = found else { return None };
        let (whole, fitted) = (*extras.grid(), fit(gpu, &code, extras, traits).ok()?);
        if !code.constants.is_empty() || fitted.items() == 0 {
            return None;
        }
        let (threads, header) = match code.form {
            Form::Foreign => (fitted, None),
            form => {
                (with_whole_groups(&fitted), Some(Header::new(&form.seen(&whole, &fitted), 0, 0)))
            }
        };
        let bytes = code.layout.iter().map(|place| place.end).max().unwrap_or(0);
        let node = Node::new(code.function.handle, &threads, extras.local_bytes, bytes);
        Some(Plain { code, whole, threads, header, node })
    }

    /// Whether it is safe and ends, whatever its buffers hold.
    pub fn takes_any_data(&self) -> bool {
        self.header.is_some() && self.code.steering == Steering::NONE
    }

    pub fn has_report(&self) -> bool {
        !self.code.reporting.is_silent()
    }

    /// The report for one launch, if it needs one.
    #[inline]
    pub fn report(&self, gpu: &Gpu, slabs: &mut Slabs) -> Result<Option<Report>> {
        let header = self.header.as_ref().filter(|_| self.has_report());
        header.map_or(Ok(None), |header| Report::new(gpu, slabs, &self.code, header.grid()))
    }

    /// Adds the arguments that `give` encodes to `all`. False if the image takes others.
    #[inline]
    pub fn encode(
        &self,
        (operands, addresses, geometries): (&[Operand], &[Address], &[Geometry]),
        report: Option<&Report>,
        give: impl FnOnce(&mut Encoder<'_>),
        all: &mut Vec<u8>,
    ) -> bool {
        let mut encoder = Encoder::new(Some(&self.code.layout), addresses, 0, &self.whole)
            .with_geometries(geometries);
        if let Some(mut header) = self.header {
            header.report = report.map_or(0, Report::address);
            encoder.start_rust(&header, operands);
        }
        give(&mut encoder);
        encoder.finish().map(|block| all.extend_from_slice(&block)).is_some()
    }

    /// The launch by itself.
    pub fn action(&self, arguments: &[u8]) -> Action {
        Action::Launch {
            code: self.code.clone(),
            arguments: arguments.into(),
            grid: self.threads,
            local_bytes: self.node.local_bytes as usize,
        }
    }
}
