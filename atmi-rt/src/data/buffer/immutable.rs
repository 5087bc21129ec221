//! Which element types can be read by several tasks at once.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

/// Says that a shared reference to the type cannot change what tasks see in it.
///
/// A parameter `&[T]` counts as a read, so that such tasks run at the same time, only if `T` is
/// `Pod` or has this trait. Otherwise it counts as a write, since `&[AtomicU32]` writes too. A
/// wrong claim loses the order of tasks, but not memory safety.
pub trait Immutable {}

macro_rules! immutable {
    ($([$($parameter:ident),*] $type:ty),* $(,)?) => {
        $(impl<$($parameter: Immutable),*> Immutable for $type {})*
    };
    ($($type:ty),* $(,)?) => { $(impl Immutable for $type {})* };
}

immutable!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64);
immutable!(
    (),
    bool,
    char,
    str,
    String,
    std::path::PathBuf,
    std::time::Duration,
    std::time::Instant
);
immutable!(
    [T] [T], [T] Vec<T>, [T] VecDeque<T>, [T] Option<T>, [T] std::ops::Range<T>, [T] BTreeSet<T>,
    [T] HashSet<T>, [T, E] Result<T, E>, [K, V] BTreeMap<K, V>, [K, V] HashMap<K, V>,
    [A] (A,), [A, B] (A, B), [A, B, C] (A, B, C), [A, B, C, D] (A, B, C, D),
);

impl<T: Immutable, const N: usize> Immutable for [T; N] {}
impl<T: Immutable + ?Sized> Immutable for &T {}
impl<T: Immutable + ?Sized> Immutable for Box<T> {}
impl<T: Immutable + ?Sized> Immutable for std::sync::Arc<T> {}
