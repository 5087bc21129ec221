//! Splits PTX into words and punctuation, without its comments and strings.

use crate::{Error, Result};

pub(super) struct Lexer<'a> {
    text: &'a [u8],
    position: usize,
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | b'%' | b'.')
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8]) -> Self {
        Self { text, position: 0 }
    }

    /// Just past the last token.
    pub fn position(&self) -> usize {
        self.position
    }

    /// The next token, or `None` at the end.
    pub fn next(&mut self) -> Option<&'a [u8]> {
        loop {
            let rest = self.text[self.position..].trim_ascii_start();
            self.position = self.text.len() - rest.len();
            let length = match rest {
                [] => return None,
                [b'/', b'/' | b'*', ..] | [b'"' | b'#', ..] => {
                    self.skip_comment_or_string();
                    continue;
                }
                // A dot starts a new directive, but not inside a number such as `8.4`.
                [first, tail @ ..] if is_word(*first) => {
                    let continues = |&&b: &&u8| is_word(b) && (b != b'.' || first.is_ascii_digit());
                    1 + tail.iter().take_while(continues).count()
                }
                _ => 1,
            };
            self.position += length;
            return Some(&rest[..length]);
        }
    }

    /// Takes the next token if it is `wanted`.
    pub fn take(&mut self, wanted: &[u8]) -> bool {
        let start = self.position;
        let found = self.next() == Some(wanted);
        if !found {
            self.position = start;
        }
        found
    }

    /// The next token, which must be there to complete `what`.
    pub fn expect(&mut self, what: &str) -> Result<&'a str> {
        let token = self.next().ok_or_else(|| ends_inside(what))?;
        str::from_utf8(token).map_err(|_| self.damaged(format!("{what} is not ASCII")))
    }

    /// Moves past the `}` that closes the block which was just opened.
    pub fn skip_block(&mut self, what: &str) -> Result<()> {
        let mut depth = 1usize;
        while depth > 0 {
            let rest = &self.text[self.position..];
            let next = rest.iter().position(|byte| matches!(byte, b'{' | b'}' | b'/' | b'"'));
            self.position += next.ok_or_else(|| ends_inside(what))?;
            match self.text[self.position..] {
                [b'{', ..] => depth += 1,
                [b'}', ..] => depth -= 1,
                [b'/', b'/' | b'*', ..] | [b'"', ..] => {
                    self.skip_comment_or_string();
                    continue;
                }
                _ => {}
            }
            self.position += 1;
        }
        Ok(())
    }

    fn skip_comment_or_string(&mut self) {
        let rest = &self.text[self.position..];
        let end = match rest {
            [b'/', b'*', tail @ ..] => memchr::memmem::find(tail, b"*/").map(|at| at + 4),
            [b'"', tail @ ..] => memchr::memchr2(b'"', b'\n', tail).map(|at| at + 2),
            _ => memchr::memchr2(b'\n', b'\r', rest),
        };
        self.position += end.unwrap_or(rest.len());
    }

    /// An error at the current line.
    pub fn damaged(&self, problem: String) -> Error {
        let line = 1 + memchr::memchr_iter(b'\n', &self.text[..self.position]).count();
        Error::Damaged(format!("line {line} of the PTX: {problem}"))
    }
}

pub(super) fn ends_inside(what: &str) -> Error {
    Error::CutShort(format!("the PTX ends inside {what}"))
}
