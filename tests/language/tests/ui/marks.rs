#[atmi::kernel(cpu)]
fn unknown_each(#[each(pillar)] _: &[u8]) {}

#[atmi::kernel(cpu)]
fn each_twice(#[each] #[each] _: &u8) {}

#[atmi::kernel(cpu)]
fn each_value(#[each] _: u8) {}

#[atmi::kernel(cpu)]
fn each_slice(#[each] _: &[u8]) {}

#[atmi::kernel(cpu)]
fn row_element(#[each(row)] _: &u8) {}

#[atmi::kernel(cpu)]
fn row_and_element(#[each(row)] _: &[u8], #[each] _: &mut u8) {}

#[atmi::kernel(cpu)]
fn empty_chunk(#[each(chunk = 0)] _: &[u8]) {}

#[atmi::kernel(cpu)]
fn out_shared(#[out] _: &[u8]) {}

#[atmi::kernel(cpu)]
fn out_argument(#[out(all)] _: &mut [u8]) {}

#[atmi::kernel(cpu)]
fn combined(#[each] #[future] _: &u8) {}

#[atmi::kernel(cpu)]
fn len_of_nothing(#[len] _: u32) {}

#[atmi::kernel(cpu)]
fn len_of_value(_a: u8, #[len(_a)] _: u32) {}

#[atmi::kernel(cpu)]
fn unknown_axis(#[offset(w)] _: u32) {}

#[atmi::kernel(cpu)]
fn offset_twice(#[offset(x)] _a: u32, #[offset(x)] _b: u32) {}

#[atmi::kernel(cpu)]
fn scratch_shared(#[scratch] _: &[u8]) {}

#[atmi::kernel(cpu)]
fn scratch_twice(#[scratch] _a: &mut [u8], #[scratch] _b: &mut [u8]) {}

fn main() {}
