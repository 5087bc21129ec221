//! Steps that wait for tasks.

use super::{Launcher, Note};
use crate::kernels::{absorb, step};
use crate::model::Fate;
use crate::op::{Effect, Op, Region};
use atmi::{ErrorKind, Place, Result};
use pollster::block_on;

impl Launcher<'_> {
    pub fn wait(&mut self) {
        let (Some((task, index)), Some((other, second))) = (self.recent_task(), self.recent_task())
        else {
            return;
        };
        let outcome = match self.random.u8(..7) {
            0 => block_on(task),
            3 => match self.rt.any_of(&[&task, &other]).unwrap().wait() {
                Ok(winner) => return self.note_wait("any_of", &[[index, second][winner]], Ok(())),
                Err(_) => Err(task.wait().expect_err("`any_of` fails only if all do")),
            },
            4 => {
                let (promise, stand_in) = self.rt.promise().unwrap();
                promise.follow(self.rt.all_of(&[&task]).unwrap()).unwrap();
                stand_in.wait()
            }
            1 => task.on_done(|outcome| outcome).and_then(|callback| callback.wait()).unwrap(),
            2 => {
                let both = self.rt.all_of(&[&task, &other]).unwrap().wait();
                return self.note_wait("all_of", &[index, second], both);
            }
            _ => task.wait(),
        };
        self.note_wait("wait", &[index], outcome);
    }

    /// Whether a failure is still unseen depends on the other threads.
    pub fn wait_all(&mut self) {
        self.program.note_unseen(self.rt.wait_all());
        let pending = self.recent.iter().find(|(task, _)| !task.is_done());
        assert!(pending.is_none(), "`wait_all` has left {pending:?}");
    }

    pub fn group(&mut self) {
        let is_ordered = self.one_in(2);
        self.default_place = self.place();
        let group = match is_ordered {
            true => self.rt.ordered_group(self.default_place),
            false => self.rt.task_group(self.default_place),
        };
        let (mut members, mut barrier) = (Vec::new(), None);
        for _ in 0..self.random.u8(1..7) {
            let previous = if is_ordered { members.last().copied() } else { barrier };
            let member = if self.one_in(6) {
                let (task, follows) = (group.barrier().unwrap(), self.turns(&members));
                barrier = Some(self.note_task("barrier", task.event(), Vec::new(), follows));
                barrier
            } else {
                self.launch_on(&group)
            };
            if let Some(member) = member {
                let follows = self.turns(previous.as_slice());
                self.notes[member].entry.follows.extend(follows);
                members.push(member);
            }
            if self.harms(12) {
                group.cancel();
                for &member in &members {
                    self.notes[member].entry.doom |= Fate::may(ErrorKind::Cancelled);
                }
            }
        }
        self.default_place = Place::Any;
        let outcome = match self.random.u8(..5) {
            0 => group.wait(),
            1 => block_on(group.wait_async()),
            2 => group.marker().unwrap().wait(),
            _ => return,
        };
        self.note_wait("group", &members, outcome);
    }

    /// Lends a vector to two tasks, which must have left their results in it by the end.
    pub fn scope(&mut self) {
        let (len, tag) = (self.len(), self.random.u64(..));
        let (x, places) = (self.slice(len), [self.place(), self.place()]);
        let mut values = Vec::from_iter((0..len).map(|_| self.random.u64(..)));
        let region = Region::flat(self.program.add_buffer(values.clone()), 0, len);

        let outcome: Result<()> = self.rt.scope(|scope| {
            let (y, output) = (scope.borrow_mut(&mut values), Some(region));
            let tasks = [
                (Effect::Absorb, absorb::task(x.flat(), x.flat(), &y).on(places[0]).launch(scope)),
                (Effect::Step, step::task(tag, &y).on(places[1]).launch(scope)),
            ];
            for ((effect, task), place) in tasks.into_iter().zip(places) {
                let Some(task) = self.launched(place, task) else { continue };
                let inputs = if effect == Effect::Absorb { vec![x.region; 2] } else { Vec::new() };
                let op = Op { effect, tag, place, inputs, output };
                self.note_task("scoped", task.event(), vec![op], Vec::new());
            }
            Ok(())
        });
        let entry = self.program.reading("scope", region, outcome.map(|()| values));
        self.notes.push(Note { entry, handle: None });
    }
}
