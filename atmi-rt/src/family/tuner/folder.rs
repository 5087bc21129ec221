//! The files of the cache folder.
//!
//! A file is replaced whole, by a rename, so a reader needs no lock. Writers take turns at a lock
//! file. Each file starts with its format and a checksum, and one that is damaged counts as absent.

use parking_lot::Mutex;
use rustc_hash::FxHashSet;
use std::fs::{self, File, TryLockError};
use std::hash::Hasher;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// It is in the name of the folder too, so that programs of different ages do not undo each other.
const FORMAT: u32 = 1;
const TIMINGS: &str = "timings";
const CODE: &str = "code";
const MOST_BYTES: u64 = 64 << 20;
const MOST_CODE_FILES: usize = 1024;
/// A process that is stopped may hold the lock for ever.
const LOCK_PATIENCE: Duration = Duration::from_secs(5);

/// The same in every process and version.
pub fn fingerprint<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> u64 {
    let mut hasher = twox_hash::XxHash64::with_seed(0);
    for part in parts {
        hasher.write(&(part.len() as u64).to_le_bytes());
        hasher.write(part);
    }
    hasher.finish()
}

pub struct Folder {
    path: Option<PathBuf>,
    warnings: Mutex<FxHashSet<String>>,
}

impl Folder {
    pub fn usual() -> Option<PathBuf> {
        let named =
            || crate::runtime::variables::path("XDG_CACHE_HOME").filter(|path| path.is_absolute());
        let users = || named().or_else(|| Some(std::env::home_dir()?.join(".cache")));
        crate::runtime::variables::path("ATMI_CACHE_DIR").or_else(|| Some(users()?.join("atmi")))
    }

    /// Without a path, it keeps nothing.
    pub fn new(path: Option<PathBuf>) -> Self {
        // The program may change its working folder.
        let path = path.map(|path| std::path::absolute(&path).unwrap_or(path));
        Folder { path: path.map(|path| path.join(format!("v{FORMAT}"))), warnings: <_>::default() }
    }

    /// Prints each message once.
    pub fn warn(&self, message: String) {
        if self.warnings.lock().insert(message.clone()) {
            crate::error::warn(message);
        }
    }

    pub fn read_timings(&self) -> Option<Vec<u8>> {
        read(&self.path.as_ref()?.join(TIMINGS))
    }

    /// No other process writes them between the reading and the writing.
    pub fn update_timings(&self, update: impl FnOnce(Option<Vec<u8>>) -> Vec<u8>) {
        self.locked(|path| write(&path.join(TIMINGS), &update(self.read_timings())));
    }

    pub fn read_code(&self, name: &str) -> Option<Vec<u8>> {
        read(&self.path.as_ref()?.join(CODE).join(name))
    }

    pub fn write_code(&self, name: &str, binary: &[u8]) {
        self.locked(|path| {
            let folder = path.join(CODE);
            fs::create_dir_all(&folder)?;
            let mut files = Vec::from_iter(fs::read_dir(&folder)?.flatten());
            if let Some(surplus) = files.len().checked_sub(MOST_CODE_FILES) {
                files.sort_by_cached_key(|file| file.metadata().and_then(|it| it.modified()).ok());
                files[..=surplus].iter().for_each(|file| _ = fs::remove_file(file.path()));
            }
            write(&folder.join(name), binary)
        });
    }

    fn locked(&self, work: impl FnOnce(&Path) -> io::Result<()>) {
        let Some(path) = &self.path else { return };
        if let Err(error) = lock(path).and_then(|_lock| work(path)) {
            self.warn(format!(
                "what is tuned lasts only for this run, because {} cannot be written: {error}. \
                 ATMI_CACHE_DIR names another folder",
                path.display()
            ));
        }
    }
}

fn lock(folder: &Path) -> io::Result<File> {
    fs::create_dir_all(folder)?;
    let file = File::options().create(true).append(true).open(folder.join("lock"))?;
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if start.elapsed() < LOCK_PATIENCE => {
                std::thread::sleep(Duration::from_millis(2));
            }
            outcome => return outcome.map(|()| file).map_err(Into::into),
        }
    }
}

/// The checksum covers the name, so that one file cannot pass for another.
fn header(path: &Path, content: &[u8]) -> String {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes();
    format!("atmi cache {FORMAT} {:016x}\n", fingerprint([name, content]))
}

fn read(path: &Path) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    fs::metadata(path).ok().filter(|file| file.is_file() && file.len() <= MOST_BYTES)?;
    File::open(path).ok()?.take(MOST_BYTES).read_to_end(&mut bytes).ok()?;
    let content = bytes.split_off(memchr::memchr(b'\n', &bytes)? + 1);
    (bytes == header(path, &content).as_bytes()).then_some(content)
}

/// The lock is held, so one name serves for every draft.
fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    let draft = path.with_file_name("draft");
    fs::write(&draft, [header(path, content).as_bytes(), content].concat())?;
    fs::rename(draft, path)
}
