//! Waits that lead from one runtime through another.

use crate::kernels::*;
use crate::support::*;
use atmi::ErrorKind::Deadlock;

#[test]
fn a_wait_that_comes_back_to_the_threads_guard_is_an_error() {
    on_cpu(|rt| {
        let (other, y) = (cpu(1).build()?, rt.buffer(vec![1]));
        let (guard, started) = (y.read()?, Latch::default());
        let (writer, start) = (add::launch(rt, 1, &y)?, started.opener());
        let relay = call::launch(&other, move || (start(), writer.wait()).1)?;
        started.waiter()();
        // Whichever of the two waits comes last closes the cycle.
        fails(relay.wait().flatten(), Deadlock, &["never end"]);
        drop(guard);
        assert_eq!(*y.read()?, [2]);
        Ok(())
    });
}

#[test]
fn a_task_cannot_wait_for_its_own_successor_by_way_of_a_promise() {
    on_cpu(|rt| {
        let (other, y, linked) = (cpu(1).build()?, rt.buffer(vec![1]), Latch::default());
        let ((promise, mirror), wait) = (other.promise()?, linked.waiter());
        let first = writing::launch(rt, &y, move |_| {
            wait();
            fails(mirror.wait(), Deadlock, &["the waiting task itself"]);
        })?;
        promise.follow(add::launch(rt, 1, &y)?)?;
        linked.open();
        first.wait()?;
        assert_eq!(*y.read()?, [2]);
        Ok(())
    });
}

#[test]
fn promises_of_two_runtimes_cannot_follow_each_other() {
    on_cpu(|rt| {
        let other = cpu(1).build()?;
        let ((here, own), (there, theirs)) = (rt.promise::<u32>()?, other.promise()?);
        let event = own.event();
        here.follow(theirs)?;
        fails(there.follow(own), Deadlock, &["needs it"]);
        fails(event.wait(), Deadlock, &["needs it"]);
        Ok(())
    });
}

#[test]
fn a_guard_holds_up_nothing_that_has_its_number_in_another_runtime() {
    on_cpu(|rt| {
        let (other, y) = (cpu(1).build()?, rt.buffer(vec![1]));
        let _guard = y.write()?;
        let slow = call::launch(&other, || (std::thread::sleep(MOMENT), 5).1)?;
        until(|| slow.event().state() != atmi::State::Ready);
        assert_eq!(slow.wait()?, 5);
        Ok(())
    });
}
