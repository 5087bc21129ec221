//! Modules and kernels at run time.

use crate::support::*;
use atmi::ErrorKind::{Invalid, Panicked, System};
use atmi::Parameter::{Overwrite, Read, Update, Value};
use atmi::{Argument, Arguments, AssembledKernel, Module, Parameter, Place, Result, Runtime};

const PTX: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/kernels/prebuilt/tasks.cu.sm_70.ptx");
const ADD: [Parameter; 3] = [Value(4), Update, Value(4)];

fn load(rt: &Runtime, path: impl AsRef<std::path::Path>) -> Result<Module> {
    // SAFETY: the tests' own code.
    unsafe { rt.load_module(path) }
}

fn load_bytes(rt: &Runtime, bytes: &[u8]) -> Result<Module> {
    // SAFETY: the tests' own code.
    unsafe { rt.load_module_bytes(bytes) }
}

fn add_on_cpu(arguments: &Arguments<'_>) {
    let amount: u32 = arguments.value(0);
    arguments.slice_mut::<u32>(1).iter_mut().for_each(|y| *y += amount);
}

fn assemble(module: &Module, name: &str, parameters: &[Parameter]) -> Result<AssembledKernel> {
    let builder = AssembledKernel::builder("assembled", parameters).cpu("plain", add_on_cpu);
    // SAFETY: `add` stays below the length that it is given, and the others are never launched.
    unsafe { builder.gpu("ptx", module, name) }.build()
}

#[test]
fn a_module_is_loaded_from_a_file() {
    on_cpu(|rt| {
        assert_eq!(load(rt, PTX)?.kernels(), ["add", "derive", "mix", "report", "saxpy"]);
        fails(load(rt, "no such file"), System, &["no such file"]);
        fails(
            load(rt, concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml")),
            Invalid,
            &["Cargo.toml"],
        );
        Ok(())
    });
}

#[test]
fn a_module_is_loaded_from_memory() {
    on_cpu(|rt| {
        let module = load_bytes(rt, &std::fs::read(PTX).unwrap())?;
        assert!(module.kernels().contains(&"saxpy"));
        fails(load_bytes(rt, b""), Invalid, &["in memory"]);
        Ok(())
    });
}

#[test]
fn a_kernel_runs_its_cpu_and_gpu_implementations() {
    on_gpus(|rt| {
        let (kernel, y) = (assemble(&load(rt, PTX)?, "add", &ADD)?, rt.buffer(vec![0u32; 3]));
        let arguments = [Argument::value(&5), Argument::buffer(&y), Argument::value(&3)];
        kernel.task(&arguments).grid(3).using("plain").launch(rt)?;
        kernel.task(&arguments).grid(3).using("ptx").on(Place::Gpu(1)).launch(rt)?;
        rt.wait_all()?;
        assert_eq!((y.read()?[2], rt.counts().cpu, rt.counts().gpus), (10, 1, vec![0, 1]));
        Ok(())
    });
}

#[test]
fn a_launch_chooses_among_implementations_by_id() {
    on_gpus(|rt| {
        let set = |value: u8| move |arguments: &Arguments<'_>| arguments.slice_mut(0).fill(value);
        let builder = AssembledKernel::builder("set", &[Overwrite]);
        let kernel = builder.cpu("one", set(1)).cpu("two", set(2)).build()?;
        let y = rt.buffer(vec![0u8; 2]);
        kernel.task(&[Argument::buffer(&y)]).launch(rt)?;
        kernel.task(&[Argument::buffer(&y.slice(1..))]).using("two").launch(rt)?;
        assert_eq!(*y.read()?, [1, 2]);
        fails(
            kernel.task(&[Argument::buffer(&y)]).using("six").launch(rt),
            Invalid,
            &["six", "two"],
        );
        Ok(())
    });
}

#[test]
fn a_simulated_gpu_runs_the_first_body_for_any_gpu_implementation() {
    on_gpus(|rt| {
        let (module, y) = (load(rt, PTX)?, rt.buffer(vec![0u32]));
        let builder = AssembledKernel::builder("add", &ADD).cpu("plain", add_on_cpu);
        // SAFETY: `add` stays below the length that it is given.
        let kernel =
            unsafe { builder.gpu("a", &module, "add").gpu("b", &module, "add") }.build()?;
        let arguments = [Argument::value(&5), Argument::buffer(&y), Argument::value(&1)];
        kernel.task(&arguments).grid(1).using("b").launch(rt)?;
        assert_eq!(*y.read()?, [5]);
        Ok(())
    });
}

#[test]
fn a_kernel_is_checked_when_it_is_built() {
    on_cpu(|rt| {
        let module = load(rt, PTX)?;
        fails(assemble(&module, "ad", &ADD), Invalid, &["assembled", "`ad`", "add"]);
        fails(assemble(&module, "add", &ADD[..2]), Invalid, &["parameters"]);
        fails(assemble(&module, "add", &[Value(8), Update, Value(4)]), Invalid, &["Value(8)"]);
        let empty = || AssembledKernel::builder("empty", &[]);
        fails(empty().build(), Invalid, &["no implementation"]);
        fails(empty().cpu("same", |_| ()).cpu("same", |_| ()).build(), Invalid, &["`same`"]);
        Ok(())
    });
}

#[test]
fn arguments_are_checked_at_the_launch_and_in_the_body() {
    on_cpu(|rt| {
        let (kernel, y) = (assemble(&load(rt, PTX)?, "add", &ADD)?, rt.buffer(vec![0u32]));
        let (value, wide, buffer) =
            (Argument::value(&1u32), Argument::value(&1u64), Argument::buffer(&y));
        fails(kernel.task(&[value, buffer]).launch(rt), Invalid, &["3 arguments", "2"]);
        fails(kernel.task(&[wide, buffer, value]).launch(rt), Invalid, &["argument 0", "8 bytes"]);
        fails(kernel.task(&[value, value, value]).launch(rt), Invalid, &["argument 1"]);
        let greedy =
            |arguments: &Arguments<'_>| _ = [(); 2].map(|()| arguments.slice_mut::<u32>(0));
        for (parameter, text) in [(Read, "`slice`"), (Update, "handed out")] {
            let kernel =
                AssembledKernel::builder("greedy", &[parameter]).cpu("cpu", greedy).build()?;
            fails(kernel.task(&[buffer]).launch(rt)?.wait(), Panicked, &["`greedy`", text]);
        }
        Ok(())
    });
}

#[test]
fn there_is_no_limit_on_the_number_of_arguments() {
    const COUNT: usize = 5000;
    on_cpu(|rt| {
        let number = |arguments: &Arguments<'_>| {
            (0..COUNT).for_each(|position| arguments.slice_mut(position)[0] = position);
        };
        let kernel =
            AssembledKernel::builder("many", &[Update; COUNT]).cpu("cpu", number).build()?;
        let y = rt.zeroed::<usize>(COUNT)?;
        let parts: Vec<_> = y.chunks(1).collect();
        let mut arguments: Vec<_> = parts.iter().map(Argument::buffer).collect();
        kernel.task(&arguments).launch(rt)?;
        assert!(y.read()?.iter().copied().eq(0..COUNT));
        arguments[4000] = arguments[77];
        fails(kernel.task(&arguments).launch(rt), Invalid, &["77", "4000", "overlap"]);
        Ok(())
    });
}

