//! Finds the GPUs, their limits and their memory pools.

use super::library::Session;
use crate::text::until_nul;
use crate::{BackEnd, DeviceError, DeviceInfo, Result};
use atmi_object::AmdDevice;
use hsa_sys::*;
use std::ffi::c_void;

/// The GPUs have few hardware queues, and share them out in time slices once those run out.
const KERNEL_QUEUES: usize = 4;

/// The version of AMD's extension in ROCm 6.2, the first to load code objects of version 6.
const LOADS_VERSION_6: (u16, u16) = (1, 6);

/// What one initialised runtime offers.
pub struct System {
    pub gpus: Vec<Gpu>,
    pub agents: Vec<Agent>,
    /// Ticks of a timestamp in a second.
    pub frequency: u64,
    pub hsa: Session,
}

/// A CPU agent and its pools.
#[derive(Clone, Copy)]
pub struct Host {
    pub agent: Agent,
    pub pinned: MemoryPool,
    pub kernarg: MemoryPool,
}

/// A GPU agent.
pub struct Gpu {
    pub agent: Agent,
    pub info: DeviceInfo,
    pub target: AmdDevice,
    /// The processors whose code the runtime loads here. Later runtimes list a generic one too.
    pub processors: Vec<String>,
    pub profile: u32,
    pub memory: MemoryPool,
    pub host: Host,
    pub max_group_items: usize,
    /// The most packets of a queue, a power of two.
    pub max_slots: u32,
}

struct Pool {
    handle: MemoryPool,
    segment: u32,
    /// Zero unless it is global memory that can be allocated.
    flags: u32,
    size: usize,
}

/// A 64-byte name.
type Name = [[u8; 32]; 2];

/// Makes a reader of one kind of attribute. Each use must name the type that the headers state.
macro_rules! reader {
    ($name:ident = $function:ident($($handle:ident: $type:ty),*)) => {
        fn $name<T: Default>(hsa: &Session, $($handle: $type,)* attribute: u32) -> Result<T> {
            hsa.fetch("query the HSA runtime", |value: *mut T| {
                // SAFETY: the handles are the runtime's, and this module reads each attribute into
                // a `T` of its size.
                unsafe { (hsa.$function)($($handle,)* attribute, value.cast::<c_void>()) }
            })
        }
    };
}

reader!(system_info = hsa_system_get_info());
reader!(agent_info = hsa_agent_get_info(agent: Agent));
reader!(isa_info = hsa_isa_get_info_alt(isa: Isa));
reader!(pool_info = hsa_amd_memory_pool_get_info(pool: MemoryPool));
reader!(access_info = hsa_amd_agent_memory_pool_get_info(agent: Agent, pool: MemoryPool));

impl System {
    pub fn discover(hsa: Session) -> Result<System> {
        // SAFETY: `list` gives a visitor with its data.
        let all =
            hsa.list("list agents", |f, data| unsafe { (hsa.hsa_iterate_agents)(f, data) })?;
        let (mut hosts, mut agents) = (Vec::new(), Vec::new());
        for agent in all {
            match agent_info(&hsa, agent, HSA_AGENT_INFO_DEVICE)? {
                HSA_DEVICE_TYPE_CPU => hosts.extend(host(&hsa, agent)?),
                HSA_DEVICE_TYPE_GPU => agents.push(agent),
                _ => {}
            }
        }
        let gpus = agents.iter().map(|&agent| gpu(&hsa, agent, &hosts)).collect::<Result<_>>()?;
        let frequency = system_info(&hsa, HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY)?;
        Ok(System { gpus, agents, frequency, hsa })
    }

    /// Whether each of two GPUs can be given access to the other's memory.
    pub fn are_peers(&self, a: &Gpu, b: &Gpu) -> bool {
        let reaches = |from: &Gpu, to: &Gpu| {
            access_info(&self.hsa, from.agent, to.memory, HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS)
                .is_ok_and(|access: u32| access != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED)
        };
        a.agent == b.agent || reaches(a, b) && reaches(b, a)
    }
}

fn pools(hsa: &Session, agent: Agent) -> Result<Vec<Pool>> {
    // SAFETY: the agent is the runtime's, and `list` gives a visitor with its data.
    let iterate = |f, data| unsafe { (hsa.hsa_amd_agent_iterate_memory_pools)(agent, f, data) };
    let describe = |handle| {
        let segment = pool_info(hsa, handle, HSA_AMD_MEMORY_POOL_INFO_SEGMENT)?;
        let allocates: u8 = pool_info(hsa, handle, HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED)?;
        let flags = match segment == HSA_AMD_SEGMENT_GLOBAL && allocates != 0 {
            true => pool_info(hsa, handle, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS)?,
            false => 0,
        };
        let size = pool_info(hsa, handle, HSA_AMD_MEMORY_POOL_INFO_SIZE)?;
        Ok(Pool { handle, segment, flags, size })
    };
    hsa.list("list memory pools", iterate)?.into_iter().map(describe).collect()
}

