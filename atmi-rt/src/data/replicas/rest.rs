//! Letting the CPU write a buffer that has come home without saying so.

use super::validity::{Arrival, Validity};
use super::{Memory, State, is_done};
use crate::engine::Engine;

impl State {
    /// Makes the host the only holder, if it has every byte and nothing is moving. The copies keep
    /// their memory. No unfinished task may use the buffer on a GPU.
    pub fn rest(&mut self, engine: &Engine) -> bool {
        let Some(host) = self.host else { return false };
        let keys = self.validity.visit(&host.area, is_done(engine));
        let is_home = |&key| self.validity.cells[key].host.as_ref().is_some_and(Arrival::is_here);
        let may_rest = keys.iter().all(is_home)
            && self.copies.iter().flat_map(|copies| copies.all.iter()).all(|(.., copy)| {
                matches!(copy.memory, Memory::Pooled(_)) && copy.moving().next().is_none()
            });
        if may_rest {
            self.validity = Validity::new(false);
        }
        may_rest
    }
}
