//! Reads the target and the kernels of PTX text.

mod entry;
mod lexer;
mod variables;
pub(crate) mod waits;

use lexer::Lexer;
pub(crate) use variables::variables;

use crate::{Error, Kernel, NvidiaTarget, PtxVersion, Result};
use std::ops::Range;

/// The part of `bytes` that a driver is given, if they are PTX: no byte order mark, no NULs.
pub(crate) fn text(bytes: &[u8]) -> Option<Range<usize>> {
    let unmarked = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let start = bytes.len() - unmarked.len();
    let end = bytes.iter().rposition(|&byte| byte != 0)? + 1;
    Lexer::new(&bytes[start..end]).take(b".version").then_some(start..end)
}

/// Whether `bytes` could be the comment that PTX starts with, and no more.
pub(crate) fn is_only_comments(bytes: &[u8]) -> bool {
    bytes.starts_with(b"//") && Lexer::new(bytes).next().is_none()
}

pub(crate) fn read(text: &[u8]) -> Result<(NvidiaTarget, Vec<Kernel>)> {
    if let Some(at) = memchr::memchr(0, text) {
        return Err(Error::Damaged(format!("the PTX has a NUL at byte {at}")));
    }
    let mut lexer = Lexer::new(text);
    let (target, _) = header(&mut lexer)?;
    let mut kernels = Vec::new();
    let (mut declarations, mut unfinished) = (0, false);
    while let Some(token) = lexer.next() {
        match token {
            b".entry" => kernels.extend(entry::read(&mut lexer, &mut declarations)?),
            b"{" => lexer.skip_block("a block")?,
            b"}" => return Err(lexer.damaged("this `}` closes nothing".into())),
            _ => {}
        }
        match token {
            b".entry" | b"{" | b";" => unfinished = false,
            // These alone have no `;` or block to end them.
            b".address_size" | b".file" | b".target" => unfinished = false,
            [b'.', ..] => unfinished = true,
            _ => {}
        }
    }
    if unfinished { Err(lexer::ends_inside("a declaration")) } else { Ok((target, kernels)) }
}

/// The target, and where the text names its version and its architecture.
fn header(lexer: &mut Lexer) -> Result<(NvidiaTarget, [Range<usize>; 2])> {
    const HEADER: &str = "its header";
    lexer.expect(HEADER)?;
    let number = lexer.expect(HEADER)?;
    let version_at = lexer.position() - number.len()..lexer.position();
    let parse = |(major, minor): (&str, &str)| {
        Some(PtxVersion { major: major.parse().ok()?, minor: minor.parse().ok()? })
    };
    let Some(version) = number.split_once('.').and_then(parse) else {
        return Err(lexer.damaged(format!("`{number}` is not a version such as 8.0")));
    };
    if lexer.expect(HEADER)? != ".target" {
        return Err(lexer.damaged("`.target` must follow `.version`".into()));
    }
    loop {
        let name = lexer.expect(HEADER)?;
        if let Some(target) = NvidiaTarget::parse(name) {
            let target_at = lexer.position() - name.len()..lexer.position();
            return Ok((NvidiaTarget { ptx: Some(version), ..target }, [version_at, target_at]));
        }
        if !lexer.take(b",") {
            return Err(lexer.damaged("`.target` names no architecture such as sm_80".into()));
        }
    }
}
