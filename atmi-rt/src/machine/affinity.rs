//! Which cores a thread may run on.

use std::{io, marker::PhantomData};

/// The cores that this thread may run on, in order. Threads that it starts inherit them.
pub(crate) fn allowed_cores() -> Vec<usize> {
    system::thread_cores().unwrap_or_else(|_| every_core())
}

/// The cores of the process's main thread, which is what `taskset` sets and shows.
pub(crate) fn process_cores() -> Vec<usize> {
    system::process_cores().unwrap_or_else(|_| every_core())
}

fn every_core() -> Vec<usize> {
    (0..std::thread::available_parallelism().map_or(1, usize::from)).collect()
}

/// Keeps a thread on some cores, and gives it its old ones back when dropped.
#[derive(Debug)]
#[must_use = "the thread is confined only until this is dropped"]
pub(crate) struct Confined {
    before: Vec<usize>,
    this_thread: PhantomData<*const ()>,
}

/// Confines this thread to `cores`. It is an error if it cannot have all of them.
pub(crate) fn confine(cores: &[usize]) -> io::Result<Confined> {
    let invalid = |text| io::Error::new(io::ErrorKind::InvalidInput, text);
    if cores.is_empty() {
        return Err(invalid("the list of cores is empty".to_owned()));
    }
    let confined = Confined { before: system::thread_cores()?, this_thread: PhantomData };
    // The system leaves out cores that it will not give, and objects only if none is left.
    let given = match system::set_thread_cores(cores) {
        Ok(()) => system::thread_cores()?,
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => Vec::new(),
        Err(error) => return Err(error),
    };
    match cores.iter().find(|core| given.binary_search(core).is_err()) {
        Some(core) => Err(invalid(format!("core {core} does not exist, or is not this process's"))),
        None => Ok(confined),
    }
}

impl Drop for Confined {
    fn drop(&mut self) {
        // This fails only if all the old cores have been taken away since.
        drop(system::set_thread_cores(&self.before));
    }
}

#[cfg(target_os = "linux")]
mod system {
    use std::{ffi::c_ulong, io};

    /// The most that Linux can be built for. `cpu_set_t` stops at 1024.
    const MAX_CORES: usize = 8192;
    const WORD: usize = c_ulong::BITS as usize;
    const THIS_THREAD: libc::pid_t = 0;

    type Mask = [c_ulong; MAX_CORES / WORD];

    pub fn thread_cores() -> io::Result<Vec<usize>> {
        cores_of(THIS_THREAD)
    }

    pub fn process_cores() -> io::Result<Vec<usize>> {
        cores_of(std::process::id() as libc::pid_t)
    }

    fn cores_of(thread: libc::pid_t) -> io::Result<Vec<usize>> {
        let mut mask: Mask = [0; _];
        // SAFETY: It writes at most the stated size.
        check(unsafe {
            libc::sched_getaffinity(thread, size_of::<Mask>(), (&raw mut mask).cast())
        })?;
        let words = mask.into_iter().enumerate().filter(|&(_, word)| word != 0);
        let cores = |(index, word): (usize, c_ulong)| {
            (0..WORD).filter(move |bit| word >> bit & 1 == 1).map(move |bit| index * WORD + bit)
        };
        Ok(words.flat_map(cores).collect())
    }

    pub fn set_thread_cores(cores: &[usize]) -> io::Result<()> {
        let mut mask: Mask = [0; _];
        for core in cores.iter().filter(|&&core| core < MAX_CORES) {
            mask[core / WORD] |= 1 << (core % WORD);
        }
        let mask = (&raw const mask).cast();
        // SAFETY: It reads at most the stated size.
        check(unsafe { libc::sched_setaffinity(THIS_THREAD, size_of::<Mask>(), mask) })
    }

    fn check(status: libc::c_int) -> io::Result<()> {
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io;

    pub use thread_cores as process_cores;

    pub fn thread_cores() -> io::Result<Vec<usize>> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "cores can be chosen only on Linux"))
    }

    pub fn set_thread_cores(_: &[usize]) -> io::Result<()> {
        thread_cores().map(drop)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_thread_runs_on_its_core_and_gets_the_others_back() {
        let before = allowed_cores();
        let last = *before.last().unwrap();
        let confined = confine(&[last, last]).unwrap();
        assert_eq!(allowed_cores(), [last]);
        // SAFETY: It has no arguments.
        assert_eq!(unsafe { libc::sched_getcpu() } as usize, last);
        drop(confined);
        assert_eq!(allowed_cores(), before);
    }

    #[test]
    fn a_missing_core_is_named_and_changes_nothing() {
        let before = allowed_cores();
        for cores in [&[8000][..], &[before[0], 8000], &[before[0], usize::MAX]] {
            let error = confine(cores).unwrap_err().to_string();
            assert!(error.contains(&format!("core {}", cores.last().unwrap())), "{error}");
            assert_eq!(allowed_cores(), before);
        }
        assert!(confine(&[]).unwrap_err().to_string().contains("empty"));
    }
}
