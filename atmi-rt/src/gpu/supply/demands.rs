//! Which copies a task should get on a GPU.
//!
//! A copy has just the bytes of a view. But a whole buffer is one copy if it fits and is small, or
//! is mostly used, or its views overlap, since bytes would then go back and forth between copies.

use super::gather::{Whereabouts, whereabouts};
use crate::data::footprint::Footprint;
use crate::data::replicas::Replicas;
use crate::engine::Engine;
use crate::error::{Error, ErrorKind};
use crate::gpu::{ALIGNMENT, Gpu};
use crate::machine::units::Bytes;
use crate::task::run::Job;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::sync::Arc;

const SMALL_BUFFER: usize = 1 << 20;
/// So many of a task's largest views of a buffer may stand for its others.
const LARGEST_VIEWS: usize = 16;

type Views = SmallVec<[Footprint; 2]>;

/// A buffer of a task, and its views with the largest first.
pub struct Demand<'a> {
    pub replicas: &'a Arc<Replicas>,
    whole: usize,
    views: Views,
}

/// Where a copy starts in its block. A slice keeps the alignment that it has in its buffer.
pub fn skew(area: &Footprint) -> usize {
    if area.is_contiguous() { area.start() % ALIGNMENT } else { 0 }
}

pub fn room_for(area: &Footprint) -> usize {
    skew(area) + area.len()
}

pub fn demands<'a>(engine: &Engine, gpu: &Gpu, job: &'a Job<'_>) -> Vec<Demand<'a>> {
    let mut all = Vec::new();
    for operand in job.record.operands() {
        if let Whereabouts::Copy(replicas, access) = whereabouts(engine, gpu, job, operand)
            && !replicas.lock().is_adopted_on(gpu.index)
        {
            let storage = operand.storage();
            all.push((replicas, storage.bytes(0..storage.len).end, access.view));
        }
    }
    // The sort is stable, and by the order of the arguments, so that each round allocates alike.
    let mut first = rustc_hash::FxHashMap::default();
    (0..).zip(&all).for_each(|(at, it)| _ = first.entry(Arc::as_ptr(it.0)).or_insert(at));
    all.sort_by_key(|(replicas, _, view)| (first[&Arc::as_ptr(replicas)], Reverse(view.len())));
    let demand = |group: &[(&'a Arc<Replicas>, usize, Footprint)]| {
        let mut views = Views::new();
        for (.., view) in group {
            let shows = |area: &Footprint| {
                crate::data::footprint::parcel::Window { area: *area, address: 0 }.shows(view)
            };
            if !views.iter().take(LARGEST_VIEWS).any(shows) {
                views.push(*view);
            }
        }
        Demand { replicas: group[0].0, whole: group[0].1, views }
    };
    all.chunk_by(|a, b| Arc::ptr_eq(a.0, b.0)).map(demand).collect()
}

pub fn fit_whole(gpu: &Gpu, demands: &[Demand<'_>]) -> bool {
    demands.iter().map(|demand| demand.whole).sum::<usize>() <= gpu.limit
}

impl Demand<'_> {
    /// The copies that take the least room.
    fn least(&self) -> Views {
        let bounds = self.views.iter().map(Footprint::bounds);
        let span = bounds.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        let span = Footprint::from(span.expect("it has a view"));
        let is_tighter =
            self.views.len() > 1 && room_for(&span) <= self.views.iter().map(room_for).sum();
        if is_tighter { Views::from_elem(span, 1) } else { self.views.clone() }
    }

    /// The copies that it lacks. It asks for the others, so they are kept.
    pub fn lacking(
        &self,
        engine: &Engine,
        gpu: &Gpu,
        task: crate::sched::Id,
        may_be_whole: bool,
    ) -> Views {
        let (mut state, mut lacking) = (self.replicas.lock(), self.views.clone());
        lacking.retain(|view| state.site_for(engine, (gpu.index, task), view).is_none());
        let wants_whole = |view: &Footprint| {
            self.whole <= SMALL_BUFFER.min(gpu.limit / 16)
                || view.len() >= self.whole - self.whole / 4
                || state
                    .crowding(gpu.index, view)
                    .is_some_and(|held| held + view.len() >= self.whole / 16)
        };
        match self.least() {
            _ if may_be_whole && lacking.iter().any(wants_whole) => {
                Views::from_elem((0..self.whole).into(), 1)
            }
            span if span.len() < self.views.len() && !lacking.is_empty() => span,
            _ => lacking,
        }
    }
}

fn needed(demands: &[Demand<'_>]) -> usize {
    demands.iter().flat_map(Demand::least).map(|area| room_for(&area)).sum()
}

/// Refuses a task whose views can never be on the GPU at once.
pub fn check_size(engine: &Engine, gpu: &Gpu, job: &Job<'_>) -> Result<(), Error> {
    let sizes = job.record.operands().iter().map(|it| it.len() * it.storage().element.size());
    let at_most = sizes.fold(0usize, |sum, bytes| sum.saturating_add(bytes + ALIGNMENT));
    match at_most <= gpu.limit || needed(&demands(engine, gpu, job)) <= gpu.limit {
        true => Ok(()),
        false => Err(too_large(engine, gpu, job)),
    }
}

pub fn too_large(engine: &Engine, gpu: &Gpu, job: &Job<'_>) -> Error {
    let (needed, limit) = (needed(&demands(engine, gpu, job)), gpu.limit);
    let has = if (limit as u64) < gpu.device.info().memory { "is limited to" } else { "has" };
    let message = format!(
        "`{}` needs {needed} bytes ({}) for its buffers on {gpu}, which {has} {limit} bytes ({}){}; \
         use smaller views, or run it on the CPU",
        job.kernel().name,
        Bytes(needed as u64),
        Bytes(limit as u64),
        if needed <= limit { " and could not free enough of them" } else { "" }
    );
    Error::new(ErrorKind::OutOfMemory, message)
}
