//! Which rank owns each element.

use atmi::{Error, Result};
use std::ops::Range;

/// Says which rank owns each element of a distributed buffer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout(Form);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Form {
    Blocks,
    Cyclic(usize),
    On(usize),
    Parts(Vec<(usize, usize)>),
}

impl Layout {
    /// One block for each rank in turn, of `len.div_ceil(ranks)` elements.
    pub fn blocks() -> Layout {
        Layout(Form::Blocks)
    }

    /// Block-cyclic: blocks of `block` elements are dealt to the ranks, round and round.
    pub fn cyclic(block: usize) -> Layout {
        Layout(Form::Cyclic(block))
    }

    /// All on one rank.
    pub fn on(rank: usize) -> Layout {
        Layout(Form::On(rank))
    }

    /// Consecutive parts, each as its length and its owner. They must add up to the buffer.
    pub fn parts(parts: impl IntoIterator<Item = (usize, usize)>) -> Layout {
        Layout(Form::Parts(parts.into_iter().collect()))
    }

    pub(crate) fn owners(&self, len: usize, ranks: usize) -> Result<Owners> {
        match &self.0 {
            Form::Cyclic(0) => Err(Error::invalid("the block of a cyclic layout is 0")),
            Form::Blocks | Form::Cyclic(_) if ranks == 1 => Ok(Owners::One(0)),
            Form::Blocks => Ok(Owners::Cyclic { block: len.div_ceil(ranks).max(1), ranks }),
            &Form::Cyclic(block) => Ok(Owners::Cyclic { block, ranks }),
            &Form::On(rank) => check_rank(rank, ranks, "a layout").map(Owners::One),
            Form::Parts(parts) => join_parts(parts, len, ranks),
        }
    }
}

fn join_parts(parts: &[(usize, usize)], len: usize, ranks: usize) -> Result<Owners> {
    let (mut ends, mut end) = (Vec::new(), 0usize);
    for &(part, rank) in parts.iter().filter(|(part, _)| *part > 0) {
        end = end.saturating_add(part);
        ends.pop_if(|&mut (_, before)| before == rank);
        ends.push((end, check_rank(rank, ranks, "a layout")?));
    }
    if end != len {
        return Err(Error::invalid(format!(
            "the parts of a layout have {end} elements, but the buffer has {len}"
        )));
    }
    Ok(Owners::Parts(ends.into()))
}

pub(crate) fn check_rank(rank: usize, ranks: usize, what: impl std::fmt::Display) -> Result<usize> {
    match rank < ranks {
        true => Ok(rank),
        false => {
            Err(Error::invalid(format!("{what} names rank {rank}, but there are {ranks} ranks")))
        }
    }
}

/// The owner of tile `(i, j)` in the two-dimensional block-cyclic layout, on a grid of `rows` by
/// `columns` ranks that is numbered row by row. [`Cluster::grid`](crate::Cluster::grid) has one.
///
/// # Panics
///
/// If the grid is empty.
pub fn block_cyclic([rows, columns]: [usize; 2]) -> impl Fn(usize, usize) -> usize + Copy {
    assert!(rows > 0 && columns > 0, "a grid of {rows} by {columns} ranks is empty");
    move |i, j| i % rows * columns + j % columns
}

/// A layout that has been checked against a buffer and a cluster.
#[derive(Hash)]
pub(crate) enum Owners {
    One(usize),
    Cyclic {
        block: usize,
        ranks: usize,
    },
    /// The end of each part, and its owner.
    Parts(Box<[(usize, usize)]>),
}

impl Owners {
    /// The owner of an element, and where its run of elements ends.
    #[inline]
    pub fn at(&self, index: usize) -> (usize, usize) {
        match *self {
            Owners::One(rank) => (rank, usize::MAX),
            Owners::Cyclic { block, ranks } => {
                (index / block % ranks, (index / block + 1).saturating_mul(block))
            }
            Owners::Parts(ref ends) => {
                let (end, rank) = ends[ends.partition_point(|&(end, _)| end <= index)];
                (rank, end)
            }
        }
    }

    /// Cuts elements where their owner changes.
    #[inline]
    pub fn runs(&self, mut rest: Range<usize>) -> impl Iterator<Item = (Range<usize>, usize)> {
        std::iter::from_fn(move || {
            let (owner, end) = (!rest.is_empty()).then(|| self.at(rest.start))?;
            let run = rest.start..end.min(rest.end);
            rest.start = run.end;
            Some((run, owner))
        })
    }
}
