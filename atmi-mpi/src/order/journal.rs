//! The steps that this rank has taken since the ranks last agreed. This does no I/O.

use atmi::ranks::Site;
use bytemuck::{Pod, Zeroable};
use rustc_hash::FxHasher;
use std::borrow::Cow;
use std::hash::{Hash, Hasher};

/// Stands for all the steps up to one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Stamp {
    /// The first step is 1.
    pub step: u64,
    pub hash: u64,
}

struct Entry {
    hash: u64,
    name: Cow<'static, str>,
    site: Site,
}

/// A step as another rank is told of it: its number, its hash, its name and its place in the code.
pub type Line = (u64, u64, String, String);

#[derive(Default)]
pub struct Journal {
    last: Stamp,
    entries: Vec<Entry>,
}

impl Journal {
    pub fn last(&self) -> Stamp {
        self.last
    }

    pub fn unconfirmed(&self) -> usize {
        self.entries.len()
    }

    /// `details` has been fed all that the ranks must agree on, but the name.
    #[inline]
    pub fn add(&mut self, name: Cow<'static, str>, site: Site, mut details: FxHasher) -> Stamp {
        (&name, self.last.hash).hash(&mut details);
        self.last = Stamp { step: self.last.step + 1, hash: details.finish() };
        self.entries.push(Entry { hash: self.last.hash, name, site });
        self.last
    }

    /// Forgets the steps so far, which all ranks have taken alike.
    pub fn confirm(&mut self) {
        self.entries.clear();
    }

    fn entry(&self, step: u64) -> Option<&Entry> {
        let back = self.last.step.checked_sub(step)?;
        self.entries.iter().nth_back(back as usize)
    }

    /// Whether this rank has come that far, by other steps.
    pub fn contradicts(&self, stamp: Stamp) -> bool {
        self.entry(stamp.step).is_some_and(|entry| entry.hash != stamp.hash)
    }

    pub fn lines(&self) -> Vec<Line> {
        let first = self.last.step + 1 - self.entries.len() as u64;
        (first..).zip(&self.entries).map(|(step, entry)| entry.line(step)).collect()
    }

    /// Says where the steps of `rank`, which are these, first differ from those of `peer`.
    pub fn explain(&self, rank: usize, peer: usize, theirs: &[Line]) -> String {
        let differing =
            theirs.iter().find(|line| self.contradicts(Stamp { step: line.0, hash: line.1 }));
        let Some(theirs) = differing else {
            return format!("ranks {rank} and {peer} disagree on the messages between them");
        };
        let ours = self.entry(theirs.0).expect("it contradicts the other").line(theirs.0);
        let mut both = [(rank, &ours), (peer, theirs)];
        both.sort_by_key(|(rank, _)| *rank);
        let [first, second] =
            both.map(|(rank, (.., name, site))| format!("rank {rank} has {name}{site}"));
        let how = if ours.2 == theirs.2 { ", with other buffers, ranges or ranks" } else { "" };
        format!(
            "the ranks differ at step {}: {first}, but {second}{how}; \
             every rank must make the same launches on distributed buffers, in the same order",
            theirs.0
        )
    }
}

impl Entry {
    fn line(&self, step: u64) -> Line {
        let site = self.site.map_or(String::new(), |site| format!(" at {site}"));
        (step, self.hash, format!("`{}`", self.name), site)
    }
}
