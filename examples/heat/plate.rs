//! The simulation as tasks: one for each strip of rows in each step.
//!
//! Nothing here orders the tasks or copies data. A strip reads one row of each neighbour, so the
//! runtime starts it when those three strips have taken the step before, and brings those rows
//! over if they are on another device.

use super::physics::{diffuse, initial};
use atmi::{Buffer, Place, Runtime};
use std::ops::Range;

/// A square of temperatures on a runtime.
pub struct Plate<'a> {
    rt: &'a Runtime,
    size: usize,
    /// Each step reads one of these and writes the other.
    copies: [Buffer<f32>; 2],
    /// For each copy, the tasks of a step that reads it.
    strips: [Vec<Strip>; 2],
    current: usize,
}

/// The arguments of one task. The first three are the same rows, shifted by one.
struct Strip {
    above: Buffer<f32>,
    rows: Buffer<f32>,
    below: Buffer<f32>,
    next: Buffer<f32>,
    place: Place,
}

impl<'a> Plate<'a> {
    /// A plate of `size` by `size` cells, cut into one strip for each of `places`.
    pub fn new(rt: &'a Runtime, size: usize, places: &[Place]) -> Self {
        Self::over(rt, [rt.buffer(initial(size)), rt.buffer(initial(size))], size, places)
    }

    /// The same, in two buffers that hold the initial plate.
    pub fn over(rt: &'a Runtime, copies: [Buffer<f32>; 2], size: usize, places: &[Place]) -> Self {
        let view = |copy: usize, rows: Range<usize>| {
            copies[copy].slice(rows.start * size..rows.end * size)
        };
        let first_row = |strip: usize| first_row(size, strip, places.len());
        let strips = [0, 1].map(|from| {
            Vec::from_iter(places.iter().enumerate().map(|(strip, &place)| {
                let (top, bottom) = (first_row(strip), first_row(strip + 1));
                Strip {
                    above: view(from, top - 1..bottom - 1),
                    rows: view(from, top..bottom),
                    below: view(from, top + 1..bottom + 1),
                    next: view(1 - from, top..bottom),
                    place,
                }
            }))
        });
        Plate { rt, size, copies, strips, current: 0 }
    }

    /// Launches the tasks of `steps` steps, and then waits for them.
    pub fn advance(&mut self, steps: usize) -> atmi::Result<()> {
        for _ in 0..steps {
            for Strip { above, rows, below, next, place } in &self.strips[self.current] {
                diffuse::task(self.size as u32, above, rows, below, next)
                    .on(*place)
                    .launch(self.rt)?;
            }
            self.current = 1 - self.current;
        }
        self.rt.wait_all()
    }

    /// The temperatures, row by row.
    pub fn cells(&self) -> &Buffer<f32> {
        &self.copies[self.current]
    }
}

/// The strips cover all rows but the plate's first and last.
pub fn first_row(size: usize, strip: usize, strips: usize) -> usize {
    1 + (size - 2) * strip / strips
}

/// How many strips suit the CPU. The runtime spreads each over the cores, and gives a core the same
/// rows every time, so a few are enough to keep all busy.
pub fn cpu_strips(size: usize) -> usize {
    if size <= 1024 { 1 } else { 2 }
}
