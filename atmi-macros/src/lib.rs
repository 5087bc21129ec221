//! The kernel attribute of atmi. Use it as `atmi::kernel`.
//!
//! `parse` builds the model in `ast`, `validate` refuses what the language does not allow, and
//! `expand` writes code for a kernel that is known to be good. What only the compiler can tell,
//! such as whether a type is `Pod`, is left to trait bounds in the generated code.

mod args;
mod ast;
mod conditional;
mod expand;
mod parse;
mod print;
mod validate;

use proc_macro2::TokenStream;

use crate::ast::Function;

/// Makes a function a kernel, which a runtime can launch as a task.
///
/// The function stays as it is. Beside it, a struct of the same name gets two stubs:
/// `name::launch(&rt, arguments…)` launches a task at once, and `name::task(arguments…)` gives a
/// builder for one.
///
/// | Option | Meaning |
/// | --- | --- |
/// | `cpu` | The body is an implementation. |
/// | `gpu` | So is the body compiled for GPUs, if `build.rs` names its module with `.rust(..)`. |
/// | `instances(<f32>, <f64>)` | The generic arguments for which `gpu` compiles it, and which fill in `gpu = "name<{}>"`. |
/// | `gpu = "name"` | So is that kernel, of an image that `build.rs` embedded. May be repeated. |
/// | `template` | Its GPU code is compiled at run time, from the source of a family. |
/// | `cuda = host_fn` | So is that function, which calls CUDA libraries. See `atmi::cuda`. May be repeated. |
/// | `cuda(call = host_fn, name = "…", when = test)` | The same, with a name for `using` and a test of whether it applies. |
/// | `grid = …`, `group = …` | The launch's shape: an integer, or an array of up to three. |
/// | `local_bytes = …` | Local memory for each work-group on a GPU. |
/// | `requires = …` | A condition that each launch checks. May be repeated. |
/// | `fallible` | An `Err` from the body fails the task. With `fallible = false` it is a value. |
///
/// The expressions can use the parameters. There, a buffer is a view, with `len()`.
///
/// | Parameter | The caller passes | Meaning |
/// | --- | --- | --- |
/// | `a: T` | `T` | By value. |
/// | `#[future] a: T` | `Task<T>` | That task's result. |
/// | `#[constant("symbol")] c: T` | `T` | By value. Foreign code finds it in that variable. |
/// | `#[args] p: S`, `#[args(by_value)] p: S` | `SBuffers { … }` | The fields of a struct that derives [`Args`]. |
/// | `x: &[T]`, `y: &mut [T]` | `&buffer` | Reads or updates all of it. |
/// | `s: &T`, `s: &mut T` | `&buffer` | A buffer of one element. |
/// | `#[each] x: &T`, `&mut T` | `&buffer` | This work-item's element. |
/// | `#[each(row)] x: &[T]`, `&mut [T]` | `&buffer` | One x-line of the grid. |
/// | `#[each(chunk = n)] x: &[T]`, `&mut [T]` | `&buffer` | This work-item's `n` elements. |
/// | `#[each(group)]`, `#[each(group = n)]` | `&buffer` | This work-group's part, as `&…` or `PerGroup<…>`. |
/// | `b: Scatter<T>`, `b: Global<T>` | `&buffer` | Writes and atomics at any index. |
/// | `#[reduce(op)] s: &mut T` | `&buffer` | One element, into which all runs' values are combined. |
/// | `#[out] y: &mut …` | `&buffer` | Overwrites it, so nothing is fetched. |
/// | `#[len(y)] n: u32` | nothing | The length of `y`. |
/// | `#[offset(x)] o: u32` | nothing | The grid's offset along `x`, `y` or `z`. |
/// | `item: Item` | nothing | This work-item's ids and the grid's sizes. |
/// | `group: &mut Group` | nothing | This work-group. Its `#[each]` buffers are `Each<…>`. |
/// | `t: Local<T>`, `#[local(len = n)] t: Local<[T]>` | nothing | The group's local memory. |
/// | `#[scratch] s: &mut [u8]` | nothing | The task's scratch buffer. |
/// | `ctx: &Context` | nothing | The running task. |
///
/// A body with a `Group` runs for each work-group, and one with `#[each]` or `Item` for each
/// work-item, spread over the cores. Any other body runs once, and may return a value.
#[proc_macro_attribute]
pub fn kernel(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    attribute(options.into(), item.into(), expand::kernel).into()
}

/// Both derives accept the same marks, and only an attribute can list those.
macro_rules! derive_args {
    ($(#[$attribute:meta])* $function:ident = $name:ident) => {
        $(#[$attribute])*
        #[proc_macro_derive($name, attributes(
            each, out, len, reduce, constant, matrix, volume, row_major, column_major, rows,
            columns, extent, stride
        ))]
        pub fn $function(item: proc_macro::TokenStream) -> proc_macro::TokenStream {
            let derived = args::$function(&syn::parse_macro_input!(item));
            derived.unwrap_or_else(syn::Error::into_compile_error).into()
        }
    };
}

derive_args! {
    /// Lets a kernel take several buffers and values as one parameter, marked `#[args]`.
    ///
    /// The struct has one lifetime. Each field is written as a parameter would be, with its marks: a
    /// buffer, a matrix, a value that is `Copy`, or a size such as `#[len(field)]`. For a struct `S`,
    /// this defines two more:
    ///
    /// | Struct | Use |
    /// | --- | --- |
    /// | `SBuffers` | What the caller passes: `&buffer` for each buffer, and each value |
    /// | `SOnDevice` | What a host function is given: device views, values and sizes |
    ///
    /// Foreign code takes an argument for each field, or with `#[args(by_value)]` one C struct of them.
    derive = Args
}

derive_args! {
    /// What `atmi::Args` is on a GPU.
    #[doc(hidden)]
    derive_on_gpu = ArgsOnGpu
}

/// What `atmi::kernel` is on a GPU.
#[doc(hidden)]
#[proc_macro_attribute]
pub fn kernel_on_gpu(
    options: proc_macro::TokenStream,
    item: proc_macro::TokenStream,
) -> proc_macro::TokenStream {
    attribute(options.into(), item.into(), expand::kernel_on_gpu).into()
}

/// What `atmi::kernel_println` is on a GPU.
#[doc(hidden)]
#[proc_macro]
pub fn println_on_gpu(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    print::expand(input.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}

type Expand = fn(&ast::Kernel) -> TokenStream;

fn attribute(options: TokenStream, item: TokenStream, expand: Expand) -> TokenStream {
    match syn::parse2::<Function>(item.clone()) {
        Ok(function) => generate(options, &function, expand).unwrap_or_else(|error| {
            // The function stays, so that one mistake does not bring errors at its callers.
            let mut output = expand::plain_function(&function);
            output.extend(error.into_compile_error());
            output
        }),
        Err(error) => TokenStream::from_iter([item, error.into_compile_error()]),
    }
}

fn generate(options: TokenStream, function: &Function, expand: Expand) -> syn::Result<TokenStream> {
    if let Some(both) = conditional::split(&options, function)? {
        return Ok(both);
    }
    let parsed = parse::options(options.clone())?;
    if let Some(again) = args::ask_for_fields(&options, parsed.fields.len(), function)? {
        return Ok(again);
    }
    let kernel = parse::kernel(parsed, function)?;
    validate::kernel(&kernel)?;
    Ok(expand(&kernel))
}
