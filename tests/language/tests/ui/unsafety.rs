#[atmi::kernel(cpu)]
unsafe fn risky() {}

#[atmi::kernel(cpu, requires = { risky(); true })]
fn expression() {}

#[atmi::kernel(cpu)]
#[target_feature(enable = "avx512f")]
fn wide() {}

struct Shared(std::rc::Rc<()>);
impl atmi::__private::Owned for Shared {}

fn main() {
    let rt = atmi::Runtime::new().unwrap();
    _ = risky::launch(&rt);
    _ = risky::task();
}
