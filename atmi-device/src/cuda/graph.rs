//! Executable CUDA graphs of kernels, whose arguments change from run to run.
//!
//! Making one costs 5 to 20 µs for each node. Changing a node costs 0.2 µs, and affects only the
//! runs that are queued afterwards.

use super::{
    Cuda,
    context::Entered,
    sys::{self, GraphApi, Handle, KernelNode, MemsetNode},
};
use crate::{Address, DeviceError, Graph, Node, Result, Shape};
use parking_lot::Mutex;
use std::{
    ffi::c_void,
    ptr,
    sync::{Arc, Weak},
};

/// Calls `give` with a launch as the driver takes it.
#[inline]
fn describe<R>(node: &Node, arguments: &[u8], give: impl FnOnce(&KernelNode) -> R) -> R {
    let size = arguments.len();
    let mut packed: [*const c_void; 5] = [
        ptr::without_provenance(sys::LAUNCH_PARAM_BUFFER_POINTER),
        arguments.as_ptr().cast(),
        ptr::without_provenance(sys::LAUNCH_PARAM_BUFFER_SIZE),
        (&raw const size).cast(),
        ptr::without_provenance(sys::LAUNCH_PARAM_END),
    ];
    give(&KernelNode {
        function: Handle(node.function as usize),
        groups: node.groups,
        group: node.group,
        shared_bytes: node.local_bytes,
        parameters: ptr::null_mut(),
        packed: if size == 0 { ptr::null_mut() } else { packed.as_mut_ptr() },
    })
}

/// Launches a kernel with no graph.
///
/// # Safety
///
/// As for [`Queue::launch`](crate::Queue::launch), on a live stream of the current context.
pub unsafe fn launch(
    cuda: &Entered<'_>,
    stream: Handle,
    node: &Node,
    arguments: &[u8],
) -> Result<()> {
    // SAFETY: The driver copies the arguments before it returns. The rest is the caller's promise.
    let status = describe(node, arguments, |kernel| unsafe {
        let ([x, y, z], [width, height, depth]) = (kernel.groups, kernel.group);
        (cuda.api.cuLaunchKernel)(
            kernel.function,
            x,
            y,
            z,
            width,
            height,
            depth,
            kernel.shared_bytes,
            stream,
            kernel.parameters,
            kernel.packed,
        )
    });
    cuda.check("launch the kernel", status)
}

/// A node's part of a filling: its arguments, and the address that it clears.
type Part<'a> = (&'a [u8], Option<Address>);

fn split<'a>(nodes: &'a [Node], mut all: &'a [u8]) -> impl Iterator<Item = Part<'a>> {
    nodes.iter().map(move |node| {
        let mut take = |bytes| all.split_off(..bytes).expect("each node has its arguments");
        let arguments = take(node.argument_bytes as usize);
        let address = (node.cleared_bytes > 0).then(|| take(size_of::<Address>()).try_into());
        (arguments, address.and_then(|bytes| bytes.ok()).map(Address::from_ne_bytes))
    })
}

fn clearing(node: &Node, to: Address) -> MemsetNode {
    let width = node.cleared_bytes as usize;
    MemsetNode { to, pitch: width, value: 0, element_bytes: 1, width, height: 1 }
}

pub struct Executable {
    device: Arc<Cuda>,
    api: &'static GraphApi,
    /// The handles of the nodes belong to this.
    template: Handle,
    executable: Handle,
    /// For each node, its kernel and what clears before it.
    handles: Vec<[Handle; 2]>,
    context: Handle,
    /// What the nodes are now.
    nodes: Vec<Node>,
    arguments: Vec<u8>,
    /// The device has had it. If it is changed before that, the driver gives up a quicker way to
    /// run it, which costs each node of a chain 0.3 µs for good.
    is_uploaded: bool,
    /// The driver refused a change, so it no longer agrees with those.
    broken: bool,
}

impl Executable {
    /// # Safety
    ///
    /// The functions are loaded on the device, and `arguments` are those of the nodes.
    pub(super) unsafe fn new(device: Arc<Cuda>, shape: &Shape, arguments: &[u8]) -> Result<Self> {
        let too_old = || DeviceError::Refused("the NVIDIA driver is too old for graphs".into());
        let api = device.driver.graphs.as_ref().ok_or_else(too_old)?;
        let cuda = device.context.enter()?.beside_captures();
        let mut this = Executable {
            device: device.clone(),
            api,
            template: Handle::NULL,
            executable: Handle::NULL,
            handles: Vec::with_capacity(shape.nodes.len()),
            context: device.context.handle()?,
            nodes: shape.nodes.clone(),
            arguments: arguments.to_vec(),
            is_uploaded: false,
            broken: false,
        };
        let check = |status| cuda.check("make a graph", status);
        // SAFETY: It writes one handle.
        check(unsafe { (api.cuGraphCreate)(&mut this.template, 0) })?;
        let launches = shape.nodes.iter().zip(split(&shape.nodes, arguments));
        for ((node, (arguments, cleared)), earlier) in launches.zip(shape.predecessors()) {
            let mut earlier: Vec<_> = earlier.map(|index| this.handles[index][0]).collect();
            let (graph, [mut new, mut clear]) = (this.template, [Handle::NULL; 2]);
            if let Some(memset) = cleared.map(|to| clearing(node, to)) {
                let (list, count) = (earlier.as_ptr(), earlier.len());
                // SAFETY: As below.
                check(unsafe {
                    (api.cuGraphAddMemsetNode)(
                        &mut clear,
                        graph,
                        list,
                        count,
                        &memset,
                        this.context,
                    )
                })?;
                earlier = vec![clear];
            }
            // A node with several predecessors gains next to nothing.
            let overlaps =
                earlier.len() == 1 && cleared.is_none() && device.waiting.has(node.function);
            let overlap = api.cuGraphAddDependencies_v2.filter(|_| overlaps);
            let (list, count) =
                (earlier.as_ptr(), if overlap.is_some() { 0 } else { earlier.len() });
            // SAFETY: It copies the launch and the list of this graph's nodes, and writes a handle.
            check(describe(node, arguments, |kernel| unsafe {
                (api.cuGraphAddKernelNode)(&mut new, graph, list, count, kernel)
            }))?;
            if let Some(add_edges) = overlap {
                // SAFETY: Both are kernels of this graph, and the second waits for the first.
                check(unsafe { add_edges(graph, list, &new, &sys::PROGRAMMATIC_EDGE, 1) })?;
            }
            this.handles.push([new, clear]);
        }
        // SAFETY: It writes one handle, from a live graph.
        check(unsafe {
            (api.cuGraphInstantiateWithFlags)(&mut this.executable, this.template, 0)
        })?;
        Ok(this)
    }

