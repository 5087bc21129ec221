//! Keeps a kernel running for as long as a test likes.

use crate::{
    kernels::{open_gate, pass_gate},
    target::Target,
};
use atmi::{Buffer, Result, Runtime, Task};

/// A pinned word that kernels watch behind the runtime's back. Dropping it lets them through.
pub struct Gate<'a> {
    target: &'a Target,
    address: u64,
}

impl<'a> Gate<'a> {
    pub fn new(target: &'a Target) -> Result<Gate<'a>> {
        let word = target.pinned::<u64>(1)?;
        let address = word.write()?.as_mut_ptr().expose_provenance() as u64;
        target.keep(word);
        Ok(Gate { target, address })
    }

    /// Launches a task that copies `x` to `y` once the gate is open.
    pub fn pass(&self, x: &Buffer<u64>, y: &Buffer<u64>) -> Result<Task<()>> {
        self.pass_on(self.target, x, y)
    }

    /// The same on another runtime, which ends before the target does.
    pub fn pass_on(&self, rt: &Runtime, x: &Buffer<u64>, y: &Buffer<u64>) -> Result<Task<()>> {
        // SAFETY: The target keeps the word until its tasks have ended.
        unsafe { pass_gate::task(self.address, x, y) }.on(self.target.place).launch(rt)
    }

    /// Launches a task that opens the gate.
    pub fn open_from_a_task(&self) -> Result<Task<()>> {
        // SAFETY: As above.
        unsafe { open_gate::task(self.address) }.on(self.target.place).launch(self.target)
    }
}

impl Drop for Gate<'_> {
    fn drop(&mut self) {
        // SAFETY: As above.
        unsafe { open_gate(self.address) }
    }
}
