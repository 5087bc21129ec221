//! Agents, instruction sets and memory pools, and the queries about them.

use crate::Rocr;
use crate::parameter::{Out, Visit};
use crate::rule::{Failure, Outcome, broken};
use crate::state::{State, Table};
use hsa_sys::*;
use std::ffi::c_void;

pub const TARGET_PREFIX: &str = "amdgcn-amd-amdhsa--";
pub const MAX_GROUP_ITEMS: u32 = 1024;
pub const GROUP_MEMORY: usize = 64 << 10;
/// Not a billion, so that ticks cannot pass for nanoseconds.
pub const TICKS_PER_SECOND: u64 = 100_000_000;

const UNKNOWN: Outcome = Err(Failure::Answer(HSA_STATUS_ERROR_INVALID_ARGUMENT));
const DEVICE_TYPE_NPU: u32 = 3;
const EXTENDED_FINE_GRAINED: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Cpu,
    CpuWithoutMemory,
    Npu,
    Gpu(usize),
}

#[derive(Clone, Copy)]
pub struct Pool {
    pub owner: Kind,
    pub segment: u32,
    pub flags: u32,
    pub allocates: bool,
}

/// Each table lists its objects in the order in which they were added.
#[derive(Default)]
pub struct Agents {
    pub kinds: Table<Kind>,
    pub pools: Table<Pool>,
    /// The GPU, and whether this is its generic instruction set.
    isas: Table<(usize, bool)>,
}

impl Agents {
    pub fn new(gpus: usize, random: &mut fastrand::Rng) -> Agents {
        let (fine, coarse) = (
            HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED,
            HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED,
        );
        let mut kinds: Vec<_> = (0..gpus).map(Kind::Gpu).collect();
        for other in [Kind::Cpu, Kind::CpuWithoutMemory, Kind::Npu] {
            kinds.insert(random.usize(..=kinds.len()), other);
        }
        let mut agents = Agents::default();
        for owner in kinds {
            let global =
                |flags| Pool { owner, segment: HSA_AMD_SEGMENT_GLOBAL, flags, allocates: true };
            let mut pools = vec![global(fine), global(coarse), global(EXTENDED_FINE_GRAINED)];
            match owner {
                Kind::Cpu => {
                    pools.push(global(fine | HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT))
                }
                Kind::Gpu(gpu) => {
                    pools.push(Pool { allocates: false, ..global(coarse) });
                    pools.push(Pool {
                        segment: HSA_AMD_SEGMENT_GROUP,
                        allocates: false,
                        ..global(0)
                    });
                    agents.isas.add((gpu, false));
                    agents.isas.add((gpu, true));
                }
                _ => pools.clear(),
            }
            random.shuffle(&mut pools);
            for pool in pools {
                agents.pools.add(pool);
            }
            agents.kinds.add(owner);
        }
        agents
    }

    pub fn kind(&mut self, agent: Agent) -> Outcome<Kind> {
        self.kinds.get(agent.handle).copied()
    }

    pub fn gpu(&mut self, agent: Agent) -> Outcome<usize> {
        match self.kind(agent)? {
            Kind::Gpu(gpu) => Ok(gpu),
            other => Err(broken!(Lifetime, "the agent is not a GPU but {other:?}")),
        }
    }

    pub fn handle(&self, wanted: Kind) -> Agent {
        let found = self.kinds.0.iter().find(|(_, kind)| **kind == wanted);
        Agent { handle: *found.expect("the machine has this agent").0 }
    }
}

