//! What the author of a family states.

use super::{Device, FamilyLaunch, Instance, Launched, Sample, Sampled, Source};
use crate::error::Result;
use std::fmt::Debug;
use std::hash::Hash;

/// How well an instance should do, before anything has been timed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Estimate {
    /// It must not be used.
    Unsupported,
    /// It is a last resort, and is timed last.
    Poor,
    /// Nothing speaks for it or against it.
    Average,
    /// It suits the problem.
    Good,
    /// Nothing else is likely to beat it.
    Best,
}

/// A kernel with parameters. Implement it on a unit struct.
///
/// The functions that take a shape are asked once for each shape and device, and not at each
/// launch, so their answers must depend on nothing else.
pub trait Family: Sized + 'static {
    /// Its name in errors and in the cache.
    const NAME: &'static str;

    /// The text of its code, as in `&[include_str!("blur.rs"), include_str!("blur.cu")]`. What the
    /// tuner has learnt holds until that changes. By default it holds until the program is rebuilt.
    const CODE: &'static [&'static str] = &[];

    /// How far a candidate's floats may differ from the reference's, as a share of their size or
    /// of their buffer's median size. Other types must be equal.
    const TOLERANCE: f64 = 1e-4;

    /// What a caller passes.
    type Arguments<'a>;

    /// All that the choice of a cut depends on: sizes, alignment, transposition.
    type Shape: Copy + Eq + Hash + Debug + Send + Sync + 'static;

    /// The parameters of an instance. Its `Debug` text is its name in the cache.
    type Cut: Copy + Eq + Hash + Debug + Send + Sync + 'static;

    /// Describes the arguments. This is called at each launch.
    fn shape(arguments: &Self::Arguments<'_>) -> Self::Shape;

    /// Rounds a shape. Those that round alike share one tuning.
    fn class(shape: Self::Shape) -> Self::Shape {
        shape
    }

    /// The cuts to choose from, for all devices. Among equals, the first is preferred.
    fn cuts() -> Vec<Self::Cut>;

    /// Whether a cut makes sense at all, such as that its blocks are square. A launch may pin any
    /// valid cut, listed or not.
    fn is_valid(_cut: Self::Cut) -> bool {
        true
    }

    /// Whether a device can run a cut: its kind, its local memory and its limits on groups.
    fn fits(cut: Self::Cut, device: &Device<'_>) -> bool;

    /// Whether a cut is right for such arguments.
    fn applies(_cut: Self::Cut, _shape: Self::Shape) -> bool {
        true
    }

    /// The listed cut to use until the class is tuned. Without one that fits and applies, the best
    /// estimate wins and then the lowest cost, but a cut with a [`source`](Self::source) comes last.
    fn default_cut(_shape: Self::Shape, _device: &Device<'_>) -> Option<Self::Cut> {
        None
    }

    /// A rough grade, which also orders the candidates for a tuner that may run out of time.
    fn estimate(_cut: Self::Cut, _shape: Self::Shape, _device: &Device<'_>) -> Estimate {
        Estimate::Average
    }

    /// A cut's time, in any unit. A time that was measured for one shape of a class is scaled by
    /// this for the others, so it need only be right about how they differ.
    fn cost(_cut: Self::Cut, _shape: Self::Shape, _device: &Device<'_>) -> f64 {
        1.0
    }

    /// CUDA source to compile at run time, which replaces the GPU code of the instance's task. Such
    /// a cut fits only NVIDIA GPUs.
    fn source(_cut: Self::Cut, _shape: Self::Shape) -> Option<Source> {
        None
    }

    /// Rewrites and packs the arguments as the cut needs, and gives the task to
    /// [`Instance::launch`]. A launch that may run anywhere calls this for each kind of device.
    fn instance(
        cut: Self::Cut,
        arguments: &Self::Arguments<'_>,
        instance: Instance<'_>,
    ) -> Result<Launched>;

    /// Makes up arguments of this shape for the tuner, and gives them to [`Sample::run`]. Those for
    /// a very large shape may be smaller.
    fn sample(shape: Self::Shape, sample: Sample<'_, Self>) -> Result<Sampled>;

    /// The cut whose results are right by definition. It runs on the CPU if it does not fit the
    /// device that is being tuned. By default it is what an untuned launch uses on that device.
    fn reference(_shape: Self::Shape) -> Option<Self::Cut> {
        None
    }

    /// Starts a launch.
    #[inline]
    fn call(arguments: Self::Arguments<'_>) -> FamilyLaunch<'_, Self> {
        FamilyLaunch::new(arguments)
    }
}
