//! The cuts that could run a problem on a device, the most promising first.

use super::tuner::{Key, fingerprint};
use super::{Device, Estimate, Family};
use crate::error::{Error, Result};
use atmi_device::BackEnd;
use std::cmp::Reverse;
use std::sync::Arc;

/// A family's cuts that fit one device.
pub struct Roster<Cut> {
    cuts: Vec<(Cut, Arc<str>)>,
    /// Without a class.
    key: Key,
}

/// A cut that fits and applies.
pub struct Entrant<Cut> {
    pub cut: Cut,
    pub name: Arc<str>,
    pub cost: f64,
    pub has_source: bool,
    estimate: Estimate,
}

impl<Cut: Copy + Eq + std::fmt::Debug> Roster<Cut> {
    pub fn new<F: Family<Cut = Cut>>(device: &Device<'_>) -> Self {
        let mut cuts = Vec::<(Cut, Arc<str>)>::new();
        for cut in F::cuts().into_iter().filter(|&cut| F::is_valid(cut) && F::fits(cut, device)) {
            if cuts.iter().all(|(listed, _)| *listed != cut) {
                cuts.push((cut, format!("{cut:?}").into()));
            }
        }
        // The names count, so that a library which is installed later gets its chance.
        let program = if F::CODE.is_empty() { program_version() } else { String::new() };
        let build = if cfg!(debug_assertions) { "debug" } else { "release" };
        let parts = [std::any::type_name::<F>(), &program, build].into_iter();
        let parts =
            parts.chain(F::CODE.iter().copied()).chain(cuts.iter().map(|(_, name)| &**name));
        let code = format!("{:016x}", fingerprint(parts.map(str::as_bytes)));
        let (device, driver) = device.identity();
        Roster { cuts, key: Key { family: F::NAME.into(), code, device, driver, class: "".into() } }
    }

    pub fn key<F: Family<Cut = Cut>>(&self, shape: F::Shape) -> Key {
        Key { class: format!("{:?}", F::class(shape)), ..self.key.clone() }
    }

    /// The first is the default.
    pub fn lineup<F: Family<Cut = Cut>>(
        &self,
        shape: F::Shape,
        device: &Device<'_>,
    ) -> Vec<Entrant<Cut>> {
        let entrant = |(cut, name): &(Cut, Arc<str>)| enter::<F>(*cut, name, shape, device).ok();
        let mut entrants = Vec::from_iter(self.cuts.iter().filter_map(entrant));
        entrants.sort_by(|a, b| {
            Reverse(a.estimate).cmp(&Reverse(b.estimate)).then(a.cost.total_cmp(&b.cost))
        });
        let named = F::default_cut(shape, device);
        let named = entrants.iter().position(|entrant| Some(entrant.cut) == named);
        if let Some(default) = named.or(entrants.iter().position(|entrant| !entrant.has_source)) {
            entrants[..=default].rotate_right(1);
        }
        entrants
    }
}

/// Says why not, in words that follow a cut's name.
fn enter<F: Family>(
    cut: F::Cut,
    name: &Arc<str>,
    shape: F::Shape,
    device: &Device<'_>,
) -> Result<Entrant<F::Cut>, &'static str> {
    if !F::applies(cut, shape) {
        return Err("does not apply to these arguments");
    }
    let (estimate, has_source) = (F::estimate(cut, shape, device), F::source(cut, shape).is_some());
    if estimate == Estimate::Unsupported {
        return Err("is unsupported for these arguments");
    } else if has_source && device.back_end() != Some(BackEnd::Cuda) {
        return Err("is compiled at run time, which needs an NVIDIA GPU");
    }
    Ok(Entrant {
        cut,
        name: name.clone(),
        cost: cost::<F>(cut, shape, device),
        has_source,
        estimate,
    })
}

/// Positive and finite, so that it can divide.
pub fn cost<F: Family>(cut: F::Cut, shape: F::Shape, device: &Device<'_>) -> f64 {
    Some(F::cost(cut, shape, device)).filter(|cost| cost.is_normal() && *cost > 0.0).unwrap_or(1.0)
}

/// Checks a cut that need not be listed.
pub fn pinned<F: Family>(
    cut: F::Cut,
    shape: F::Shape,
    device: &Device<'_>,
) -> Result<Entrant<F::Cut>> {
    let name = format!("{cut:?}").into();
    let entered = match F::is_valid(cut) {
        false => Err("is not valid"),
        true if !F::fits(cut, device) => Err("does not fit there"),
        true => enter::<F>(cut, &name, shape, device),
    };
    entered.map_err(|why| {
        let family = F::NAME;
        Error::invalid(format!(
            "cannot launch `{family}` of {shape:?} on {device}: the cut {name} {why}"
        ))
    })
}

/// Changes when the running program is rebuilt.
fn program_version() -> String {
    let file = std::env::current_exe().and_then(std::fs::metadata);
    format!("{:?}", file.map(|file| (file.len(), file.modified().ok())).ok())
}
