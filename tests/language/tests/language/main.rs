//! The kernel language, as a user writes it.

mod attribute;
mod gpu;
mod grids;
mod parameters;
mod structs;
mod syntax;
mod vectors;

use atmi::{Buffer, Runtime};

fn runtime() -> Runtime {
    Runtime::builder().workers(2).simulated_gpus(0, 0).build().unwrap()
}

fn contents<T: Clone + Send + Sync>(buffer: &Buffer<T>) -> Vec<T> {
    buffer.read().unwrap().to_vec()
}

/// Asserts that `result` is an error whose text has all of `words`.
#[track_caller]
fn assert_fails<T>(result: atmi::Result<T>, words: &[&str]) {
    let Err(error) = result else { panic!("no error, but expected one with {words:?}") };
    let text = error.to_string();
    assert!(words.iter().all(|word| text.contains(word)), "{text:?} lacks one of {words:?}");
}
