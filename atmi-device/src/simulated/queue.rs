//! Checks what a queue is given, and hands it to the queue's thread.

use super::{
    Shared, Simulated,
    graph::SimulatedGraph,
    memory::{Heap, PINNED},
    no_gpu_code,
    signals::Mark,
    worker::{self, Command, Route, Work},
};
use crate::{
    DeviceError, Direction, Dispatch, Filling, Graph, Program, Queue, Result, Rows, Signal,
    device::no_graphs,
};
use std::{
    any::Any,
    sync::{Arc, OnceLock, mpsc},
    thread::{self, JoinHandle},
};

pub(super) struct SimulatedQueue {
    device: Arc<Shared>,
    seed: u64,
    thread: Option<(mpsc::Sender<Command>, JoinHandle<()>)>,
}

impl SimulatedQueue {
    pub fn new(device: Arc<Shared>, seed: u64) -> Self {
        SimulatedQueue { device, seed, thread: None }
    }

    fn send(&mut self, command: Command) -> Result<()> {
        let refused = |cause| DeviceError::Refused(format!("a simulated queue's thread {cause}"));
        let (commands, _) = match &mut self.thread {
            Some(running) => running,
            absent => {
                let (sender, receiver) = mpsc::channel();
                let (device, seed) = (self.device.clone(), self.seed);
                let thread = thread::Builder::new()
                    .name("atmi-simulated".into())
                    .spawn(move || worker::run(&device, seed, receiver))
                    .map_err(|error| refused(format!("cannot start: {error}")))?;
                absent.insert((sender, thread))
            }
        };
        commands.send(command).map_err(|_| refused("has panicked".into()))
    }

    fn send_work(&mut self, work: Work) -> Result<()> {
        if !self.device.health.admit()? {
            return Ok(());
        }
        self.send(Command::Work(work)).inspect_err(|_| self.device.health.retire())
    }
}

// SAFETY: One thread runs the commands, one after another, in the order in which they were sent.
unsafe impl Queue for SimulatedQueue {
    unsafe fn launch(&mut self, dispatch: Dispatch<'_>) -> Result<()> {
        match dispatch.program {
            Program::Body(body) => self.send_work(Work::Body(body)),
            Program::Code { .. } | Program::Host(_) => Err(no_gpu_code()),
        }
    }

    unsafe fn replay(&mut self, graph: Arc<dyn Graph>, filling: Filling) -> Result<()> {
        let graph: &SimulatedGraph = (&*graph as &dyn Any).downcast_ref().ok_or_else(no_graphs)?;
        let Filling::Bodies(bodies) = filling else { return Err(no_gpu_code()) };
        assert_eq!(bodies.len(), graph.order.len(), "each node needs a body");
        self.device.counters.lock().replayed += bodies.len() as u64;
        let mut bodies: Vec<_> = bodies.into_iter().map(Some).collect();
        let mut in_order = graph.order.iter().filter_map(|&node| bodies[node].take());
        in_order.try_for_each(|body| self.send_work(Work::Body(body)))
    }

    unsafe fn copy(&mut self, rows: Rows, direction: Direction<'_>) -> Result<()> {
        let Rows { to, from, bytes, count, .. } = rows;
        self.device.health.check()?;
        let refused = |why: &str| {
            DeviceError::Refused(format!("a copy of {bytes} bytes from {from:#x} to {to:#x} {why}"))
        };
        let own = &self.device.heap;
        let (target, source, route): (&Heap, &Heap, _) = match direction {
            Direction::Upload => (own, &PINNED, Route::Upload),
            Direction::Download => (&PINNED, own, Route::Download),
            Direction::From(device) => match Simulated::downcast(device) {
                Some(same) if Arc::ptr_eq(&same.shared, &self.device) => (own, own, Route::Local),
                Some(peer) => (own, &peer.shared.heap, Route::Peer),
                None => return Err(refused("starts on a device that is not simulated")),
            },
        };
        let is_crowded = count > 1 && rows.to_pitch.min(rows.from_pitch) < bytes;
        let overlaps = rows.each().any(|(to, from)| to.abs_diff(from) < bytes as u64);
        if bytes == 0 || count == 0 || is_crowded || overlaps {
            return Err(refused("is empty or overlaps itself"));
        }
        let outside = |verb| refused(&format!("{verb} outside any allocation of the right kind"));
        let span = |pitch: usize| (count - 1) * pitch + bytes;
        let to = target.extent(to, span(rows.to_pitch)).ok_or_else(|| outside("writes"))?;
        let from = source.extent(from, span(rows.from_pitch)).ok_or_else(|| outside("reads"))?;
        self.send_work(Work::Copy { to, from, rows, route })
    }

    fn signal(&mut self, timed: bool) -> Result<Signal> {
        self.device.health.check()?;
        let mark = Arc::new(Mark { timed, passed: OnceLock::new() });
        self.send(Command::Signal(mark.clone()))?;
        Ok(self.device.signals.insert(mark))
    }

    unsafe fn wait(&mut self, signal: Signal) -> Result<()> {
        self.device.health.check()?;
        self.device.counters.lock().waits += 1;
        self.send(Command::Wait(self.device.signals.get(signal)))
    }
}

impl Drop for SimulatedQueue {
    fn drop(&mut self) {
        let Some((commands, thread)) = self.thread.take() else { return };
        drop(commands);
        // A body may own the last handle to whatever owns this queue.
        if thread.thread().id() != thread::current().id() {
            // A panic there has been printed already.
            drop(thread.join());
        }
    }
}
