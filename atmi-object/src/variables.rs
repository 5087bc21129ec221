//! The variables of an image that the host can look up.

use crate::elf::Elf;
use crate::{Format, Image, demangle, ptx};

/// A `__constant__` or `__device__` variable.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    /// The name in the image, mangled if it is C++.
    pub symbol: String,
    /// The name in the source, with its namespaces.
    pub name: String,
    /// Its size in bytes.
    pub size: usize,
}

impl Image<'_> {
    /// The variables that it defines, as far as they can be read.
    pub fn variables(&self) -> Vec<Variable> {
        let describe = |(symbol, size): (&str, usize)| {
            let name = demangle::demangle(symbol).unwrap_or_else(|| symbol.into());
            Variable { symbol: symbol.into(), name, size }
        };
        let symbols = self.variable_symbols().into_iter();
        symbols.filter(|(symbol, _)| !symbol.starts_with(ptx::waits::MARK)).map(describe).collect()
    }

    /// Each with its size.
    pub(crate) fn variable_symbols(&self) -> Vec<(&str, usize)> {
        match self.format {
            Format::Ptx => ptx::variables(&self.bytes),
            format => Elf::parse(&self.bytes)
                .map(|elf| elf.variables(format == Format::Cubin))
                .unwrap_or_default(),
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn ptx_states_names_and_sizes() {
        let ptx = b".version 8.0 .target sm_80 .address_size 64
            .visible .const .align 4 .b8 weights[12] = {1, 2};
            .global .align 8 .f64 _ZN5fluid2dtE, grid[2][3];
            .const .v4 .u32 lanes;
            .extern .global .u32 elsewhere;
            .visible .entry k(.param .u64 .ptr .global .align 4 x) { .const .u32 inner; ret; }";
        let variables = crate::read(ptx).unwrap()[0].variables();
        let found: Vec<_> = variables.iter().map(|it| (&*it.name, it.size)).collect();
        assert_eq!(found, [("weights", 12), ("fluid::dt", 8), ("grid", 48), ("lanes", 16)]);
    }
}
