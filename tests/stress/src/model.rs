//! The serial model. It goes through a finished program's history, and panics at the first value or
//! outcome that the manual does not allow.
//!
//! A task that succeeds has one right result, whatever races there were. So only failure is ever in
//! doubt, and each outcome that the program has seen removes that doubt.

use crate::op::{Op, Region};
use atmi::{ErrorKind, Place, Result};
use std::{collections::HashMap, ops::BitOrAssign};

/// How a task, or the reading of an element, can fail.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fate {
    /// A bit for each `ErrorKind`.
    kinds: u16,
    is_certain: bool,
}

impl Fate {
    pub fn may(kind: ErrorKind) -> Fate {
        Fate { kinds: 1 << kind as u16, is_certain: false }
    }

    pub fn must(kind: ErrorKind) -> Fate {
        Fate { is_certain: true, ..Fate::may(kind) }
    }

    pub fn allows(self, kind: ErrorKind) -> bool {
        self.kinds & Fate::may(kind).kinds != 0
    }
}

impl BitOrAssign for Fate {
    fn bitor_assign(&mut self, other: Fate) {
        self.kinds |= other.kinds;
        self.is_certain |= other.is_certain;
    }
}

/// What a program does to its GPUs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Harm {
    pub loses: bool,
    pub starves: bool,
}

impl Harm {
    pub fn at(self, place: Place) -> Fate {
        let mut fate = Fate::default();
        if self.loses && place != Place::Cpu {
            fate |= Fate::may(ErrorKind::DeviceLost);
        }
        if self.starves && matches!(place, Place::Gpu(_)) {
            fate |= Fate::may(ErrorKind::OutOfMemory);
        }
        fate
    }
}

/// A task's number and 0, or for anything else the number of the task before it and a count.
pub type Turn = (u64, u64);

/// A task, a guard or a wait.
#[derive(Debug, Default)]
pub struct Entry {
    pub turn: Turn,
    /// The call that made it, for reports.
    pub call: &'static str,
    /// Several for a replay.
    pub ops: Vec<Op>,
    /// Its explicit edges.
    pub follows: Vec<Turn>,
    /// What the program itself has done to it.
    pub doom: Fate,
    /// If the program has looked, with any values that it has read.
    pub outcome: Option<Result<Vec<u64>>>,
}

struct Model {
    harm: Harm,
    buffers: Vec<Vec<(u64, Fate)>>,
    tasks: HashMap<Turn, Fate>,
    /// Of all steps, even those whose task has reported another.
    failures: Fate,
}

/// Gives the kinds of failure that the program can have had.
pub fn check(seed: u64, initial: Vec<Vec<u64>>, mut history: Vec<Entry>, harm: Harm) -> Fate {
    let healthy = |values: Vec<u64>| values.into_iter().map(|it| (it, Fate::default())).collect();
    let buffers = initial.into_iter().map(healthy).collect();
    let mut model =
        Model { harm, buffers, tasks: HashMap::new(), failures: harm.at(Place::Gpu(0)) };
    history.sort_by_key(|entry| entry.turn);
    for (index, entry) in history.iter().enumerate() {
        let fate = model.enter(entry).unwrap_or_else(|fault| {
            let recent = history[index.saturating_sub(100)..=index].iter();
            recent.for_each(|entry| eprintln!("{:.700}", format!("{entry:?}")));
            panic!("in program {seed}, with {harm:?}, that last `{}` {fault}", entry.call);
        });
        model.tasks.insert(entry.turn, fate);
    }
    model.failures
}

impl Model {
    fn enter(&mut self, entry: &Entry) -> Result<Fate, String> {
        let mut before = entry.doom;
        entry.follows.iter().for_each(|earlier| before |= self.tasks[earlier]);
        let mut all = before;
        for op in &entry.ops {
            let mut fate = before;
            fate |= self.harm.at(op.place);
            let inputs = Vec::from_iter(op.inputs.iter().map(|it| self.read(*it, &mut fate)));
            let mut old = Fate::default();
            let mut output = op.output.map_or(Vec::new(), |it| self.read(it, &mut old));
            if !op.overwrites() {
                fate |= old;
            }
            if let Some(kind) = op.failure(&output).filter(|_| !fate.is_certain) {
                fate |= Fate::must(kind);
            }
            all |= fate;
            match &entry.outcome {
                Some(Ok(values)) if !values.is_empty() && !fate.is_certain => {
                    compare(values, if op.output.is_some() { &output } else { &inputs[0] })?;
                    fate = Fate::default();
                }
                Some(Ok(_)) => fate = Fate::default(),
                Some(Err(error)) if entry.ops.len() == 1 => fate = Fate::must(error.kind()),
                _ => {}
            }
            op.apply(&inputs, &mut output);
            if let Some(region) = op.output {
                let may_fail = fate.kinds != 0;
                // Only a GPU may have the new values.
                fate |= Harm { starves: false, ..self.harm }.at(op.place);
                let (cells, mut output) = (&mut self.buffers[region.buffer], output.into_iter());
                region.indices().for_each(|at| {
                    let (cell, value) = (&mut cells[at], output.next().unwrap());
                    // What was poisoned may keep its first cause.
                    let kinds = if may_fail { fate.kinds | cell.1.kinds } else { fate.kinds };
                    *cell = (value, Fate { kinds, ..fate });
                });
            }
        }
        self.failures |= all;
        match &entry.outcome {
            None => Ok(all),
            Some(Ok(_)) if !all.is_certain => Ok(Fate::default()),
            // A replay's group may hear of another of its steps than its handle does.
            Some(Err(error)) if all.allows(error.kind()) && entry.ops.len() > 1 => {
                Ok(Fate { is_certain: true, ..all })
            }
            Some(Err(error)) if all.allows(error.kind()) => Ok(Fate::must(error.kind())),
            Some(Ok(_)) => Err(format!("succeeded, against {all:?}")),
            Some(Err(error)) => Err(format!("failed, against {all:?}: {error}")),
        }
    }

    fn read(&self, region: Region, fate: &mut Fate) -> Vec<u64> {
        let (cells, mut values) = (&self.buffers[region.buffer], Vec::with_capacity(region.len()));
        region.indices().for_each(|at| {
            values.push(cells[at].0);
            *fate |= cells[at].1;
        });
        values
    }
}

fn compare(found: &[u64], right: &[u64]) -> Result<(), String> {
    let wrong = Vec::from_iter((0..right.len()).filter(|&at| found.get(at) != right.get(at)));
    match wrong.first() {
        None => Ok(()),
        Some(&at) => Err(format!(
            "read {} wrong values of {}; element {at} is {:x?}, not {:x}",
            wrong.len(),
            right.len(),
            found.get(at),
            right[at],
        )),
    }
}