impl State {
    pub fn processor(&self, gpu: usize) -> &'static str {
        self.machine.gpus[gpu].split(':').next().unwrap_or_default()
    }

    /// The generic processor that this runtime accepts for a GPU.
    pub fn generic_processor(&self, gpu: usize) -> Option<&'static str> {
        let families = [("gfx942", "gfx9-4-generic"), ("gfx11", "gfx11-generic")];
        let family = families.iter().find(|(start, _)| self.processor(gpu).starts_with(start));
        family.filter(|_| self.machine.rocr >= Rocr::V7).map(|(_, generic)| *generic)
    }

    pub fn max_grid(&self) -> [u32; 3] {
        match self.machine.rocr {
            Rocr::V7 => [i32::MAX as u32, u16::MAX.into(), u16::MAX.into()],
            _ => [u32::MAX; 3],
        }
    }

    /// Whether an agent can ever be given access to memory of `owner`.
    pub fn may_reach(&self, agent: Kind, owner: Kind) -> bool {
        let both_gpus = matches!((agent, owner), (Kind::Gpu(_), Kind::Gpu(_)));
        agent == owner || owner == Kind::Cpu || both_gpus && self.machine.peers
    }

    pub fn hsa_system_get_info(&mut self, attribute: u32, value: Out) -> Outcome {
        match (attribute, self.machine.rocr) {
            (HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, _) => value.put(TICKS_PER_SECOND),
            (_, rocr) if rocr <= Rocr::V5_2 => UNKNOWN,
            (HSA_AMD_SYSTEM_INFO_EXT_VERSION_MAJOR, _) => value.put(1u16),
            (HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR, Rocr::V6_3) => value.put(6u16),
            (HSA_AMD_SYSTEM_INFO_EXT_VERSION_MINOR, Rocr::V7) => value.put(11u16),
            _ => UNKNOWN,
        }
    }

    pub fn hsa_iterate_agents(&mut self, visit: Visit<Agent>, data: *mut c_void) -> Outcome {
        visit.each(self.agents.kinds.0.keys().map(|&handle| Agent { handle }), data)
    }

    pub fn hsa_agent_get_info(&mut self, agent: Agent, attribute: u32, value: Out) -> Outcome {
        if attribute == HSA_AGENT_INFO_DEVICE {
            return value.put(match self.agents.kind(agent)? {
                Kind::Gpu(_) => HSA_DEVICE_TYPE_GPU,
                Kind::Npu => DEVICE_TYPE_NPU,
                _ => HSA_DEVICE_TYPE_CPU,
            });
        }
        let gpu = self.agents.gpu(agent)?;
        match attribute {
            HSA_AGENT_INFO_NAME => value.put_text(self.processor(gpu), 64),
            HSA_AMD_AGENT_INFO_PRODUCT_NAME => value.put_text("HSA stand-in", 64),
            HSA_AMD_AGENT_INFO_BDFID => value.put((gpu as u32 + 1) << 8),
            HSA_AMD_AGENT_INFO_DOMAIN => value.put(0u32),
            HSA_AGENT_INFO_PROFILE => value.put(HSA_PROFILE_BASE),
            HSA_AGENT_INFO_WORKGROUP_MAX_DIM => value.put([MAX_GROUP_ITEMS as u16; 3]),
            HSA_AGENT_INFO_WORKGROUP_MAX_SIZE => value.put(MAX_GROUP_ITEMS),
            HSA_AGENT_INFO_GRID_MAX_DIM => value.put(self.max_grid()),
            HSA_AGENT_INFO_QUEUE_MAX_SIZE => value.put(1u32 << 17),
            HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT => value.put(self.machine.compute_units),
            HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT if self.machine.rocr > Rocr::V4_5 => {
                value.put(self.machine.compute_units)
            }
            HSA_AMD_AGENT_INFO_NEAREST_CPU if self.machine.rocr > Rocr::V5_2 => {
                let kinds = [Kind::Cpu, Kind::CpuWithoutMemory];
                value.put(self.agents.handle(kinds[self.random.usize(..kinds.len())]))
            }
            _ => UNKNOWN,
        }
    }

    pub fn hsa_agent_iterate_isas(
        &mut self,
        agent: Agent,
        visit: Visit<Isa>,
        data: *mut c_void,
    ) -> Outcome {
        let gpu = self.agents.gpu(agent)?;
        let listed = [(gpu, false), (gpu, self.generic_processor(gpu).is_some())];
        let isas = self.agents.isas.0.iter().filter(|(_, isa)| listed.contains(isa));
        visit.each(isas.map(|(&handle, _)| Isa { handle }), data)
    }

    pub fn hsa_isa_get_info_alt(&mut self, isa: Isa, attribute: u32, value: Out) -> Outcome {
        let (gpu, generic) = *self.agents.isas.get(isa.handle)?;
        let mut name = format!("{TARGET_PREFIX}{}", self.machine.gpus[gpu]);
        if let Some(processor) = self.generic_processor(gpu).filter(|_| generic) {
            name = name.replace(self.processor(gpu), processor);
        }
        match attribute {
            HSA_ISA_INFO_NAME_LENGTH => value.put(name.len() as u32 + 1),
            HSA_ISA_INFO_NAME => value.put_text(&name, name.len() + 1),
            _ => UNKNOWN,
        }
    }

    pub fn hsa_amd_agent_iterate_memory_pools(
        &mut self,
        agent: Agent,
        visit: Visit<MemoryPool>,
        data: *mut c_void,
    ) -> Outcome {
        let owner = self.agents.kind(agent)?;
        let pools = self.agents.pools.0.iter().filter(|(_, pool)| pool.owner == owner);
        visit.each(pools.map(|(&handle, _)| MemoryPool { handle }), data)
    }

    pub fn hsa_amd_memory_pool_get_info(
        &mut self,
        pool: MemoryPool,
        attribute: u32,
        value: Out,
    ) -> Outcome {
        let pool = *self.agents.pools.get(pool.handle)?;
        let is_global = pool.segment == HSA_AMD_SEGMENT_GLOBAL;
        match attribute {
            HSA_AMD_MEMORY_POOL_INFO_SEGMENT => value.put(pool.segment),
            HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS if is_global => value.put(pool.flags),
            HSA_AMD_MEMORY_POOL_INFO_SIZE if is_global => value.put(self.capacity(pool.owner)),
            HSA_AMD_MEMORY_POOL_INFO_SIZE => value.put(GROUP_MEMORY),
            HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED => value.put(pool.allocates),
            _ => UNKNOWN,
        }
    }

    pub fn hsa_amd_agent_memory_pool_get_info(
        &mut self,
        agent: Agent,
        pool: MemoryPool,
        attribute: u32,
        value: Out,
    ) -> Outcome {
        let (agent, owner) = (self.agents.kind(agent)?, self.agents.pools.get(pool.handle)?.owner);
        match (attribute, self.may_reach(agent, owner)) {
            (HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS, true) => {
                value.put(HSA_AMD_MEMORY_POOL_ACCESS_DISALLOWED_BY_DEFAULT)
            }
            (HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS, false) => {
                value.put(HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED)
            }
            _ => UNKNOWN,
        }
    }
}