/// A CPU agent, unless it has no memory.
fn host(hsa: &Session, agent: Agent) -> Result<Option<Host>> {
    let pools = pools(hsa, agent)?;
    let is_kernarg = |pool: &Pool| pool.flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT != 0;
    let fine = pools.iter().filter(|p| p.flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED != 0);
    // The GPU does not cache kernarg memory, so that pool is the second choice for data.
    let pinned = fine.min_by_key(|pool| is_kernarg(pool));
    let both = pinned.zip(pools.iter().find(|pool| is_kernarg(pool)));
    Ok(both.map(|(pinned, kernarg)| Host { agent, pinned: pinned.handle, kernarg: kernarg.handle }))
}

fn isa_name(hsa: &Session, isa: Isa) -> Result<String> {
    let length: u32 = isa_info(hsa, isa, HSA_ISA_INFO_NAME_LENGTH)?;
    let mut name = vec![0u8; length as usize + 1];
    // SAFETY: the buffer holds the stated length, whether or not that counts the NUL.
    let status =
        unsafe { (hsa.hsa_isa_get_info_alt)(isa, HSA_ISA_INFO_NAME, name.as_mut_ptr().cast()) };
    hsa.check("read the name of an instruction set", status).map(|()| until_nul(&name))
}

/// The version of AMD's extension, which runtimes before ROCm 6.1 do not tell.
fn extension_version(hsa: &Session) -> Option<(u16, u16)> {
    let major = system_info(hsa, HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR).ok()?;
    Some((major, system_info(hsa, HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR).ok()?))
}

/// Older runtimes tell no version, so this asks for what ROCm 5.0 added. Nothing tells 5.2 from 5.0.
fn check_release(hsa: &Session, gpu: Agent) -> Result<()> {
    let too_old = "the HSA runtime is older than ROCm 5; ROCm 5.2 or later is needed";
    let added = agent_info::<u32>(hsa, gpu, HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT);
    added.map(drop).map_err(|_| DeviceError::Refused(too_old.into()))
}

fn gpu(hsa: &Session, agent: Agent, hosts: &[Host]) -> Result<Gpu> {
    check_release(hsa, agent)?;
    let name = |attribute| Ok(until_nul(agent_info::<Name>(hsa, agent, attribute)?.as_flattened()));
    let processor = name(HSA_AGENT_INFO_NAME)?;
    let lacks = |what| DeviceError::Refused(format!("the AMD GPU {processor} has no {what}"));

    // SAFETY: the agent is the runtime's, and `list` gives a visitor with its data.
    let iterate = |f, data| unsafe { (hsa.hsa_agent_iterate_isas)(agent, f, data) };
    let mut targets = Vec::new();
    for isa in hsa.list("list instruction sets", iterate)? {
        targets.extend(AmdDevice::parse(&isa_name(hsa, isa)?));
    }
    let exact = targets.iter().find(|target| !target.processor.ends_with("-generic"));
    let mut target = exact.ok_or_else(|| lacks("known instruction set"))?.clone();
    let version = extension_version(hsa);
    if version < Some(LOADS_VERSION_6) {
        target.max_code_object_version = 5;
    }

    let pools = pools(hsa, agent)?;
    let memory =
        pools.iter().find(|p| p.flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED != 0);
    let memory = memory.ok_or_else(|| lacks("memory of its own"))?;
    let local = pools.iter().find(|pool| pool.segment == HSA_AMD_SEGMENT_GROUP);
    let nearest = agent_info(hsa, agent, HSA_AMD_AGENT_INFO_NEAREST_CPU).ok();
    let host = hosts.iter().find(|host| Some(host.agent) == nearest).or(hosts.first());

    let max_group: [u16; 3] = agent_info(hsa, agent, HSA_AGENT_INFO_WORKGROUP_MAX_DIM)?;
    let max_grid = agent_info::<[u32; 3]>(hsa, agent, HSA_AGENT_INFO_GRID_MAX_DIM)?;
    let max_grid = max_grid.map(|items| items as usize);
    let product = name(HSA_AMD_AGENT_INFO_PRODUCT_NAME)?;
    let location: u32 = agent_info(hsa, agent, HSA_AMD_AGENT_INFO_BDFID)?;
    let domain = agent_info(hsa, agent, HSA_AMD_AGENT_INFO_DOMAIN)?;
    let info = DeviceInfo {
        back_end: BackEnd::Hsa,
        name: if product.is_empty() { processor.clone() } else { product },
        target: target.to_string(),
        driver: match version {
            Some((major, minor)) => format!("ROCr with AMD extension {major}.{minor}"),
            None => "ROCr of ROCm 6.0 or older".into(),
        },
        pci_address: [domain, location >> 8, location >> 3 & 31],
        memory: memory.size as u64,
        compute_units: agent_info(hsa, agent, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT)?,
        max_group: max_group.map(usize::from),
        max_local_bytes: local.ok_or_else(|| lacks("group memory"))?.size,
        max_groups: max_grid,
        max_grid,
        queues: KERNEL_QUEUES,
    };
    Ok(Gpu {
        agent,
        info,
        target,
        processors: targets.into_iter().map(|target| target.processor).collect(),
        profile: agent_info(hsa, agent, HSA_AGENT_INFO_PROFILE)?,
        memory: memory.handle,
        host: *host.ok_or_else(|| lacks("host memory to read arguments from"))?,
        max_group_items: agent_info::<u32>(hsa, agent, HSA_AGENT_INFO_WORKGROUP_MAX_SIZE)? as usize,
        max_slots: agent_info(hsa, agent, HSA_AGENT_INFO_QUEUE_MAX_SIZE)?,
    })
}
