#[derive(atmi::Args)]
struct Unnamed<'a>(&'a [f32]);

#[derive(atmi::Args)]
struct NoBuffer {
    a: f32,
}

#[derive(atmi::Args)]
struct TwoLifetimes<'a, 'b> {
    x: &'a [f32],
    y: &'b [f32],
}

#[derive(atmi::Args)]
struct WithItem<'a> {
    x: &'a [f32],
    item: atmi::Item,
}

#[derive(atmi::Args)]
struct UnknownLength<'a> {
    x: &'a [f32],
    #[len(y)]
    n: u32,
}

#[derive(atmi::Args)]
struct Chunked<'a> {
    size: usize,
    #[each(chunk = size)]
    x: &'a [f32],
}

#[derive(atmi::Args)]
struct Owning<'a> {
    x: &'a [f32],
    name: String,
}

#[derive(atmi::Args)]
struct Pair<'a> {
    x: &'a [f32],
    y: &'a mut [f32],
}

struct Plain;

#[atmi::kernel(cpu)]
fn not_derived(#[args] _: Plain) {}

#[atmi::kernel(cpu)]
fn borrowed(#[args] _: &Pair) {}

#[atmi::kernel(cpu)]
fn marked(#[args] #[out] _: Pair) {}

#[atmi::kernel(cpu)]
fn unknown_form(#[args(flat)] _: Pair) {}

#[atmi::kernel(cpu)]
fn unknown_field(#[args] pair: Pair, #[len(pair.z)] n: u32) {}

#[atmi::kernel(cpu)]
fn racing(#[args] _: Pair, _: atmi::Item) {}

#[atmi::kernel(gpu = "saxpy")]
fn flat(#[args] pair: Pair);

#[atmi::kernel(gpu = "one")]
fn whole(#[args(by_value)] pair: Pair);

fn main() {}
