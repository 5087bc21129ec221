//! Compares the bytes of two buffers, allowing floats to differ by rounding.

/// Bytes that are first compared as a whole. Each size of word divides this.
const PART: usize = 4096;

/// The unit in which elements are compared.
#[derive(Clone, Copy)]
pub struct Word {
    pub size: usize,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Signed,
    Unsigned,
    Float,
    /// A struct's field. It counts as a float where both sides look like one.
    Unknown,
}

impl Word {
    pub fn of(type_name: &str, align: usize) -> Word {
        let number = type_name.trim_start_matches('[').split(';').next().unwrap_or_default();
        let bits =
            number.get(1..).and_then(|bits| bits.replace("size", "64").parse::<usize>().ok());
        let (kind, size) = match (number.get(..1), bits) {
            (Some("f"), Some(bits)) => (Kind::Float, bits / 8),
            (Some("i"), Some(bits)) => (Kind::Signed, bits / 8),
            (Some("u"), Some(bits)) => (Kind::Unsigned, bits / 8),
            // More than a number's alignment is that of a vector, most often of `f32`.
            _ => (Kind::Unknown, if align > 8 { 4 } else { align }),
        };
        Word { size, kind }
    }

    fn bits(self, bytes: &[u8]) -> u128 {
        bytes[..self.size].iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte))
    }

    fn float(self, bytes: &[u8]) -> Option<f64> {
        let (bits, unknown) = (self.bits(bytes), self.kind == Kind::Unknown);
        let (value, smallest) = match (self.kind, self.size) {
            (Kind::Float | Kind::Unknown, 4) => {
                (f32::from_bits(bits as u32).into(), f32::MIN_POSITIVE.into())
            }
            (Kind::Float | Kind::Unknown, 8) => (f64::from_bits(bits as u64), f64::MIN_POSITIVE),
            _ => return None,
        };
        // Small integers of either sign look like subnormal numbers or NaNs.
        (!unknown || value == 0.0 || value.abs() >= smallest).then_some(value)
    }

    /// The offset of the first word that differs. A float may differ by `tolerance` times its own
    /// size, or times the median size of that field, since a sum that cancels keeps its terms' error.
    pub fn first_difference(
        self,
        gpu: &[u8],
        cpu: &[u8],
        element: usize,
        tolerance: f64,
    ) -> Option<usize> {
        let mut medians = rustc_hash::FxHashMap::default();
        let median = |field: usize| {
            // Some 65,000 tell it well enough. An odd step does not keep to one column of a matrix.
            let step = element * ((cpu.len() / element) >> 16 | 1);
            let values = (field..cpu.len()).step_by(step).filter_map(|at| self.float(&cpu[at..]));
            let mut sizes: Vec<_> = values.map(f64::abs).filter(|size| size.is_finite()).collect();
            let middle = sizes.len().checked_sub(1)? / 2;
            Some(*sizes.select_nth_unstable_by(middle, f64::total_cmp).1)
        };
        let differs = |&at: &usize| gpu[at..at + self.size] != cpu[at..at + self.size];
        let usual = (self.kind == Kind::Float && self.size == element).then(|| median(0)).flatten();
        let parts = (0..cpu.len()).step_by(PART).map(|start| start..cpu.len().min(start + PART));
        let suspect = parts.filter(|part| {
            let (gpu, cpu) = (&gpu[part.clone()], &cpu[part.clone()]);
            gpu != cpu && !usual.is_some_and(|usual| self.are_near(gpu, cpu, usual, tolerance))
        });
        suspect.flat_map(|part| part.step_by(self.size)).filter(differs).find(|&at| {
            let Some((theirs, ours)) = self.float(&gpu[at..]).zip(self.float(&cpu[at..])) else {
                return true;
            };
            let usual = *medians.entry(at % element).or_insert_with(|| median(at % element));
            !(is_near(theirs, ours, usual.unwrap_or(0.0), tolerance)
                || theirs.is_nan() && ours.is_nan())
        })
    }

    /// The same test for many floats at once, in a loop that is vectorised.
    fn are_near(self, gpu: &[u8], cpu: &[u8], usual: f64, tolerance: f64) -> bool {
        fn all<const N: usize>(
            a: &[u8],
            b: &[u8],
            test: impl Fn([u8; N], [u8; N]) -> bool,
        ) -> bool {
            a.as_chunks().0.iter().zip(b.as_chunks().0).fold(true, |all, (&a, &b)| all & test(a, b))
        }
        let is_near = |theirs, ours| is_near(theirs, ours, usual, tolerance);
        match self.size {
            4 => all(gpu, cpu, |a, b| {
                is_near(f32::from_le_bytes(a).into(), f32::from_le_bytes(b).into())
            }),
            _ => all(gpu, cpu, |a, b| is_near(f64::from_le_bytes(a), f64::from_le_bytes(b))),
        }
    }

    pub fn show(self, bytes: &[u8]) -> String {
        let (bits, unused) = (self.bits(bytes), 128 - 8 * self.size);
        match (self.kind, self.float(bytes)) {
            (_, Some(value)) if self.size == 4 => format!("{:?}", value as f32),
            (_, Some(value)) => format!("{value:?}"),
            (Kind::Signed, _) => ((bits << unused) as i128 >> unused).to_string(),
            _ => bits.to_string(),
        }
    }
}

#[inline]
fn is_near(theirs: f64, ours: f64, usual: f64, tolerance: f64) -> bool {
    ours.is_finite() & ((theirs - ours).abs() <= tolerance * ours.abs().max(usual))
}

#[cfg(test)]
mod tests {
    use super::*;
    use bytemuck::{Pod, cast_slice};

    fn difference<T: Pod>(name: &str, gpu: &[T], cpu: &[T]) -> Option<usize> {
        let word = Word::of(name, align_of::<T>());
        let at = word.first_difference(cast_slice(gpu), cast_slice(cpu), size_of::<T>(), 1e-4);
        at.map(|at| at / size_of::<T>())
    }

    #[test]
    fn floats_may_differ_by_rounding_and_no_more() {
        let cpu = [1.0f32, 1e-9, f32::NAN, f32::INFINITY, 0.0, 3.0, 2.0];
        let near = [1.00001, -1e-9, -f32::NAN, f32::INFINITY, -0.0, 3.0, 2.0];
        assert_eq!(difference("f32", &near, &cpu), None);
        for (index, wrong) in [(0, 1.001), (1, 0.01), (2, 0.0), (3, 1e38), (5, f32::NAN)] {
            let mut gpu = cpu;
            gpu[index] = wrong;
            assert_eq!(difference("f32", &gpu, &cpu), Some(index));
        }
        assert_eq!(difference("f64", &[1e-20, 3e-20], &[1e-20, 2e-20]), Some(1));
    }

    #[test]
    fn integers_are_exact_even_among_a_structs_floats() {
        assert_eq!(difference("[u32; 1]", &[[0x4000_0001u32]], &[[0x4000_0000]]), Some(0));
        let one = 1f32.to_bits();
        assert_eq!(difference("Body", &[[one + 1, 7], [one, 8]], &[[one, 7], [one, 9]]), Some(1));
        assert_eq!(difference("Body", &[-1i32], &[-2]), Some(0));
    }
}