    /// Changes the grid or the local memory of the only node, for the next [`run`](Self::run).
    ///
    /// # Safety
    ///
    /// As for `run`, and the function is the same.
    pub unsafe fn reshape(&mut self, node: &Node, arguments: &[u8]) {
        if self.nodes[0] != *node {
            self.nodes[0] = *node;
            arguments.clone_into(&mut self.arguments);
            // SAFETY: The caller's promise.
            self.broken |= !unsafe { self.update(0, (arguments, None)) };
        }
    }

    /// # Safety
    ///
    /// Its context is current, and the function of that node is loaded.
    unsafe fn update(&self, index: usize, (arguments, cleared): Part<'_>) -> bool {
        let (api, node, [launch, clear]) = (self.api, &self.nodes[index], self.handles[index]);
        // SAFETY: The nodes are of this graph, and the driver copies what it is given.
        unsafe {
            let set_kernel = |kernel: &KernelNode| {
                (api.cuGraphExecKernelNodeSetParams)(self.executable, launch, kernel)
            };
            let set_memset = |to| {
                let memset = clearing(node, to);
                (api.cuGraphExecMemsetNodeSetParams)(self.executable, clear, &memset, self.context)
            };
            describe(node, arguments, set_kernel) == sys::SUCCESS
                && cleared.map_or(sys::SUCCESS, set_memset) == sys::SUCCESS
        }
    }

    /// Gives the nodes their arguments for the next runs, the first of which is on `stream`.
    ///
    /// # Safety
    ///
    /// Its context is current, the stream is live, and the functions are loaded.
    pub unsafe fn fill(&mut self, stream: Handle, arguments: &[u8]) {
        if arguments != self.arguments {
            if !std::mem::replace(&mut self.is_uploaded, true) {
                // SAFETY: The caller's promise. After a failure, the launch uploads it.
                unsafe { (self.api.cuGraphUpload)(self.executable, stream) };
            }
            let parts = |all| split(&self.nodes, all);
            // SAFETY: The caller's promise.
            let apply = |(index, (new, old))| new == old || unsafe { self.update(index, new) };
            self.broken =
                self.broken || !parts(arguments).zip(parts(&self.arguments)).enumerate().all(apply);
            arguments.clone_into(&mut self.arguments);
        }
    }

    /// Queues the kernels. If the driver refuses the graph, they are launched one by one.
    ///
    /// # Safety
    ///
    /// As for [`launch`], for each node.
    pub unsafe fn run(&mut self, cuda: &Entered<'_>, stream: Handle) -> Result<()> {
        self.is_uploaded = true;
        // SAFETY: The caller's promise.
        unsafe {
            if !self.broken && (self.api.cuGraphLaunch)(self.executable, stream) == sys::SUCCESS {
                return Ok(());
            }
            let mut launches = self.nodes.iter().zip(split(&self.nodes, &self.arguments));
            launches.try_for_each(|(node, (arguments, cleared))| {
                let clear = |to| (self.api.cuMemsetD8Async)(to, 0, node.cleared_bytes as _, stream);
                cuda.check("clear memory", cleared.map_or(sys::SUCCESS, clear))?;
                launch(cuda, stream, node, arguments)
            })
        }
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        let Ok(_current) = self.device.context.enter_to_clean_up() else { return };
        let destroyers = [self.api.cuGraphExecDestroy, self.api.cuGraphDestroy];
        for (handle, destroy) in [self.executable, self.template].into_iter().zip(destroyers) {
            if handle != Handle::NULL {
                // SAFETY: It is not used again. The driver frees a running graph when that ends.
                unsafe { destroy(handle) };
            }
        }
    }
}

/// An executable that any queue can run. The driver leaves the locking to its caller.
pub struct SharedGraph {
    /// With the arguments that it was last filled with. Comparing a recording's takes a while.
    state: Mutex<(Executable, Weak<Vec<u8>>)>,
}

impl Graph for SharedGraph {}

impl SharedGraph {
    pub fn new(executable: Executable) -> Self {
        SharedGraph { state: Mutex::new((executable, Weak::new())) }
    }

    /// # Safety
    ///
    /// As for [`Executable::run`].
    pub unsafe fn run(
        &self,
        cuda: &Entered<'_>,
        stream: Handle,
        arguments: &Arc<Vec<u8>>,
    ) -> Result<()> {
        let (executable, last) = &mut *self.state.lock();
        // SAFETY: The caller's promise.
        unsafe {
            if last.as_ptr() != Arc::as_ptr(arguments) {
                executable.fill(stream, arguments);
                *last = Arc::downgrade(arguments);
            }
            executable.run(cuda, stream)
        }
    }
}
