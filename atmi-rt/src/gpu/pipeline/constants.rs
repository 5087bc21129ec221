//! The symbols of `#[constant]` parameters, which all kernels of a loaded image share.
//!
//! Launches with the value that a symbol has run side by side. Another value is uploaded by a step
//! of its own, behind all of them. That step runs whatever becomes of the task that asked for it.

use super::copies::Leg;
use super::step::{Action, Owner, Work};
use super::{Mark, Pipeline};
use crate::error::Result;
use atmi_device::{Address, Rows};
use rustc_hash::FxHashMap;

/// Nanoseconds.
const UPLOAD_COST: u64 = 2_000;

struct Symbol {
    value: Vec<u8>,
    upload: Mark,
    /// The launches that were given this value.
    readers: Vec<Mark>,
}

/// By address. Embedded images stay loaded for as long as the pipeline lives.
#[derive(Default)]
pub struct Constants(FxHashMap<Address, Symbol>);

impl Pipeline<'_> {
    /// The step after which the symbol at `to` holds `value`, until the next call for it.
    pub fn set_constant(&mut self, to: Address, value: Vec<u8>) -> Result<Mark> {
        let symbol = self.constants.0.get(&to);
        if let Some(symbol) = symbol.filter(|symbol| symbol.value == value) {
            return Ok(symbol.upload);
        }
        let earlier = symbol.map_or(Vec::new(), |it| [&[it.upload], &it.readers[..]].concat());
        let piece = self.piece(value.len())?;
        let upload = (Rows::one(to, piece.address(), value.len()), Leg::Up);
        let mut work = Work::new(Action::Copies(vec![upload]), Owner::Nobody, UPLOAD_COST);
        // SAFETY: the piece was free.
        unsafe { work.piece.insert(piece).bytes() }.copy_from_slice(&value);
        let upload = self.plan(work, &earlier);
        self.constants.0.insert(to, Symbol { value, upload, readers: Vec::new() });
        Ok(upload)
    }

    /// Keeps the symbol at `address` as it is until that step has ended.
    pub fn note_reader(&mut self, address: Address, reader: Mark) {
        let Some(Symbol { readers, .. }) = self.constants.0.get_mut(&address) else { return };
        if readers.len() == readers.capacity() {
            readers.retain(|&(queue, position)| position > self.lanes[queue].retired);
            readers.reserve(readers.len());
        }
        readers.push(reader);
    }
}
