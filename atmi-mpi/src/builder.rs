//! Starting a cluster.

use crate::cluster::Cluster;
use crate::ending::{Ending, Running, keep_running};
use crate::message::post::Post;
use crate::message::wire::{self, Wire};
use crate::node::Node;
use crate::share::{self, Claim};
use crate::timeline::Timeline;
use atmi::ranks::{self, Host};
use atmi::{Error, ErrorKind, Result};
use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::environment::{self, Universe};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};
use std::marker::PhantomData;
use std::sync::Arc;

/// The settings of a new [`Cluster`].
#[derive(Default)]
#[must_use = "nothing starts until `build` is called"]
pub struct Builder {
    runtime: atmi::Builder,
    cache_limit: Option<usize>,
}

impl Builder {
    /// The settings of this rank's runtime. Its default workers and GPUs are the rank's share of
    /// the machine, and its timeline is that of all ranks, which rank 0 writes.
    pub fn runtime(self, runtime: atmi::Builder) -> Self {
        Builder { runtime, ..self }
    }

    /// Frees a rank's copy of another's elements once the rank's tasks have used so many bytes of
    /// other ranks since. The least of all ranks' limits counts. The default is a quarter of a
    /// rank's share of its machine's memory.
    pub fn cache_limit(self, bytes: usize) -> Self {
        Builder { cache_limit: Some(bytes), ..self }
    }

    /// Starts on all ranks of the job. If MPI has not been started, this starts it, and dropping
    /// the cluster finalises it for good. Without `mpirun` there is one rank.
    pub fn build(self) -> Result<Cluster> {
        let universe = mpi::initialize_with_threading(Threading::Multiple).map(|(it, _)| it);
        self.start(&SimpleCommunicator::world(), universe)
    }

    /// Starts on the ranks of a communicator, all of which call this. Its messages never meet the
    /// program's own. Finalising MPI ends the cluster, as dropping it does.
    ///
    /// MPI must have been started with `Threading::Funneled` or more. Below `Multiple`, messages
    /// move only while this thread is inside a launch or a wait.
    pub fn build_on(self, communicator: &impl Communicator) -> Result<Cluster> {
        self.start(communicator, None)
    }

    fn start(self, given: &impl Communicator, universe: Option<Universe>) -> Result<Cluster> {
        let level = check_mpi(given)?;
        let _starting = keep_running().ok_or_else(not_running)?;
        let all = wire::duplicate(given);
        let (rank, ranks) = (all.rank() as usize, all.size() as usize);
        let threads = (level != Threading::Single).then_some(()).ok_or_else(|| {
            setting(
                "MPI was started with MPI_THREAD_SINGLE, which forbids atmi's threads; start it with \
                 `mpi::initialize_with_threading(Threading::Multiple)`, or `Funneled` at the least",
            )
        });
        let survey = threads.and_then(|()| self.runtime.survey(rank));
        let mut survey = agree(&all, survey)?;
        let machine = all.split_shared(all.rank());
        let claims = share::exchange(&machine, &Claim::of(&survey));
        let (share, memory) = share::divide(&claims, machine.rank() as usize, &survey);
        let cache_limit = least(&all, self.cache_limit.map_or(memory / 4, |bytes| bytes as u64));
        let timeline = Timeline::begin(&all, survey.timeline.take());

        let post = Post::new(Wire::new(wire::duplicate(&all)), level == Threading::Multiple);
        let node = Arc::new(Node::new(rank, ranks, cache_limit, post));
        let runtime = if timeline.is_some() { self.runtime.trace() } else { self.runtime };
        let started = runtime.build_rank(node.clone(), (rank, ranks), share).and_then(|runtime| {
            let service =
                node.post.any_thread.then(|| start_service(runtime.clone())).transpose()?;
            Ok((runtime, service))
        });
        // A rank that has failed cannot take part in the end of a cluster.
        if let Err(error) = agree(&all, started.as_ref().map_err(Error::clone)) {
            node.service.end();
            started.ok().and_then(|(_, service)| service).map(std::thread::JoinHandle::join);
            node.post.close_unused();
            return Err(error);
        }
        let (runtime, service) = started?;
        let ending = Ending::new(Running { runtime: runtime.clone(), service, timeline });
        Ok(Cluster { _ending: ending, runtime, _universe: universe, _home: PhantomData })
    }
}

fn check_mpi(communicator: &impl Communicator) -> Result<Threading> {
    if !environment::is_initialized() || environment::is_finalized() {
        return Err(not_running());
    }
    let level = environment::threading_support();
    if level <= Threading::Funneled && !wire::is_main_thread() {
        return Err(setting(
            "at MPI's thread level, only the thread that started it may make a cluster",
        ));
    }
    match communicator.test_inter() {
        true => Err(setting("a cluster cannot run on an intercommunicator; merge it first")),
        false => Ok(level),
    }
}

fn not_running() -> Error {
    setting(
        "MPI is not running, and starts only once in a process; start it before the first \
         cluster, and keep its `Universe` until the last has been dropped",
    )
}

fn start_service(runtime: atmi::Runtime) -> Result<std::thread::JoinHandle<()>> {
    let serve = move || Node::of(Host::of(&runtime)).serve(Host::of(&runtime));
    std::thread::Builder::new().name("atmi-mpi".into()).spawn(serve).map_err(|error| {
        ranks::error(ErrorKind::System, format!("cannot start the thread for messages: {error}"))
    })
}

fn least(all: &SimpleCommunicator, own: u64) -> u64 {
    let mut least = 0;
    all.all_reduce_into(&own, &mut least, SystemOperation::min());
    least
}

/// Fails on every rank if it has failed on one.
fn agree<T>(all: &SimpleCommunicator, own: Result<T>) -> Result<T> {
    let first = least(all, if own.is_ok() { u64::MAX } else { all.rank() as u64 });
    if first == u64::MAX {
        return own;
    }
    let mut text = own.as_ref().err().map_or(Vec::new(), |error| error.to_string().into_bytes());
    let (root, mut len) = (all.process_at_rank(first as i32), text.len() as u64);
    root.broadcast_into(&mut len);
    text.resize(len as usize, 0);
    root.broadcast_into(&mut text[..]);
    own.and(Err(setting(format!("on rank {first}, {}", String::from_utf8_lossy(&text)))))
}

fn setting(message: impl Into<String>) -> Error {
    ranks::error(ErrorKind::Setting, message.into())
}
