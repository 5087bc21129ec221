//! Whether a launch may have its buffers.

use crate::engine::Engine;
use crate::error::Result;
use crate::task::kernel::Kernel;
use crate::task::kernel::call::{Binding, Each};

/// Past this many buffers, sorting finds overlaps sooner than comparing all pairs.
const FEW_BUFFERS: usize = 32;

#[cfg_attr(not(debug_assertions), inline(always))]
pub fn check_bindings(engine: &Engine, kernel: &Kernel, bindings: &[Binding<'_>]) -> Result<()> {
    let mut suspect = bindings.len() > FEW_BUFFERS;
    for (index, binding) in bindings.iter().enumerate().take(FEW_BUFFERS) {
        suspect |= misuse(engine, binding).is_some();
        if binding.mode.is_exclusive() {
            // An earlier one that is exclusive too has been compared with this one.
            let earlier = bindings[..index].iter().filter(|other| !other.mode.is_exclusive());
            for other in earlier {
                suspect |= binding.view.overlaps(other.view);
            }
            suspect |= bindings[index + 1..].iter().any(|other| binding.view.overlaps(other.view));
        }
    }
    if suspect { explain_bindings(engine, kernel, bindings) } else { Ok(()) }
}

#[inline(always)]
fn misuse(engine: &Engine, Binding { view, mode, each }: &Binding<'_>) -> Option<&'static str> {
    if !view.belongs_to(engine) {
        Some("belongs to another runtime; make it with this one")
    } else if mode.is_exclusive() && view.is_read_only() {
        Some("is written, but was borrowed for reading; use `borrow_mut`")
    } else if *each == Each::Single && view.len() != 1 {
        Some("must have exactly one element; pass `slice(i..i + 1)`")
    } else {
        None
    }
}

#[inline(always)]
fn clash(a: &Binding<'_>, b: &Binding<'_>) -> bool {
    (a.mode.is_exclusive() || b.mode.is_exclusive()) && a.view.overlaps(b.view)
}

#[cold]
fn explain_bindings(engine: &Engine, kernel: &Kernel, bindings: &[Binding<'_>]) -> Result<()> {
    for (index, binding) in bindings.iter().enumerate() {
        if let Some(misuse) = misuse(engine, binding) {
            return Err(kernel.refusal(format_args!("{} {misuse}", kernel.buffer(index))));
        }
    }
    let mut sorted: Vec<usize> = (0..bindings.len()).collect();
    sorted.sort_by_key(|&i| {
        (std::ptr::from_ref(bindings[i].view.storage()), bindings[i].view.range().start)
    });
    for (at, &a) in sorted.iter().enumerate() {
        let reached = |&&b: &&usize| {
            bindings[b].view.len() == 0 || bindings[a].view.reaches(bindings[b].view)
        };
        if let Some(&b) = sorted[at + 1..]
            .iter()
            .take_while(reached)
            .find(|&&b| clash(&bindings[a], &bindings[b]))
        {
            return Err(kernel.refusal(format_args!(
                "{} and {} overlap, and one of them is written; pass disjoint slices or a copy",
                kernel.buffer(a.min(b)),
                kernel.buffer(a.max(b))
            )));
        }
    }
    Ok(())
}
