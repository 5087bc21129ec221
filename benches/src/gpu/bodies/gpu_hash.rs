//! The hash of the workloads on a GPU.

/// Adds `value` to a hash, in a way that depends on the order.
pub fn mix(hash: u64, value: u64) -> u64 {
    let hash = (hash ^ (hash >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9).wrapping_add(value);
    (hash ^ (hash >> 32)).wrapping_mul(0x94d0_49bb_1331_11eb).wrapping_add(1)
}
