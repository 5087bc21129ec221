use atmi::cuda::{DeviceSliceMut, Queue};

fn scale(_: &mut Queue, _: f32, _: DeviceSliceMut<f32>) {}

#[atmi::kernel(cuda = scale)]
fn other_types(a: f64, y: &[f32]);

#[atmi::kernel(cuda = scale)]
fn too_few(a: f32);

fn counted(_: &mut Queue, _: String) -> u32 {
    0
}

fn yes(_: &atmi::DeviceInfo) -> bool {
    true
}

#[atmi::kernel(cuda(call = counted, when = yes))]
fn other_results(text: String);

unsafe fn risky(_: &mut Queue) {}

#[atmi::kernel(cuda = risky)]
fn safe();

fn keeps(_: &mut Queue, _: DeviceSliceMut<'static, f32>) {}

#[atmi::kernel(cuda = keeps)]
fn lent(y: &mut [f32]);

#[atmi::kernel(cuda = "scale")]
fn quoted();

#[atmi::kernel(cuda(name = "scale"))]
fn no_function();

#[atmi::kernel(cuda = a::scale, cuda = b::scale)]
fn same_name();

#[atmi::kernel(cuda = scale)]
fn scratch(#[scratch] s: &mut [u8]);

fn main() {}
