//! What has been timed, here or by other processes. In the file, each class is a line of JSON.

use super::Folder;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use serde_json::json;
use std::collections::BTreeMap;
use std::sync::Arc;

/// The oldest lines make way.
const MOST_LINES: usize = 1024;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub family: String,
    /// A hash.
    pub code: String,
    pub device: String,
    pub driver: String,
    pub class: String,
}

/// By the name of each cut that passed: its seconds, divided by its cost.
pub type Timings = BTreeMap<String, f64>;

pub struct Knowledge {
    folder: Arc<Folder>,
    /// None until the file has been read.
    known: Mutex<Option<FxHashMap<Key, Arc<Timings>>>>,
}

impl Knowledge {
    pub fn new(folder: Arc<Folder>) -> Self {
        Knowledge { folder, known: Mutex::new(None) }
    }

    fn read(&self) -> impl Iterator<Item = (Key, Arc<Timings>)> + use<> {
        let lines = parse(self.folder.read_timings());
        lines.into_iter().map(|(key, timings)| (key, Arc::new(timings)))
    }

    pub fn get(&self, key: &Key) -> Option<Arc<Timings>> {
        self.known.lock().get_or_insert_with(|| self.read().collect()).get(key).cloned()
    }

    /// Whether it is known, now that other processes may have added to the file.
    pub fn has_by_now(&self, key: &Key) -> bool {
        self.get(key).is_some() || {
            let found = self.read().find(|(listed, _)| listed == key);
            found.map(|found| self.known.lock().get_or_insert_default().extend([found])).is_some()
        }
    }

    pub fn add(&self, key: Key, timings: Timings) {
        self.folder.update_timings(|file| {
            let lines = parse(file);
            let kept = lines.iter().skip((lines.len() + 1).saturating_sub(MOST_LINES));
            let kept = kept.filter(|(listed, _)| *listed != key).map(|(key, it)| line(key, it));
            kept.chain([line(&key, &timings)]).collect::<String>().into_bytes()
        });
        let mut known = self.known.lock();
        known.get_or_insert_with(|| self.read().collect()).insert(key, Arc::new(timings));
    }
}

fn line(Key { family, code, device, driver, class }: &Key, timings: &Timings) -> String {
    format!("{}\n", json!([family, code, device, driver, class, timings]))
}

fn parse(file: Option<Vec<u8>>) -> Vec<(Key, Timings)> {
    let entry = |line: &[u8]| {
        let (family, code, device, driver, class, timings) = serde_json::from_slice(line).ok()?;
        Some((Key { family, code, device, driver, class }, timings))
    };
    file.unwrap_or_default().split(|&byte| byte == b'\n').filter_map(entry).collect()
}
