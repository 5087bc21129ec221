//! What the runtime names of `atmi-object`, for a program with no GPU back end. Such a program
//! reads no image, so none of these types has a value.
#![expect(missing_docs, reason = "`atmi-object` documents them")]

use std::{convert::Infallible, fmt};

pub fn read(_: &[u8]) -> Result<Vec<Image<'_>>, &'static str> {
    Err("atmi was built with no GPU back end; turn on its feature `cuda` or `hsa`")
}

pub struct Image<'a> {
    pub bytes: std::borrow::Cow<'a, [u8]>,
    pub kernels: Vec<Kernel>,
    never: Infallible,
}

impl Image<'_> {
    pub fn into_owned(self) -> Image<'static> {
        match self.never {}
    }

    pub fn kernel(&self, _: &str) -> Result<&Kernel, Infallible> {
        match self.never {}
    }

    pub fn variables(&self) -> Vec<Variable> {
        match self.never {}
    }
}

pub struct Kernel {
    pub name: String,
    pub symbol: String,
    pub arguments: Vec<Argument>,
    pub required_group: Option<[usize; 3]>,
    never: Infallible,
}

pub struct Argument {
    pub offset: usize,
    pub offset_varies: bool,
    pub size: usize,
    pub kind: ArgumentKind,
}

#[derive(Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum ArgumentKind {
    Pointer,
    Unknown,
}

pub struct Variable {
    pub name: String,
    pub symbol: String,
}

impl fmt::Display for Image<'_> {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.never {}
    }
}

impl fmt::Display for Kernel {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.never {}
    }
}
