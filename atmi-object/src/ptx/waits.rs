//! Kernels that wait by themselves for the kernel before them.
//!
//! From `sm_90` on, a GPU can start such a kernel while the writes of its predecessor are still on
//! their way. The wait is one instruction, which does nothing in an ordinary launch.

use super::{header, lexer::Lexer};
use crate::{Format, Image, NvidiaTarget, PtxVersion};
use std::ops::Range;

/// The first compute capability that has the instruction.
pub const FIRST_WITH_WAITS: u32 = 90;
const FIRST_VERSION: PtxVersion = PtxVersion { major: 7, minor: 8 };
/// Code for older GPUs may count on the threads of a warp keeping in step.
const OLDEST_RAISED: u32 = 70;

/// The start of the name of a variable which says that a kernel waits.
pub(crate) const MARK: &str = "__atmi_waits_";

/// These read memory as if nothing had written it since the kernel started.
const INCOHERENT: [&[u8]; 5] = [b".nc", b"ldu", b"tex", b"tld4", b"suld"];

/// The same PTX for `sm_90` or later, in which each kernel begins with the wait if it safely can.
/// None if no kernel can. Every line keeps its number.
pub fn with_waits(text: &[u8]) -> Option<Vec<u8>> {
    let mut lexer = Lexer::new(text);
    let (target, [version_at, target_at]) = header(&mut lexer).ok()?;
    let kernels = coherent_kernels(lexer)?;
    if kernels.is_empty() || target.sm < OLDEST_RAISED {
        return None;
    }
    let version = target.ptx?.max(FIRST_VERSION);
    let raised = NvidiaTarget { sm: target.sm.max(FIRST_WITH_WAITS), ..target };
    let mut edits: Vec<(Range<usize>, String)> =
        vec![(version_at, version.to_string()), (target_at, raised.to_string())];
    edits.extend(kernels.iter().map(|&(_, body)| (body..body, "griddepcontrol.wait;".into())));
    let marks = kernels.iter().map(|(symbol, _)| format!("\n.visible .global .b8 {MARK}{symbol};"));
    edits.push((text.len()..text.len(), marks.collect()));

    let (mut edited, mut from) = (Vec::with_capacity(text.len()), 0);
    for (old, new) in edits {
        edited.extend([&text[from..old.start], new.as_bytes()].concat());
        from = old.end;
    }
    Some(edited)
}

/// The symbol of each kernel whose reads all see earlier writes, and where its body starts.
fn coherent_kernels(mut lexer: Lexer<'_>) -> Option<Vec<(&str, usize)>> {
    let (mut kernels, mut calls_are_coherent) = (Vec::new(), true);
    let (mut symbol, mut depth) = (None, 0usize);
    let (mut body, mut is_coherent, mut calls) = (0, true, false);
    while let Some(token) = lexer.next() {
        match (token, depth) {
            (b".entry", 0) => symbol = Some(lexer.expect("a kernel").ok()?),
            (b".pragma", 0) => _ = lexer.take(b";"),
            (b";", 0) => symbol = None,
            (b"{", 0) => (depth, body, is_coherent, calls) = (1, lexer.position(), true, false),
            (b"}", 1) => {
                match symbol.take() {
                    Some(symbol) => kernels.extend(is_coherent.then_some((symbol, body, calls))),
                    None => calls_are_coherent &= is_coherent,
                }
                depth = 0;
            }
            (b"{", _) => depth += 1,
            (b"}", _) => depth = depth.checked_sub(1)?,
            (b"call", _) => calls = true,
            _ => is_coherent &= !INCOHERENT.contains(&token),
        }
    }
    kernels.retain(|&(.., calls)| calls_are_coherent || !calls);
    Some(kernels.into_iter().map(|(symbol, body, _)| (symbol, body)).collect())
}

impl Image<'_> {
    /// The symbols of the kernels that [`with_waits`] gave their wait.
    pub fn waiting_kernels(&self) -> Vec<&str> {
        let symbols = (self.format != Format::AmdCodeObject).then(|| self.variable_symbols());
        symbols.into_iter().flatten().filter_map(|(symbol, _)| symbol.strip_prefix(MARK)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::with_waits;

    const HEADER: &str = ".version 6.3 // .version\n.target sm_70, debug\n.address_size 64\n";

    fn waiting(code: &str) -> Vec<String> {
        let edited = with_waits(format!("{HEADER}{code}").as_bytes()).unwrap_or_default();
        let images = crate::read(&edited).unwrap_or_default();
        assert!(images.iter().all(|image| image.variables().is_empty()));
        images.iter().flat_map(|image| image.waiting_kernels()).map(String::from).collect()
    }

    #[test]
    fn the_wait_comes_first_under_a_header_that_has_it() {
        let text = format!("{HEADER}.entry k(.param .u64 x) .pragma \"nounroll\"; {{\n ret; }}");
        let expected = ".version 7.8 // .version\n.target sm_90, debug\n.address_size 64\n\
            .entry k(.param .u64 x) .pragma \"nounroll\"; {griddepcontrol.wait;\n ret; }\n\
            .visible .global .b8 __atmi_waits_k;";
        assert_eq!(str::from_utf8(&with_waits(text.as_bytes()).unwrap()), Ok(expected));
    }

    #[test]
    fn a_later_header_stays_and_an_older_gpu_is_left_alone() {
        let edit = |header: &str| with_waits(format!("{header} .entry k() {{ }}").as_bytes());
        let later = ".version 8.8 .target sm_100a";
        assert!(edit(later).unwrap().starts_with(later.as_bytes()));
        assert_eq!(edit(".version 6.0 .target sm_60"), None);
    }

    #[test]
    fn a_kernel_that_may_read_stale_memory_gets_no_wait() {
        let kernels = ".entry plain() { { ld.global.u32 a, [p]; } /* ld.global.nc */ }
            .entry cached() { { ret; } ld.global.nc.u32 a, [p]; }
            .entry declared();
            .entry caller() { call.uni f; }";
        assert_eq!(waiting(&format!(".func f() {{ ret; }} {kernels}")), ["plain", "caller"]);
        assert_eq!(
            waiting(&format!("{kernels} .func f() {{ ldu.global.u32 a, [p]; }}")),
            ["plain"]
        );
    }
}
