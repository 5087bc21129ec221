//! The data that candidates are tried on.

use super::contest::{Contest, Outcome};
use super::session::Session;
use crate::data::buffer::Buffer;
use crate::error::{Error, ErrorKind, Result};
use crate::family::instance::{self, Options};
use crate::family::{Device, Family, lineup};
use crate::gpu::review::Word;
use crate::place::Place;
use crate::runtime::Runtime;
use bytemuck::Pod;

/// Makes the buffers of [`Family::sample`]. They belong to the tuner's own runtime, which refuses
/// those of the program.
pub struct Sample<'a, F: Family> {
    pub(super) session: Session<'a, F>,
    pub(super) outputs: Vec<Box<dyn Output>>,
    /// Bytes that it may still take.
    pub(super) room: usize,
}

/// Shows that [`Sample::run`] was called.
pub struct Sampled(pub(super) Vec<Outcome>);

impl<F: Family> Sample<'_, F> {
    /// A buffer that instances only read, with `element(i)` at each index.
    pub fn input<T: Pod + Send + Sync>(
        &mut self,
        len: usize,
        element: impl FnMut(usize) -> T,
    ) -> Result<Buffer<T>> {
        let room = len.checked_mul(size_of::<T>()).and_then(|bytes| self.room.checked_sub(bytes));
        let mut elements = Vec::new();
        self.room = room.filter(|_| elements.try_reserve_exact(len).is_ok()).ok_or_else(|| {
            let message = format!("the tuner has no room for a sample of `{}`", F::NAME);
            Error::new(ErrorKind::OutOfMemory, message)
        })?;
        elements.extend((0..len).map(element));
        Ok(self.session.bench.buffer(elements))
    }

    /// A buffer that instances write. Each candidate finds these elements in it, and must leave
    /// what the reference did. It is then launched many times over, on its own results.
    pub fn output<T: Pod + Send + Sync>(
        &mut self,
        len: usize,
        element: impl FnMut(usize) -> T,
    ) -> Result<Buffer<T>> {
        let initial = self.input(len, element)?;
        let elements = initial.read()?;
        let buffer = self.input(len, |index| elements[index])?;
        drop(elements);
        self.outputs.push(Box::new(Checked {
            buffer: buffer.clone(),
            initial,
            expected: Vec::new(),
        }));
        Ok(buffer)
    }

    /// Checks and times the candidates on these arguments.
    pub fn run(self, arguments: F::Arguments<'_>) -> Result<Sampled> {
        let Session { bench, place, shape: asked, entrants, mut outcomes, mut pace } = self.session;
        if self.outputs.is_empty() {
            return Err(Error::invalid(format!(
                "the sample of `{}` has nothing to check; make what it writes with `output`",
                F::NAME
            )));
        }
        let (engine, shape) = (&*bench.engine, F::shape(&arguments));
        let launch = |cut, place, timed| {
            let options = Options { timed, ..Default::default() };
            instance::launch_at::<F>(bench, (shape, place, Some(cut)), &arguments, &options)
        };
        let device = Device::at(engine, place);
        let suits = |cut| lineup::pinned::<F>(cut, shape, &device).is_ok();
        let is_open = |&index: &usize| matches!(outcomes[index], Outcome::NotTried);
        let admitted = (0..entrants.len()).filter(is_open).filter(|&it| suits(entrants[it].cut));
        let admitted = Vec::from_iter(admitted);
        let Some(&first) = admitted.first() else { return Ok(Sampled(outcomes)) };

        let reference = F::reference(shape).unwrap_or(entrants[first].cut);
        launch(reference, if suits(reference) { place } else { Place::Cpu }, false)?
            .task()
            .wait()?;
        let launch = &|index: usize, timed| Ok(launch(entrants[index].cut, place, timed)?.task());
        let (pace, outputs, tolerance) = (&mut pace, self.outputs, F::TOLERANCE);
        Contest { bench, place, pace, outputs, tolerance, launch }.run(&admitted, &mut outcomes)?;
        for (outcome, entrant) in outcomes.iter_mut().zip(entrants) {
            if let (Outcome::Timed(time), true) = (outcome, shape != asked) {
                let scale = entrant.cost / lineup::cost::<F>(entrant.cut, shape, &device);
                *time = time.mul_f64(scale.min(1e6));
            }
        }
        Ok(Sampled(outcomes))
    }
}

/// A buffer that candidates write, of any type.
pub trait Output {
    /// Takes what it holds now to be right.
    fn expect(&mut self) -> Result<()>;

    fn reset(&self, bench: &Runtime, place: Place) -> Result<()>;

    fn compare(&self, number: usize, tolerance: f64) -> Result<()>;
}

struct Checked<T> {
    buffer: Buffer<T>,
    initial: Buffer<T>,
    expected: Vec<T>,
}

impl<T: Pod + Send + Sync> Output for Checked<T> {
    fn expect(&mut self) -> Result<()> {
        self.buffer.read().map(|elements| self.expected = elements.to_vec())
    }

    fn reset(&self, bench: &Runtime, place: Place) -> Result<()> {
        self.buffer.copy_from(&self.initial).on(place).launch(bench).map(drop)
    }

    fn compare(&self, number: usize, tolerance: f64) -> Result<()> {
        let (elements, word) =
            (self.buffer.read()?, Word::of(std::any::type_name::<T>(), align_of::<T>()));
        let (found, expected) =
            (bytemuck::cast_slice(&elements), bytemuck::cast_slice(&self.expected));
        let Some(at) = word.first_difference(found, expected, size_of::<T>(), tolerance) else {
            return Ok(());
        };
        let (element, found, expected) =
            (at / size_of::<T>(), word.show(&found[at..]), word.show(&expected[at..]));
        let message = format!(
            "element {element} of output {number} is {found}, and the reference has {expected}"
        );
        Err(Error::new(ErrorKind::Mismatch, message))
    }
}
