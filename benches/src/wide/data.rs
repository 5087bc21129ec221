//! Many buffers, views, readers and arguments.

use super::{Totals, add};
use crate::report::{Run, timed};
use anyhow::Result;
use atmi::Runtime;

#[atmi::kernel(cpu)]
fn add_scaled(number: usize, factor: &u64, total: &mut u64) {
    *total += number as u64 * factor;
}

pub fn readers(rt: &Runtime, size: usize) -> Result<Run> {
    let factor = rt.buffer(vec![0]);
    Totals::time(rt, |totals| {
        add::launch(rt, 1, &factor)?;
        for task in 0..size {
            add_scaled::launch(rt, task, &factor, totals.of(task))?;
        }
        add::launch(rt, 1, &factor).map(drop)
    })
}

pub fn buffers(rt: &Runtime, size: usize) -> Result<Run> {
    let mut buffers = Vec::with_capacity(size);
    let using = timed(|| {
        buffers.extend((0..size).map(|_| rt.buffer(vec![0])));
        for (task, buffer) in buffers.iter().enumerate() {
            add::launch(rt, task, buffer)?;
        }
        Ok(rt.wait_all()?)
    })?;
    let checksum = buffers.iter().map(|buffer| Ok(buffer.read()?[0])).sum::<Result<u64>>()?;
    let freeing = timed(|| {
        buffers.clear();
        Ok(rt.wait_all()?)
    })?;
    Ok(Run { time: using + freeing, checksum })
}

pub fn views(rt: &Runtime, size: usize) -> Result<Run> {
    let (buffer, mut checksum) = (rt.buffer(vec![0; size]), 0);
    let time = timed(|| {
        // A prime stride visits each element once, in no order that helps a search.
        for (task, index) in (0..size).map(|task| (task, task * 16_777_259 % size)) {
            add::launch(rt, task, &buffer.slice(index..=index))?;
        }
        checksum = buffer.read()?.iter().sum();
        Ok(())
    })?;
    Ok(Run { time, checksum })
}

macro_rules! arguments {
    ($($input:ident)*) => {
        #[atmi::kernel(cpu)]
        #[expect(clippy::too_many_arguments)]
        fn add_product(number: usize, $($input: &u64,)* total: &mut u64) {
            *total += number as u64 $(* $input)*;
        }

        pub fn arguments(rt: &Runtime, size: usize) -> Result<Run> {
            $(let $input = rt.buffer(vec![1]);)*
            Totals::time_each(rt, size, |task, total| add_product::launch(rt, task, $(&$input,)* total))
        }
    };
}

arguments!(a b c d e f g h i j k l m n o p q r s t u v w x y z aa bb cc dd ee);

pub fn guards(rt: &Runtime, size: usize) -> Result<Run> {
    Totals::time_each(rt, size, |task, total| {
        total.write().map(|mut total| total[0] += task as u64)
    })
}
