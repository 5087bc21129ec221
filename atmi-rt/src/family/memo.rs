//! What a runtime knows of its families, and the answers that each thread remembers.
//!
//! Answers are kept by thread, since even an uncontended lock costs a launch more than the lookup:
//! its atomic instructions wait for all that the last launch wrote. They hold nothing of the engine.

use super::lineup::Roster;
use super::{Device, Family};
use crate::error::{ErrorKind, Result};
use crate::place::Place;
use crate::task::kernel::{Kernel, OnGpu};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::any::{Any, TypeId};
use std::cell::RefCell;
use std::hash::Hash;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::*};

/// Of one kind, on one thread. A program may meet ever new shapes.
const MOST_ANSWERS: usize = 1 << 13;

/// By stamp and question.
type Answers<Question, Answer> = FxHashMap<(u64, Question), Result<Rc<Answer>>>;

thread_local!(static ANSWERS: RefCell<FxHashMap<TypeId, Box<dyn Any>>> = RefCell::default());

/// What one runtime knows of one family.
struct Known<Cut> {
    rosters: FxHashMap<Place, Arc<Roster<Cut>>>,
    /// Stand for a launch that has yet to be placed: one that may not use the CPU, and one that may.
    kernels: [Arc<Kernel>; 2],
}

pub struct Memo {
    /// No other runtime has had it. It changes when the answers may.
    stamp: AtomicU64,
    families: Mutex<FxHashMap<TypeId, Box<dyn Any + Send>>>,
}

fn new_stamp() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    NEXT.fetch_add(1, Relaxed)
}

impl Default for Memo {
    fn default() -> Self {
        Memo { stamp: new_stamp().into(), families: Default::default() }
    }
}

impl Memo {
    /// Makes each launch choose again, since something has been learnt.
    pub fn forget(&self) {
        self.stamp.store(new_stamp(), Release);
    }

    /// What `answer` gives, now or when this thread last asked the same about `F`.
    #[inline]
    pub fn recall<F: 'static, Question: Copy + Eq + Hash + 'static, Answer: 'static>(
        &self,
        question: Question,
        answer: impl FnOnce() -> Result<Answer>,
    ) -> Result<Rc<Answer>> {
        let (kind, key) = (TypeId::of::<(F, Answer)>(), (self.stamp.load(Acquire), question));
        let known = ANSWERS.try_with(|all| {
            all.borrow().get(&kind)?.downcast_ref::<Answers<Question, Answer>>()?.get(&key).cloned()
        });
        known.ok().flatten().unwrap_or_else(|| keep(kind, key, answer))
    }

    fn with<F: Family, R>(&self, work: impl FnOnce(&mut Known<F::Cut>) -> R) -> R {
        let kernel =
            |cpu| Arc::new(Kernel::with(F::NAME.into(), &[], cpu, true, OnGpu::Embedded(&[])));
        let mut families = self.families.lock();
        let known = families.entry(TypeId::of::<F>()).or_insert_with(|| {
            Box::new(Known::<F::Cut> {
                rosters: <_>::default(),
                kernels: [false, true].map(kernel),
            })
        });
        work(known.downcast_mut().expect("it is filed under its type"))
    }

    pub fn kernel<F: Family>(&self, has_cpu: bool) -> Arc<Kernel> {
        self.with::<F, _>(|known| known.kernels[usize::from(has_cpu)].clone())
    }

    pub fn roster<F: Family>(&self, device: &Device<'_>) -> Arc<Roster<F::Cut>> {
        self.with::<F, _>(|known| known.rosters.get(&device.place).cloned()).unwrap_or_else(|| {
            let roster = Arc::new(Roster::new::<F>(device));
            self.with::<F, _>(|known| known.rosters.entry(device.place).or_insert(roster).clone())
        })
    }
}

#[cold]
fn keep<Question: Eq + Hash + 'static, Answer: 'static>(
    kind: TypeId,
    key: (u64, Question),
    answer: impl FnOnce() -> Result<Answer>,
) -> Result<Rc<Answer>> {
    let answer = answer().map(Rc::new);
    if answer.as_ref().err().is_none_or(|error| error.kind() != ErrorKind::OutOfMemory) {
        _ = ANSWERS.try_with(|all| {
            let mut all = all.borrow_mut();
            let answers =
                all.entry(kind).or_insert_with(|| Box::new(Answers::<Question, Answer>::default()));
            let answers: &mut Answers<_, _> =
                answers.downcast_mut().expect("it is filed under its type");
            if answers.len() >= MOST_ANSWERS {
                answers.clear();
            }
            answers.insert(key, answer.clone());
        });
    }
    answer
}
