//! The hashes that the workloads' data and checksums are made of.

/// Scrambles the bits of `x`.
pub fn mix(x: u64) -> u64 {
    (x ^ (x >> 29)).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

/// Adds `value` to a hash, in a way that depends on the order.
pub fn fold(hash: u64, value: u64) -> u64 {
    mix(hash.wrapping_add(value))
}

/// Number `index` of the sequence that `seed` chooses.
pub fn random(seed: u64, index: u64) -> u64 {
    mix(mix(fold(mix(seed), index + 1)))
}
