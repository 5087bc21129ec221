//! The hooks around each task that takes a scratch buffer.

use crate::cuda::call::calling;
use crate::error::{Error, Result};
use std::panic::{AssertUnwindSafe, catch_unwind};

type Hook = Box<dyn Fn(&mut [u8]) + Send + Sync>;

pub struct Scratch {
    pub bytes: usize,
    pub prepare: Hook,
    pub drain: Hook,
}

impl Scratch {
    /// As large, with hooks that do nothing.
    pub fn inert(&self) -> Scratch {
        Scratch { bytes: self.bytes, prepare: Box::new(|_| ()), drain: Box::new(|_| ()) }
    }

    /// `buffer` is zeroed.
    pub fn prepare(&self, buffer: &mut [u8]) -> Result<()> {
        call(&self.prepare, buffer)
    }

    pub fn drain(&self, buffer: &mut [u8]) -> Result<()> {
        call(&self.drain, buffer)
    }
}

fn call(hook: &Hook, buffer: &mut [u8]) -> Result<()> {
    catch_unwind(AssertUnwindSafe(|| calling(|| hook(buffer))))
        .map_err(|panic| Error::panicked("a scratch hook", panic))
}
