#[repr(C)]
struct Reference(&'static f32);
#[repr(C)]
struct Vector(Vec<f32>);
#[repr(C)]
struct Flag(bool, [u8; 3]);
struct RustLayout(u16, u16);

#[atmi::kernel(gpu = "mixed")]
fn flag(_: u8, _: f64, _: Flag, _: u64, _: &i32, _: &mut [f64]);

#[atmi::kernel(gpu = "mixed")]
fn layout(_: u8, _: f64, _: RustLayout, _: u64, _: &i32, _: &mut [f64]);

#[atmi::kernel(gpu = "mixed")]
fn reference(_: u8, _: f64, _: [u16; 2], _: Reference, _: &i32, _: &mut [f64]);

#[atmi::kernel(gpu = "mixed")]
fn element(_: u8, _: f64, _: [u16; 2], _: u64, _: &Vector, _: &mut [f64]);

#[atmi::kernel(gpu = "mixed")]
fn vector(_: u8, _: f64, _: [u16; 2], _: Vector, _: &i32, _: &mut [f64]);

fn main() {}
