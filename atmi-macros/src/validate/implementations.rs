//! The rules for host functions, for the instances of generic kernels, and for constants.

use proc_macro2::Span;
use syn::{Error, Result};

use super::fail;
use crate::ast::{Kernel, Role};

pub fn host_functions(kernel: &Kernel) -> Result<()> {
    kernel.hosts().try_for_each(|host| {
        let (name, all) = (host.name.value(), &kernel.options.implementations);
        if all.iter().filter(|it| it.name() == name).count() > 1 {
            let way_out = "write `cuda(call = host_fn, name = \"another\")`";
            return fail(&host.name, &format!("two implementations are named `{name}`; {way_out}"));
        }
        if kernel.has(|role| matches!(role, Role::Scratch)) {
            return fail(&host.function, "a host function has no `#[scratch]`; use its workspace");
        }
        Ok(())
    })
}

pub fn instances(kernel: &Kernel) -> Result<()> {
    let (generics, instances) = (&kernel.generics.params, &kernel.options.instances);
    let Some(gpu) = kernel.rust().or(kernel.foreign().next().map(|name| name.span())) else {
        let message = "`instances` is only for a kernel with `gpu` or `gpu = \"name\"`";
        return instances.as_ref().map_or(Ok(()), |_| Err(Error::new(Span::call_site(), message)));
    };
    let refuse = |message: &str| Err(Error::new(gpu, message));
    if generics.len() != kernel.function.sig.generics.params.len() {
        return refuse("GPU code takes no `impl Trait`; name the type, and list `instances`");
    }
    if !generics.is_empty() && instances.is_none() {
        return refuse(match kernel.rust() {
            Some(_) => "list what to compile this generic kernel for: `instances(<f32>, <f64>)`",
            None => {
                "list the instances of this generic kernel, as in \
                 `gpu = \"axpy<{}>\", instances(<f32>, <f64>)`"
            }
        });
    }
    let template = kernel.foreign().find(|name| name.value().contains("{}"));
    if let (Some(name), None) = (template, instances) {
        return fail(name, "`{}` stands for the arguments of `instances`, and there are none");
    }
    instances.iter().flatten().try_for_each(|instance| match (&instance.spelling, template) {
        _ if instance.arguments.len() != generics.len() => {
            let arguments = &instance.arguments;
            let message =
                format!("an instance needs each of the {} generic arguments", generics.len());
            fail(quote::quote!(#(#arguments),*), &message)
        }
        (Some(spelling), None) => fail(spelling, "no `gpu = \"name\"` has a `{}` for this to fill"),
        _ => Ok(()),
    })
}

pub fn constants(kernel: &Kernel) -> Result<()> {
    let is_foreign = kernel.foreign().next().is_some();
    let mut symbols = Vec::new();
    for symbol in kernel.parameters.iter().filter_map(|it| it.constant.as_ref()) {
        if !is_foreign {
            return fail(symbol, "only a `gpu = \"name\"` has symbols; remove `#[constant]`");
        }
        if symbols.contains(&symbol.value()) {
            return fail(symbol, "an earlier parameter sets this symbol already");
        }
        symbols.push(symbol.value());
    }
    Ok(())
}
