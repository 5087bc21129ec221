//! Ends a cluster when it is dropped, or else just before MPI is finalised.
//!
//! Its threads must make no call after that. The first thing that `MPI_Finalize` does is to delete
//! the attributes of `MPI_COMM_SELF`, while all of MPI still works.

use crate::node::Node;
use crate::timeline::Timeline;
use atmi::ranks::{self, Host};
use atmi::{Error, Runtime};
use mpi::attribute::CommAttribute;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{AnyCommunicator, Communicator};
use parking_lot::{Mutex, RwLock, RwLockReadGuard};
use std::sync::{Arc, Once, Weak};
use std::thread::JoinHandle;

/// In the order in which they were made, which ranks that share them agree on.
static CLUSTERS: Mutex<Vec<Weak<Mutex<Option<Running>>>>> = Mutex::new(Vec::new());
/// Whether MPI is being finalised. It is read for as long as a cluster is starting.
static IS_OVER: RwLock<bool> = RwLock::new(false);

/// All of a cluster that uses MPI.
pub struct Running {
    pub runtime: Runtime,
    pub service: Option<JoinHandle<()>>,
    pub timeline: Option<Timeline>,
}

/// Ends its cluster when it is dropped.
pub struct Ending(Arc<Mutex<Option<Running>>>);

/// Ends every cluster when MPI drops it.
#[derive(Clone)]
struct Finalising;

impl CommAttribute for Finalising {}

/// Keeps MPI from being finalised unnoticed while a cluster starts. None if that has begun.
pub fn keep_running() -> Option<RwLockReadGuard<'static, bool>> {
    static WATCHING: Once = Once::new();
    WATCHING.call_once(|| SimpleCommunicator::self_comm().set_attr(Finalising));
    Some(IS_OVER.read()).filter(|is_over| !**is_over)
}

impl Ending {
    pub fn new(running: Running) -> Ending {
        let (running, mut clusters) = (Arc::new(Mutex::new(Some(running))), CLUSTERS.lock());
        clusters.retain(|cluster| cluster.strong_count() > 0);
        clusters.push(Arc::downgrade(&running));
        Ending(running)
    }
}

impl Drop for Ending {
    fn drop(&mut self) {
        end(&self.0, "the `Cluster` has been dropped; keep it to use distributed buffers");
    }
}

impl Drop for Finalising {
    fn drop(&mut self) {
        // A start waits for other ranks, which may never come.
        *IS_OVER.try_write().unwrap_or_else(|| abort_for_other_thread()) = true;
        let clusters = std::mem::take(&mut *CLUSTERS.lock());
        for cluster in clusters.iter().rev().filter_map(Weak::upgrade) {
            end(&cluster, "MPI has been finalised; keep its `Universe` to use the `Cluster`");
        }
    }
}

/// Waits for all ranks, unless that has been done. Later steps fail with `refusal`.
fn end(cluster: &Mutex<Option<Running>>, refusal: &str) {
    // It stays locked, so that MPI is not finalised halfway through.
    let mut cluster = cluster.lock();
    let Some(Running { runtime, service, timeline }) = cluster.take() else { return };
    let (host, world) = (Host::of(&runtime), SimpleCommunicator::world());
    let node = Node::of(host);
    if std::thread::panicking() && world.size() > 1 {
        eprintln!("atmi: rank {} has panicked, which ends the job", node.rank);
        world.abort(101);
    }
    if !node.is_home() {
        abort_for_other_thread();
    }
    let was_seen = node.watch.stopped().is_some_and(ranks::is_seen);
    if let Err(error) = node.settle(host, "drop(cluster)", None, false) {
        node.stop_all(host, &error);
        _ = host.wait_for_own();
        if !was_seen {
            eprintln!("atmi: {error}");
        }
    }
    node.stop(host, Error::invalid(refusal));
    node.service.end();
    service.map(JoinHandle::join);
    if let Some((communicator, timeline)) = node.close_post(host).zip(timeline) {
        timeline.merge(&communicator, host);
    }
}

fn abort_for_other_thread() -> ! {
    eprintln!("atmi: MPI is being finalised while another thread has a `Cluster`");
    SimpleCommunicator::world().abort(1)
}
