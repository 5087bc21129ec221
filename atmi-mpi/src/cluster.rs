//! The handle that stands in for a runtime on every rank.

use crate::builder::Builder;
use crate::data::layout::check_rank;
use crate::ending::Ending;
use crate::node::Node;
use atmi::ranks::Host;
use atmi::{ReadGuard, Result, Runtime, View};
use mpi::environment::Universe;
use std::marker::PhantomData;

/// A [`Runtime`] on each rank of an MPI job. Pass it to a launch in place of the runtime, whose
/// other methods it has too.
///
/// Every rank must take the same *steps* in the same order, on the thread that made it: making a
/// distributed buffer, a launch that uses one or names a rank, a guard of one, a wait for such
/// a launch, and `wait_all`.
///
/// Dropping it waits for all ranks, and so does finalising MPI before that. During a panic, either
/// ends the job.
pub struct Cluster {
    pub(crate) _ending: Ending,
    pub(crate) runtime: Runtime,
    /// If MPI was started for this cluster. It is finalised last.
    pub(crate) _universe: Option<Universe>,
    /// MPI must be finalised by the thread that started it.
    pub(crate) _home: PhantomData<*const ()>,
}

impl Cluster {
    /// Starts on all ranks of the job, with default settings. See [`Builder::build`].
    pub fn new() -> Result<Cluster> {
        Self::builder().build()
    }

    /// Starts with the settings of [`new`](Self::new), to change some.
    pub fn builder() -> Builder {
        Builder::default()
    }

    pub(crate) fn host(&self) -> &Host {
        Host::of(&self.runtime)
    }

    pub(crate) fn node(&self) -> &Node {
        Node::of(self.host())
    }

    /// The number of this rank.
    pub fn rank(&self) -> usize {
        self.node().rank
    }

    /// How many ranks there are.
    pub fn ranks(&self) -> usize {
        self.node().ranks
    }

    /// The rows and columns of the squarest grid of all ranks, for
    /// [`block_cyclic`](crate::block_cyclic).
    pub fn grid(&self) -> [usize; 2] {
        let ranks = self.ranks();
        let rows = (1..=ranks.isqrt()).rfind(|&rows| ranks.is_multiple_of(rows)).unwrap_or(1);
        [rows, ranks / rows]
    }

    /// Like the buffer's `read`, but brings the elements only to `rank`. The others get `None`,
    /// and do not wait.
    #[track_caller]
    pub fn gather<'scope, T>(
        &self,
        buffer: &View<'scope, T>,
        rank: usize,
    ) -> Result<Option<ReadGuard<'scope, T>>> {
        check_rank(rank, self.ranks(), "`gather`")?;
        self.host().read_on(buffer, rank)
    }
}

impl std::ops::Deref for Cluster {
    type Target = Runtime;
    fn deref(&self) -> &Runtime {
        &self.runtime
    }
}

impl std::fmt::Debug for Cluster {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Cluster");
        fields.field("rank", &self.rank()).field("ranks", &self.ranks());
        fields.field("runtime", &self.runtime).finish()
    }
}
