//! Where the bytes of a footprint lie in a copy, and the rows that move them. This does no I/O.

use super::{Footprint, Repeat};
use crate::task::record::Operand;
use atmi_device::{Address, Rows};
use atmi_kernel::Geometry;
use smallvec::SmallVec;
use std::ops::Range;

/// Some bytes of a buffer, which lie in sequence and with no gaps from `address`.
#[derive(Clone, Copy)]
pub struct Window {
    pub area: Footprint,
    pub address: usize,
}

/// A place in a run, and then along each axis.
type Coordinates = [usize; 4];

impl Window {
    fn coordinates(&self, mut offset: usize) -> Coordinates {
        let mut found = [0; 4];
        for (at, axis) in self.area.repeats().iter().enumerate().rev() {
            (found[at + 1], offset) = (offset / axis.pitch, offset % axis.pitch);
        }
        found[0] = offset;
        found
    }

    fn extents(&self) -> Coordinates {
        let count = |at: usize| self.area.repeats().get(at).map_or(1, |axis| axis.count);
        [self.area.run(), count(0), count(1), count(2)]
    }

    fn packed(&self, coordinates: Coordinates) -> usize {
        coordinates.iter().zip(self.extents()).rfold(0, |sum, (at, extent)| sum * extent + at)
    }

    /// The address of a byte that it has.
    fn address_of(&self, byte: usize) -> usize {
        let offset = byte - self.area.start();
        let is_plain = offset < self.area.run();
        self.address + if is_plain { offset } else { self.packed(self.coordinates(offset)) }
    }

    /// The addresses of `part`, if it has them all and they are evenly spaced.
    pub fn locate(&self, part: &Footprint) -> Option<Footprint> {
        let mut last = self.coordinates(part.start().checked_sub(self.area.start())?);
        let (start, extents) = (self.address + self.packed(last), self.extents());
        let is_inside = |last: &Coordinates| last.iter().zip(extents).all(|(&at, end)| at < end);
        last[0] += part.run() - 1;
        let mut found = is_inside(&last).then(|| Footprint::from(start..start + part.run()))?;
        for &Repeat { count, pitch } in part.repeats() {
            let step = self.coordinates(pitch);
            last.iter_mut().zip(step).for_each(|(at, step)| *at += step * (count - 1));
            let pitch = is_inside(&last).then(|| self.packed(step))?;
            found = found.stacked(Repeat { count, pitch })?;
        }
        Some(found)
    }

    /// Whether a task can use `view` where it lies.
    #[inline]
    pub fn shows(&self, view: &Footprint) -> bool {
        self.area == *view || self.locate(view).is_some()
    }

    /// The geometry here of a view that it shows, from byte `start`, with elements of `size`.
    fn geometry(&self, start: usize, host: &Geometry, size: usize) -> Geometry {
        let stride = |axis: usize| match host.strides[axis] {
            stride if host.extents[axis] == 1 => stride,
            stride => (self.address_of(start + stride * size) - self.address_of(start)) / size,
        };
        Geometry { strides: std::array::from_fn(stride), ..*host }
    }

    /// The address of a task's buffer that it shows as `view`, and its geometry if it has one.
    pub fn place_of(&self, view: &Footprint, operand: &Operand) -> (Address, Option<Geometry>) {
        let size = operand.storage().element.size();
        let geometry = operand.geometry().map(|host| self.geometry(view.start(), host, size));
        (self.address_of(view.start()) as Address, geometry)
    }
}

/// The most rows that start at a position in the sequence of a footprint's bytes.
fn rows_at(area: &Footprint, position: usize) -> (usize, usize, Repeat) {
    let (mut index, along) = (position / area.run(), position % area.run());
    let (mut start, mut rows) = (area.start() + along, Repeat { count: 1, pitch: 0 });
    for (depth, &Repeat { count, pitch }) in area.repeats().iter().enumerate() {
        if depth == 0 && along == 0 {
            rows = Repeat { count: count - index % count, pitch };
        }
        (start, index) = (start + index % count * pitch, index / count);
    }
    (start, area.run() - along, rows)
}

/// The rows that copy `bytes` in sequence, from a position in one footprint to one in another.
pub fn rows(
    to: (Footprint, usize),
    from: (Footprint, usize),
    bytes: usize,
) -> impl Iterator<Item = Rows> {
    let mut done = 0;
    std::iter::from_fn(move || {
        let left = Some(bytes - done).filter(|&left| left > 0)?;
        let ends = [to, from].map(|(area, position)| rows_at(&area, position + done));
        let width = ends[0].1.min(ends[1].1).min(left);
        let [(to, written), (from, read)] = ends.map(|(start, run, rows)| {
            let folded = Repeat { count: run / width, pitch: width };
            (start as Address, if run == width { rows } else { folded })
        });
        let count = written.count.min(read.count).min(left / width);
        done += width * count;
        Some(Rows {
            to,
            from,
            bytes: width,
            count,
            to_pitch: written.pitch,
            from_pitch: read.pitch,
        })
    })
}

