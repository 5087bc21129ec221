//! Views that GPU tasks can use again with no search, for as long as nothing about the buffer
//! changes. The tasks of a loop take only this way.

use super::habit::note_write;
use super::validity::SEVERAL;
use super::{Access, Replicas, Site, State};
use crate::data::footprint::Footprint;
use crate::data::footprint::index::Keys;
use crate::engine::Engine;
use crate::gpu::executor::commit::Marks;
use crate::sched::Id;
use crate::task::record::Operand;
use atmi_device::Address;
use atmi_kernel::Geometry;
use rustc_hash::FxHashMap;

const MOST_GRANTS: usize = 1 << 16;

/// The GPU, and the view's address on the host and its length.
type Name = (usize, usize, usize);

struct Grant {
    address: Address,
    /// Of a matrix or a volume, on the host and on the GPU.
    geometries: Option<Box<[Geometry; 2]>>,
    site: Site,
    may_write: bool,
    /// The cells under the view, and whether it is exactly the one.
    cells: Keys,
    is_cell: bool,
}

#[derive(Default)]
pub struct Grants {
    first: Option<(Name, Grant)>,
    others: FxHashMap<Name, Grant>,
}

impl Grants {
    #[inline]
    pub fn revoke(&mut self) {
        if self.first.is_some() {
            *self = Grants::default();
        }
    }

    #[inline]
    fn get(&self, name: Name) -> Option<&Grant> {
        let (first, grant) = self.first.as_ref()?;
        if *first == name { Some(grant) } else { self.others.get(&name) }
    }

    fn insert(&mut self, name: Name, grant: Grant) {
        if self.others.len() >= MOST_GRANTS {
            self.revoke();
        }
        match &self.first {
            Some((first, _)) if *first != name => _ = self.others.insert(name, grant),
            _ => self.first = Some((name, grant)),
        }
    }
}

#[inline]
fn name(gpu: usize, operand: &Operand) -> Name {
    (gpu, operand.address.addr(), operand.len())
}

impl Replicas {
    /// Gives a task on a GPU the address of a view that has been granted, and passes its geometry
    /// there to `lay_out`.
    #[inline]
    pub fn use_again(
        &self,
        engine: &Engine,
        (gpu, task): (usize, Id),
        operand: &Operand,
        lay_out: impl FnOnce(&Geometry),
    ) -> Option<Address> {
        let State { grants, validity, copies, habits, .. } = &mut *self.state.lock();
        let (grant, writes) = (grants.get(name(gpu, operand))?, operand.mode().is_exclusive());
        let view = || operand.footprint().scaled(operand.storage().element.size());
        if writes && !habits.is_empty() && note_write(habits, &view(), task).is_some() {
            return None;
        }
        match (grant.geometries.as_deref(), operand.geometry()) {
            _ if writes && !grant.may_write => return None,
            (None, None) => {}
            (Some([host, device]), Some(asked)) if host == asked => lay_out(device),
            _ => return None,
        }
        if writes {
            let writer = if grant.is_cell { task } else { SEVERAL };
            grant.cells.iter().for_each(|&cell| validity.cells[cell].writer = writer);
        }
        copies[gpu].all[grant.site.key].note_user(engine, task);
        Some(grant.address)
    }

    /// The address and the geometry of a view whose access [changes nothing](State::try_use).
    /// `foresee` gets any of its bytes that the host should want next.
    pub fn use_as_it_is(
        &self,
        engine: &Engine,
        access: &Access,
        operand: &Operand,
        after: &mut Marks,
        foresee: impl FnOnce(Site, Footprint),
    ) -> Option<(Address, Option<Geometry>)> {
        let (mut state, awaited) = (self.state.lock(), after.len());
        let site = state.try_use(engine, access, after)?;
        let (address, geometry) = state.window(site).place_of(&access.view, operand);
        if let Some(area) = state.note_use(access) {
            foresee(site, area);
        }
        if after.len() == awaited {
            let geometries =
                operand.geometry().zip(geometry).map(|(&host, device)| Box::new([host, device]));
            let may_write = access.mode.is_exclusive();
            let cells = state.validity.cells.overlapping(&access.view);
            let is_cell = *state.validity.cells.area(cells[0]) == access.view;
            state.grants.insert(
                name(access.gpu, operand),
                Grant { address, geometries, site, may_write, cells, is_cell },
            );
        }
        Some((address, geometry))
    }

    /// How many bytes of `view` have yet to be sent to a GPU, or to the host.
    pub fn lacking(&self, view: &Footprint, gpu: Option<usize>) -> usize {
        self.state.lock().lacking(view, gpu)
    }
}
