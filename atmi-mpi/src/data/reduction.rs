//! Reductions over the ranks, as trees of ordinary tasks.

use crate::{Cluster, Layout};
use atmi::op::Operator;
use atmi::ranks::Access;
use atmi::{Buffer, Error, Place, Pod, Result, View};
use std::marker::PhantomData;

/// A partial result on each rank, and the way to combine them.
///
/// A task that updates a rank's partial result runs on that rank, so its inputs need not move.
pub struct Reduction<'a, T, Op> {
    cluster: &'a Cluster,
    partials: Vec<Buffer<T>>,
    operator: PhantomData<fn(Op)>,
}

#[atmi::kernel(cpu)]
fn combine_ranks<T: Pod + Send + Sync>(combine: fn(T, T) -> T, earlier: &mut [T], later: &[T]) {
    earlier.iter_mut().zip(later).for_each(|(earlier, &later)| *earlier = combine(*earlier, later));
}

impl Cluster {
    /// Makes a partial result of `len` elements on each rank, which start as the identity of `Op`.
    #[track_caller]
    pub fn reduction<T, Op>(&self, len: usize) -> Result<Reduction<'_, T, Op>>
    where
        T: Pod + Send + Sync,
        Op: Operator<T>,
    {
        let mut partials = Vec::new();
        for rank in 0..self.ranks() {
            partials.push(self.distributed_from_fn(len, &Layout::on(rank), |_| Op::IDENTITY)?);
        }
        Ok(Reduction { cluster: self, partials, operator: PhantomData })
    }
}

impl<T: Pod + Send + Sync, Op: Operator<T>> Reduction<'_, T, Op> {
    /// The partial result of a rank.
    ///
    /// # Panics
    ///
    /// If there is no such rank.
    pub fn on(&self, rank: usize) -> &Buffer<T> {
        &self.partials[rank]
    }

    /// The partial result of the [owner](Cluster::owner) of `input`, or of rank 0 if it has none.
    pub fn beside<'a>(&self, input: impl Into<Access<'a>>) -> &Buffer<T> {
        self.on(self.cluster.owner(input).unwrap_or(0))
    }

    /// Launches tasks that overwrite `total` with the combination of the partial results, in an
    /// order that depends only on the number of ranks, and reset those to the identity.
    ///
    /// A distributed `total` gets it on its owner, and a local one on every rank.
    #[track_caller]
    pub fn combine_into(&self, total: &View<'_, T>) -> Result<()> {
        let (rt, partials, ranks) = (self.cluster, &self.partials, self.partials.len());
        if total.len() != partials[0].len() {
            let (total, partial) = (total.len(), partials[0].len());
            return Err(Error::invalid(format!(
                "the total has {total} elements, but the reduction has {partial}"
            )));
        }
        let steps = (0..ranks.next_power_of_two().ilog2()).map(|level| 1 << level);
        let pairs = |step| (0..ranks - step).step_by(2 * step).map(move |at| (at, at + step));
        for (parent, child) in steps.clone().flat_map(pairs) {
            combine_ranks::launch(rt, Op::combine, &partials[parent], &partials[child])?;
        }
        if rt.owner(total).is_some() {
            total.copy_from(&partials[0]).on(Place::Cpu).launch(rt)?;
        } else {
            for (parent, child) in steps.rev().flat_map(pairs) {
                partials[child].copy_from(&partials[parent]).on(Place::Cpu).launch(rt)?;
            }
            for (rank, partial) in partials.iter().enumerate() {
                total.copy_from(partial).on(Place::Cpu).on_rank(rank).launch(rt)?;
            }
        }
        for partial in partials {
            partial.fill(Op::IDENTITY).on(Place::Cpu).launch(rt)?;
        }
        Ok(())
    }
}
