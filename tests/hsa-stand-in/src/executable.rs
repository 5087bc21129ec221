//! Readers, executables and their symbols.

use crate::Rocr;
use crate::agents::{Kind, TARGET_PREFIX};
use crate::code_object::{self, CodeObject};
use crate::memory::{Place, Purpose};
use crate::parameter::{Address, List, Out};
use crate::rule::{Failure, Outcome, broken, demand};
use crate::state::State;
use hsa_sys::*;
use std::rc::Rc;

pub struct Reader {
    /// The caller's bytes, which ROCr reads in place.
    source: List<u8>,
    copy: Vec<u8>,
}

impl Reader {
    fn check(&self) -> Outcome {
        let intact = self.source.first(self.copy.len()) == Some(&self.copy);
        demand!(intact, Executable, "the bytes did not outlive their reader");
        Ok(())
    }
}

/// A code object on a GPU.
pub struct Loaded {
    pub object: CodeObject,
    pub gpu: usize,
    pub place: Place,
    reader: Rc<Reader>,
}

impl Loaded {
    /// The address and size of an exported symbol.
    pub fn symbol(&self, wanted: &str) -> Option<(u64, u32)> {
        let (_, offset, size) = self.object.symbols.iter().find(|(name, ..)| name == wanted)?;
        Some((self.place.region.base + offset, *size))
    }
}

/// An executable.
#[derive(Default)]
pub struct Code {
    loaded: Option<Rc<Loaded>>,
    frozen: bool,
}

#[derive(Clone, Copy)]
pub struct Symbol {
    executable: u64,
    address: u64,
    size: u32,
    is_kernel: bool,
}

impl State {
    /// The code object that has a kernel descriptor at `address`, and the kernel's index.
    pub fn kernel_at(&self, address: u64) -> Option<(Rc<Loaded>, usize)> {
        let frozen = self.live.executables.0.values().filter(|code| code.frozen);
        frozen.filter_map(|code| code.loaded.as_ref()).find_map(|loaded| {
            let mut descriptors =
                loaded.object.kernels.iter().map(|k| loaded.symbol(&k.descriptor));
            let index = descriptors.position(|found| found.is_some_and(|(at, _)| at == address))?;
            Some((loaded.clone(), index))
        })
    }

    fn check_target(&self, gpu: usize, object: &CodeObject) -> Outcome {
        let (target, version, own) = (&object.target, object.version, self.machine.gpus[gpu]);
        if self.machine.rocr < Rocr::V5_2 && version > 4 {
            return Err(crate::rule::Failure::Answer(HSA_STATUS_ERROR_INVALID_CODE_OBJECT));
        }
        let newest = if self.machine.rocr <= Rocr::V5_2 { 5 } else { 6 };
        demand!(version <= newest, CodeObject, "this runtime does not load version {version}");
        let mut parts = target.trim_start_matches(TARGET_PREFIX).split(':');
        let processor = parts.next();
        let runs = [Some(self.processor(gpu)), self.generic_processor(gpu)].contains(&processor);
        let agrees = parts.all(|feature| own.split(':').any(|setting| setting == feature));
        demand!(runs && agrees, CodeObject, "{target} does not run on {own}");
        Ok(())
    }

    pub fn hsa_code_object_reader_create_from_memory(
        &mut self,
        source: List<u8>,
        size: usize,
        reader: Out,
    ) -> Outcome {
        let copy = source.first(size).unwrap_or_default().to_vec();
        demand!(!copy.is_empty(), CodeObject, "there are no bytes");
        reader.put(self.live.readers.add(Rc::new(Reader { source, copy })))
    }

    pub fn hsa_code_object_reader_destroy(&mut self, reader: CodeObjectReader) -> Outcome {
        let found = self.live.readers.get(reader.handle)?;
        demand!(Rc::strong_count(found) == 1, Executable, "an executable outlives the reader");
        let intact = found.check();
        self.live.readers.0.remove(&reader.handle);
        intact
    }

    pub fn hsa_executable_create_alt(
        &mut self,
        profile: u32,
        _rounding: u32,
        _options: String,
        executable: Out,
    ) -> Outcome {
        demand!(profile == HSA_PROFILE_BASE, Executable, "the profile is not the GPU's");
        executable.put(self.live.executables.add(Code::default()))
    }

