//! A program for the tests of `ATMI_*` variables and of what a runtime prints.
//!
//! Its argument is what to do besides: `fail` leaves a failure unseen, `see` waits for it, and
//! `build` sets three workers.

#[atmi::kernel(cpu)]
fn double(numbers: &mut [u32]) {
    numbers.iter_mut().for_each(|number| *number *= 2);
}

#[atmi::kernel(cpu, fallible)]
fn refuse() -> Result<(), &'static str> {
    Err("not today")
}

fn main() -> atmi::Result<()> {
    let (mode, builder) = (std::env::args().nth(1).unwrap_or_default(), atmi::Runtime::builder());
    let rt = if mode == "build" { builder.workers(3) } else { builder }.build()?;
    let numbers = rt.buffer(vec![1, 2]);
    double::launch(&rt, &numbers)?;
    double::launch(&rt, &numbers)?;
    match mode.as_str() {
        "fail" => drop(refuse::launch(&rt)?),
        "see" => assert!(refuse::launch(&rt)?.wait().is_err()),
        _ => {}
    }
    let memories: Vec<_> = rt.gpus().iter().map(|gpu| gpu.memory >> 20).collect();
    println!("workers={} gpus={memories:?} numbers={:?}", rt.workers(), numbers.read()?);
    println!("limits={:?}", Vec::from_iter(rt.gpu_memory().iter().map(|it| it.limit >> 20)));
    println!("{}", rt.machine());
    Ok(())
}
