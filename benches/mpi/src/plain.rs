//! The stencil in plain MPI, as one would write it by hand: one thread on each rank, which swaps
//! its edge cells with its neighbours while it works on the others.

use crate::cpu::{fold, graph::Graph, work};
use crate::report::Run;
use atmi_mpi::mpi::request::scope;
use atmi_mpi::mpi::topology::SimpleCommunicator;
use atmi_mpi::mpi::traits::*;
use std::time::Instant;

/// As large as the cells of the task graph.
type Cell = [u64; 8];

const LEFTWARDS: i32 = 0;
const RIGHTWARDS: i32 = 1;

/// Runs the steps of a stencil of `width` cells, which the ranks divide evenly, two or more each.
pub fn run(world: &SimpleCommunicator, graph: &Graph, width: usize, grain: u32) -> Run {
    let (rank, ranks) = (world.rank(), world.size());
    let own = width / ranks as usize;
    let first = own * rank as usize;
    let [left, right] = [ranks - 1, 1].map(|by| world.process_at_rank((rank + by) % ranks));
    let initial = Vec::from_iter(graph.initial().map(|value| [value, 0, 0, 0, 0, 0, 0, 0]));
    let [mut now, mut next] = [0, width].map(|copy| initial[copy + first..][..own].to_vec());
    let steps = graph.steps.len() / width;

    world.barrier();
    let start = Instant::now();
    for step in 0..steps {
        let mut update = |x: usize, inputs: [&Cell; 3]| {
            let task = (step * width + first + x) as u64;
            next[x][0] = work(inputs.map(|cell| cell[0]).into_iter().fold(task, fold), grain);
        };
        let (mut before, mut after) = (Cell::default(), Cell::default());
        scope(|scope| {
            let from_left = left.immediate_receive_into_with_tag(scope, &mut before, RIGHTWARDS);
            let from_right = right.immediate_receive_into_with_tag(scope, &mut after, LEFTWARDS);
            let to_left = left.immediate_send_with_tag(scope, &now[0], LEFTWARDS);
            let to_right = right.immediate_send_with_tag(scope, &now[own - 1], RIGHTWARDS);
            (1..own - 1).for_each(|x| update(x, [&now[x - 1], &now[x], &now[x + 1]]));
            for request in [from_left, from_right, to_left, to_right] {
                request.wait_without_status();
            }
        });
        update(0, [&before, &now[0], &now[1]]);
        update(own - 1, [&now[own - 2], &now[own - 1], &after]);
        std::mem::swap(&mut now, &mut next);
    }
    world.barrier();
    let time = start.elapsed();

    let gather = |cells: &[Cell]| {
        let mut all = vec![0; width];
        world.all_gather_into(&Vec::from_iter(cells.iter().map(|cell| cell[0]))[..], &mut all[..]);
        all
    };
    let copies = if steps.is_multiple_of(2) { [now, next] } else { [next, now] };
    Run { time, checksum: copies.iter().flat_map(|copy| gather(copy)).fold(0, fold) }
}
