//! Runs the calling test on several ranks.

use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Set for the ranks.
const INSIDE: &str = "ATMI_TEST_RANK";
/// After this many seconds `mpirun` ends the job.
const TIME_LIMIT: u64 = 120;

pub struct Job {
    ranks: usize,
    mpirun: Command,
}

/// How a job has ended.
pub struct Ending {
    pub success: bool,
    pub output: String,
}

impl Job {
    /// It uses shared memory and the loopback interface, and no other network.
    pub fn of(ranks: usize) -> Job {
        let mut mpirun = Command::new("mpirun");
        mpirun.args(["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]);
        mpirun.args(["--timeout", &TIME_LIMIT.to_string(), "-n", &ranks.to_string()]);
        let job = Job { ranks, mpirun }.env(INSIDE, "1").env("ATMI_DEVICES", "cpu");
        let job = job.env("OMPI_MCA_pml", "ob1").env("OMPI_MCA_btl", "self,vader");
        job.env("OMPI_MCA_btl_tcp_if_include", "lo").env("OMPI_MCA_oob_tcp_if_include", "lo")
    }

    pub fn env(mut self, name: &str, value: impl AsRef<std::ffi::OsStr>) -> Job {
        self.mpirun.env(name, value);
        self
    }

    /// In a rank, runs `body` and gives `None`. Otherwise starts the ranks.
    pub fn start(mut self, body: impl FnOnce() -> atmi::Result<()>) -> Option<Ending> {
        // Cores are few, and two `mpirun`s can race to make their folder.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        if std::env::var_os(INSIDE).is_some() {
            body().unwrap();
            println!("this rank has passed");
            return None;
        }
        let test = std::thread::current().name().expect("a test's thread has its name").to_owned();
        self.mpirun.arg(std::env::current_exe().unwrap());
        self.mpirun.args(["--exact", &test, "--include-ignored", "--nocapture"]);
        let (_turn, start) = (ONE_AT_A_TIME.lock(), Instant::now());
        let output = self.mpirun.output().expect("the tests need Open MPI's `mpirun`");
        let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
        assert!(start.elapsed() < Duration::from_secs(TIME_LIMIT), "the job hung:\n{text}");
        Some(Ending { success: output.status.success(), output: text })
    }

    /// The same, for a body that must pass on every rank. Gives what the ranks have printed.
    #[track_caller]
    pub fn run(self, body: impl FnOnce() -> atmi::Result<()>) -> Option<String> {
        let ranks = self.ranks;
        let Ending { success, output } = self.start(body)?;
        assert!(success && output.matches("this rank has passed").count() == ranks, "{output}");
        Some(output)
    }
}

/// Starts MPI, for a test that makes several clusters.
pub fn universe() -> mpi::environment::Universe {
    mpi::initialize_with_threading(mpi::Threading::Multiple).unwrap().0
}

/// Runs `work`, which must end within seconds even on a busy machine.
#[track_caller]
pub fn promptly<R>(work: impl FnOnce() -> R) -> R {
    let (start, result) = (Instant::now(), work());
    assert!(start.elapsed() < Duration::from_secs(15), "it took {:?}", start.elapsed());
    result
}
