//! The kernels. Their GPU side is `kernels/conformance.cu`.

use atmi::{Item, Pod, Zeroable};
use std::{
    ptr,
    sync::{
        Condvar, Mutex,
        atomic::{AtomicU64, Ordering},
    },
};

/// A hash in which the order of the values shows.
pub fn mix(hash: u64, value: u64) -> u64 {
    (hash ^ hash >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9).wrapping_add(value).wrapping_add(1)
}

#[atmi::kernel(cpu, gpu = "saxpy")]
pub fn saxpy(a: f32, #[each] x: &f32, #[each] y: &mut f32, #[len(y)] _n: u32) {
    *y += a * x;
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Record {
    pub count: u32,
    pub scale: f32,
    pub key: u64,
    pub tail: [u8; 8],
}

/// Its arguments need padding between them.
#[atmi::kernel(cpu, gpu = "echo", grid = 1, requires = out.len() == 7)]
pub fn echo(byte: u8, wide: f64, half: u16, record: Record, negative: i32, #[out] out: &mut [u64]) {
    out.copy_from_slice(&[
        byte.into(),
        wide as u64,
        half.into(),
        (record.count as f32 * record.scale) as u64,
        record.key,
        record.tail[7].into(),
        negative as u64,
    ]);
}

#[atmi::kernel(cpu, gpu = "number")]
pub fn number(
    item: Item,
    first: u64,
    #[each]
    #[out]
    y: &mut u64,
    #[len(y)] _n: u32,
) {
    *y = first + item.index() as u64;
}

#[atmi::kernel(cpu, gpu = "step")]
pub fn step(tag: u64, #[each] y: &mut u64, #[len(y)] _n: u32) {
    *y = mix(*y, tag);
}

#[atmi::kernel(cpu, gpu = "step_five")]
pub fn step_five(tag: u64, a: &mut u64, b: &mut u64, c: &mut u64, d: &mut u64, e: &mut u64) {
    [a, b, c, d, e].into_iter().for_each(|y| *y = mix(*y, tag));
}

#[atmi::kernel(cpu, gpu = "derive")]
pub fn derived(
    tag: u64,
    #[each] x: &u64,
    #[each]
    #[out]
    y: &mut u64,
    #[len(y)] _n: u32,
) {
    *y = mix(*x, tag);
}

#[atmi::kernel(cpu, gpu = "absorb")]
pub fn absorb(#[each] a: &u64, #[each] b: &u64, #[each] y: &mut u64, #[len(y)] _n: u32) {
    *y = mix(mix(*y, *a), *b);
}

#[atmi::kernel(cpu, gpu = "add_bytes")]
pub fn add_bytes(amount: u8, #[each] y: &mut u8, #[len(y)] _n: u32) {
    *y = y.wrapping_add(amount);
}

#[atmi::kernel(cpu, gpu = "reverse_chunks")]
pub fn reverse_chunks(_chunk: u32, #[each(chunk = _chunk)] y: &mut [u64], #[len(y)] _n: u32) {
    y.reverse();
}

#[atmi::kernel(cpu, gpu = "transpose", grid = [width, height], requires = x.len() == y.len())]
pub fn transpose(
    item: Item,
    width: u32,
    height: u32,
    x: &[u64],
    #[each(row)]
    #[out]
    y: &mut [u64],
    #[len(y)] _n: u32,
) {
    let row = item.global_id()[1];
    for column in 0..width as usize {
        y[column] = x[column * height as usize + row];
    }
}

#[atmi::kernel(cpu, gpu = "total", grid = 128, group = 128, local_bytes = 128 * 8)]
pub fn total(x: &[u64], #[len(x)] _n: u32, #[out] sum: &mut u64) {
    *sum = x.iter().fold(0, |sum, x| sum.wrapping_add(*x));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Ids {
    pub global: [u32; 3],
    pub local: [u32; 3],
    pub group: [u32; 3],
    pub group_size: [u32; 3],
    pub group_count: [u32; 3],
}

#[atmi::kernel(cpu, gpu = "identify")]
pub fn identify(
    item: Item,
    _size: [u32; 3],
    #[offset(x)] _dx: u32,
    #[offset(y)] _dy: u32,
    #[offset(z)] _dz: u32,
    #[each] out: &mut Ids,
    #[len(out)] _n: u32,
) {
    let all =
        [item.global_id(), item.local_id(), item.group_id(), item.group_size(), item.group_count()];
    let [global, local, group, group_size, group_count] = all.map(|ids| ids.map(|id| id as u32));
    *out = Ids { global, local, group, group_size, group_count };
}

/// Gives a number that it has not given before, unless its image has been loaded twice.
#[atmi::kernel(cpu, gpu = "take_ticket", grid = 1)]
pub fn take_ticket(#[out] ticket: &mut u64) {
    static TICKETS: AtomicU64 = AtomicU64::new(0);
    *ticket = TICKETS.fetch_add(1, Ordering::Relaxed);
}

/// Lets a body sleep where a GPU spins.
static GATE_OPENED: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());

/// Waits until the word at `gate` is not zero, then copies `x`.
///
/// # Safety
///
/// `gate` is the address of a pinned word that nothing else uses.
#[atmi::kernel(cpu, gpu = "pass_gate", grid = 1)]
pub unsafe fn pass_gate(gate: u64, x: &u64, #[out] y: &mut u64) {
    // SAFETY: The caller's promise.
    let word = unsafe { AtomicU64::from_ptr(ptr::with_exposed_provenance_mut(gate as usize)) };
    let (lock, opened) = &GATE_OPENED;
    drop(opened.wait_while(lock.lock().unwrap(), |()| word.load(Ordering::Acquire) == 0));
    // SAFETY: It is a reference. The read must not be moved before the wait.
    *y = unsafe { ptr::read_volatile(x) };
}

/// # Safety
///
/// As for [`pass_gate()`].
#[atmi::kernel(cpu, gpu = "open_gate", grid = 1)]
pub unsafe fn open_gate(gate: u64) {
    // SAFETY: The caller's promise.
    let word = unsafe { AtomicU64::from_ptr(ptr::with_exposed_provenance_mut(gate as usize)) };
    let _lock = GATE_OPENED.0.lock().unwrap();
    word.store(1, Ordering::Release);
    GATE_OPENED.1.notify_all();
}

/// Faults on a GPU.
#[atmi::kernel(cpu, gpu = "crash", grid = 1)]
pub fn crash(_y: &mut u64) {
    panic!("as it was told to");
}

#[atmi::kernel(gpu = "from_the_future", grid = 1)]
pub fn from_the_future();