#[test]
fn a_dropped_kernel_is_released_after_its_last_task() {
    on_cpu(|rt| {
        let (diary, (promise, signal)) = (Diary::default(), rt.promise()?);
        let (captured, body_diary) = (OnDrop::new(diary.entry(0)), diary.clone());
        let body = move |arguments: &Arguments<'_>| {
            let _captured = &captured;
            arguments.items().for_each(|item| body_diary.entry(item.global_id()[0] as u32)());
        };
        let kernel = AssembledKernel::builder("count", &[]).cpu("cpu", body).build()?;
        let task = kernel.task(&[]).grid(2).offset(7).after(&signal).launch(rt)?;
        drop(kernel);
        promise.complete(());
        task.wait()?;
        assert_eq!(diary.entries(), [7, 8, 0]);
        Ok(())
    });
}

#[test]
fn a_body_whose_destructor_panics_stops_no_worker() {
    on_cpu(|rt| {
        let (bomb, y) = (OnDrop::new(crate::kernels::explode), rt.buffer(vec![1u32]));
        let builder = AssembledKernel::builder("bomb", &[Parameter::Update]);
        let kernel = builder.cpu("only", move |arguments| {
            let _kept = &bomb;
            arguments.slice_mut::<u32>(0)[0] += 1;
        });
        let task = kernel.build()?.task(&[Argument::buffer(&y)]).defer(rt)?;
        task.activate().wait()?;
        assert_eq!(*y.read()?, [2]);
        Ok(())
    });
}
