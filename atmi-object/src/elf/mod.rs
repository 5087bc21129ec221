//! ELF files: cubins, AMD code objects, and the host files that hold them.

pub(crate) mod amd;
mod amd_metadata;
mod check;
pub(crate) mod cubin;

use std::ops::Range;

pub(crate) use object::LittleEndian as LE;
use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};

use crate::error::NameBudget;
use crate::fields::extent;
use crate::{Error, Result};

pub(crate) const MAGIC: &[u8] = &elf::ELFMAG;

/// Besides `SHT_NOBITS`, a cubin has these for memory that takes no room in the file:
/// global, local, shared and reserved shared.
const CUDA_EMPTY_SECTIONS: [u32; 4] = [0x7000_0007, 0x7000_0009, 0x7000_000a, 0x7000_0015];

type Header = FileHeader64<LE>;

/// A 64-bit little-endian ELF file whose sections all lie within it.
pub(crate) struct Elf<'a> {
    bytes: &'a [u8],
    header: &'a Header,
    table: SectionTable<'a, Header>,
    pub sections: Vec<Section<'a>>,
}

pub(crate) struct Section<'a> {
    /// Empty if it is not UTF-8.
    pub name: &'a str,
    /// Where it is in the file.
    pub range: Range<usize>,
    header: &'a SectionHeader64<LE>,
}

/// Who runs the code in an ELF file.
pub(crate) enum Machine {
    Nvidia,
    Amd,
    /// A CPU. This describes the file.
    Host(&'static str),
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        extent(bytes, 0, size_of::<Header>() as u64, "the ELF header")?;
        if bytes[4..6] != [elf::ELFCLASS64.0, elf::ELFDATA2LSB.0] {
            let problem = "it is a 32-bit or big-endian ELF file, which holds no GPU code to run";
            return Err(Error::Unsupported(problem.into()));
        }
        let header = Header::parse(bytes).map_err(damaged)?;
        let table_size = u64::from(header.e_shnum(LE)) * u64::from(header.e_shentsize(LE));
        extent(bytes, header.e_shoff(LE), table_size, "the ELF section table")?;
        let table = header.sections(LE, bytes).map_err(damaged)?;

        let mut names = NameBudget::default();
        let is_cubin = header.e_machine(LE) == elf::EM_CUDA;
        let section = |header: &'a SectionHeader64<LE>| {
            let name = table.section_name(LE, header).map_err(damaged)?;
            names.spend(name.len())?;
            let name = str::from_utf8(name).unwrap_or_default();
            let kind = header.sh_type(LE);
            // The null section's size field may hold the number of sections.
            let is_empty = [elf::SHT_NOBITS, elf::SHT_NULL].contains(&kind)
                || is_cubin && CUDA_EMPTY_SECTIONS.contains(&kind.0);
            let range = match is_empty {
                true => 0..0,
                false => extent(bytes, header.sh_offset(LE), header.sh_size(LE), name)?,
            };
            Ok(Section { name, range, header })
        };
        let sections = table.iter().map(section).collect::<Result<_>>()?;
        Ok(Self { bytes, header, table, sections })
    }

    pub fn machine(&self) -> Machine {
        match self.header.e_machine(LE) {
            elf::EM_CUDA => Machine::Nvidia,
            elf::EM_AMDGPU => Machine::Amd,
            elf::EM_X86_64 => Machine::Host("an x86-64 ELF file"),
            elf::EM_AARCH64 => Machine::Host("an AArch64 ELF file"),
            _ => Machine::Host("an ELF file for a CPU"),
        }
    }

    pub fn is_relocatable(&self) -> bool {
        self.header.e_type(LE) == elf::ET_REL
    }

    /// The symbols and sizes of its variables. CUDA's driver finds local ones too; HSA does not.
    pub fn variables(&self, is_cubin: bool) -> Vec<(&'a str, usize)> {
        /// What older cubins have in place of `STT_OBJECT`.
        const CUDA_OBJECT: u8 = 13;
        let kind = if is_cubin { elf::SHT_SYMTAB } else { elf::SHT_DYNSYM };
        let Ok(table) = self.table.symbols(LE, self.bytes, kind) else { return Vec::new() };
        let mut names = NameBudget::default();
        let objects = table.iter().filter(|symbol| {
            let is_object = [elf::STT_OBJECT.0, CUDA_OBJECT].contains(&symbol.st_type().0);
            is_object && !symbol.is_undefined(LE)
        });
        let named = objects.map_while(|symbol| {
            let name = table.symbol_name(LE, symbol).ok()?;
            names.spend(name.len()).ok()?;
            Some((str::from_utf8(name).ok()?, symbol.st_size(LE) as usize))
        });
        // Kernel descriptors, and the compiler's own.
        named.filter(|(name, _)| !name.contains('.')).collect()
    }

    /// The name and the place in the file of each variable whose name starts so. A stripped file
    /// has none.
    pub fn variables_named(&self, prefix: &str) -> Vec<(&'a str, Range<usize>)> {
        let Ok(table) = self.table.symbols(LE, self.bytes, elf::SHT_SYMTAB) else {
            return Vec::new();
        };
        let mut names = NameBudget::default();
        let named = table.enumerate().map_while(|(index, symbol)| {
            let name = table.symbol_name(LE, symbol).ok()?;
            names.spend(name.len()).ok().map(|()| (index, symbol, name))
        });
        let found = named.filter_map(|(index, symbol, name)| {
            let name = str::from_utf8(name).ok().filter(|name| name.starts_with(prefix))?;
            let section = self.sections.get(table.symbol_section(LE, symbol, index).ok()??.0)?;
            let offset = symbol.st_value(LE).checked_sub(section.header.sh_addr(LE))?;
            let within = extent(self.data(section), offset, symbol.st_size(LE), name).ok()?;
            Some((name, section.range.start + within.start..section.range.start + within.end))
        });
        found.collect()
    }

    fn data(&self, section: &Section) -> &'a [u8] {
        &self.bytes[section.range.clone()]
    }
}

fn damaged(cause: object::Error) -> Error {
    Error::Damaged(cause.to_string())
}
