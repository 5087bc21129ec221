//! A runtime, and the place in it that is under test.

use atmi::{BackEnd, Buffer, Builder, Place, Result, Runtime};
use hsa_stand_in::{Machine, StandIn};
use std::{
    env,
    ops::Deref,
    process::{self, Command},
    sync::{Mutex, MutexGuard, PoisonError, mpsc},
    thread,
    time::Duration,
};

/// Bytes of memory on each GPU that is not real.
pub const MEMORY: usize = 96 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Cpu,
    Simulated,
    /// The HSA back end, on the stand-in for AMD's runtime.
    StandIn,
    Cuda,
    Amd,
}

pub struct Target {
    pub kind: Kind,
    pub place: Place,
    runtime: Runtime,
    /// After the runtime, so that they outlive its tasks.
    kept: Mutex<Vec<Buffer<u64>>>,
    /// After the runtime, so that it looks for leaks once that has gone.
    pub stand_in: Option<StandIn>,
}

impl Target {
    fn new(kind: Kind) -> Result<Target> {
        let stand_in = (kind == Kind::StandIn).then(|| stand_in(Machine::default()));
        let runtime = builder(kind, stand_in.as_ref()).build()?;
        let place = if kind == Kind::Cpu { Place::Cpu } else { Place::Gpu(0) };
        assert!(kind == Kind::Cpu || !runtime.gpus().is_empty(), "no GPU:\n{}", runtime.machine());
        Ok(Target { kind, place, runtime, kept: Mutex::default(), stand_in })
    }

    /// The settings for another runtime on the same kind of device.
    pub fn builder(&self) -> Builder {
        builder(self.kind, self.stand_in.as_ref())
    }

    /// Keeps memory that kernels know only by its address.
    pub fn keep(&self, buffer: Buffer<u64>) {
        self.kept.lock().unwrap().push(buffer);
    }

    /// How many tasks have run at the place under test.
    pub fn tasks_here(&self) -> u64 {
        let counts = self.counts();
        if self.place == Place::Cpu { counts.cpu } else { counts.gpus[0] }
    }
}

impl Deref for Target {
    type Target = Runtime;

    fn deref(&self) -> &Runtime {
        &self.runtime
    }
}

fn builder(kind: Kind, stand_in: Option<&StandIn>) -> Builder {
    let builder = Runtime::builder().workers(3);
    match kind {
        Kind::Cpu => builder.back_ends(&[]),
        Kind::Simulated => builder.simulated_gpus(1, MEMORY),
        Kind::StandIn => builder.back_ends(&[BackEnd::Hsa]).hsa_library(stand_in.unwrap().path()),
        Kind::Cuda => builder.back_ends(&[BackEnd::Cuda]),
        Kind::Amd => builder.back_ends(&[BackEnd::Hsa]),
    }
}

/// A stand-in that knows the suite's kernels.
pub fn stand_in(machine: Machine) -> StandIn {
    let stand_in = StandIn::new(Machine { memory: MEMORY, ..machine });
    crate::models::register(&stand_in);
    crate::matrices::register(&stand_in);
    crate::existing::kernels::register(&stand_in);
    stand_in
}

/// Runs a check on a new runtime, which must end with no failure left unseen.
pub fn run(test: &'static str, kind: Kind, check: fn(&Target) -> Result<()>) {
    let _turn = turn(kind);
    let _finished = watchdog(test);
    let target = Target::new(kind).unwrap();
    check(&target).unwrap();
    target.wait_all().unwrap();
}

/// As [`run`], for a check that needs a process to itself.
pub fn run_alone(test: &'static str, kind: Kind, check: fn(&Target) -> Result<()>) {
    const CHILD: &str = "CONFORMANCE_CHILD";
    if env::var_os(CHILD).is_some() {
        return run(test, kind, check);
    }
    let _turn = turn(kind);
    let (_crate, name) = test.split_once("::").unwrap();
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child
        .args(["--include-ignored", "--nocapture", "--exact", name])
        .env(CHILD, "")
        .output()
        .unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    print!("{out}{err}");
    assert!(output.status.success() && out.contains("1 passed"), "the child failed");
}

/// Keeps other tests off a real GPU. Their frees would wait for this one's gates.
fn turn(kind: Kind) -> Option<MutexGuard<'static, ()>> {
    static TURN: Mutex<()> = Mutex::new(());
    let real = matches!(kind, Kind::Cuda | Kind::Amd);
    real.then(|| TURN.lock().unwrap_or_else(PoisonError::into_inner))
}

/// Ends the process, naming the test, unless the result is dropped in good time.
fn watchdog(test: &'static str) -> impl Sized {
    let (finished, signal) = mpsc::channel::<()>();
    thread::spawn(move || {
        if signal.recv_timeout(Duration::from_secs(120)) == Err(mpsc::RecvTimeoutError::Timeout) {
            // `eprintln` would be captured, and lost.
            drop(std::io::Write::write_all(
                &mut std::io::stderr(),
                format!("{test} hangs\n").as_bytes(),
            ));
            process::abort();
        }
    });
    finished
}

pub fn values<T: atmi::Pod + Send + Sync>(buffer: &Buffer<T>) -> Result<Vec<T>> {
    Ok(buffer.read()?.to_vec())
}

pub fn counting(length: usize) -> Vec<u64> {
    (0..length as u64).collect()
}
