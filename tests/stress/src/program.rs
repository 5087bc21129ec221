//! One program: up to four threads that launch at once, on shared buffers and on their own.

use crate::launcher::{Access, Launcher, Note, guard};
use crate::model::{self, Entry, Fate, Harm, Turn};
use crate::op::{Op, Region};
use crate::part::{Part, View};
use crate::setup::Setup;
use atmi::{Error, Event, Place, Promise, Result, Runtime};
use fastrand::Rng;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex, RwLock};
use std::thread;

pub struct Program {
    pub setup: Arc<Setup>,
    pub places: Vec<Place>,
    pub harm: Harm,
    /// Whether it cancels tasks and makes them panic.
    pub fails_tasks: bool,
    /// How many of two handles it keeps, to see their outcomes.
    pub curiosity: u8,
    /// Held for reading during each step, and for writing while a shared buffer's guard is taken.
    pub order: RwLock<()>,
    initial: Mutex<Vec<Vec<u64>>>,
    latest_task: AtomicU64,
    other_turns: AtomicU64,
    unseen: Mutex<Vec<Error>>,
}

/// A program that has launched all its tasks. It no longer needs the runtime.
pub struct Launched {
    seed: u64,
    program: Program,
    notes: Vec<Note>,
    buffers: Vec<Part>,
    _unkept: Option<Promise<u64>>,
}

impl Program {
    pub fn launch(
        rt: &Runtime,
        setup: &Arc<Setup>,
        harm: Harm,
        drops_runtime: bool,
        seed: u64,
    ) -> Launched {
        let mut random = Rng::with_seed(seed);
        let mut places = vec![Place::Cpu, Place::Any];
        places.extend((0..rt.gpus().len()).map(Place::Gpu));
        // Some programs stay on the CPU, and some on one GPU.
        match random.u8(..8) {
            0 => places.truncate(1),
            1 => places = vec![*random.choice(&places).unwrap()],
            2 | 3 => places.extend([Place::Gpu(0); 4]),
            _ => {}
        }
        let (order, initial, latest_task, other_turns, unseen) = Default::default();
        let (setup, fails_tasks, curiosity) = (setup.clone(), random.bool(), random.u8(..=2));
        #[rustfmt::skip]
        let program = Program {
            setup, places, harm, fails_tasks, curiosity,
            order, initial, latest_task, other_turns, unseen,
        };

        let mut maker = Launcher::new(rt, &program, random.fork(), &[]);
        let shared = Vec::from_iter((0..random.u8(1..4)).map(|_| maker.new_buffer()));
        program.setup.harm(rt, harm, &mut random);
        let threads = random.u8(1..=4);
        let mut launcher = || Launcher::new(rt, &program, random.fork(), &shared);
        let (mut notes, mut buffers) = (Vec::new(), shared.clone());
        thread::scope(|scope| {
            let spawn = |launcher: Launcher<'_>| launcher.run();
            let others = (1..threads).map(|_| launcher()).map(|it| scope.spawn(move || spawn(it)));
            let others = Vec::from_iter(others);
            let first = launcher().run();
            for result in others.into_iter().map(|thread| thread.join().unwrap()).chain([first]) {
                notes.extend(result.0);
                buffers.extend(result.1);
            }
        });
        let unkept = drops_runtime.then(|| maker.abandon(&shared, &mut notes));
        drop(maker);
        Launched { seed, program, notes, buffers, _unkept: unkept }
    }

    /// Gives its index in the model.
    pub fn add_buffer(&self, values: Vec<u64>) -> usize {
        let mut initial = self.initial.lock().unwrap();
        initial.push(values);
        initial.len() - 1
    }

    /// A runtime numbers its tasks in the one order in which all threads' launches take effect.
    pub fn turn_of(&self, task: &Event) -> Turn {
        self.latest_task.fetch_max(task.id() + 1, SeqCst);
        (task.id() + 1, 0)
    }

    /// A turn after those of the tasks so far.
    pub fn turn(&self) -> Turn {
        (self.latest_task.load(SeqCst), self.other_turns.fetch_add(1, SeqCst) + 1)
    }

    /// The entry for values that the program has just been given.
    pub fn reading(&self, call: &'static str, from: Region, outcome: Result<Vec<u64>>) -> Entry {
        let (ops, outcome) = (vec![Op::read(from, Place::Cpu)], Some(outcome));
        Entry { turn: self.turn(), call, ops, outcome, ..Entry::default() }
    }

    pub fn note_unseen(&self, outcome: Result<()>) -> bool {
        outcome.map_err(|error| self.unseen.lock().unwrap().push(error)).is_err()
    }
}

impl Launched {
    /// Reads all that is left, and compares the whole history with the model.
    pub fn check(self, rt: Option<&Runtime>, unseen: &Mutex<Unseen>) {
        let Launched { seed, program, notes, buffers, .. } = self;
        let (mut history, mut taken) = (Vec::new(), Vec::new());
        let mut read = |part: &Part| {
            let outcome = guard(part, Access::Read, 0, false).map(|taken| taken.0);
            let is_whole = outcome.is_ok();
            history.push(program.reading("last read", part.region, outcome));
            is_whole
        };
        for buffer in buffers {
            let region = buffer.region;
            if !read(&buffer) {
                let len = program.setup.len() / 8;
                (0..8).for_each(|piece| _ = read(&buffer.slice(piece * len, len)));
            } else if let (View::Flat(buffer), 0) = (buffer.view, region.buffer % 4) {
                taken.push((region, buffer.into_vec()));
            }
        }
        history.extend(taken.into_iter().map(|it| program.reading("into_vec", it.0, it.1)));
        history.extend(notes.into_iter().map(Note::settle));
        while rt.is_some_and(|rt| program.note_unseen(rt.wait_all())) {}

        let initial = program.initial.into_inner().unwrap();
        let possible = model::check(seed, initial, history, program.harm);
        let mut unseen = unseen.lock().unwrap();
        unseen.possible |= possible;
        unseen.errors.extend(program.unseen.into_inner().unwrap());
    }
}

/// What `wait_all` has given the programs of one runtime. Each may hear of another's failure.
#[derive(Default)]
pub struct Unseen {
    errors: Vec<Error>,
    possible: Fate,
}

impl Unseen {
    pub fn check(self) {
        for error in self.errors {
            assert!(self.possible.allows(error.kind()), "`wait_all` gave: {error}");
        }
    }
}