    pub fn hsa_executable_load_agent_code_object(
        &mut self,
        executable: Executable,
        agent: Agent,
        reader: CodeObjectReader,
        _options: String,
        _loaded: Address,
    ) -> Outcome {
        let (gpu, reader) =
            (self.agents.gpu(agent)?, self.live.readers.get(reader.handle)?.clone());
        reader.check()?;
        let object = code_object::read(&reader.copy).map_err(|why| broken!(CodeObject, "{why}"))?;
        self.check_target(gpu, &object)?;
        let code = self.live.executables.get(executable.handle)?;
        demand!(!code.frozen && code.loaded.is_none(), Executable, "it is frozen or full");
        let place = self.live.regions.add(Kind::Gpu(gpu), Purpose::Code, object.memory.len());
        code.loaded = Some(Rc::new(Loaded { object, gpu, place, reader }));
        Ok(())
    }

    pub fn hsa_executable_freeze(&mut self, executable: Executable, _options: String) -> Outcome {
        let code = self.live.executables.get(executable.handle)?;
        demand!(!code.frozen, Executable, "it is frozen already");
        code.frozen = true;
        code.loaded.iter().try_for_each(|loaded| {
            loaded.place.write(0, &loaded.object.memory);
            loaded.reader.check()
        })
    }

    pub fn hsa_executable_destroy(&mut self, executable: Executable) -> Outcome {
        if let Some(loaded) = &self.live.executables.get(executable.handle)?.loaded {
            // The table of regions and the code object each hold the region once.
            let idle = Rc::strong_count(loaded) == 1 && Rc::strong_count(&loaded.place.region) == 2;
            demand!(idle, Executable, "work in flight uses the executable");
            self.live.regions.0.remove(&loaded.place.region.base);
        }
        self.live.executables.0.remove(&executable.handle);
        self.live.symbols.0.retain(|_, symbol| symbol.executable != executable.handle);
        Ok(())
    }

    pub fn hsa_executable_get_symbol_by_name(
        &mut self,
        executable: Executable,
        name: String,
        agent: List<Agent>,
        symbol: Out,
    ) -> Outcome {
        let code = self.live.executables.get(executable.handle)?;
        demand!(code.frozen, Executable, "`{name}` is looked up before freezing");
        let gpu = agent.first(1).map(|agent| self.agents.gpu(agent[0])).transpose()?;
        let loaded = code.loaded.as_ref().filter(|loaded| Some(loaded.gpu) == gpu);
        let loaded =
            loaded.ok_or_else(|| broken!(Executable, "nothing is loaded for the agent"))?;
        // A kernel is found by its descriptor. Its plain name is a miss, as in ROCr.
        let (address, size) =
            loaded.symbol(&name).ok_or(Failure::Answer(HSA_STATUS_ERROR_INVALID_SYMBOL_NAME))?;
        let is_kernel = loaded.object.kernels.iter().any(|kernel| kernel.descriptor == name);
        let found = Symbol { executable: executable.handle, address, size, is_kernel };
        symbol.put(self.live.symbols.add(found))
    }

    pub fn hsa_executable_symbol_get_info(
        &mut self,
        symbol: ExecutableSymbol,
        attribute: u32,
        value: Out,
    ) -> Outcome {
        let Symbol { address, size, is_kernel, .. } = *self.live.symbols.get(symbol.handle)?;
        match (attribute, is_kernel) {
            (HSA_EXECUTABLE_SYMBOL_INFO_TYPE, true) => value.put(HSA_SYMBOL_KIND_KERNEL),
            (HSA_EXECUTABLE_SYMBOL_INFO_TYPE, false) => value.put(HSA_SYMBOL_KIND_VARIABLE),
            (HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT, true) => value.put(address),
            (HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS, false) => value.put(address),
            (HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_SIZE, false) => value.put(size),
            // ROCr's other answers about kernels are not to be trusted: the metadata is.
            _ => Err(broken!(Executable, "attribute {attribute} of this symbol is not reliable")),
        }
    }
}
