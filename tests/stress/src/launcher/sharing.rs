//! Lending device memory to another library.

use super::{Launcher, Note};
use crate::driver::Stream;
use crate::model::Entry;
use crate::op::{Effect, Op};
use atmi::Place;

impl Launcher<'_> {
    /// An export stays in place, so on a small GPU it may leave a task no room.
    pub fn can_export(&self) -> bool {
        let setup = &self.program.setup;
        setup.devices.are_cuda() && (setup.is_roomy || self.program.harm.starves)
    }

    /// The stream's work is still queued when the export ends, and when more tasks are launched.
    pub fn export(&mut self) {
        let (len, place, stream) = (self.len(), Place::Gpu(0), Stream::take());
        let (part, tag) = (self.slice(len), self.one_in(2).then(|| self.random.u64(..)));
        let (turn, lent, _turn) = self.in_turn(&part, || stream.borrow(part.flat(), tag));
        let op = match tag.filter(|_| lent.is_ok()) {
            Some(tag) => Op { place, ..Op::on_cpu(Effect::Restamp, tag, part.region) },
            None => Op::read(part.region, place),
        };
        let outcome = lent.map(|export| {
            self.launch_while_held(part);
            drop(export);
            self.launch_some();
            stream.fetched(len)
        });
        let (ops, outcome) = (vec![op], Some(outcome));
        let entry = Entry { turn, call: "export", ops, outcome, ..Entry::default() };
        self.notes.push(Note { entry, handle: None });
    }
}
