//! What a launch asks for beyond its arguments.

use crate::error::Error;
use crate::family::alternatives::Alternatives;
use crate::gpu::placement::Look;
use crate::gpu::placement::launcher::Booking;
use crate::gpu::placement::split::{Cut, Part, Window};
use crate::place::Place;
use crate::replay::sequence::Sequence;
use crate::sched::Id;
use crate::task::control::group::Membership;
use crate::task::kernel::Kernel;
use crate::task::outcome::event::Event;
use atmi_kernel::Grid;
use smallvec::SmallVec;
use std::ptr::NonNull;
use std::sync::Arc;
use std::time::Instant;

/// All that a plain CPU task does without. Each byte is written to the log at each launch.
#[derive(Default)]
pub struct Extras {
    /// Tasks whose failure fails this one.
    pub after: SmallVec<[Event; 1]>,
    pub priority: i32,
    pub cores: Option<Box<[usize]>>,
    pub timed: bool,
    pub ready: Option<Instant>,
    pub group: Option<Membership>,
    /// Zero unless a task launched it.
    pub root: Id,
    pub grid: Option<Grid>,
    /// The grid is the attribute's. Its author answers for the bounds of GPU code.
    pub declared_grid: bool,
    /// Placement must keep the grid's group.
    pub fixed_group: bool,
    pub local_bytes: usize,
    /// The bytes of its `#[scratch]` parameter, if the hooks do not give that.
    pub workspace: Option<u32>,
    pub place: Place,
    /// A family has chosen that GPU and the program has not, so the CPU may stand in.
    pub may_fall_back: bool,
    /// The index of the implementation that the launch named, among those of its kind.
    pub implementation: Option<usize>,
    /// Why it will not run.
    pub failure: Option<Error>,
    /// Keeps an assembled kernel alive, or has the GPU code that a family has compiled.
    pub kernel: Option<Arc<Kernel>>,
    pub look: Look,
    pub booking: Option<Box<Booking>>,
    pub cut: Option<Box<Cut>>,
    /// What it runs, if it is a replay.
    pub replay: Option<Arc<Sequence>>,
    /// What it runs at each place, if it stands for a family.
    pub alternatives: Option<Box<Alternatives>>,
}

impl Extras {
    #[inline]
    pub fn grid(&self) -> &Grid {
        self.grid.as_ref().unwrap_or(&Grid::SINGLE)
    }

    /// What it is of a launch that was split.
    #[inline]
    pub fn part(&self) -> Option<&Part> {
        let Cut::Part(part) = self.cut.as_deref()? else { return None };
        Some(part)
    }

    #[inline]
    pub fn window(&self) -> Option<&Window> {
        self.part()?.window.as_ref()
    }

    /// The settings of a recorded launch, for one replay of it.
    pub fn again(&self) -> Extras {
        Extras {
            after: SmallVec::new(),
            cores: self.cores.clone(),
            group: None,
            failure: None,
            kernel: self.kernel.clone(),
            booking: None,
            cut: None,
            replay: None,
            alternatives: None,
            ..*self
        }
    }
}

/// Owns extras that lie in the log. On the heap, each would be allocated by a launcher and freed
/// by a worker, which then contend in the allocator.
pub struct Kept(NonNull<Extras>);

impl Kept {
    /// # Safety
    ///
    /// `at` is aligned to 8 and has room for them, until the result is dropped. In the log, that
    /// means dropping it before its task is marked as done.
    #[inline(always)]
    pub unsafe fn new(at: *mut u8, extras: &mut Extras) -> Kept {
        const { assert!(align_of::<Extras>() <= 8) };
        // SAFETY: the caller's promise. The old ones are overwritten, and not dropped.
        unsafe {
            let kept = Kept::moved(at.cast(), extras);
            std::ptr::write(extras, Extras::default());
            kept
        }
    }

    /// # Safety
    ///
    /// `at` is as for [`new`](Self::new), and `extras` are neither used nor dropped afterwards.
    #[inline(always)]
    pub unsafe fn moved(at: *mut Extras, extras: &Extras) -> Kept {
        // SAFETY: the caller's promise.
        unsafe {
            at.copy_from_nonoverlapping(extras, 1);
            Kept(NonNull::new_unchecked(at))
        }
    }
}

impl std::ops::Deref for Kept {
    type Target = Extras;
    fn deref(&self) -> &Extras {
        // SAFETY: it owns them.
        unsafe { self.0.as_ref() }
    }
}

impl std::ops::DerefMut for Kept {
    fn deref_mut(&mut self) -> &mut Extras {
        // SAFETY: it owns them.
        unsafe { self.0.as_mut() }
    }
}

impl Drop for Kept {
    fn drop(&mut self) {
        // SAFETY: it owns them.
        unsafe { self.0.drop_in_place() }
    }
}
