//! How the ranks on one machine share out its cores and GPUs.
//!
//! Ranks that may use the same cores split them, and so do ranks that see the same GPUs. What a
//! launcher has given to one rank alone stays with it.

use atmi::ranks::{Share, Survey};
use bytemuck::{Pod, Zeroable};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives};
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::ops::Range;

/// Hashes of what a rank may use.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Claim {
    cores: u64,
    gpus: u64,
}

impl Claim {
    pub fn of(survey: &Survey) -> Claim {
        // The parts of one divided GPU have the same address.
        let visible = ["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES"].map(std::env::var_os);
        let addresses = Vec::from_iter(survey.machine.gpus.iter().map(|gpu| gpu.pci_address));
        let cores = FxBuildHasher.hash_one(&survey.machine.cores);
        Claim { cores, gpus: FxBuildHasher.hash_one((visible, addresses)) }
    }
}

pub fn exchange(machine: &SimpleCommunicator, own: &Claim) -> Vec<Claim> {
    let mut all = vec![Claim::zeroed(); machine.size() as usize];
    machine.all_gather_into(bytemuck::bytes_of(own), bytemuck::cast_slice_mut::<_, u8>(&mut all));
    all
}

/// The share of rank `me` of the machine's, and its share of the memory in bytes.
pub fn divide(claims: &[Claim], me: usize, survey: &Survey) -> (Share, u64) {
    let machine = &survey.machine;
    let among = |key: fn(&Claim) -> u64| {
        let rivals =
            |claims: &[Claim]| claims.iter().filter(|it| key(it) == key(&claims[me])).count();
        let earlier = claims[..me].iter().filter(|it| key(it) == key(&claims[me])).count();
        (earlier, rivals(claims))
    };
    let (on_cores, on_gpus) = (among(|claim| claim.cores), among(|claim| claim.gpus));
    let (cores, ranks_on_core) = part(machine.cores.len(), on_cores);
    let (gpus, ranks_on_gpu) = part(machine.gpus.len(), on_gpus);
    // A quota is taken to be that of a container around all these ranks.
    let quota = machine.cpu_limit.map_or(usize::MAX, |limit| limit as usize / on_cores.1);
    let share = Share {
        threads: cores.len().min(quota),
        cores: if ranks_on_core == 1 { machine.cores[cores].to_vec() } else { Vec::new() },
        gpus,
        ranks_on_gpu,
    };
    let memory = machine.memory.into_iter().chain(machine.memory_limit).min();
    (share, memory.unwrap_or(4 << 30) / claims.len() as u64)
}

/// The things of taker `index`, and how many takers have those.
fn part(things: usize, (index, takers): (usize, usize)) -> (Range<usize>, usize) {
    let first = |taker: usize| taker * things / takers;
    if things >= takers || things == 0 {
        return (first(index)..first(index + 1), 1);
    }
    (first(index)..first(index) + 1, (0..takers).filter(|&it| first(it) == first(index)).count())
}

#[cfg(test)]
mod tests {
    use super::part;

    #[test]
    fn things_are_split_evenly_and_shared_only_when_they_are_too_few() {
        let all = |things, takers| Vec::from_iter((0..takers).map(|at| part(things, (at, takers))));
        assert_eq!(all(16, 4), [(0..4, 1), (4..8, 1), (8..12, 1), (12..16, 1)]);
        assert_eq!(all(4, 3), [(0..1, 1), (1..2, 1), (2..4, 1)]);
        assert_eq!(all(2, 3), [(0..1, 2), (0..1, 2), (1..2, 1)]);
        assert_eq!(all(0, 2), [(0..0, 1), (0..0, 1)]);
    }
}
