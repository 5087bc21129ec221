//! Writes the Rust files that `atmi_kernel::embedded!` includes.
//!
//! The index is a macro with one arm for each spelling of a name. An arm includes a file with one
//! `Lookup`, so the compiler reads the details of only the kernel that was asked for.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use atmi_object::Variable;

use super::names::{self, Hit};
use super::{archive, signature};
use crate::error::Result;
use crate::files;
use crate::input::Gathered;

/// Returns the path of the index.
pub(super) fn write(folder: &Path, gathered: &Gathered, archive: &str) -> Result<PathBuf> {
    let mut lookups = BTreeMap::new();
    let mut arms = String::new();
    for (spelling, meaning) in names::meanings(&gathered.entries) {
        let lookup = match meaning {
            Ok(hits) => found(&hits, archive),
            Err(text) => format!("atmi_lookup::Lookup::Ambiguous({text:?})"),
        };
        let next = format!("{}.rs", lookups.len());
        let file = lookups.entry(lookup).or_insert(next);
        arms += &format!("({spelling:?}) => (include!({file:?}));\n");
    }
    lookups.insert(unknown(gathered), "unknown.rs".into());
    lookups.insert(variables(gathered), "variables.rs".into());
    arms += "(variables) => (include!(\"variables.rs\"));\n";
    arms += "($other:expr) => (include!(\"unknown.rs\"));\n";
    for (lookup, file) in lookups {
        files::write(&folder.join(file), lookup)?;
    }
    let index = folder.join("index.rs");
    // The underscore keeps `#![deny(unused)]` from reporting the arms that are not taken.
    files::write(
        &index,
        format!("{{\nmacro_rules! _atmi_index {{\n{arms}}}\natmi_wanted!()\n}}\n"),
    )?;
    Ok(index)
}

fn found(hits: &[Hit], archive: &str) -> String {
    let embedded = |(entry, kernel): &Hit| {
        let (symbol, length) = (archive::symbol(entry), entry.image.bytes.len());
        format!(
            "atmi_lookup::Embedded {{ file: {:?}, symbol: {:?}, \
             bytes: atmi_lookup::linked_image!({archive:?}, {symbol:?}, {length}) }},\n",
            entry.file, kernel.symbol
        )
    };
    let embedded: String = hits.iter().map(embedded).collect();
    format!("atmi_lookup::Lookup::Found(&[\n{embedded}], &[\n{}])\n", signature::signatures(hits))
}

/// Each variable of each file, under its name and under its symbol.
fn variables(gathered: &Gathered) -> String {
    let mut all = BTreeSet::new();
    for entry in &gathered.entries {
        for Variable { symbol, name, size } in entry.image.variables() {
            all.extend([name, symbol].map(|name| (&entry.file, name, size)));
        }
    }
    let variable = |(file, name, size)| {
        format!("atmi_lookup::Variable {{ file: {file:?}, name: {name:?}, size: {size} }},\n")
    };
    format!(
        "&[\n{}] as &[atmi_lookup::Variable]\n",
        String::from_iter(all.into_iter().map(variable))
    )
}

fn unknown(gathered: &Gathered) -> String {
    if gathered.incomplete {
        return "atmi_lookup::Lookup::Absent".into();
    }
    let kernels = gathered.entries.iter().flat_map(names::launchable);
    let names: BTreeSet<_> = kernels.map(|kernel| &kernel.name).collect();
    format!("atmi_lookup::Lookup::Unknown(&{:?})", Vec::from_iter(names))
}
