//! Two imaginary runs of the tasks so far: one with all of them on the CPU, and one with all on the
//! GPUs. What a task adds to a run is its cost on that side: all of its time in a chain, and only
//! its share of the machine among many that are independent.

use crate::sched::Id;

/// A predecessor further back than this is taken to have ended.
const REMEMBERED: usize = 4096;

/// A task on one side.
#[derive(Clone, Copy)]
pub struct Cost {
    /// From its start to its end.
    pub time: u64,
    /// For how long it would keep all of that side busy.
    pub busy: u64,
}

#[derive(Default)]
pub struct Worlds {
    /// When all tasks have ended.
    end: [u64; 2],
    /// When there is room for the next.
    free: [u64; 2],
    ends: Vec<(Id, [u64; 2])>,
}

impl Worlds {
    /// Notes that the program has waited for all tasks so far.
    pub fn drain(&mut self) {
        self.free = self.end;
    }

    /// Gives how much longer each run gets with this task.
    pub fn add(&mut self, id: Id, edges: &[Id], costs: [Cost; 2]) -> [u64; 2] {
        self.ends.resize(REMEMBERED, (0, [0; 2]));
        let mut start = self.free;
        for &earlier in edges {
            if let (known, [cpu, gpu]) = self.ends[earlier as usize % REMEMBERED]
                && known == earlier
            {
                start = [start[0].max(cpu), start[1].max(gpu)];
            }
        }
        let ends = [0, 1].map(|side| start[side].saturating_add(costs[side].time));
        self.ends[id as usize % REMEMBERED] = (id, ends);
        [0, 1].map(|side| {
            let (Cost { time, busy }, before) = (costs[side], self.end[side]);
            // The room that a long chain has left unused is not there for later tasks.
            let oldest = before.saturating_sub(time.saturating_mul(64));
            self.free[side] = self.free[side].max(oldest).saturating_add(busy);
            self.end[side] = before.max(ends[side]).max(self.free[side]);
            self.end[side] - before
        })
    }
}
