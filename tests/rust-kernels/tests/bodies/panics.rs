//! A panic fails its task and those that depend on it, and nothing else.

use atmi::{BackEnd, ErrorKind, Result};
use atmi_rust_kernel_tests::debugging::*;

use crate::Target;

checks!([]: a_bounds_check_names_its_place a_message_reaches_the_host);
checks!([cpu stand_in]:
    queued_dependents_fail_and_others_go_on
    a_panic_deep_in_a_loop
    a_body_that_would_never_end_is_not_run_on_what_a_panic_left
);

fn a_bounds_check_names_its_place(Target { rt, place, .. }: &Target) -> Result<()> {
    let (table, found) = (rt.buffer(vec![5, 6, 7]), rt.buffer(vec![0; 400]));
    let indices = rt.buffer((0..400).map(|at| if at == 321 { 9 } else { at % 3 }).collect());
    let error = gather::task(&table, &indices, &found).on(*place).launch(rt)?.wait().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Panicked);
    assert_eq!(
        error.to_string(),
        format!(
            "kernel `gather` panicked on GPU 0 at src/debugging.rs:{GATHER_LINE}:14, in work-item \
             [321]: index out of bounds: the len is 3 but the index is 9"
        )
    );
    assert_eq!(found.read().err(), Some(error));

    // Every item fails here, and the device still works afterwards.
    let none = table.slice(0..0);
    let error = gather::task(&none, &indices, &found).on(*place).launch(rt)?.wait().unwrap_err();
    assert!(error.to_string().contains("]: index out of bounds: the len is 0 but"), "{error}");
    indices.write()?[321] = 0;
    gather::task(&table, &indices, &found).on(*place).launch(rt)?;
    assert_eq!(*found.read()?, Vec::from_iter((0..400).map(|at| 5 + at % 3)));
    Ok(())
}

fn a_message_reaches_the_host(Target { rt, place, .. }: &Target) -> Result<()> {
    let messages = [
        "plain {text}",
        "1 and 0, 1 again, and _",
        "attempt to divide by zero",
        "a positive divisor",
    ];
    for (way, message) in (0..).zip(messages) {
        let task = complain::task([104, 2, 0], way, 0).grid([5, 4]).group([2, 2]).offset([100, 0]);
        let error = task.on(*place).launch(rt)?.wait().unwrap_err().to_string();
        assert!(error.ends_with(&format!("in work-item [104, 2]: {message}")), "{error}");
    }
    Ok(())
}

fn queued_dependents_fail_and_others_go_on(Target { rt, place, .. }: &Target) -> Result<()> {
    let [table, good, bad] = [vec![40], vec![0; 4], vec![0, 0, 1, 0]].map(|it| rt.buffer(it));
    for _ in 0..5 {
        let [a, b, c, d, copy, apart] = [(); 6].map(|()| rt.buffer(vec![0; 4]));
        let next = |from, to| successor::task(from, to).on(*place);
        // Holds the others back, so that the executor meets them together.
        let gate = bad.write()?;
        let first = gather::task(&table, &bad, &a).on(*place).launch(rt)?;
        let reader = next(&a, &b).launch(rt)?;
        let follower = next(&good, &apart).after(&reader).launch(rt)?;
        let healer = gather::task(&table, &good, &a).on(*place).launch(rt)?;
        next(&b, &c).launch(rt)?;
        next(&a, &d).launch(rt)?;
        next(&d, &b).launch(rt)?;
        copy.copy_from(&c).on(*place).launch(rt)?;
        drop(gate);

        let cause = first.wait().unwrap_err();
        let failures = [reader.wait(), follower.wait(), c.read().map(drop), copy.read().map(drop)];
        assert_eq!(failures, [(); 4].map(|()| Err(cause.clone())));
        healer.wait()?;
        assert_eq!([a.read()?[2], d.read()?[2], b.read()?[2]], [40, 41, 42]);
        drop((a, b, c, d, copy, apart));
        rt.wait_all()?;
    }
    Ok(())
}

