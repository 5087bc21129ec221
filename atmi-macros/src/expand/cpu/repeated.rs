//! `Call::run` for a body that runs for each item, row or group. `atmi_kernel::cpu` has the outline.
//!
//! SAFETY of the generated code: `spread` hands out disjoint ranges of units, so the parts of a
//! written buffer are disjoint. `Parts::new` has checked that every unit has an element, so the
//! loop needs no bounds check.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Generics;

use super::reduce::Reductions;
use super::{argument, call_body, given};
use crate::ast::{Buffer, Kernel, Parameter, Part, Role, Runs, View, literal};
use crate::expand::{code, slot, strided};

pub fn run(kernel: &Kernel, generics: &Generics) -> TokenStream {
    let mut plan = Plan::default();
    for (index, parameter) in kernel.parameters.iter().enumerate() {
        plan.add(kernel, index, parameter);
    }
    let Plan { for_task, for_range, names, types, before_unit, for_unit, fixed_chunks, reductions } =
        plan;

    let needs_items = kernel.has(|it| matches!(it, Role::Item { .. }))
        || kernel.buffers().any(|(_, it)| it.strided.is_some() && it.is_split());
    let (units, walk) = match (kernel.runs(), needs_items) {
        (Runs::PerRow, _) => (code!(::atmi::__private::walk::row_count(__grid)), quote!(rows)),
        (Runs::PerGroup, _) => (code!(__grid.total_groups()), quote!()),
        (_, true) => (code!(__grid.items()), quote!(items)),
        (_, false) => (code!(__grid.items()), quote!(flat)),
    };
    let (error, spread) = match kernel.is_fallible() {
        true => (quote!(::atmi::Error), quote!(spread_fallible)),
        false if scatters(kernel) => {
            (quote!(::core::convert::Infallible), quote!(spread_scattering))
        }
        false => (quote!(::core::convert::Infallible), quote!(spread)),
    };
    let run_loop = |arguments: Vec<TokenStream>| {
        let body = call_body(kernel, arguments.into_iter());
        let body = reductions.around_unit(body);
        let body = quote!({ #(#before_unit)* #body });
        match kernel.group() {
            Some(group) => code! {
                unsafe {
                    <#group>::run_range(__grid, __range, #[inline(always)] |__group, __at| #body)
                }
            },
            None => {
                code!(::atmi::__private::walk::#walk(__grid, __range, #[inline(always)] |__item, __at| #body))
            }
        }
    };
    let fast_loop = (!fixed_chunks.is_empty()).then(|| {
        let mut arguments = for_unit.clone();
        for chunks in &fixed_chunks {
            arguments[chunks.parameter] = chunks.argument.clone();
        }
        let (all_full, run) = (fixed_chunks.iter().map(|it| &it.all_full), run_loop(arguments));
        quote!(if #(#all_full)&&* { return #run; })
    });
    let general_loop = run_loop(for_unit);
    let (declared, used, predicates) = generics.split_for_impl();
    let turbofish = used.as_turbofish();
    let signature = code! {
        (
            __grid: &::atmi::__private::Grid,
            __range: ::core::ops::Range<::core::primitive::usize>
            #(, #names: #types)*
        ) -> ::core::result::Result<(), #error>
    };
    let run_range = code!({
        #(#for_range)*
        unsafe {
            ::atmi::__private::call_widest!(
                __atmi_loop [#declared] [#turbofish] [#predicates] #signature
            )
        }
    });
    let run_range = match written_elements(kernel) {
        Some(slot) => code!(#slot.run_aligned(__range, |__range| #run_range)),
        None => run_range,
    };
    let run_all = reductions.around_ranges(&spread, &run_range);
    code! {
        #[inline(always)]
        unsafe fn __atmi_loop #declared #signature #predicates {
            #fast_loop
            #general_loop
        }

        let __grid = __env.grid();
        let __units = #units;
        #(#for_task)*
        #run_all
    }
}

fn scatters(kernel: &Kernel) -> bool {
    kernel.buffers().any(|(_, buffer)| buffer.view == View::Scatter)
}

/// The first buffer of which each item writes one element. The lanes of a reduction must not
/// depend on an address, so a kernel that has one gives none.
fn written_elements(kernel: &Kernel) -> Option<syn::Ident> {
    let is_one = |parameter: &Parameter| matches!(&parameter.role, Role::Buffer(it) if it.is_written() && it.strided.is_none() && matches!(it.part, Part::Element));
    let is_free = kernel.runs() == Runs::PerItem && kernel.reductions().next().is_none();
    kernel.parameters.iter().position(is_one).filter(|_| is_free).map(slot)
}

/// How the arguments get from the task to one run of the body.
#[derive(Default)]
pub struct Plan {
    /// Statements that run once.
    pub for_task: Vec<TokenStream>,
    /// Statements that run for each range, and bind `names`.
    pub for_range: Vec<TokenStream>,
    /// The loop's parameters.
    names: Vec<syn::Ident>,
    types: Vec<TokenStream>,
    /// Statements that make the views for each run, before the body borrows its group.
    pub before_unit: Vec<TokenStream>,
    /// The body's arguments.
    pub for_unit: Vec<TokenStream>,
    fixed_chunks: Vec<FixedChunks>,
    pub reductions: Reductions,
}

/// A buffer whose chunk size is a literal. In a range with no short chunk, the body gets slices of
/// a constant length, so that its own loops unroll and the loop over the items is vectorised.
struct FixedChunks {
    parameter: usize,
    all_full: TokenStream,
    argument: TokenStream,
}

impl Plan {
    fn add(&mut self, kernel: &Kernel, index: usize, parameter: &Parameter) {
        let (slot, ty) = (slot(index), &parameter.ty);
        match &parameter.role {
            Role::Item { by_reference } => {
                let borrow = by_reference.then(|| quote!(&));
                let item = given(parameter, quote!(#borrow ::atmi::Item), code!(#borrow __item));
                self.for_unit.push(item);
            }
            Role::Group(_) => self.for_unit.push(code!(__group)),
            Role::Local(local) => self.local(index, parameter, local),
            Role::Buffer(buffer) if let Some(raw) = strided::raw(kernel, parameter, buffer) => {
                let (element, axes) = (&buffer.element, buffer.strided.map(|it| it.axes));
                let view = strided::argument(kernel, buffer, &quote!(#slot));
                self.for_task.push(code!(let #slot = #raw;));
                self.for_unit.push(code!(::atmi::__private::lent(&__at, #view)));
                self.pass(slot, quote!(::atmi::__private::RawStrided<#element, #axes>));
            }
            Role::Buffer(buffer) if buffer.reduce.is_some() => {
                self.reduction(index, buffer, argument(kernel, index, parameter));
            }
            Role::Buffer(buffer)
                if buffer.view == View::Scatter
                    || kernel.group().is_some() && buffer.is_viewed_by_group() =>
            {
                self.view(index, parameter, buffer, kernel.buffer_index(parameter));
            }
            Role::Buffer(buffer) if buffer.is_split() => {
                self.split(index, buffer, kernel.buffer_index(parameter));
            }
            Role::Buffer(_) => {
                let value = argument(kernel, index, parameter);
                self.for_task.push(code!(let #slot = #value;));
                self.for_unit.push(quote!(#slot));
                self.pass(slot, quote!(#ty));
            }
            _ => {
                let value = argument(kernel, index, parameter);
                let repeated = quote!(<#ty as ::atmi::__private::Repeated>);
                self.for_task
                    .push(code!(let #slot = #value; let #slot = #repeated::share(&#slot);));
                self.for_range.push(code!(let #slot = #slot.get();));
                self.for_unit.push(quote!(#repeated::repeat(#slot)));
                self.pass(slot, quote!(&#ty));
            }
        }
    }

    fn split(&mut self, index: usize, buffer: &Buffer, binding: usize) {
        let (slot, element) = (slot(index), &buffer.element);
        let chunk = format_ident!("{slot}_chunk", span = slot.span());
        let (mutability, get, get_unchecked) = match buffer.is_written() {
            true => (quote!(mut), quote!(get_mut), quote!(get_unchecked_mut)),
            false => (quote!(), quote!(get), quote!(get_unchecked)),
        };
        let (stride, part) = match &buffer.part {
            Part::Row => (
                code!(__grid.size[0]),
                code!(&#mutability #slot[::atmi::__private::walk::row(__at, __grid)]),
            ),
            Part::Chunk(size) => {
                if let Some(size) = literal(size) {
                    self.fixed_chunks.push(FixedChunks {
                        parameter: index,
                        all_full: code!(#slot.len() / #size == __range.len()),
                        argument: code!(unsafe { #slot.#get_unchecked(__at * #size..(__at + 1) * #size) }),
                    });
                }
                self.for_task.push(code!(let #chunk = self.#slot;));
                self.pass(chunk.clone(), quote!(::core::primitive::usize));
                let range = code!(::atmi::__private::walk::chunk(__at, #chunk, #slot.len()));
                (quote!(#chunk), code!({ let __part = #range; &#mutability #slot[__part] }))
            }
            _ => (quote!(1), code!(unsafe { #slot.#get_unchecked(__at) })),
        };
        self.for_task.push(code! {
            let #slot =
                ::atmi::__private::Parts::new(__env.slice::<#element>(#binding), #stride, __units);
        });
        self.for_range.push(code!(let #slot = unsafe { #slot.#get(&__range) };));
        self.for_unit.push(part);
        self.pass(slot, quote!(&#mutability [#element]));
    }

    pub fn pass(&mut self, name: syn::Ident, ty: TokenStream) {
        self.names.push(name);
        self.types.push(ty);
    }
}