/// Copies rows within the host's memory.
///
/// # Safety
///
/// Both ends are exposed memory of the host, which nothing else writes, nor reads at `to`.
pub unsafe fn copy_on_host(rows: Rows) {
    for (to, from) in rows.each() {
        let from = std::ptr::with_exposed_provenance::<u8>(from as usize);
        // SAFETY: the caller's promise.
        unsafe {
            from.copy_to_nonoverlapping(
                std::ptr::with_exposed_provenance_mut(to as usize),
                rows.bytes,
            )
        };
    }
}

struct Part {
    to: Footprint,
    from: Footprint,
    /// Its place in the parcel's sequence of bytes.
    position: usize,
}

/// Bytes that go from one memory to another, as one sequence that can be cut anywhere.
#[derive(Default)]
pub struct Parcel {
    parts: SmallVec<[Part; 1]>,
    bytes: usize,
}

impl Parcel {
    pub fn len(&self) -> usize {
        self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.bytes == 0
    }

    /// Adds bytes that both windows have.
    pub fn add(&mut self, area: &Footprint, to: &Window, from: &Window) {
        if let Some((to, from)) = to.locate(area).zip(from.locate(area)) {
            self.parts.push(Part { to, from, position: self.bytes });
            self.bytes += area.len();
        } else if let Some((Repeat { count, pitch }, first)) = area.peel() {
            (0..count)
                .for_each(|at| self.add(&first.moved_to(first.start() + at * pitch), to, from));
        } else {
            assert!(area.run() > 1, "a window lacks a byte");
            let (Range { start, end }, half) = (area.bounds(), area.run() / 2);
            self.add(&(start..start + half).into(), to, from);
            self.add(&(start + half..end).into(), to, from);
        }
    }

    /// The addresses that it goes to.
    pub fn targets(&self) -> impl Iterator<Item = &Footprint> + Clone {
        self.parts.iter().map(|part| &part.to)
    }

    /// The rows that move `range` of it, with a plain stretch of memory in place of either end.
    fn rows(&self, range: Range<usize>, ends: [Option<Address>; 2]) -> impl Iterator<Item = Rows> {
        let Range { start, end } = range;
        let first = self.parts.partition_point(|part| part.position + part.to.len() <= start);
        self.parts[first..].iter().take_while(move |part| part.position < end).flat_map(
            move |part| {
                let at = part.position.max(start);
                let side = |own: Footprint, plain: Option<Address>| match plain {
                    Some(plain) => {
                        (Footprint::from(0..end - start).moved_to(plain as usize), at - start)
                    }
                    None => (own, at - part.position),
                };
                let bytes = end.min(part.position + part.to.len()) - at;
                rows(side(part.to, ends[0]), side(part.from, ends[1]), bytes)
            },
        )
    }

    pub fn direct(&self, range: Range<usize>) -> impl Iterator<Item = Rows> {
        self.rows(range, [None, None])
    }

    /// From its source to the memory at `stage`.
    pub fn pack(&self, range: Range<usize>, stage: Address) -> impl Iterator<Item = Rows> {
        self.rows(range, [Some(stage), None])
    }

    /// From the memory at `stage` to its target.
    pub fn unpack(&self, range: Range<usize>, stage: Address) -> impl Iterator<Item = Rows> {
        self.rows(range, [None, Some(stage)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::footprint::cut::cut;
    use crate::data::footprint::cut::tests::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(seeded(2000))]
        #[test]
        fn shared_bytes_reach_their_places_in_chunks_of_any_size(
            a in footprint(),
            b in footprint(),
            chunk in 1..20usize,
        ) {
            let held = |area: &Footprint| Vec::from_iter(area.runs().flatten());
            let (from, to) = (Window { area: a, address: 0 }, Window { area: b, address: 100 });
            let mut memory = vec![usize::MAX; 300];
            memory[..a.len()].copy_from_slice(&held(&a));
            let mut parcel = Parcel::default();
            cut(&a, &b).iter().filter(|it| it.1).for_each(|(it, _)| parcel.add(it, &to, &from));
            for start in (0..parcel.len()).step_by(chunk) {
                let range = start..parcel.len().min(start + chunk);
                for rows in parcel.pack(range.clone(), 200).chain(parcel.unpack(range, 200)) {
                    for (to, from) in rows.each() {
                        memory.copy_within(from as usize..from as usize + rows.bytes, to as usize);
                    }
                }
            }
            let sent = |at: usize| if held(&a).contains(&at) { at } else { usize::MAX };
            prop_assert_eq!(&memory[100..][..b.len()], Vec::from_iter(held(&b).into_iter().map(sent)));
        }
    }
}
