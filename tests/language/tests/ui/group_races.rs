use atmi::{Each, Global, Group, Local};

#[atmi::kernel(cpu)]
fn items_write_a_variable(group: &mut Group, #[each] x: Each<&u32>) {
    let mut sum = 0;
    group.each(|item| sum += x[item]);
}

#[atmi::kernel(cpu)]
fn items_write_the_groups_slice(group: &mut Group, #[each(group)] y: &mut [u32]) {
    group.each(|item| y[0] = item.index() as u32);
}

#[atmi::kernel(cpu)]
fn items_write_the_groups_contribution(group: &mut Group, #[reduce(add)] sum: &mut u32) {
    group.each(|_| *sum += 1);
}

#[atmi::kernel(cpu)]
fn write_while_reading_plainly(group: &mut Group, mut tile: Local<[u32; 4]>) {
    let plain = tile.read_only();
    group.each(|item| tile[item][0].set(plain[item][1]));
}

#[atmi::kernel(cpu)]
fn an_index_is_no_item(group: &mut Group, #[each] y: Each<&mut u32>) {
    group.each_index(4, |phase, _| y[phase].set(1));
}

#[atmi::kernel(cpu)]
fn a_view_outlives_the_body(_: &mut Group, _: Global<'static, u32>) {}

type Scatter<T> = atmi::Scatter<'static, T>;

#[atmi::kernel(cpu)]
fn an_alias_hides_that(_: Scatter<u32>) {}

#[atmi::kernel(cpu)]
fn a_thread_of_the_body_scatters(counts: atmi::Scatter<u32>) {
    fn share(_: impl Send) {}
    share(&counts[0]);
}

fn main() {}
