//! The task graph in Graphviz's DOT language.

use super::{Kind, Trace, printable};
use crate::machine::units::Bytes;
use std::io::{self, BufWriter, Write};

impl Trace {
    /// Writes the graph of tasks and copies in DOT, for Graphviz.
    ///
    /// CPU tasks are blue, GPU tasks green, copies grey and failures red.
    ///
    /// # Errors
    ///
    /// Those of `out`, which need not be buffered.
    pub fn write_dot(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::new(out);
        writeln!(out, "digraph tasks {{")?;
        writeln!(out, r#"  node [shape=box, style="rounded,filled", fontname="sans-serif"];"#)?;
        for (index, span) in self.spans.iter().enumerate() {
            let site = span.track.site();
            let (size, mut colour) = match span.kind {
                Kind::Part => continue,
                Kind::Copy { bytes, .. } | Kind::Message { bytes, .. } => {
                    (format!("{}, ", Bytes(bytes as u64)), "gray90")
                }
                Kind::Task if site.0.is_some() => (String::new(), "palegreen"),
                Kind::Task => (String::new(), "lightblue"),
            };
            let mut label =
                format!(r"{}\n{site}, {size}{:.1?}", quoted(&span.name), span.duration());
            if let Some(failure) = &span.failure {
                label += &format!(r"\n{}", quoted(failure));
                colour = "salmon";
            }
            writeln!(out, r#"  n{index} [label="{label}", fillcolor={colour}];"#)?;
        }
        for (from, to) in self.edges() {
            writeln!(out, "  n{from} -> n{to};")?;
        }
        writeln!(out, "}}")?;
        out.flush()
    }
}

/// Graphviz refuses a string of more than 16 KiB, and an escaped character takes up to 5 bytes.
const LONGEST_TEXT: usize = 1000;

/// The inside of a label that shows `text`. Graphviz expands backslashes and HTML entities there.
fn quoted(text: &str) -> String {
    let mut text = printable(text);
    if text.len() > LONGEST_TEXT {
        text.truncate(text.floor_char_boundary(LONGEST_TEXT));
        text.push('…');
    }
    text.replace('\\', r"\\").replace('"', r#"\""#).replace('&', "&amp;")
}
