use atmi::{Group, Item, MatrixMut, MatrixRef, VolumeRef};

#[atmi::kernel(cpu)]
fn racing(_item: Item, _y: MatrixMut<f32>) {}

#[atmi::kernel(cpu)]
fn racing_groups(_group: &mut Group, _y: MatrixMut<f32>) {}

#[atmi::kernel(cpu)]
fn whole_and_each(#[each] _y: MatrixMut<f32>) {}

#[atmi::kernel(cpu)]
fn not_a_part(#[matrix] _y: &mut [f32]) {}

#[atmi::kernel(cpu)]
fn rows_of_columns(#[each(row)] #[column_major] _y: &mut [f32]) {}

#[atmi::kernel(cpu)]
fn two_orders(#[row_major] #[column_major] _a: MatrixRef<f32>) {}

#[atmi::kernel(cpu)]
fn measures(
    _a: MatrixRef<f32>,
    _v: VolumeRef<f32>,
    _x: &[f32],
    #[stride(_a)] _no_order: u32,
    #[extent(_a, 2)] _no_axis: u32,
    #[rows(_v)] _no_matrix: u32,
    #[rows(_x)] _flat: u32,
) {
}

#[atmi::kernel(gpu = "saxpy")]
fn no_layout(a: f32, x: MatrixRef<f32>, #[row_major] y: MatrixMut<f32>, #[rows(y)] n: u32);

#[atmi::kernel(gpu = "saxpy")]
fn too_wide(a: f32, x: &[f32], #[row_major] y: MatrixMut<f32>, #[stride(y)] n: u64);

#[atmi::kernel(cpu)]
fn kept(_a: MatrixRef<'static, f32>) {}

fn main() {}
