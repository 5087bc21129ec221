//! Reads the declarations of a module's own variables.

use super::lexer::Lexer;

/// Each symbol and its size. It stops at the first thing that it cannot read.
pub(crate) fn variables(text: &[u8]) -> Vec<(&str, usize)> {
    let (mut lexer, mut found) = (Lexer::new(text), Vec::new());
    let (mut is_extern, mut in_parameters) = (false, false);
    while let Some(token) = lexer.next() {
        let read = match token {
            b".const" | b".global" if !is_extern && !in_parameters => {
                declaration(&mut lexer, &mut found)
            }
            b"{" => lexer.skip_block("a block").ok(),
            _ => Some(()),
        };
        is_extern = token == b".extern";
        in_parameters = token == b"(" || in_parameters && token != b")";
        if read.is_none() {
            break;
        }
    }
    found
}

/// From after the state space to the `;`.
fn declaration<'a>(lexer: &mut Lexer<'a>, found: &mut Vec<(&'a str, usize)>) -> Option<()> {
    let (mut lanes, mut bytes, mut depth) = (1, 0, 0usize);
    let (mut wants_name, mut has_value) = (true, false);
    loop {
        match lexer.expect("a variable").ok()? {
            ";" => return Some(()),
            "{" => lexer.skip_block("a value").ok()?,
            "(" => depth += 1,
            ")" => depth = depth.checked_sub(1)?,
            _ if depth > 0 => {}
            "," => (wants_name, has_value) = (true, false),
            "=" => has_value = true,
            _ if has_value => {}
            ".align" => _ = lexer.next(),
            ".v2" => lanes = 2,
            ".v4" => lanes = 4,
            word if word.starts_with('.') => {
                let bits = word.get(2..).and_then(|bits| bits.parse::<u8>().ok());
                bytes = bits.map_or(bytes, |bits| usize::from(bits / 8));
            }
            name if std::mem::take(&mut wants_name) => found.push((name, lanes * bytes)),
            "[" => {
                let (extent, (_, size)) = (lexer.expect("an array").ok()?, found.last_mut()?);
                *size = size.checked_mul(extent.parse().unwrap_or(0))?;
            }
            _ => {}
        }
    }
}
