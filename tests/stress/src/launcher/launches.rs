//! Steps that never block, so they can be taken while other tasks are held back.

use super::{Handle, Launcher};
use crate::job::{Job, Route, SPLIT_FROM, Settings};
use crate::kernels::{pass_on, step_by_future};
use crate::model::Fate;
use crate::op::{Effect, Op};
use crate::part::View;
use atmi::{Deferred, ErrorKind, Order, Place, Runtime, Task};

impl Launcher<'_> {
    pub fn launch_some(&mut self) {
        (0..self.random.u8(..5)).for_each(|_| self.launch_any());
    }

    pub fn launch_any(&mut self) {
        let setup = &self.program.setup;
        match self.random.u8(..32) {
            0 => self.assign(),
            1 | 2 => self.read_by_task(),
            3 => self.prefetch(),
            4 => self.future(),
            5 | 6 if self.program.fails_tasks => self.cancel(),
            7 if setup.has_loops && self.one_in(6) => self.repeat(),
            8 | 9 if setup.len() >= SPLIT_FROM && setup.devices.run_rust() => self.heavy(),
            _ => drop(self.launch_on(self.rt)),
        }
    }

    /// Launches a job, new or not, or a replay.
    pub fn launch_on(&mut self, rt: &Runtime) -> Option<usize> {
        if self.recording.is_some() && self.one_in(3) {
            return self.replay(rt);
        }
        if self.jobs.is_empty() || !self.one_in(4) {
            let job = self.job();
            self.jobs.push(job);
        } else {
            self.random.shuffle(&mut self.jobs);
        }
        let job = self.jobs.pop()?;
        let task = self.launch(rt, &job, None);
        self.jobs.push(job);
        task
    }

    fn replay(&mut self, rt: &Runtime) -> Option<usize> {
        let (recording, ops) = self.recording.as_ref()?;
        let task = self.launched(Place::Any, recording.replay(rt))?;
        Some(self.note_task("replay", task.event(), ops.clone(), Vec::new()))
    }

    pub fn launch(
        &mut self,
        rt: &Runtime,
        job: &Job,
        deferred: Option<&mut Option<Deferred<()>>>,
    ) -> Option<usize> {
        let earlier = self.recent_task().filter(|_| self.one_in(8));
        let (after, index) = earlier.unzip();
        let (priority, is_timed) = (self.priority(), self.one_in(30));
        self.launch_with(rt, job, Settings { priority, is_timed, after, deferred }, index)
    }

    fn launch_with(
        &mut self,
        rt: &Runtime,
        job: &Job,
        settings: Settings<'_>,
        after: Option<usize>,
    ) -> Option<usize> {
        // Launches with equal constants run side by side.
        let tag =
            if job.effect == Effect::Add { self.random.u64(1..4) } else { self.random.u64(..) };
        let call = match job.route {
            Route::Children => "parent",
            Route::Family => "family",
            Route::Assembled(_) => "assembled",
            Route::HostFunction => "host function",
            _ if settings.deferred.is_some() => "defer",
            _ => "launch",
        };
        let mut op = job.op(tag);
        if let (Place::Any, Place::Gpu(_)) = (op.place, self.default_place) {
            op.place = self.default_place;
        }
        let task = self.launched(op.place, job.launch(rt, tag, settings))?;
        Some(self.note_task(call, task, vec![op], self.turns(after.as_slice())))
    }

    fn priority(&mut self) -> i32 {
        if self.one_in(6) { self.random.i32(-2..=2) } else { 0 }
    }

    pub fn record(&mut self) {
        let place = self.place();
        let jobs = match self.random.u8(..2) {
            0 => self.plain_jobs(place),
            _ => (0..self.random.u8(1..7)).map(|_| self.job()).collect(),
        };
        let mut ops = Vec::new();
        let recording = self.rt.record(|rt| {
            for job in jobs {
                let (tag, priority) = (self.random.u64(..), self.priority());
                job.launch(rt, tag, Settings { priority, ..Settings::default() })?;
                // A recording ties a family to one place.
                let is_tied = matches!((&job.route, job.place), (Route::Family, Place::Any));
                ops.push(Op {
                    place: if is_tied { Place::Gpu(0) } else { job.place },
                    ..job.op(tag)
                });
            }
            Ok(())
        });
        self.recording = self.launched(Place::Any, recording).map(|recording| (recording, ops));
        if self.one_in(3) {
            // The first replay is timed, and decides how the next ones run.
            for _ in 0..3 {
                self.replay(self.rt);
                self.wait();
            }
        }
    }

    fn assign(&mut self) {
        let mut job = self.job_of(Effect::Step);
        let values = job.output.region.indices().map(|_| self.random.u64(..)).collect();
        (job.effect, job.place) = (Effect::Assign(values), Place::Cpu);
        self.launch(self.rt, &job, None);
    }

    fn read_by_task(&mut self) {
        let part = self.part();
        let task = match &part.view {
            View::Flat(view) => view.to_vec().launch(self.rt).unwrap(),
            View::Tile(view) => view.to_vec(Order::RowMajor).launch(self.rt).unwrap(),
            View::Volume(view) => view.to_vec(Order::RowMajor).launch(self.rt).unwrap(),
        };
        let op = Op::read(part.region, Place::Cpu);
        let index = self.note_task("to_vec", task.event(), vec![op], Vec::new());
        self.notes[index].handle = Some(Handle::Values(task));
    }

    fn prefetch(&mut self) {
        let (part, place) = (self.part(), self.place());
        let task = match &part.view {
            View::Flat(view) => view.prefetch().on(place).launch(self.rt),
            View::Tile(view) => view.prefetch().on(place).launch(self.rt),
            View::Volume(view) => view.prefetch().on(place).launch(self.rt),
        };
        if let Some(task) = self.launched(place, task) {
            self.note_task(
                "prefetch",
                task.event(),
                vec![Op::read(part.region, place)],
                Vec::new(),
            );
        }
    }

    fn future(&mut self) {
        let (tag, x) = (self.random.u64(..), self.slice(1));
        let task = pass_on::launch(self.rt, tag, x.flat()).unwrap();
        let op = Op::read(x.region, Place::Cpu);
        let index = self.note_task("pass_on", task.event(), vec![op], Vec::new());
        self.consume(task, index, tag);
    }

    /// Launches a task that takes the result of another, which is `tag` unless that fails.
    pub fn consume(&mut self, future: Task<u64>, index: usize, tag: u64) {
        let y = self.job_of(Effect::Step).output;
        let task = step_by_future::launch(self.rt, future, y.flat()).unwrap();
        let op = Op::on_cpu(Effect::Step, tag, y.region);
        self.note_task("consume", task.event(), vec![op], self.turns(&[index]));
    }

    fn cancel(&mut self) {
        if let Some((task, index)) = self.recent_task() {
            task.cancel();
            self.notes[index].entry.doom |= Fate::may(ErrorKind::Cancelled);
        }
    }

    /// A loop that is long enough to be replayed as graphs.
    fn repeat(&mut self) {
        let place = if self.one_in(4) { self.place() } else { Place::Gpu(0) };
        let jobs = self.plain_jobs(place);
        for job in jobs.iter().cycle().take(self.random.usize(500..3000)) {
            self.launch_with(self.rt, job, Settings::default(), None);
            if self.one_in(500) {
                self.launch_on(self.rt);
            } else if self.harms(500) {
                self.cancel();
            }
        }
    }

    /// Launches that are worth splitting.
    fn heavy(&mut self) {
        let job = self.job_of(Effect::Risky { doomed: u64::MAX });
        let job = Job { place: Place::Any, output: self.whole(), ..job };
        (0..3).for_each(|_| _ = self.launch(self.rt, &job, None));
    }
}