/// An NVIDIA GPU takes the later rounds as convoys.
fn a_panic_deep_in_a_loop(Target { rt, place, devices }: &Target) -> Result<()> {
    let (rounds, steps) = if devices.0 == Some(BackEnd::Cuda) { (40, 1000) } else { (2, 30) };
    let [table, good, bad] = [vec![40], vec![0; 4], vec![0, 0, 1, 0]].map(|it| rt.buffer(it));
    let [a, b, c] = [(); 3].map(|()| rt.buffer(vec![0; 4]));
    for round in 0..rounds {
        let wrong = (round % 4 == 3 || rounds == 2).then_some(steps / 2 + round);
        let gate = good.write()?;
        let mut tasks = Vec::new();
        for step in 0..steps {
            let indices = if Some(step) == wrong { &bad } else { &good };
            tasks.push(gather::task(&table, indices, &a).on(*place).launch(rt)?);
            tasks.push(successor::task(&a, &b).on(*place).launch(rt)?);
            tasks.push(successor::task(&b, &c).on(*place).launch(rt)?);
        }
        drop(gate);
        let outcomes = tasks.into_iter().map(|task| task.wait().map_err(|error| error.kind()));
        let failed = Vec::from_iter(outcomes.enumerate().filter(|(_, outcome)| outcome.is_err()));
        let doomed = wrong.into_iter().flat_map(|step| 3 * step..3 * step + 3);
        assert_eq!(failed, Vec::from_iter(doomed.map(|task| (task, Err(ErrorKind::Panicked)))));
        assert_eq!(*c.read()?, [42; 4]);
    }
    Ok(())
}

fn a_body_that_would_never_end_is_not_run_on_what_a_panic_left(target: &Target) -> Result<()> {
    let Target { rt, place, devices } = target;
    let (rounds, steps) = if devices.0 == Some(BackEnd::Cuda) { (12, 300) } else { (2, 10) };
    let [table, good, bad] = [vec![40], vec![0; 4], vec![0, 0, 1, 0]].map(|it| rt.buffer(it));
    let counts = rt.buffer(vec![0; 4]);
    for round in 1..=rounds {
        let found = Vec::from_iter((0..steps).map(|_| rt.buffer(vec![0; 4])));
        found.iter().try_for_each(|it| it.prefetch().on(*place).launch(rt).map(drop))?;
        let wrong = (round == rounds).then_some(steps / 2);
        let (gate, mut tasks) = ((good.write()?, bad.write()?), Vec::new());
        for (step, found) in found.iter().enumerate() {
            let indices = if Some(step) == wrong { &bad } else { &good };
            gather::task(&table, indices, found).on(*place).launch(rt)?;
            tasks.push(count_halvings::task(&counts, found).on(*place).launch(rt)?);
        }
        drop(gate);
        let failed =
            tasks.into_iter().enumerate().filter_map(|(at, it)| it.wait().err().map(|_| at));
        assert_eq!(Vec::from_iter(failed), wrong.as_slice());
        assert_eq!(*counts.read()?, [3; 4]);
    }
    assert_eq!(crate::models::ENDLESS_RUNS.load(std::sync::atomic::Ordering::Relaxed), 0);
    Ok(())
}

#[test]
fn both_vendors_images_say_which_buffers_steer() {
    let program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    for (kernel, expected) in [("gather", b" 0;"), ("count_halvings", b" 2;")] {
        let start = format!("{} atmi_rust_{kernel}_", atmi_kernel::wire::STEERED);
        let notes = memchr::memmem::find_iter(&program, start.as_bytes());
        let notes = Vec::from_iter(notes.map(|at| &program[at + start.len() + 16..][..3]));
        assert_eq!(notes, [expected; 3], "for `{kernel}`, on one NVIDIA and two AMD architectures");
    }
}
