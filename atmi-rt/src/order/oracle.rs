//! Checks the edges of up to 128 tasks against a plain test of which of them conflict.

use crate::sched::Id;

pub struct Oracle {
    /// A task is done once more than this many later ones have been launched.
    lag: Id,
    /// For each task so far, a bit for each that it follows.
    ancestors: Vec<u128>,
}

impl Oracle {
    pub fn new(lag: Id) -> Self {
        Oracle { lag, ancestors: Vec::new() }
    }

    /// The next task's id, and which tasks are done by then.
    pub fn next(&self) -> (Id, impl Fn(Id) -> bool + Copy + use<>) {
        let (id, lag) = (self.ancestors.len() as Id + 1, self.lag);
        (id, move |earlier| earlier + lag < id)
    }

    /// The next task has edges only to rivals, and follows each that is not done.
    pub fn check(&mut self, edges: &[Id], conflict: impl Fn(usize, usize) -> bool) {
        let task = self.ancestors.len();
        assert!(edges.iter().all(|&edge| conflict(edge as usize - 1, task)));
        let followed = self.reach(edges.iter().copied(), |earlier| conflict(earlier, task));
        self.ancestors.push(followed);
    }

    /// Whatever follows these follows every task that is not done.
    pub fn check_last(&self, users: impl Iterator<Item = Id>) {
        self.reach(users, |_| true);
    }

    /// The tasks that `edges` lead to, which must include each wanted one that is not done.
    fn reach(&self, edges: impl Iterator<Item = Id>, is_wanted: impl Fn(usize) -> bool) -> u128 {
        let tasks = edges.map(|edge| edge as usize - 1);
        let reached = tasks.fold(0, |all, task| all | 1 << task | self.ancestors[task]);
        let (_, is_done) = self.next();
        for task in (0..self.ancestors.len()).filter(|&it| is_wanted(it) && !is_done(it as Id + 1))
        {
            assert!(reached >> task & 1 == 1, "task {task} is not followed");
        }
        reached
    }
}
