//! One thread of a program. It takes random steps, and writes down what it has done and seen.

mod draw;
mod holds;
mod jobs;
mod launches;
mod sharing;
mod waits;

pub use holds::{Access, Guard, guard};

use crate::job::Job;
use crate::kernels::{Steps, assemble_step};
use crate::model::{Entry, Turn};
use crate::op::Op;
use crate::part::Part;
use crate::program::Program;
use atmi::family::{Family, Outcome};
use atmi::{AssembledKernel, Event, Place, Recording, Result, Runtime, Task};
use fastrand::Rng;

pub struct Launcher<'a> {
    rt: &'a Runtime,
    program: &'a Program,
    random: Rng,
    /// The first are those that all threads share.
    buffers: Vec<Part>,
    shared: usize,
    /// Earlier jobs, whose views remember their places.
    jobs: Vec<Job>,
    recording: Option<(Recording, Vec<Op>)>,
    assembled: Option<AssembledKernel>,
    /// That of the group which it is launching on.
    default_place: Place,
    /// The latest tasks, with their places in `notes`.
    recent: Vec<(Event, usize)>,
    notes: Vec<Note>,
}

/// An entry of the history, and the handle that will give its outcome.
pub struct Note {
    pub entry: Entry,
    pub handle: Option<Handle>,
}

pub enum Handle {
    Plain(Event),
    Values(Task<Vec<u64>>),
}

impl Note {
    pub fn settle(mut self) -> Entry {
        match self.handle {
            Some(Handle::Plain(event)) => {
                self.entry.outcome = Some(event.wait().map(|()| vec![]));
                assert!(event.times().is_none_or(|it| it.start <= it.end), "{:?}", event.times());
            }
            Some(Handle::Values(task)) => self.entry.outcome = Some(task.wait()),
            None => {}
        }
        self.entry
    }
}

impl<'a> Launcher<'a> {
    pub fn new(rt: &'a Runtime, program: &'a Program, random: Rng, shared: &[Part]) -> Self {
        let (buffers, shared) = (shared.to_vec(), shared.len());
        let (jobs, recording, assembled, default_place, recent, notes) = Default::default();
        #[rustfmt::skip]
        let launcher = Launcher {
            rt, program, random, buffers, shared,
            jobs, recording, assembled, default_place, recent, notes,
        };
        launcher
    }

    /// Gives its notes, and the buffers that only it has.
    pub fn run(mut self) -> (Vec<Note>, Vec<Part>) {
        let program = self.program;
        while self.buffers.len() < 2 || self.one_in(3) {
            let _turn = program.order.read().unwrap();
            let buffer = self.new_buffer();
            self.buffers.push(buffer);
        }
        for _ in 0..self.random.usize(3..16) {
            if self.one_in(7) {
                self.guard();
            } else if self.can_export() && self.one_in(5) {
                self.export();
            } else {
                let _turn = program.order.read().unwrap();
                self.step();
            }
        }
        (self.notes, self.buffers.split_off(self.shared))
    }

    fn step(&mut self) {
        match self.random.u8(..40) {
            0 | 1 => self.group(),
            2 | 3 => self.defer(),
            4 | 5 => self.promise(),
            6 | 7 => self.wait(),
            8 => self.scope(),
            9 | 10 => self.record(),
            11 | 12 => self.replace_buffer(),
            13 => self.harm_gpus(),
            14 if self.one_in(8) => self.rt.trim(),
            15 if self.one_in(2) => self.wait_all(),
            16 if self.one_in(3) => self.assemble(),
            17 if self.program.setup.tunes() && self.one_in(4) => self.tune(),
            _ => self.launch_any(),
        }
    }

    /// The old one goes while tasks may still use it.
    fn replace_buffer(&mut self) {
        let new = self.new_buffer();
        if self.buffers.len() > self.shared.max(1) {
            self.buffers.pop();
            self.jobs.clear();
        }
        self.buffers.push(new);
    }

    /// The old module goes while tasks may still use it.
    fn assemble(&mut self) {
        self.assembled = Some(assemble_step(self.rt, self.program.setup.devices));
        self.launch_some();
    }

    fn tune(&mut self) {
        let (y, place) = (self.whole(), self.place());
        let candidates = Steps::call((0, y.flat())).on(place).tune(self.rt);
        for candidate in self.launched(Place::Gpu(0), candidates).into_iter().flatten() {
            let is_timed = matches!(candidate.outcome, Outcome::Timed(_));
            assert!(!is_timed || candidate.cut.is_right(), "the tuner has passed {candidate:?}");
        }
    }

    fn is_shared(&self, part: &Part) -> bool {
        part.region.buffer < self.shared
    }

    fn harm_gpus(&mut self) {
        self.program.setup.harm(self.rt, self.program.harm, &mut self.random);
    }

    /// A call that is refused has done nothing.
    fn launched<T>(&self, place: Place, outcome: Result<T>) -> Option<T> {
        let allowed = self.program.harm.at(place);
        outcome.inspect_err(|error| assert!(allowed.allows(error.kind()), "refused: {error}")).ok()
    }

    /// Gives the task's place in `notes`.
    fn note_task(
        &mut self,
        call: &'static str,
        task: Event,
        ops: Vec<Op>,
        follows: Vec<Turn>,
    ) -> usize {
        let (turn, index) = (self.program.turn_of(&task), self.notes.len());
        let is_kept = self.random.u8(..2) < self.program.curiosity;
        let handle = is_kept.then(|| Handle::Plain(task.clone()));
        self.notes
            .push(Note { entry: Entry { turn, call, ops, follows, ..Entry::default() }, handle });
        self.recent.truncate(3);
        self.recent.insert(0, (task, index));
        index
    }

    /// Notes what a wait for the tasks at these places in `notes` has given.
    fn note_wait(&mut self, call: &'static str, tasks: &[usize], outcome: Result<()>) {
        let (follows, outcome) = (self.turns(tasks), Some(outcome.map(|()| Vec::new())));
        let entry = Entry { turn: self.program.turn(), call, follows, outcome, ..Entry::default() };
        self.notes.push(Note { entry, handle: None });
    }

    fn turns(&self, tasks: &[usize]) -> Vec<Turn> {
        tasks.iter().map(|&index| self.notes[index].entry.turn).collect()
    }

    fn recent_task(&mut self) -> Option<(Event, usize)> {
        self.random.choice(&self.recent).cloned()
    }
}
