//! Which buffers *steer* a kernel: their values decide when one of its loops ends.
//!
//! Such a kernel might never end on what a failed task has left there, so the runtime must know.
//! The answer comes from following values through LLVM's text, and errs towards more buffers.

mod body;
mod flow;
mod paths;

use super::prune::LLVM;
use body::Body;
use std::collections::{HashMap, HashSet};

/// A note for each kernel, as `atmi_kernel::wire::STEERED` describes it.
pub(super) fn notes(text: &str) -> Vec<String> {
    let functions = LLVM.functions(text);
    let bodies: HashMap<_, _> = functions
        .iter()
        .map(|it| (it.name, Body::parse(it.head, &text[it.body.clone()])))
        .collect();
    let note = |name| {
        let buffers = flow::steering(&bodies[name], &|callee| may_loop(&bodies, callee));
        format!("ATMI_STEERED {name} {buffers};")
    };
    functions.iter().filter(|it| it.is_kernel).map(|it| note(it.name)).collect()
}

/// Whether a function, or any that it calls, has a loop or calls itself.
fn may_loop(bodies: &HashMap<&str, Body<'_>>, name: &str) -> bool {
    let (mut unvisited, mut seen) = (vec![(name, Vec::new())], HashSet::new());
    while let Some((name, mut callers)) = unvisited.pop() {
        if name.starts_with('%') || callers.contains(&name) {
            return true;
        }
        // The functions of floats end on any value.
        let Some(body) = bodies.get(name).filter(|_| !name.contains("4libm")) else { continue };
        if !seen.insert(name) {
            continue;
        }
        if paths::Paths::of(body).has_loop() {
            return true;
        }
        callers.push(name);
        unvisited.extend(body.callees().map(|callee| (callee, callers.clone())));
    }
    false
}

#[cfg(test)]
mod tests;
