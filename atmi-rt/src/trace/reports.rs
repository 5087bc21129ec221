//! What a traced runtime writes when it shuts down.

use crate::engine::Engine;
use crate::error::{Error, ErrorKind, Result};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

/// The files are created at the start, so that a bad path costs no run.
#[derive(Default)]
pub struct Reports {
    pub timeline: Option<(PathBuf, File)>,
    pub graph: Option<(PathBuf, File)>,
    pub summary: bool,
}

pub fn create(setting: &str, path: &Path) -> Result<(PathBuf, File)> {
    let file = File::create(path).map_err(|error| {
        Error::new(
            ErrorKind::Setting,
            format!("{setting}: cannot create {}: {error}", path.display()),
        )
    })?;
    Ok((path.to_owned(), file))
}

impl Reports {
    pub fn are_wanted(&self) -> bool {
        self.timeline.is_some() || self.graph.is_some() || self.summary
    }

    pub fn write(self, engine: &Engine) {
        let Some(recorder) = engine.recorder.as_ref().filter(|_| self.are_wanted()) else { return };
        let trace = recorder.snapshot();
        save(self.timeline, |file| trace.write_timeline(file));
        save(self.graph, |file| trace.write_dot(file));
        if self.summary {
            let heading = engine.link.as_ref().map(|link| format!("rank {}:\n", link.rank));
            // In one write, so that ranks' tables do not mix.
            let text = format!("{}{}\n", heading.unwrap_or_default(), trace.summary());
            crate::error::contain(|| eprint!("{text}"));
        }
    }
}

fn save(
    target: Option<(PathBuf, File)>,
    write: impl FnOnce(&mut BufWriter<File>) -> std::io::Result<()>,
) {
    let Some((path, file)) = target else { return };
    // An earlier runtime of this process may have written a longer one since it was created.
    let emptied = file.metadata().and_then(|m| if m.is_file() { file.set_len(0) } else { Ok(()) });
    let mut file = BufWriter::new(file);
    if let Err(error) = emptied.and_then(|()| write(&mut file)).and_then(|()| file.flush()) {
        crate::error::warn(format_args!("cannot write {}: {error}", path.display()));
    }
}
