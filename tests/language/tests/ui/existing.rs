#[atmi::kernel(gpu = "one")]
fn other_size(#[constant("weights")] weights: [f32; 2], which: &mut u32);

#[atmi::kernel(gpu = "one")]
fn other_name(#[constant("weight")] weights: [f32; 3], which: &mut u32);

#[atmi::kernel(gpu = "one")]
fn twice(#[constant("weights")] a: [f32; 3], #[constant("weights")] b: [f32; 3]);

#[atmi::kernel(gpu = "one")]
fn unquoted(#[constant(weights)] weights: [f32; 3]);

#[atmi::kernel(gpu = "one")]
fn borrowed(#[constant("weights")] weights: &[f32]);

#[atmi::kernel(cpu)]
fn no_foreign_code(#[constant("weights")] _: f32) {}

#[atmi::kernel(gpu = "clear<{}>")]
fn unlisted<T>(y: &mut T);

#[atmi::kernel(gpu = "clear<{}>")]
fn not_generic(y: &mut f32);

#[atmi::kernel(gpu = "clear<float>", instances(<f32> = "float"))]
fn nothing_to_fill<T>(y: &mut T);

#[atmi::kernel(gpu = "clear<{}>", instances(<f32>, <u32> = "float"))]
fn mismatched<T>(value: T, y: &mut T);

#[atmi::kernel(gpu = "clear<{}>", instances(<f32>, <f64>))]
fn not_instantiated<T>(value: T, y: &mut T);

fn main() {}
